"""Split text into cells, and keep the number of each row's line."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from entropdf.arrays import Array
from entropdf.data.cells import Kind, Row, kind_of
from entropdf.data.files.arrow import to_bytes, to_floats
from entropdf.data.files.source import check_width
from entropdf.errors import DataError

SPACES, ONE_COLUMN = " ", ""
_STAND_IN = "\x1f"  # for no separator, or one that Arrow can't take
_MAX_PADDED_CELLS = 100_000_000  # every row is padded to the longest
_BLANK = "\0\x1a" + "".join(filter(str.isspace, map(chr, range(0x3001))))


@dataclass(frozen=True)
class Piece:
    columns: list[pa.Array]  # null past the end of a row
    lines: Array  # where each row starts, and then where the text goes on
    unclosed: str = ""  # a last row whose quote is still open

    def row(self, index: int) -> Row:
        cells = [column[index].as_py() for column in self.columns]
        return int(self.lines[index]), [cell for cell in cells if cell is not None]

    def rows(self) -> list[Row]:
        rows = zip(self.lines.tolist(), *(column.to_pylist() for column in self.columns), strict=False)
        return [(line, [cell for cell in cells if cell is not None]) for line, *cells in rows]


def split(text: str, separator: str, width: int = 1, line: int = 1) -> Piece:
    """Whole lines, from `line` on, as at least `width` columns."""
    delimiter = separator if separator and separator.isascii() else _STAND_IN
    data = _tidied(text.replace(separator or delimiter, delimiter), delimiter)
    has_quotes = b'"' in data  # then an empty line is added: it is the last row, unless a quote swallows it
    columns = _parse(data + b"\n" * has_quotes, delimiter, width)
    if not separator.isascii():
        columns = [pc.replace_substring(column, delimiter, separator) for column in columns]
    count, unclosed = len(columns[0]) - has_quotes, ""
    piece = Piece([column[:count] for column in columns], np.arange(line, line + count + 1))
    if has_quotes and data.count(b"\n") > count:
        _count_inner_lines(piece, separator)
        unclosed = text.split("\n", piece.lines[-1] - line)[-1]
    return Piece(list(map(_trimmed, piece.columns)), piece.lines, unclosed)


def _parse(data: bytes, delimiter: str, width: int) -> list[pa.Array]:
    check_width(width)
    longer: list[int] = []

    def measure(row: csv.InvalidRow) -> str:
        longer.append(row.actual_columns)
        return "skip"

    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(
            column_names=list(map(str, range(width))), use_threads=False, block_size=len(data) + 1
        ),
        csv.ParseOptions(
            delimiter=delimiter,
            ignore_empty_lines=False,
            newlines_in_values=b'"' in data,
            pad_short_rows=True,
            invalid_row_handler=measure,
        ),
        csv.ConvertOptions(default_column_type=pa.string(), check_utf8=False),
    )
    if not longer:
        return [column.chunk(0) for column in table.columns]
    if max(longer) * (len(table) + len(longer)) > _MAX_PADDED_CELLS:
        raise DataError(f"A line has {max(longer):,} cells, far more than the others. Remove it.")
    return _parse(data, delimiter, max(longer))


def _tidied(text: str, delimiter: str) -> bytes:
    if '"' in text and "#" in text:  # a quote in a comment opens no cell
        text = re.sub(r'(?m)^#.*".*', lambda line: line[0].replace('"', "", -(line[0].count('"') % 2)), text)
    if delimiter == SPACES:
        if "<" in text or ">" in text:  # "< 0.5" is one cell
            text = re.sub(r"(?<!\S)([<>]=?) (?=[\d.])", r"\1", text)
        codes = np.frombuffer(f"\n{text}".replace("\t", " ").replace("\xa0", " ").encode(), np.uint8)
        surplus = (codes[1:] == ord(" ")) & ((codes[:-1] == ord(" ")) | (codes[:-1] == ord("\n")))
        return codes[1:][~surplus].tobytes().replace(b" \n", b"\n")
    codes = np.frombuffer(data := text.encode(), np.uint8)
    if '"' in text and np.any((codes[1:] == ord('"')) & (codes[:-1] == ord(" "))):  # a quote after a space
        return re.sub(rb'(?<![^\n%s]) *("(?:[^"]|"")*+)' % re.escape(delimiter.encode()), rb"\1", data)
    return data


def _trimmed(column: pa.Array) -> pa.Array:
    is_bare = to_bytes(column)[2].view(np.int8).min(initial=127) > ord(" ")
    return column if is_bare else pc.utf8_trim(column, _BLANK)


def _count_inner_lines(piece: Piece, separator: str) -> None:
    """A quoted cell may hold line breaks, but not whole rows of numbers."""
    breaks = np.nansum([to_floats(pc.count_substring(column, "\n")) for column in piece.columns], axis=0)
    piece.lines[1:] += np.cumsum(breaks, dtype=int)
    for line, cells in map(piece.row, np.flatnonzero(breaks).tolist()):
        inner = [text.split(separator or _STAND_IN) for cell in cells for text in cell.split("\n")[1:]]
        if any(len(row) >= len(cells) and Kind.NUMBER in map(kind_of, row) for row in inner):
            raise open_quote(line)


def open_quote(line: int) -> DataError:
    return DataError(f"Line {line} opens a quote that it does not close. Correct the line.")
