"""The sliced normal: a normal law of the data's monomials."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks, logsumexp
from entropdf.data.observations import Observations
from entropdf.errors import DataError, FitError
from entropdf.methods.base import Effort, Fit, Method
from entropdf.methods.boxed import FEW_ROWS_PER_PARAMETER, data_box, finish, whole_number
from entropdf.models.moments import SlicedForm, mean_monomials, monomial_factors
from entropdf.progress import progress
from entropdf.training.box_rule import box_rule
from entropdf.training.newton import best_multipliers
from entropdf.training.nodes import resample
from entropdf.training.sum_of_squares import best_form, shortfall

MAX_DEGREE = 12
MAX_MONOMIALS = 170
MAX_FULL_MONOMIALS = 35
MAX_CONDITION = 1e10  # of the monomials' correlation matrix
TINY = 1e-100  # a constant monomial then fails that condition, instead of dividing by 0
PATIENCE = {"fast": 2, "normal": 3, "thorough": MAX_DEGREE}  # degrees tried past the best
BLOCK = 4096  # rows
RULES = 4  # each has four times the nodes of the one before, and checks a fit on that one
RULES_AGREE = 0.01  # nats


@dataclass(frozen=True)
class SlicedNormal(Method):
    """p(x) = exp(-λ0 - λ (z - μ)ᵀ Σ⁻¹ (z - μ) / 2) on the data's box, where z holds the monomials of x.

    Crespo, Colbert, Kenny and Giesy, "On the quantification of aleatory and epistemic uncertainty using
    Sliced-Normal distributions".

    Args:
        degree: The highest degree of the monomials; 1 is a truncated normal. None chooses it by evidence.
        full: True fits μ and Σ by likelihood, which is a convex problem, and λ is 1. False takes the
            sample's μ and Σ, and fits λ alone. None takes the one with more evidence.

    Examples:
        >>> entropdf.fit(strength, entropdf.SlicedNormal(degree=2)).report.method
        'sliced-normal'
    """

    name = "sliced-normal"
    degree: int | None = None
    full: bool | None = None

    def __post_init__(self) -> None:
        if self.degree is not None:
            whole_number("degree", self.degree, MAX_DEGREE)
        if not isinstance(self.full, bool | None):
            raise DataError(f"`full` must be True, False or None, not {self.full!r}.")

    def fit(self, data: Observations, effort: Effort, rng: Generator) -> Fit:
        ends, most = data_box(data, self.name), MAX_FULL_MONOMIALS if self.full else MAX_MONOMIALS
        if self.degree and (count := _monomial_count(data.dim, self.degree)) > most:
            raise DataError(
                f"Degree {self.degree} in {data.dim} columns has {count} monomials, past the limit of "
                f"{most}{' for a full fit' * bool(self.full)}. Lower the degree, or leave it out to have "
                "it chosen."
            )
        candidates = self._search(_Sample(data, ends, rng), most, PATIENCE[effort])
        pool, how = resample(data, rng), "as given" if self.degree else "chosen by evidence"

        def finished(one: _Candidate) -> Fit:
            fitted = "fitted in full" if one.full else "from the sample's moments"
            summary = f"a sliced normal of degree {one.form.degree} ({how}), {fitted}"
            parameters = _monomial_count(data.dim, 2 * one.form.degree)
            return finish(data, pool, ends, one.form, one.multiplier, summary, parameters, rng)

        *better, last = sorted(candidates, key=lambda one: -one.evidence)
        for one in better:
            with suppress(FitError):  # it fills too little of the box
                return finished(one)
        return finished(last)

    def _search(self, sample: _Sample, most: int, patience: int) -> list[_Candidate]:
        found: list[_Candidate] = []
        dim, first, try_full = sample.data.dim, self.degree or 1, self.full is not False
        with progress("Fitting the polynomial") as advance:
            for degree in range(first, (self.degree or MAX_DEGREE) + 1):
                if degree > first and (
                    _monomial_count(dim, degree) > most
                    or _monomial_count(dim, 2 * degree) * FEW_ROWS_PER_PARAMETER > sample.data.size
                    or degree > max(found, key=lambda one: one.evidence).form.degree + patience
                ):
                    break
                if not (form := sample.moment_form(degree)):
                    break
                found += [] if self.full else [sample.scaled(form)]
                if try_full and len(form.mean) <= MAX_FULL_MONOMIALS:
                    full = sample.in_full(form, max((one.evidence for one in found), default=-np.inf))
                    found += [full] if full else []
                    try_full = full is not None  # a higher degree would be narrower still
                if self.full and not try_full:
                    break
                advance()
        if not found:
            raise FitError(
                f"The full fit of degree {first} is too narrow to integrate over its box. Lower the degree, "
                "leave `full` out, or use method 'auto'."
                if form
                else f"The monomials of degree {first} are all but linearly dependent on these "
                f"{len(sample.shares)} rows. Lower the degree, or use method 'auto'."
            )
        return found


def _monomial_count(dim: int, degree: int) -> int:
    return comb(dim + degree, degree) - 1


class _Candidate(NamedTuple):
    form: SlicedForm
    multiplier: Array
    full: bool
    evidence: float  # its logarithm


class _Sample:
    """The data enters by its moments alone, and those take in all of each rounding cell."""

    def __init__(self, data: Observations, ends: Array, rng: Generator) -> None:
        self.data, self.shares = data, data.weights / data.size
        lower, upper = data.intervals()
        self.centre = self.shares @ (lower + upper) / 2
        variances = ((lower + upper) / 2 - self.centre) ** 2 + (upper - lower) ** 2 / 12
        self.spread = np.sqrt(self.shares @ variances) + TINY
        self.lower, self.upper = (lower - self.centre) / self.spread, (upper - self.centre) / self.spread
        fewest = 2**8 if data.dim == 1 else 2**12
        self.rule = cache(lambda level: box_rule(ends, self.centre, self.spread, fewest * 4**level, rng))

    def moment_form(self, degree: int) -> SlicedForm | None:
        """With the sample's μ and Σ. None if Σ is all but singular."""
        moments = sum(
            mean_monomials(self.lower[rows], self.upper[rows], 2 * degree) @ self.shares[rows]
            for rows in (slice(start, start + BLOCK) for start in range(0, len(self.shares), BLOCK))
        )
        moment_of = dict(zip(monomial_factors(self.data.dim, 2 * degree), np.asarray(moments), strict=True))
        factors = monomial_factors(self.data.dim, degree)[1:]
        mean = np.array([moment_of[one] for one in factors])
        covariance = [[moment_of[tuple(sorted(a + b))] for a in factors] for b in factors] - np.outer(
            mean, mean
        )
        scales = np.sqrt(np.abs(covariance.diagonal())) + TINY
        variances, directions = np.linalg.eigh(covariance / np.outer(scales, scales))
        if len(self.shares) <= len(mean) or not variances[0] * MAX_CONDITION > variances[-1]:
            return None
        return SlicedForm(
            degree, self.centre, self.spread, mean, directions / np.sqrt(variances) / scales[:, None]
        )

    def scaled(self, form: SlicedForm) -> _Candidate:
        """The evidence is Schwarz's, for as many parameters as the polynomial has coefficients."""
        nodes, log_weights = self.rule(2)
        excess = in_blocks(form, nodes) - len(form.mean) / 2  # which is the sample's mean of the form
        multiplier, loss = best_multipliers(excess, log_weights, np.ones(1))
        price = _monomial_count(self.data.dim, 2 * form.degree) * np.log1p(self.data.size) / 2
        return _Candidate(form, multiplier, False, -self.data.size * loss - price)

    def in_full(self, form: SlicedForm, to_beat: float) -> _Candidate | None:
        """None if the fit hides mass between the nodes of even the finest rule.

        One whose evidence is below `to_beat` is not refined.
        """
        rows = self.data.size

        @cache
        def features(level: int) -> tuple[Array, Array]:
            nodes, log_weights = self.rule(level)
            return np.c_[np.ones(len(nodes)), in_blocks(form.white, nodes)], log_weights

        def loss(matrix: Array, level: int) -> float:
            u, log_weights = features(level)
            return float(matrix.trace() / 2 + logsumexp(log_weights - (u @ matrix * u).sum(1) / 2))

        for level in range(RULES - 1):
            with suppress(np.linalg.LinAlgError):  # the fit ran off between too few nodes
                matrix, price = best_form(*features(level), rows)
                seen, checked = loss(matrix, level), loss(matrix, level + 1)
                if -rows * min(seen, checked) - price < to_beat or (
                    abs(checked - seen) < RULES_AGREE
                    and shortfall(*features(level + 1), rows, matrix) < RULES_AGREE
                ):
                    return _Candidate(form.reshaped(matrix), np.ones(1), True, -rows * checked - price)
        return None
