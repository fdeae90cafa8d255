"""Many sections of a joint density at once, each as a table of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.models.batches import Batch
from entropdf.models.curve import Curve

# From points `(k, n)` and the n rows that they are of to log-densities, each row's up to a constant.
Heights = Callable[[Array, Array], Array]

SCORES = np.r_[-7, -5.5, -4.3, -3.4, np.linspace(-2.8, 2.8, 17), 3.4, 4.3, 5.5, 7]
ROUNDS, MOST_ROUNDS, SPLITS = 2, 24, 8
MOST_CELLS = 64  # whose ends are knots
TOLERANCE = 5e-3  # of a segment's error, as a share of the mass
DEPTH = 600.0


@dataclass(frozen=True)
class Sections(Batch):
    """Each log-density is linear between its knots, `(knots, n)`."""

    exact: Heights
    rows: Array
    log_totals: Array
    knots: Array
    heights: Array

    @classmethod
    def of(cls, exact: Heights, rows: Array, column: Column, own: Curve) -> Sections:
        """`own` is the column's law over all rows."""
        knots = _first_knots(column, own)[:, None].repeat(len(rows), 1)
        heights = _finite(exact(knots, rows))
        for turn in range(0 if column.kind == "category" else MOST_ROUNDS):
            errors = _errors(knots, heights)
            active = np.flatnonzero((errors.max(0) > TOLERANCE) | (turn < ROUNDS))
            if not len(active):
                break
            worst = np.argpartition(-errors[:, active], SPLITS, axis=0)[:SPLITS], active
            # A finished row repeats its last knot.
            new, values = knots[-1:].repeat(SPLITS, 0), heights[-1:].repeat(SPLITS, 0)
            new[:, active] = knots[:-1][worst] / 2 + knots[1:][worst] / 2
            values[:, active] = _finite(exact(new[:, active], rows[active]))
            order = np.argsort(knots := np.r_[knots, new], axis=0, kind="stable")
            knots, heights = (np.take_along_axis(one, order, 0) for one in (knots, np.r_[heights, values]))
        peaks = heights.max(0)
        heights = np.maximum(heights - peaks, -DEPTH)
        if not column.has_cells:
            heights += _lift(knots, heights)
        log_totals = np.log(_masses(knots, heights).sum(0))
        return cls(exact, rows, peaks + log_totals, knots, heights - log_totals)

    def take(self, rows: Array) -> Sections:
        return Sections(
            self.exact, self.rows[rows], self.log_totals[rows], self.knots[:, rows], self.heights[:, rows]
        )

    def log_density(self, z: Array) -> Array:
        return self.exact(z[None], self.rows)[0] - self.log_totals

    def _mirror(self) -> Sections:
        return replace(self, knots=-self.knots[::-1], heights=self.heights[::-1])

    def _segment(self, index: Array) -> tuple[Array, Array, Array, Array]:
        """Its start, its width, the density at its start, and the rise of the log-density over it."""
        first, last = ((index + step, np.arange(len(index))) for step in (0, 1))
        start, height = self.knots[first], self.heights[first]
        return start, self.knots[last] - start, np.exp(height), self.heights[last] - height

    def _cumulative(self) -> Array:
        return np.cumulative_sum(_masses(self.knots, self.heights), axis=0, include_initial=True)

    def _cdf(self, z: Array) -> Array:
        index = (self.knots[1:-1] < z).sum(0)
        start, width, density, rise = self._segment(index)
        offset = (z - start).clip(0, width)
        within = density * offset * special.exprel(rise * offset / np.maximum(width, 1e-300))
        return self._cumulative()[index, np.arange(len(z))] + within

    def _ppf(self, p: Array) -> Array:
        below = self._cumulative()
        index = (below[1:-1] < p).sum(0)
        start, width, density, rise = self._segment(index)
        flat = (p - below[index, np.arange(len(p))]) / density  # the offset, were the density level
        bend = np.maximum(rise * flat / np.maximum(width, 1e-300), 1e-16 - 1)
        return start + (flat / special.exprel(np.log1p(bend))).clip(0, width)

    def to_normal(self, z: Array) -> Array:
        below, above = self._cdf(z), self._mirror()._cdf(-z)
        return np.where(below < above, 1, -1) * special.ndtri(np.minimum(below, above))

    def from_normal(self, v: Array) -> Array:
        p = special.ndtr(-np.abs(v))
        return np.where(v < 0, self._ppf(p), -self._mirror()._ppf(p))

    def nodes(self) -> tuple[Array, Array]:
        widths, rises = np.diff(self.knots, axis=0), np.diff(self.heights, axis=0)
        shares = 0.5 + np.array([-1, 1])[:, None, None] / np.sqrt(12)
        weights = np.concatenate(widths * np.exp(self.heights[:-1] + shares * rises))
        return np.concatenate(self.knots[:-1] + shares * widths), weights / weights.sum(0)


def _finite(heights: Array) -> Array:
    return np.nan_to_num(heights, nan=-1e30).clip(-1e30, 1e30)


def _first_knots(column: Column, own: Curve) -> Array:
    (low, high), cells = column.support, column.cells
    if column.kind == "category":
        return np.sort((cells + np.array([[1e-12], [-1e-12]])).ravel())
    knots = own.from_normal(SCORES)
    far = np.ptp(own.from_normal(np.array([-2.0, 2.0]))) * 5.0 ** np.arange(3)
    if column.has_cells:
        cells = cells[:, np.argsort(-own.log_mass(*cells), kind="stable")[:MOST_CELLS]]
        knots = knots[~((knots[:, None] > cells[0]) & (knots[:, None] < cells[1])).any(1)]
    hair = 1e-11 * np.maximum(np.abs(cells), 1)
    ends = np.r_[own.from_normal(SCORES[[0]]) - far, own.from_normal(SCORES[[-1]]) + far]
    knots = np.unique(np.r_[knots, ends, *(cells - hair), *(cells + hair)].clip(low, high))
    return np.pad(knots, (0, max(SPLITS + 2 - len(knots), 0)), "edge")


def _masses(knots: Array, heights: Array) -> Array:
    peaks, falls = np.maximum(heights[1:], heights[:-1]), np.abs(np.diff(heights, axis=0)) + 1e-200
    return np.diff(knots, axis=0) * np.exp(peaks) * -np.expm1(-falls) / falls


def _bulges(knots: Array, heights: Array) -> tuple[Array, Array]:
    """How far the middle of each segment lies above its chord, by the curvature at each of its ends."""
    widths = np.diff(knots, axis=0)
    real = widths > 1e-9 * np.abs(knots[1:]) + 1e-200  # the others are jumps, or repeats
    slopes = np.diff(heights, axis=0) / np.where(real, widths, np.inf)
    spans = np.where(real[1:] & real[:-1], widths[1:] + widths[:-1], np.inf)
    bends = np.pad(-np.diff(slopes, axis=0) / spans, ((1, 1), (0, 0)))
    return bends[:-1] * widths**2 / 4, bends[1:] * widths**2 / 4


def _lift(knots: Array, heights: Array) -> Array:
    """Raises the knots, so that each chord holds the mass of its arc."""
    bulges = np.pad(np.mean(_bulges(knots, heights), 0).clip(-0.2, 0.2), ((1, 1), (0, 0)), "edge")
    return (bulges[1:] + bulges[:-1]) / 3


def _errors(knots: Array, heights: Array) -> Array:
    """Of each segment's mass. Its square root enters, so that tails are resolved too."""
    heights = heights - heights.max(0)
    bulges = np.maximum(*np.abs(_bulges(knots, heights)))
    masses = np.diff(knots, axis=0) * np.exp(np.minimum(np.maximum(heights[1:], heights[:-1]) + bulges, 0))
    return (masses / masses.sum(0)) ** 0.7 * np.minimum(bulges, 1)
