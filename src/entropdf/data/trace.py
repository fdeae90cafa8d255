"""Enough of the rows, in their order, to measure how they depend on each other."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array
from entropdf.data.measurements import Measurements

ROWS = 2**14
SORTED, FEWEST_MOVES = 0.9, 12  # of the steps from row to row go one way, out of so many


@dataclass(frozen=True, eq=False)
class Trace:
    """Two views, which add up across the parts of a table. Of few rows, both are all of them."""

    close: Measurements  # the first rows, or some whole groups
    spread: Measurements  # one row in every `stride`
    stride: int = 1

    @classmethod
    def of(cls, data: Measurements) -> Trace:
        return cls(data, data)._shortened()

    def __add__(self, other: Trace) -> Trace:
        stride = max(self.stride, other.stride)
        spread = Measurements.joined([_every(one.spread, stride // one.stride) for one in (self, other)])
        return Trace(Measurements.joined([self.close, other.close]), spread, stride)._shortened()

    def _shortened(self) -> Trace:
        if len(self.close) <= ROWS and len(self.spread) <= ROWS:
            return self
        step, groups = 2 ** int(np.ceil(np.log2(max(len(self.spread) / ROWS, 1)))), self.close.groups
        order = np.arange(min(len(self.close), ROWS))
        if groups is not None:  # the sine picks groups at random, and the same ones in every part
            order = np.argsort(np.sin(groups), kind="stable")[:ROWS]
        return Trace(self.close.rows(order), _every(self.spread, step), self.stride * step)


def _every(data: Measurements, step: int) -> Measurements:
    return data.rows(np.arange(0, len(data), step))


def is_sorted(values: Array) -> bool:
    """As a whole, or within groups. A column with a few levels only lists the groups."""
    steps = np.sign(np.diff(values[np.isfinite(values)]))
    moves = np.count_nonzero(steps)
    return bool(moves >= FEWEST_MOVES and abs(steps.sum()) >= (2 * SORTED - 1) * moves)
