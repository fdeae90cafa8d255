"""Between Arrow and NumPy, through buffers: `to_numpy`, `pyarrow.array` and scalars would import pandas."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from entropdf.arrays import Array
from entropdf.data.table import widened

type Cells = pa.Array | Sequence[str]  # some rows of a column


def to_floats(column: pa.Array) -> Array:
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if pa.types.is_decimal(column.type):  # a direct cast may miss the nearest float
        column = column.cast(pa.string())
    if not pa.types.is_floating(column.type):
        column = column.cast(pa.float64(), safe=False)
    validity, data = column.buffers()
    rows = slice(column.offset, column.offset + len(column))
    values = widened(np.frombuffer(data, f"f{column.type.byte_width}", rows.stop)[rows])
    if not column.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows], values, np.nan)


def to_bytes(text: pa.Array) -> tuple[Array, Array, Array]:
    """Where each cell starts and stops, and the bytes of them all."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return ends[:-1], ends[1:], np.frombuffer(data or b" ", np.uint8)


def is_digit(text: pa.Array, end: int, sign: bytes = b"0") -> Array:
    """Whether each cell starts (0) or ends (-1) with a digit, or else with the sign."""
    starts, stops, data = to_bytes(text)
    codes = data.take(np.add(stops if end else starts, end, dtype=np.intp), mode="clip")
    return ((codes - ord("0") < 10) | (codes == ord(sign))) & (starts < stops)


def distinct_cells(column: Cells) -> tuple[list[str], Array]:
    """The texts that occur, with "" for null, and each row's position among them."""
    coded = to_arrow(column).cast(pa.large_string()).dictionary_encode("encode")
    return [cell or "" for cell in coded.dictionary.to_pylist()], to_floats(coded.indices).astype(np.intp)


def to_arrow(values: Cells | Array) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if not isinstance(values, np.ndarray):
        encoded = [cell.encode(errors="backslashreplace") for cell in values]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        return pa.StringArray.from_buffers(len(values), *map(pa.py_buffer, (offsets, b"".join(encoded))))
    if values.dtype == bool:
        return to_arrow(values.astype(np.uint8)).cast(pa.bool_())
    if values.dtype.kind not in "iuf":
        return to_arrow(values.astype(str).tolist())
    values = widened(values) if values.dtype.kind == "f" else values
    values = np.ascontiguousarray(values, values.dtype.name)  # in the machine's byte order
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def numpy_batch(columns: Mapping[str, Cells | Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(to_arrow, columns.values())), names=list(columns))


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))
