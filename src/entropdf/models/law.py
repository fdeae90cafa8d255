"""What every model of a density provides, and the general answers to queries."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.models.unconstrained import into_box, out_of_box
from entropdf.record import Record


@dataclass(frozen=True)
class Part:
    """What a law has within a box. Along a side of no width, the mass is a density."""

    log_mass: float
    error: float = 0.0  # one standard error, relative to the mass
    law: Law | None = None  # of the columns that are not fixed, if it was asked for
    unsampled: float = 0.0  # the share of that law which its draws fall short of


# Finds the part of a law that has no structure left to use, by integrating over its chart.
Solver = Callable[["Law", Array], Part]


def is_fixed(box: Array) -> Array:
    return box[:, 0] == box[:, 1]


class Law(Record, ABC):
    """A normalised density in the columns' model coordinates, evaluated in float64 NumPy.

    In several dimensions it is flat across each cell of a column, so any point of a cell stands for it.
    A subclass writes `dim`, `logpdf` and `sample`, and overrides a query where its structure allows.
    """

    @property
    @abstractmethod
    def dim(self) -> int: ...

    @abstractmethod
    def logpdf(self, x: Array) -> Array:
        """`(n, dim)` finite points in, `(n,)` out."""

    @abstractmethod
    def sample(self, n: int, rng: Generator) -> Array:
        """Independent draws, `(n, dim)`."""

    def mean_logpdf(self, lower: Array, upper: Array) -> Array:
        """The log of the mean density over each row's cells. Its ends are equal where it has none."""
        return self.logpdf(lower if upper is lower else (lower + upper) / 2)

    def marginal(self, columns: Sequence[int]) -> Law | None:
        """The law of some columns, in that order, if it has a closed form."""
        return self if list(columns) == list(range(self.dim)) else None

    def deciding(self, box: Array) -> list[int]:
        """The fewest columns that have a `marginal` and include all that the box limits."""
        limited = np.flatnonzero(np.isfinite(box).any(1)).tolist()
        return limited if not limited or self.marginal(limited) else list(range(self.dim))

    def within(self, box: Array, solve: Solver) -> Part:
        """A box is `(dim, 2)`. A column that it does not limit has its support for a side."""
        return solve(self, box)

    def chart(self, box: Array, y: Array) -> tuple[Array, Array]:
        """Map Euclidean space onto a box: the rows, and the log-density in `y`, one for each free column."""
        x, free = np.tile(box[:, 0], (len(y), 1)), ~is_fixed(box)
        x[:, free], log_volume = into_box(y, box[free])
        return x, self.logpdf(x) + log_volume

    def coordinates(self, box: Array, x: Array) -> Array:
        """Roughly where rows in or near the box lie on its chart."""
        return out_of_box(x[:, ~is_fixed(box)], box[~is_fixed(box)])

    def tail_shapes(self, draws: Array) -> Array:
        """The Pareto shapes of the lower and upper tails, `(2, dim)`. Moments of order 1 / shape diverge."""
        count = len(draws) // 500
        distances = np.sort(draws - np.median(draws, 0), axis=0)
        extremes = np.maximum([-distances[: count + 1], distances[::-1][: count + 1]], 1e-300)
        logs = np.log(extremes[:, :-1] / extremes[:, -1:])
        # Hill's estimate, on the farthest tenth too: an outlier's own bump is far away, but it is no tail.
        farthest = np.log(extremes[:, : count // 10] / extremes[:, count // 10, None])
        return np.minimum(logs.mean(1), 1.4 * farthest.mean(1))

    def untilted(self) -> Law:
        """The law without the networks that see several columns: the reference of its formula."""
        return self

    def explain(self, names: Sequence[str]) -> list[str]:
        """Lines that say what the law is made of."""
        return [str(self)]

    @property
    def order(self) -> list[int] | None:
        """That of the columns in the law's Rosenblatt map, if it has one."""
        return None

    def to_normal(self, x: Array) -> Array:
        """The Rosenblatt map. A column's normal value takes that column's place."""
        raise NotImplementedError

    def from_normal(self, u: Array) -> Array:
        raise NotImplementedError
