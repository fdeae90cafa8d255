"""Python objects (arrays, lists, frames, series) as tables of numbers."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.table import ColumnKey, Table, column_index
from entropdf.errors import DataError
from entropdf.limits import MAX_CELLS_IN_MEMORY

_KINDS = {"c": "complex numbers", "U": "text", "S": "text", "T": "text", "M": "dates", "m": "durations"}


def default_names(dim: int) -> tuple[str, ...]:
    return ("x",) if dim == 1 else tuple(f"x{j}" for j in range(dim))


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def as_numbers(values: Any, what: str) -> Array:
    """A float64 array, NaN where a value is missing or masked. It may share memory with `values`."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_numbers(values.data, what))
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"The rows of {what} differ in length. Mark missing cells with NaN.") from None
    if array.dtype.kind in "biuf":
        return array.astype(np.float64, copy=False)
    if not isinstance(values, np.ndarray) and array.dtype.kind != "O":
        array = np.asarray(values, dtype=object)  # one stray word must not turn every cell into text
    numbers = np.empty(array.shape)
    for position, cell in np.ndenumerate(array):
        if array.dtype.kind == "O" and isinstance(cell, Real | Decimal | np.bool_):
            numbers[position] = float(cell)
        elif cell is None or type(cell).__name__ == "NAType":
            numbers[position] = np.nan
        else:
            kind = _KINDS.get(np.asarray(cell).dtype.kind, f"objects of type {type(cell).__name__}")
            row = f", first in row {position[0]}" if position else ""
            raise DataError(
                f"Found {kind} in {what}{row}: {str(cell)[:40]!r}. Only real numbers can be used: "
                "convert the values, or leave them out (`columns=` picks the columns to fit)."
            )
    return numbers


def named_columns(data: Any) -> list[tuple[str, Any]] | None:
    """The columns of a frame, series, dict or record array, with their names. None for anything else."""
    if isinstance(data, Mapping):
        return [(str(name), values) for name, values in data.items()]
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, data[name]) for name in data.dtype.names]
    if isinstance(data, np.ndarray | list | tuple | Real):
        return None
    import narwhals as nw
    from narwhals.exceptions import DuplicateError

    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except DuplicateError as error:
        raise DataError(f"Give each column its own name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series):
        return [("x" if frame.name in (None, "") else str(frame.name), frame.to_numpy())]
    if isinstance(frame, nw.DataFrame):
        return [(str(series.name), series.to_numpy()) for series in frame.iter_columns()]
    return None


def pick_columns(
    names: Sequence[str], columns: Sequence[ColumnKey] | None, extra: Sequence[ColumnKey]
) -> list[int]:
    """The positions of the columns to fit, then those of the side columns."""
    side = [column_index(names, key) for key in extra]
    if columns is None:
        return [j for j in range(len(names)) if j not in side] + side
    chosen = [column_index(names, key) for key in columns]
    if len({*chosen, *side}) < len(chosen) + len(side):
        raise DataError("A column is named twice, among those to fit or as weights or flags.")
    return chosen + side


def as_table(data: Any, columns: Sequence[ColumnKey] | None = None, extra: Sequence[ColumnKey] = ()) -> Table:
    """The chosen columns, then the `extra` ones."""
    if hasattr(data, "toarray"):
        raise DataError("Sparse matrices can't be fitted. Pass a dense array.")
    shape = getattr(data, "shape", None)
    if isinstance(shape, tuple) and np.prod(shape, dtype=float) > MAX_CELLS_IN_MEMORY:
        raise DataError(
            f"The data has more than {MAX_CELLS_IN_MEMORY:,} cells, the most that is fitted in memory. "
            "Save it as Parquet and pass the path, or pass a Dask frame."
        )
    if (named := named_columns(data)) is not None:
        chosen = [named[j] for j in pick_columns([name for name, _ in named], columns, extra)]
        arrays = [as_numbers(values, f"column {name!r}") for name, values in chosen]
        if not arrays:
            raise DataError("The data is empty: it has no columns.")
        if len({array.shape for array in arrays}) > 1 or arrays[0].ndim != 1:
            raise DataError("The columns must be flat and of equal length.")
        return Table(tuple(name for name, _ in chosen), np.column_stack(arrays))
    values = as_numbers(data, "the data")
    if values.ndim > 2:
        raise DataError(f"The data has shape {values.shape}. Give it as (rows,) or (rows, columns).")
    values = values if values.ndim == 2 else values.reshape(-1, 1)
    names = default_names(values.shape[1])
    if columns is None and not extra:
        return Table(names, values)
    positions = pick_columns(names, columns, extra)
    return Table(tuple(names[j] for j in positions), values[:, positions])
