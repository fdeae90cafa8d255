"""Checked rows in the user's units. Each is a box, a count, and the window in which it could be seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.labels import BOOLEANS, Labels, recode, united
from entropdf.errors import DataError

_OF_ROWS = ("weights", "counts", "groups", "windows")


@dataclass(frozen=True, eq=False)
class Measurements:
    names: tuple[str, ...]
    lower: Array  # (rows, dim). A missing cell is (-inf, inf)
    upper: Array  # the same array as `lower` when every cell is exact
    weights: Array | None  # times the counts, if there are any
    limits: Array  # (dim, 2): declared bounds, or the ends of a period
    periodic: Array  # (dim,) flags
    bounded: Array  # (dim,) flags: bounds were declared, if only as open, so none are inferred
    kinds: tuple[str, ...]  # as declared, or as the column's type says; "" is left to be inferred
    labels: tuple[Labels, ...]  # what the values of each column are the codes of, if anything
    counts: Array | None = None  # how many observations each row stands for
    groups: Array | None = None  # rows with the same number are not independent
    windows: Array | None = None  # (rows, 2, dim): a row was seen only because it lay between these ends
    tally: str = ""  # "counts" or "weights", where that option made the rows a table, whose order is no clue
    row_numbers: Array | None = None  # in the input, counted from 0, where rows have been dropped
    empty_rows: int = 0  # how many were dropped for holding no value
    weightless_rows: int = 0
    given: tuple[int, ...] = ()  # the columns that are context, and are not modelled

    @staticmethod
    def joined(parts: Sequence[Measurements]) -> Measurements:
        """The parts' rows, one after another."""
        labels = united(parts[0].names, [part.labels for part in parts])
        parts = [part.relabelled(labels) for part in parts]
        lower = upper = np.concatenate([part.lower for part in parts])
        if any(part.upper is not part.lower for part in parts):
            upper = np.concatenate([part.upper for part in parts])
        of_rows: dict[str, Any] = {
            name: np.concatenate([part.each(name) for part in parts])
            for name in _OF_ROWS
            if any(getattr(part, name) is not None for part in parts)
        }
        return replace(
            parts[0], lower=lower, upper=upper, row_numbers=None, empty_rows=0, weightless_rows=0, **of_rows
        )

    @property
    def modelled(self) -> list[int]:
        return [j for j in range(len(self.names)) if j not in self.given]

    def each(self, name: str) -> Array:
        """The rows' weights or counts, which are 1 where none were given."""
        return np.ones(len(self)) if (values := getattr(self, name)) is None else values

    def relabelled(self, labels: Sequence[Labels]) -> Measurements:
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

    def select(self, columns: list[int]) -> Measurements:
        """Some columns, in that order."""
        lower, upper = self.lower[:, columns], self.upper[:, columns]
        changes: dict[str, Any] = {
            name: tuple(getattr(self, name)[j] for j in columns) for name in ("names", "kinds", "labels")
        }
        changes |= {name: getattr(self, name)[columns] for name in ("limits", "periodic", "bounded")}
        changes["given"] = tuple(columns.index(j) for j in self.given if j in columns)
        changes["windows"] = None if self.windows is None else self.windows[..., columns]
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

    @property
    def censored(self) -> Array:
        """Which cells are neither exact nor missing."""
        return (self.lower < self.upper) & (np.isfinite(self.lower) | np.isfinite(self.upper))

    def row_number(self, position: Any) -> Any:
        return position if self.row_numbers is None else self.row_numbers[position]

    def random_half(self, seed: int) -> Measurements:
        """Unlike a bootstrap sample, it has no repeated rows for a fit to take for point masses.

        Where a column would be constant in it, as a rare flag may, it gets one more row, which differs.
        """
        count = (len(self) + 1) // 2
        order = np.random.default_rng(seed).permutation(len(self))
        values = self.values[order]
        first = values[np.isnan(values).argmin(0), np.arange(len(self.names))]
        return self.rows(np.union1d(order[:count], order[(np.abs(values - first) > 0).argmax(0)]))

    def rows(self, which: Array) -> Measurements:
        lower = self.lower[which]
        of_rows = {name: values[which] for name in _OF_ROWS if (values := getattr(self, name)) is not None}
        return replace(
            self,
            lower=lower,
            upper=lower if self.upper is self.lower else self.upper[which],
            row_numbers=self.row_number(np.flatnonzero(which) if which.dtype == bool else which),
            **of_rows,
        )
