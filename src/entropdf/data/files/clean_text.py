"""The quick way through a chunk of text that holds nothing but rows of plain numbers and labels."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from entropdf.data.cells import MISSING, Kind, kind_of
from entropdf.data.files.arrow import distinct_cells, to_floats
from entropdf.data.files.grid import Grid
from entropdf.data.files.numbers import NumberReader
from entropdf.data.files.row_filter import SUMMARY
from entropdf.data.files.separator import SPACES
from entropdf.data.files.source import Block, Request
from entropdf.errors import DataError


def read_clean(
    chunk: str, grid: Grid, separator: str, request: Request, readers: list[NumberReader], has_summaries: bool
) -> Block | None:
    """None where anything is unusual: the chunk is then read row by row, which alone decides and explains."""
    marks = {reader.mark or grid.options.decimal or grid.file_mark or "." for reader in readers}
    mark, fields, width = marks.pop() if marks else ".", grid.layout.fields, len(grid.names)
    if marks or fields < width or not separator.isascii():
        return None
    data = _single_spaced(chunk.encode()) if separator == SPACES else chunk.encode()
    columns = [str(position) for position in range(fields)]
    used = [str(grid.names.index(reader.name)) for reader in readers]
    worded = {str(grid.names.index(name)): reader for name, reader in request.labelled.items()}
    if worded and "\n\n" in chunk:  # what follows a gap may be a footer, which would pass for a label
        return None
    labels = {column: odd for column, odd in _odd_labels(grid, has_summaries).items() if column not in used}
    missing = [*MISSING, *(word for word in grid.options.missing_words if kind_of(word) is Kind.TEXT)]

    def parse(types: dict[str, pa.DataType]) -> pa.Table:
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=columns, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator or "\x1f"),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                decimal_point=mark,
                null_values=missing,
            ),
        )

    types = dict.fromkeys(used, pa.float64()) | dict.fromkeys([*labels, *worded], pa.string())
    try:
        table = parse(types | dict.fromkeys(columns[width:], pa.null()))
    except pa.ArrowInvalid:
        return None
    if '"' in chunk and (chunk.count('"') % 2 or table.num_rows != chunk.rstrip("\n").count("\n") + 1):
        return None
    for column, odd in labels.items():
        if column != "0" and "0" in types and _is_filled(table["0"]):
            continue  # no row starts in this column
        if pc.any(pc.match_substring_regex(table[column], odd)).as_py():
            return None
    numbers = {reader.name: to_floats(table[column]) for reader, column in zip(readers, used, strict=True)}
    has_gaps = worded or np.isnan(numbers[readers[0].name]).any()
    if fields > 1 and has_gaps and f"\n{separator * (fields - 1)}\n" in f"\n{chunk}\n":
        return None
    for reader, values in zip(readers, numbers.values(), strict=True):
        if reader.mark is None and mark in chunk and np.any(values > np.floor(values)):
            return None  # the first fractions settle the decimal mark
    texts = {reader: distinct_cells(table[column].combine_chunks()) for column, reader in worded.items()}
    if any(word.strip() == reader.name or '"' in word for reader in texts for word in texts[reader][0]):
        return None  # a repeated header, or a quote after a space
    for words, (cells, positions) in texts.items():
        try:
            numbers[words.name] = words.read([cell.strip() for cell in cells], str)[positions]
        except DataError:
            return None
    originals = None
    if request.originals:
        text = parse(dict.fromkeys(columns[:width], pa.string()))
        trimmed = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in text.columns]
        originals = pa.RecordBatch.from_arrays(trimmed, names=list(grid.names))
    return originals, np.column_stack([numbers[name] for name in request.names])


def _odd_labels(grid: Grid, has_summaries: bool) -> dict[str, str]:
    """For each column that may start a row, a pattern for what would make that row a total or a comment."""
    common = [SUMMARY] * has_summaries + [r"^\s*(#|%|//)"] * grid.layout.has_comments
    starts = {0, *(grid.kinds.index(kind) for kind in set(grid.kinds) - {Kind.MISSING})}
    words = {Kind.TEXT: [], Kind.DATE: [r"^\s*\pL(\D{3,}$|\D*:)"]}
    patterns = {column: common + words.get(grid.kinds[column], [r"^\s*\pL\D{3}"]) for column in starts}
    return {str(column): "|".join(odd) for column, odd in patterns.items() if odd}


def _is_filled(column: pa.ChunkedArray) -> bool:
    if column.type == pa.string():
        return bool(pc.min(pc.binary_length(pc.utf8_trim_whitespace(column))).as_py())
    return not column.null_count


def _single_spaced(data: bytes) -> bytes:
    codes = np.frombuffer(b"\n" + data.replace(b"\t", b" ") + b"\n", np.uint8)
    surplus = (codes[1:] == ord(" ")) & ((codes[:-1] == ord(" ")) | (codes[:-1] == ord("\n")))
    return codes[1:][~surplus].tobytes().replace(b" \n", b"\n")
