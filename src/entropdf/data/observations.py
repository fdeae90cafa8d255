"""The validated sample that methods fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column

_OF_ROWS = ("blur", "weights", "windows", "blocks")


@dataclass(frozen=True, eq=False)
class Observations:
    """Rows in the columns' model coordinates. Every cell is an interval, if only of width 0.

    `lower` and `upper` are the same array when no cell is censored or missing. A missing cell is
    (-inf, inf). A value that has a cell sits at its middle. Rounding is not yet applied: see `intervals`.
    """

    columns: tuple[Column, ...]
    lower: Array  # (rows, dim)
    upper: Array
    blur: Array  # half the width of each cell's rounding interval
    weights: Array  # positive; they add up to the effective sample size
    fences: Array  # (dim, 2): values outside them are outliers
    windows: Array | None = None  # (rows, 2, dim): a row was seen only because it lay between these ends
    blocks: Array | None = None  # rows with the same number depend on each other, and belong in one fold
    # Dependent rows that are worth one: in a column, as the weights already say; in several; for a mean.
    times: tuple[float, float, float] = (1.0, 1.0, 1.0)
    doubt: float = 1.0  # how many times less sure dependent rows leave a level than their weights say
    gains: Array | None = None  # of each column's weights where it stands alone, as some are less dependent
    inspected: tuple[str, ...] = ()  # the columns whose values are the ends of their cells
    copies: int = 0  # how many rows were folded into the weight of an identical one
    # Of streamed data, the rows outside this sample. Each runs a function on its own `Observations`.
    rest: tuple[Callable[[Callable[[Observations], Any]], Any], ...] = ()
    rest_rows: int = 0
    checkpoint: Path | None = None  # where a long fit keeps its progress
    fingerprint: str = ""  # of the data and the settings, which a checkpoint must match
    given: tuple[int, ...] = ()  # the columns that are context, and are not modelled

    @classmethod
    def of_points(cls, columns: Sequence[Column], z: Array, weights: Array) -> Observations:
        """Exact rows that are already in model coordinates."""
        fences = np.tile([-np.inf, np.inf], (len(columns), 1))
        return cls(tuple(columns), z, z, np.zeros_like(z), weights, fences)

    @property
    def dim(self) -> int:
        return len(self.columns)

    @property
    def size(self) -> float:
        return float(self.weights.sum())

    @property
    def support(self) -> Array:
        return np.array([column.support for column in self.columns])

    @property
    def exact(self) -> Array:
        """Which cells are neither censored nor missing."""
        return self.lower == self.upper

    @property
    def is_partial(self) -> bool:
        """Whether the values as read are no fair sample: some are censored, missing or truncated."""
        return self.windows is not None or not self.exact.all()

    @property
    def outliers(self) -> Array:
        """Which rows have a cell outside the fences."""
        return np.asarray(((self.upper < self.fences[:, 0]) | (self.lower > self.fences[:, 1])).any(1))

    def rows(self, which: Array) -> Observations:
        lower = self.lower[which]
        upper = lower if self.upper is self.lower else self.upper[which]
        of_rows: dict[str, Any] = {
            name: values[which] for name in _OF_ROWS if (values := getattr(self, name)) is not None
        }
        return replace(self, lower=lower, upper=upper, **of_rows)

    def column(self, j: int) -> Observations:
        """One column, without the rows that say nothing about it."""
        lower, upper, blur = (array[:, [j]] for array in (self.lower, self.upper, self.blur))
        windows = (
            None if self.windows is None or np.isinf(self.windows[..., j]).all() else self.windows[..., [j]]
        )
        weights = self.weights if self.gains is None else self.weights * self.gains[j]
        one = Observations(self.columns[j : j + 1], lower, upper, blur, weights, self.fences[[j]], windows)
        return one.rows(np.isfinite(one.lower[:, 0]) | np.isfinite(one.upper[:, 0]))

    def intervals(self) -> tuple[Array, Array]:
        """Where each cell's true value lies, given rounding, cells, bounds and windows too."""
        lower, upper = self.lower - self.blur, self.upper + self.blur
        for j, column in enumerate(self.columns):
            if column.has_cells:
                rows = np.flatnonzero(self.lower[:, j] == self.upper[:, j])
                ends = np.array(column.cell_around(self.lower[rows, j]))
                rows, ends = rows[ends[0] < ends[1]], ends[:, ends[0] < ends[1]]
                lower[rows, j], upper[rows, j] = ends
            if not column.periodic:
                lower[:, j], upper[:, j] = np.clip([lower[:, j], upper[:, j]], *column.support)
        if self.windows is not None:
            lower, upper = np.clip([lower, upper], self.windows[:, 0], self.windows[:, 1])
        return lower, upper

    def points(self, rng: Generator) -> Array:
        """The rows, each spread at random over its rounding cell. NaN where a cell is not exact."""
        lower, upper = (np.where(self.exact, end, np.nan) for end in self.intervals())
        return lower + rng.random(lower.shape) * (upper - lower)
