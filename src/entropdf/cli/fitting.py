"""`fit` and `show`."""

import shlex
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

lazy from matplotlib.figure import Figure

import entropdf
from entropdf.atomic import atomic_path
from entropdf.cli.cluster import cluster
from entropdf.cli.options import (
    Columns,
    Effort,
    File,
    Given,
    Json,
    Limits,
    Method,
    Model,
    Per,
    Reading,
    RowRoles,
    Scheduler,
    Seed,
    Texts,
    load_model,
    option,
)
from entropdf.cli.output import note, say_result
from entropdf.cli.paths import check_outputs, rereadable
lazy from entropdf import Conditional, Density
lazy from entropdf.data.source import read_measurements


@dataclass(frozen=True)
class Pictures:
    plot: Annotated[Path | None, option("IMAGE", "Draw the fit, as .png, .svg or .pdf.")] = None
    report: Annotated[Path | None, option("PAGE.html", "Write a self-contained report.")] = None
    plot_kind: Annotated[
        str,
        option(
            "KIND", "density; weibull, lognormal, normal or gumbel paper; hazard, return-level or contour."
        ),
    ] = "density"
    per: Per = 1
    period: Annotated[float, option("T", "The return period of a contour.", "--return-period")] = 50

    def write(self, density: Density | Conditional, rows: Any, **report_options: Any) -> None:
        if self.plot:
            save_figure(
                entropdf.plot(density, rows, kind=self.plot_kind, per=self.per, period=self.period), self.plot
            )
        if self.report:
            command = shlex.join(["entropdf", *sys.argv[1:]])
            entropdf.write_report(
                self.report,
                density,
                rows,
                command=command,
                per=self.per,
                period=self.period,
                **report_options,
            )
            note(f"Wrote {self.report}")


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=200)
    note(f"Wrote {path}")


def fit(
    file: File,
    *,
    columns: Columns = None,
    given: Annotated[
        Texts,
        option(
            "COLUMN",
            "A column to condition on, which is not modelled. Repeatable.",
            "--given-columns",
            "--given",
        ),
    ] = None,
    output: Annotated[Path | None, option("MODEL", "Save the model.", "-o", "--output")] = None,
    pictures: Pictures,
    as_json: Json = False,
    method: Method = "auto",
    effort: Effort = "normal",
    seed: Seed = 0,
    limits: Limits,
    roles: RowRoles,
    reading: Reading,
    checkpoint: Annotated[
        Path | None, option("FILE", "Keep a streamed fit's progress, and resume from it.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a density to a file's measurement columns."""
    check_outputs([file], output, pictures.report, checkpoint, image=pictures.plot)
    options = {
        "columns": columns,
        "given": given or None,
        **limits.options(),
        **roles.options(),
        **reading.options(),
    }
    is_drawn = pictures.plot or pictures.report
    with cluster(scheduler), rereadable(file) if is_drawn else nullcontext(file) as source:
        density = entropdf.fit(source, method, effort=effort, rng=seed, checkpoint=checkpoint, **options)  # type: ignore[arg-type]
        if output:
            density.save(output)
            note(f"Wrote {output}")
        if is_drawn:
            rows = read_measurements(source, **options)
            checked = entropdf.check(density, rows, trained=True, rng=seed) if pictures.report else None
            pictures.write(density, rows, checked=checked, rng=seed)
    say_result(density.report, as_json)
    if not (output or is_drawn or as_json):
        note("Nothing was saved. Add -o MODEL, --plot IMAGE or --report PAGE.html.")


def show(
    model: Model, *, columns: Columns = None, given: Given = None, pictures: Pictures, as_json: Json = False
) -> None:
    """Say what a model was fitted to, and how."""
    check_outputs([model], pictures.report, image=pictures.plot)
    density = load_model(model, columns, given)
    pictures.write(density, None)
    say_result(density.report, as_json)
