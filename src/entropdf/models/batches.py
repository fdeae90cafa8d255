"""The laws of one column at n contexts, in its model coordinate. Methods take one value for each."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special
lazy from scipy.optimize.elementwise import find_root

from entropdf.arrays import Array, Generator, logsumexp
from entropdf.dual import namespace
from entropdf.models import normal
from entropdf.models.link import LinkLaws

FARTHEST_NODE = 7.0  # in scores: an idle part of a mixture must not set the mean


class Batch(ABC):
    @abstractmethod
    def take(self, rows: Array) -> Batch:
        """The laws at some of the contexts, which may repeat."""

    @abstractmethod
    def log_density(self, z: Array) -> Array:
        """It is flat across a cell."""

    @abstractmethod
    def to_normal(self, z: Array) -> Array:
        """The normal quantile of the cdf, which is accurate in both tails."""

    @abstractmethod
    def from_normal(self, v: Array) -> Array: ...

    @abstractmethod
    def nodes(self) -> tuple[Array, Array]:
        """Points and weights that integrate against the laws, `(nodes, n or 1)`."""

    def draw(self, normals: Array, rng: Generator) -> Array:
        return self.from_normal(normals)

    def log_mass(self, lower: Array, upper: Array) -> Array:
        return normal.log_mass(self.to_normal(lower), self.to_normal(upper))

    def log_likelihood(self, lower: Array, upper: Array) -> Array:
        """The log-density where the ends are equal, and the log-mass where they are not."""
        wide = np.flatnonzero(lower < upper)
        result = self.log_density(np.where(lower < upper, 0, lower))
        if len(wide):
            result[wide] = self.take(wide).log_mass(lower[wide], upper[wide])
        return result

    def draw_within(self, lower: Array, upper: Array, rng: Generator) -> Array:
        scores = normal.quantile_within(self.to_normal(lower), self.to_normal(upper), rng.random(len(lower)))
        return self.from_normal(np.nan_to_num(scores).clip(-30, 30)).clip(np.nextafter(lower, upper), upper)


@dataclass(frozen=True)
class LinkMixtures(Batch):
    """A weighted sum of links."""

    weights: Array
    members: tuple[LinkLaws, ...]

    def take(self, rows: Array) -> LinkMixtures:
        return LinkMixtures(self.weights, tuple(laws.take(rows) for laws in self.members))

    def log_density(self, z: Array) -> Array:
        z = own.off_bounds(z) if (own := self.members[0].link.encoding.margin) else z
        return logsumexp(
            np.log(self.weights)[:, None] + namespace(z).stack([laws.logpdf(z) for laws in self.members])
        )

    def to_normal(self, z: Array) -> Array:
        scores = np.array([laws.to_normal(z) for laws in self.members])
        if len(scores) == 1:
            return scores[0]
        side = np.where(self.weights @ special.ndtr(scores) < 0.5, 1, -1)
        return side * special.ndtri_exp(
            logsumexp(np.log(self.weights)[:, None] + special.log_ndtr(side * scores))
        )

    def from_normal(self, v: Array) -> Array:
        """The answer lies between the members' own."""
        own = np.array([laws.value(laws.of_scores.from_normal(v)) for laws in self.members])
        if len(own) == 1:
            return own[0]
        found = find_root(
            lambda z, rows: self.take(rows).to_normal(z).clip(-99, 99) - v[rows],
            (own.min(0), own.max(0)),
            args=(np.arange(len(v)),),
            tolerances={"fatol": 1e-12},
        )
        return np.where(np.isnan(found.x), self.weights @ own, found.x)

    def draw(self, normals: Array, rng: Generator) -> Array:
        which, z = rng.choice(len(self.members), len(normals), p=self.weights), np.empty(len(normals))
        for index in np.unique(which):
            laws = self.members[index].take(rows := np.flatnonzero(which == index))
            z[rows] = laws.value(laws.of_scores.draw(normals[rows], rng))
        return z

    def nodes(self) -> tuple[Array, Array]:
        pairs = [_nodes(laws) for laws in self.members]
        count = max(z.shape[1] for z, _ in pairs)
        scaled = ((z, share * weights) for share, (z, weights) in zip(self.weights, pairs, strict=True))
        z, weights = (
            np.concatenate([np.broadcast_to(one, (len(one), count)) for one in side])
            for side in zip(*scaled, strict=True)
        )
        return z, weights


def _nodes(laws: LinkLaws) -> tuple[Array, Array]:
    """No rule resolves the jumps between cells, so each piece's nodes are given its exact mass."""
    scores, weights = laws.of_scores.nodes()
    z, encoding = laws.value(scores.clip(-FARTHEST_NODE, FARTHEST_NODE)), laws.link.encoding
    if not len(edges := encoding.edges):
        return z, weights
    count, hair = z.shape[1], 1e-9 * np.maximum(np.abs(edges), 1)
    spare = np.r_[edges[:1] - hair[:1], edges + hair][:, None].repeat(count, 1)  # a node in every piece
    weights = np.r_[np.broadcast_to(weights, z.shape), np.full(spare.shape, 1e-12)]
    z = np.r_[z, spare]
    below = [laws.cdf(np.full(count, edge)) for edge in edges]
    masses = np.diff(below, axis=0, prepend=0, append=1).clip(0)
    slots = edges.searchsorted(z) * count + np.arange(count)
    return z, weights * (masses.ravel() / np.bincount(slots.ravel(), weights.ravel()))[slots]
