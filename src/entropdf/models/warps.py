"""Rising maps of one column, through which a law of several columns is seen."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from entropdf.arrays import Array
from entropdf.dual import amended, namespace
from entropdf.record import Record

FARTHEST_LOGARITHM = 100.0


class Warp(Record, ABC):
    @abstractmethod
    def normal_scores(self, x: Array) -> tuple[Array, Array]:
        """The column as the inner law has it, and the logarithm of the map's derivative."""

    @abstractmethod
    def from_scores(self, scores: Array) -> Array: ...

    @abstractmethod
    def off_bounds(self, x: Array) -> Array:
        """A bound has no score, so the density there is the one a little way inside."""

    @property
    @abstractmethod
    def support(self) -> tuple[float, float]: ...

    def applied_to(self, name: str) -> str:
        return f"score({name})"

    @property
    def inner_support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    @property
    def heaviest(self) -> tuple[float, float]:
        """The greatest Pareto shape that each tail can have, whatever the inner law."""
        return np.inf, np.inf


@dataclass(frozen=True, eq=False)
class Fence(Warp, saved="fence: posts widths bounds inner inside shapes"):
    """Leaves a column alone between two posts, outside its data, and draws in what lies past them.

    A column may inherit a heavy tail from the others, or gain one as links feed each other. Past a post,
    distances are logarithmic, and they stop short of a bound that the inner law does not know of.
    """

    posts: tuple[float, float]
    widths: tuple[float, float]
    bounds: tuple[float, float]
    inner: tuple[float, float]  # the inner law's bounds
    inside: tuple[float, float]  # the density is level from here to the bounds
    shapes: tuple[float, float]  # of the tails of the column's own fit

    @property
    def support(self) -> tuple[float, float]:
        return self.bounds

    @property
    def inner_support(self) -> tuple[float, float]:
        return self.inner

    @property
    def heaviest(self) -> tuple[float, float]:
        return self.shapes

    def applied_to(self, name: str) -> str:
        return name

    def off_bounds(self, x: Array) -> Array:
        return x.clip(*self.inside)

    def _sides(self, x: Array) -> list[tuple[Array, tuple[float, ...]]]:
        """For each post: the values past it; and the post, the signed width, and the room in widths up to
        the bound and up to the inner bound."""
        sides = zip((-1, 1), self.posts, self.widths, self.bounds, self.inner, strict=True)
        return [
            (
                sign * x > sign * post,
                (post, sign * width, (bound - post) * sign / width, (inner - post) * sign / width),
            )
            for sign, post, width, bound, inner in sides
            if np.isfinite(post)
        ]

    def normal_scores(self, x: Array) -> tuple[Array, Array]:
        result = x.copy(), namespace(x).zeros(x.shape)
        for past, side in self._sides(x):
            result = amended(result, past, partial(_let_out, *side), x)
        return result

    def from_scores(self, scores: Array) -> Array:
        x = scores.copy()
        for past, (post, width, room, inner_room) in self._sides(scores):
            distance = (scores[past] - post) / width
            logarithm = np.log1p(distance / np.maximum(1 - distance / inner_room, 1e-6))
            x[past] = post + width * logarithm / (1 + logarithm / room)
        return x


def _let_out(post: float, width: float, room: float, inner_room: float, x: Array) -> tuple[Array, Array]:
    xp = namespace(x)
    squeeze = xp.maximum(1 - (x - post) / width / room, 1e-100)
    logarithm, farthest = (x - post) / width / squeeze, min(FARTHEST_LOGARITHM, np.log1p(1e6 * inner_room))
    distance = xp.expm1(xp.minimum(logarithm, farthest))
    # Past what the inner law can resolve, the density falls away by itself.
    log_slopes = farthest - abs(logarithm - farthest) - 2 * xp.log(squeeze * (1 + distance / inner_room))
    return post + width * distance / (1 + distance / inner_room), log_slopes
