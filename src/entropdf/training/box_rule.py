"""An integration rule on a box that has the box's symmetries, where the data has them too."""

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator, sobol_points

PANEL = 64  # the most nodes in one Gauss rule; a side that needs more has several
MOST_GAUSS_COLUMNS = 4


def box_rule(ends: Array, centre: Array, spread: Array, count: int, rng: Generator) -> tuple[Array, Array]:
    """About `count` nodes, a power of 2, and their log-weights for an integral over the box.

    They are spread as a Cauchy law is, so the data gets its share however wide the box.
    """
    cube, log_weights = _cube_rule(len(ends), count, rng)
    first, last = np.arctan((ends.T - centre) / spread)
    slopes = np.tan((first + last) / 2 + cube * (last - first) / 2)
    return centre + spread * slopes, log_weights + np.log(spread * (last - first) / 2 * (1 + slopes**2)).sum(
        1
    )


def _cube_rule(dim: int, count: int, rng: Generator) -> tuple[Array, Array]:
    """On [-1, 1] in each column: a product of Gauss rules, or Sobol' points and their opposites."""
    if dim > MOST_GAUSS_COLUMNS:
        half = 2 * sobol_points(count // 2, dim, rng) - 1
        return np.r_[half, -half], np.full(count, np.log(2**dim / count))
    side = round(count ** (1 / dim))
    panels = -(-side // PANEL)
    nodes, weights = special.roots_legendre(side // panels)
    nodes = (nodes + np.arange(1 - panels, panels, 2)[:, None]).ravel() / panels
    weights = np.tile(weights, panels) / panels
    index = np.indices([len(nodes)] * dim).reshape(dim, -1).T
    return nodes[index], np.log(weights)[index].sum(1)
