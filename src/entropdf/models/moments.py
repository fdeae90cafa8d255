"""Fixed constraint functions: fractional powers, and a quadratic form in monomials."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from entropdf.arrays import Array
from entropdf.models.tilted import Constraints


@dataclass(frozen=True, eq=False)
class Powers(Constraints, saved="powers: exponents zero unit"):
    """gi(x) = ((x - zero) / unit) ^ αi, in one dimension."""

    exponents: Array
    zero: float  # where the user's 0 lies
    unit: float

    def __call__(self, x: Array) -> Array:
        return (np.maximum(x - self.zero, 0) / self.unit) ** self.exponents


def monomials(x: Array, degree: int) -> Array:
    """All products of 1 to `degree` columns, lowest degree first."""
    products: dict[tuple[int, ...], Array] = {(): np.ones(len(x))}
    for count in range(1, degree + 1):
        for factors in combinations_with_replacement(range(x.shape[1]), count):
            products[factors] = products[factors[:-1]] * x[:, factors[-1]]
    return np.array(list(products.values())[1:]).T


@dataclass(frozen=True, eq=False)
class SlicedForm(Constraints, saved="sliced-form: degree centre spread mean whitening"):
    """g(x): half the squared Mahalanobis distance of the monomials of x from their mean."""

    degree: int
    centre: Array  # the monomials are those of (x - centre) / spread
    spread: Array
    mean: Array
    whitening: Array  # times its transpose, the inverse of the monomials' covariance

    def __call__(self, x: Array) -> Array:
        white = (monomials((x - self.centre) / self.spread, self.degree) - self.mean) @ self.whitening
        return 0.5 * np.einsum("ij,ij->i", white, white)[:, None]
