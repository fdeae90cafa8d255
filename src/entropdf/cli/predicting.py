"""`predict`, which streams rows of any number."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

lazy import numpy as np
lazy from pyarrow import RecordBatch

import entropdf
from entropdf import DataError
from entropdf.cli.options import File, Model, Reading, Texts, column_names, option
from entropdf.cli.output import note
from entropdf.cli.paths import check_outputs, rereadable
from entropdf.cli.rows import Table, extended
from entropdf.progress import progress
lazy from entropdf import Conditional, Density, Laws
lazy from entropdf.cli.tables import write_table
lazy from entropdf.data.files import ReadOptions, TableFile
lazy from entropdf.data.files.selection import find_column

ROWS = 16_384  # whose laws are held at once


def predict(
    model: Model,
    file: File,
    *,
    output: Table = None,
    columns: Annotated[Texts, option("COLUMN", "A column to predict. Repeatable.", "-c", "--column")] = None,
    quantiles: Annotated[
        list[float] | None,
        option(
            "P",
            "A quantile to add; by default 0.05, 0.5 and 0.95. Repeatable.",
            "-q",
            "--quantile",
            min=0,
            max=1,
        ),
    ] = None,
    reading: Reading,
) -> None:
    """Print a file's rows, each with the mean and quantiles of a column given the rest of the row."""
    output = None if str(output) == "-" else output
    check_outputs([model, file], output)
    fitted, options = entropdf.load(model), ReadOptions(**reading.options())
    wanted = column_names(fitted, columns)
    with rereadable(file) as source:
        given = list(fitted.report.given)
        if given:
            wanted = wanted or list(fitted.modelled)
        else:
            given, wanted = _roles(fitted, wanted, TableFile(source, [0], options=options).every_name)
        labels = {column.name: column.labels for column in fitted.columns}
        table = TableFile(source, given, options=options, labels=labels)
        write_table(_predicted(table, fitted, given, wanted, quantiles or [0.05, 0.5, 0.95]), output)
    for text in table.notes:
        note(f"Note: {text}")


def _roles(density: Density, wanted: list[str], present: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """A joint model is given the columns that the file has, and predicts the others."""
    given = []
    for name in density.names:
        with suppress(DataError):
            given += [name] * bool(name not in wanted and find_column(present, name))
    if not given:
        raise DataError(
            f"The file has no column to predict from. The model's are: {', '.join(density.names)}."
        )
    if len(given) == density.dim:
        raise DataError("The file has every column of the model. Choose the one to predict with -c.")
    return given, wanted or [name for name in density.names if name not in given]


def _answers(laws: Laws, quantiles: list[float]) -> dict[str, Any]:
    column = laws.column
    if column.kind == "category":
        return {f"{laws.name}_p_{column.text(level)}": laws.pdf(level) for level in column.atoms}
    return {f"{laws.name}_mean": laws.mean(), **{f"{laws.name}_q{p:.15g}": laws.ppf(p) for p in quantiles}}


def _predicted(
    table: TableFile,
    fitted: Density | Conditional,
    given: list[str],
    wanted: list[str],
    quantiles: list[float],
) -> Iterator[RecordBatch]:
    rows = lawless = outside = 0
    parts = {
        name: fitted.marginal([*given, name]) if isinstance(fitted, Density) else fitted for name in wanted
    }
    with progress("Predicting", table.estimated_rows) as advance:
        for originals, values in table.rows(with_limits=False):
            for start in range(0, len(values), ROWS):
                some, answers = values[start : start + ROWS], dict[str, Any]()
                for name, part in parts.items():
                    laws = part.conditional(dict(zip(given, some.T, strict=True)), name)
                    answers |= _answers(laws, quantiles)
                yield extended(
                    table, originals.slice(start, ROWS), some, answers | {"outside_data": laws.outside}
                )
                rows, outside = rows + len(some), outside + int(laws.outside.sum())
                lawless += int(np.isnan(next(iter(answers.values()))).sum())
                advance(len(some))
    if not rows:
        raise DataError("There are no rows of data.")
    if outside:
        note(
            f"Note: {outside:,} of the {rows:,} rows lie outside the data, so their answers are extrapolated."
        )
    if lawless:
        note(
            f"Note: a missing or impossible value leaves {lawless:,} of the {rows:,} rows without an answer."
        )
