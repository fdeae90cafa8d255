"""Means, covariances and entropy."""

import numpy as np

from entropdf.arrays import Array
from entropdf.density.model import Model
from entropdf.density.points import log_density, to_user
from entropdf.models.curve import Curve

# A fitted tail index is uncertain, so a moment is reported only if one this much higher exists too.
MARGIN = 1.25
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


def weighted_points(model: Model) -> tuple[Array, Array]:
    """Points and weights that integrate against the law: a Gauss rule in one dimension, else draws."""
    if not isinstance(law := model.law, Curve):
        return model._draws, np.full(len(model._draws), 1 / len(model._draws))
    halves = np.diff(law.knots)[:, None] / 2
    nodes = (law.knots[:-1, None] + halves * (1 + _NODES)).ravel()
    weights = (halves * _WEIGHTS).ravel() * np.exp(law.log_density(nodes))
    return nodes[:, None], weights / weights.sum()


def moments(model: Model) -> tuple[Array, Array, Array]:
    """The mean, the covariance and the standard deviations."""
    columns, law, (z, weights) = model.columns, model.law, weighted_points(model)
    origins, scales = np.array([(column.origin, column.scale) for column in columns]).T
    x = (to_user(columns, z) - origins) / scales if any(column.has_cells for column in columns) else z
    shapes = law.tail_shapes(z) * np.isinf(model.support).T
    with np.errstate(over="ignore", invalid="ignore"):
        mean = weights @ x
        covariance = ((x - mean).T * weights) @ (x - mean)
        endless = 2 * MARGIN * shapes.max(0) >= 1
        covariance[endless], covariance[:, endless] = np.nan, np.nan
        covariance[endless, endless] = np.inf
        mean = origins + scales * mean + np.where(MARGIN * shapes >= 1, [[-np.inf], [np.inf]], 0).sum(0)
        return mean, covariance * np.outer(scales, scales), np.sqrt(covariance.diagonal()) * scales


def entropy(model: Model) -> float:
    z, weights = weighted_points(model)
    heights = log_density(model.columns, model.law, to_user(model.columns, z))
    return -float(weights[heights > -np.inf] @ heights[heights > -np.inf])
