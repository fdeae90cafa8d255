"""Keep the tails of a joint fit near those that each column shows alone."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from entropdf.arrays import Array
from entropdf.data.observations import Observations
from entropdf.methods.auto.constants import FENCES, MATCHING
from entropdf.methods.auto.margins import located
from entropdf.models.curve import Curve
from entropdf.models.stretch import Stretch
from entropdf.models.warps import Fence
from entropdf.training.far_tails import FarDraws, stretch_between

OUTWARDS = np.array([-1, 1])


def without_far_bounds(data: Observations) -> Observations:
    """One column. A bound that is too far from its data to shape a fit is left to the fence."""
    column, values = data.columns[0], located(data)
    near = np.abs(np.array([values.min(), values.max()]) - column.support) < FENCES.far_bound * np.ptp(values)
    low, high = np.where(near | column.has_cells, [column.low, column.high], OUTWARDS * np.inf)
    return replace(data, columns=(replace(column, low=low, high=high),))


@dataclass(frozen=True)
class Tails:
    """What one column shows of its tails."""

    curve: Curve
    extremes: Array
    bounds: Array  # with those that the curve was fitted without
    size: float
    has_cells: bool
    cells: Array  # the outer ends of all cells, which no stretch may reach

    @classmethod
    def of(cls, curve: Curve, data: Observations, bounds: ArrayLike) -> Tails:
        values, column = located(data), data.columns[0]
        lower, upper = column.cell_around(np.array([values.min(), values.max()]))
        cells = np.array([column.cells.min(initial=np.inf), column.cells.max(initial=-np.inf)])
        cells = cells if column.kind == "continuous" else OUTWARDS * np.inf
        return cls(
            curve, np.array([lower[0], upper[1]]), np.array(bounds), data.size, column.has_cells, cells
        )

    def _quantiles(self, levels: Array | float) -> Array:
        low, high = np.broadcast_to(levels, 2)[:, None]
        return np.r_[self.curve.ppf(low), self.curve.isf(high)]

    @property
    def _level(self) -> float:
        return max(MATCHING.level / self.size, MATCHING.rarest)

    @property
    def moved(self) -> float:
        """The outer share of a side that a stretch moves."""
        return max(min(MATCHING.rows / self.size, 0.05), 20 * self._level)

    def stretch(self, far: FarDraws, j: int) -> Stretch | None:
        """What brings the joint law's far quantiles to the curve's, where they differ and no ridge is cut."""
        share, level = min(MATCHING.rows / self.size, 0.05), self._level
        joint, own, inner = far.quantiles(j, level), self._quantiles(level), self._quantiles(share)
        room = np.minimum(np.abs(own - self._quantiles(0.5)), np.abs(own - self.curve.support))
        differs = (np.abs(joint - own) > MATCHING.slack * room) & (OUTWARDS * (inner - self.cells) > 0)
        trial = stretch_between(self.curve, self.moved, np.where(differs, joint, np.nan), own)
        low, high = (
            gain * bool(gain and far.cost(j, trial, k) < MATCHING.cost) for k, gain in enumerate(trial.gains)
        )
        return replace(trial, gains=(low, high)) if low or high else None

    def fence(self, draws: Array) -> Fence:
        """Far posts stop rare, wild draws. Where the joint `draws` outrun the curve, a post moves in."""
        inner, span, median = np.array(self.curve.support), np.ptp(self.extremes), self._quantiles(0.5)
        shapes = self.curve.tail_shapes(draws)[:, 0]
        heavy = shapes > FENCES.heavy_shape
        rare = self._quantiles(np.where(heavy, FENCES.heavy_level, FENCES.light_level / self.size))
        reach = np.maximum(OUTWARDS * (rare - self.extremes), FENCES.reach * span)
        posts = self.extremes + OUTWARDS * np.minimum(reach, np.abs(self.bounds - self.extremes) / 2)
        posts, widths = (
            np.where(np.isfinite(inner), OUTWARDS * np.inf, posts),
            FENCES.width * np.abs(posts - median),
        )
        level = 0.1 / max(len(draws), self.size)
        allowed = OUTWARDS * (median + FENCES.slack * (self._quantiles(level) - median) - self.extremes)
        allowed = np.maximum(allowed, 0.1 * span)
        reached = OUTWARDS * (np.array([draws.min(), draws.max()]) - self.extremes)
        for side in np.flatnonzero((reached > 1.1 * allowed) & ~heavy):
            unfolded = reached[side] / max(1 - reached[side] / abs(inner[side] - self.extremes[side]), 1e-6)
            # A post that moves in must still stop the draws that were too rare to be seen.
            posts[side], widths[side] = (
                self.extremes[side],
                min(_width(unfolded, allowed[side]), widths[side]),
            )
        sliver = self._quantiles(min(FENCES.sliver, 0.01 / self.size))
        inside = np.where(np.isfinite(inner) & np.isinf(posts) & (not self.has_cells), sliver, self.bounds)
        pairs = (posts, widths, self.bounds, inner, inside, shapes)
        return Fence(*((float(low), float(high)) for low, high in pairs))


def _width(distance: float, target: float) -> float:
    """The one at which a fence draws `distance` in to `target`."""
    ratio = distance / target
    return target / optimize.brentq(lambda k: np.log1p(k * ratio) - k, 1e-3, 1e3)
