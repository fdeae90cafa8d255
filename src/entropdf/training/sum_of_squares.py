"""The likelihood of p = exp(-uᵀ Q u / 2) / Z over positive definite Q, which is a convex problem.

The features u are white: the sample's mean of u uᵀ is the identity, so the data enters by its size alone.
The prior is the likelihood of one more row, were u itself normal. It keeps Q positive definite, and settles
the many Q that give one density.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from entropdf.arrays import Array, logsumexp
from entropdf.training.newton import climb

NEGLIGIBLE = 1e-9  # a node with a smaller share of the mass is left out of the curvature
STAGE = 8  # the data's weight rises by this factor, since Newton's steps are short far from the solution
STEPS = 40  # in a stage
BLOCK = 1024  # nodes


@dataclass(frozen=True)
class _Form:
    theta: Array  # Q
    objective: float
    root: Array  # Q = root rootᵀ
    features: Array  # u root, at the nodes
    shares: Array
    rows: float

    @cached_property
    def basis(self) -> tuple[Array, Array, Array]:
        """Steps are root Δ rootᵀ. In these coordinates of Δ the prior's curvature is the identity."""
        i, j = np.triu_indices(len(self.root))
        return i, j, np.where(i == j, 2**0.5, 2.0)

    @cached_property
    def moments(self) -> Array:
        return (self.features.T * self.shares) @ self.features

    @cached_property
    def curvature(self) -> tuple[Array, bool]:
        (i, j, scales), kept = self.basis, np.flatnonzero(self.shares > NEGLIGIBLE)
        means, covariance = self.moments[i, j, None], np.zeros((len(i), len(i)))
        for nodes in np.array_split(kept, len(kept) // BLOCK + 1):
            features = self.features[nodes].T.copy()
            terms = (features[i] * features[j] - means) * np.sqrt(self.shares[nodes])
            covariance += terms @ terms.T
        return cho_factor(np.eye(len(i)) + self.rows / 4 * np.outer(scales, scales) * covariance)

    def step(self) -> tuple[Array, float]:
        (i, j, scales), sample = self.basis, self.root.T @ self.root
        gradient = scales / 2 * (self.rows * (self.moments - sample) + np.eye(len(sample)) - sample)[i, j]
        solution, change = cho_solve(self.curvature, gradient), np.zeros_like(sample)
        change[i, j] = solution * scales / 2
        return self.root @ (change + change.T) @ self.root.T, float(gradient @ solution) / 2


def _evaluate(features: Array, log_weights: Array, rows: float, form: Array) -> _Form | None:
    try:
        root = np.linalg.cholesky(form)
    except np.linalg.LinAlgError:
        return None
    features = features @ root
    logs = log_weights - np.einsum("ij,ij->i", features, features) / 2
    log_mass = logsumexp(logs)
    objective = np.log(root.diagonal()).sum() - (rows + 1) * form.trace() / 2 - rows * log_mass
    return _Form(form, float(objective), root, features, np.exp(logs - log_mass), rows)


def best_form(features: Array, log_weights: Array, rows: float) -> tuple[Array, float]:
    """Q, and what its freedom costs in log-evidence, by Laplace's approximation.

    `features` holds u at the nodes of an integration rule.
    """
    form = np.eye(features.shape[1])
    for weight in rows / STAGE ** np.arange(max(np.log(rows) // np.log(STAGE), 1))[::-1]:
        evaluate = partial(_evaluate, features, log_weights, weight)
        start = evaluate(form)
        assert start is not None
        best = climb(evaluate, start, STEPS, lambda point: 1e-6 if point.rows == rows else 1)
        form = best.theta
    misfit = (form.trace() - len(form)) / 2 - np.log(best.root.diagonal()).sum()
    return form, float(misfit + np.log(best.curvature[0].diagonal()).sum())


def shortfall(features: Array, log_weights: Array, rows: float, form: Array) -> float:
    """About how many nats a row the best Q on these nodes would gain on `form`."""
    point = _evaluate(features, log_weights, rows, form)
    return point.step()[1] / rows if point else np.inf
