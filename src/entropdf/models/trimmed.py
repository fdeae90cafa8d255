"""A law that is held under an envelope past the straight edges of its data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator, by_rejection
from entropdf.data.column import Column
from entropdf.dual import amended, namespace
from entropdf.models.compound import Around
from entropdf.models.law import Law

SHAPE = 0.02  # of the envelope's Pareto tails
NEAREST = (
    1e-6  # to a bound, as a share of the nearest row's distance: a Pareto tail of the logarithm has a pole
)


def opened(columns: Sequence[Column], logarithmic: Sequence[bool], z: Array) -> tuple[Array, Array]:
    """The rows, with the logarithm of some columns' distance from their lower bound; and the log-volume."""
    xp, values, log_volume = namespace(z), [], 0 * z[:, 0]
    for j, (column, is_logarithmic) in enumerate(zip(columns, logarithmic, strict=True)):
        values.append(column.magnitude(z[:, j]))
        if is_logarithmic:
            least = NEAREST * (column.seen[0] - column.low) / column.scale
            values[j] = xp.log(xp.maximum(values[j] - (column.low - column.origin) / column.scale, least))
            log_volume += values[j]
    return xp.stack(values), log_volume


@dataclass(frozen=True, eq=False)
class Trimmed(Around, saved="trimmed: inner columns logarithmic directions posts levels log_mass"):
    """In the opened columns, the log-density is at most a level at each edge, and falls away past it."""

    inner: Law
    columns: tuple[Column, ...]
    logarithmic: tuple[bool, ...]
    directions: Array  # (edges, dim), in units of the envelope's scale
    posts: Array  # with the next, (edges, 1)
    levels: Array
    log_mass: float = 0.0  # that is left

    def ceilings(self, z: Array) -> Array:
        """`(edges, n)`. Inside an edge there is none."""
        xp, (y, log_volume) = namespace(z), opened(self.columns, self.logarithmic, z)
        excess = self.directions @ y - self.posts
        falls = xp.log1p(SHAPE * excess.clip(0)) * (1 + 1 / SHAPE)
        return xp.where(excess > 0, self.levels - falls - log_volume, np.inf)

    def _is_past(self, z: Array) -> Array:
        return (self.directions @ opened(self.columns, self.logarithmic, z)[0] > self.posts).any(0)

    def logpdf(self, x: Array) -> Array:
        def held(heights: Array, z: Array) -> Array:
            return namespace(z).minimum(heights, self.ceilings(z.T).min(0))

        heights = self.inner.logpdf(x)
        return amended(heights, self._is_past(x), held, heights, x.T) - self.log_mass

    def sample(self, n: int, rng: Generator) -> Array:
        def propose(wanted: int) -> tuple[Array, Array]:
            x = self.inner.sample(wanted + 8, rng)
            odds = amended(
                np.zeros(len(x)),
                self._is_past(x),
                lambda z: self.ceilings(z.T).min(0) - self.inner.logpdf(z.T),
                x.T,
            )
            return x, odds

        return by_rejection(propose, n, 0.5, rng)

    def tail_shapes(self, draws: Array) -> Array:
        return self.inner.tail_shapes(draws)
