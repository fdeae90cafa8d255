"""The maximum mean discrepancy between samples or densities (Gretton et al., 2012)."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column
from entropdf.data.inputs import as_table, named_columns
from entropdf.density.density import Density
from entropdf.density.points import as_points
from entropdf.errors import DataError
from entropdf.progress import progress

DENSITY_POINTS = 2**14
MAX_EXACT_POINTS = 2**15
CELLS_PER_SIGMA = 256
FREQUENCIES = 512
BLOCK = 256


class Kernel(NamedTuple):
    profile: Callable[[Array], Array]  # of the squared distance, in units of σ²
    # It is a scale mixture of Gaussian kernels: this draws 1 / width from the size of a normal variable.
    sharpness: Callable[[Array], Array]


KERNELS = {
    "gaussian": Kernel(lambda squares: np.exp(-0.5 * squares), np.ones_like),
    "laplace": Kernel(lambda squares: np.exp(-np.sqrt(squares)), np.reciprocal),
    "inverse-multiquadric": Kernel(lambda squares: 1 / np.sqrt(1 + squares), np.abs),
}


def kernel_matrix(x: Array, y: Array, sigma: float, kernel: str = "gaussian") -> Array:
    """The kernel between the rows of `x`, `(n, dim)`, and those of `y`, `(m, dim)`, as `(n, m)`."""
    return _kernel(kernel, sigma).profile(cdist(x / sigma, y / sigma, "sqeuclidean"))


def mmd2(a: Any, b: Any, sigma: float = 0.5, *, kernel: str = "gaussian", rng: Any = 0) -> float:
    """The squared maximum mean discrepancy between two samples or densities.

    A sample stands for its empirical law, so this is the V-statistic: a true squared distance, never
    negative and 0 between a sample and itself. The unbiased estimator would assume that `a` and `b` are
    independent, which a fit and its training sample are not. n draws lie (1 - E k) / n from their law.

    A 1-D density is integrated over its quantiles, to within 1e-6. In several dimensions it is sampled,
    which leaves noise: some 3e-5 near 0, and a few percent of a large value. Past 32,768 points in all, the
    sum over pairs gives way to random Fourier features, which use every row and err by a few percent.

    Args:
        a, b: Each a `Density`, or `(n,)` or `(n, d)` numbers, or a frame.
        sigma: The kernel's width, in the data's units.
        kernel: With r the distance over σ, "gaussian" is exp(-r²/2), "laplace" is exp(-r), and
            "inverse-multiquadric" is 1 / sqrt(1 + r²).
        rng: Seeds the draws and the Fourier features.
    """
    chosen = _kernel(kernel, sigma)
    # A stream of its own: the user's sample may have been drawn with the same seed.
    generator = np.random.default_rng(np.random.default_rng(rng).integers(2**63))
    names = next(filter(None, map(_names, (a, b))), None)
    x, y = (_points(side, names, generator) for side in (a, b))
    if x.shape[1] != y.shape[1]:
        raise DataError(f"One side has {x.shape[1]} columns and the other {y.shape[1]}. They must match.")
    points = (np.concatenate([x, y]) - x[0]) / sigma
    weights = np.r_[np.full(len(x), 1 / len(x)), np.full(len(y), -1 / len(y))]
    if x.shape[1] == 1 and len(points) > DENSITY_POINTS // 4:
        points, weights = _binned(points[:, 0], weights)
    if len(points) <= MAX_EXACT_POINTS:
        total = _over_pairs(points, weights, kernel)
    else:
        total = _over_frequencies(points, weights, chosen, generator)
    for side, draws in ((a, x), (b, y)):
        if isinstance(side, Density) and side.dim > 1:  # take off the draws' own distance from their law
            total -= (1 - chosen.profile(((np.diff(draws, axis=0) / sigma) ** 2).sum(1)).mean()) / len(draws)
    return max(float(total), 0.0)


def _kernel(name: str, sigma: float) -> Kernel:
    if name not in KERNELS:
        raise DataError(f"There is no kernel {name!r}. Choose one of: {', '.join(KERNELS)}.")
    if not isinstance(sigma, Real) or not 0 < sigma < np.inf:
        raise DataError(f"`sigma` must be a positive number, not {sigma!r}.")
    return KERNELS[name]


def _names(side: Any) -> tuple[str, ...]:
    return side.names if isinstance(side, Density) else tuple(name for name, _ in named_columns(side) or ())


def _points(side: Any, names: tuple[str, ...] | None, rng: Generator) -> Array:
    """Equally weighted points, `(n, dim)`. Named columns are put in the order of `names`."""
    if isinstance(side, Density):
        if side.dim == 1:
            return side.ppf((np.arange(DENSITY_POINTS) + 0.5) / DENSITY_POINTS)[:, None]
        points = side.sample(DENSITY_POINTS, rng)
        return (
            points[:, list(map(side.names.index, names))] if names and {*names} == {*side.names} else points
        )
    points = (
        as_points(side, [Column(name) for name in names])[0]
        if names and _names(side)
        else as_table(side).values
    )
    if not len(points):
        raise DataError("A sample is empty, so it has no distance to anything.")
    if len(bad := np.flatnonzero(~np.isfinite(points).all(1))):
        raise DataError(f"Row {bad[0]} of a sample is missing or infinite. Leave such rows out.")
    return points


def _binned(values: Array, weights: Array) -> tuple[Array, Array]:
    """Share each weight between the two nearest points of a fine lattice."""
    cells, fractions = np.divmod(values * CELLS_PER_SIGMA, 1)
    cells, owner = np.unique(np.r_[cells, cells + 1], return_inverse=True)
    return cells[:, None] / CELLS_PER_SIGMA, np.bincount(
        owner, np.r_[weights * (1 - fractions), weights * fractions]
    )


def _over_pairs(points: Array, weights: Array, kernel: str) -> float:
    total = 0.0
    for row in range(0, len(points), BLOCK):
        for column in range(row, len(points), BLOCK):
            rows, columns = slice(row, row + BLOCK), slice(column, column + BLOCK)
            block = kernel_matrix(points[rows], points[columns], 1.0, kernel)
            total += (1 if row == column else 2) * weights[rows] @ block @ weights[columns]
    return total


def _over_frequencies(points: Array, weights: Array, kernel: Kernel, rng: Generator) -> float:
    """The mean squared difference of the characteristic functions, over the kernel's spectrum."""
    normal = special.ndtri(qmc.Sobol(points.shape[1] + 1, rng=rng).random(FREQUENCIES) + 2.0**-31).T
    frequencies = normal[1:] * kernel.sharpness(np.abs(normal[0])) / (2 * np.pi)
    difference = np.zeros((2, FREQUENCIES))
    with progress("Comparing", len(points) // BLOCK) as advance:
        for start in range(0, len(points), BLOCK):
            turns = points[start : start + BLOCK] @ frequencies
            # Once reduced to one turn, angles suit single precision, whose sines are far faster.
            angles = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
            block = weights[start : start + BLOCK].astype(np.float32)
            difference += block @ np.cos(angles), block @ np.sin(angles)
            advance()
    return float((difference**2).sum() / FREQUENCIES)
