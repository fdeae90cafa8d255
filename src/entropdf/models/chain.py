"""A density as a chain of one-dimensional conditionals, which is exactly normalised in any dimension."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entropdf.arrays import LOG_2PI, Array, Generator
from entropdf.models.additive import Additive, Inputs
from entropdf.models.curve import SCORE_LIMIT, Curve
from entropdf.models.heads import Head, NormalMixtures
from entropdf.models.law import Law
from entropdf.record import Record


@dataclass(frozen=True, eq=False)
class Link(Record, saved="link: warp location log_scale residual head"):
    """One column given those before it.

    The column, or its normal score under `warp`, is a location plus a scale times a residual that
    follows `residual`. The residual's normal score is standard normal, unless a network reshapes it.
    """

    warp: Curve | None
    location: Additive
    log_scale: Additive
    residual: Curve
    head: Head | None = None

    def score(self, x: Array, standard: Array, compressed: Array) -> tuple[Array, Array]:
        """The residual's normal score, and the logarithm of its derivative."""
        y, log_slope = self.warp.normal_scores(x) if self.warp else (x, 0.0)
        log_scale = np.clip(self.log_scale(standard, compressed), -40, 40)
        u, log_gain = self.residual.normal_scores(
            (y - self.location(standard, compressed)) * np.exp(-log_scale)
        )
        return u, log_slope + log_gain - log_scale

    def value(self, u: Array, standard: Array, compressed: Array) -> Array:
        scale = np.exp(np.clip(self.log_scale(standard, compressed), -40, 40))
        y = self.location(standard, compressed) + scale * self.residual.from_scores(u)
        return self.warp.from_scores(y) if self.warp else y


def _log_density(head: NormalMixtures | None, u: Array) -> Array:
    return head.log_density(u) if head else -0.5 * (u * u + LOG_2PI)


def network_inputs(compressed: Array, scores: Array) -> Array:
    """`(n, 2 dim)`: each column's compressed value and then its score, so a link's inputs come first."""
    both = np.stack([compressed, np.clip(scores, -SCORE_LIMIT, SCORE_LIMIT)], axis=1)
    return both.reshape(-1, both.shape[-1]).T


@dataclass(frozen=True, eq=False)
class Chain(Law, saved="chain: frame inputs links"):
    """The links model the rows of `frame @ x` in turn. The frame is a permutation or a rotation."""

    frame: Array
    inputs: Inputs
    links: tuple[Link, ...]

    @property
    def dim(self) -> int:
        return len(self.links)

    @cached_property
    def order(self) -> list[int] | None:
        """The columns in the order in which they are modelled, unless they are rotated."""
        return self.frame.argmax(1).tolist() if np.isin(self.frame, (0, 1)).all() else None

    @cached_property
    def _log_volume(self) -> float:
        return float(np.linalg.slogdet(self.frame)[1])

    def scores(self, x: Array) -> tuple[Array, Array, Array]:
        """The links' scores, `(dim, n)`, the log-determinant of that map, and the compressed columns."""
        z = self.frame @ x.T
        standard = self.inputs.standardise(z.T)
        standard, compressed = standard.T, self.inputs.compress(standard).T
        scores, log_slopes = zip(
            *(link.score(z[j], standard, compressed) for j, link in enumerate(self.links)), strict=True
        )
        return np.array(scores), np.sum(log_slopes, axis=0) + self._log_volume, compressed

    def _heads(self, compressed: Array, scores: Array) -> list[NormalMixtures | None]:
        inputs = (
            network_inputs(compressed, scores) if any(link.head for link in self.links) else np.empty((0, 0))
        )
        return [link.head(inputs[:, : 2 * j]) if link.head else None for j, link in enumerate(self.links)]

    def logpdf(self, x: Array) -> Array:
        scores, total, compressed = self.scores(x)
        for u, head in zip(scores, self._heads(compressed, scores), strict=True):
            total += _log_density(head, u)
        return total

    def to_normal(self, x: Array) -> Array:
        """The Rosenblatt map, in the links' order."""
        scores, _, compressed = self.scores(x)
        heads = self._heads(compressed, scores)
        return (
            np.column_stack([head.to_normal(u) if head else u for u, head in zip(scores, heads, strict=True)])
            @ self.frame
        )

    def generate(
        self, normal: Array, known: Mapping[int, Array], rng: Generator | None = None
    ) -> tuple[Array, Array]:
        """Rows from standard normal values, one for each link in turn, and the log-density of `known` links.

        Those links take the given values instead, and their normal values are unused. With `rng`,
        mixtures draw a part instead of being inverted, which is faster.
        """
        z, standard, compressed, scores = np.zeros((4, self.dim, len(normal)))
        inputs, log_density = np.empty((len(normal), 2 * self.dim)), np.zeros(len(normal))
        for j, link in enumerate(self.links[: normal.shape[1]]):
            earlier, scores[j] = inputs[:, : 2 * j], normal[:, j]
            if j in known:
                z[j] = known[j]
                scores[j], log_slope = link.score(z[j], standard, compressed)
                log_density += log_slope + _log_density(link.head(earlier) if link.head else None, scores[j])
            else:
                if link.head:
                    u = scores[j]
                    scores[j] = link.head.draw(earlier, u, rng) if rng else link.head(earlier).from_normal(u)
                z[j] = np.clip(link.value(scores[j], standard, compressed), -1e100, 1e100)
            standard[j] = self.inputs.standardise(z[j], j)
            compressed[j] = self.inputs.compress(standard[j], j)
            inputs[:, 2 * j : 2 * j + 2] = network_inputs(compressed[j : j + 1], scores[j : j + 1])
        return z[np.argsort(self.order)].T if self.order else z.T @ np.linalg.inv(self.frame).T, log_density

    def from_normal(self, normal: Array) -> Array:
        return self.generate(normal @ self.frame.T, {})[0]

    def sample(self, n: int, rng: Generator) -> Array:
        return self.generate(rng.standard_normal((self.dim, n)).T, {}, rng)[0]
