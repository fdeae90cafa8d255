"""How given columns enter a link: as the terms of a regression, and as the inputs of networks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.data.column import FARTHEST, Column
from entropdf.dual import namespace, specials
from entropdf.models.link import Context
from entropdf.record import Record

# These are part of the model format.
FORMS = "value", "log"
WAVES, HARMONICS = 14, 3
FEW, SEVERAL = 4, 20  # columns, at most: for products and waves, and for squares
RAMP_HEIGHT = 0.4
SQUARES_REACH = 6.0  # standard deviations, past which a square stays level

KNOTS = 256
MOST_FLAGS = 250  # of a category; its rarer levels count as one
REMOTE = 2.0  # times the squared distance of the farthest row

Term = tuple[str, str, int]  # its kind, the form of its column, and that column


@dataclass(frozen=True, eq=False)
class Covariate(Record, saved="covariate: column knots ranks scales flagged ramps gaps"):
    column: Column
    knots: Array  # values, with their `ranks` between 0 and 1; none unless it is a number that varies
    ranks: Array
    scales: Array  # the centre and the spread of its values and, where they are positive, of their logarithm
    flagged: Array  # the levels that have a flag
    ramps: int  # that each rise over one stretch of the ranks
    has_gaps: bool

    @classmethod
    def of(cls, column: Column, x: Array, ramps: int) -> Covariate:
        known, nothing = x[~np.isnan(x)], np.empty(0)
        values, counts = np.unique(known, return_counts=True)
        plain = cls(column, nothing, nothing, nothing, nothing, 0, len(known) < len(x))
        if column.kind == "category" and len(values) > 1:
            return replace(plain, flagged=np.sort(values[np.argsort(-counts, kind="stable")[:MOST_FLAGS]]))
        if len(values) < 2 or column.periodic:
            return plain
        ranks = (np.cumsum(counts) - counts / 2) / len(known)
        kept = np.unique(ranks.searchsorted(np.linspace(0, 1, KNOTS)).clip(max=len(ranks) - 1))
        core = known.clip(*np.quantile(known, [0.01, 0.99]))
        core = core if np.ptp(core) else known
        forms = [core, np.log(core)] if 0 < 1.05 * min(column.seen[0], values[0]) < values[-1] else [core]
        scales = np.array([(form.mean(), np.ptp(form) * np.std(form / np.ptp(form))) for form in forms])
        ramps = min(ramps, len(values) - 1) * (len(values) > 2)
        return replace(plain, knots=values[kept], ranks=ranks[kept], scales=scales, ramps=ramps)

    def standard(self, x: Array, form: str = "value") -> Array:
        """A missing value is 0. Where there is no logarithm, the value stands in."""
        xp = namespace(x)
        row = min(FORMS.index(form), len(self.scales) - 1)
        x = xp.log(xp.maximum(x, self.knots[0] / 1000)) if row else x
        return xp.nan_to_num((x - self.scales[row, 0]) / self.scales[row, 1]).clip(-FARTHEST, FARTHEST)

    def rank(self, x: Array) -> Array:
        xp = namespace(x)
        return xp.nan_to_num(xp.interp(x, self.knots, self.ranks), nan=0.5)

    def position(self, x: Array) -> Array:
        """From 0 to 1, halfway between the rank and the value, so that sparse tails get some room too."""
        xp, steps = namespace(x), 2 * np.arcsinh(self.standard(self.knots) / 2)
        return xp.nan_to_num(
            xp.interp(x, self.knots, self.ranks + (steps - steps[0]) / np.ptp(steps)) / 2, nan=0.5
        )

    def plain_terms(self, x: Array) -> Array:
        """Those that regressions and networks share: flags of levels and of gaps, and harmonics."""
        xp = namespace(x)
        terms = [x == self.flagged[:, None], xp.isnan(x)[None][: self.has_gaps]]
        if self.column.periodic:
            orders = xp.arange(1, HARMONICS + 1)[:, None]
            angles = 2 * np.pi * orders * (x - self.column.low) / (self.column.high - self.column.low)
            terms += [xp.nan_to_num(wave(angles)) / orders for wave in (xp.sin, xp.cos)]
        return xp.concatenate(terms).astype(float)

    def network_inputs(self, x: Array) -> Iterator[Array]:
        """They stay level outside the data, where the regression alone goes on."""
        xp = namespace(x)
        yield self.plain_terms(x)
        if len(self.knots):
            ranks = self.rank(x)
            yield xp.stack(
                [2 * xp.arcsinh(self.standard(x.clip(*self.knots[[0, -1]])) / 2), specials(xp).ndtri(ranks)]
            )
            steps = 2 * RAMP_HEIGHT * (self.ramps * ranks - xp.arange(0.5, self.ramps)[:, None])
            yield steps.clip(-RAMP_HEIGHT, RAMP_HEIGHT)

    def is_outside(self, x: Array) -> Array:
        if self.column.kind == "category":
            return ~(self.column.at_atom(x) | np.isnan(x))
        return ((x < self.column.seen[0]) | (x > self.column.seen[1])) & (not self.column.periodic)


@dataclass(frozen=True, eq=False)
class Covariates(Record, saved="covariates: parts whitening"):
    """Its methods take rows of the columns' own values, `(n, parts)`, with NaN for a gap."""

    parts: tuple[Covariate, ...]
    whitening: Array  # takes the numbers' normal scores into the unit ball, where the data lie

    @classmethod
    def of(cls, columns: Sequence[Column], x: Array, ramps: int) -> Covariates:
        parts = tuple(
            Covariate.of(column, values, ramps) for column, values in zip(columns, x.T, strict=True)
        )
        scores = cls(parts, np.empty(0))._scores(x)
        variances, axes = np.linalg.eigh(scores @ scores.T / len(x))
        whitening = axes.T / np.sqrt(variances.clip(0) + 0.01)[:, None]
        return cls(parts, whitening / np.sqrt(REMOTE * ((whitening @ scores) ** 2).sum(0).max() + 1e-300))

    @cached_property
    def numeric(self) -> list[int]:
        return [j for j, part in enumerate(self.parts) if len(part.knots)]

    def _scores(self, x: Array) -> Array:
        ranks = [self.parts[j].rank(x[:, j]) for j in self.numeric]
        return special.ndtri(np.reshape(ranks, (len(ranks), len(x))))

    def _terms(self, x: Array) -> Iterator[tuple[Term, Array]]:
        """Only straight lines go on past the data. No fit has an excess; it carries the doubt about that."""
        xp = namespace(x)
        yield ("constant", "", -1), xp.ones((1, len(x)))
        for j, part in enumerate(self.parts):
            yield ("plain", "", j), part.plain_terms(x[:, j])
        inside = {j: x[None, :, j].clip(*self.parts[j].column.seen) for j in self.numeric}
        for form in FORMS:
            z = {j: self.parts[j].standard(x[None, :, j], form) for j in self.numeric}
            yield from ((("line", form, j), values) for j, values in z.items())
            z = {j: self.parts[j].standard(inside[j], form).clip(-SQUARES_REACH, SQUARES_REACH) for j in z}
            if len(z) <= SEVERAL:
                yield from ((("square", form, j), values**2 - 1) for j, values in z.items())
            if len(z) <= FEW:
                yield from ((("square", form, j), z[j] * z[k]) for j, k in combinations(z, 2))
        for j in self.numeric:
            part, orders = self.parts[j], xp.arange(1, WAVES + 1)[:, None]
            yield ("excess", "", j), part.standard(x[None, :, j]) - part.standard(inside[j])
            if len(self.numeric) <= FEW:
                yield ("wave", "", j), xp.cos(np.pi * orders * part.position(x[:, j])) / orders

    @cached_property
    def layout(self) -> list[Term]:
        """What each of the terms is."""
        return [term for term, block in self._terms(np.zeros((1, len(self.parts)))) for _ in block]

    def terms(self, x: Array) -> Array:
        xp = namespace(x)
        return xp.concatenate([block for _, block in self._terms(x)])

    def network_inputs(self, x: Array) -> Array:
        xp = namespace(x)
        blocks = (
            block for part, own in zip(self.parts, x.T, strict=True) for block in part.network_inputs(own)
        )
        return xp.concatenate(list(blocks)).T

    def outside(self, x: Array) -> Array:
        """`(n, parts + 1)` flags: the values outside the data, and whether no row is like them all."""
        flags = [part.is_outside(values) for part, values in zip(self.parts, x.T, strict=True)]
        remote = ((self.whitening @ self._scores(x)) ** 2).sum(0) > 1
        return np.column_stack([*flags, remote & ~np.isnan(x).any(1)])

    def unknown(self, x: Array) -> Array:
        """`(n, parts)` flags: the infinite values, and gaps in a column that had none to learn from."""
        return np.isinf(x) | (np.isnan(x) & ~np.array([part.has_gaps for part in self.parts]))


class GivenContext(Context):
    def __init__(self, covariates: Covariates, x: Array) -> None:
        super().__init__(terms := covariates.terms(x), terms, np.empty(0))
        self.covariates, self.x = covariates, x

    @cached_property
    def _inputs(self) -> Array:
        return self.covariates.network_inputs(self.x)

    def network_inputs(self, parents: tuple[int, ...] | None) -> Array:
        return self._inputs
