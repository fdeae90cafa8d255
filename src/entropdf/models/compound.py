"""Laws that are made of other laws."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from entropdf.arrays import Array, Generator, logsumexp
from entropdf.models.curve import Curve
from entropdf.models.law import Law

Margins = tuple[Curve | None, ...]


def to_scores(margins: Margins, x: Array) -> tuple[Array, Array]:
    """Normal scores of the columns that have a margin, and the logarithm of each cell's derivative."""
    z, log_slopes = np.array(x, order="F"), np.zeros(x.shape, order="F")
    for j, margin in enumerate(margins):
        if margin is not None:
            z[:, j], log_slopes[:, j] = margin.normal_scores(z[:, j])
    return z, log_slopes


def from_scores(margins: Margins, z: Array) -> Array:
    x = np.array(z, order="F")
    for j, margin in enumerate(margins):
        if margin is not None:
            x[:, j] = margin.from_scores(x[:, j])
    return x


@dataclass(frozen=True, eq=False)
class Warped(Law, saved="warped: margins inner"):
    """The law whose normal scores under `margins` follow `inner`."""

    margins: Margins
    inner: Law

    @classmethod
    def around(cls, margins: Margins, inner: Law) -> Law:
        return cls(margins, inner) if any(margins) else inner

    @property
    def dim(self) -> int:
        return self.inner.dim

    def logpdf(self, x: Array) -> Array:
        x = x.copy()
        for j, margin in enumerate(self.margins):  # a bound has no score, so take the density just inside
            for end, share in zip(margin.knots[[0, -1]], (1e-3, 1 - 1e-3), strict=True) if margin else ():
                if margin and (on_bound := x[:, j] == end).any():
                    x[on_bound, j] = margin.ppf(np.array([share]))
        z, log_slopes = to_scores(self.margins, x)
        return self.inner.logpdf(z) + log_slopes.sum(1)

    def sample(self, n: int, rng: Generator) -> Array:
        return from_scores(self.margins, self.inner.sample(n, rng))

    def marginal(self, columns: Sequence[int]) -> Law | None:
        inner = self.inner.marginal(columns)
        return inner and Warped.around(tuple(self.margins[j] for j in columns), inner)

    def to_normal(self, x: Array) -> Array:
        return self.inner.to_normal(to_scores(self.margins, x)[0])

    def from_normal(self, u: Array) -> Array:
        return from_scores(self.margins, self.inner.from_normal(u))


@dataclass(frozen=True, eq=False)
class Stack(Law, saved="blend: weights members"):
    """A weighted sum of laws."""

    weights: Array
    members: tuple[Law, ...]

    @classmethod
    def of(cls, weights: Sequence[float] | Array, members: Sequence[Law]) -> Law:
        return members[0] if len(members) == 1 else cls(np.divide(weights, np.sum(weights)), tuple(members))

    @property
    def dim(self) -> int:
        return self.members[0].dim

    def logpdf(self, x: Array) -> Array:
        return logsumexp(np.log(self.weights)[:, None] + [member.logpdf(x) for member in self.members])

    def sample(self, n: int, rng: Generator) -> Array:
        which, draws = rng.choice(len(self.members), n, p=self.weights), np.empty((n, self.dim))
        for index, member in enumerate(self.members):
            if len(rows := np.flatnonzero(which == index)):
                draws[rows] = member.sample(len(rows), rng)
        return draws

    def marginal(self, columns: Sequence[int]) -> Law | None:
        members = [law for member in self.members if (law := member.marginal(columns))]
        return Stack(self.weights, tuple(members)) if len(members) == len(self.members) else None


@dataclass(frozen=True, eq=False)
class Wrapped(Law, saved="wrapped: inner columns starts periods middles"):
    """`inner`, with some columns wound round a circle. Its mass lies within a period of `middles`."""

    inner: Law
    columns: tuple[int, ...]
    starts: Array
    periods: Array
    middles: Array

    @property
    def dim(self) -> int:
        return self.inner.dim

    def logpdf(self, x: Array) -> Array:
        columns, moved = list(self.columns), x.copy()
        first = self.middles - (self.middles - x[:, columns]) % self.periods
        total = np.full(len(x), -np.inf)
        for turns in product((0, 1), repeat=len(columns)):
            moved[:, columns] = first + self.periods * turns
            total = np.logaddexp(total, self.inner.logpdf(moved))
        return total

    def sample(self, n: int, rng: Generator) -> Array:
        draws, columns = self.inner.sample(n, rng), list(self.columns)
        draws[:, columns] = self.starts + (draws[:, columns] - self.starts) % self.periods
        return draws


@dataclass(frozen=True, eq=False)
class Reordered(Law, saved="reordered: inner order"):
    """`inner`, with its columns in another order."""

    inner: Law
    order: tuple[int, ...]

    @property
    def dim(self) -> int:
        return self.inner.dim

    def logpdf(self, x: Array) -> Array:
        return self.inner.logpdf(x[:, np.argsort(self.order)])

    def sample(self, n: int, rng: Generator) -> Array:
        return self.inner.sample(n, rng)[:, list(self.order)]
