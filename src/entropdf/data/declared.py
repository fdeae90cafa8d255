"""What the user declares about a table, and the checks that turn the two into measurements."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.censoring import CENSORING, TRUNCATION, Side, boxes, windows_of
from entropdf.data.column import KINDS
from entropdf.data.inputs import as_side_column, as_table
from entropdf.data.labels import BOOLEANS, Labels, check_repeats
from entropdf.data.measurements import Measurements
from entropdf.data.table import ColumnKey, Table, column_index
from entropdf.errors import DataError
from entropdf.limits import MAX_COLUMNS, MAX_COUNT


@dataclass(frozen=True, eq=False)
class Declared:
    """What the user says about the data. `entropdf.fit` documents the fields."""

    weights: Any = None
    bounds: Any = None
    periodic: Any = None
    right_censored: Any = None
    left_censored: Any = None
    interval_end: Any = None
    kinds: Any = None
    observed: Any = None
    counts: Any = None
    groups: Any = None
    truncated_below: Any = None
    truncated_above: Any = None
    given: Any = None

    @property
    def given_columns(self) -> list[ColumnKey]:
        if isinstance(self.given, Mapping):
            raise DataError(
                f"`given` lists columns, as in given={list(self.given)!r}. Their values go to `conditional`."
            )
        return [] if self.given is None else [self.given] if np.isscalar(self.given) else list(self.given)

    def table(self, data: Any, columns: Sequence[ColumnKey] | None, is_part: bool = False) -> Table:
        return as_table(data, columns, self.side_columns, self.kinds, is_part, self.given_columns)

    @property
    def _side_sources(self) -> list[Any]:
        """Those that have a value for each row. A number is a column's position, unless it is a limit."""
        sources = [self.weights, self.counts, self.groups]
        for option in (*CENSORING, *TRUNCATION):
            value = getattr(self, option)
            values = value.values() if isinstance(value, Mapping) else [value]
            sources += [one for one in values if not _is_limit(option, one)]
        return [source for source in sources if source is not None]

    @property
    def side_columns(self) -> list[ColumnKey]:
        """The columns that are named as weights, flags or interval ends. They come last in the table."""
        return list(dict.fromkeys(s for s in self._side_sources if isinstance(s, str | int)))

    @property
    def has_side_arrays(self) -> bool:
        return any(not isinstance(source, str | int) for source in self._side_sources)

    def apply(self, table: Table, first_row: int = 0, upper: Array | None = None) -> Measurements:
        """Check the table, and drop the rows that say nothing. With `upper`, it holds lower ends."""
        dim = len(table.names) - len(self.side_columns)
        names, lower = table.names[:dim], table.values[:, :dim]
        if dim > MAX_COLUMNS:
            raise DataError(
                f"The data has {dim} columns and {len(lower)} rows; at most {MAX_COLUMNS} columns can be "
                "fitted together. Are rows and columns swapped? If not, choose fewer columns."
            )
        if len(set(table.given)) < len(table.given):
            raise DataError("A column is named twice in `given`. Name each once.")
        if not (modelled := [j for j, name in enumerate(names) if name not in table.given]):
            cause = "Every column is given" if dim else "The data is empty"
            raise DataError(" ".join([f"{cause}: it has no column to fit.", *table.notes[: 9 * dim]]))
        each = partial(self._per_column, names, modelled)

        def side(option: str, source: Any) -> Side:
            if _is_limit(option, source):
                return Side(option, "", np.full(len(lower), float(source)), (), first_row)
            if isinstance(source, str | int):
                j = dim + self.side_columns.index(source)
                name = table.names[j]
                return Side(option, name, table.values[:, j], table.categories.get(name, ()), first_row)
            values, labels = as_side_column(source, option)
            if values.shape != (len(lower),):
                raise DataError(f"{option} has shape {values.shape}; give one for each of {len(lower)} rows.")
            return Side(option, str(getattr(source, "name", "")), values, labels or (), first_row)

        def sides(options: Sequence[str]) -> list[tuple[int, Side]]:
            return [
                (j, side(option, source))
                for option in options
                for j, source in each(option).items()
                if source is not None
            ]

        if upper is None:
            lower, upper = boxes(lower, names, sides(CENSORING), table.beyond, first_row)
        weights, counts, groups = (
            None if (source := getattr(self, option)) is None else read(side(option, source))
            for option, read in (("weights", _amounts), ("counts", _amounts), ("groups", _groups))
        )
        if counts is not None:
            weights = counts if weights is None else weights * counts
        limits, periodic = _limits(names, each("bounds"), each("periodic"))
        bounded = np.isin(np.arange(dim), list(each("bounds")))
        kinds, labels = zip(*self._kinds(names, modelled, table, first_row), strict=True)
        whole = Measurements(
            names, lower, upper, weights, limits, periodic, bounded, kinds, labels, counts, groups
        )
        whole = replace(
            whole,
            given=tuple(map(names.index, table.given)),
            tally="counts" * (counts is not None),
            row_numbers=np.arange(first_row, first_row + len(whole)) if first_row else None,
        )
        measurements = _informative(replace(whole, windows=windows_of(whole, sides(TRUNCATION))))
        _check_bounds(measurements)
        return measurements

    def _per_column(self, names: Sequence[str], modelled: list[int], option: str) -> dict[int, Any]:
        if (value := getattr(self, option)) is None:
            return {}
        if isinstance(value, Mapping):
            return {column_index(names, key): item for key, item in value.items()}
        if len(modelled) > 1 and option != "kinds":
            raise DataError(
                f"With several columns, say which one is meant: {option}={{{names[modelled[0]]!r}: ...}}."
            )
        return dict.fromkeys(modelled, value)

    def _kinds(
        self, names: Sequence[str], modelled: list[int], table: Table, first_row: int
    ) -> Iterator[tuple[str, Labels]]:
        if not isinstance(self.kinds, Mapping | str | None):
            raise DataError(f"Give kinds as a word, or as a dict: kinds={{{names[0]!r}: 'count'}}.")
        declared = self._per_column(names, modelled, "kinds")
        for j, name in enumerate(names):
            labels = table.categories.get(name, ())
            kind = declared.get(j, "category" if name in table.categories else "")
            if j in declared and kind not in KINDS:
                raise DataError(f"There is no kind {kind!r}. Choose one of: {', '.join(KINDS)}.")
            if labels and labels != BOOLEANS and kind != "category":
                raise DataError(f"Column {name!r} holds text, such as {labels[0]!r}, so it is no {kind} one.")
            if labels and labels != BOOLEANS and j not in declared and not table.is_part:
                check_repeats(name, labels, int(np.isfinite(table.values[:, j]).sum()))
            values = table.values[:, j]
            if kind == "count" and (wrong := (values < 0) | (values > np.floor(values))).any():
                raise DataError(
                    f"Column {name!r} is declared a count, but holds {values[wrong.argmax()]:g} in row "
                    f"{first_row + wrong.argmax()}. Counts are whole numbers, 0 or more."
                )
            yield kind, labels if kind == "category" else ()


def _limits(names: Sequence[str], bounds: dict[int, Any], periods: dict[int, Any]) -> tuple[Array, Array]:
    limits, periodic = np.tile([-np.inf, np.inf], (len(names), 1)), np.zeros(len(names), bool)
    for j, pair in bounds.items():
        limits[j] = _pair(pair, f"The bounds of {names[j]!r}")
    for j, pair in periods.items():
        period = _pair(pair, f"The period of {names[j]!r}")
        if not np.isfinite(period).all():
            raise DataError(f"The period of {names[j]!r} needs both ends, such as (0, 360).")
        if np.isfinite(limits[j]).any() and tuple(limits[j]) != period:
            raise DataError(f"Column {names[j]!r} is declared both bounded and periodic. Choose one.")
        limits[j], periodic[j] = period, True
    return limits, periodic


def _pair(pair: Any, what: str) -> tuple[float, float]:
    try:
        low, high = pair
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except TypeError, ValueError:
        raise DataError(f"{what} must be a pair (low, high) of numbers or None, not {pair!r}.") from None
    if not low < high:
        raise DataError(f"{what} must have low below high, not {pair!r}.")
    return low, high


def _is_limit(option: str, source: Any) -> bool:
    return option in TRUNCATION and isinstance(source, int | float | np.number)


def _amounts(side: Side) -> Array:
    """Weights or counts."""
    amounts, option = side.numbers, side.option
    faults = [(~np.isfinite(amounts), "missing or infinite", ""), (amounts < 0, "negative", "")]
    if option == "counts":
        faults += [
            (np.abs(amounts - np.round(amounts)) > 1e-6, "no whole numbers", " Pass shares as weights."),
            (amounts > MAX_COUNT, f"past the limit of {MAX_COUNT:g}", " Pass them as weights."),
        ]
    for wrong, cause, way_out in faults:
        if wrong.any():
            raise DataError(
                f"{wrong.sum()} of the {len(amounts)} {option} are {cause}, first in row {side.row(wrong)}. "
                f"{option.title()} must be 0 or more; 0 leaves a row out.{way_out}"
            )
    return np.round(amounts) if option == "counts" else amounts


def _groups(side: Side) -> Array:
    """A label gets the same number in every part of a table."""
    if (blank := np.isnan(side.values)).any():
        raise DataError(f"The group is missing in row {side.row(blank)}. Give such a row a label of its own.")
    hashes = [hashlib.sha256(str(label).encode(errors="surrogatepass")).digest() for label in side.labels]
    numbers = np.array([int.from_bytes(digest[:6]) for digest in hashes], float)
    return numbers[side.values.astype(np.intp)] if side.labels else side.values


def _informative(whole: Measurements) -> Measurements:
    nothing = np.zeros(len(whole), bool)
    empty = nothing
    if whole.upper is not whole.lower:
        empty = (np.isinf(whole.lower) & np.isinf(whole.upper))[:, whole.modelled].all(1)
    weightless = nothing if whole.weights is None else (whole.weights == 0) & ~empty
    kept = whole.rows(~(empty | weightless)) if empty.any() or weightless.any() else whole
    exact = kept.upper is kept.lower or np.array_equal(kept.lower, kept.upper)
    return replace(
        kept,
        upper=kept.lower if exact else kept.upper,
        empty_rows=int(empty.sum()),
        weightless_rows=int(weightless.sum()),
    )


def _check_bounds(data: Measurements) -> None:
    for j in np.flatnonzero(np.isfinite(data.limits).any(1) & ~data.periodic):
        (low, high), lower, upper = data.limits[j], data.lower[:, j], data.upper[:, j]
        outside = (upper < low) | (lower > high) | ((lower < upper) & ((upper == low) | (lower == high)))
        if outside.any():
            first = outside.argmax()
            raise DataError(
                f"{outside.sum()} values of {data.names[j]!r} lie outside its declared bounds ({low:g}, "
                f"{high:g}), first {data.values[first, j]:g} in row {data.row_number(first)}. "
                "Widen the bounds or correct the values."
            )


def from_censored_data(data: Any, declared: Declared) -> Measurements:
    """SciPy's `CensoredData`, which has no public accessors."""
    if declared.side_columns or declared.has_side_arrays or declared.given_columns:
        raise DataError(
            "CensoredData does not keep the order of its rows, so it takes nothing row by row. "
            "Pass plain values with `right_censored=`, `left_censored=` or `interval_end=`."
        )
    exact, left, right, interval = data._uncensored, data._left, data._right, data._interval
    lower = np.concatenate([exact, np.full(len(left), -np.inf), right, interval[:, 0]])
    upper = np.concatenate([exact, left, np.full(len(right), np.inf), interval[:, 1]])
    return declared.apply(Table(("x",), lower[:, None]), upper=upper[:, None])
