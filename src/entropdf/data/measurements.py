"""A table, with what the user declared about it, as checked intervals in the user's units."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import KINDS
from entropdf.data.inputs import as_numbers
from entropdf.data.labels import BOOLEANS, Labels, check_repeats, recode, united
from entropdf.data.table import ColumnKey, Table, column_index
from entropdf.errors import DataError
from entropdf.limits import MAX_COLUMNS

_CENSORING = ("right_censored", "left_censored", "interval_end")


@dataclass(frozen=True, eq=False)
class Measurements:
    names: tuple[str, ...]
    lower: Array  # (rows, dim). A missing cell is (-inf, inf)
    upper: Array  # the same array as `lower` when every cell is exact
    weights: Array | None
    limits: Array  # (dim, 2): declared bounds, or the ends of a period
    periodic: Array  # (dim,) flags
    bounded: Array  # (dim,) flags: bounds were declared, if only as open, so none are inferred
    kinds: tuple[str, ...]  # as declared, or as the column's type says; "" is left to be inferred
    labels: tuple[Labels, ...]  # what the values of each column are the codes of, if anything
    row_numbers: Array | None = None  # in the input, counted from 0, where rows have been dropped
    empty_rows: int = 0  # how many were dropped for holding no value
    weightless_rows: int = 0

    @staticmethod
    def joined(parts: Sequence["Measurements"]) -> "Measurements":
        """The parts' rows, one after another."""
        labels = united(parts[0].names, [part.labels for part in parts])
        parts = [part.relabelled(labels) for part in parts]
        lower = upper = np.concatenate([part.lower for part in parts])
        if any(part.upper is not part.lower for part in parts):
            upper = np.concatenate([part.upper for part in parts])
        weights = None
        if any(part.weights is not None for part in parts):
            weights = np.concatenate(
                [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
            )
        return replace(
            parts[0],
            lower=lower,
            upper=upper,
            weights=weights,
            row_numbers=None,
            empty_rows=0,
            weightless_rows=0,
        )

    def relabelled(self, labels: Sequence[Labels]) -> "Measurements":
        """With codes of other labels. A label that is not among those becomes -1."""
        lower = upper = self.lower
        if changed := [j for j, own in enumerate(self.labels) if own and own != labels[j]]:
            lower = upper = self.lower.copy()
            upper = lower if self.upper is self.lower else self.upper.copy()
        for j in changed:
            if not labels[j] and self.labels[j] == BOOLEANS:
                continue
            if not labels[j]:
                raise DataError(
                    f"Column {self.names[j]!r} holds text, such as {self.labels[j][0]!r}, where numbers are "
                    "expected. Convert it, or choose another column."
                )
            for ends, old in ((lower, self.lower), (upper, self.upper)):
                ends[:, j] = recode(old[:, j], self.labels[j], labels[j])
        # A part whose cells are all missing can't tell that its column is a category.
        kinds = tuple("category" if new else kind for kind, new in zip(self.kinds, labels, strict=True))
        upper = upper if changed else self.upper
        return replace(self, lower=lower, upper=upper, kinds=kinds, labels=tuple(labels))

    def select(self, columns: list[int]) -> "Measurements":
        """Some columns, in that order."""
        lower, upper = self.lower[:, columns], self.upper[:, columns]
        changes: dict[str, Any] = {
            name: tuple(getattr(self, name)[j] for j in columns) for name in ("names", "kinds", "labels")
        }
        changes |= {name: getattr(self, name)[columns] for name in ("limits", "periodic", "bounded")}
        return replace(self, lower=lower, upper=lower if np.array_equal(lower, upper) else upper, **changes)

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def values(self) -> Array:
        """The values as read: a censored one's limit, an interval's middle, NaN for a missing one."""
        if self.upper is self.lower:
            return self.lower
        lower, upper = (np.where(np.isinf(end), np.nan, end) for end in (self.lower, self.upper))
        return np.fmin(lower, upper) / 2 + np.fmax(lower, upper) / 2

    def row_number(self, position: Any) -> Any:
        return position if self.row_numbers is None else self.row_numbers[position]

    def random_half(self, seed: int) -> "Measurements":
        """Unlike a bootstrap sample, it has no repeated rows for a fit to take for point masses."""
        return self.random_part((len(self) + 1) // 2, seed)

    def random_part(self, count: int, seed: int) -> "Measurements":
        """Where a column would be constant in it, as a rare flag may, it gets one more row, which differs."""
        order = np.random.default_rng(seed).permutation(len(self))
        values = self.values[order]
        first = values[np.isnan(values).argmin(0), np.arange(len(self.names))]
        return self.rows(np.union1d(order[:count], order[(np.abs(values - first) > 0).argmax(0)]))

    def rows(self, which: Array) -> "Measurements":
        lower = self.lower[which]
        return replace(
            self,
            lower=lower,
            upper=lower if self.upper is self.lower else self.upper[which],
            weights=None if self.weights is None else self.weights[which],
            row_numbers=self.row_number(np.flatnonzero(which) if which.dtype == bool else which),
        )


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

    @property
    def _side_sources(self) -> list[Any]:
        sources = [self.weights]
        for option in _CENSORING:
            value = getattr(self, option)
            sources += value.values() if isinstance(value, Mapping) else [value]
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
        if dim == 0:
            raise DataError("The data is empty: it has no column to fit.")

        def side(source: Any, option: str) -> Array:
            if isinstance(source, str | int):
                return table.values[:, dim + self.side_columns.index(source)]
            values = as_numbers(source, option)
            if values.shape != (len(lower),):
                raise DataError(f"{option} has shape {values.shape}; give one for each of {len(lower)} rows.")
            return values

        if upper is None:
            censoring = [
                (option, j, side(source, option))
                for option in _CENSORING
                for j, source in _per_column(getattr(self, option), names, option).items()
            ]
            if table.beyond is not None:
                for option, sign in (("left_censored", -1), ("right_censored", 1)):
                    censoring += [(option, j, table.beyond[:, j] == sign) for j in range(dim)]
            lower, upper = _intervals(lower, names, censoring, first_row)
        weights = None if self.weights is None else _checked_weights(side(self.weights, "weights"), first_row)
        limits, periodic = self._limits(names)
        bounded = np.isin(np.arange(dim), list(_per_column(self.bounds, names, "bounds")))
        kinds, labels = zip(*self._kinds(names, table, first_row), strict=True)
        whole = Measurements(names, lower, upper, weights, limits, periodic, bounded, kinds, labels)
        if first_row:
            whole = replace(whole, row_numbers=np.arange(first_row, first_row + len(whole)))
        measurements = _informative(whole)
        _check_bounds(measurements)
        return measurements

    def _kinds(self, names: Sequence[str], table: Table, first_row: int) -> Iterator[tuple[str, Labels]]:
        given = dict.fromkeys(names, self.kinds) if isinstance(self.kinds, str) else self.kinds
        if not isinstance(given, Mapping | None):
            raise DataError(f"Give kinds as a word, or as a dict: kinds={{{names[0]!r}: 'count'}}.")
        declared = _per_column(given, names, "kinds")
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

    def _limits(self, names: Sequence[str]) -> tuple[Array, Array]:
        limits, periodic = np.tile([-np.inf, np.inf], (len(names), 1)), np.zeros(len(names), bool)
        for j, pair in _per_column(self.bounds, names, "bounds").items():
            limits[j] = _pair(pair, f"The bounds of {names[j]!r}")
        for j, pair in _per_column(self.periodic, names, "periodic").items():
            period = _pair(pair, f"The period of {names[j]!r}")
            if not np.isfinite(period).all():
                raise DataError(f"The period of {names[j]!r} needs both ends, such as (0, 360).")
            if np.isfinite(limits[j]).any() and tuple(limits[j]) != period:
                raise DataError(f"Column {names[j]!r} is declared both bounded and periodic. Choose one.")
            limits[j], periodic[j] = period, True
        return limits, periodic


def _per_column(option: Any, names: Sequence[str], label: str) -> dict[int, Any]:
    if option is None:
        return {}
    if isinstance(option, Mapping):
        return {column_index(names, key): value for key, value in option.items()}
    if len(names) > 1:
        raise DataError(f"With several columns, say which one is meant: {label}={{{names[0]!r}: ...}}.")
    return {0: option}


def _pair(pair: Any, what: str) -> tuple[float, float]:
    try:
        low, high = pair
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        raise DataError(f"{what} must be a pair (low, high) of numbers or None, not {pair!r}.") from None
    if not low < high:
        raise DataError(f"{what} must have low below high, not {pair!r}.")
    return low, high


def _intervals(
    values: Array, names: Sequence[str], censoring: list[tuple[str, int, Array]], first_row: int
) -> tuple[Array, Array]:
    if not censoring and np.isfinite(values).all():
        return values, values
    if np.isinf(values).any():
        row, j = np.argwhere(np.isinf(values))[0]
        raise DataError(
            f"Column {names[j]!r} holds an infinite value, first in row {first_row + row}. "
            "Replace it with NaN if it is missing, or with the instrument's limit, flagged as censored."
        )
    missing = np.isnan(values)
    lower, upper = np.where(missing, -np.inf, values), np.where(missing, np.inf, values)
    for option, j, given in censoring:
        if option == "interval_end":
            wrong, rule = given < values[:, j], "at least the value itself"
            upper[:, j] = np.where(np.isnan(given), upper[:, j], given)
        else:
            wrong, rule = ~np.isin(given, (0, 1)) & ~missing[:, j], "0 or 1 (false or true)"
            end, infinity = (upper, np.inf) if option == "right_censored" else (lower, -np.inf)
            end[given == 1, j] = infinity
        if wrong.any():
            row = wrong.argmax()
            raise DataError(
                f"{option} of {names[j]!r} must be {rule}, but is {given[row]:g} in row {first_row + row}."
            )
    return lower, upper


def _checked_weights(weights: Array, first_row: int) -> Array:
    for wrong, cause in ((~np.isfinite(weights), "missing or infinite"), (weights < 0, "negative")):
        if wrong.any():
            raise DataError(
                f"{wrong.sum()} of the {len(weights)} weights are {cause}, first in row "
                f"{first_row + wrong.argmax()}. Weights must be 0 or more; 0 leaves a row out."
            )
    return weights


def _informative(whole: Measurements) -> Measurements:
    nothing = np.zeros(len(whole), bool)
    empty = nothing if whole.upper is whole.lower else (np.isinf(whole.lower) & np.isinf(whole.upper)).all(1)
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
    if declared.side_columns or declared.has_side_arrays:
        raise DataError(
            "CensoredData does not keep the order of its rows, so it takes no weights or flags. "
            "Pass plain values with `right_censored=`, `left_censored=` or `interval_end=`."
        )
    exact, left, right, interval = data._uncensored, data._left, data._right, data._interval
    lower = np.concatenate([exact, np.full(len(left), -np.inf), right, interval[:, 0]])
    upper = np.concatenate([exact, left, np.full(len(right), np.inf), interval[:, 1]])
    return declared.apply(Table(("x",), lower[:, None]), upper=upper[:, None])
