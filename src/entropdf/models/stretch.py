"""A warp that moves a column's far tails, and leaves the rest alone."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from entropdf.arrays import Array
from entropdf.dual import amended, namespace
from entropdf.models.curve import Curve
from entropdf.models.warps import Warp

RAMP = 0.3  # in normal scores: the slope changes this gradually, so that the density does not jump
SIGNS = (-1, 1)


def ramp(excess: Array) -> Array:
    return np.where(excess < RAMP, np.maximum(excess, 0) ** 2 / (2 * RAMP), excess - RAMP / 2)


@dataclass(frozen=True, eq=False)
class Stretch(Warp, saved="stretch: curve post gains"):
    """Past a normal score of `curve`, on either side, distances in scores grow by the share `gains`."""

    curve: Curve
    post: float
    gains: tuple[float, float]

    @property
    def support(self) -> tuple[float, float]:
        return self.curve.support

    @property
    def inner_support(self) -> tuple[float, float]:
        return self.curve.support

    def applied_to(self, name: str) -> str:
        return name

    def off_bounds(self, x: Array) -> Array:
        return x

    @cached_property
    def _posts(self) -> Array:
        return self.curve.from_normal(self.post * np.array(SIGNS))

    def _sides(self, x: Array) -> list[tuple[Array, int, float]]:
        sides = zip(SIGNS, self._posts, self.support, self.gains, strict=True)
        return [
            ((sign * x > sign * post) & (sign * x < sign * bound), sign, gain)
            for sign, post, bound, gain in sides
            if gain
        ]

    def normal_scores(self, x: Array) -> tuple[Array, Array]:
        result = x.copy(), namespace(x).zeros(x.shape)
        for past, sign, gain in self._sides(x):
            result = amended(result, past, partial(self._shrunk, sign, gain), x)
        return result

    def _shrunk(self, sign: int, gain: float, x: Array) -> tuple[Array, Array]:
        xp, (scores, slopes) = namespace(x), self.curve.normal_scores(x)
        outer = xp.maximum(sign * scores - self.post, 0)
        bent = 2 * outer / (1 + xp.sqrt(xp.maximum(1 + 2 * gain * outer / RAMP, 1e-300)))
        excess = xp.where(outer < RAMP * (1 + gain / 2), bent, (outer + gain * RAMP / 2) / (1 + gain))
        inner = self.curve.from_scores(sign * (self.post + excess))
        return inner, slopes - self.curve.normal_scores(inner)[1] - xp.log1p(
            gain * xp.minimum(excess / RAMP, 1)
        )

    def from_scores(self, scores: Array) -> Array:
        x = scores.copy()
        for past, sign, gain in self._sides(scores):
            z = self.curve.normal_scores(scores[past])[0]
            x[past] = self.curve.from_scores(z + sign * gain * ramp(sign * z - self.post))
        return x
