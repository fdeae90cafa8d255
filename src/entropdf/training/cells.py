"""One column's observations as counts in cells, so that the cost of a fit does not grow with the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entropdf.arrays import Array
from entropdf.data.observations import Observations
from entropdf.record import Record

MAX_SPLIT = 16  # cells


@dataclass(frozen=True, eq=False)
class Cells(Record, saved="cells: edges counts runs inner quartiles grain dispersion"):
    """A value on an edge counts half on each side, which makes the likelihood a product of spacings:
    bounded, and sound when the law's edge is unknown. An interval counts for a run of cells.
    """

    edges: Array  # the first and the last are the ends of the support
    counts: Array
    runs: tuple[Array, Array, Array]  # first cell, one past the last, weight
    inner: tuple[float, float]  # the law must reach below the first and above the second
    quartiles: Array
    grain: Array  # at each cell, the width below which the data shows no detail
    dispersion: Array  # at each cell, how many times noisier its count is for uneven weights

    @classmethod
    def of(cls, data: Observations, resolution: float = 34) -> "Cells":
        """There are about 1.5 `resolution` cells for each fourth root of the sample size."""
        (lower, upper), support = (end[:, 0] for end in data.intervals()), data.support[0]
        digits, powers = np.frexp(data.weights)  # searches amplify last bits, which rescaling moves
        weights = np.ldexp(digits.astype(np.float32).astype(float), powers)
        ends, shares = np.r_[lower, upper], np.r_[weights, weights] / 2
        finite = np.isfinite(ends) & ~_splits_rounding(ends, lower, upper, data.exact[:, 0] & (lower < upper))
        ends, position = np.unique(ends[finite], return_inverse=True)
        located = np.tile(np.isfinite(upper - lower), 2)[finite]
        shares = np.bincount(position, shares[finite] * np.where(located, 1, 0.01))
        ranks = (np.cumsum(shares) - shares / 2) / shares.sum()
        quartiles = np.interp([0.25, 0.5, 0.75], ranks, ends)
        count = int(resolution * min(weights.sum(), 3e4) ** 0.11 * min(weights.sum(), 1e9) ** 0.14)
        edges = _edges(ends, ranks, quartiles, support, count)
        edges = _split_at_jumps(edges, ends, ranks * weights.sum())
        first, last = _cell_ranges(edges, lower, upper)
        size = len(edges) - 1
        point = lower == upper
        single = (last - first == 1) | point
        counts = sum(np.bincount(cell[single], weights[single] / 2, size) for cell in (first, last - 1))
        keys, which = np.unique(first[~single] * (size + 1) + last[~single], return_inverse=True)
        runs = (keys // (size + 1), keys % (size + 1), np.bincount(which, weights[~single]))
        order = np.argsort(lower[located_rows := np.isfinite(upper - lower)])
        starts, widths = lower[located_rows][order], (upper - lower)[located_rows][order]
        grain = np.interp(edges[1:], starts, widths) if len(order) else np.zeros(size)
        inner = sorted([upper[upper > support[0]].min(), lower[lower < support[1]].max()])
        inner = np.clip(inner, edges[1], edges[-2])
        dispersion = np.ones(size)
        if weights.sum() < 0.99 * len(weights):  # heavier weights are counts of condensed rows
            sums, squares = (
                np.convolve(np.bincount(first, w, size), np.ones(5))[2:-2] for w in (weights, weights**2)
            )
            dispersion = np.interp(np.arange(size), np.flatnonzero(sums), squares[sums > 0] / sums[sums > 0])
        return cls(edges, np.asarray(counts), runs, (inner[0], inner[1]), quartiles, grain, dispersion)

    @property
    def mirror(self) -> "Cells":
        """The cells of minus the values."""
        (first, last, weights), size = self.runs, len(self.counts)
        runs, inner = (size - last, size - first, weights), (-self.inner[1], -self.inner[0])
        edges, quartiles = -self.edges[::-1], -self.quartiles[::-1]
        return Cells(
            edges, self.counts[::-1], runs, inner, quartiles, self.grain[::-1], self.dispersion[::-1]
        )

    @cached_property
    def size(self) -> float:
        return float(self.counts.sum() + self.runs[2].sum())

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
        return np.array([0 in self.runs[0], len(self.counts) in self.runs[1]]) | (self.counts[[0, -1]] > 2)

    def run_sums(self, values: Array) -> Array:
        first, last, _ = self.runs
        sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
        np.cumsum(values, axis=-1, out=sums[..., 1:])
        return sums[..., last] - sums[..., first]

    def log_likelihood(self, masses: Array) -> float:
        total = self.counts @ np.log(masses)
        if len(self.runs[2]):
            total += self.runs[2] @ np.log(self.run_sums(masses))
        return float(total)

    def shared_counts(self, masses: Array) -> Array:
        """The intervals' weights, shared out over their cells in proportion to the masses."""
        first, last, weights = self.runs
        rates, size = weights / self.run_sums(masses), len(self.edges)
        return masses * np.maximum(
            np.cumsum(np.bincount(first, rates, size) - np.bincount(last, rates, size))[:-1], 0
        )

    def expected_counts(self, masses: Array) -> Array:
        return self.counts + self.shared_counts(masses) if len(self.runs[2]) else self.counts

    def information(self, masses: Array, scores: Array) -> Array:
        """Fisher's information for centred `(parameters, cells)` scores, less what intervals hide."""
        if not len(self.runs[2]):
            return (scores * (self.size * masses)) @ scores.T
        means = self.run_sums(scores * masses) / self.run_sums(masses)
        seen = np.maximum(self.size * masses - self.shared_counts(masses), 0)
        return (scores * seen) @ scores.T + (means * self.runs[2]) @ means.T


def _splits_rounding(ends: Array, lower: Array, upper: Array, rounded: Array) -> Array:
    """The censoring limits that lie inside a rounded value's interval. An edge there would move all of it."""
    if rounded.all() or not rounded.any():
        return np.zeros(len(ends), bool)
    order, margin = np.argsort(lower[rounded]), 1e-6 * (upper - lower)[rounded].min()
    reach = np.r_[-np.inf, np.maximum.accumulate(upper[rounded][order])]
    return (reach[lower[rounded][order].searchsorted(ends - margin)] > ends + margin) & np.tile(
        np.isinf(upper - lower), 2
    )


def _edges(ends: Array, ranks: Array, quartiles: Array, support: Array, count: int) -> Array:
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
    edges = np.unique(np.r_[ends[chosen.clip(0, len(ends) - 1)], grid[in_gap]])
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
