"""`quantile` and `probability`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from typer import Argument, Option

import entropdf
from entropdf import DataError
from entropdf.cli.cluster import cluster
from entropdf.cli.options import (
    Columns,
    Given,
    Json,
    Model,
    Scheduler,
    Seed,
    Texts,
    column_values,
    no_order,
    option,
    part_of,
)
from entropdf.cli.output import note, note_additions, say_json, say_table
lazy from entropdf import Conditional, Density
lazy from entropdf.assess import answers
lazy from entropdf.assess.answers import Answer, Bracket, bracket_of, quantiles


@dataclass(frozen=True)
class Doubt:
    level: Annotated[float, option("P", "The interval's confidence.", min=0.01, max=0.999)] = 0.9
    no_interval: Annotated[
        bool, Option("--no-interval", help="Skip the interval, which is slow for a model of several columns.")
    ] = False
    seed: Seed = 0
    scheduler: Scheduler = None

    def bracket(self, whole: Density | Conditional, columns: Texts, given: Texts) -> Bracket | None:
        if self.no_interval:
            return None
        if whole.report.derived:
            note("Note: there is no interval, as this model was derived from another. Query that one.")
            return None
        if whole.dim > 1 and not whole.report.given:
            note("Finding the interval; --no-interval skips this.")
        with cluster(self.scheduler):
            return bracket_of(whole, lambda other: part_of(other, columns, given), self.level, self.seed)

    def say(self, questions: list[str], answers: list[Answer], density: Density) -> None:
        heading = "" if answers[0].texts()[1] == "" else f"{100 * self.level:g}% interval"
        lines = [
            (question, *answer.texts(), "beyond the data" * answer.beyond_data)
            for question, answer in zip(questions, answers, strict=True)
        ]
        say_table([("", "value", heading, ""), *lines])
        if any(answer.beyond_data for answer in answers):
            note(
                f"Note: beyond the data ({density.report.rows:,} rows), an answer rests on the form of the "
                "tail. Rely on the interval, not on the value."
            )


def quantile(
    model: Model,
    p: Annotated[
        list[float] | None, Argument(metavar="P...", min=0, max=1, help="By default 0.01, 0.5 and 0.99.")
    ] = None,
    *,
    upper: Annotated[bool, Option("--upper", help="The value that is exceeded with probability P.")] = False,
    columns: Columns = None,
    given: Given = None,
    doubt: Doubt,
    as_json: Json = False,
) -> None:
    """The value below which a column stays with probability P."""
    p, whole = p or [0.01, 0.5, 0.99], entropdf.load(model)
    density = part_of(whole, columns, given)
    if unordered := [column.name for column in density.columns if column.labels]:
        if len(unordered) == density.dim:
            raise no_order(unordered[0], "quantiles")
        note(f"Note: left out {', '.join(map(repr, unordered))}, as a category of words has no quantiles.")
    note_additions(density, whole)
    table = quantiles(density, p, upper, doubt.bracket(whole, columns, given))
    asked = [(name, share) for name in table for share in p]
    answers = [answer for row in table.values() for answer in row]
    if as_json:
        entries = [
            {"column": name, "p": share, **asdict(a)} for (name, share), a in zip(asked, answers, strict=True)
        ]
        say_json({"upper": upper, "level": doubt.level, "quantiles": entries})
    else:
        side = "above" if upper else "below"
        doubt.say([f"{name} with {share:.15g} {side}" for name, share in asked], answers, density)


def probability(
    model: Model,
    *,
    above: Annotated[Texts, option("[NAME=]VALUE", "The column is greater than this. Repeatable.")] = None,
    below: Annotated[Texts, option("[NAME=]VALUE", "The column is at most this. Repeatable.")] = None,
    equal: Annotated[
        Texts, option("[NAME=]VALUE", "It is this level, count or point mass. Repeatable.")
    ] = None,
    given: Given = None,
    doubt: Doubt,
    as_json: Json = False,
) -> None:
    """The probability that all of the limits hold."""
    if not (above or below or equal):
        raise DataError("Give at least one limit, with --above, --below or --equal.")
    whole = entropdf.load(model)
    density = part_of(whole, None, given)
    note_additions(density, whole)
    lower, upper = column_values(density, above, "--above"), column_values(density, below, "--below")
    exact = column_values(density, equal, "--equal")
    _check_event(density, {*lower, *upper}, exact)
    density.probability(lower, upper)  # a wrong box is refused before the slow interval
    answer, error = answers.probability(density, lower, upper, doubt.bracket(whole, None, given), exact)
    if as_json:
        event = {"above": lower, "below": upper, "equal": exact}
        say_json({**event, **asdict(answer), "level": doubt.level, "numerical_error": error})
        return
    limits = [
        f"{name} {sign} {format(x, '.15g' if isinstance(x, float) else '')}"
        for sign, ends in ((">", lower), ("<=", upper), ("=", exact))
        for name, x in ends.items()
    ]
    doubt.say([f"P({' and '.join(limits)})"], [answer], density)
    if error > 1e-4 * answer.value:
        note(f"Note: the numerical error of the value is at most {error:.1g}.")


def _check_event(density: Density, limited: set[str], exact: dict[str, Any]) -> None:
    for column in density.columns:
        name = column.name
        if name in limited and column.labels:
            raise no_order(name, "values above or below another")
        if name in limited and name in exact:
            raise DataError(f"Column {name!r} has both --equal and a limit. Leave out one of the two.")
        if name in exact and column.kind == "continuous" and not column.at_atom(exact[name]):
            raise DataError(
                f"Column {name!r} is continuous, with no point mass at {exact[name]:g}, so that one value "
                "has probability 0. Give a range, with --above and --below."
            )
