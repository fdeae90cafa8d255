"""Parquet files."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet, types

from entropdf.arrays import Array
from entropdf.data.cells import Kind, column_kind
from entropdf.data.files.arrow import distinct_cells, to_floats
from entropdf.data.files.numbers import NumberReader
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import BATCH_CELLS, HEAD_ROWS, Block, Request, damage_as_error, unique_names
from entropdf.data.files.words import LabelReader
from entropdf.data.labels import BOOLEANS, Labels, are_numbers
from entropdf.errors import DataError


class ParquetFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path, self._options = path, options
        self.notes: list[str] = []
        with damage_as_error("Parquet file"), self._open() as file:
            self._schema = file.schema_arrow
            self.estimated_rows: int = file.metadata.num_rows
        self.names = unique_names(self._schema.names, self.notes)

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(
            column_kind(self.words(name), self._options.missing_words)
            if _is_text(field.type)
            else _kind(field.type)
            for name, field in zip(self.names, self._schema, strict=True)
        )

    @property
    def categories(self) -> dict[str, Labels]:
        found: dict[str, Labels] = {}
        for name, field in zip(self.names, self._schema, strict=True):
            if types.is_boolean(field.type):
                found[name] = BOOLEANS
            elif types.is_dictionary(field.type) and _is_text(field.type):
                for batch in islice(self._batches([name], HEAD_ROWS), 1):
                    found[name] = tuple(batch[name].dictionary.to_pylist())
        return {name: labels for name, labels in found.items() if not are_numbers(labels)}

    def words(self, name: str) -> Sequence[str]:
        is_text = _is_text(self._schema[self.names.index(name)].type)
        sample = next(self._batches([name], HEAD_ROWS), None) if is_text else None
        return () if sample is None else _cells(sample[name])

    def head(self, names: tuple[str, ...]) -> Array:
        return next(self.blocks(Request(names, lenient=True), HEAD_ROWS), (None, np.empty((0, len(names)))))[
            1
        ]

    def blocks(self, request: Request, rows: int | None = None) -> Iterator[Block]:
        names = self.names if request.originals else request.names
        readers = [
            request.labelled.get(name)
            or NumberReader(name, self._options, None, name in request.side, request.lenient)
            for name in request.names
        ]
        before = 0
        for batch in self._batches(list(names), rows or 1 + BATCH_CELLS // len(names)):
            values = np.column_stack([_numbers(batch[reader.name], reader, before) for reader in readers])
            before += len(values)
            yield batch if request.originals else None, values

    def _open(self) -> parquet.ParquetFile:
        # With a buffer and no prefetching, Arrow holds a page at a time instead of a whole row group.
        return parquet.ParquetFile(self._path, buffer_size=2**18, pre_buffer=False)

    def _batches(self, names: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        renamed = list(self.names) != self._schema.names
        with damage_as_error("Parquet file"), self._open() as file:
            for batch in file.iter_batches(rows, columns=None if renamed else names, use_threads=False):
                yield batch.rename_columns(list(self.names)) if renamed else batch


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def _kind(kind: pa.DataType) -> Kind:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return Kind.NUMBER
    return Kind.DATE if types.is_temporal(kind) else Kind.MISSING if types.is_null(kind) else Kind.TEXT


def _cells(column: pa.Array) -> list[str]:
    with damage_as_error("Parquet file"):
        return [(cell or "").strip() for cell in column.to_pylist()]


def _numbers(column: pa.Array, reader: NumberReader | LabelReader, before: int) -> Array:
    if isinstance(reader, LabelReader):
        with damage_as_error("column of labels"):
            cells, positions = distinct_cells(column)
        return reader.read(cells, lambda k: f"Row {before + (positions == k).argmax() + 1}", True)[positions]
    if _is_text(column.type):
        return reader.read(_cells(column), lambda row: f"Row {before + row + 1}")
    if _kind(column.type) in (Kind.NUMBER, Kind.MISSING) or types.is_boolean(column.type):
        return to_floats(column)
    raise DataError(f"Column {reader.name!r} holds {column.type}, not numbers. Choose other columns.")
