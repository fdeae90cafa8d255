"""Other one-dimensional densities that the data would also allow.

The bulk is the fit, tilted by smooth bumps whose multipliers are drawn from their posterior. Each tail
is then redrawn past a random threshold from a generalised Pareto posterior, which does not take the
fit's own tail form on trust.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator, softmax
from entropdf.models.curve import Curve, Tail
from entropdf.training.cells import Cells
from entropdf.training.scoring import solve

FREEDOM = 6.0  # the prior variance of a bump, over the variance that the data alone would leave it
# Normal priors, as a mean and a spread, on the Pareto shape of excesses in x and in hazard.
EXCESS_SHAPE, HAZARD_SHAPE = (-0.35, 0.6), (0.0, 0.05)
_SHAPES = np.linspace(-1.2, 1.6, 57)[:, None, None] + 1e-6
_LOG_SCALES = np.linspace(-1.6, 1.6, 41)[:, None]
_HAZARDS = np.r_[np.linspace(0, 10, 81)[:-1], np.linspace(10, 38, 57)]


def plausible_curves(
    curve: Curve, cells: Cells, parameters: int, count: int, rng: Generator, tails: tuple[bool, bool]
) -> list[Curve]:
    """`tails` says which of the lower and the upper tail may be redrawn."""
    masses = np.maximum(np.diff(curve.cdf(cells.edges)), 1e-14)
    tilts = _bulk_tilts(curve, cells, masses, parameters, count, rng)
    sides = (curve.mirror, cells.mirror), (curve, cells)
    posteriors = [
        _tail_posteriors(*side) if wanted else [] for side, wanted in zip(sides, tails, strict=True)
    ]
    curves = []
    for tilt in tilts:
        other = Curve.normalised(curve.knots, curve.heights + tilt, curve.left, curve.right)
        for options in posteriors:
            other = other.mirror
            other = options[rng.integers(len(options))].splice(other, rng) if options else other
        curves.append(other)
    return curves


def _bulk_tilts(
    curve: Curve, cells: Cells, masses: Array, parameters: int, count: int, rng: Generator
) -> Array:
    """Draws of a log-density's change at the curve's knots, by Laplace's approximation."""
    reach = -special.ndtri(min(1 / cells.size, 0.1))
    centres, spacing = np.linspace(
        -reach, reach, int(2.0 * cells.size**0.2 + min(parameters, 40) / 2) + 2, retstep=True
    )

    def bumps(below: Array) -> Array:
        scores = special.ndtri(below.clip(0, 1)).clip(-reach, reach)
        return np.exp(-0.5 * ((scores - centres[:, None]) / (0.6 * spacing)) ** 2)

    outputs = bumps(np.cumsum(masses) - masses / 2)
    scores = outputs - (outputs @ masses)[:, None]
    information = cells.information(masses, scores / np.sqrt(cells.dispersion))
    precision = information + np.diag(cells.size * (outputs**2 @ masses) / FREEDOM + 1.0)
    mode = solve(
        precision, scores @ ((cells.expected_counts(masses) - cells.size * masses) / cells.dispersion)
    )
    multipliers = (
        mode + np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=(len(mode), count))).T
    )
    return multipliers @ bumps(curve.cumulative)


def _hazard(distance: Array, scale: Array, shape: Array) -> Array:
    """Minus the log-survival of a generalised Pareto law."""
    with np.errstate(divide="ignore"):
        return np.minimum(np.log1p(np.maximum(shape * distance / scale, -1)) / shape, 700)


@dataclass(frozen=True)
class _TailPosterior:
    """Over generalised Pareto laws of the excess past `threshold`, in x or in the fit's own hazard."""

    fit: Curve
    threshold: float
    in_hazard: bool
    shapes: Array
    scales: Array
    cumulative: Array

    def splice(self, curve: Curve, rng: Generator) -> Curve:
        index = min(int(self.cumulative.searchsorted(rng.random())), len(self.shapes) - 1)
        shape, scale = self.shapes[index], self.scales[index] * np.exp(rng.uniform(-0.04, 0.04))
        start, tail = np.array([self.threshold]), self.fit.right
        excess = scale / shape * np.expm1(shape * _HAZARDS)
        heights = curve.logsf(start) - np.log(scale) - (1 + shape) * _HAZARDS
        if self.in_hazard:
            excess = np.minimum(excess, 200)
            knots = self.fit.isf(self.fit.sf(start) * np.exp(-excess))
            heights += self.fit.log_density(knots) - self.fit.logsf(start) + excess
        else:
            knots = start + excess
        # Keep the knots for as long as they stay apart.
        usable = np.cumprod(
            np.r_[True, np.diff(knots) > 1e-11 * np.abs(knots[1:])] & (np.abs(knots) < 1e100)
        ).astype(bool)
        if usable.sum() < 8:
            return curve
        knots, heights = knots[usable], heights[usable].clip(-600, 600)
        if tail is not None:
            steps = np.diff(knots[-3:])
            growth = float(np.clip(np.log(steps[1] / steps[0]) / np.diff(_HAZARDS[usable])[-1], 1e-3, 10))
            tail = Tail(float(curve.sf(start)[0] * np.exp(-_HAZARDS[usable][-1] - heights[-1])), growth)
        kept = curve.knots < self.threshold
        knots = np.r_[curve.knots[kept], start, np.maximum(knots, start)]
        return Curve.normalised(
            knots, np.r_[curve.heights[kept], curve.log_density(start), heights], curve.left, tail
        )


def _tail_posteriors(fit: Curve, cells: Cells) -> list[_TailPosterior]:
    """For the upper tail, from a few thresholds."""
    (first, last, weights), size = cells.runs, len(cells.counts)
    single = np.flatnonzero(cells.counts)
    first, last, weights = (
        np.r_[first, single],
        np.r_[last, single + 1],
        np.r_[weights, (cells.counts / cells.dispersion)[single]],
    )
    located = np.cumsum(np.bincount(first, weights * (last < size), size)[::-1])[::-1]
    most = min(4 * cells.size**0.5, 0.3 * cells.size, 400)
    posteriors = []
    for rank, in_hazard in product(np.geomspace(max(most / 6, 4), most, 4), (False, True)):
        cut = int((located >= rank).sum()) - 1
        if cut < 1 or size - cut < 4:
            continue
        in_hazard = in_hazard or fit.right is None  # only that scale respects a bound
        edges = cells.edges[cut:]
        distances = fit.logsf(edges[:1]) - fit.logsf(edges) if in_hazard else edges - edges[0]
        rows = first >= cut
        starts, ends, counts = first[rows] - cut, last[rows] - cut, weights[rows]
        middle = np.quantile(
            distances[np.minimum(ends, len(edges) - 2)], 0.5, weights=counts, method="inverted_cdf"
        )
        seen = counts[ends < len(edges) - 1].sum() / counts.sum()
        typical = middle / -np.log1p(-min(seen, 0.5))
        if not 0 < typical < np.inf:
            continue
        scales = typical * np.exp(_LOG_SCALES - 0.35 * _SHAPES)
        hazards = _hazard(distances, scales, _SHAPES)
        cell_terms = (
            np.log(-np.expm1(hazards[..., starts] - hazards[..., ends]) + 1e-300) - hazards[..., starts]
        )
        centre, spread = HAZARD_SHAPE if in_hazard else EXCESS_SHAPE
        log_posterior = cell_terms @ counts - 0.5 * ((_SHAPES[:, 0] - centre) / spread) ** 2
        shapes = np.broadcast_to(_SHAPES, scales.shape).ravel()
        cumulative = np.cumsum(softmax(log_posterior.ravel()))
        posteriors.append(_TailPosterior(fit, float(edges[0]), in_hazard, shapes, scales.ravel(), cumulative))
    return posteriors
