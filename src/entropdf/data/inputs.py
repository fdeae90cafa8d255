"""Python objects (arrays, lists, frames, series) as tables of numbers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import pyarrow as pa
lazy from narwhals.exceptions import DuplicateError

from entropdf.arrays import Array
from entropdf.data.cells import Kind, Native, column_kind, is_dressed
from entropdf.data.files import ReadOptions
from entropdf.data.labels import (
    BOOLEANS,
    Labels,
    are_numbers,
    check_level_count,
    decoded,
    encode,
    is_blank,
    is_missing,
    side_values,
)
from entropdf.data.table import ColumnKey, Table, bookkeeping, column_index, left_out, widened
from entropdf.errors import DataError
from entropdf.limits import MAX_CELLS_IN_MEMORY
lazy from entropdf.data.files.numbers import NumberReader

_KINDS = {"c": "complex numbers", "U": "text", "S": "text", "T": "text", "M": "dates", "m": "durations"}


def default_names(dim: int) -> tuple[str, ...]:
    return ("x",) if dim == 1 else tuple(f"x{j}" for j in range(dim))


def is_dask(data: Any) -> bool:
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def as_numbers(values: Any, what: str) -> Array:
    """A float64 array, NaN where a value is missing or masked. It may share memory with `values`."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_numbers(values.data, what))
    array = _cells(values)
    if array.dtype.kind in "biuf":
        return widened(array)
    numbers = np.empty(array.shape)
    for position, cell in np.ndenumerate(array):
        if array.dtype.kind == "O" and isinstance(cell, Real | Decimal | np.bool_):
            numbers[position] = float(cell)
        elif is_missing(cell):
            numbers[position] = np.nan
        else:
            kind = _KINDS.get(np.asarray(cell).dtype.kind, f"objects of type {type(cell).__name__}")
            row = f", first in row {position[0]}" if position else ""
            raise DataError(
                f"Found {kind} in {what}{row}: {str(cell)[:40]!r}. Only real numbers can be used: "
                "convert the values, or leave them out (`columns=` picks the columns to fit)."
            )
    return numbers


def as_column(values: Any, name: str) -> tuple[Array, Labels | None]:
    """A column as numbers, with its labels if it is a category: booleans, text, or a categorical dtype."""
    what, order = f"column {name!r}", _categories(values)
    cells = _cells(values)
    if cells.dtype.kind in "OUT" and cells.ndim == 1 and not np.ma.isMaskedArray(cells):
        is_worded = not all(isinstance(level, Real) for level in order or ())
        first = next((cell for cell in cells if not is_blank(cell)), None)
        if isinstance(first, bool | np.bool_) and not is_worded:
            numbers = as_numbers(cells, what)
            return numbers, BOOLEANS if np.isin(numbers[~np.isnan(numbers)], (0, 1)).all() else None
        if isinstance(first, str) or is_worded:
            found = _distinct(cells)
            # Only a categorical dtype, such as the intervals of `pandas.cut`, has labels that are no text.
            if is_worded or (found and all(isinstance(cell, str) for cell in found)):
                check_level_count(name, len(found))
                labels = tuple(label for label in order or sorted(found) if label in found)
                return encode(cells, labels, what), tuple(map(str, labels))
    return as_numbers(cells, what), BOOLEANS if cells.dtype == bool else None if order is None else ()


def _dressed_numbers(values: Any, is_part: bool) -> tuple[Array, Array] | None:
    """Text such as "<0.5" or "12%" as a file's is read: the numbers, and which of them are limits."""
    cells = _cells(values)
    is_text = cells.dtype.kind in "OUT" and cells.ndim == 1 and not np.ma.isMaskedArray(cells)
    found = _distinct(cells) if is_text and _categories(values) is None else set()
    texts = [cell.strip() for cell in found if isinstance(cell, str)]
    if not (any(map(is_dressed, texts)) or (is_part and are_numbers(texts))):  # limits may be in other parts
        return None
    words = {cell: Native(float(cell)) if isinstance(cell, Real) else str(cell).strip() for cell in found}
    if column_kind(words.values(), frozenset()) is not Kind.NUMBER:
        return None
    try:
        numbers, beyond = NumberReader("", ReadOptions()).read([*words.values(), ""], str)
    except DataError:
        return None
    order = {cell: position for position, cell in enumerate(words)}
    positions = [order.get(cell, -1) for cell in cells.tolist()]
    return numbers[positions], np.broadcast_to(beyond, numbers.shape)[positions]


def as_side_column(values: Any, name: str) -> tuple[Array, Labels | None]:
    """Weights, flags, groups or limits: numbers, or else the codes of any number of sorted labels."""
    cells = _cells(values)
    if cells.dtype.kind not in "mM":
        with suppress(DataError):
            return as_numbers(cells, name), None
    gaps = np.ma.getmaskarray(cells).flat
    words = [None if gap or is_blank(cell) else str(cell) for cell, gap in zip(cells.flat, gaps, strict=True)]
    labels = tuple(sorted({word for word in words if word}))
    return side_values(encode(words, labels, name).reshape(cells.shape), labels)


def _distinct(cells: Array) -> set[Any]:
    try:
        return {cell for cell in set(cells.tolist()) if not is_blank(cell)}
    except TypeError:  # cells such as lists, which `as_numbers` then names
        return set()


def _categories(values: Any) -> list[Any] | None:
    """The levels that a categorical dtype lists, if any. None for other dtypes."""
    native = values.to_native() if hasattr(values, "to_native") else values
    dtype: Any = getattr(native, "dtype", getattr(native, "type", None))
    text = str(dtype).lower()
    if text.startswith("dictionary") and hasattr(native, "combine_chunks"):
        return native.combine_chunks().dictionary.to_pylist()
    if text == "category" or text.startswith("enum"):
        return list(dtype.categories)
    return [] if text.startswith(("categor", "dictionary")) else None


def _cells(values: Any) -> Array:
    """An array in which one stray word has not turned every cell into text."""
    if isinstance(values, np.ndarray):
        return values
    try:
        array = np.asarray(decoded(values))
    except ValueError:
        raise DataError("The rows of the data differ in length. Mark missing cells with NaN.") from None
    return array if array.dtype.kind in "biufO" or hasattr(values, "dtype") else np.asarray(values, object)


def named_columns(data: Any) -> list[tuple[str, Any]] | None:
    """The columns of a frame, series, dict or records, with their names. None for anything else."""
    if isinstance(data, Mapping):
        return [(str(name), values) for name, values in data.items()]
    if fields := getattr(getattr(data, "dtype", None), "names", None):
        return [(name, data[name]) for name in fields]
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return [(str(key), [row.get(key) for row in data]) for key in keys]
    if isinstance(data, np.ndarray | list | tuple | Real):
        return None
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except DuplicateError as error:
        raise DataError(f"Give each column its own name. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series) and frame.dtype != nw.Struct:
        return [("x" if frame.name in (None, "") else str(frame.name), frame)]
    if isinstance(frame, nw.DataFrame):
        return [
            (str(series.name), series.cast(nw.Float64) if series.dtype in (nw.Int128, nw.UInt128) else series)
            for series in frame.iter_columns()
        ]
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        with suppress(pa.ArrowException):  # an array of plain values has no names
            return named_columns(pa.table(data))
    return None


def pick_columns(
    names: Sequence[str],
    columns: Sequence[ColumnKey] | None,
    extra: Sequence[ColumnKey],
    given: Sequence[str],
) -> list[int]:
    """The positions of the columns to fit, with those that are given, then those of the side columns."""
    side = [column_index(names, key) for key in extra]
    chosen = [j for j in range(len(names)) if j not in side]
    chosen = chosen if columns is None else [column_index(names, key) for key in columns]
    chosen += [j for j in map(names.index, given) if j not in chosen]
    if len({*chosen, *side}) < len(chosen) + len(side):
        raise DataError("A column is named twice, among those to fit or as weights or flags.")
    return chosen + side


def as_table(
    data: Any,
    columns: Sequence[ColumnKey] | None = None,
    extra: Sequence[ColumnKey] = (),
    kinds: Any = None,
    is_part: bool = False,
    given: Sequence[ColumnKey] = (),
) -> Table:
    """The chosen columns, then the `extra` ones. `kinds` and `given` are as for `fit`."""
    if hasattr(data, "toarray"):
        raise DataError("Sparse matrices can't be fitted. Pass a dense array.")
    shape = getattr(data, "shape", None)
    if isinstance(shape, tuple) and np.prod(shape, dtype=float) > MAX_CELLS_IN_MEMORY:
        raise DataError(
            f"The data has more than {MAX_CELLS_IN_MEMORY:,} cells, the most that is fitted in memory. "
            "Save it as Parquet and pass the path, or pass a Dask frame."
        )
    if (named := named_columns(data)) is None:
        cells = _cells(data)
        if cells.ndim > 2:
            raise DataError(f"The data has shape {cells.shape}. Give it as (rows,) or (rows, columns).")
        cells = cells if cells.ndim == 2 else cells.reshape(-1, 1)
        names = default_names(cells.shape[1])
        if cells.dtype.kind in "iuf" and columns is None and not extra and not given:
            return Table(names, as_numbers(cells, "the data"), is_part=is_part)
        named = list(zip(names, cells.T, strict=True))
    every = [name for name, _ in named]
    context = tuple(every[column_index(every, key)] for key in given)
    chosen = [named[j] for j in pick_columns(every, columns, extra, context)]
    fitted, side = chosen[: len(chosen) - len(extra)], chosen[len(chosen) - len(extra) :]
    declared = kinds if isinstance(kinds, Mapping) else {}
    aside = {
        name: what
        for name, _ in fitted
        if columns is None and name not in (*declared, *context) and (what := bookkeeping(name))
    }
    fitted = [(name, values) for name, values in fitted if name not in aside]
    if not fitted and not side:
        raise DataError(" ".join(["The data is empty: it has no columns.", *left_out(aside)]))
    read, limits = [], {}
    for j, (name, values) in enumerate(fitted):
        kind = kinds if isinstance(kinds, str) else declared.get(name, declared.get(j))
        if kind != "category" and (dressed := _dressed_numbers(values, is_part)):
            values, limits[j] = dressed
        read.append(as_column(values, name))
    read += [as_side_column(values, name) for name, values in side]
    names, arrays = tuple(name for name, _ in fitted + side), [array for array, _ in read]
    if len({array.shape for array in arrays}) > 1 or arrays[0].ndim != 1:
        raise DataError("The columns must be flat and of equal length.")
    categories = {name: labels for name, (_, labels) in zip(names, read, strict=True) if labels is not None}
    beyond = None
    if any(marks.any() for marks in limits.values()):
        beyond = np.column_stack(
            [limits.get(j, np.zeros(len(arrays[0]), np.int8)) for j in range(len(names))]
        )
    return Table(names, np.column_stack(arrays), tuple(left_out(aside)), categories, is_part, beyond, context)
