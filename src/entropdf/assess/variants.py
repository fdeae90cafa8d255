"""Other densities of several columns that the data would also allow: the fit, reweighted.

A query is put to the fit once, and each variant corrects the answer by its weights. So hundreds of variants
cost little more than one. A single column's variants are those that it would have alone.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks, logsumexp, softmax
from entropdf.assess.reweighting import DRAWS, Reweighting
from entropdf.assess.rivals import rivals
from entropdf.data.table import ColumnKey
from entropdf.density.conditioning import given_value
from entropdf.density.density import Density
from entropdf.density.points import to_model, to_user
from entropdf.density.probability import Probability, boxes_of
from entropdf.errors import DataError
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.training.redraw import redraw

FEWEST_INSIDE = 300  # draws in a box. With fewer, as many Markov chains wander in it
HEAVIEST = 4.0  # the logarithm of the largest weight of one draw, over the typical one
TAIL_GAIN = 0.02  # the most mass that each e-fold of a conditional's tail may gain


def variants(density: Density, count: int, rng: Generator) -> list[Density]:
    return _Family(density, Reweighting.of(density, count, rng)).members


@dataclass(frozen=True)
class _Family:
    base: Density
    weights: Reweighting
    answers: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, answer: Callable[[], Any]) -> Any:
        if key not in self.answers:
            self.answers[key] = answer()
        return self.answers[key]

    @cached_property
    def members(self) -> list[Density]:
        base, first = self.base, self.weights.free[0]
        if base.dim > 1:
            laws = (_Reweighted(self, k) for k in range(len(first.curves)))
            return [_Variant(base.columns, law, base.report) for law in laws]
        return [Density(base.columns, curve, base.report) for curve in self._curves()]

    def _curves(self) -> list[Curve]:
        curve = self.base.curve.refined(self.base.curve.from_normal(np.linspace(-5, 5, 81)))
        # A knot at the end of a cell belongs to the segment that it bounds.
        inwards = np.where(np.r_[np.diff(curve.knots) == 0, True], -1e-9, 1e-9) * np.maximum(
            np.abs(curve.knots), 1
        )
        logs, outside = (
            self.weights((curve.knots + inwards)[:, None]),
            np.minimum(curve.cdf(curve.knots), curve.sf(curve.knots)),
        )
        bulk = self.weights(curve.ppf(np.linspace(0.05, 0.95, 19))[:, None])
        most = bulk.max(0) + np.log1p(TAIL_GAIN / (outside[:, None] + 1e-300))
        heights = curve.heights + np.minimum(logs, most).T
        return [Curve.normalised(curve.knots, own, curve.left, curve.right) for own in heights]

    @cached_property
    def draws(self) -> Array:
        return self.base._draws[:DRAWS]

    @cached_property
    def log_weights(self) -> Array:
        return self._tamed(self.weights(self.draws))

    @cached_property
    def pool_weights(self) -> Array:
        """The same for all of the fit's draws, out of which a variant picks its own."""
        return self._tamed(in_blocks(lambda x: self.weights(x).astype(np.float32), self.base._draws, DRAWS))

    @staticmethod
    def _tamed(values: Array) -> Array:
        """A draw that the fit put where a column's own curve has next to nothing must not rule."""
        return np.minimum(values, np.median(values, 0) + HEAVIEST + 3 * values.std(0).clip(max=3))

    @cached_property
    def log_totals(self) -> Array:
        return logsumexp(self.log_weights) - np.log(len(self.draws))

    def marginal(self, kept: list[int]) -> list[Density]:
        if len(kept) > 1 or self.weights.given:
            return _Family(self.base.marginal(kept), self.weights.derived(kept)).members
        one, report = self.weights.free[kept[0]], replace(self.base.report, derived=True)
        return [Density((one.column,), curve, report) for curve in one.curves]

    def conditional(self, given: Mapping[Any, Any], fixed: list[int], values: list[float]) -> list[Density]:
        base, free = self.base, [j for j in range(self.base.dim) if j not in fixed]
        z = to_model([base.columns[j] for j in fixed], np.array([values]))[0]
        return _Family(base.conditional(given), self.weights.derived(free, fixed, z.tolist())).members

    def probabilities(self, lower: Any, upper: Any, boxes: Array) -> tuple[Array, float]:
        mass, limited = (
            self.base.probability(lower, upper),
            np.flatnonzero((boxes != self.base._box).any((0, 2))),
        )
        if not mass.value or not len(limited):
            return np.full(len(self.members), mass.value), mass.error
        if len(limited) == 1:
            curves = (member.curve for member in self.alone(int(limited[0])))
            return np.array([np.exp(curve.log_mass(*boxes[:, limited[0]].T)).sum() for curve in curves]), 0.0
        inside = ((self.draws >= boxes[:, None, :, 0]) & (self.draws <= boxes[:, None, :, 1])).all(-1).any(0)
        values = (
            self.log_weights[inside]
            if inside.sum() >= FEWEST_INSIDE
            else self.weights(self._wander(boxes[0]))
        )
        ratios = np.exp(logsumexp(values) - np.log(len(values)) - self.log_totals)
        return np.minimum(mass.value * ratios, 1), mass.error

    def _wander(self, box: Array) -> Array:
        rng, curves = np.random.default_rng(0), [one.own for one in self.weights.free]
        inset = 1e-6 * np.minimum(box[:, 1] - box[:, 0], 1)
        x = self.draws[:FEWEST_INSIDE].clip(box[:, 0] + inset, box[:, 1] - inset)
        ends = np.tile(box[:, 0], (len(x), 1)), np.tile(box[:, 1], (len(x), 1))
        return redraw(self.base.law, curves, x, ends, np.ones(x.shape, bool), rng)

    def moments(self, k: int) -> tuple[Array, Array, Array]:
        """The fit's own, changed as much as the weights change those of the draws."""
        (mean, covariance, spread), x = self.base._moments, to_user(self.base.columns, self.draws)
        shares = softmax(self.log_weights[:, k])
        before, after = np.cov(x.T, bias=True), np.cov(x.T, aweights=shares, bias=True)
        with np.errstate(invalid="ignore", divide="ignore"):
            old, new = np.sqrt(before.diagonal()), np.sqrt(after.diagonal())
            correlation = (
                covariance / np.outer(spread, spread)
                + after / np.outer(new, new)
                - before / np.outer(old, old)
            )
            mean, spread = mean + shares @ x - x.mean(0), spread * new / old
            if not self.weights.given:
                alone = [self.alone(j)[k]._moments for j in range(self.base.dim)]
                mean, own = (np.concatenate([one[part] for one in alone]) for part in (0, 2))
                spread = np.where(np.isfinite(own), own, spread)  # a correlation must not turn into inf / inf
            covariance = correlation.clip(-1, 1) * np.outer(spread, spread)
        np.fill_diagonal(covariance, spread**2)
        return mean, covariance, spread

    def alone(self, j: int) -> list[Density]:
        members: list[Density] = self.once((j,), lambda: self.marginal([j]))
        return members


@dataclass(frozen=True, eq=False)
class _Reweighted(Law):
    family: _Family
    index: int

    @property
    def dim(self) -> int:
        return self.family.base.dim

    def logpdf(self, x: Array) -> Array:
        if not isinstance(x, np.ndarray):
            raise DataError("A replicate of several columns has no formula to differentiate. Use the fit.")
        log_weights = self.family.weights(x, slice(self.index, self.index + 1))[:, 0]
        return self.family.base.law.logpdf(x) + log_weights - self.family.log_totals[self.index]

    @property
    def _shares(self) -> Array:
        return np.cumsum(softmax(self.family.pool_weights[:, self.index].astype(float)))[:-1]

    def sample(self, n: int, rng: Generator) -> Array:
        return self.family.base._draws[self._shares.searchsorted(rng.random(n))]


@dataclass(frozen=True, eq=False, repr=False)
class _Variant(Density):
    law: _Reweighted

    def marginal(self, columns: ColumnKey | Sequence[ColumnKey]) -> Density:
        family, kept = self.law.family, self._positions(columns)
        if kept == list(range(self.dim)):
            return self
        members: list[Density] = family.once(tuple(kept), lambda: family.marginal(kept))
        return members[self.law.index]

    def _own_curve(self, j: int) -> Curve:
        return self.law.family.base._own_curve(j)

    @cached_property
    def _stand_in(self) -> Callable[[tuple[int, ...]], Any]:
        family, rng = self.law.family, np.random.default_rng(0)
        return lambda given: family.once(
            ("stand-in", given), lambda: rivals(family.base._stand_in(given), len(family.members), rng)
        )[self.law.index]

    def _given(self, given: Mapping[str, Any]) -> Density:
        family, fixed = self.law.family, self._positions(given)
        values = [given_value(self.columns[j], value) for j, value in zip(fixed, given.values(), strict=True)]
        members: list[Density] = family.once(
            ("given", *fixed, *values), lambda: family.conditional(given, fixed, values)
        )
        return members[self.law.index]

    def probability(self, lower: Any = None, upper: Any = None) -> Probability:
        family, boxes = self.law.family, boxes_of(self, lower, upper)
        values, error = family.once(boxes.tobytes(), lambda: family.probabilities(lower, upper, boxes))
        return Probability(float(values[self.law.index]), error)

    def sample(self, n: int, rng: Any = None) -> Array:
        return to_user(self.columns, self.law.sample(int(n), np.random.default_rng(rng)))

    def save(self, path: str | PathLike[str]) -> None:
        raise DataError("A replicate of several columns can't be saved. Save the fit, which gives it again.")

    @cached_property
    def _draws(self) -> Array:
        shares = np.cumsum(softmax(self.law.family.log_weights[:, self.law.index]))
        return self.law.family.draws[shares[:-1].searchsorted((np.arange(DRAWS) + 0.5) / DRAWS)]

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        return self.law.family.moments(self.law.index)
