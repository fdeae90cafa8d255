"""NumPy's .npy files."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from entropdf.arrays import Array
from entropdf.data.files.arrow import to_arrow
from entropdf.data.files.cell_file import Batch, CellFile
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import BATCH_CELLS, Request, check_width, damage_as_error
from entropdf.errors import DataError


class NpyFile(CellFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        array = self._map()
        fields = array.dtype.names or ()
        if array.ndim not in ((1,) if fields else (1, 2)) or any(array.dtype[name].shape for name in fields):
            raise DataError(f"The array has shape {array.shape}. Save it as (rows,) or (rows, columns).")
        if array.dtype.kind == "c":
            raise DataError("The array holds complex numbers. Save real ones.")
        check_width(width := array.shape[1] if array.ndim == 2 else 1)
        super().__init__(fields or [""] * width, options)
        self.estimated_rows = len(array)
        self.types = {name: to_arrow(column).type for name, column in self._columns(0, 0).items()}

    def batches(self, request: Request, rows: int | None = None) -> Iterator[Batch]:
        step = rows or 1 + BATCH_CELLS // len(self.names)
        for start in range(0, self.estimated_rows, step):
            columns, stop = self._columns(start, start + step), min(start + step, self.estimated_rows)
            yield {name: to_arrow(columns[name]) for name in request.names}, range(start + 1, stop + 1)

    def _map(self) -> Array:
        with damage_as_error(".npy file of numbers (Python objects are never loaded)"):
            return np.load(self._path, mmap_mode="r", allow_pickle=False)

    def _columns(self, start: int, stop: int) -> dict[str, Array]:
        rows = self._map()[start:stop]  # mapped anew each time, so that the pages already read are let go
        columns = [rows[field] for field in rows.dtype.names or ()] or np.atleast_2d(rows.T)
        return dict(zip(self.names, columns, strict=True))
