"""Explain repeated values: as rounding, as heaps on a coarser grid, or as point masses."""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from entropdf.arrays import Array

MAX_ATOMS = 20


@dataclass(frozen=True)
class Ties:
    atoms: tuple[float, ...] = ()
    step: float = 0.0  # the typical one, where it varies
    heap_step: float = 0.0  # of a coarser grid that some of the values were rounded to
    # Where the step varies: some values, and the step at each.
    local: tuple[Array, Array] | None = None
    heaps: Array = field(default_factory=lambda: np.empty(0))

    def widths(self, values: Array) -> Array:
        """The width of each value's rounding cell."""
        widths = np.interp(values, *self.local) if self.local else np.broadcast_to(self.step, values.shape)
        return np.where(np.isin(values, self.heaps), self.heap_step, widths) if len(self.heaps) else widths


def explain_ties(ordered: Array) -> Ties:
    """`ordered` holds one column's exact values, sorted."""
    starts = np.flatnonzero(np.r_[True, ordered[1:] > ordered[:-1]])
    if len(starts) == len(ordered) or len(starts) < 2:
        return Ties()
    values, counts = ordered[starts], np.diff(np.r_[starts, len(ordered)])
    spikes = _spikes(values, counts)
    heaps, heap_step = np.empty(0), 0.0
    if spikes.sum() >= 5 and (heap_step := _lattice_step(values[spikes])):
        cycles = (values - values[spikes][0]) / heap_step
        heaps = values[np.abs(cycles - np.round(cycles)) < 1e-6]
        spikes[:] = False
    spikes[np.argsort(-counts * spikes, kind="stable")[MAX_ATOMS:]] = False
    atoms, values, counts = tuple(values[spikes].tolist()), values[~spikes], counts[~spikes]
    if counts.max() == 1:
        return Ties(atoms)
    if step := _lattice_step(values):
        return Ties(atoms, step, heap_step, None, heaps)
    # No one grid, as after rounding to significant digits or converting units: use the local spacing.
    tied = _running_median(counts, 3) > 1
    if counts[tied].sum() < 0.2 * counts.sum():
        return Ties(atoms, 0.0, heap_step, None, heaps)
    spacing = _running_median(np.gradient(values), 3)[tied]
    typical = np.quantile(spacing, 0.5, weights=counts[tied], method="inverted_cdf")
    return Ties(atoms, float(typical), heap_step, (values[tied], spacing), heaps)


def _running_median(values: Array, reach: int) -> Array:
    return np.sort(sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1))[:, reach]


def _spikes(values: Array, counts: Array) -> Array:
    """The values that repeat far more often than their neighbours do."""
    if len(values) < 8:
        return np.zeros(len(values), bool)
    near = np.sort(np.delete(sliding_window_view(np.pad(counts, 2), 5), 2, axis=1))
    # Next to another spike, or among few rows, the tallest neighbour is no guide; on a grid it is.
    level = np.where(np.median(counts) == 1, np.maximum(near[:, -2], 1), near[:, -1])
    common = counts >= max(5, 0.01 * counts.sum())
    return (common & (counts >= 4 * level + np.sqrt(level))) | (counts >= 20 * level + 10)


def _lattice_step(values: Array) -> float:
    """The spacing of a grid that the distinct, sorted values lie on, or 0."""
    gaps = np.diff(values)
    step = np.quantile(gaps, 0.05, method="lower")
    short = gaps[gaps < 30 * step]
    multiples = np.round(short / step)
    if np.mean((np.abs(short / step - multiples) < 0.03) & (multiples > 0)) < 0.97:
        return 0.0
    if len(short) < min(4, len(gaps)):
        return 0.0
    return float(short.sum() / multiples.sum())
