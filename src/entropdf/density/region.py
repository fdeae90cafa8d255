"""Highest-density regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
lazy import contourpy
lazy from scipy import ndimage

from entropdf.arrays import Array, logsumexp, softmax
from entropdf.density.model import Model
from entropdf.density.points import as_points, log_density, log_height, to_user
from entropdf.errors import DataError
from entropdf.models.curve import Curve
from entropdf.models.unconstrained import into_box, out_of_box
from entropdf.parallel import in_threads
from entropdf.training.importance import proposal_for

COUNTED = 0.01  # a region that leaves out less than this is found by importance sampling
GRID, COARSE = 400, 4  # lines of a contour's grid; and how far apart those are that find where it runs
SCORE_REACH, SCORE_STEPS, GRID_MASS = 6.5, 200, 1e-8
TIE = 1e-9  # log-densities that differ by less are equal, as within a cell


@dataclass(frozen=True)
class Levels:
    """How much mass lies at each log-density, from weighted points."""

    heights: Array  # rising
    below: Array  # the mass at lower heights
    points: Array  # in the user's units, in the same order

    @classmethod
    def of(cls, model: Model) -> Levels:
        if not isinstance(law := model.law, Curve):
            return cls.from_points(model, model._draws, np.ones(len(model._draws)))
        knots = np.interp(np.arange(0, len(law.knots) - 0.99, 1 / 32), np.arange(len(law.knots)), law.knots)
        knots = np.union1d(knots, model.columns[0].cells)
        middles = (knots[1:] + knots[:-1]) / 2
        return cls.from_points(model, middles[:, None], np.diff(knots) * np.exp(law.log_density(middles)))

    @classmethod
    def from_points(cls, model: Model, z: Array, weights: Array, heights: Array | None = None) -> Levels:
        """`heights` are the law's own at the points, if they are known."""
        x = to_user(model.columns, z)
        if heights is None or any(column.has_cells for column in model.columns):
            heights = log_height(model.columns, model.law, x)
        else:
            heights = heights - np.log([column.scale for column in model.columns]).sum()
        order = np.argsort(heights)
        below = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
        return cls(np.maximum(heights[order], -1e300), below, x[order])

    def mass_above(self, heights: Array) -> Array:
        return 1 - np.interp(heights + TIE, self.heights, self.below, left=0)


def _grid_levels(model: Model, curves: Sequence[Curve]) -> Levels | None:
    """Of two columns, by the midpoint rule in their normal scores, unless that misses a narrow ridge."""
    scores = np.linspace(-SCORE_REACH, SCORE_REACH, SCORE_STEPS + 1)
    ends = [
        np.union1d(curve.from_normal(scores), c.cells) for curve, c in zip(curves, model.columns, strict=True)
    ]
    if max(map(len, ends)) > 2 * SCORE_STEPS:
        return None
    z = np.stack(np.meshgrid(*((one[1:] + one[:-1]) / 2 for one in ends)), axis=-1).reshape(-1, 2)
    areas = np.outer(np.diff(ends[1]), np.diff(ends[0]))
    masses = areas * np.exp(heights := in_threads(model.law.logpdf, z, 2560)).reshape(areas.shape)
    if abs(masses.sum() - 1) > 0.01 or np.abs(masses[:, ::2].sum(1) - masses[:, 1::2].sum(1)).sum() > 0.1:
        return None
    return Levels.from_points(model, z, masses.ravel(), heights)


def _far_levels(model: Model, outside: float) -> Levels:
    """From a ladder of proposals, each fitted to the thinnest tenth of the one before."""
    support, rng = model._box, np.random.default_rng(0)

    def on_chart(y: Array) -> Array:
        z, log_volume = into_box(y, support)
        return np.c_[model.law.logpdf(z), log_volume]

    y, heights = out_of_box(model._few_draws, support), in_threads(model.law.logpdf, model._few_draws, 4096)
    proposals, weights = [proposal_for(y[:8000], np.ones(8000), 12, rng)], np.ones(len(y))
    batches: list[Array] = []
    evaluated = cache(lambda k: in_threads(on_chart, batches[k], 4096))
    proposed = cache(lambda j, k: in_threads(proposals[j].logpdf, batches[k], 4096))
    for _ in range(int(np.ceil(-np.log10(outside))) + 1):
        order = np.argsort(heights)
        rarer = max(10.0 ** -len(proposals), outside)
        thin = order[
            : max(np.searchsorted(np.cumsum(weights[order]) / weights.sum(), rarer), 200 * model.dim)
        ]
        thin = rng.choice(thin, 6000, p=softmax(np.log(weights[thin] + 1e-300)))
        proposals.append(proposal_for(y[thin], np.ones(len(thin)), 24, rng))
        batches += [proposal.sobol(2**14, rng) for proposal in proposals[len(batches) :]]
        y, rungs = np.concatenate(batches), range(len(batches))
        heights, log_volume = np.concatenate([evaluated(k) for k in rungs]).T
        weights = softmax(
            heights + log_volume - logsumexp(np.block([[proposed(j, k) for k in rungs] for j in rungs]))
        )
    return Levels.from_points(model, into_box(y, support)[0], weights, heights)


@dataclass(frozen=True, repr=False)
class Region:
    """The points at which the density is at least `level`. Together they hold `mass`."""

    model: Model
    mass: float
    log_level: float
    _inside: Array  # points that are known to lie inside

    @classmethod
    def of(cls, model: Model, common: Callable[[], Levels], curves: Sequence[Curve], mass: float) -> Region:
        """`curves` are the columns' own laws, if they are at hand."""
        if not 0 < mass < 1:
            raise DataError(f"The mass of a region must lie between 0 and 1, not {mass!r}.")
        if model.dim == 1 or 1 - mass >= COUNTED:
            levels = common()
        else:
            on_grid = len(curves) == 2 and 1 - mass > GRID_MASS and _grid_levels(model, curves)
            levels = on_grid or _far_levels(model, 1 - mass)
        log_level = float(np.interp(1 - mass, levels.below, levels.heights)) - TIE
        return cls(model, mass, log_level, levels.points[levels.heights >= log_level])

    @property
    def level(self) -> float:
        return float(np.exp(min(self.log_level, 700)))

    def contains(self, x: Any) -> Array:
        rows, shape = as_points(x, self.model.columns)
        return (log_height(self.model.columns, self.model.law, rows) >= self.log_level).reshape(shape)[()]

    @cached_property
    def intervals(self) -> Array:
        """In one dimension, `(count, 2)`. A point mass that stands apart is an interval of no width."""
        if self.model.dim != 1:
            raise DataError(
                "Only a one-dimensional region has intervals. Use `contains`, or `contours` in two."
            )
        curve, column = self.model.law, self.model.columns[0]
        assert isinstance(curve, Curve)
        if column.kind != "continuous":
            values = np.unique(self._inside)
            breaks = np.flatnonzero(
                (np.diff(values) > 1) & ~self.contains(values[:-1] + 1) | (column.kind == "category")
            )
            return np.c_[values[np.r_[0, breaks + 1]], values[np.r_[breaks, -1]]]
        excess = curve.heights - np.log(column.scale) - self.log_level
        k = np.flatnonzero((excess[1:] >= 0) != (excess[:-1] >= 0))
        crossings = curve.knots[k] + np.diff(curve.knots)[k] * excess[k] / (excess[k] - excess[k + 1])
        ends = np.r_[curve.knots[:1][excess[:1] >= 0], crossings, curve.knots[-1:][excess[-1:] >= 0]]
        spans = column.to_user(ends).reshape(-1, 2).tolist()
        atoms = np.array(column.atoms)[self.contains(column.atoms)].tolist()
        spans += [[atom, atom] for atom in atoms if not any(low <= atom <= high for low, high in spans)]
        return np.array(sorted(spans))

    @cached_property
    def contours(self) -> list[Array]:
        """In two dimensions, the closed lines around the region, each `(points, 2)`, the longest first."""
        if self.model.dim != 2:
            raise DataError(
                "Only a two-dimensional region has contours. Take a `marginal` of two columns first."
            )
        if discrete := [column for column in self.model.columns if column.kind != "continuous"]:
            raise DataError(
                f"{discrete[0].name!r} is a {discrete[0].kind}, so there are no contours. Use `contains`."
            )
        low, high, support = self._inside.min(0), self._inside.max(0), self.model.support
        for margin in (0.1, 0.5, 2.0, 8.0):
            start, end = (
                np.maximum(low - margin * (high - low), support[:, 0]),
                np.minimum(high + margin * (high - low), support[:, 1]),
            )
            quantiles = np.quantile(
                self._inside[:: len(self._inside) // 20_000 + 1], np.linspace(0, 1, GRID // 4), axis=0
            )
            axes = [
                np.union1d(np.linspace(start[j], end[j], GRID), quantiles[:, j].clip(start[j], end[j]))
                for j in range(2)
            ]
            excess = self._excess(axes)
            rims = np.array([[excess[:, 0].max(), excess[:, -1].max()], [excess[0].max(), excess[-1].max()]])
            if not ((rims > 0) & (np.c_[start, end] != support)).any():
                break
        # A rim of no width, far below the level, closes the lines along any bound.
        across, along = (np.pad(axis, 1, "edge") for axis in axes)
        lines = contourpy.contour_generator(across, along, np.pad(excess, 1, constant_values=-1e6)).lines(0.0)
        return sorted(map(np.asarray, lines), key=len, reverse=True)

    def _excess(self, axes: list[Array]) -> Array:
        """The log-density less the level, on a grid: exact near the contour, and of its sign elsewhere."""
        grid = np.stack(np.meshgrid(*axes), axis=-1)

        def at(x: Array) -> Array:
            heights = log_density(self.model.columns, self.model.law, x.reshape(-1, 2))
            return np.maximum(heights.reshape(x.shape[:-1]) - self.log_level, -1e6)

        rows, columns = (np.arange(size) // COARSE for size in grid.shape[:2])
        coarse, known = at(grid[::COARSE, ::COARSE]), np.zeros((rows[-1] + 1, columns[-1] + 1), bool)
        places = [axes[j][::COARSE].searchsorted(self._inside[:, j], "right") - 1 for j in (1, 0)]
        known[*places] = True  # so that a thin island is not missed
        is_near = ndimage.maximum_filter((coarse > 0) | known, 3) & ndimage.maximum_filter(coarse <= 0, 3)
        is_near[-1], is_near[:, -1] = True, True
        excess, is_near = coarse[np.ix_(rows, columns)], is_near[np.ix_(rows, columns)]
        excess[is_near] = at(grid[is_near])
        return excess

    def __repr__(self) -> str:
        return f"<Region that holds {self.mass:g} of the mass: density at least {self.level:.4g}>"
