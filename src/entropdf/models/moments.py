"""Fixed constraint functions: fractional powers, and a quadratic form in monomials."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from entropdf.arrays import Array
from entropdf.dual import assigned, namespace
from entropdf.models.tilted import Constraints


@dataclass(frozen=True, eq=False)
class Powers(Constraints, saved="powers: exponents zero unit"):
    """gi(x) = ((x - zero) / unit) ^ αi, in one dimension."""

    exponents: Array
    zero: float  # where the user's 0 lies
    unit: float

    def __call__(self, x: Array) -> Array:
        return (np.maximum(x - self.zero, 0) / self.unit) ** self.exponents


def monomial_factors(dim: int, degree: int) -> list[tuple[int, ...]]:
    """The columns that each monomial multiplies, lowest degree first. The first is the constant's: none."""
    return [f for count in range(degree + 1) for f in combinations_with_replacement(range(dim), count)]


def _products(powers: Array) -> Array:
    """`(monomials, rows)`, from the powers 0 to degree of each column, `(degree + 1, dim, rows)`."""
    xp = namespace(powers)
    products: dict[tuple[int, ...], Array] = {(): powers[0, 0]}
    for factors in monomial_factors(powers.shape[1], len(powers) - 1)[1:]:
        power = factors.count(factors[-1])
        products[factors] = products[factors[:-power]] * powers[power, factors[-1]]
    return xp.stack(list(products.values()))


def _powers(x: Array, degree: int) -> Array:
    xp = namespace(x)
    powers = xp.ones((degree + 1, *x.T.shape))
    for power in range(degree):
        powers = assigned(powers, power + 1, powers[power] * x.T)
    return powers


def monomials(x: Array, degree: int) -> Array:
    """All products of 1 to `degree` columns, lowest degree first."""
    return _products(_powers(x, degree))[1:].T


def mean_monomials(lower: Array, upper: Array, degree: int) -> Array:
    """`(monomials, rows)`: each of `monomial_factors`, averaged over each row's box. It may be a point."""
    sums = _powers(lower, degree)
    for power in range(degree):  # (u^(k+1) - l^(k+1)) / (u - l), without the division
        sums[power + 1] += sums[power] * upper.T
    return _products(sums / np.arange(1, degree + 2)[:, None, None])


@dataclass(frozen=True, eq=False)
class SlicedForm(Constraints, saved="sliced-form: degree centre spread mean whitening"):
    """g(x): half the squared Mahalanobis distance of the monomials of x from a centre, `mean`."""

    degree: int
    centre: Array  # the monomials are those of (x - centre) / spread
    spread: Array
    mean: Array
    whitening: Array  # times its transpose, the inverse of the normal law's covariance

    def white(self, x: Array) -> Array:
        return (monomials((x - self.centre) / self.spread, self.degree) - self.mean) @ self.whitening

    def reshaped(self, form: Array) -> SlicedForm:
        """uᵀ `form` u / 2, less a constant, where u is 1 followed by the white monomials."""
        shift = np.linalg.solve(self.whitening.T, np.linalg.solve(form[1:, 1:], form[0, 1:]))
        return replace(
            self, mean=self.mean - shift, whitening=self.whitening @ np.linalg.cholesky(form[1:, 1:])
        )

    def __call__(self, x: Array) -> Array:
        white = self.white(x)
        return 0.5 * namespace(x).einsum("ij,ij->i", white, white)[:, None]
