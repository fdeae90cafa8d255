"""Find the interval that each of many values falls in, faster than a binary search."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from entropdf.arrays import Array
from entropdf.dual import namespace

BUCKETS = 2**14
FEW = 1024


class Lookup:
    """`searchsorted(knots, x, "right")` through a guide table. `spread` maps x, rising, into [0, 1]."""

    def __init__(self, knots: Array, spread: Callable[[Array], Array]) -> None:
        self.knots, self.spread = knots, spread

    def _bucket(self, x: Array) -> Array:
        return (self.spread(x) * BUCKETS).astype(np.intp)

    @cached_property
    def _guide(self) -> tuple[Array, Array]:
        """How many knots lie before each bucket, or -2 where several lie in it; and the knots, padded."""
        counts = np.bincount(self._bucket(self.knots).clip(0, BUCKETS), minlength=BUCKETS + 1)
        return np.where(counts > 1, -2, np.cumsum(counts) - counts), np.r_[self.knots, np.nan]

    def __call__(self, x: Array) -> Array:
        if not isinstance(x, np.ndarray):
            return namespace(x).searchsorted(self.knots, x, "right", method="compare_all")
        if len(x) < FEW:
            return self.knots.searchsorted(x, "right")
        guide, knots = self._guide
        index = guide.take(self._bucket(x), mode="clip")
        index += x >= knots.take(index, mode="clip")
        unsure = np.flatnonzero(index < 0)
        index[unsure] = self.knots.searchsorted(x[unsure], "right")
        return index
