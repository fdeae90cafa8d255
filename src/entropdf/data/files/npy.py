"""NumPy's .npy files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from entropdf.arrays import Array
from entropdf.data.cells import Kind
from entropdf.data.files.source import (
    BATCH_CELLS,
    HEAD_ROWS,
    Block,
    Request,
    check_width,
    damage_as_error,
    unique_names,
)
from entropdf.data.labels import BOOLEANS, Labels
from entropdf.errors import DataError

_KINDS = dict.fromkeys("iuf", Kind.NUMBER) | dict.fromkeys("mM", Kind.DATE)


class NpyFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.notes: list[str] = []
        array = self._map()
        fields = array.dtype.names
        if array.ndim not in ((1,) if fields else (1, 2)) or any(
            array.dtype[name].shape for name in fields or ()
        ):
            raise DataError(
                f"The array has shape {array.shape}. Save one of shape (rows,) or (rows, columns)."
            )
        check_width(width := array.shape[1] if array.ndim == 2 else 1)
        self.names = unique_names(fields or [""] * width, self.notes)
        self.kinds = tuple(
            _KINDS.get(column.dtype.kind, Kind.TEXT) for column in self._columns(0, 0).values()
        )
        self.estimated_rows = len(array) if self.names else 0

    @property
    def categories(self) -> dict[str, Labels]:
        return {name: BOOLEANS for name, column in self._columns(0, 0).items() if column.dtype == bool}

    def words(self, name: str) -> Sequence[str]:
        column = self._columns(0, HEAD_ROWS)[name]
        return column.tolist() if column.dtype.kind == "U" else ()

    def head(self, names: tuple[str, ...]) -> Array:
        return _numbers(self._columns(0, HEAD_ROWS), names)

    def blocks(self, request: Request) -> Iterator[Block]:
        step = 1 + BATCH_CELLS // len(self.names)
        for start in range(0, self.estimated_rows, step):
            columns, originals = self._columns(start, start + step), None
            if request.originals:
                from entropdf.data.files.arrow import numpy_batch

                originals = numpy_batch(columns)
            for name, reader in request.labelled.items():
                cells = columns[name].astype(str).tolist()
                columns[name] = reader.read(cells, lambda row, before=start: f"Row {before + row + 1}", True)  # type: ignore[misc]
            yield originals, _numbers(columns, request.names)

    def _map(self) -> Array:
        with damage_as_error(".npy file of numbers (Python objects are never loaded)"):
            return np.load(self._path, mmap_mode="r", allow_pickle=False)

    def _columns(self, start: int, stop: int) -> dict[str, Array]:
        rows = self._map()[start:stop]  # mapped anew each time, so that the pages already read are let go
        if rows.dtype.names:
            return {name: rows[field] for name, field in zip(self.names, rows.dtype.names, strict=True)}
        return dict(zip(self.names, rows.T if rows.ndim == 2 else [rows], strict=True))


def _numbers(columns: dict[str, Array], names: tuple[str, ...]) -> Array:
    for name in names:
        if columns[name].dtype.kind not in "iufb":
            raise DataError(f"Column {name!r} holds {columns[name].dtype}, not real numbers.")
    return np.stack([np.asarray(columns[name]) for name in names], axis=1, dtype=float, casting="unsafe")
