"""Explain repeated values: as rounding, as heaps on a coarser grid, or as point masses."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from entropdf.arrays import Array

MAX_ATOMS = 250
MAX_LEVELS = 64  # more distinct values are not "a few levels"
GROUP_ROWS = 10  # on average, for more values than that to be levels all the same
RANDOM_GAPS = 0.75  # an unevenness that no rounding leaves
FEWEST_OTHERS = 5  # values beside the point masses; fewer show no law of their own, and become masses too
FEWEST_HEAPS = 5
FALSE_SPIKES = 0.01  # expected in a column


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
    inspected: bool = False  # each value is the end of its cell: the inspection that found a failure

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


def tally(ordered: Array) -> tuple[Array, Array]:
    """The distinct values and their counts. Those that differ by floating-point noise alone are one."""
    noise = np.minimum(1e-12 * np.abs(ordered[1:]), 1e-9 * (ordered[-1:] - ordered[:1]))
    starts = np.flatnonzero(np.r_[True, np.diff(ordered) > noise])
    counts = np.diff(np.r_[starts, len(ordered)])
    return ordered[starts + counts // 2], counts


def explain_ties(ordered: Array, levels: bool = True) -> Ties:
    """`ordered` holds one column's exact values, sorted. Without `levels`, a few of them are rounding too."""
    if len(ordered) < 2:
        return Ties()
    values, counts = tally(ordered)
    if len(values) in (1, len(ordered)):
        return Ties()
    ties, spikes = Ties(), find_spikes(values, counts)
    if levels and _are_levels(values, counts):
        spikes = counts > 1
    elif heap_step := _heap_step(values, counts):
        heaped = _on_grid(values, heap_step)
        beside = np.quantile(
            (_beside(counts) / counts)[heaped], 0.5, weights=counts[heaped], method="inverted_cdf"
        )
        ties = Ties(heap_step=heap_step, heaps=values[heaped], chance=float(beside))
        spikes[heaped] &= find_spikes(values[heaped], counts[heaped]) | (values[heaped] == 0)
    spikes[np.argsort(-counts * spikes, kind="stable")[MAX_ATOMS:]] = False
    if spikes.any() and (counts[~spikes].sum() < FEWEST_OTHERS or (~spikes).sum() < 3):
        return Ties(atoms=tuple(np.unique(ordered).tolist()))
    atoms, repeats = values[spikes], counts[spikes]
    ties, values, counts = replace(ties, atoms=tuple(atoms.tolist())), values[~spikes], counts[~spikes]
    if counts.max() == 1:
        return ties
    if step := lattice_step(values):
        return replace(ties, step=step)
    tied = running_median(counts, 3) > 1
    if counts[tied].sum() < 0.2 * counts.sum():
        return ties
    gaps = np.diff(values)[tied[1:]]
    if len(gaps) > 1 and unevenness(gaps) > RANDOM_GAPS:
        if len(gaps) < 8:  # a few pairs show no step
            return ties
        ties = replace(ties, gridless=True, atoms=tuple(atoms[repeats > 20 * np.median(counts)].tolist()))
    middles, widths = (array[tied] for array in _tiles(values))
    typical = np.quantile(widths, 0.5, weights=counts[tied], method="inverted_cdf")
    return replace(ties, step=float(typical), local=(values[tied], middles - values[tied], widths))


def inspections(ordered: Array, run_outs: Array) -> Ties | None:
    """Failures that share a few times, beside run-outs, were found at those times and happened before."""
    values, counts = tally(ordered) if len(ordered) else (ordered, ordered)
    if (
        not len(run_outs)
        or not 0 < len(values) <= MAX_LEVELS
        or values[0] <= 0
        or counts.sum() < 3 * len(values)
    ):
        return None
    step = lattice_step(values) if len(values) >= 5 else 0.0
    # Rounding to the nearest step would have left some failures at 0.
    if step and values[0] > 1.01 * step and not _are_levels(values, counts):
        return None
    if not step and (counts.max() > 20 * np.median(counts) or np.mean(counts > 1) < 0.6):
        return None
    widths = np.diff(values, prepend=0.0)
    if step and np.mean(widths < 1.5 * step) > 0.7:
        widths = np.minimum(widths, step)
    return Ties(step=float(widths.min()), local=(values, -widths / 2, widths), inspected=True)


def unevenness(gaps: Array) -> float:
    """0 on a grid, and about 1.1 for random points."""
    return float(np.median(np.abs(np.diff(np.log(gaps)))))


def _are_levels(values: Array, counts: Array) -> bool:
    """Few values that repeat. Rounding would space them evenly, and leave the outermost ones rare."""
    if len(values) > MAX_LEVELS:  # as where each group of rows shares a value
        copied = len(values) <= MAX_ATOMS and counts.sum() >= GROUP_ROWS * len(values)
        return copied and unevenness(np.diff(values)) > RANDOM_GAPS
    if counts.sum() < 3 * len(values):
        return False
    if len(values) < 5 or unevenness(np.diff(values)) > 0.35:
        return True
    kinks = (np.abs(np.diff(np.log(np.diff(values)))) > np.log(1.25)) & (counts[1:-1] >= 10)
    if kinks.sum() >= min(4, 0.3 * len(kinks)):  # sparse tails skip steps, but common values don't
        return True
    ends = counts[[0, -1]][values[[0, -1]] != 0]  # a law may be at its densest next to 0
    return len(values) <= 12 and ends.max() > max(counts.max() / 3, 4)


def _on_grid(values: Array, step: float) -> Array:
    return np.abs(values / step - np.round(values / step)) < 1e-6


def _beside(counts: Array) -> Array:
    return np.convolve(np.pad(counts, 1, "reflect"), [0.5, 0, 0.5], "valid")


def _heap_step(values: Array, counts: Array) -> float:
    """The round step, such as 0.5 or 100, whose multiples stand above their neighbours as a rule, or 0."""
    beside = _beside(counts)
    raised = values[counts > 1.5 * beside + 2 * np.sqrt(beside)]
    if len(raised) < FEWEST_HEAPS:
        return 0.0
    step = float(f"{np.quantile(np.diff(raised), 0.25, method='lower'):.6g}")
    is_round = f"{step:e}".startswith(("1.000", "2.000", "2.500", "5.000"))
    return step if is_round and np.mean(_on_grid(raised, step)) > 0.7 else 0.0


def _tiles(values: Array) -> tuple[Array, Array]:
    """Adjoining cells for values on no one grid, as after a change of units or significant digits."""
    gaps = np.diff(values)
    windows = sliding_window_view(np.pad(gaps, 4, "edge"), 9)
    borders = (values[1:] + values[:-1]) / 2
    # Where the gaps are nearly even, their unevenness is a second rounding: smooth it away.
    smooth = sliding_window_view(np.pad(borders, 4, "reflect", reflect_type="odd"), 9).mean(1)
    even = (windows.max(1) < 1.6 * windows.min(1)) & (np.abs(smooth - borders) < 0.3 * gaps)
    borders = np.where(even, smooth, borders)
    reach = 1.5 * running_median(np.gradient(values), 3)
    lower = np.maximum(np.r_[2 * values[0] - borders[0], borders], values - reach)
    upper = np.minimum(np.r_[borders, 2 * values[-1] - borders[-1]], values + reach)
    return (lower + upper) / 2, upper - lower


def running_median(values: Array, reach: int) -> Array:
    return np.sort(sliding_window_view(np.pad(values, reach, "reflect"), 2 * reach + 1))[:, reach]


def find_spikes(values: Array, counts: Array) -> Array:
    """The values that repeat far more often than their neighbours do."""
    if len(values) < 8:
        return np.zeros(len(values), bool)
    near = np.sort(np.delete(sliding_window_view(np.pad(counts, 2), 5), 2, axis=1))
    typical = running_median(counts, 10)
    # Next to another spike, or among few rows, the tallest neighbour is no guide; on a full grid it is.
    level = np.where(typical <= 2, np.maximum(near[:, -2], 1), near[:, -1])
    # Values that were seen once tell of others that were not: their mean count is 1 + rate / 2.
    usual = np.convolve(np.pad(np.minimum(counts, 2 * typical + 1), 10, "reflect"), np.ones(21) / 21, "valid")
    rate = np.minimum(2 * (usual - 1), usual) + 1e-3
    chance = special.pdtrc(counts - 1, rate) / -np.expm1(-rate)
    return (counts >= 4 * level + np.sqrt(level)) & (chance * len(values) < FALSE_SPIKES)


def lattice_step(values: Array) -> float:
    """The spacing of a grid that the distinct, sorted values lie on, or 0."""
    gaps = np.diff(values)
    step = np.quantile(gaps, 0.05, method="lower")
    short = np.sort(gaps[gaps < 30 * step])  # so that mirrored data add up alike
    multiples = np.round(short / step)
    if np.mean((np.abs(short / step - multiples) < 0.03) & (multiples > 0)) < 0.97:
        return 0.0
    if len(short) < min(4, len(gaps)):
        return 0.0
    return float(short.sum() / multiples.sum())
