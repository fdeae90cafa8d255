"""Users' points in, model coordinates out, and back."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import FARTHEST, Column
from entropdf.data.inputs import as_numbers, default_names, named_columns
from entropdf.data.table import column_index
from entropdf.dual import namespace
from entropdf.errors import DataError
from entropdf.models.law import Law
from entropdf.parallel import in_threads

# Past a bound that was only inferred nothing is drawn, yet a new row that lies there still gets a score.
LOG_PAST_BOUND = -70.0
# Rows at a time, in one dimension and in several. With fewer, threads wait for the interpreter.
LINE_QUERY, SPACE_QUERY = 2**17, 5120


def as_points(x: Any, columns: Sequence[Column]) -> tuple[Array, tuple[int, ...]]:
    """The points as `(n, dim)`, and the shape of a result with one value for each."""
    named, names = named_columns(x), [column.name for column in columns]
    if named is not None and (len(named) > 1 or (len(names) > 1 and getattr(x, "ndim", 2) != 1)):
        found = [name for name, _ in named]
        positions = _positions(found, names)
        arrays = [
            column.numbers(named[j][1], f"column {found[j]!r}")
            for column, j in zip(columns, positions, strict=True)
        ]
        points = np.stack(np.broadcast_arrays(*arrays), axis=-1)
        return points.reshape(-1, len(names)), points.shape[:-1]
    if len(names) == 1:
        points = columns[0].numbers(x if named is None else named[0][1], "the points")
        return points.reshape(-1, 1), points.shape
    if set(names) <= set(labels := _row_labels(x)):
        x = np.asarray(x, object)[..., _positions(labels, names)]
    has_words = any(column.labels for column in columns) and getattr(x, "dtype", np.dtype("O")).kind in "OU"
    points = np.asarray(x, object) if has_words else as_numbers(x, "the points")
    if points.shape == (0,):
        return np.empty((0, len(names))), (0,)
    if points.shape[-1:] != (len(names),):
        raise DataError(
            f"The points have shape {points.shape}, but the density has {len(names)} columns. "
            f"Give them as (..., {len(names)})."
        )
    rows = points.reshape(-1, len(names))
    if has_words:
        rows = by_column(
            columns, lambda column, cells: column.numbers(cells, f"column {column.name!r}"), rows
        )
    return rows, points.shape[:-1]


def given_rows(rows: Any, columns: Sequence[Column]) -> tuple[dict[int, Any], bool] | None:
    """What a frame, a dict or one row of a frame holds of the columns, and whether that is a single row.

    A frame's other columns are ignored. None for anything that has no names.
    """
    names = [column.name for column in columns]
    if set(names) & set(labels := _row_labels(rows)) and not isinstance(rows, list):
        rows = {name: cell for name, cell in zip(labels, rows, strict=True) if name in names}
    if isinstance(rows, Mapping):
        found = {column_index(names, key): values for key, values in rows.items()}
        if len(found) < len(rows):
            raise DataError(f"Name each column once, out of: {', '.join(names)}.")
        return found, all(
            np.isscalar(one) or one is None or getattr(one, "shape", 0) == () for one in found.values()
        )
    if (named := named_columns(rows)) is None:
        return None
    if tuple(names) == default_names(len(names)):  # a frame's own labels 0, 1, ... are positions
        named = [(f"x{name}" if name.isdecimal() else name, values) for name, values in named]
    return {names.index(name): values for name, values in named if name in names}, False


def filled(found: Mapping[int, Any], columns: Sequence[Column]) -> Array:
    """Rows of all the columns, with NaN in those that were not found."""
    arrays = [columns[j].numbers(values, f"column {columns[j].name!r}") for j, values in found.items()]
    if any(array.ndim > 1 for array in arrays) or len({array.size for array in arrays} - {1}) > 1:
        raise DataError("The given columns must be single values, or flat and of equal length.")
    rows = np.stack(np.broadcast_arrays(*arrays), axis=-1).reshape(-1, len(arrays))
    x = np.full((len(rows), len(columns)), np.nan)
    x[:, list(found)] = rows
    return x


def _positions(found: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each of a density's columns is. One that was fitted without names takes any, in their order."""
    if tuple(names) == default_names(len(found)) and not set(names) & set(found):
        numbered = [str(j) for j in range(len(found))]
        names = numbered if set(numbered) == set(found) else found
    return [column_index(found, name) for name in names]


def _row_labels(x: Any) -> list[str]:
    """The names along one row of a pandas frame, a named tuple, or a list of such."""
    row = x[0] if isinstance(x, list) and x else x
    labels = getattr(row, "_fields", None) or getattr(row, "index", ())
    return [] if callable(labels) or getattr(row, "ndim", 1) != 1 else list(map(str, labels))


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
    """Finite model coordinates; a value that has a cell goes to the middle of it."""
    return by_column(columns, lambda column, values: column.middle(column.wrap(values)), x).clip(
        -FARTHEST, FARTHEST
    )


def to_user(columns: Sequence[Column], z: Array) -> Array:
    return by_column(columns, lambda column, values: column.to_user(values), z)


def placed(columns: Sequence[Column], x: Array) -> tuple[Array, Array, Array]:
    """For finite rows: the ends of their cells, and what turns a mean log-density there into the user's."""
    xp = namespace(x)
    offsets, boxes = xp.zeros(len(x)), []
    for j, column in enumerate(columns):
        values = column.wrap(x[:, j])
        if (
            xp is not np
            or column.kind != "continuous"
            or values.min() < column.low
            or values.max() > column.high
        ):
            inside = values.clip(column.low, column.high)
            with np.errstate(over="ignore"):
                past = LOG_PAST_BOUND - 2 * xp.log1p(
                    xp.minimum(abs(values - inside) / column.scale, FARTHEST)
                )
            offsets += xp.where(column.admits(values), past * (values != inside), -np.inf)
            values = inside
        start, end = column.box(values)
        end = end.clip(-FARTHEST, FARTHEST)
        boxes.append((start.clip(-FARTHEST, FARTHEST) if column.has_cells else end, end))
        widths = end - boxes[-1][0] if column.has_cells else np.zeros(1)
        offsets += xp.log(xp.where(widths > 0, widths, 1 / column.scale))
    upper = xp.stack([end for _, end in boxes]).T
    has_cells = any(column.has_cells for column in columns)
    return xp.stack([start for start, _ in boxes]).T if has_cells else upper, upper, offsets


def log_density(columns: Sequence[Column], law: Law, x: Array) -> Array:
    """The log-density in the user's units. Along a column where the value has a cell, it is its mass."""

    def block(x: Array) -> Array:
        if not np.isfinite(x).all():
            finite = np.isfinite(x).all(1)
            result = np.where(np.isnan(x).any(1), np.nan, -np.inf)
            result[finite] = block(x[finite]) if finite.any() else 0
            return result
        lower, upper, offsets = placed(columns, x)
        return offsets + law.mean_logpdf(lower, upper)

    return in_threads(block, x, LINE_QUERY if len(columns) == 1 else SPACE_QUERY) if len(x) else np.empty(0)


def log_height(columns: Sequence[Column], law: Law, x: Array) -> Array:
    """What ranks points as denser or thinner, whatever the units: a point mass counts as a narrow peak.

    Alone it outranks any density. Beside other columns it must not, or it would hide their outliers.
    """
    heights = log_density(columns, law, x)
    for column, values in zip(columns, x.T, strict=True):
        if column.kind == "continuous" and column.atoms:
            share = 1e-9 if len(columns) == 1 else 0.25 / len(column.atoms)
            heights -= np.log(share * column.scale) * column.at_atom(values)
    return heights
