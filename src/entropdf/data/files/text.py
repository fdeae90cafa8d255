"""CSV, TSV and whitespace tables."""

import io
import math
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import charset_normalizer

from entropdf.data.cells import Row
from entropdf.data.files.grid import Grid
from entropdf.data.files.numbers import NumberReader
from entropdf.data.files.options import ReadOptions, option
from entropdf.data.files.row_filter import RowFilter
from entropdf.data.files.separator import SPACES, find_separator, split_lines
from entropdf.data.files.source import HEAD_ROWS, Block, NoRowsError, Request
from entropdf.errors import DataError

CHUNK_CHARACTERS = 4_000_000
ARROW_ABOVE_CHARACTERS = 200_000  # less is read sooner than Arrow is imported
HEAD_CHARACTERS = 300_000
MAX_LINE_CHARACTERS = 4_000_000
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\ufffd]")


class TextFile(Grid):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        self._encoding = options.encoding or _guess_encoding(path)
        with self._open() as stream:
            lines = self._head_lines(stream, HEAD_ROWS + (options.header_line or 0))
            self.separator = find_separator(lines, options)
            if lines[0].lstrip('"').startswith("sep="):
                lines[0] = "\n"
            head = list(self._rows(lines, stream, 1))
            is_whole = not stream.read(1)
        super().__init__(head, options, spaced=self.separator == SPACES)
        self._skipped_lines = self.layout.first_rows[0][0] - 1 if self.layout.first_rows else len(lines)
        share = 1 if is_whole else len("".join(lines).encode(self._encoding, "replace")) / path.stat().st_size
        self.estimated_rows = round(len(self._sample) / share)

    def _open(self) -> TextIO:
        try:
            return self._path.open(encoding=self._encoding, errors="replace")
        except LookupError:
            raise DataError(f"{self._encoding!r} is no text encoding. Try utf-8, utf-16 or cp1252.") from None

    @staticmethod
    def _head_lines(stream: TextIO, count: int) -> list[str]:
        lines: list[str] = []
        size = 0
        while len(lines) < count and size < HEAD_CHARACTERS * (1 if len(lines) > 50 else 50):
            if not (line := _read_line(stream)):
                break
            lines.append(line.lstrip("\ufeff") or "\n")
            size += len(line)
        text = "".join(lines)
        if not text.strip():
            raise NoRowsError("The file is empty.")
        if len(_CONTROL.findall(text)) > len(text) / 25:
            raise DataError(
                "The file is not text, xlsx, Parquet or .npy. Unpack or export it; if it is text, name its "
                f"encoding, as in {option('encoding', 'utf-16')}."
            )
        return lines

    def _rows(self, lines: list[str], stream: TextIO, first: int) -> Iterator[Row]:
        """The rows that begin in `lines`. A quoted cell may go on in the stream; `lines` then grows."""
        count, taken = len(lines), 0

        def feed() -> Iterator[str]:
            nonlocal taken
            for line in chain(islice(lines, count), iter(lambda: _read_line(stream), "")):
                taken += 1
                if taken > count:
                    lines.append(line)
                yield line

        for row in split_lines(feed(), self.separator, first):
            yield row
            if taken >= count:
                return

    def _blocks(
        self, request: Request, row_filter: RowFilter, readers: list[NumberReader]
    ) -> Iterator[Block]:
        with self._open() as stream:
            for _ in range(self._skipped_lines):
                stream.readline()
            line = self._skipped_lines + 1
            size = ARROW_ABOVE_CHARACTERS // 4  # the first chunk settles the decimal marks
            while chunk := stream.read(size) + _read_line(stream):
                size, block = CHUNK_CHARACTERS, None
                if len(chunk) > ARROW_ABOVE_CHARACTERS and row_filter.in_data:
                    from entropdf.data.files.clean_text import read_clean

                    block = read_clean(
                        chunk, self, self.separator, request, readers, row_filter.has_summaries
                    )
                if block is not None:
                    line += chunk.count("\n")
                    yield block
                    continue
                lines = io.StringIO(chunk).readlines()
                rows = self._rows(lines, stream, line)
                while some := list(islice(rows, 20_000)):
                    yield self.convert(row_filter.data_rows(some), request, readers)
                line += len(lines)


def _read_line(stream: TextIO) -> str:
    line = stream.readline(MAX_LINE_CHARACTERS)
    if len(line) == MAX_LINE_CHARACTERS:
        raise DataError(
            f"A line is over {MAX_LINE_CHARACTERS:,} characters long. A table has one observation a line."
        )
    return line


def _guess_encoding(path: Path) -> str:
    with path.open("rb") as stream:
        start = stream.read(HEAD_CHARACTERS)
        while not start[-1:].isascii() and (more := stream.read(4)):  # not to end inside a character
            start += more
    # The first that decodes: the library's test for "messy" text rejects units and numbers.
    guess = charset_normalizer.from_bytes(
        start, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS
    ).best()
    return guess.encoding if guess else "utf_8"
