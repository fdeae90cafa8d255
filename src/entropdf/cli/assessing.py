"""`check`, `compare` and `study`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

import entropdf
from entropdf import DataError
from entropdf.cli.cluster import cluster
from entropdf.cli.fitting import Pictures, save_figure
from entropdf.cli.options import (
    Columns,
    Effort,
    File,
    Json,
    Limits,
    Method,
    Model,
    Reading,
    RowRoles,
    Scheduler,
    Seed,
    Texts,
    load_model,
    option,
)
from entropdf.cli.output import say_result
from entropdf.cli.paths import check_outputs, rereadable
from entropdf.cli.rows import FileColumns, file_columns
lazy from entropdf.assess.matching import matched_rows
lazy from entropdf.data.source import read_measurements
lazy from entropdf.plots.bundles import study_figure


def check(
    model: Model,
    file: File,
    *,
    columns: Columns = None,
    read: FileColumns = None,
    pictures: Pictures,
    as_json: Json = False,
    strict: Annotated[bool, Option("--strict", help="Exit with status 1 if the check fails.")] = False,
    kernel: Annotated[str, option("NAME", "The kernel of the MMD test.")] = "gaussian",
    sigma: Annotated[float | None, option("WIDTH", "Its width, in normal scores.")] = None,
    seed: Seed = 0,
    roles: RowRoles,
    reading: Reading,
    scheduler: Scheduler = None,
) -> None:
    """Test a model against a file's rows, and give a verdict."""
    check_outputs([model, file], pictures.report, image=pictures.plot)
    density = load_model(model, columns, None)
    with cluster(scheduler), rereadable(file) as source:
        names = file_columns(source, density, read, reading)
        options = {
            "columns": None if names == density.names else names,
            **roles.options(),
            **reading.options(),
        }
        rows = matched_rows(density, source, options)
        result = entropdf.check(density, rows, kernel=kernel, sigma=sigma, rng=seed)
        pictures.write(density, rows, checked=result, rng=seed)
    say_result(result, as_json)
    if strict and not result.passed:
        raise Exit(1)


def compare(
    file: File,
    *,
    columns: Columns = None,
    methods: Annotated[
        Texts, option("NAME", "A method to include; by default all. Repeatable.", "--method")
    ] = None,
    folds: Annotated[int, option("N", "How many parts the rows are split into.", min=2)] = 5,
    as_json: Json = False,
    effort: Effort = "normal",
    seed: Seed = 0,
    limits: Limits,
    roles: RowRoles,
    reading: Reading,
    scheduler: Scheduler = None,
) -> None:
    """Cross-validate the methods on a file."""
    options = {"columns": columns, **limits.options(), **roles.options(), **reading.options()}
    with cluster(scheduler):
        result = entropdf.compare(file, methods, folds=folds, effort=effort, rng=seed, **options)
    say_result(result, as_json)


def study(
    file: File,
    *,
    columns: Columns = None,
    runs: Annotated[int, option("N", "How many fits of each kind.", min=2)] = 20,
    vary: Annotated[Literal["seed", "sample", "both"], option("WHAT", "seed, sample or both.")] = "both",
    plot: Annotated[Path | None, option("IMAGE", "Draw the fits of one column as bundles.")] = None,
    as_json: Json = False,
    method: Method = "auto",
    effort: Effort = "normal",
    seed: Seed = 0,
    limits: Limits,
    roles: RowRoles,
    reading: Reading,
    scheduler: Scheduler = None,
) -> None:
    """Measure how fits vary with the seed and with the sample."""
    check_outputs([file], image=plot)
    rows = read_measurements(
        file, columns=columns, **limits.options(), **roles.options(), **reading.options()
    )
    if plot and len(rows.names) > 1:
        raise DataError("--plot draws the fits of one column. Choose it with -c.")
    with cluster(scheduler):
        result = entropdf.study(rows, runs=runs, vary=vary, method=method, effort=effort, rng=seed)
    if plot:
        save_figure(study_figure(result), plot)
    say_result(result, as_json)
