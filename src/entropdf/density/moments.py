"""Means, covariances and entropy."""

import numpy as np

from entropdf.arrays import Array
from entropdf.density.density import Density
from entropdf.density.points import log_density, to_user
from entropdf.models.curve import Curve
from entropdf.models.law import Law

# A fitted tail index is uncertain, so a moment is reported only if one this much higher exists too.
MARGIN = 1.25
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def weighted_points(density: Density) -> tuple[Array, Array]:
    """Points and weights that integrate against the law: a Gauss rule in one dimension, else draws."""
    if not isinstance(law := density.law, Curve):
        return density._draws, np.full(len(density._draws), 1 / len(density._draws))
    halves = np.diff(law.knots)[:, None] / 2
    nodes = (law.knots[:-1, None] + halves * (1 + _NODES)).ravel()
    weights = (halves * _WEIGHTS).ravel() * np.exp(law.log_density(nodes))
    return nodes[:, None], weights / weights.sum()


def _tail_shapes(law: Law, z: Array) -> Array:
    """The Pareto shapes of the lower and upper tails, `(2, dim)`. Moments of order 1 / shape diverge."""
    if isinstance(law, Curve):
        return np.array([[tail.shape if tail else 0.0] for tail in (law.left, law.right)])
    count = len(z) // 500
    distances = np.sort(z - np.median(z, 0), axis=0)
    extremes = np.maximum([-distances[: count + 1], distances[::-1][: count + 1]], 1e-300)
    logs = np.log(extremes[:, :-1] / extremes[:, -1:])
    # Hill's estimate, on the farthest tenth too: an outlier's own bump is far away, but it is no tail.
    farthest = np.log(extremes[:, : count // 10] / extremes[:, count // 10, None])
    return np.minimum(logs.mean(1), 1.4 * farthest.mean(1))


def moments(density: Density) -> tuple[Array, Array, Array]:
    """The mean, the covariance and the standard deviations."""
    columns, law, (z, weights) = density.columns, density.law, weighted_points(density)
    origins, scales = np.array([(column.origin, column.scale) for column in columns]).T
    x = (to_user(columns, z) - origins) / scales if any(column.has_cells for column in columns) else z
    shapes = _tail_shapes(law, z) * np.isinf([column.support for column in columns]).T
    with np.errstate(over="ignore", invalid="ignore"):
        mean = weights @ x
        covariance = ((x - mean).T * weights) @ (x - mean)
        endless = 2 * MARGIN * shapes.max(0) >= 1
        covariance[endless], covariance[:, endless] = np.nan, np.nan
        covariance[endless, endless] = np.inf
        mean = origins + scales * mean + np.where(MARGIN * shapes >= 1, [[-np.inf], [np.inf]], 0).sum(0)
        return mean, covariance * np.outer(scales, scales), np.sqrt(covariance.diagonal()) * scales


def entropy(density: Density) -> float:
    z, weights = weighted_points(density)
    heights = log_density(density.columns, density.law, to_user(density.columns, z))
    return -float(weights[heights > -np.inf] @ heights[heights > -np.inf])
