"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import damage_as_error
from entropdf.data.files.typed import TypedFile


class ParquetFile(TypedFile):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        with damage_as_error("Parquet file"), self._open() as file:
            self._schema, self.estimated_rows = file.schema_arrow, file.metadata.num_rows
            super().__init__(self._schema.names, options)
            stored = (self._schema.pandas_metadata or {}).get("index_columns", ())
        self.indexes = tuple(name for name in self.names if name in stored)

    def _open(self) -> parquet.ParquetFile:
        # With a buffer and no prefetching, Arrow holds a page at a time instead of a whole row group.
        return parquet.ParquetFile(self._path, buffer_size=2**18, pre_buffer=False)

    def _read(self, names: tuple[str, ...], rows: int) -> Iterator[pa.RecordBatch]:
        renamed = list(self.names) != self._schema.names
        with damage_as_error("Parquet file"), self._open() as file:
            for batch in file.iter_batches(rows, columns=None if renamed else names, use_threads=False):
                batch.validate(full=True)
                yield batch.rename_columns(list(self.names)) if renamed else batch
