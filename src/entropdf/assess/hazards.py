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

LEVEL, SLOPE = 3.0, 1.0  # prior standard deviations of the line
BENDS = 0.3, 0.15  # of the change in its slope over one e-fold, towards early lives and late ones
BUMP, LARGEST_BUMP = 1.5, 0.5  # a bump's prior variance times the failures under it, and its largest spread
LEAST_PACE = 0.4  # where the hazard pauses, the bend goes on at this pace for each e-fold of age
PAUSE_FAILURES = 0.5  # that such a pause is first taken to hide
EARLY_FAILURES = 12
WEAR_OUT = 0.25  # the share of the densities with another way to fail, which starts past the data
WEAR_OUT_SLOPES = 2, 6
STEPS = 40  # of each Markov chain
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

    @property
    def centre(self) -> Array:
        """The prior is flat in the logarithm of a Weibull shape, which makes its intervals exact."""
        return -SLOPE * (np.arange(len(self.basis)) == 1)

    def _hazards(self, theta: Array) -> tuple[Array, Array]:
        added = self.added * np.exp(np.minimum(theta @ self.basis, 50))
        return added, np.maximum(_sums(added, self.first, self.last), 1e-300)

    def log_posterior(self, theta: Array) -> Array:
        added, within = self._hazards(theta)
        log_prior = -((theta - self.centre) ** 2).sum(-1) / 2
        return np.log(-np.expm1(-within)) @ self.weights - added @ self.at_risk + log_prior

    def slopes(self, theta: Array) -> tuple[Array, Array]:
        """The gradient, and minus the Hessian."""
        added, within = self._hazards(theta)
        odds = 1 / np.expm1(within.clip(1e-100, 300))
        pulls = added * (covering(self.first, self.last, self.weights * odds, len(added)) - self.at_risk)
        moves = _sums(self.basis * added, self.first, self.last)
        curvature = (moves * (self.weights * odds * (1 + odds))) @ moves.T - (
            self.basis * pulls
        ) @ self.basis.T
        return self.basis @ pulls - theta + self.centre, curvature + np.eye(len(theta))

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


@dataclass(frozen=True)
class _Life:
    """A curve by its hazard."""

    knots: Array
    log_hazards: Array
    reached: Array  # the cumulative hazard

    @classmethod
    def of(cls, curve: Curve, grid: Array) -> _Life:
        fine = curve.refined(np.r_[grid, grid[1:] / 2 + grid[:-1] / 2])
        knots, heights = (values[fine.knots <= grid[-1]] for values in (fine.knots, fine.heights))
        reached = np.maximum.accumulate(np.maximum(-fine.logsf(knots), 0))
        return cls(knots, heights + reached, reached)

    def at(self, x: Array) -> Array:
        return np.interp(x, self.knots, self.reached)

    def from_line(self, clock: Clock, ends: Array) -> _Life:
        """Below the first of two ages, the Weibull law through both: the fit's shape there may be chance."""
        levels, early = np.log(self.at(ends)), self.knots < ends[0]
        slope = np.diff(levels)[0] / np.diff(clock(ends))[0]
        x = self.knots[early].clip(self.knots[self.knots > clock.origin][0])
        line = np.maximum(levels[0] + slope * (clock(x) - clock(ends[:1])), -500)
        log_hazards = np.r_[line + np.log(slope) + clock.log_speed(x), self.log_hazards[~early]]
        return _Life(self.knots, log_hazards, np.r_[np.exp(line), self.reached[~early]])

    def unpaused(self, clock: Clock, start: float, share: float) -> _Life:
        """Past `start`, each e-fold of age adds at least this share. No factor could lift a hazard of 0."""
        x, least = self.knots.clip(start), share * self.at(np.array(start))
        floor = np.where(self.knots > start, np.log(least) + clock.log_speed(x), -np.inf)
        return _Life(
            self.knots,
            np.logaddexp(self.log_hazards, floor),
            self.reached + least * (clock(x) - clock(x[:1])),
        )


def hazard_curves(curve: Curve, cells: Cells, atoms: Array, count: int, rng: Generator) -> list[Curve]:
    """`atoms` holds the ends of the cells of point masses."""
    clock, edges, events = Clock.of(cells.edges), cells.edges, max(cells.events, 1)
    end = min(curve.knots[-1], curve.isf(np.exp([-EXHAUSTED / 2]))[0])
    levels = curve.ppf(-np.expm1(-np.exp(np.r_[np.arange(LEAST_LOG_HAZARD, -12), np.arange(-12, 3, 0.15)])))
    steps = np.r_[np.arange(-FARTHEST, -6, 0.3), np.arange(-6, 3, 0.1), np.arange(3, FARTHEST, 0.3)]
    ages = clock.inverse(clock(edges[-2:-1]) + steps)
    grid = np.unique(np.r_[curve.knots[0], levels, ages, edges, atoms.ravel()].clip(curve.knots[0], end))
    grid = grid[grid < edges[-1]]
    life, middles, size = _Life.of(curve, grid), grid[1:] / 2 + grid[:-1] / 2, len(grid) - 1
    at_risk, first, last, weights = _boxes(cells, grid)
    exposed = np.maximum(at_risk + covering(first, last, weights, size) / 2, 0)
    seen = np.cumsum(exposed * np.minimum(np.diff(life.at(grid)), 1)) + 1e-300
    earliest = min(EARLY_FAILURES / seen[-1], 0.3)
    early, later, middle = grid[1:][seen.searchsorted(seen[-1] * np.array([earliest, 3.3 * earliest, 0.5]))]
    lives = [life]
    if not atoms.size and clock.origin < early < later and 0 < life.at(early) < life.at(later):
        lives.append(life.from_line(clock, np.array([early, later])))
    used, curves = slice(max(last.max(initial=1), np.flatnonzero(at_risk).max(initial=0) + 1)), []
    for life, some in zip(lives, np.array_split(np.arange(count), len(lives)), strict=True):
        life = life.unpaused(clock, middle, PAUSE_FAILURES / max(events, 50))
        reached = np.maximum(life.at(grid), 1e-250)
        added, rises = np.maximum(np.diff(reached), 1e-250), np.diff(np.log(reached).clip(LEAST_LOG_HAZARD))
        rises = np.maximum(rises, LEAST_PACE * np.diff(clock(grid.clip(middle))))
        basis = _basis(np.cumsum(rises) - rises / 2, exposed * np.minimum(added, 1), events)
        basis = np.vstack([basis, *((middles > start) & (middles < stop) for start, stop in atoms.T)])
        likelihood = _Likelihood(basis[:, used], added[used], at_risk[used], first, last, weights)
        log_factors = (likelihood.draws(max(len(some), 1), rng) @ basis).clip(-600, 600)
        if cells.unseen[1] and (past := middles > edges[-2]).any():
            other = _wear_out(clock, grid, edges[-2], exposed, len(log_factors), rng)
            log_factors[:, past] = np.logaddexp(log_factors[:, past], other[:, past] - np.log(added[past]))
        curves += _with_factors(life, curve, clock, grid, log_factors, atoms)
    return curves[:count]


def _boxes(cells: Cells, grid: Array) -> tuple[Array, Array, Array, Array]:
    """The last four fields of a `_Likelihood` on the stretches of this grid."""
    singles, places = np.flatnonzero(cells.counts), grid.searchsorted(cells.edges).clip(max=len(grid) - 1)
    boxes = cells.runs, (singles, singles + 1, cells.counts[singles]), (*cells.windows[:2], -cells.windows[2])
    first, last, weights = (np.concatenate(parts) for parts in zip(*boxes, strict=True))
    weights /= np.average(cells.dispersion, weights=cells.counts + 1e-300)
    ended = (last < len(cells.counts)) & (places[first] < places[last])
    at_risk = covering(np.zeros_like(first), places[first], weights, len(grid) - 1)
    return at_risk, places[first[ended]], places[last[ended]], weights[ended]


def _basis(places: Array, failures: Array, events: float) -> Array:
    """`places` are on the scale of the logarithm of the cumulative hazard."""
    shares = (failures + 1e-300) / (failures + 1e-300).sum()
    places = places - shares @ places
    knots = np.r_[np.arange(0.25, 6, 0.5), np.arange(7, 24, 2)]
    spreads = np.sqrt(np.gradient(knots))[:, None]
    bends = np.vstack(
        [
            bend * spreads * np.maximum(side * places - knots[:, None], 0)
            for side, bend in zip((-1, 1), BENDS, strict=True)
        ]
    )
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


def _with_factors(
    life: _Life, curve: Curve, clock: Clock, grid: Array, log_factors: Array, atoms: Array
) -> list[Curve]:
    """The curves whose hazard is the life's times a factor in each stretch of the grid."""
    knots, reached, middles = life.knots, life.reached, grid[1:] / 2 + grid[:-1] / 2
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
        x, log_hazards, own = knots[kept], (life.log_hazards + at_knots)[kept], own[kept]
        levels, tail = log_hazards - own, tail_after(max(x[-1] - clock.origin, x[-1] - x[0]), log_hazards[-1])
        if np.isfinite(clock.end):
            rest = -own[-1] - np.log(clock.end - x[-1])
            x, levels = np.r_[x, x[-1], clock.end], np.r_[levels, rest, rest]
        curves.append(Curve.normalised(x, levels.clip(-600, 600), curve.left, tail if curve.right else None))
    return curves
