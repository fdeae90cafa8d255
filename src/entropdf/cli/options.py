"""The options that several commands take, and their translation into the library's arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import entropdf
from entropdf import DataError
from entropdf.cli.output import note_additions
lazy from entropdf import Conditional, Density
lazy from entropdf.data.column import Column
lazy from entropdf.data.files.selection import find_column
lazy from entropdf.data.files.words import as_flag
lazy from entropdf.data.labels import BOOLEANS

Texts = list[str] | None


def option(metavar: str, explanation: str, *names: str, **settings: Any) -> Any:
    return Option(*names, metavar=metavar, help=explanation, **settings)


File = Annotated[
    str, Argument(metavar="FILE", help="CSV, text, xlsx, Parquet or .npy; a folder; or - for standard input.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model saved by `fit -o`.")]
Columns = Annotated[Texts, option("COLUMN", "A column, by name or position. Repeatable.", "-c", "--column")]
Given = Annotated[
    Texts, option("NAME=VALUE", "Condition on a column's value or label. Repeatable.", "--given")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, option("N", "The same seed gives the same result.", "--seed", min=0)]
Per = Annotated[float, option("N", "How many rows there are in a unit of time, such as a year.", "--per")]
Effort = Annotated[str, option("LEVEL", "fast, normal or thorough.", "--effort")]
Method = Annotated[
    str,
    option(
        "NAME",
        "auto, maxent, direct-regression, ratio-regression, fractional-moments, sliced-normal; or a family: "
        "weibull, lognormal, gamma, loglogistic, exponential, normal, logistic, gumbel, gumbel-min, gev.",
        "--method",
    ),
]
Scheduler = Annotated[str | None, option("ADDRESS", "Spread the work over this Dask cluster.", "--scheduler")]


@dataclass(frozen=True)
class Reading:
    missing: Annotated[Texts, option("CODE", "A code for 'missing', or none. Repeatable.")] = None
    decimal: Annotated[str | None, option("MARK", "The decimal mark: . or ,")] = None
    separator: Annotated[str | None, option("CHAR", "One character, tab, space or none.")] = None
    header: Annotated[str | None, option("LINE", "The line of the names, from 1, or none.")] = None
    encoding: Annotated[str | None, option("NAME", "The text's encoding, such as cp1251.")] = None
    sheet: Annotated[str | None, option("NAME", "A workbook's sheet, by name or position.")] = None

    def options(self) -> dict[str, Any]:
        given = {**vars(self), "missing": tuple(self.missing) if self.missing else None}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class RowRoles:
    """The columns that say something about the rows, and are no measurements."""

    weights: Annotated[str | None, option("COLUMN", "The column of the rows' weights.")] = None
    counts: Annotated[str | None, option("COLUMN", "How many observations each row stands for.")] = None
    groups: Annotated[str | None, option("COLUMN", "Rows with one label here are not independent.")] = None
    right_censored: Annotated[
        Texts, option("[NAME=]COLUMN", "A flag column: true where the value is only a lower limit.")
    ] = None
    left_censored: Annotated[
        Texts, option("[NAME=]COLUMN", "A flag column: true where the value is only an upper limit.")
    ] = None
    interval_end: Annotated[
        Texts, option("[NAME=]COLUMN", "The true value lies between the data's and this column's.")
    ] = None
    observed: Annotated[
        Texts, option("[NAME=]COLUMN", "A flag column: true where the event was seen, false for a run-out.")
    ] = None
    truncated_below: Annotated[
        Texts, option("[NAME=]LIMIT", "A number or a column: a row could be seen only above it.")
    ] = None
    truncated_above: Annotated[
        Texts, option("[NAME=]LIMIT", "A number or a column: a row could be seen only below it.")
    ] = None

    def options(self) -> dict[str, Any]:
        return {
            name: value
            if isinstance(value, str)
            else per_column(value, _limit if "truncated" in name else str)
            for name, value in vars(self).items()
            if value
        }


def _limit(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@dataclass(frozen=True)
class Limits:
    bounds: Annotated[
        Texts, option("[NAME=]LOW:HIGH", "Hard limits; an empty end is open, as in 0: or :")
    ] = None
    periodic: Annotated[Texts, option("[NAME=]LOW:HIGH", "The ends of one period, as in 0:360")] = None
    kinds: Annotated[Texts, option("[NAME=]KIND", "continuous, count or category. Otherwise inferred.")] = (
        None
    )

    def options(self) -> dict[str, Any]:
        given = {name: texts for name, texts in vars(self).items() if texts}
        return {name: per_column(texts, str if name == "kinds" else _span) for name, texts in given.items()}


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise DataError(f"{text!r} is not a number.") from None


def _span(text: str) -> tuple[float | None, ...]:
    ends = [end.strip() for end in text.split(":" if ":" in text else ",")]
    if len(ends) != 2:
        raise DataError(f"Give a range as LOW:HIGH, such as 0:360, or 0: for an open end, not {text!r}.")
    return tuple(None if end.lower() in ("", "none") else number(end) for end in ends)


def per_column[Value](texts: Texts, convert: Callable[[str], Value]) -> dict[str, Value] | Value | None:
    """A lone VALUE, or a dict from NAME=VALUE. A name may itself hold an equals sign."""
    if not texts:
        return None
    if len(texts) == 1 and "=" not in texts[0]:
        return convert(texts[0])
    values = {name: convert(value) for name, _, value in (text.rpartition("=") for text in texts)}
    if "" in values or len(values) < len(texts):
        raise DataError(f"Give one NAME=VALUE for each column, not {' and '.join(map(repr, texts))}.")
    return values


def column_values(density: Density | Conditional, texts: Texts, flag: str) -> dict[str, Any]:
    """Numbers or labels for some of a model's columns. Where it has only one, the name may be left out."""
    pairs = [_name_and_value(density, text, flag) for text in texts or ()]
    names = [column_names(density, [name])[0] for name, _ in pairs]
    if len(set(names)) < len(names):
        raise DataError(f"Give one {flag} for each column, at most.")
    columns = dict(zip(density.names, density.columns, strict=True))
    return {name: _value(columns[name], text) for name, (_, text) in zip(names, pairs, strict=True)}


def _name_and_value(density: Density | Conditional, text: str, flag: str) -> tuple[str, str]:
    """Both may hold an equals sign, as in income=<=50K."""
    if density.dim == 1 and ("=" not in text or text in density.columns[0].labels):
        return density.names[0], text
    if "=" not in text:
        raise DataError(f"Say which column is meant, as in {flag} '{density.names[0]}={text}'.")
    splits = [(text[:k], text[k + 1 :]) for k, character in enumerate(text) if character == "="]
    return next((split for split in reversed(splits) if split[0] in density.names), splits[0])


def _value(column: Column, text: str) -> Any:
    if not column.labels:
        return number(text)
    if column.labels == BOOLEANS and (flag := as_flag(text)) is not None:
        return bool(flag)
    if text not in column.labels:
        raise DataError(f"{column.name!r} can't be {text!r}: {column.range_text()}.")
    return text


def no_order(name: str, what: str) -> DataError:
    return DataError(
        f"Column {name!r} is a category of words, which has no order and so no {what}. For the probability "
        f"of a level, use: entropdf probability MODEL --equal '{name}=LEVEL'."
    )


def column_names(density: Density | Conditional, keys: Texts) -> list[str]:
    names = [find_column(density.names, key) for key in keys or ()]
    if len(set(names)) < len(names):
        raise DataError("Name each column once.")
    return names


def part_of(whole: Density | Conditional, columns: Texts, given: Texts) -> Density:
    """The density of the chosen columns, given the values of others."""
    values, names = column_values(whole, given, "--given"), column_names(whole, columns)
    if both := [name for name in names if name in values]:
        raise DataError(f"Column {both[0]!r} is both chosen and given. Leave out one of the two.")
    if lacking := [name for name in whole.report.given if name not in values]:
        raise DataError(
            f"The model is of {whole.report.subject}. Say where, as in --given '{lacking[0]}=VALUE'."
        )
    part = whole.conditional(values)
    return part.marginal(names) if names else part


def load_part(model: Path, columns: Texts, given: Texts, whole: Any = None) -> Density:
    whole = whole or entropdf.load(model)
    part = part_of(whole, columns, given)
    note_additions(part, whole)
    return part


def load_model(model: Path, columns: Texts, given: Texts) -> Density | Conditional:
    """A conditional model stays one, unless a part of it is asked for."""
    whole = entropdf.load(model)
    return load_part(model, columns, given, whole) if columns or given else whole
