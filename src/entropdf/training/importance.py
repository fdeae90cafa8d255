"""Integrate a function of several variables by adaptive importance sampling."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, Generator, effective_size, logsumexp, sobol_points, softmax
from entropdf.models.student_mixture import StudentMixture
from entropdf.parallel import in_threads
from entropdf.training.em import fit_mixture

LogFunction = Callable[[Array], Array]
PILOT = 2**12


@dataclass(frozen=True)
class Integral:
    log_value: float
    relative_error: float  # one standard error
    points: Array
    log_weights: Array  # of the function over the proposal, at the points


def _log_weights(function: LogFunction, proposal: StudentMixture, points: Array) -> Array:
    logs = in_threads(lambda y: function(y) - proposal.logpdf(y), points, min(len(points) // 2, PILOT))
    return np.nan_to_num(logs, nan=-1e300, neginf=-1e300)


def _defensive(fitted: StudentMixture) -> StudentMixture:
    """Add wide, heavy-tailed copies, which keep the weights bounded."""
    near = replace(fitted, dof=np.full_like(fitted.dof, 10.0 + 2 * fitted.dim))
    wide = replace(fitted, shapes=fitted.shapes * (1 + 4 / fitted.dim), dof=np.full_like(fitted.dof, 3.0))
    return StudentMixture.joined([0.85, 0.15], [near, wide])


def proposal_for(points: Array, weights: Array, parts: int, rng: Generator) -> StudentMixture:
    size, dim = effective_size(weights), points.shape[1]
    kept = weights > 1e-4 * weights.mean()
    parts = int(np.clip(size / (10 * dim * (dim + 3)), 1, parts))
    return _defensive(fit_mixture(points[kept], weights[kept] * size / weights.sum(), parts, rng, steps=8))


def adapt(function: LogFunction, proposal: StudentMixture, rng: Generator) -> StudentMixture:
    """Move a proposal towards exp(`function`), in steps small enough for the weights to stay informative."""
    count = PILOT * 2 ** int(np.log2(1 + proposal.dim / 4))
    best, best_size, arrivals = proposal, 0.0, 0
    for _ in range(60):
        points = proposal.sobol(count, rng)
        log_weights = _log_weights(function, proposal, points)
        if (size := effective_size(softmax(log_weights))) > best_size:
            best, best_size = proposal, size
        arrivals += size > count / 10
        if size > 0.8 * count or arrivals == 4:
            break
        log_weights -= log_weights.max()
        low, high = -60.0, 0.0  # the logarithm of the largest power that the weights can bear
        for _ in range(20 if size < count / 10 else 0):
            middle = (low + high) / 2
            low, high = (
                (middle, high)
                if effective_size(np.exp(np.exp(middle) * log_weights)) > count / 10
                else (low, middle)
            )
        proposal = proposal_for(points, np.exp(np.exp(high) * log_weights), 12, rng)
    return best


def integrate(function: LogFunction, proposal: StudentMixture, tolerance: float, rng: Generator) -> Integral:
    """Average Sobol' replicates until the relative error is within the tolerance, or there are 128."""
    points, log_weights = [], []
    for count in range(8, 129, 8):
        cubes = [sobol_points(PILOT, proposal.dim + 2, rng) for _ in range(8)]
        points.append(in_threads(proposal.from_cube, np.concatenate(cubes), PILOT))
        log_weights.append(_log_weights(function, proposal, points[-1]))
        estimates = logsumexp(np.reshape(log_weights, (count, PILOT)), axis=1) - np.log(PILOT)
        log_value = float(logsumexp(estimates) - np.log(count))
        error = float(np.exp(estimates - log_value).std(ddof=1) / np.sqrt(count))
        if error < tolerance * min(count / 16, 1):  # a few replicates may agree by chance
            break
    return Integral(log_value, error, np.concatenate(points), np.concatenate(log_weights))
