"""What lets one formula run on NumPy's arrays and on those that JAX traces."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
lazy import jax
lazy from scipy import special


def namespace(*arrays: Any) -> Any:
    """NumPy, unless one of them is JAX's."""
    for array in arrays:
        if not isinstance(array, np.ndarray | np.generic) and hasattr(array, "at"):
            return jax.numpy
    return np


def specials(xp: Any) -> Any:
    return special if xp is np else _traced_specials()


@cache
def _traced_specials() -> Any:
    own, xp = jax.scipy.special, jax.numpy

    def stdtr(dof: Any, t: Any) -> Any:
        tail = own.betainc(np.minimum(dof, 1e4) / 2, 0.5, 1 / (1 + t * t / np.minimum(dof, 1e4))) / 2
        return xp.where(dof > 1e4, own.ndtr(t), xp.where(t < 0, tail, 1 - tail))

    # The compiler would copy these long formulas into every use of their results.
    ndtri = jax.custom_jvp(lambda p: jax.lax.optimization_barrier(own.ndtri(p)))
    ndtri.defjvps(lambda dp, z, _: dp * np.sqrt(2 * np.pi) * xp.exp(z * z / 2))

    def log_ndtr(z: Any) -> Any:
        return jax.lax.optimization_barrier(own.log_ndtr(z))

    return SimpleNamespace(ndtr=own.ndtr, ndtri=jax.jit(ndtri), log_ndtr=jax.jit(log_ndtr), stdtr=stdtr)


def assigned(array: Any, index: Any, values: Any) -> Any:
    """`array[index] = values`, in place where that is possible."""
    if isinstance(array, np.ndarray):
        array[index] = values
        return array
    return array.at[index].set(values)


def amended(result: Any, flags: Any, function: Callable[..., Any], *arrays: Any) -> Any:
    """`result[flags] = function(*(array[flags] for array in arrays))`, for a branch that few values take.

    Flags are along the last axis. The function may give several results, for as many in a tuple.
    """
    several = isinstance(result, tuple)
    if not isinstance(flags, np.ndarray):
        # JAX takes the branch for all values, so the others' derivatives in it may be NaN.
        new = function(*(jax.numpy.where(flags, array, jax.lax.stop_gradient(array)) for array in arrays))
        return jax.tree.map(lambda one, old: jax.numpy.where(flags, one, old), new, result)
    if flags.any():
        index = (..., flags) if flags.ndim == 1 else flags
        new = function(*(array[index] for array in arrays))
        for old, one in zip(result, new, strict=True) if several else [(result, new)]:
            old[index] = one
    return result
