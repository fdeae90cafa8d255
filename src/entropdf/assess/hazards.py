"""Other densities that censored or truncated data would also allow.

The logarithm of the hazard is the fit's, plus a line in the logarithm of its cumulative hazard, which for a
Weibull law spans all the others; plus a slow bend, and local bumps. Where the data stop, the line and the
bend go on, so the doubt grows with the distance. The likelihood is that of the boxes and windows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from entropdf.arrays import Array, Generator, covering
from entropdf.models.curve import Curve
from entropdf.models.hazard import EXHAUSTED, FARTHEST, Clock, tail_after
from entropdf.training.cells import Cells

LEVEL, SLOPE = 3.0, 0.6  # prior standard deviations of the line
BEND = 0.15  # of the change in its slope over one e-fold
BUMP, LARGEST_BUMP = 0.7, 0.3  # a bump's prior variance times the failures under it, and its largest spread
LEAST_PACE = 0.4  # where the hazard pauses, the bend goes on at this share of its usual pace
PAUSE_FAILURES = 0.5  # that such a pause is first taken to hide
WEAR_OUT = 0.25  # the share of the densities with another way to fail, which starts past the data
WEAR_OUT_SLOPES = 2, 6
STEPS = 24  # of each Markov chain
LEAST_LOG_HAZARD = -30.0


@dataclass(frozen=True)
class _Likelihood:
    """Of the cumulative hazard that each stretch adds. A window is a box of negative weight."""

    basis: Array  # (parameters, stretches), scaled to a standard normal prior
    added: Array
    at_risk: Array  # the weight of the boxes that lie wholly past each stretch
    first: Array  # these three are of the boxes that end
    last: Array
    weights: Array

    def _hazards(self, theta: Array) -> tuple[Array, Array]:
        added = self.added * np.exp(np.minimum(theta @ self.basis, 50))
        return added, np.maximum(_sums(added, self.first, self.last), 1e-300)

    def log_posterior(self, theta: Array) -> Array:
        added, within = self._hazards(theta)
        return np.log(-np.expm1(-within)) @ self.weights - added @ self.at_risk - (theta**2).sum(-1) / 2

    def slopes(self, theta: Array) -> tuple[Array, Array]:
        """The gradient, and minus the Hessian."""
        added, within = self._hazards(theta)
        odds = 1 / np.expm1(within.clip(1e-100, 300))
        pulls = added * (covering(self.first, self.last, self.weights * odds, len(added)) - self.at_risk)
        moves = _sums(self.basis * added, self.first, self.last)
        curvature = (moves * (self.weights * odds * (1 + odds))) @ moves.T - (
            self.basis * pulls
        ) @ self.basis.T
        return self.basis @ pulls - theta, curvature + np.eye(len(theta))

    def draws(self, count: int, rng: Generator) -> Array:
        """Laplace's approximation, corrected by Markov chains: a few failures give a skewed posterior."""
        mode = optimize.minimize(
            lambda theta: -self.log_posterior(theta),
            np.zeros(len(self.basis)),
            method="trust-exact",
            jac=lambda theta: -self.slopes(theta)[0],
            hess=lambda theta: self.slopes(theta)[1],
            options={"gtol": 1e-2, "maxiter": 40},
        ).x
        strengths, directions = np.linalg.eigh(self.slopes(mode)[1])
        root = (directions / np.sqrt(np.maximum(strengths, 0.5))).T

        def excess(u: Array) -> Array:
            return np.nan_to_num(self.log_posterior(mode + u @ root) + (u * u).sum(1) / 2, nan=-np.inf)

        u, stride = np.zeros((count, len(mode))), 1.0
        heights = excess(u)
        for _ in range(STEPS):
            trial = np.sqrt(1 - stride**2) * u + stride * rng.normal(size=u.shape)
            taken = (reached := excess(trial)) > heights - rng.exponential(size=count)
            u[taken], heights[taken] = trial[taken], reached[taken]
            stride = min(stride * np.exp(taken.mean() - 0.4), 1.0)
        return mode + u @ root


def _sums(values: Array, first: Array, last: Array) -> Array:
    totals = np.cumsum(values, -1)
    return totals[..., last - 1] - totals[..., first] + values[..., first]


def hazard_curves(curve: Curve, cells: Cells, atoms: Array, count: int, rng: Generator) -> list[Curve]:
    """`atoms` holds the ends of the cells of point masses."""
    clock, edges = Clock.of(cells.edges), cells.edges
    end = min(curve.knots[-1], curve.isf(np.exp([-EXHAUSTED / 2]))[0])
    levels = curve.ppf(-np.expm1(-np.exp(np.r_[np.arange(LEAST_LOG_HAZARD, -12), np.arange(-12, 3, 0.15)])))
    ages = clock.inverse(clock(edges[-2:-1]) + np.r_[np.arange(-3, 3, 0.1), np.arange(3, FARTHEST, 0.3)])
    grid = np.unique(np.r_[curve.knots[0], levels, ages, edges, atoms.ravel()].clip(curve.knots[0], end))
    grid = grid[grid < edges[-1]]
    reached = np.maximum.accumulate(np.maximum(-curve.logsf(grid), 1e-250))
    middles, added = grid[1:] / 2 + grid[:-1] / 2, np.diff(reached) + 1e-250

    singles = np.flatnonzero(cells.counts)
    boxes = cells.runs, (singles, singles + 1, cells.counts[singles]), cells.windows
    first, last, weights = (np.concatenate(parts) for parts in zip(*boxes, strict=True))
    weights[len(weights) - len(cells.windows[2]) :] *= -1
    weights /= cells.dispersion @ cells.counts / cells.counts.sum() if cells.counts.any() else 1
    ended, places = last < len(cells.counts), grid.searchsorted(edges).clip(max=len(added))
    first, last = places[first], places[last]
    at_risk = covering(np.zeros_like(first), first, weights, len(added))
    ended &= first < last

    times = np.diff(np.maximum(clock(grid), clock(edges[1:2])))
    seen = (middles > edges[1]) & (middles < edges[-2])
    rises = np.diff(np.log(reached).clip(LEAST_LOG_HAZARD))
    exposed = np.maximum(at_risk + covering(first[ended], last[ended], weights[ended], len(added)) / 2, 0)
    failures = exposed * np.minimum(added, 1)
    pace = (
        np.quantile(
            (rises / np.maximum(times, 1e-300))[seen],
            0.5,
            weights=failures[seen] + 1e-300,
            method="inverted_cdf",
        )
        if seen.any()
        else 1.0
    )
    rises = np.where(
        middles > cells.quartiles[1], np.maximum(rises, LEAST_PACE * min(pace, 1) * times), rises
    )
    lowest = PAUSE_FAILURES / max(exposed @ (times * (middles > cells.quartiles[1])), 1e-300)
    lift = np.log(
        np.maximum(
            added, np.where(middles > cells.quartiles[1], np.minimum(lowest, 1e-2 * reached[1:]), 0) * times
        )
        / added
    )
    basis = _basis(np.cumsum(rises) - rises / 2, failures, cells.events)
    basis = np.vstack([basis, *((middles > start) & (middles < stop) for start, stop in atoms.T)])

    used = slice(max(last[ended].max(initial=1), first.max()))
    likelihood = _Likelihood(
        basis[:, used], (added * np.exp(lift))[used], at_risk[used], first[ended], last[ended], weights[ended]
    )
    log_factors = (lift + likelihood.draws(count, rng) @ basis).clip(-600, 600)
    if cells.unseen[1] and (past := middles > edges[-2]).any():
        log_factors[:, past] = np.logaddexp(
            log_factors[:, past],
            _wear_out(clock, grid, edges[-2], exposed, count, rng)[:, past] - np.log(added[past]),
        )
    return _with_hazards(curve, clock, grid, log_factors, atoms)


def _basis(places: Array, failures: Array, events: float) -> Array:
    """`places` are on the scale of the logarithm of the cumulative hazard."""
    shares = (failures + 1e-300) / (failures + 1e-300).sum()
    places = places - shares @ places
    knots = np.r_[np.arange(0.25, 6, 0.5), np.arange(7, 24, 2)]
    spreads = BEND * np.sqrt(np.gradient(knots))[:, None]
    bends = np.vstack([spreads * np.maximum(side * places - knots[:, None], 0) for side in (-1, 1)])
    scores = special.ndtri((np.cumsum(shares) - shares / 2).clip(1e-12, 1 - 1e-12))
    reach = -special.ndtri(min(2 / max(events, 1), 0.2))
    centres, spacing = np.linspace(-reach, reach, int(2 * max(events, 1) ** 0.2) + 2, retstep=True)
    bumps = np.exp(-0.5 * ((scores - centres[:, None]) / (0.6 * spacing)) ** 2)
    bumps *= np.minimum(np.sqrt(BUMP / (bumps**2 @ failures + 1e-300)), LARGEST_BUMP)[:, None]
    return np.vstack([np.full(len(places), LEVEL), SLOPE * places, bends[bends.any(1)], bumps])


def _wear_out(clock: Clock, grid: Array, last: float, exposed: Array, count: int, rng: Generator) -> Array:
    """The logarithm of what a Weibull mode adds to each stretch, if the data hold about one failure of it."""
    slopes = rng.uniform(*WEAR_OUT_SLOPES, (count, 1))
    added = np.diff(np.exp(slopes * (clock(grid) - clock(np.array(last))).clip(-50, 50))) + 1e-300
    scales = rng.exponential(size=count) / (1 + added @ (exposed * (grid[1:] <= last)))
    return np.where(rng.random((count, 1)) < WEAR_OUT, np.log(added) + np.log(scales)[:, None], -np.inf)


def _with_hazards(curve: Curve, clock: Clock, grid: Array, log_factors: Array, atoms: Array) -> list[Curve]:
    """The curves whose hazard is this one's times a factor in each stretch of the grid."""
    fine = curve.refined(np.r_[grid, grid[1:] / 2 + grid[:-1] / 2])
    knots, heights = (values[fine.knots <= grid[-1]] for values in (fine.knots, fine.heights))
    reached, middles = -fine.logsf(knots), grid[1:] / 2 + grid[:-1] / 2
    centres = np.r_[knots[1:] / 2 + knots[:-1] / 2, knots[-1]]
    stretch = (grid.searchsorted(centres) - 1).clip(0, len(middles) - 1)
    # A knot takes the factor of the segment that it bounds; off point masses, factors are interpolated.
    beside = np.where(np.r_[np.diff(knots) == 0, True], np.r_[stretch[:1], stretch[:-1]], stretch)
    on_atom = ((middles[beside, None] > atoms[0]) & (middles[beside, None] < atoms[1])).any(1)
    plain = ~((middles[:, None] > atoms[0]) & (middles[:, None] < atoms[1])).any(1)
    curves = []
    for factors in log_factors:
        at_knots = np.where(on_atom, factors[beside], np.interp(knots, middles[plain], factors[plain]))
        own = np.cumsum(np.r_[reached[0], np.diff(reached)] * np.exp(factors[np.r_[0, stretch[:-1]]]))
        kept = slice(max(int((own < EXHAUSTED).sum()), 2))
        x, log_hazards, own = knots[kept], (heights + reached + at_knots)[kept], own[kept]
        levels, tail = log_hazards - own, tail_after(max(x[-1] - clock.origin, x[-1] - x[0]), log_hazards[-1])
        if np.isfinite(clock.end):
            rest = -own[-1] - np.log(clock.end - x[-1])
            x, levels = np.r_[x, x[-1], clock.end], np.r_[levels, rest, rest]
        curves.append(Curve.normalised(x, levels.clip(-600, 600), curve.left, tail if curve.right else None))
    return curves
