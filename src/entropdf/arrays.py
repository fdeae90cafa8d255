"""Array types and helpers that every layer uses."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.stats import qmc

from entropdf.dual import namespace
from entropdf.errors import FitError

type Array = NDArray[Any]
type Generator = np.random.Generator

LOG_2PI = float(np.log(2 * np.pi))
HOPELESS = 1e-6  # an acceptance rate


def logsumexp(values: Array, axis: int = 0) -> Array:
    """As SciPy's, without its per-call overhead, which dominates in inner loops."""
    xp = namespace(values)
    peak = xp.max(values, axis=axis, keepdims=True)
    peak = xp.where(xp.isfinite(peak), peak, 0.0)
    with np.errstate(divide="ignore"):
        return xp.log(xp.exp(values - peak).sum(axis=axis)) + peak.squeeze(axis)


def softmax(values: Array, axis: int = 0) -> Array:
    shares = np.exp(values - values.max(axis=axis, keepdims=True))
    return shares / shares.sum(axis=axis, keepdims=True)


def effective_size(weights: Array, counts: Array | None = None) -> float:
    """Kish's effective sample size. With `counts`, each weight is shared by that many observations."""
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / (relative @ (relative if counts is None else relative / counts)))


def covering(first: Array, last: Array, values: Array, size: int) -> Array:
    """For each of `size` cells, the sum of the values of the runs from `first` to before `last` over it."""
    return np.cumsum(np.bincount(first, values, size + 1) - np.bincount(last, values, size + 1))[:-1]


def shuffled(count: int, blocks: Array | None, rng: Generator) -> Array:
    """A random order, but for the rows of each block, which stay together."""
    order = rng.permutation(count)
    if blocks is None:
        return order
    labels, which = np.unique(blocks[order], return_inverse=True)
    return order[np.argsort(rng.permutation(len(labels))[which], kind="stable")]


def in_blocks(function: Callable[[Array], Array], rows: Array, size: int = 4096) -> Array:
    """Apply a row-wise function in blocks, so that its temporaries stay in the cache."""
    if len(rows) <= size or not isinstance(rows, np.ndarray):
        return function(rows)
    return np.concatenate([function(rows[start : start + size]) for start in range(0, len(rows), size)])


def by_rejection(
    propose: Callable[[int], tuple[Array, Array]], n: int, acceptance: float, rng: Generator
) -> Array:
    """`propose` takes how many draws are still wanted, and gives points and their log-chances."""
    kept, count = [], 0
    budget = (20 * n + 1000) / acceptance if acceptance > HOPELESS else 0  # a sound model never needs so many
    while budget > 0:
        x, log_chances = propose(n - count)
        kept.append(x[log_chances > -rng.exponential(size=len(x))])
        budget, count = budget - len(x), count + len(kept[-1])
        if count >= n:
            return np.concatenate(kept)[:n]
    raise FitError("Next to no proposal is accepted, so this model can't be sampled. Fit it again.")


def sobol_points(count: int, dim: int, rng: Generator) -> Array:
    """Scrambled Sobol' points strictly inside the unit cube. `count` is a power of two."""
    return qmc.Sobol(dim, rng=rng).random(count) + 2.0**-31
