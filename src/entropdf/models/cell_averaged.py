"""What models of format 1 with point masses in several columns are read as."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column
from entropdf.models.compound import Around
from entropdf.models.law import Law

NODES = 32
_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class CellAveraged(Around, saved="cell-averaged: inner columns"):
    """`inner`, made flat across the columns' cells by a lattice rule."""

    inner: Law
    columns: tuple[Column, ...]

    def logpdf(self, x: Array) -> Array:
        lower, upper = np.stack([c.cell_around(z) for c, z in zip(self.columns, x.T, strict=True)], -1)
        result, rows = self.inner.logpdf(x), (lower < upper).any(1)
        lower, widths = lower[rows], (upper - lower)[rows]
        stride = 2 * np.round(NODES / 2 * (_GOLDEN * np.maximum(np.cumsum(widths > 0, 1) - 1, 0) % 1)) + 1
        if rows.any():
            nodes = (lower + widths * (node * stride % NODES + 0.5) / NODES for node in range(NODES))
            result[rows] = np.logaddexp.reduce([self.inner.logpdf(z) for z in nodes]) - np.log(NODES)
        return result

    def sample(self, n: int, rng: Generator) -> Array:
        return self.inner.sample(n, rng)

    def marginal(self, columns: Sequence[int]) -> Law | None:
        inner = self.inner.marginal(columns)
        return inner and CellAveraged(inner, tuple(self.columns[j] for j in columns))

    @property
    def order(self) -> list[int] | None:
        return self.inner.order

    def to_normal(self, x: Array) -> Array:
        return self.inner.to_normal(x)

    def from_normal(self, u: Array) -> Array:
        return self.inner.from_normal(u)
