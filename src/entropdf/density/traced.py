"""A density's own formulas, traced by JAX: for its users, and for exact gradients."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from entropdf.arrays import Array
from entropdf.density.model import Model
from entropdf.density.points import placed
from entropdf.errors import DataError

BLOCKS = 16, 1024  # rows at a time, so that few programs are compiled


def _log_density(model: Model, x: Any) -> Any:
    finite = jnp.isfinite(x)
    lower, upper, offsets = placed(model.columns, jnp.where(finite, x, 0))
    heights = jnp.where(finite.all(1), offsets + model.law.mean_logpdf(lower, upper), -np.inf)
    return jnp.where(jnp.isnan(x).any(1), np.nan, heights)


def _with_slopes(model: Model, x: Any) -> tuple[Any, Any]:
    heights, pull_back = jax.vjp(lambda rows: _log_density(model, rows), x)
    (slopes,) = pull_back(jnp.ones_like(heights))
    low, high = np.where(
        [column.periodic for column in model.columns], [[-np.inf], [np.inf]], model.support.T
    )
    inside = ((x >= low) & (x <= high)).all(1) & jnp.isfinite(heights)
    return heights, jnp.where(
        inside[:, None] & jnp.isfinite(slopes), slopes, jnp.where(jnp.isnan(heights), np.nan, 0)[:, None]
    )


def to_jax(model: Model) -> Callable[[Any], Any]:
    """It computes in double precision, whatever JAX's setting, and answers in its argument's precision."""

    def in_double(function: Callable[[Model, Any], Any]) -> Callable[[Any], Any]:
        def run(x: Any) -> Any:
            with jax.enable_x64():
                return jax.tree.map(lambda leaf: leaf.astype(x.dtype), function(model, x.astype(float)))

        by_rows = jax.custom_batching.custom_vmap(jax.jit(run))

        @by_rows.def_vmap
        def _(size: int, batched: Any, x: Any) -> tuple[Any, Any]:
            """JAX's own rule would redo the products outside `enable_x64`, in single precision."""
            flat = by_rows(x.reshape(-1, model.dim))
            found = jax.tree.map(lambda leaf: leaf.reshape(x.shape[:2] + leaf.shape[1:]), flat)
            return found, jax.tree.map(lambda _: True, found)

        return by_rows

    at_rows, with_slopes = jax.custom_jvp(in_double(_log_density)), jax.custom_jvp(in_double(_with_slopes))

    @with_slopes.defjvp
    def _(primals: Any, tangents: Any) -> Any:
        raise NotImplementedError("A density has first derivatives only, since its curves are tables.")

    @at_rows.defjvp
    def _(primals: tuple[Any], tangents: tuple[Any]) -> tuple[Any, Any]:
        heights, slopes = with_slopes(*primals)
        return heights, (slopes * tangents[0]).sum(1)

    def logpdf(x: Any) -> Any:
        x = jnp.asarray(x)
        if model.dim > 1 and x.shape[-1:] != (model.dim,):
            raise DataError(f"The points have shape {x.shape}. Give them as (..., {model.dim}).")
        x = x if jnp.issubdtype(x.dtype, jnp.floating) else x.astype(float)
        return at_rows(x.reshape(-1, model.dim)).reshape(x.shape[: -1 if model.dim > 1 else None])

    return logpdf


def gradient_of(model: Model) -> Callable[[Array], Array]:
    compiled = jax.jit(lambda x: _with_slopes(model, x)[1])

    def gradient(x: Array) -> Array:
        size = BLOCKS[len(x) > BLOCKS[0]]
        blocks = np.pad(x, ((0, -len(x) % size), (0, 0))).reshape(-1, size, model.dim)
        with jax.enable_x64():
            return np.concatenate([x[:0], *map(compiled, blocks)])[: len(x)]

    return gradient
