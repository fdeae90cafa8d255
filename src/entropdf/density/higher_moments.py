"""Each column's moments of any order, which other libraries ask of a law."""

import numpy as np

from entropdf.arrays import Array
from entropdf.density.model import Model
from entropdf.density.moments import MARGIN, weighted_points
from entropdf.density.points import to_user


@np.errstate(over="ignore", invalid="ignore")
def moment(model: Model, order: int, centre: Array | float = 0.0, scale: Array | float = 1.0) -> Array:
    """The mean of ((x - centre) / scale) ^ order, `(dim,)`.

    Infinite where a tail is too heavy, and NaN where two such tails would cancel or the scale is infinite.
    """
    z, weights = weighted_points(model)
    heavy = order * MARGIN * model.law.tail_shapes(z) * np.isinf(model.support).T >= 1
    endless = np.where(heavy, [[(-1) ** order * np.inf], [np.inf]], 0).sum(0)
    found = np.where(heavy.any(0), endless, weights @ ((to_user(model.columns, z) - centre) / scale) ** order)
    return np.where(np.isfinite(scale), found, np.nan)
