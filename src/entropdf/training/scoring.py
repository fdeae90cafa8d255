"""Fit a small one-dimensional model to cell counts by Fisher scoring.

These models have tens of parameters, so second-order steps converge in milliseconds with nothing to
compile, and leave the curvature that model averaging and intervals need.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dposv

from entropdf.arrays import Array
from entropdf.models.parametric import Parametric
from entropdf.training.cells import Cells
from entropdf.training.newton import climb

LONGEST_STEP = 2.0  # in any one parameter
LEAST_MASS = 1e-14  # differences of a cdf resolve nothing smaller


@dataclass(frozen=True, eq=False)
class Estimate:
    model: Parametric
    theta: Array
    log_likelihood: float
    objective: float  # with the log-prior
    masses: Array  # of the cells
    log_total: float  # by which the model's masses were normalised
    scores: Array  # (parameters, cells): derivatives of the log-masses
    cells: Cells

    @cached_property
    def curvature(self) -> Array:
        total = self.cells.information(self.masses, self.scores)
        total.flat[:: len(total) + 1] += self.model.prior_precision
        return total

    @cached_property
    def covariance(self) -> Array:
        return solve(self.curvature, np.eye(len(self.theta)))

    @cached_property
    def freedom(self) -> Array:
        """For each parameter, the share of it that the data determines rather than the prior."""
        return 1 - self.covariance.diagonal() * self.model.prior_precision

    @property
    def overdispersion(self) -> float:
        """How many times more the parameters follow noise than they would with even weights (Takeuchi)."""
        if (self.cells.dispersion == 1).all():
            return 1.0
        leverages = self.masses * np.einsum("pc,pc->c", self.covariance @ self.scores, self.scores)
        return float(leverages @ self.cells.dispersion / leverages.sum()) if leverages.any() else 1.0

    @cached_property
    def residuals(self) -> Array:
        return self.cells.expected_counts(self.masses) - self.cells.due(self.masses)

    @property
    def akaike(self) -> float:
        """The log-likelihood less 2 nats for each free parameter: a quick guide for searches."""
        return float(self.log_likelihood - 2 * self.freedom.sum())

    @cached_property
    def occam(self) -> float:
        """The log-ratio of the prior's volume to the posterior's."""
        return float(np.linalg.slogdet(self.curvature)[1] - np.log(self.model.prior_precision).sum()) / 2

    def step(self) -> tuple[Array, float]:
        pull = self.model.prior_precision * (self.theta - self.model.prior_mean)
        step = solve(self.curvature, gradient := self.scores @ self.residuals - pull)
        return step / (np.abs(step) / LONGEST_STEP).max(initial=1), step @ gradient / 2


def solve(matrix: Array, right: Array) -> Array:
    _, solution, failed = dposv(matrix, right) if len(matrix) else (None, right, False)
    return np.linalg.pinv(matrix, hermitian=True) @ right if failed else solution


def evaluate(model: Parametric, theta: Array, cells: Cells) -> Estimate | None:
    """None where the parameters give no usable masses."""
    masses, derivatives = model.masses(theta, cells.edges)
    total = masses.sum()
    if not 1e-6 < total < 1e200:
        return None
    masses = np.maximum(masses, LEAST_MASS * total)
    scores = derivatives * (1 / masses)
    scores -= (derivatives.sum(1) / total)[:, None]
    if not np.abs(scores).max(initial=0) < 1e100:
        return None
    masses /= total
    log_likelihood = cells.log_likelihood(masses)
    penalty = model.prior_precision @ (theta - model.prior_mean) ** 2 / 2
    return Estimate(
        model, theta, log_likelihood, log_likelihood - penalty, masses, np.log(total), scores, cells
    )


def maximise(
    model: Parametric,
    start: Array,
    cells: Cells,
    steps: int = 30,
    rival: float = -np.inf,
    tolerance: float = 0.02,
) -> Estimate | None:
    """The posterior mode. The search ends once it shows that it won't reach the log-likelihood `rival`."""
    first = evaluate(model, start, cells)
    return first and improved(first, steps, rival, tolerance)


def improved(first: Estimate, steps: int, rival: float = -np.inf, tolerance: float = 0.02) -> Estimate:
    return climb(
        lambda theta: evaluate(first.model, theta, first.cells),
        first,
        steps,
        lambda fit: tolerance + 0.01 * max(rival - fit.log_likelihood, 0),
    )
