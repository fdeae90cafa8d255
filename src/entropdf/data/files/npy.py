"""NumPy's .npy files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from entropdf.arrays import Array
from entropdf.data.files.arrow import numpy_batch
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import check_width, damage_as_error
from entropdf.data.files.typed import TypedFile
from entropdf.errors import DataError


class NpyFile(TypedFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        array = self._map()
        fields = array.dtype.names or ()
        if array.ndim not in ((1,) if fields else (1, 2)) or any(array.dtype[name].shape for name in fields):
            raise DataError(
                f"The array has shape {array.shape}. Save one of shape (rows,) or (rows, columns)."
            )
        if array.dtype.kind == "c":
            raise DataError("The array holds complex numbers. Save real ones.")
        check_width(width := array.shape[1] if array.ndim == 2 else 1)
        super().__init__(fields or [""] * width, options)
        self.estimated_rows = len(array)
        self._schema = self._rows(self.names, 0, 0).schema

    def _read(self, names: tuple[str, ...], rows: int) -> Iterator[pa.RecordBatch]:
        return (self._rows(names, start, start + rows) for start in range(0, self.estimated_rows, rows))

    def _map(self) -> Array:
        with damage_as_error(".npy file of numbers (Python objects are never loaded)"):
            return np.load(self._path, mmap_mode="r", allow_pickle=False)

    def _rows(self, names: tuple[str, ...], start: int, stop: int) -> pa.RecordBatch:
        rows = self._map()[start:stop]  # mapped anew each time, so that the pages already read are let go
        columns = [rows[field] for field in rows.dtype.names or ()] or np.atleast_2d(rows.T)
        named = dict(zip(self.names, columns, strict=True))
        return numpy_batch({name: named[name] for name in names})
