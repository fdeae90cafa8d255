"""Users' points in, model coordinates out, and back."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import FARTHEST, GAP, Column
from entropdf.data.inputs import as_numbers, default_names, named_columns
from entropdf.data.table import column_index
from entropdf.errors import DataError
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.parallel import in_threads

GAP_NODES = 32
_GOLDEN = (np.sqrt(5) - 1) / 2


def as_points(x: Any, names: Sequence[str]) -> tuple[Array, tuple[int, ...]]:
    """The points as `(n, dim)`, and the shape of a result with one value for each."""
    named = named_columns(x)
    if named is not None and (len(named) > 1 or len(names) > 1) and getattr(x, "ndim", 2) != 1:
        found = [name for name, _ in named]
        unnamed = tuple(names) == default_names(len(found)) and not set(names) & set(found)
        positions = range(len(found)) if unnamed else [column_index(found, name) for name in names]
        arrays = [as_numbers(named[j][1], f"column {found[j]!r}") for j in positions]
        points = np.stack(np.broadcast_arrays(*arrays), axis=-1)
        return points.reshape(-1, len(names)), points.shape[:-1]
    if len(names) == 1:
        points = as_numbers(x if named is None else named[0][1], "the points")
        return points.reshape(-1, 1), points.shape
    if named is not None and set(names) <= set(labels := list(map(str, getattr(x, "index", ())))):
        x = named[0][1][[labels.index(name) for name in names]]  # one row of a pandas frame
    points = as_numbers(x, "the points")
    if points.shape == (0,):
        return np.empty((0, len(names))), (0,)
    if points.shape[-1:] != (len(names),):
        raise DataError(
            f"The points have shape {points.shape}, but the density has {len(names)} columns. "
            f"Give them as (..., {len(names)})."
        )
    return points.reshape(-1, len(names)), points.shape[:-1]


def over_partitions(function: Callable[[Any], Array], x: Any, dim: int) -> Any:
    """A row-wise function of a Dask frame or array, as a Dask array."""
    if not hasattr(x, "chunks"):
        return x.map_partitions(function, meta=np.empty(0))
    if dim == 1:
        return x.map_blocks(function, dtype=float)
    return x.rechunk({-1: -1}).map_blocks(function, drop_axis=x.ndim - 1, meta=np.empty((0,) * (x.ndim - 1)))


def by_column(columns: Sequence[Column], convert: Callable[[Column, Array], Array], points: Array) -> Array:
    result = np.empty(points.shape)
    for j, column in enumerate(columns):
        result[:, j] = convert(column, points[:, j])
    return result


def to_model(columns: Sequence[Column], x: Array) -> Array:
    """Finite model coordinates; a point mass goes to the middle of its gap."""

    def convert(column: Column, values: Array) -> Array:
        z = column.to_model(column.wrap(values))
        if column.atoms:
            z -= GAP / 2 * column.at_atom(values)
        return np.minimum(np.maximum(z, -FARTHEST), FARTHEST)

    return by_column(columns, convert, x)


def to_user(columns: Sequence[Column], z: Array) -> Array:
    return by_column(columns, Column.to_user, z)


def log_density(columns: Sequence[Column], law: Law, x: Array) -> Array:
    """The log-density in the user's units. Along a point mass's column it is a probability."""
    log_scale = sum(np.log(column.scale) for column in columns)

    def block(x: Array) -> Array:
        if not np.isfinite(x).all():
            finite = np.isfinite(x).all(1)
            result = np.where(np.isnan(x).any(1), np.nan, -np.inf)
            result[finite] = block(x[finite]) if finite.any() else 0
            return result
        z = to_model(columns, x)
        result = law.logpdf(z) - log_scale
        for j, column in enumerate(columns):
            if not column.periodic and (column.low > -np.inf or column.high < np.inf):
                result[(x[:, j] < column.low) | (x[:, j] > column.high)] = -np.inf
        if any(column.atoms for column in columns):
            on_atom = by_column(columns, Column.at_atom, x)
            if (rows := on_atom.any(1)).any():
                widths = np.log([GAP * column.scale for column in columns])
                result[rows] = _gap_average(law, z[rows], on_atom[rows]) + on_atom[rows] @ widths - log_scale
        return result

    return in_threads(block, x, 32768 if len(columns) == 1 else 2560) if len(x) else np.empty(0)


def _gap_average(law: Law, z: Array, on_atom: Array) -> Array:
    """The log of the law's mean over the gaps that each row sits in, by a lattice rule."""
    if isinstance(law, Curve):
        return np.log(np.maximum(law.cdf(z[:, 0] + GAP / 2) - law.cdf(z[:, 0] - GAP / 2), 1e-300) / GAP)
    stride = 2 * np.round(GAP_NODES / 2 * (_GOLDEN * np.maximum(np.cumsum(on_atom, 1) - 1, 0) % 1)) + 1
    total = np.full(len(z), -np.inf)
    for node in range(GAP_NODES):
        offsets = (node * stride % GAP_NODES + 0.5) / GAP_NODES - 0.5
        total = np.logaddexp(total, law.logpdf(z + GAP * on_atom * offsets))
    return total - np.log(GAP_NODES)
