"""The maximum mean discrepancy between samples or densities (Gretton et al., 2012)."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from entropdf.arrays import Array, Generator
from entropdf.data.inputs import as_table, default_names, named_columns
from entropdf.data.labels import BOOLEANS, recode
from entropdf.data.table import Table
from entropdf.density.density import Density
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
        a: A `Density`, or `(n,)` or `(n, d)` numbers, or a frame.
        b: The same.
        sigma: The kernel's width, in the data's units. Any two levels of a category lie 1 apart.
        kernel: With r the distance over σ, "gaussian" is exp(-r²/2), "laplace" is exp(-r), and
            "inverse-multiquadric" is 1 / sqrt(1 + r²).
        rng: Seeds the draws and the Fourier features.

    Examples:
        >>> entropdf.mmd2(entropdf.fit(strength), strength, sigma=50) < 0.001
        True
    """
    chosen = _kernel(kernel, sigma)
    # A stream of its own: the user's sample may have been drawn with the same seed.
    generator = np.random.default_rng(np.random.default_rng(rng).integers(2**63))
    names = next(filter(None, map(_names, (a, b))), None)
    x, y, nominal = _aligned(*(_table(side, names, generator) for side in (a, b)))
    both = np.concatenate([x, y])
    points, codes = (both - x[0])[:, ~nominal] / sigma, both[:, nominal]
    weights = np.r_[np.full(len(x), 1 / len(x)), np.full(len(y), -1 / len(y))]
    if nominal.all():
        codes, owner = np.unique(codes, axis=0, return_inverse=True)
        points, weights = points[: len(codes)], np.bincount(owner.ravel(), weights)
    elif x.shape[1] == 1 and len(points) > DENSITY_POINTS // 4:
        points, weights = _binned(points[:, 0], weights)
    if len(points) <= MAX_EXACT_POINTS:
        total = _over_pairs(points, codes, sigma, weights, chosen)
    else:
        total = _over_frequencies(points, codes, sigma, weights, chosen, generator)
    for side, draws in ((a, x), (b, y)):
        if isinstance(side, Density) and side.dim > 1:  # take off the draws' own distance from their law
            steps = np.where(nominal, np.diff(draws, axis=0) != 0, np.diff(draws, axis=0))
            total -= (1 - chosen.profile(((steps / sigma) ** 2).sum(1)).mean()) / len(draws)
    return max(float(total), 0.0)


def _kernel(name: str, sigma: float) -> Kernel:
    if name not in KERNELS:
        raise DataError(f"There is no kernel {name!r}. Choose one of: {', '.join(KERNELS)}.")
    if not isinstance(sigma, Real) or not 0 < sigma < np.inf:
        raise DataError(f"`sigma` must be a positive number, not {sigma!r}.")
    return KERNELS[name]


def _names(side: Any) -> tuple[str, ...]:
    return side.names if isinstance(side, Density) else tuple(name for name, _ in named_columns(side) or ())


def _table(side: Any, names: tuple[str, ...] | None, rng: Generator) -> Table:
    """Equally weighted points. Named columns are put in the order of `names`."""
    own = _names(side)
    if isinstance(side, Density):
        if side.dim == 1:
            points = side.ppf((np.arange(DENSITY_POINTS) + 0.5) / DENSITY_POINTS)[:, None]
        else:
            points = side.sample(DENSITY_POINTS, rng)
        order = list(map(own.index, names)) if names and {*names} == {*own} else list(range(side.dim))
        categories = {column.name: column.labels for column in side.columns if column.kind == "category"}
        return Table(tuple(own[j] for j in order), points[:, order], categories=categories)
    unnamed = names == default_names(len(own)) and not {*own} & {*(names or ())}
    table = as_table(side, names if names and own and len(own) + len(names) > 2 and not unnamed else None)
    if not len(table.values):
        raise DataError("A sample is empty, so it has no distance to anything.")
    if len(bad := np.flatnonzero(~np.isfinite(table.values).all(1))):
        raise DataError(f"Row {bad[0]} of a sample is missing or infinite. Leave such rows out.")
    return table


def _aligned(first: Table, second: Table) -> tuple[Array, Array, Array]:
    """Their values with the same codes, and which columns are categories. Numbers beside labels are codes."""
    x, y = first.values, second.values.copy()
    if x.shape[1] != y.shape[1]:
        raise DataError(f"One side has {x.shape[1]} columns and the other {y.shape[1]}. They must match.")
    nominal = np.zeros(x.shape[1], bool)
    for j, (one, other) in enumerate(zip(first.names, second.names, strict=True)):
        ours, theirs = first.categories.get(one), second.categories.get(other)
        nominal[j] = {ours, theirs} - {None, BOOLEANS} != set()  # booleans lie 1 apart as numbers too
        if ours and theirs:
            every: Any = tuple(dict.fromkeys([*ours, *theirs]))
            y[:, j] = recode(y[:, j], theirs, every)
        elif (
            (labels := ours or theirs)
            and nominal[j]
            and not np.isin([*x[:, j], *y[:, j]], range(len(labels))).all()
        ):
            raise DataError(f"Column {one!r} is a category on one side, and holds numbers on the other.")
    return x, y, nominal


def _binned(values: Array, weights: Array) -> tuple[Array, Array]:
    """Share each weight between the two nearest points of a fine lattice."""
    cells, fractions = np.divmod(values * CELLS_PER_SIGMA, 1)
    cells, owner = np.unique(np.r_[cells, cells + 1], return_inverse=True)
    return cells[:, None] / CELLS_PER_SIGMA, np.bincount(
        owner, np.r_[weights * (1 - fractions), weights * fractions]
    )


def _over_pairs(points: Array, codes: Array, sigma: float, weights: Array, kernel: Kernel) -> float:
    total = 0.0
    for row in range(0, len(points), BLOCK):
        for column in range(row, len(points), BLOCK):
            rows, columns = slice(row, row + BLOCK), slice(column, column + BLOCK)
            squares = cdist(points[rows], points[columns], "sqeuclidean")
            for levels in codes.T:
                squares += (levels[rows, None] != levels[columns]) / sigma**2
            block = kernel.profile(squares)
            total += (1 if row == column else 2) * weights[rows] @ block @ weights[columns]
    return total


def _over_frequencies(
    points: Array, codes: Array, sigma: float, weights: Array, kernel: Kernel, rng: Generator
) -> float:
    """The mean squared difference of the characteristic functions, over the kernel's spectrum."""
    normal = special.ndtri(qmc.Sobol(points.shape[1] + 1, rng=rng).random(FREQUENCIES) + 2.0**-31).T
    sharpness = kernel.sharpness(np.abs(normal[0])) / (2 * np.pi)
    frequencies = normal[1:] * sharpness
    # Each level is a corner of a simplex, and so has a frequency of its own.
    levels = [np.unique(values, return_inverse=True)[1] for values in codes.T]
    corners = [rng.normal(size=(k.max() + 1, FREQUENCIES)) * sharpness / (sigma * 2**0.5) for k in levels]
    difference = np.zeros((2, FREQUENCIES))
    with progress("Comparing", len(points) // BLOCK) as advance:
        for start in range(0, len(points), BLOCK):
            turns = points[start : start + BLOCK] @ frequencies
            for k, corner in zip(levels, corners, strict=True):
                turns += corner[k[start : start + BLOCK]]
            # Once reduced to one turn, angles suit single precision, whose sines are far faster.
            angles = (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
            block = weights[start : start + BLOCK].astype(np.float32)
            difference += block @ np.cos(angles), block @ np.sin(angles)
            advance()
    return float((difference**2).sum() / FREQUENCIES)
