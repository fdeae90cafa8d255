"""What models of format 1 with point masses in several columns are read as."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks, logsumexp
from entropdf.data.column import Column
from entropdf.dual import amended, namespace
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
        xp = namespace(x)
        lower, upper = xp.stack(
            [xp.stack(c.cell_around(z)) for c, z in zip(self.columns, x.T, strict=True)], 1
        )

        def averaged(lower: Array, widths: Array) -> Array:
            stride = 2 * xp.round(NODES / 2 * (_GOLDEN * xp.maximum(xp.cumsum(widths > 0, 0) - 1, 0) % 1)) + 1
            nodes = lower + widths * (np.arange(NODES)[:, None, None] * stride % NODES + 0.5) / NODES
            heights = in_blocks(self.inner.logpdf, nodes.mT.reshape(-1, self.dim))
            return logsumexp(heights.reshape(NODES, -1)) - np.log(NODES)

        return amended(self.inner.logpdf(x), (lower < upper).any(0), averaged, lower, upper - lower)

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
