"""One column's observations as counts in cells, so that the cost of a fit does not grow with the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entropdf.arrays import Array, covering
from entropdf.data.observations import Observations
from entropdf.record import Record

MAX_SPLIT = 16  # cells
TABLE_CELLS = 400  # are enough for a few distinct values, however many rows they count
COMMON_LIMIT = 0.005  # a limit of this share of the rows is always an edge
OUTERMOST = 3  # a side is unseen if a row is censored past all but these few values

Runs = tuple[Array, Array, Array]  # first cell, one past the last, weight
_NO_RUNS = np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)


@dataclass(frozen=True, eq=False)
class Cells(Record, saved="cells: edges counts runs inner quartiles grain dispersion windows unseen"):
    """A value on an edge counts half on each side, which makes the likelihood a product of spacings:
    bounded, and sound when the law's edge is unknown. An interval counts for a run of cells,
    and so does, against it, the window in which a row could be seen.
    """

    edges: Array  # the first and the last are the ends of the support
    counts: Array
    runs: Runs
    inner: tuple[float, float]  # the law must reach below the first and above the second
    quartiles: Array
    grain: Array  # at each cell, the width below which the data shows no detail
    dispersion: Array  # at each cell, how many times noisier its count is for uneven weights
    windows: Runs = _NO_RUNS
    # Whether censoring or truncation hides where the law ends on that side.
    unseen: tuple[bool, bool] = (False, False)

    @classmethod
    def of(cls, data: Observations, resolution: float = 34) -> Cells:
        """There are about 1.5 `resolution` cells for each fourth root of the sample size."""
        (lower, upper), support = (end[:, 0] for end in data.intervals()), data.support[0]
        digits, powers = np.frexp(data.weights)  # searches amplify last bits, which rescaling moves
        weights = np.ldexp(digits.astype(np.float32).astype(float), powers)
        located = np.isfinite(upper - lower)
        windows = np.empty((0, 2)) if data.windows is None else data.windows[..., 0]
        ends = np.r_[lower, upper, windows.T.ravel()]
        shares, is_limit = (
            np.resize(weights / 2, len(ends)),
            np.r_[~located, ~located, np.ones(windows.size, bool)],
        )
        finite = (ends >= support[0]) & (ends <= support[1]) & np.isfinite(ends)
        finite &= ~(is_limit & _splits_rounding(ends, lower, upper, data.exact[:, 0] & (lower < upper)))
        ends, position = np.unique(ends[finite], return_inverse=True)
        as_limit = np.bincount(position, (2 * shares * is_limit)[finite])
        shares = np.bincount(position, (shares * np.where(is_limit, 0.01, 1))[finite])
        ranks = (np.cumsum(shares) - shares / 2) / shares.sum()
        quartiles = np.interp([0.25, 0.5, 0.75], ranks, ends)
        count = int(resolution * min(weights.sum(), 3e4) ** 0.11 * min(weights.sum(), 1e9) ** 0.14)
        count = min(count, max(4 * len(ends), TABLE_CELLS))
        common = ends[(as_limit > COMMON_LIMIT * weights.sum()) & (as_limit > 1.5 * weights.max())]
        edges = _edges(ends, ranks, quartiles, support, count, common)
        edges = _split_at_jumps(edges, ends, ranks * weights.sum())
        first, last = _cell_ranges(edges, lower, upper)
        size, window_runs = len(edges) - 1, _NO_RUNS
        if len(windows):
            starts, stops = _cell_ranges(edges, *windows.T)
            starts, stops = np.minimum(starts, last - 1), np.maximum(stops, first + 1)
            first, last = np.maximum(first, starts), np.minimum(last, stops)
            # One row is spared, so that a law can't hide nearly all of its mass at no cost.
            window_runs = _distinct_runs(starts, stops, weights * (1 - 1 / weights.sum()))
        single = (last - first == 1) | (lower == upper)
        counts = sum(np.bincount(cell[single], weights[single] / 2, size) for cell in (first, last - 1))
        runs = _distinct_runs(first[~single], last[~single], weights[~single])
        order = np.argsort(lower[located])
        starts, widths = lower[located][order], (upper - lower)[located][order]
        grain = np.interp(edges[1:], starts, widths) if len(order) else np.zeros(size)
        low, high = np.sort([upper[upper > support[0]].min(), lower[lower < support[1]].max()]).clip(
            *edges[[1, -2]]
        )
        dispersion = np.ones(size)
        if weights.sum() < 0.99 * len(weights):  # heavier weights are counts of condensed rows
            sums, squares = (
                np.convolve(np.bincount(first, w, size), np.ones(5))[2:-2] for w in (weights, weights**2)
            )
            dispersion = np.interp(np.arange(size), np.flatnonzero(sums), squares[sums > 0] / sums[sums > 0])
        censored = ~data.exact[:, 0]
        unseen = (
            _is_unseen(-upper, censored & (lower <= support[0]), -windows[:, 0], -support[0]),
            _is_unseen(lower, censored & (upper >= support[1]), windows[:, 1], support[1]),
        )
        inner = low, high
        return cls(edges, np.asarray(counts), runs, inner, quartiles, grain, dispersion, window_runs, unseen)

    @cached_property
    def mirror(self) -> Cells:
        """The cells of minus the values."""
        size, inner = len(self.counts), (-self.inner[1], -self.inner[0])
        runs, windows = ((size - last, size - first, w) for first, last, w in (self.runs, self.windows))
        counts, grain, dispersion = self.counts[::-1], self.grain[::-1], self.dispersion[::-1]
        edges, quartiles = -self.edges[::-1], -self.quartiles[::-1]
        return Cells(edges, counts, runs, inner, quartiles, grain, dispersion, windows, self.unseen[::-1])

    @cached_property
    def size(self) -> float:
        return float(self.counts.sum() + self.runs[2].sum())

    @cached_property
    def events(self) -> float:
        """The rows that show the shape: all but those censored on the commoner side."""
        (first, last, weights), outer = self.runs, self.counts[[0, -1]] * self.unseen
        open_rows = outer + np.array([weights @ (first == 0), weights @ (last == len(self.counts))])
        return float(self.size - (open_rows * self.unseen).max())

    @cached_property
    def centres(self) -> Array:
        """The outermost cells, which may be endless, are placed at their inner edges."""
        inner = self.edges[1:-1]
        return np.r_[inner[0], (inner[1:] + inner[:-1]) / 2, inner[-1]]

    @property
    def spread(self) -> float:
        """The standard deviation of a normal law with these quartiles."""
        return float(self.quartiles[2] - self.quartiles[0]) / 1.349

    @property
    def even_counts(self) -> Array:
        """The counts, with each interval shared evenly among its cells."""
        return self.expected_counts(np.ones(len(self.counts)))

    @property
    def open_ended(self) -> Array:
        """For each side, whether some interval runs to the end of the support."""
        runs_out = np.array([0 in self.runs[0], len(self.counts) in self.runs[1]])
        return runs_out | (self.counts[[0, -1]] > 2) | self.unseen

    def log_likelihood(self, masses: Array) -> float:
        total = self.counts @ np.log(masses)
        for sign, runs in ((1, self.runs), (-1, self.windows)):
            if len(runs[2]):
                total += sign * runs[2] @ np.log(run_sums(runs, masses))
        return float(total)

    def expected_counts(self, masses: Array) -> Array:
        return self.counts + _shared(self.runs, masses) if len(self.runs[2]) else self.counts

    def due(self, masses: Array) -> Array:
        """The counts that a law with these masses would give, seen through the rows' windows."""
        if not len(self.windows[2]):
            return self.size * masses
        return (self.size - self.windows[2].sum()) * masses + _shared(self.windows, masses)

    def information(self, masses: Array, scores: Array, others: Array | None = None) -> Array:
        """Fisher's information for centred `(parameters, cells)` scores, less what runs and windows hide."""
        seen, others = self.due(masses), scores if others is None else others
        if len(self.runs[2]):
            seen = np.maximum(seen - _shared(self.runs, masses), 0)
        total = (scores * seen) @ others.T
        for sign, runs in ((1, self.runs), (-1, self.windows)):
            if len(runs[2]):
                means = [run_sums(runs, one * masses) / run_sums(runs, masses) for one in (scores, others)]
                total += sign * (means[0] * runs[2]) @ means[1].T
        if len(self.windows[2]) and others is scores and np.isfinite(total).all():
            strengths, directions = np.linalg.eigh(total)  # away from a fit, the difference may be negative
            total = (directions * np.abs(strengths)) @ directions.T
        return total


def run_sums(runs: Runs, values: Array) -> Array:
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums[..., runs[1]] - sums[..., runs[0]]


def _shared(runs: Runs, masses: Array) -> Array:
    """The runs' weights, shared out over their cells in proportion to the masses."""
    return masses * np.maximum(covering(runs[0], runs[1], runs[2] / run_sums(runs, masses), len(masses)), 0)


def _distinct_runs(first: Array, last: Array, weights: Array) -> Runs:
    span = last.max(initial=0) + 1
    keys, which = np.unique(first * span + last, return_inverse=True)
    return keys // span, keys % span, np.bincount(which, weights).astype(float)


def _is_unseen(lower: Array, open_ended: Array, window_ends: Array, bound: float) -> bool:
    """Of the upper side."""
    if len(window_ends) and window_ends.max() < bound:
        return True
    if not open_ended.any():
        return False
    located = np.sort(lower[~open_ended])[-OUTERMOST:]
    return not len(located) or bool(lower[open_ended].max() >= located[0])


def _splits_rounding(ends: Array, lower: Array, upper: Array, rounded: Array) -> Array:
    """The limits that lie inside a rounded value's interval. An edge there would move all of it."""
    if not rounded.any():
        return np.zeros(len(ends), bool)
    order, margin = np.argsort(lower[rounded]), 1e-6 * (upper - lower)[rounded].min()
    reach = np.r_[-np.inf, np.maximum.accumulate(upper[rounded][order])]
    return reach[lower[rounded][order].searchsorted(ends - margin)] > ends + margin


def _edges(ends: Array, ranks: Array, quartiles: Array, support: Array, count: int, limits: Array) -> Array:
    """Edges that are close both in rank and in distance, on the data wherever there is data."""
    middle, width = quartiles[1], 2 * (quartiles[2] - quartiles[0])
    by_rank = ranks.searchsorted(np.sin(np.linspace(0, np.pi / 2, count)) ** 2)
    outermost = np.geomspace(1, max(len(ends) // 50, 4), 24).astype(int) - 1
    span = np.arcsinh((ends[[0, -1]] - middle) / width)
    grid = middle + width * np.sinh(np.linspace(span[0], span[1], count // 2 + 2)[1:-1])
    after = ends.searchsorted(grid).clip(1, len(ends) - 1)
    spacing = np.gradient(grid)
    in_gap = ends[after] - ends[after - 1] > spacing
    chosen = np.r_[by_rank, outermost, len(ends) - 1 - outermost, after, after[in_gap] - 1]
    edges = np.unique(np.r_[ends[chosen.clip(0, len(ends) - 1)], grid[in_gap], limits])
    return _distinct(np.r_[support[0], edges[(edges > support[0]) & (edges < support[1])], support[1]])


def _split_at_jumps(edges: Array, ends: Array, ranks: Array) -> Array:
    """Add edges where the density changes abruptly: a step can only be placed to within a cell."""
    inner = edges[1:-1]
    counts = np.diff(np.interp(inner, ends, ranks)) + 0.5
    if len(counts) < 20:
        return edges
    logs, noise = np.log(counts / np.diff(inner)), 1 / counts
    # The change across a cell, less the trend on both sides of it.
    jumps = logs[4:-2] - logs[2:-4] - (logs[6:] - logs[4:-2] + logs[2:-4] - logs[:-6]) / 2
    surprise = np.abs(jumps) / np.sqrt(2.25 * (noise[4:-2] + noise[2:-4]) + (noise[6:] + noise[:-6]) / 4)
    worst = np.argsort(-surprise)[:MAX_SPLIT]
    worst = worst[surprise[worst] > 4] + 3
    starts, stops = ends.searchsorted(inner[worst], "right"), ends.searchsorted(inner[worst + 1])
    picks = np.linspace(starts, stops, 12, endpoint=False).astype(int)[1:, stops - starts > 3]
    return _distinct(np.union1d(edges, ends[picks]))


def _distinct(edges: Array) -> Array:
    """Without those that differ from a neighbour by rounding error alone."""
    apart = np.diff(edges) > 1e-11 * np.abs(edges[1:]).clip(max=1e200)
    kept = np.r_[True, apart[:-1], True]
    kept[-2] &= apart[-1]
    return edges[kept]


def _cell_ranges(edges: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """The first cell that each row touches, and one past the last. Intervals snap to the nearest edges."""
    size = len(edges) - 1
    first = (edges.searchsorted(lower, "left") - 1).clip(0, size - 1)
    last = edges.searchsorted(upper, "right").clip(1, size)
    wide = np.flatnonzero(lower < upper)
    halfway = np.clip(edges[:-1] / 2 + edges[1:] / 2, -1e300, 1e300)
    start, end = halfway.searchsorted(lower[wide]), halfway.searchsorted(upper[wide])
    own = (edges.searchsorted(lower[wide] / 2 + upper[wide] / 2) - 1).clip(0, size - 1)
    first[wide], last[wide] = np.where(start < end, start, own), np.where(start < end, end, own + 1)
    return first, last
