"""Other one-dimensional densities that the data would also allow.

The bulk is the fit, tilted by smooth bumps whose multipliers are drawn from their posterior. Each tail
is then redrawn past a random threshold from a generalised Pareto posterior, which does not take the
fit's own tail form on trust. Where values have probabilities of their own, those come from a Dirichlet law.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator, softmax
from entropdf.assess.hazards import hazard_curves
from entropdf.assess.strengths import strength_curves
from entropdf.data.column import Column
from entropdf.density.evidence import Evidence
from entropdf.models.curve import Curve, Tail
from entropdf.training.cells import Cells
from entropdf.training.scoring import solve

FREEDOM = 6.0  # the prior variance of a bump, over the variance that the data alone would leave it
# Normal priors, as a mean and a spread, on the Pareto shape of excesses in x and in hazard.
EXCESS_SHAPE, HAZARD_SHAPE = (-0.05, 0.18), (0.0, 0.05)
OWN_SHAPE = 0.8  # times the fit's own shape past the threshold is added to the first mean
FADE = 1.0  # in hazard
PRIOR_ROWS = 2.0  # shared among the pieces of a discrete law; each gets Jeffreys' half at most
ALL = 1 - 1e-9  # of the mass
_SHAPES = np.linspace(-1.2, 1.6, 57)[:, None, None] + 1e-6
_LOG_SCALES = np.linspace(-1.6, 1.6, 41)[:, None]
_HAZARDS = np.r_[np.linspace(0, 10, 81)[:-1], np.linspace(10, 38, 57)]


def plausible_curves(
    column: Column, curve: Curve, evidence: Evidence, count: int, rng: Generator
) -> list[Curve]:
    cells = evidence.cells
    partial = not column.periodic and (evidence.censored or len(cells.windows[2]) > 0)
    atoms = _spikes(curve, column, cells.size) if column.kind == "count" else column.cells
    only_atoms = (
        column.kind != "count" and np.diff(curve.cdf(atoms.ravel()).reshape(2, -1), axis=0).sum() > ALL
    )
    posteriors = []
    for fit, counts, gaps in ((curve.mirror, cells.mirror, -atoms[0]), (curve, cells, atoms[1])):
        # A tail that holds a point mass, or that meets the other end of a circle, is no Pareto tail.
        closes = (counts.windows[1] < len(counts.counts)).any()
        in_sight = not partial or (fit.right and not counts.unseen[1] and not closes)
        options = _tail_posteriors(fit, counts) if in_sight and not (column.periodic or only_atoms) else []
        posteriors.append([option for option in options if (option.threshold >= gaps).all()])
    if partial and not only_atoms:
        bulks = hazard_curves(curve, cells, atoms, count, rng)
    elif only_atoms:
        edges = np.unique(atoms)
        bulks = _dirichlet(curve, edges, cells.size * np.diff(curve.cdf(edges)), count, rng)
    elif column.kind == "count":
        bulks = _dirichlet(curve, *_pieces_of_count(curve, cells, column, atoms), count, rng)
    else:
        tilts = _bulk_tilts(curve, cells, atoms, evidence.parameters, count, rng)
        bulks = [Curve.normalised(curve.knots, curve.heights + t, curve.left, curve.right) for t in tilts]
    curves = []
    if column.low == 0 and not (partial or column.has_cells or column.periodic):
        named = strength_curves(curve, cells, evidence.parameters, count, rng)
    else:
        named = []
    for other, is_named in [*((one, True) for one in named), *((one, False) for one in bulks[len(named) :])]:
        for options in ([], posteriors[1]) if is_named else posteriors:
            other = other.mirror
            other = options[rng.integers(len(options))].splice(other, rng) if options else other
        curves.append(_wandered(other, evidence, rng) if evidence.freedom < np.inf else other)
    return curves


def _wandered(curve: Curve, evidence: Evidence, rng: Generator) -> Curve:
    """Dependent rows fix a level and a spread less well than they do a shape. Both move, in normal scores."""
    times = np.multiply(evidence.times, evidence.freedom / rng.chisquare(evidence.freedom, 2))
    shift, stretch = rng.normal(size=2) * np.sqrt(np.maximum(times - 1, 0) / evidence.cells.size)
    curve = curve.refined(curve.from_normal(np.linspace(-5, 5, 61)))
    z = curve.to_normal(curve.knots).clip(-8, 8)
    moved = (z - np.clip(shift, -3, 3)) / np.exp(np.clip(stretch / np.sqrt(2), -1, 0.7))
    heights = curve.heights + (z * z - moved * moved) / 2
    return Curve.normalised(curve.knots, heights.clip(-600), curve.left, curve.right)


def _dirichlet(curve: Curve, edges: Array, rows: Array, count: int, rng: Generator) -> list[Curve]:
    """With new masses between the edges, which hold these numbers of rows. The outer pieces are endless."""
    masses = np.diff(np.r_[0, curve.cdf(edges[1:-1]), 1])
    held = masses > 1 - ALL
    shares = rng.gamma(rows[held] + min(PRIOR_ROWS / held.sum(), 0.5), size=(count, held.sum())) + 1e-200
    log_factors = np.zeros((count, len(masses)))
    log_factors[:, held] = np.log(shares / shares.sum(1, keepdims=True) / masses[held])
    return [curve.scaled(edges, factors) for factors in log_factors]


def _pieces_of_count(curve: Curve, cells: Cells, column: Column, spikes: Array) -> tuple[Array, Array]:
    """Runs of counts, even in normal score, and how many rows each holds."""
    reach = -special.ndtri(min(0.5 / cells.size, 0.1))
    z = curve.from_normal(np.linspace(-reach, reach, int(4 * cells.size**0.2) + 4))
    start, end = column.cell_around(z)
    nearest = np.where(curve.cdf(z) - curve.cdf(start) < curve.cdf(end) - curve.cdf(z), start, end)
    inner = np.unique(np.r_[nearest, spikes.ravel(), column.to_model(np.array(column.seen[:1]))])
    inner = inner[(inner > column.support[0]) & (inner < column.support[1])]
    fitted, at_edges = np.r_[0, curve.cdf(inner), 1], curve.cdf(cells.edges)
    seen = np.cumsum(np.r_[0, cells.expected_counts(np.maximum(np.diff(at_edges), 1e-14))])
    return np.r_[-np.inf, inner, np.inf], np.diff(np.interp(fitted, at_edges, seen))


def _spikes(curve: Curve, column: Column, rows: float) -> Array:
    """The cells of counts that stand out from their neighbours, as a cap or a surplus of zeros does."""
    expected = rows * (curve.cdf(column.cells[1]) - curve.cdf(column.cells[0]))
    beside = np.pad(expected, 1)
    return column.cells[:, expected > 2 * np.maximum(beside[:-2], beside[2:]) + 4]


def _bulk_tilts(
    curve: Curve, cells: Cells, atoms: Array, parameters: float, count: int, rng: Generator
) -> Array:
    """Draws of a log-density's change at the curve's knots, by Laplace's approximation."""
    reach, units = -special.ndtri(min(1 / cells.size, 0.1)), 2 * cells.size**0.2 + min(parameters, 40) / 2 + 2
    centres, spacing = np.linspace(-reach, reach, int(units), retstep=True)

    def bumps(x: Array, inside: list[Array]) -> Array:
        """They stay level where the data can't see them: past its last edge, and in point masses' gaps."""
        scores = curve.to_normal(x.clip(cells.edges[1], cells.edges[-2])).clip(-reach, reach)
        outputs = np.exp(-0.5 * ((scores - centres[:, None]) / (0.6 * spacing)) ** 2)
        return np.vstack([outputs * ~np.any(inside, axis=0), *inside]) if inside else outputs

    masses, middles = (
        np.maximum(np.diff(curve.cdf(cells.edges)), 1e-14),
        (cells.edges[1:] + cells.edges[:-1]) / 2,
    )
    outputs = bumps(cells.centres, [(middles > start) & (middles < end) for start, end in atoms.T])
    scores = outputs - (outputs @ masses)[:, None]
    information = cells.information(masses, scores / np.sqrt(cells.dispersion))
    precision = information + np.diag(cells.size * (outputs**2 @ masses) / FREEDOM + 1.0)
    mode = solve(precision, scores @ ((cells.expected_counts(masses) - cells.due(masses)) / cells.dispersion))
    noise = np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=(len(mode), count))).T
    middles = np.where(np.diff(curve.knots) > 1e-12, (curve.knots[1:] + curve.knots[:-1]) / 2, np.nan)
    segments = [(middles > start) & (middles < end) for start, end in atoms.T]
    return (mode + noise) @ bumps(
        curve.knots, [np.r_[flags, False] | np.r_[False, flags] for flags in segments]
    )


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
        """Give the mass that `curve` has past the threshold a tail drawn from this posterior."""
        index = min(int(self.cumulative.searchsorted(rng.random())), len(self.shapes) - 1)
        shape, scale = self.shapes[index], self.scales[index] * np.exp(rng.uniform(-0.04, 0.04))
        start, tail = np.array([self.threshold]), self.fit.right
        if self.in_hazard:
            knots, excess, heights = self._fit_past
            hazards = _hazard(excess, scale, shape)
            heights = heights + excess - np.log(scale) - (1 + shape) * hazards
        else:
            knots = start + scale / shape * np.expm1(shape * _HAZARDS)
            apart = np.r_[True, np.diff(knots) > 1e-11 * np.abs(knots[1:])] & (np.abs(knots) < 1e100)
            knots, hazards = knots[: np.r_[apart, False].argmin()], _HAZARDS[: np.r_[apart, False].argmin()]
            heights = -np.log(scale) - (1 + shape) * hazards
            tail = Tail(float(scale * np.exp(shape * hazards[-1])), max(float(shape), 1e-3))
        if len(knots) < 8:
            return curve
        # Fade from the old shape to the new, so that the density does not jump at the threshold.
        fading, log_mass = np.maximum(1 - hazards / FADE, 0) ** 2, curve.logsf(start)
        heights = (heights + fading * (curve.log_density(start) - log_mass - heights[0])).clip(-600, 600)
        heights += log_mass - np.log(Curve(knots, heights, None, tail).mass)
        kept = curve.knots < self.threshold
        knots, heights = (
            np.r_[curve.knots[kept], start, knots],
            np.r_[curve.heights[kept], curve.log_density(start), heights],
        )
        return Curve.normalised(knots, heights, curve.left, tail)

    @cached_property
    def _fit_past(self) -> tuple[Array, Array, Array]:
        """The fit's knots past the threshold, with its hazard and its conditional log-density at them."""
        knots = np.r_[self.threshold, self.fit.knots[self.fit.knots > self.threshold]]
        log_survival = self.fit.logsf(knots)
        log_survival = log_survival.clip(log_survival[log_survival > -200].min())  # a bound has none left
        return knots, log_survival[0] - log_survival, self.fit.log_density(knots) - log_survival[0]


def _own_shape(fit: Curve, threshold: Array) -> float:
    """That of the Pareto law which agrees with the fit 20 and 400 times further out."""
    first, second = np.diff(fit.isf(np.maximum(fit.sf(threshold), 1e-200) * np.exp([0, -3, -6]))) + 1e-300
    return float(np.clip(np.log(second / first) / 3, -0.5, 1.5))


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
    for rank, in_hazard in product(np.geomspace(max(most / 4, 4), most, 6), (False, True)):
        cut = int((located >= rank).sum()) - 1
        if cut < 1 or size - cut < 4:
            continue
        in_hazard = in_hazard or fit.right is None  # only that scale respects a bound
        edges = cells.edges[cut:]
        distances = fit.logsf(edges[:1]) - fit.logsf(edges) if in_hazard else edges - edges[0]
        rows = first >= cut
        starts, ends, counts = first[rows] - cut, last[rows] - cut, weights[rows]
        opens, _, entered = cells.windows
        late = opens > cut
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
        centre += 0 if in_hazard else OWN_SHAPE * _own_shape(fit, edges[:1])
        log_posterior = cell_terms @ counts + hazards[..., opens[late] - cut] @ entered[late]
        log_posterior -= 0.5 * ((_SHAPES[:, 0] - centre) / spread) ** 2
        shapes = np.broadcast_to(_SHAPES, scales.shape).ravel()
        cumulative = np.cumsum(softmax(log_posterior.ravel()))
        posteriors.append(_TailPosterior(fit, float(edges[0]), in_hazard, shapes, scales.ravel(), cumulative))
    return posteriors
