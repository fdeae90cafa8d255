"""Parquet files."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path

from pyarrow import parquet

from entropdf.data.files.cell_file import Batch, CellFile, runs
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import BATCH_CELLS, Request, damage_as_error


class ParquetFile(CellFile):
    _groups: range | None = None  # the row groups that are read, if not all

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        with damage_as_error("Parquet file"), self._open() as file:
            schema, self.estimated_rows = file.schema_arrow, file.metadata.num_rows
            super().__init__(schema.names, options)
            self.indexes = (schema.pandas_metadata or {}).get("index_columns", ())
        self.types = dict(zip(self.names, schema.types, strict=True))
        self._is_renamed = list(self.names) != schema.names

    def _open(self) -> parquet.ParquetFile:
        # With a buffer and no prefetching, Arrow holds a page at a time instead of a whole row group.
        return parquet.ParquetFile(self._path, buffer_size=2**18, pre_buffer=False)

    def split(self, rows: int) -> list[CellFile]:
        with self._open() as file:
            sizes = [file.metadata.row_group(k).num_rows for k in range(file.num_row_groups)]
        pieces: list[CellFile] = []
        for run, count in runs(sizes, rows):
            pieces.append(piece := copy(self))
            piece._groups, piece.estimated_rows = range(len(sizes))[run], count
        return pieces

    def batches(self, request: Request, rows: int | None = None) -> Iterator[Batch]:
        names, start = self.names if self._is_renamed else request.names, 1
        rows, stored = rows or 1 + BATCH_CELLS // len(names), None if self._is_renamed else names
        with damage_as_error("Parquet file"), self._open() as file:
            for batch in file.iter_batches(rows, self._groups, columns=stored, use_threads=False):
                batch.validate(full=True)
                batch = batch.rename_columns(names) if self._is_renamed else batch
                yield {name: batch[name] for name in request.names}, range(start, start := start + len(batch))
