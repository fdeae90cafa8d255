"""Find the interval that each of many values falls in, faster than a binary search."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from entropdf.arrays import Array
from entropdf.dual import namespace

BUCKETS = 2**15
FEW = 512


class Lookup:
    """`searchsorted(knots, x, "right")` through a guide table. `spread` maps x, rising, into [0, 1]."""

    def __init__(self, knots: Array, spread: Callable[[Array], Array]) -> None:
        self.knots, self.spread = knots, spread

    def _bucket(self, x: Array) -> Array:
        return (self.spread(x) * BUCKETS).astype(np.intp)

    @cached_property
    def _guide(self) -> Array:
        """Each bucket's answer, or -1 where a knot lies in it."""
        buckets = self._bucket(self.knots)
        guide = np.searchsorted(buckets, np.arange(BUCKETS + 1))
        guide[np.clip(buckets, 0, BUCKETS)] = -1
        return guide

    def __call__(self, x: Array) -> Array:
        if not isinstance(x, np.ndarray):
            return namespace(x).searchsorted(self.knots, x, "right", method="compare_all")
        if len(x) < FEW:
            return self.knots.searchsorted(x, "right")
        index = self._guide.take(self._bucket(x), mode="clip")
        unsure = np.flatnonzero(index < 0)
        index[unsure] = self.knots.searchsorted(x[unsure], "right")
        return index
