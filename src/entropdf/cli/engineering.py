"""`life`, `basis`, `return-level` and `contour`."""

from dataclasses import asdict
from typing import Annotated, Literal

from typer import Argument

import entropdf
from entropdf import DataError
from entropdf.cli.options import Columns, Given, Json, Model, Per, Seed, no_order, option, part_of
from entropdf.cli.output import note, note_additions, say_json, say_table
from entropdf.cli.paths import check_outputs
from entropdf.cli.queries import Doubt
from entropdf.cli.rows import Table
lazy from entropdf import Conditional, Density
lazy from entropdf.assess import answers
lazy from entropdf.cli.tables import write_table
lazy from entropdf.data.files.arrow import numpy_batch


def _one_column(
    model: Model, columns: Columns, given: Given, what: str
) -> tuple[Density | Conditional, Density]:
    density = part_of(whole := entropdf.load(model), columns, given)
    if density.dim > 1:
        raise DataError(f"Choose one column with -c, out of: {', '.join(density.names)}.")
    if density.columns[0].labels:
        raise no_order(density.names[0], what)
    note_additions(density, whole)
    return whole, density


def life(
    model: Model,
    ages: Annotated[list[float], Argument(metavar="AGE...")],
    *,
    columns: Columns = None,
    given: Given = None,
    doubt: Doubt,
    as_json: Json = False,
) -> None:
    """The share that has failed by each age, the hazard, the cumulative hazard and the restricted mean."""
    whole, density = _one_column(model, columns, given, "hazard")
    table = answers.life(density, ages, doubt.bracket(whole, columns, given))
    if as_json:
        entries = [
            {"age": age, **{name.replace(" ", "_"): asdict(row[k]) for name, row in table.items()}}
            for k, age in enumerate(ages)
        ]
        say_json({"level": doubt.level, "ages": entries})
    else:
        questions = [f"{name} at {age:.15g}" for name in table for age in ages]
        doubt.say(questions, [answer for row in table.values() for answer in row], density)


def basis(
    model: Model,
    *,
    columns: Columns = None,
    given: Given = None,
    level: Annotated[float, option("P", "The confidence.", min=0.51, max=0.999)] = 0.95,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """The A- and B-basis values: lower confidence bounds on what 99% and 90% of the values exceed."""
    whole, density = _one_column(model, columns, given, "basis values")
    bracket = answers.bracket_of(whole, lambda other: part_of(other, columns, given), 2 * level - 1, seed)
    found = dict(
        zip("AB", answers.quantiles(density, [0.01, 0.1], False, bracket)[density.names[0]], strict=True)
    )
    if as_json:
        say_json(
            {"level": level, **{name: {"estimate": a.value, "bound": a.low} for name, a in found.items()}}
        )
    else:
        lines = [
            (f"{name}-basis", f"{answer.low:.6g}", f"{answer.value:.6g}") for name, answer in found.items()
        ]
        say_table([("", f"{100 * level:g}% lower bound", "estimate"), *lines])


def return_level(
    model: Model,
    periods: Annotated[list[float], Argument(metavar="PERIOD...")],
    *,
    per: Per = 1,
    columns: Columns = None,
    given: Given = None,
    doubt: Doubt,
    as_json: Json = False,
) -> None:
    """The level that is exceeded once in each period. A run of dependent rows counts once."""
    whole, density = _one_column(model, columns, given, "return levels")
    found = answers.return_levels(density, periods, per, doubt.bracket(whole, columns, given))
    if as_json:
        entries = [
            {"period": period, **asdict(answer)} for period, answer in zip(periods, found, strict=True)
        ]
        say_json({"per": per, "level": doubt.level, "return_levels": entries})
    else:
        doubt.say([f"{density.names[0]}, once in {period:.15g}" for period in periods], found, density)


def contour(
    model: Model,
    period: Annotated[float, Argument(metavar="PERIOD")],
    *,
    per: Per = 1,
    kind: Annotated[
        Literal["iform", "highest-density"], option("KIND", "iform or highest-density.")
    ] = "iform",
    columns: Columns = None,
    given: Given = None,
    output: Table = None,
    doubt: Doubt,
) -> None:
    """The points of an environmental contour of two columns. In IFORM, the first one's marginal leads."""
    output = None if str(output) == "-" else output
    check_outputs([model], output)
    density = part_of(whole := entropdf.load(model), columns, given)
    note_additions(density, whole)
    line = density.contour(period, per, kind)
    table = dict(zip(density.names, line.T, strict=True))
    if kind == "highest-density":
        note("Note: only an IFORM contour has intervals.")
    elif bracket := doubt.bracket(whole, columns, given):
        for end, points in zip(
            ("low", "high"), bracket(lambda other: other.contour(period, per)), strict=True
        ):
            table |= {f"{name}_{end}": values for name, values in zip(density.names, points.T, strict=True)}
    write_table(iter([numpy_batch(table)]), output)
