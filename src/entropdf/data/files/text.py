"""CSV, TSV and whitespace tables."""

import io
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import BinaryIO

import charset_normalizer
import numpy as np

from entropdf.data.files.arrow import to_arrow
from entropdf.data.files.cell_file import Batch
from entropdf.data.files.grid import Grid
from entropdf.data.files.options import ReadOptions, option
from entropdf.data.files.row_filter import RowFilter
from entropdf.data.files.separator import find_separator
from entropdf.data.files.source import HEAD_ROWS, NoRowsError
from entropdf.data.files.split import open_quote, split
from entropdf.errors import DataError

CHUNK_CHARACTERS = 2_000_000
HEAD_CHARACTERS = 300_000
MAX_LINE_CHARACTERS = 4_000_000
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


class TextFile(Grid):
    def __init__(self, open_bytes: Callable[[], BinaryIO], options: ReadOptions) -> None:
        self._open_bytes = open_bytes
        guess, size = self._survey()
        self._encoding = options.encoding or guess
        lines = self._head_lines()[: HEAD_ROWS + (options.header_line or 0)]
        self._separator = find_separator(lines, options)
        if lines[0].lstrip('"').startswith("sep="):
            lines[0] = "\n"
        head = split(text := "".join(lines), self._separator)
        if head.lines[-1] <= len(lines) / 2 + 1 and head.unclosed:
            raise open_quote(head.lines[-1])
        super().__init__(head.rows(), replace(options, separator=self._separator))
        if not options.encoding and not guess.startswith("utf"):
            self.notes.append(f"Read the text as {guess}. If letters look wrong, name its encoding.")
        self.estimated_rows = round(len(self._sample) * size / len(text.encode(self._encoding)))

    def _survey(self) -> tuple[str, int]:
        """The encoding, which shows in the first bytes that are not ASCII, and the unpacked size."""
        telling, size = b"", 0
        with self._open_bytes() as stream:
            while block := stream.read(HEAD_CHARACTERS):
                size += len(block)
                telling = telling or (b"" if block.isascii() else block)
                while not telling[-1:].isascii() and (more := stream.read(4)):
                    telling += more  # not to end inside a character
        # The first that decodes: the library's test for "messy" text rejects units and numbers.
        guess = charset_normalizer.from_bytes(
            telling, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS
        ).best()
        return guess.encoding if guess else "utf_8", size

    def _chunks(self, size: int, skipped: int = 0) -> Iterator[str]:
        """Whole lines. The first chunk has about `size` characters."""
        try:
            with io.TextIOWrapper(self._open_bytes(), self._encoding) as stream:
                for _ in range(skipped):
                    stream.readline()
                while chunk := stream.read(size) + (end := stream.readline(MAX_LINE_CHARACTERS)):
                    if len(end) == MAX_LINE_CHARACTERS:
                        raise DataError(f"A line is over {len(end):,} characters long. Write one row a line.")
                    # Joined files keep their byte order marks.
                    yield chunk.replace("\ufeff", "") + "\n" * (not chunk.endswith("\n"))
                    size = CHUNK_CHARACTERS
        except LookupError:
            raise DataError(f"{self._encoding!r} is no text encoding. Try utf-8, utf-16 or cp1252.") from None
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end + 20]
            raise DataError(
                f"The text is not {self._encoding.replace('_', '-')} throughout, near {near!r}. Name its "
                f"encoding, as in {option('encoding', 'cp1252')}, or save it again as UTF-8."
            ) from None

    def _head_lines(self) -> list[str]:
        text = ""
        for chunk in self._chunks(HEAD_CHARACTERS):
            text += chunk
            if text.count("\n") > 50 or len(text) > 50 * HEAD_CHARACTERS:
                break
        if not text.strip():
            raise NoRowsError("The file is empty.")
        if len(_CONTROL.findall(start := text[:20_000])) > len(start) / 25:
            raise DataError(
                "The file is not text, xlsx, Parquet or .npy. Unpack or export it; if it is text, name its "
                f"encoding, as in {option('encoding', 'utf-16')}."
            )
        return io.StringIO(text).readlines()

    def _data(self, names: tuple[str, ...], row_filter: RowFilter) -> Iterator[Batch]:
        if not self.layout.first_rows:
            return
        line, unclosed, width = self.layout.first_rows[0][0], "", max(self.layout.fields, len(self.names))
        # The first chunk is short, as a decimal mark that is in doubt is settled cell by cell.
        for chunk in self._chunks(CHUNK_CHARACTERS // 50, line - 1):
            piece = split(unclosed + chunk, self._separator, width, line)
            line, unclosed = int(piece.lines[-1]), piece.unclosed
            if len(unclosed) > MAX_LINE_CHARACTERS:
                break
            kept = np.flatnonzero(row_filter.data_mask(piece))
            columns = {name: piece.columns[self.names.index(name)] for name in names}
            if len(kept) < len(piece.columns[0]):
                columns = {name: column.take(to_arrow(kept)) for name, column in columns.items()}
            yield columns, piece.lines[kept]
        if unclosed:
            raise open_quote(line)
