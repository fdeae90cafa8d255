"""The form in which every one-dimensional density answers queries."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from entropdf.arrays import LOG_2PI, Array, Generator
from entropdf.dual import amended, namespace, specials
from entropdf.models.law import Law, Part, Solver
from entropdf.models.lookup import Lookup
from entropdf.models.warps import Warp
from entropdf.record import Record

FARTHEST = 1e300
SCORE_LIMIT = 6.0
ON_BOUND = -36.0  # the logarithm of the mass that is taken to lie past a bound, for its score


@dataclass(frozen=True)
class Tail(Record, saved="tail: scale shape"):
    """A generalised Pareto law of the distance past an end."""

    scale: float
    shape: float  # positive; moments of order 1 / shape and above don't exist

    def log_survival(self, distance: Array) -> Array:
        xp = namespace(distance)
        with np.errstate(over="ignore"):
            return -xp.log1p(xp.minimum(distance * (self.shape / self.scale), FARTHEST)) / self.shape

    def log_decay(self, distance: Array) -> Array:
        """The log-density, less its value at distance 0."""
        return self.log_survival(distance) * (1 + self.shape)

    def distance(self, log_survival: Array) -> Array:
        xp = namespace(log_survival)
        with np.errstate(over="ignore"):
            return self.scale / self.shape * xp.expm1(-self.shape * log_survival)


def segment_masses(knots: Array, heights: Array) -> Array:
    """The integrals of exp(a straight line) between neighbouring knots."""
    peaks = np.maximum(heights[1:], heights[:-1])
    return np.diff(knots) * np.exp(peaks) * special.exprel(-np.abs(np.diff(heights)))


@dataclass(frozen=True, eq=False)
class Curve(Law, Warp, saved="curve: knots heights left right"):
    """A log-density that is linear between knots, with a Pareto tail or a hard bound at each end.

    Its cdf and quantiles have closed forms, so they invert each other to rounding error. Upper-tail
    functions are the lower-tail ones of the mirror image, never 1 - cdf. A repeated knot is a jump.
    The methods other than `logpdf` and `sample` take flat arrays.
    """

    knots: Array
    heights: Array
    left: Tail | None
    right: Tail | None

    @classmethod
    def normalised(cls, knots: Array, heights: Array, left: Tail | None, right: Tail | None) -> Curve:
        return cls(knots, heights - np.log(cls(knots, heights, left, right).mass), left, right)

    @property
    def dim(self) -> int:
        return 1

    @property
    def order(self) -> list[int]:
        return [0]

    @property
    def support(self) -> tuple[float, float]:
        return -np.inf if self.left else self.knots[0], np.inf if self.right else self.knots[-1]

    @cached_property
    def mirror(self) -> Curve:
        return Curve(-self.knots[::-1], self.heights[::-1], self.right, self.left)

    @cached_property
    def tail_masses(self) -> tuple[float, float]:
        return (
            float(np.exp(self.heights[0]) * self.left.scale) if self.left else 0.0,
            float(np.exp(self.heights[-1]) * self.right.scale) if self.right else 0.0,
        )

    @cached_property
    def cumulative(self) -> Array:
        return np.cumsum(np.r_[self.tail_masses[0], segment_masses(self.knots, self.heights)])

    @property
    def mass(self) -> float:
        return float(self.cumulative[-1] + self.tail_masses[1])

    @property
    def is_valid(self) -> bool:
        return abs(self.mass - 1) < 1e-6 and bool((np.diff(self.knots) >= 0).all())

    @cached_property
    def _slopes(self) -> Array:
        widths = np.diff(self.knots)
        slopes = np.divide(np.diff(self.heights), widths, out=np.zeros_like(widths), where=widths > 0)
        flat = 1e-30 / np.where(widths > 0, widths, 1)  # spares the formulas a case for slope 0
        return np.where(slopes == 0, flat, slopes)

    @cached_property
    def _gains(self) -> Array:
        return np.exp(self.heights[:-1]) / self._slopes

    @cached_property
    def _segment_at(self) -> Lookup:
        low, middle, high = np.interp([0.1, 0.5, 0.9], self.cumulative, self.knots)
        width = max(high - low, 1e-300)

        def spread(x: Array) -> Array:  # short of 0 and 1, where rounding would blur the last bucket
            offset = x - middle
            offset /= np.abs(offset) + width
            offset *= 0.49999
            offset += 0.5
            return offset

        return Lookup(self.knots[1:-1], spread)

    @cached_property
    def _segment_of_mass(self) -> Lookup:
        return Lookup(self.cumulative[1:-1], lambda p: p)

    def _locate(self, x: Array) -> tuple[Array, Array, bool]:
        """Each point's segment and its offset in it, and whether all points surely lie between the ends."""
        xp = namespace(x)
        inside = xp.minimum(xp.maximum(x, self.knots[0]), self.knots[-1])
        within = xp is np and not (inside != x).any()
        segment = self._segment_at(inside if within else xp.nan_to_num(inside))
        return segment, inside - xp.take(self.knots, segment), within

    def _past_ends(
        self, result: Array, x: Array, function: Callable[[Tail | None, int, Array], Any]
    ) -> Array:
        """Amended by a function of an end's tail, its index, and the distance past it."""
        for tail, end, distance in ((self.left, 0, self.knots[0] - x), (self.right, -1, x - self.knots[-1])):
            result = amended(result, distance > 0, partial(function, tail, end), distance)
        return result

    def _height(self, segment: Array, offset: Array) -> Array:
        xp = namespace(segment)
        return xp.take(self.heights, segment) + xp.take(self._slopes, segment) * offset

    def _mass_below(self, segment: Array, offset: Array) -> Array:
        xp = namespace(segment)
        rise = xp.expm1(xp.take(self._slopes, segment) * offset)
        return xp.minimum(xp.take(self.cumulative, segment) + xp.take(self._gains, segment) * rise, 1.0)

    def log_density(self, x: Array) -> Array:
        segment, offset, within = self._locate(x)
        result = self._height(segment, offset)
        if within:
            return result
        return self._past_ends(
            result,
            x,
            lambda tail, end, distance: self.heights[end] + tail.log_decay(distance) if tail else -np.inf,
        )

    def logpdf(self, x: Array) -> Array:
        return self.log_density(x[:, 0])

    def mean_logpdf(self, lower: Array, upper: Array) -> Array:
        result = super().mean_logpdf(lower, upper)
        if upper is lower:
            return result
        xp = namespace(lower)

        def over_cell(start: Array, end: Array, height: Array) -> Array:
            masses = self.log_mass(start, end)
            # A cell that holds next to nothing beside the cdf is lost to rounding.
            resolved = masses > xp.minimum(self.logcdf(end), self.logsf(start)) - 18
            return xp.where(resolved, masses - xp.log(end - start), height)

        start, end = lower[:, 0], upper[:, 0]
        return amended(result, end - start > 1e-9 * abs(end), over_cell, start, end, result)

    def log_mass(self, lower: Array, upper: Array) -> Array:
        """Of each interval, from whichever end of the law is nearer."""
        xp = namespace(lower)
        low = self.cdf(upper) < self.sf(lower)
        near = xp.where(low, self.logcdf(upper), self.logsf(lower))
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = xp.where(low, self.logcdf(lower), self.logsf(upper)) - near
            return near + xp.log(-xp.expm1(xp.fmin(gap, 0)))

    def within(self, box: Array, solve: Solver) -> Part:
        return Part(float(self.log_mass(*box.T)[0]), 1e-12)

    def tail_shapes(self, draws: Array) -> Array:
        """A tail with next to no mass is what was left where a table ended, and says nothing."""
        tails = zip((self.left, self.right), self.tail_masses, strict=True)
        return np.array([[tail.shape if tail and mass > 1e-60 else 0.0] for tail, mass in tails])

    def off_bounds(self, x: Array) -> Array:
        xp = namespace(x)
        for bound, p in zip(self.support, (1e-3, 1 - 1e-3), strict=True):
            if np.isfinite(bound) and (xp is not np or (x == bound).any()):
                x = xp.where(x == bound, self.ppf(np.array([p]))[0], x)
        return x

    def scaled(self, edges: Array, log_factors: Array) -> Curve:
        """Times a factor between each two edges, normalised again. The outer factors go on past the ends."""
        inner = edges[1:-1][
            (np.diff(log_factors) != 0) & (edges[1:-1] > self.knots[0]) & (edges[1:-1] < self.knots[-1])
        ]
        kept = ~np.isin(self.knots, inner)
        knots = np.r_[inner, self.knots[kept], inner]
        heights = np.r_[self.mirror.log_density(-inner), self.heights[kept], self.log_density(inner)]
        pieces = np.asarray(edges[1:-1].searchsorted(knots, "right"))
        pieces[: len(inner)] -= 1
        order = np.argsort(knots, kind="stable")
        return Curve.normalised(knots[order], (heights + log_factors[pieces])[order], self.left, self.right)

    def refined(self, points: Array) -> Curve:
        """The same curve, with knots at those of the points that lie between its ends."""
        new = np.setdiff1d(points[(points > self.knots[0]) & (points < self.knots[-1])], self.knots)
        places = self.knots.searchsorted(new)
        knots, heights = (
            np.insert(self.knots, places, new),
            np.insert(self.heights, places, self.log_density(new)),
        )
        return Curve(knots, heights, self.left, self.right)

    def slope(self, x: Array) -> Array:
        """The derivative of the log-density."""
        segment, offset, _ = self._locate(x)
        result = self._slopes.take(segment) + 0 * offset

        def decay(tail: Tail | None, end: int, distance: Array) -> Array | float:
            return (1 + 2 * end) * (1 + tail.shape) / (tail.scale + tail.shape * distance) if tail else 0

        return self._past_ends(result, x, decay)

    def cdf(self, x: Array) -> Array:
        segment, offset, within = self._locate(x)

        def below(tail: Tail | None, end: int, distance: Array) -> Array | float:
            beyond = self.tail_masses[end] * namespace(x).exp(tail.log_survival(distance)) if tail else 0.0
            return 1 - beyond if end else beyond

        result = self._mass_below(segment, offset)
        return result if within else self._past_ends(result, x, below)

    def sf(self, x: Array) -> Array:
        return self.mirror.cdf(-x)

    def logcdf(self, x: Array) -> Array:
        xp, below = namespace(x), self.cdf(x)
        with np.errstate(divide="ignore"):
            result = amended(xp.log(below), below > 0.99, lambda z: xp.log1p(-self.sf(z)), x)
        if tail := self.left:
            start = self.knots[0]
            result = amended(
                result, x < start, lambda z: np.log(self.tail_masses[0]) + tail.log_survival(start - z), x
            )
        return result

    def logsf(self, x: Array) -> Array:
        return self.mirror.logcdf(-x)

    def ppf(self, p: Array) -> Array:
        """Quantiles; NaN outside [0, 1]."""
        high = p > max(0.5, self.cumulative[-1] - 1e-6)
        return amended(self._from_below(p), high, lambda p: -self.mirror._from_below(1 - p), p)

    @np.errstate(all="ignore")
    def _from_below(self, p: Array) -> Array:
        xp, segment = namespace(p), self._segment_of_mass(p)
        rise = xp.maximum((p - xp.take(self.cumulative, segment)) / xp.take(self._gains, segment), -1.0)
        result = xp.take(self.knots, segment) + xp.log1p(rise) / xp.take(self._slopes, segment)

        def in_tail(p: Array) -> Array:
            past = self.left.distance(xp.log(p / self.tail_masses[0])) if self.left else 0.0
            return xp.where(p < 0, np.nan, self.knots[0] - past)

        return amended(
            xp.minimum(result, xp.take(self.knots[1:], segment)), p <= self.cumulative[0], in_tail, p
        )

    def isf(self, p: Array) -> Array:
        return -self.mirror.ppf(p)

    def sample(self, n: int, rng: Generator) -> Array:
        return self.ppf(rng.random(n) + 2.0**-55)[:, None]

    def to_normal(self, x: Array) -> Array:
        """The standard normal quantiles of the cdf. Finite on a bound too."""
        flat = x.ravel()
        result = special.ndtri(below := self.cdf(flat))
        for side, far, sign in ((self, below < 1e-200, 1), (self.mirror, below > 1 - 1e-5, -1)):
            if far.any():
                log_mass = side.logcdf(sign * flat[far])
                result[far] = sign * special.ndtri_exp(np.where(np.isinf(log_mass), ON_BOUND, log_mass))
        return result.reshape(x.shape)

    def from_normal(self, u: Array) -> Array:
        ndtr, flat = specials(namespace(u)).ndtr, u.ravel().clip(-37, 37)
        result = self.ppf(ndtr(flat.clip(max=4)))
        return amended(result, flat > 4, lambda v: self.isf(ndtr(-v)), flat).reshape(u.shape)

    @cached_property
    def _handovers(self) -> list[tuple[int, float, float, float]]:
        """For each side: its sign, where the score reaches its limit, dx/du there, and the bound."""
        signs = np.array([-1, 1])
        places = self.from_normal(SCORE_LIMIT * signs)
        rates = np.exp(-0.5 * (SCORE_LIMIT**2 + LOG_2PI) - self.log_density(places))
        bounds = np.where([self.left is None, self.right is None], self.knots[[0, -1]], np.inf * signs)
        return list(zip(signs.tolist(), places, rates, bounds, strict=True))

    def normal_scores(self, x: Array) -> tuple[Array, Array]:
        """Normal scores as a change of variable, and the logarithm of its derivative.

        Past `SCORE_LIMIT` it goes on in a straight line, or a hyperbola towards a bound, so that such
        maps can be composed and inverted without overflow.
        """
        if x.ndim > 1:
            scores, log_slopes = self.normal_scores(x.ravel())
            return scores.reshape(x.shape), log_slopes.reshape(x.shape)
        xp, ((_, low, _, _), (_, high, _, _)) = namespace(x), self._handovers
        inside = xp.minimum(xp.maximum(x, low), high)
        segment, offset, _ = self._locate(inside)

        def above(segment: Array, z: Array) -> Array:
            return self.mirror._mass_below(
                len(self.knots) - 2 - segment, xp.take(self.knots[1:], segment) - z
            )

        is_high = (mass := self._mass_below(segment, offset)) > 1 - 1e-5
        mass = amended(mass, is_high, above, segment, inside)
        scores = specials(xp).ndtri(amended(mass, mass <= 0, lambda: np.exp(ON_BOUND)))
        scores = amended(scores, is_high, operator.neg, scores)
        result = scores, self._height(segment, offset) + 0.5 * (scores * scores + LOG_2PI)
        for sign, place, rate, bound in self._handovers if xp is not np or (inside != x).any() else ():
            past = (sign * x > sign * place) & (sign * x < sign * bound)
            result = amended(result, past, partial(_straight, place, rate, bound), x, *result)
        return result

    def from_scores(self, scores: Array) -> Array:
        """The inverse of `normal_scores`."""
        x = self.from_normal(scores.clip(-SCORE_LIMIT, SCORE_LIMIT))
        for sign, place, rate, bound in self._handovers:
            if bound != place:
                x = amended(
                    x, sign * scores > SCORE_LIMIT, partial(_strode, sign, place, rate, bound), scores
                )
        return x


def _straight(
    place: float, rate: float, bound: float, x: Array, scores: Array, log_slopes: Array
) -> tuple[Array, Array]:
    squeeze = 1.0 if np.isinf(bound) else (bound - x) / (bound - place)
    return (scores + (x - place) / rate / squeeze).clip(-1e100, 1e100), log_slopes - 2 * namespace(x).log(
        squeeze
    )


def _strode(sign: int, place: float, rate: float, bound: float, scores: Array) -> Array:
    stride = (scores - sign * SCORE_LIMIT) * rate
    return place + stride if np.isinf(bound) else bound - (bound - place) / (1 + stride / (bound - place))
