"""Explain repeated values: as rounding, as heaps on a coarser grid, or as point masses."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from entropdf.arrays import Array

MAX_ATOMS = 20


@dataclass(frozen=True)
class Ties:
    atoms: tuple[float, ...] = ()
    step: float = 0.0  # the typical one, where it varies
    heap_step: float = 0.0  # of a coarser grid that some of the values were rounded to
    heaps: Array = field(default_factory=lambda: np.empty(0))
    chance: float = 0.0  # the share of the values on heaps that the fine step put there
    # Where the step varies: some values, how far the middle of each one's cell is from it, and its width.
    local: tuple[Array, Array, Array] | None = None
    gridless: bool = False  # many values repeat, yet they are spaced as randomly as unrounded ones

    def cells(self, values: Array) -> tuple[Array | float, Array]:
        """How far the middle of each value's rounding cell is from it, and the cell's width."""
        shifts, widths = 0.0, np.broadcast_to(self.step, values.shape)
        if self.local:
            shifts = np.interp(values, *self.local[:2], left=0, right=0) * ~np.isin(values, self.atoms)
            widths = np.interp(values, self.local[0], self.local[2])
        if len(self.heaps):
            heaped = np.isin(values, self.heaps)
            heaped &= np.cumsum(heaped) * (np.sqrt(5) - 1) / 2 % 1 >= self.chance
            widths = np.where(heaped, self.heap_step, widths)
        return shifts, widths


def explain_ties(ordered: Array) -> Ties:
    """`ordered` holds one column's exact values, sorted."""
    starts = np.flatnonzero(np.r_[True, ordered[1:] > ordered[:-1]])
    if len(starts) == len(ordered) or len(starts) < 2:
        return Ties()
    values, counts = ordered[starts], np.diff(np.r_[starts, len(ordered)])
    spikes = _spikes(values, counts)
    ties = Ties()
    if spikes.sum() >= 5 and (heap_step := _lattice_step(values[spikes])):
        cycles = (values - values[spikes][0]) / heap_step
        beside = np.convolve(counts, [0.5, 0, 0.5], "same")[spikes].sum() / counts[spikes].sum()
        ties = Ties(
            heap_step=heap_step, heaps=values[np.abs(cycles - np.round(cycles)) < 1e-6], chance=beside
        )
        spikes[:] = False
    spikes[np.argsort(-counts * spikes, kind="stable")[MAX_ATOMS:]] = False
    atoms, repeats = values[spikes], counts[spikes]
    ties, values, counts = (
        replace(ties, atoms=tuple(atoms.tolist())),
        values[~spikes],
        counts[~spikes],
    )
    if counts.max() == 1:
        return ties
    if step := _lattice_step(values):
        return replace(ties, step=step)
    tied = _running_median(counts, 3) > 1
    if counts[tied].sum() < 0.2 * counts.sum():
        return ties
    gaps = np.diff(values)[tied[1:]]
    if len(gaps) >= 8 and np.median(np.abs(np.diff(np.log(gaps)))) > 0.75:  # about 1.1 for random points
        ties = replace(ties, gridless=True, atoms=tuple(atoms[repeats > 20 * np.median(counts)].tolist()))
    middles, widths = (array[tied] for array in _tiles(values))
    typical = np.quantile(widths, 0.5, weights=counts[tied], method="inverted_cdf")
    return replace(ties, step=float(typical), local=(values[tied], middles - values[tied], widths))


def _tiles(values: Array) -> tuple[Array, Array]:
    """Adjoining cells for values on no one grid, as after a change of units or significant digits."""
    gaps = np.diff(values)
    windows = sliding_window_view(np.pad(gaps, 4, "edge"), 9)
    borders = (values[1:] + values[:-1]) / 2
    # Where the gaps are nearly even, their unevenness is a second rounding: smooth it away.
    smooth = sliding_window_view(np.pad(borders, 4, "reflect", reflect_type="odd"), 9).mean(1)
    even = (windows.max(1) < 1.6 * windows.min(1)) & (np.abs(smooth - borders) < 0.3 * gaps)
    borders = np.where(even, smooth, borders)
    reach = 1.5 * _running_median(np.gradient(values), 3)
    lower = np.maximum(np.r_[2 * values[0] - borders[0], borders], values - reach)
    upper = np.minimum(np.r_[borders, 2 * values[-1] - borders[-1]], values + reach)
    return (lower + upper) / 2, upper - lower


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
