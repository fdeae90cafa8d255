"""Batches of laws of a link's score: one law for each of n contexts, along the last axis of every array."""

from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator, logsumexp, softmax
from entropdf.dual import namespace
from entropdf.models import normal

REACH = 1e4  # no part of a mixture has mass past this score
NODES, PART_NODES = 300, 6  # of a Gauss-Hermite rule: for one normal law, and for each part of a mixture


def pick(masses: Array, rng: Generator) -> Array:
    """For each column, a row at random, in proportion to its mass."""
    totals = np.cumsum(masses, axis=0)
    return (totals[:-1] < rng.random(masses.shape[1]) * totals[-1]).sum(0)


@cache
def _rule(count: int) -> tuple[Array, Array]:
    scores, weights = special.roots_hermitenorm(count)
    return scores[weights > 1e-9], weights[weights > 1e-9] / weights[weights > 1e-9].sum()


@dataclass(frozen=True)
class ScoreLaws:
    """The standard normal law, which is what a score follows where no network reshapes it."""

    def log_density(self, u: Array) -> Array:
        return normal.log_density(u)

    def log_mass(self, lower: Array, upper: Array) -> Array:
        """Of intervals that no edge of a tilt cuts."""
        return normal.log_mass(lower, upper)

    def to_normal(self, u: Array) -> Array:
        return u

    def from_normal(self, v: Array) -> Array:
        return v

    def draw(self, normals: Array, rng: Generator) -> Array:
        """From as many standard normal draws."""
        return normals

    def nodes(self) -> tuple[Array, Array]:
        """Scores and weights that integrate against the laws, if no tilt reshapes them. `(nodes, n or 1)`."""
        scores, weights = _rule(NODES)
        return scores[:, None], weights[:, None]

    def take(self, rows: Array | slice) -> Self:
        """The laws of some of the contexts."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(
            self,
            **{k: v.take(rows) if isinstance(v, ScoreLaws) else v[..., rows] for k, v in parts.items()},
        )


@dataclass(frozen=True)
class NormalMixtures(ScoreLaws):
    """The arrays are `(parts, n)`."""

    log_weights: Array
    means: Array
    log_widths: Array

    def standard(self, u: Array) -> Array:
        return (u - self.means) * namespace(self.means).exp(-self.log_widths)

    def log_density(self, u: Array) -> Array:
        return logsumexp(self.log_weights - self.log_widths + normal.log_density(self.standard(u)))

    def log_mass(self, lower: Array, upper: Array) -> Array:
        return logsumexp(self.log_weights + normal.log_mass(self.standard(lower), self.standard(upper)))

    def to_normal(self, u: Array) -> Array:
        standard = self.standard(u)
        side = np.where((np.exp(self.log_weights) * special.ndtr(standard)).sum(0) < 0.5, 1, -1)
        return side * special.ndtri_exp(logsumexp(self.log_weights + special.log_ndtr(side * standard)))

    def _bracket(self, v: Array) -> tuple[Array, Array, Array]:
        """The answer lies between the parts' own quantiles."""
        weights, widths = np.exp(self.log_weights), np.exp(self.log_widths)
        quantiles, mean = self.means + widths * v, (weights * self.means).sum(0)
        low, high = quantiles.min(0), quantiles.max(0)
        spread = np.sqrt((weights * ((self.means - mean) ** 2 + widths * widths)).sum(0))
        return low, (mean + spread * v).clip(low, high), high

    def _score_and_log_density(self, u: Array, side: Array) -> tuple[Array, Array]:
        """As `to_normal` and `log_density`, faster. The mass is summed from the tail on `side`."""
        weights, gains = np.exp(self.log_weights), np.exp(-self.log_widths)
        standard = (u - self.means) * gains
        mass = np.einsum("kn,kn->n", weights, special.ndtr(side * standard))
        heights = np.einsum("kn,kn,kn->n", weights, gains, np.exp(normal.log_density(standard)))
        scores, log_heights = side * special.ndtri(mass.clip(max=1 - 1e-16)), np.log(heights + 1e-300)
        if len(far := np.flatnonzero(mass < 1e-200)):
            some = self.take(far)
            scores[far], log_heights[far] = some.to_normal(u[far]), some.log_density(u[far])
        return scores, log_heights

    def draw(self, normals: Array, rng: Generator) -> Array:
        part = pick(np.exp(self.log_weights), rng), np.arange(len(normals))
        return self.means[part] + np.exp(self.log_widths[part]) * normals

    def nodes(self) -> tuple[Array, Array]:
        scores, weights = (values[:, None, None] for values in _rule(PART_NODES))
        return (
            np.concatenate(self.means + np.exp(self.log_widths) * scores),
            np.concatenate(np.exp(self.log_weights) * weights),
        )

    def from_normal(self, v: Array) -> Array:
        """Newton's method, kept inside a bracket."""
        (low, u, high), active = self._bracket(v), np.arange(len(v))
        for turn in range(100):
            some, here = self.take(active) if len(active) < len(v) else self, u[active]
            reached, log_density = some._score_and_log_density(here, np.where(v[active] < 0, 1, -1))
            miss = reached - v[active]
            low[active] = np.where(miss < 0, here, low[active])
            high[active] = np.where(miss > 0, here, high[active])
            with np.errstate(invalid="ignore"):
                step = here - miss * np.exp(np.minimum(normal.log_density(reached) - log_density, 50))
            trusted = (step > low[active]) & (step < high[active]) & (turn % 6 < 5)
            unfinished = np.abs(miss) > np.where(trusted, 1e-7, 1e-11)  # a last step squares the error
            u[active] = np.where(trusted, step, np.where(unfinished, (low + high)[active] / 2, here))
            if not len(active := active[unfinished]):
                break
        return u


@dataclass(frozen=True)
class _Piece(NormalMixtures):
    """Tilted mixtures as they are between two neighbouring edges."""

    ends: Array  # (2, n)
    log_outside: Array  # (2, n): the mass below the piece, and above it

    def to_normal(self, u: Array) -> Array:
        below = np.logaddexp(self.log_outside[0], self.log_mass(self.ends[0], u))
        above = np.logaddexp(self.log_outside[1], self.log_mass(u, self.ends[1]))
        return np.where(below < above, 1, -1) * special.ndtri_exp(np.minimum(below, above))

    def _score_and_log_density(self, u: Array, side: Array) -> tuple[Array, Array]:
        return self.to_normal(u), self.log_density(u)

    def _bracket(self, v: Array) -> tuple[Array, Array, Array]:
        low, high = self.ends.clip(-REACH, REACH)
        return (
            low,
            np.clip(v, low + np.minimum(high - low, 1) / 2, high - np.minimum(high - low, 1) / 2),
            high,
        )


@dataclass(frozen=True)
class TiltedMixtures(ScoreLaws):
    """q(u) exp(-Σ λk gk(u)), where gk is 1 between two edges.

    It is the law nearest to q, in relative entropy, that gives each of those pieces its probability.
    """

    reference: NormalMixtures
    edges: Array  # (pieces + 1, n), from -inf to inf
    probabilities: Array  # (pieces, n)

    @cached_property
    def _outside(self) -> Array:
        """`(2, pieces, n)`: the mass below each piece, and above it."""
        padded = np.pad(self.probabilities, ((1, 1), (0, 0)))
        return np.array([np.cumsum(padded[:-2], 0), np.cumsum(padded[:1:-1], 0)[::-1]])

    def _ends(self, index: Array) -> Array:
        return self.edges[namespace(index).stack([index, index + 1]), np.arange(len(index))]

    def multipliers(self, index: Array) -> Array:
        """The λk of one piece for each context. λ0 is 0, since the flags add up to 1."""
        with np.errstate(divide="ignore"):
            log_probabilities = namespace(index).log(self.probabilities[index, np.arange(len(index))])
        return self.reference.log_mass(*self._ends(index)).clip(-1e4) - log_probabilities.clip(-700)

    def _piece(self, index: Array) -> _Piece:
        with np.errstate(divide="ignore"):
            q, log_outside = self.reference, np.log(self._outside[:, index, np.arange(len(index))])
        return _Piece(
            q.log_weights - self.multipliers(index), q.means, q.log_widths, self._ends(index), log_outside
        )

    def index(self, u: Array) -> Array:
        return (u > self.edges[1:-1]).sum(0)

    def log_density(self, u: Array) -> Array:
        return self.reference.log_density(u) - self.multipliers(self.index(u))

    def log_mass(self, lower: Array, upper: Array) -> Array:
        return self.reference.log_mass(lower, upper) - self.multipliers(self.index(lower / 2 + upper / 2))

    def to_normal(self, u: Array) -> Array:
        return self._piece(self.index(u)).to_normal(u)

    def from_normal(self, v: Array) -> Array:
        below, above = self._outside
        passed = np.where(v < 0, below[1:] < special.ndtr(v), above[:-1] > special.ndtr(-v))
        return self._piece(passed.sum(0)).from_normal(v)

    def nodes(self) -> tuple[Array, Array]:
        return self.reference.nodes()

    def draw(self, normals: Array, rng: Generator) -> Array:
        piece = self._piece(pick(self.probabilities, rng))
        lower, upper = piece.standard(piece.ends[0]), piece.standard(piece.ends[1])
        log_masses = np.maximum(piece.log_weights + normal.log_mass(lower, upper), -1e300)
        part = pick(softmax(log_masses), rng), np.arange(lower.shape[1])
        standard = normal.quantile_within(lower[part], upper[part], rng.random(lower[part].shape))
        return np.clip(piece.means[part] + np.exp(piece.log_widths[part]) * standard, *piece.ends)
