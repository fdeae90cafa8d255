"""Regression with a known residual law, for exact, censored and truncated values, with its evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.models import normal
from entropdf.models.curve import Curve
from entropdf.models.tabulate import tabulate
from entropdf.training.newton import climb

STEP = 1e-3
_STENCIL = STEP * np.array([[0, 1, -1, 0, 0, 1, -1], [0, 0, 0, 1, -1, 1, -1]])[..., None]
LEAST_LOG_SCALE = -13.0  # where the response follows exactly from the others


@dataclass(frozen=True, eq=False)
class Residual:
    name: str
    log_density: Callable[[Array], Array]
    log_cdf: Callable[[Array], Array]
    log_sf: Callable[[Array], Array]

    @cached_property
    def curve(self) -> Curve:
        return tabulate(self.log_density, np.linspace(-3, 3, 25), tolerance=3e-5)[0]

    def log_mass(self, lower: Array, upper: Array) -> Array:
        left = lower < -upper
        near = np.where(left, self.log_cdf(upper), self.log_sf(lower))
        far = np.where(left, self.log_cdf(lower), self.log_sf(upper))
        return near + np.log(-np.expm1(np.fmin(far - near, -1e-300)))

    def mirrored(self, name: str) -> Residual:
        return Residual(
            name, lambda e: self.log_density(-e), lambda e: self.log_sf(-e), lambda e: self.log_cdf(-e)
        )


def _symmetric(
    name: str, log_density: Callable[[Array], Array], log_cdf: Callable[[Array], Array]
) -> Residual:
    return Residual(name, log_density, log_cdf, lambda e: log_cdf(-e))


NORMAL = _symmetric("normal", normal.log_density, special.log_ndtr)
LOGISTIC = _symmetric("logistic", lambda e: -np.abs(e) - 2 * np.log1p(np.exp(-np.abs(e))), special.log_expit)
STUDENT = _symmetric(
    "Student's t", lambda e: np.log(0.375) - 2.5 * np.log1p(e * e / 4), lambda e: np.log(special.stdtr(4, e))
)
SMALLEST = Residual(
    "smallest-extreme-value",
    lambda e: e - np.exp(e),
    lambda e: np.where(e < -30, e, np.log(-np.expm1(-np.exp(e)))),
    lambda e: -np.exp(e),
)
LARGEST = SMALLEST.mirrored("largest-extreme-value")


@dataclass(frozen=True)
class Responses:
    """Each is an interval, if only of width 0."""

    lower: Array
    upper: Array
    weights: Array
    windows: Array | None = None  # (2, rows)

    def rows(self, which: Array | slice) -> Responses:
        windows = None if self.windows is None else self.windows[:, which]
        return Responses(self.lower[which], self.upper[which], self.weights[which], windows)

    @cached_property
    def located(self) -> Array:
        """An interval's middle, or its only end."""
        lower, upper = (np.where(np.isinf(end), np.nan, end) for end in (self.lower, self.upper))
        return np.nan_to_num(np.fmin(lower, upper) / 2 + np.fmax(lower, upper) / 2)

    def log_likelihoods(self, residual: Residual, location: Array, log_scale: Array) -> Array:
        """The last two may have leading axes."""
        gain, wide = np.exp(-log_scale), self.lower < self.upper
        result = residual.log_density((self.located - location) * gain) - log_scale
        if wide.any():
            ends = ((end[wide] - location[..., wide]) * gain[..., wide] for end in (self.lower, self.upper))
            result[..., wide] = residual.log_mass(*ends)
        if self.windows is not None:
            result -= residual.log_mass(*((end - location) * gain for end in self.windows))
        return result - np.exp(2 * (LEAST_LOG_SCALE - log_scale)) / 2


@dataclass(frozen=True)
class Problem:
    """θ holds the coefficients of the location's terms, then those of the log-scale's. Each starts with 1."""

    responses: Responses
    residual: Residual
    location: Array  # (terms, rows)
    scale: Array
    prior_mean: Array
    prior_precision: Array  # a matrix
    used: float = 0.0  # rows' worth that the location takes up, by which a plain fit's scale is too small

    def predictors(self, theta: Array) -> tuple[Array, Array]:
        return theta[: len(self.location)] @ self.location, theta[len(self.location) :] @ self.scale

    def at(self, theta: Array) -> Estimate:
        offset = theta - self.prior_mean
        fit = self.responses.log_likelihoods(self.residual, *self.predictors(theta)) @ self.responses.weights
        penalty = offset @ self.prior_precision @ offset / 2 - self.used * theta[len(self.location)]
        return Estimate(self, theta, float(np.nan_to_num(fit - penalty, nan=-1e300, posinf=-1e300)))

    @np.errstate(all="ignore")  # a step that overflows is rejected
    def solve(self, start: Array) -> Estimate:
        best = climb(self.at, self.at(start), 40, lambda _: 1e-4)
        best.step()
        return best


@dataclass(frozen=True)
class Estimate:
    problem: Problem
    theta: Array
    objective: float

    @cached_property
    def _derivatives(self) -> tuple[Array, Array, Array]:
        """The gradient, and the eigenvalues and eigenvectors of the curvature, made positive."""
        problem, (location, log_scale) = self.problem, self.problem.predictors(self.theta)
        scale, x, s = np.exp(log_scale), problem.location, problem.scale
        moved = location + _STENCIL[0] * scale, log_scale + _STENCIL[1]
        values = problem.responses.log_likelihoods(problem.residual, *moved) * problem.responses.weights
        _, right, left, up, down, both, neither = np.nan_to_num(values - values[0]).clip(-1e30, 1e30) / STEP
        by_location, by_scale = right + left, up + down
        cross = (x * ((both + neither - by_location - by_scale) / 2 / scale)) @ s.T
        second = np.block([[(x * (by_location / scale**2)) @ x.T, cross], [cross.T, (s * by_scale) @ s.T]])
        gradient = np.r_[x @ ((right - left) / 2 / scale), s @ (up - down) / 2]
        gradient[len(x)] += problem.used
        gradient -= problem.prior_precision @ (self.theta - problem.prior_mean)
        curvatures, axes = np.linalg.eigh(np.nan_to_num(problem.prior_precision - second / STEP))
        return gradient, np.maximum(np.abs(curvatures), problem.prior_precision.diagonal().min() / 10), axes

    def step(self) -> tuple[Array, float]:
        gradient, curvatures, axes = self._derivatives
        step = axes @ (gradient @ axes / curvatures)
        return step, float(gradient @ step / 2)

    @property
    def root(self) -> Array:
        """Of the posterior's covariance."""
        return self._derivatives[2] / np.sqrt(self._derivatives[1])

    @property
    def precision(self) -> Array:
        _, curvatures, axes = self._derivatives
        return axes * curvatures @ axes.T

    @property
    def freedom(self) -> float:
        """The effective number of parameters."""
        return float(max(len(self.theta) - np.sum(self.root * (self.problem.prior_precision @ self.root)), 1))

    @property
    def log_evidence(self) -> float:
        """By Laplace's approximation."""
        problem = self.problem
        occam = np.linalg.slogdet(problem.prior_precision)[1] - np.log(self._derivatives[1]).sum()
        return float(self.objective - problem.used * self.theta[len(problem.location)] + occam / 2)


def ridge_start(responses: Responses, terms: Array, precisions: Array) -> tuple[Array, float, float]:
    """Coefficients, the log-scale and the rows' worth used, with each interval taken for a value."""
    weights = responses.weights
    y = responses.located + 0.5 * np.isinf(responses.upper) - 0.5 * np.isinf(responses.lower)
    widened = terms / np.sqrt(precisions)[:, None]
    strengths, axes = np.linalg.eigh((widened * weights) @ widened.T)
    strengths, pulls, variance = strengths.clip(0), axes.T @ (widened @ (weights * y)), 0.5
    for _ in range(4):
        coefficients = axes @ (pulls / (strengths + variance)) / np.sqrt(precisions)
        used = float(np.sum(strengths / (strengths + variance)))
        variance = (weights @ (y - coefficients @ terms) ** 2 + 1e-9) / max(weights.sum() - used, 0.5)
    return coefficients, np.log(variance) / 2, used
