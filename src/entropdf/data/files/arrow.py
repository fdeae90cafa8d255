"""Between Arrow and NumPy, through buffers: `to_numpy` and `pyarrow.array` would import pandas."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from entropdf.arrays import Array


def to_floats(column: pa.Array | pa.ChunkedArray) -> Array:
    if isinstance(column, pa.ChunkedArray):
        return np.concatenate([np.empty(0), *map(to_floats, column.chunks)])
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if column.type != pa.float64():
        column = column.cast(pa.float64(), safe=False)
    validity, data = column.buffers()
    rows = slice(column.offset, column.offset + len(column))
    values = np.frombuffer(data, np.float64, rows.stop)[rows]
    if column.null_count:
        return np.where(
            np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows], values, np.nan
        )
    return values


def distinct_cells(column: pa.Array) -> tuple[list[str], Array]:
    """The texts that occur, with "" for null, and each row's position among them."""
    coded = column.cast(pa.large_string()).dictionary_encode("encode")
    return [cell or "" for cell in coded.dictionary.to_pylist()], to_floats(coded.indices).astype(np.intp)


def _from_numpy(values: Array) -> pa.Array:
    if values.dtype == bool:
        return _from_numpy(values.astype(np.uint8)).cast(pa.bool_())
    if values.dtype.kind not in "iuf":
        return _from_text(values.astype(str).tolist())
    values = np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else values.dtype.name)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def numpy_batch(columns: Mapping[str, Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(
        [_from_numpy(values) for values in columns.values()], names=list(columns)
    )


def text_batch(columns: Mapping[str, Sequence[str]]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([_from_text(cells) for cells in columns.values()], names=list(columns))


def _from_text(cells: Sequence[str]) -> pa.Array:
    encoded = [cell.encode(errors="replace") for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))
