"""A one-dimensional model with a vector of free parameters, θ."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from entropdf.arrays import Array

DIFFERENCE = 1e-5


class Parametric(ABC):
    name: str
    skew = 0  # 1 for a skewed family, and -1 for its mirror image
    rare = False  # whether data seldom follow it exactly
    prior_mean: Array  # of independent normal priors on θ
    prior_precision: Array

    @abstractmethod
    def log_density(self, theta: Array, x: Array) -> Array:
        """Up to the same constant as `masses`."""

    @abstractmethod
    def masses(self, theta: Array, edges: Array) -> tuple[Array, Array]:
        """The mass between neighbouring edges, and its derivatives, `(parameters, cells)`."""

    def ends(self, theta: Array) -> tuple[float, float]:
        """The edges that were inferred, past which the density is 0."""
        return -np.inf, np.inf

    def landmarks(self, theta: Array) -> Array:
        """Points that a table of the density must not step over."""
        return np.empty(0)


class Reference(Parametric):
    """A model with a closed-form cdf."""

    @abstractmethod
    def cdf(self, theta: Array, x: Array) -> Array:
        """Each parameter may be a column of values, which gives a row of results for each."""

    def masses(self, theta: Array, edges: Array) -> tuple[Array, Array]:
        cdf = np.atleast_2d(self.cdf(self.nudged(theta), edges))
        return self.differences(cdf[:, 1:] - cdf[:, :-1])

    @staticmethod
    def nudged(theta: Array) -> Array:
        """Each parameter as a column: θ itself, then θ with one parameter moved in each row."""
        return theta[:, None, None] + _nudges(len(theta))

    @staticmethod
    def differences(masses: Array) -> tuple[Array, Array]:
        return masses[0], (masses[1:] - masses[0]) / DIFFERENCE


@cache
def _nudges(count: int) -> Array:
    return DIFFERENCE * np.eye(count, count + 1, 1)[:, :, None]
