"""A density as a chain of links, which is exactly normalised in any dimension."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator
from entropdf.dual import namespace
from entropdf.models import normal
from entropdf.models.additive import Inputs
from entropdf.models.law import Law, Part, Solver, is_fixed
from entropdf.models.link import ChainContext, Link, LinkLaws
from entropdf.models.section import Section
from entropdf.text import listed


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
        return self.frame.argmax(1).tolist() if np.isin(self.frame, (0, 1)).all() else None

    @cached_property
    def _log_volume(self) -> float:
        return float(np.linalg.slogdet(self.frame)[1])

    def _framed(self, x: Array) -> Array:
        return x.T[np.array(self.order)].copy() if self.order else self.frame @ x.T

    def _unframed(self, z: Array) -> Array:
        return z[np.argsort(self.order)].T if self.order else z.T @ np.linalg.inv(self.frame).T

    def along(self, x: Array) -> Iterator[tuple[LinkLaws, Array]]:
        """For each link, its laws at these rows, and the rows' values."""
        context = ChainContext(self.inputs, len(x))
        for link, z in zip(self.links, self._framed(x), strict=True):
            yield (laws := LinkLaws(link, context)), z
            snapped = link.encoding.snapped(z)
            context.add(link.encoding, snapped, laws.score(snapped)[0])

    def logpdf(self, x: Array) -> Array:
        xp = namespace(x)
        context, total = ChainContext(self.inputs, len(x), xp), xp.full(len(x), self._log_volume)
        for link, z in zip(self.links, self._framed(x), strict=True):
            log_density, snapped, scores = LinkLaws(link, context).evaluate(z)
            context.add(link.encoding, snapped, scores)
            total += log_density
        return total

    def to_normal(self, x: Array) -> Array:
        return self._unframed(
            np.array([laws.of_scores.to_normal(laws.score(z)[0]) for laws, z in self.along(x)])
        )

    def from_normal(self, u: Array) -> Array:
        return self._generate(self._framed(u), np.tile([-np.inf, np.inf], (self.dim, 1)))[0]

    def sample(self, n: int, rng: Generator) -> Array:
        everywhere = np.tile([-np.inf, np.inf], (self.dim, 1))
        return self._generate(rng.standard_normal((self.dim, n)), everywhere, rng)[0]

    def _generate(self, normals: Array, sides: Array, rng: Generator | None = None) -> tuple[Array, Array]:
        """Rows from a standard normal value for each link, kept within its side, and their log-weights.

        The weights' mean is the mass of the box; along a side of no width it is a density.
        """
        rows = normals.shape[1]
        context, z, log_weights = ChainContext(self.inputs, rows), np.empty(normals.shape), np.zeros(rows)
        for j, (link, (low, high), v) in enumerate(zip(self.links, sides, normals, strict=True)):
            laws = LinkLaws(link, context)
            if low == high:
                z[j] = low
                log_density, snapped, scores = laws.evaluate(z[j])
                log_weights += log_density
            else:
                if link.is_cut_by(low, high):
                    ends = laws.to_normal(np.full(rows, low)), laws.to_normal(np.full(rows, high))
                    log_weights += normal.log_mass(*ends)
                    v = np.nan_to_num(normal.quantile_within(*ends, special.ndtr(v))).clip(-1e3, 1e3)
                scores = laws.draw_scores(v, rng) if rng else laws.of_scores.from_normal(v)
                z[j] = laws.value(scores).clip(np.nextafter(low, high), high)
                snapped = link.encoding.snapped(z[j])
                scores = laws.score(snapped)[0] if link.encoding.column else scores
            context.add(link.encoding, snapped, scores)
        return self._unframed(z), log_weights

    def untilted(self) -> Chain:
        return replace(self, links=tuple(replace(link, head=None) for link in self.links))

    def explain(self, names: Sequence[str]) -> list[str]:
        own = [names[j] for j in self.order] if self.order else [f"z{j + 1}" for j in range(self.dim)]
        rotation = "" if self.order else f", on a rotation z of {listed(list(names))}"
        first = f"a chain of links p(y | c) = q(y | c) exp(-λ0(c) - Σ λi(c) gi(y)){rotation}"
        return [
            first,
            *(
                f"  {link.explain(own[: j + 1], len(self.inputs.centres))}"
                for j, link in enumerate(self.links)
            ),
        ]

    def deciding(self, box: Array) -> list[int]:
        if not self.order:
            return super().deciding(box)
        cut = [link.is_cut_by(*side) for link, side in zip(self.links, box[self.order], strict=True)]
        return self.order[: len(np.trim_zeros(cut, "b"))]

    def marginal(self, columns: Sequence[int]) -> Law | None:
        if sorted(columns) != sorted(self.order[: len(columns)] if self.order else range(self.dim)):
            return None
        return Chain(self.frame[: len(columns), list(columns)], self.inputs, self.links[: len(columns)])

    def within(self, box: Array, solve: Solver) -> Part:
        """Given its first columns, a chain is the rest of itself."""
        fixed = np.flatnonzero(is_fixed(box)).tolist()
        first = self.marginal(fixed) if self.order and fixed else None
        later = list(zip(self.links, box[self.order], strict=False))[len(fixed) :] if first else []
        if first is None or any(link.is_cut_by(*side) for link, side in later):
            return solve(self, box)
        log_mass = float(first.logpdf(box[fixed, :1].T)[0])
        return Part(log_mass, law=Section(self, tuple(fixed), box[fixed, 0], box[~is_fixed(box)], log_mass))

    def chart(self, box: Array, y: Array) -> tuple[Array, Array]:
        """On the links' own normal values, in which all that the box leaves alone is standard normal."""
        if not self.order:
            return super().chart(box, y)
        normals = np.zeros((self.dim, len(y)))
        normals[~is_fixed(box[self.order])] = y.T
        x, log_weights = self._generate(normals, box[self.order])
        return x, log_weights + normal.log_density(y).sum(1)

    def coordinates(self, box: Array, x: Array) -> Array:
        if not self.order:
            return super().coordinates(box, x)
        normals = self.to_normal(x).clip(-8, 8)
        cut = ((x < box[:, 0]) | (x > box[:, 1])).any(0)  # there, coordinates span the side and not the line
        normals[:, cut] = np.random.default_rng(0).standard_normal((len(x), cut.sum()))
        return normals[:, self.order][:, ~is_fixed(box[self.order])]
