"""A curve seen as a life: its hazard, and the curve that has another hazard."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.models.curve import Curve, Tail

EXHAUSTED = 45.0  # a cumulative hazard past which nothing is left
FARTHEST = 14.0  # e-folds of age past the data, where a table ends
STEEPER = 2.0  # how many times the hazard's last slope may exceed that of the stretch before


@dataclass(frozen=True)
class Clock:
    """The logarithm of age, on which a Weibull law's log-hazard is a line. It runs out at an upper bound."""

    origin: float
    end: float

    @classmethod
    def of(cls, edges: Array) -> Clock:
        """From the ends of the support, and the data between them. With no bound, age starts far back."""
        return cls(edges[0] if np.isfinite(edges[0]) else edges[1] - 3 * (edges[-2] - edges[1]), edges[-1])

    def __call__(self, x: Array) -> Array:
        with np.errstate(divide="ignore"):
            left = np.log(np.maximum(self.end - x, 0)) if np.isfinite(self.end) else 0
            return np.log(np.maximum(x - self.origin, 0)) - left

    def inverse(self, y: Array) -> Array:
        if np.isfinite(self.end):
            return self.origin + (self.end - self.origin) * special.expit(y)
        return self.origin + np.exp(y)

    def log_speed(self, x: Array) -> Array:
        return np.log(1 / (x - self.origin) + 1 / (self.end - x))


def tail_after(age: float, log_hazard: float) -> Tail:
    """The Pareto tail that goes on with the same hazard for each e-fold of age."""
    scale = float(np.exp(np.clip(-log_hazard, -600, 600)))
    return Tail(scale, float(np.clip(scale / age, 1e-3, 20)))


def continued(curve: Curve, edges: Array) -> Curve:
    """With a sober hazard past the last inner edge, where the data stop.

    For each e-fold of age it never falls, and it never outgrows the Weibull law that touches it there. The
    more of the law is unseen, the more it keeps rising: a few failures are no evidence of an endless mean.
    """
    clock, last = Clock.of(edges), edges[-2:-1]
    reached, start = float(-curve.logsf(last)[0]), float(clock(last)[0])
    if not 1e-300 < reached < EXHAUSTED / 2:
        return curve
    before = last - 1e-9 * (last - edges[1])
    halfway = clock(np.maximum(curve.ppf(-np.expm1([-reached / 2])), edges[1]))
    stretch = max(start - float(halfway[0]), 1e-9) / 2
    mean_slope = np.log(reached / -curve.logsf(clock.inverse(np.array([start - stretch])))[0]) / stretch
    own = np.exp(curve.log_density(before) + reached - clock.log_speed(last))[0]
    slope = max(min(own / reached, STEEPER * mean_slope), 1e-12)
    growth = max(slope, 1.0)
    steps = np.r_[np.arange(0, 12, 0.01) / growth, np.linspace(12 / growth, FARTHEST, 400)]
    x = np.unique(np.r_[last, clock.inverse(start + steps[1:])])
    x = x[(x >= last) & (x < edges[-1])]
    y, log_survival = clock(x) - start, curve.logsf(x)
    rates = np.where(
        log_survival > -EXHAUSTED, curve.log_density(x) - log_survival - clock.log_speed(x), np.inf
    )
    first, least = np.log(slope * reached), min(slope, 1) * np.exp(-reached) / 2 * y
    rates = (least + np.maximum.accumulate(rates - least)).clip(
        first + least, np.minimum(first + growth * y, 200)
    )
    hazards = np.r_[0, np.cumsum(np.diff(y) * np.exp(rates[1:] / 2 + rates[:-1] / 2))]
    count = max(int((hazards < EXHAUSTED).sum()), 2)
    x, log_hazards = x[:count], (rates + clock.log_speed(x))[:count]
    heights, tail = log_hazards - hazards[:count], None
    if np.isinf(edges[-1]):
        tail = tail_after(x[-1] - clock.origin, log_hazards[-1])
    else:
        x, heights = np.r_[x, edges[-1]], np.r_[heights, -hazards[count - 1] - np.log(edges[-1] - x[-1])]
    heights = np.maximum(heights - np.log(Curve(x, heights, None, tail).mass) - reached, -600)
    kept = curve.knots < last
    knots, heights = (
        np.r_[curve.knots[kept], last, x],
        np.r_[curve.heights[kept], curve.log_density(before), heights],
    )
    return Curve.normalised(knots, heights, curve.left, tail)
