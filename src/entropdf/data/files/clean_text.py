"""The quick way through a chunk of text that holds nothing but rows of plain numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from entropdf.data.files.arrow import to_floats
from entropdf.data.files.cells import MISSING, Kind
from entropdf.data.files.grid import Grid
from entropdf.data.files.numbers import NumberReader
from entropdf.data.files.separator import SPACES
from entropdf.data.files.sieve import SUMMARY
from entropdf.data.files.source import Block, Request


def read_clean(
    chunk: str, grid: Grid, separator: str, request: Request, readers: list[NumberReader]
) -> Block | None:
    """None where anything is unusual: the chunk is then read row by row, which alone decides and explains."""
    marks = {reader.mark for reader in readers if reader.mark} or {
        grid.options.decimal or grid.file_mark or "."
    }
    mark, fields = marks.pop(), grid.layout.fields
    if marks or fields < len(grid.names) or not separator.isascii():
        return None
    data = _single_spaced(chunk.encode()) if separator == SPACES else chunk.encode()
    columns = [str(position) for position in range(fields)]
    used = [str(grid.names.index(name)) for name in request.names]
    # Labels such as "Total" stand in the first columns, and nothing may stand past the last.
    first_word = next((column for column, kind in enumerate(grid.kinds) if kind is Kind.TEXT), 0)
    first_filled = next(
        column for column, kind in enumerate((*grid.kinds, Kind.TEXT)) if kind is not Kind.MISSING
    )
    labels = {
        column
        for column in (0, first_filled, first_word)
        if column < len(grid.names) and str(column) not in used
    }
    beyond = columns[len(grid.names) :]

    def parse(types: dict[str, pa.DataType]) -> pa.Table:
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=columns, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator or "\x1f"),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                decimal_point=mark,
                null_values=list(MISSING | {word for word in grid.options.missing_words if word.isalpha()}),
            ),
        )

    try:
        types = {str(column): pa.string() for column in labels} | dict.fromkeys(beyond, pa.null())
        table = parse(types | dict.fromkeys(used, pa.float64()))
    except pa.ArrowInvalid:
        return None
    if '"' in chunk and (chunk.count('"') % 2 or table.num_rows != chunk.rstrip("\n").count("\n") + 1):
        return None
    for column in labels:
        odd = SUMMARY + (r"|^\s*(#|%|//)" if grid.layout.has_comments else "")
        odd += {Kind.TEXT: "", Kind.DATE: r"|^\D+$"}.get(grid.kinds[column], r"|^\s*[A-Za-z]{4}")
        if pc.any(pc.match_substring_regex(table[str(column)], odd)).as_py():
            return None
    values = np.column_stack([to_floats(table[column]) for column in used])
    if not table.num_rows or (fields > 1 and f"\n{separator * (fields - 1)}\n" in f"\n{chunk}\n"):
        return None
    for reader, column in zip(readers, values.T, strict=True):
        if reader.mark is None and np.any(column > np.floor(column)):
            return None  # the first fractions settle the decimal mark
    if not request.originals:
        return None, values
    text = parse(dict.fromkeys(columns[: len(grid.names)], pa.string()))
    trimmed = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in text.columns]
    return pa.RecordBatch.from_arrays(trimmed, names=list(grid.names)), values


def _single_spaced(data: bytes) -> bytes:
    codes = np.frombuffer(b"\n" + data.replace(b"\t", b" "), np.uint8)
    surplus = (codes[1:] == ord(" ")) & ((codes[:-1] == ord(" ")) | (codes[:-1] == ord("\n")))
    return codes[1:][~surplus].tobytes().replace(b" \n", b"\n")
