"""Write batches of rows as Parquet, or as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy from pyarrow.parquet import ParquetWriter

from entropdf import DataError
from entropdf.atomic import atomic_path
from entropdf.text import printable

_FORMULA = r"^(\s*[-=+@])"
_NUMBER = r"^[-+]+$|^[-+]([\d., ]+([eEdD][-+]?\d+)?|(?i:inf|infinity|nan))$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def csv_name(name: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return re.sub(_FORMULA, r"'\1", printable(name))


def write_table(batches: Iterator[pa.RecordBatch], path: Path | None) -> None:
    """To standard output where there is no path."""
    suffix = path.suffix.lower() if path else ""
    if suffix in (".xlsx", ".xls", ".npy", ".json", ".gz", ".zip", ".tsv"):
        raise DataError(f"Can't write {path}: end its name in .csv or .parquet.")
    first = next(batches)
    with (
        atomic_path(path) if path else nullcontext() as scratch,
        scratch.open("wb") if scratch else nullcontext(sys.stdout.buffer) as stream,
    ):
        if suffix in (".parquet", ".pq"):
            with ParquetWriter(stream, first.schema) as writer:
                for batch in chain([first], batches):
                    writer.write_batch(_typed_like(first, batch))
        else:
            csv.writer(header := io.StringIO(), lineterminator="\n").writerow(
                map(csv_name, first.schema.names)
            )
            stream.write(header.getvalue().encode())
            for batch in chain([first], batches):
                stream.write(_csv_rows(batch))
        stream.flush()


def _typed_like(first: pa.RecordBatch, batch: pa.RecordBatch) -> pa.RecordBatch:
    """A later batch may hold a limit such as "<0.5" among numbers, or a whole number past 64 bits."""
    try:
        return batch if batch.schema == first.schema else batch.cast(first.schema)
    except pa.ArrowInvalid as error:
        raise DataError(f"A value does not fit its column's type ({error}). Write CSV instead.") from None


def _csv_rows(batch: pa.RecordBatch) -> pa.Buffer:
    cells = [_csv_cells(column, name) for column, name in zip(batch.columns, batch.schema.names, strict=True)]
    batch = pa.RecordBatch.from_arrays(cells, batch.schema.names)

    def written(quoting: str) -> pa.Buffer:
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
        pyarrow.csv.write_csv(batch, sink := pa.BufferOutputStream(), options)
        return sink.getvalue()

    try:
        return written("none")
    except pa.ArrowInvalid:  # Arrow quotes either all text or none
        return written("needed")


def _csv_cells(column: pa.Array, name: str) -> pa.Array:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), pa.nulls(len(column), column.type), column)
    if pa.types.is_integer(column.type):
        return column
    try:
        text = pc.replace_substring_regex(column.cast(pa.string()), _CONTROL, " ")
    except pa.ArrowException:
        raise DataError(f"CSV can't hold column {name!r}, of {column.type}. Use -o FILE.parquet.") from None
    is_number = pc.match_substring_regex(text, _NUMBER)
    return pc.if_else(is_number, text, pc.replace_substring_regex(text, _FORMULA, r"'\1"))
