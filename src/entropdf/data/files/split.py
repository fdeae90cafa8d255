"""Split text into cells, and keep the number of each row's line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from entropdf.arrays import Array
from entropdf.data.cells import Kind, Row, kind_of, padded
from entropdf.data.files.arrow import to_arrow, to_bytes, to_floats
from entropdf.data.files.source import check_width
from entropdf.errors import DataError

SPACES, ONE_COLUMN = " ", ""
_STAND_IN = "\x1f"  # for no separator, or one that Arrow can't take
_BLANK = "\0\x1a" + "".join(filter(str.isspace, map(chr, range(0x3001))))


@dataclass(frozen=True)
class Piece:
    columns: list[pa.Array]  # a row of another width is cut or padded to fit them
    ragged: dict[int, list[str]]  # such rows as they are, by position
    lines: Array  # where each row starts, and then where the text goes on
    unclosed: str = ""  # a last row whose quote is still open

    def row(self, index: int) -> Row:
        cells = self.ragged.get(index) or [column[index].as_py() for column in self.columns]
        return int(self.lines[index]), cells

    def rows(self) -> Iterator[Row]:
        for index, cells in enumerate(_rows(self.columns)):
            yield int(self.lines[index]), self.ragged.get(index, cells)


def split(text: str, separator: str, width: int = 1, line: int = 1) -> Piece:
    """Whole lines, from `line` on, of which most have `width` cells."""
    delimiter = separator if separator and separator.isascii() else _STAND_IN
    data = _tidied(text.replace(separator or delimiter, delimiter), delimiter)
    has_quotes = b'"' in data  # then an empty line is added: it is the last row, unless a quote swallows it
    columns, others = _parse(data + b"\n" * has_quotes, delimiter, width, separator)
    count = len(columns[0]) + len(others) - has_quotes
    by_width: dict[int, dict[int, str]] = {}
    for other in others:
        if other.number <= count:
            by_width.setdefault(other.actual_columns, {})[other.number - 1] = other.text + "\n"
    ragged: dict[int, list[str]] = {}
    for size, texts in by_width.items():
        cells = _parse("".join(texts.values()).encode(), delimiter, size, separator)[0]
        ragged.update(zip(texts, _rows(cells), strict=True))
    if ragged:
        fitted = zip(*(padded(cells, width) for cells in ragged.values()), strict=True)
        places = np.r_[
            np.delete(np.arange(count + has_quotes), [other.number - 1 for other in others]), list(ragged)
        ]
        order = to_arrow(np.argsort(places, kind="stable"))
        pairs = zip(columns, map(to_arrow, fitted), strict=True)
        columns = [pa.concat_arrays(pair).take(order) for pair in pairs]
    piece = Piece([column[:count] for column in columns], ragged, np.arange(line, line + count + 1))
    unclosed = ""
    if has_quotes and np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")) > count:
        _count_inner_lines(piece, separator)
        unclosed = text.split("\n", piece.lines[-1] - line)[-1]
    trimmed = {index: [cell.strip(_BLANK) for cell in cells] for index, cells in ragged.items()}
    return Piece(list(map(_trimmed, piece.columns)), trimmed, piece.lines, unclosed)


def _parse(
    data: bytes, delimiter: str, width: int, separator: str
) -> tuple[list[pa.Array], list[csv.InvalidRow]]:
    """The rows of this width, as columns, and the text of the others."""
    check_width(width)
    names, others = list(map(str, range(width))), []

    def set_aside(row: csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(
            delimiter=delimiter,
            ignore_empty_lines=False,
            newlines_in_values=True,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    columns = [column.chunk(0) if len(column) else to_arrow([]) for column in table.columns]
    if not separator.isascii():
        columns = [pc.replace_substring(column, delimiter, separator) for column in columns]
    return columns, others


def _rows(columns: list[pa.Array]) -> Iterator[list[str]]:
    return map(list, zip(*(column.to_pylist() for column in columns), strict=True))


def _tidied(text: str, delimiter: str) -> bytes:
    if '"' in text and "#" in text:  # a quote in a comment opens no cell
        text = re.sub(r'(?m)^#.*".*', lambda line: line[0].replace('"', "", -(line[0].count('"') % 2)), text)
    if delimiter == SPACES:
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
    breaks = np.sum([to_floats(pc.count_substring(column, "\n")) for column in piece.columns], 0, int)
    for index, cells in piece.ragged.items():
        breaks[index] = "".join(cells).count("\n")
    piece.lines[1:] += np.cumsum(breaks)
    for line, cells in map(piece.row, np.flatnonzero(breaks).tolist()):
        inner = [text.split(separator or _STAND_IN) for cell in cells for text in cell.split("\n")[1:]]
        if any(len(row) >= len(cells) and Kind.NUMBER in map(kind_of, row) for row in inner):
            raise open_quote(line)


def open_quote(line: int) -> DataError:
    return DataError(f"Line {line} opens a quote that it does not close. Correct the line.")
