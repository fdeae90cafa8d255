"""Laws that are made of other laws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from entropdf.arrays import Array, Generator, logsumexp, softmax
from entropdf.dual import assigned, namespace
from entropdf.models.law import Law, Part, Solver, is_fixed
from entropdf.models.warps import Warp

Margins = tuple[Warp | None, ...]


def to_scores(margins: Margins, x: Array, inside: bool = False) -> tuple[Array, Array]:
    """Normal scores of the columns that have a margin, and the logarithm of each cell's derivative.

    With `inside`, a value on a bound is first moved off it.
    """
    xp = namespace(x)
    z, log_slopes = x.T.copy(), xp.zeros(x.T.shape)
    for j, margin in enumerate(margins):
        if margin is not None:
            scores, slopes = margin.normal_scores(margin.off_bounds(z[j]) if inside else z[j])
            z, log_slopes = assigned(z, j, scores), assigned(log_slopes, j, slopes)
    return z.T, log_slopes.T


def from_scores(margins: Margins, z: Array) -> Array:
    x = np.array(z, order="F")
    for j, margin in enumerate(margins):
        if margin is not None:
            x[:, j] = margin.from_scores(x[:, j])
    return x


class Around(Law):
    """A law that is another one, `inner`, seen in some way."""

    inner: Law

    @property
    def dim(self) -> int:
        return self.inner.dim

    def untilted(self) -> Law:
        return replace(self, inner=self.inner.untilted())

    def explain(self, names: Sequence[str]) -> list[str]:
        return self.inner.explain(names)


@dataclass(frozen=True, eq=False)
class Warped(Around, saved="warped: margins inner"):
    """The law whose normal scores under `margins` follow `inner`."""

    margins: Margins
    inner: Law

    @classmethod
    def around(cls, margins: Margins, inner: Law) -> Law:
        return cls(margins, inner) if any(margins) else inner

    def logpdf(self, x: Array) -> Array:
        z, log_slopes = to_scores(self.margins, x, inside=True)
        return self.inner.logpdf(z) + log_slopes.sum(1)

    def sample(self, n: int, rng: Generator) -> Array:
        return from_scores(self.margins, self.inner.sample(n, rng))

    def marginal(self, columns: Sequence[int]) -> Law | None:
        inner = self.inner.marginal(columns)
        return inner and Warped.around(tuple(self.margins[j] for j in columns), inner)

    def within(self, box: Array, solve: Solver) -> Part:
        inner, fixed, log_slope = box.copy(), is_fixed(box), 0.0
        for j, margin in enumerate(self.margins):
            if margin and fixed[j]:
                inner[j], log_slopes = margin.normal_scores(margin.off_bounds(box[j]))
                log_slope += log_slopes[0]
            elif margin:
                cut = (box[j] > margin.support[0]) & (box[j] < margin.support[1])
                scores = margin.normal_scores(np.where(cut, box[j], 0))[0]
                inner[j] = np.where(cut, scores, margin.inner_support)
        part, free = self.inner.within(inner, solve), np.flatnonzero(~fixed)
        law = part.law and Warped.around(tuple(self.margins[j] for j in free), part.law)
        return replace(part, log_mass=part.log_mass + log_slope, law=law)

    def explain(self, names: Sequence[str]) -> list[str]:
        pairs = zip(names, self.margins, strict=True)
        return self.inner.explain([margin.applied_to(name) if margin else name for name, margin in pairs])

    def tail_shapes(self, draws: Array) -> Array:
        heaviest = [margin.heaviest if margin else (np.inf, np.inf) for margin in self.margins]
        return np.minimum(super().tail_shapes(draws), np.transpose(heaviest))

    @property
    def order(self) -> list[int] | None:
        return self.inner.order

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
        return logsumexp(
            np.log(self.weights)[:, None] + namespace(x).stack([member.logpdf(x) for member in self.members])
        )

    def sample(self, n: int, rng: Generator) -> Array:
        which, draws = rng.choice(len(self.members), n, p=self.weights), np.empty((n, self.dim))
        for index, member in enumerate(self.members):
            if len(rows := np.flatnonzero(which == index)):
                draws[rows] = member.sample(len(rows), rng)
        return draws

    def marginal(self, columns: Sequence[int]) -> Law | None:
        members = [law for member in self.members if (law := member.marginal(columns))]
        return Stack(self.weights, tuple(members)) if len(members) == len(self.members) else None

    def untilted(self) -> Law:
        return Stack(self.weights, tuple(member.untilted() for member in self.members))

    def explain(self, names: Sequence[str]) -> list[str]:
        lines = []
        for weight, member in zip(self.weights, self.members, strict=True):
            first, *rest = member.explain(names)
            lines += [f"{weight:.1%}: {first}", *rest]
        return lines

    def within(self, box: Array, solve: Solver) -> Part:
        parts = [member.within(box, solve) for member in self.members]
        log_masses = np.log(self.weights) + np.maximum([part.log_mass for part in parts], -1e300)
        shares, laws = np.maximum(softmax(log_masses), 1e-300), [part.law for part in parts if part.law]
        return Part(
            float(logsumexp(log_masses)),
            float(np.hypot.reduce(shares * [part.error for part in parts])),
            Stack.of(shares, laws) if len(laws) == len(parts) else None,
            float(shares @ [part.unsampled for part in parts]),
        )


@dataclass(frozen=True, eq=False)
class Wrapped(Around, saved="wrapped: inner columns starts periods middles"):
    """`inner`, with some columns wound round a circle. Its mass lies within a period of `middles`."""

    inner: Law
    columns: tuple[int, ...]
    starts: Array
    periods: Array
    middles: Array

    def logpdf(self, x: Array) -> Array:
        xp, columns, moved = namespace(x), np.array(self.columns), x.copy()
        first = self.middles - (self.middles - x[:, columns]) % self.periods
        heights = [
            self.inner.logpdf(assigned(moved, np.s_[:, columns], first + self.periods * turns))
            for turns in product((0, 1), repeat=len(columns))
        ]
        return logsumexp(xp.stack(heights))

    def sample(self, n: int, rng: Generator) -> Array:
        draws, columns = self.inner.sample(n, rng), list(self.columns)
        draws[:, columns] = self.starts + (draws[:, columns] - self.starts) % self.periods
        return draws


@dataclass(frozen=True, eq=False)
class Reordered(Around, saved="reordered: inner order"):
    """`inner`, with its columns in another order."""

    inner: Law
    columns: tuple[int, ...]

    def logpdf(self, x: Array) -> Array:
        return self.inner.logpdf(x[:, np.argsort(self.columns)])

    def sample(self, n: int, rng: Generator) -> Array:
        return self.inner.sample(n, rng)[:, list(self.columns)]

    def marginal(self, columns: Sequence[int]) -> Law | None:
        return self.inner.marginal([self.columns[j] for j in columns])
