"""A table of any format: what its columns hold, and their cells as numbers and codes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from entropdf.arrays import Array
from entropdf.data.cells import MISSING, TRUTHS, Kind, column_kind
from entropdf.data.files.arrow import Cells, distinct_cells, is_number, is_text, numpy_batch
from entropdf.data.files.numbers import NumberReader
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import HEAD_ROWS, Block, Request, damage_as_error, unique_names
from entropdf.data.labels import BOOLEANS, Labels, are_numbers

Batch = tuple[dict[str, Cells], Sequence[int] | Array]  # columns, and the number of each row


def runs(sizes: Sequence[float], least: float) -> Iterator[tuple[slice, int]]:
    """Runs of neighbours whose sizes add up to `least`, but for the last, each with that sum."""
    start, total = 0, 0.0
    for end, size in enumerate(sizes, 1):
        if (total := total + size) >= least or (total and end == len(sizes)):
            yield slice(start, end), round(total)
            start, total = end, 0


class CellFile:
    """A format adds `estimated_rows` and `batches`."""

    estimated_rows: int
    unit = "Row"
    types: Mapping[str, pa.DataType] = {}  # none where every cell is text
    indexes: Sequence[str] = ()  # the columns that hold a frame's row labels
    constants: Mapping[str, str] = {}  # further columns, which its folder gives
    file_mark: str | None = None  # the decimal mark that its columns agree on

    def __init__(self, names: Sequence[str], options: ReadOptions) -> None:
        self.options = options
        self.notes: list[str] = []  # a full pass may add to them
        self.names = unique_names(names, self.notes)

    def batches(self, request: Request, rows: int | None = None) -> Iterator[Batch]:
        raise NotImplementedError

    def split(self, rows: int) -> Sequence[CellFile]:
        """Into runs of about so many rows, as far as the format allows."""
        return [self]

    def first(self, names: tuple[str, ...]) -> dict[str, Cells]:
        heads = (columns for columns, _ in self.batches(Request(names), HEAD_ROWS))
        return next(heads, dict.fromkeys(names, ())) if names else {}

    def words(self, name: str) -> Sequence[str]:
        """The first cells of a column, unless it is stored as something other than text."""
        cells = self.first((name,))[name] if is_text(self.types.get(name, pa.string())) else []
        return [(cell or "").strip() for cell in cells.to_pylist()] if isinstance(cells, pa.Array) else cells

    def head(self, names: tuple[str, ...]) -> dict[str, Array]:
        """The finite numbers among the first cells of some columns."""
        reader = partial(NumberReader, options=self.options, file_mark=self.file_mark, lenient=True)
        heads = {name: reader(name).read(cells, str)[0] for name, cells in self.first(names).items()}
        return {name: values[np.isfinite(values)] for name, values in heads.items()}

    def kind(self, name: str) -> Kind:
        if is_text(stored := self.types.get(name, pa.string())):
            return column_kind(self.words(name), self.options.missing_words)
        if is_number(stored) or stored == pa.null():
            return Kind.NUMBER
        return Kind.DATE if pa.types.is_temporal(stored) else Kind.TEXT

    def levels(self, name: str) -> Labels | None:
        """The labels that a column's type lists, if it makes the column a category."""
        if name not in self.types:
            cells = set(self.words(name)) - MISSING - self.options.missing_words
            return BOOLEANS if cells and all(cell.casefold() in TRUTHS for cell in cells) else None
        if pa.types.is_dictionary(self.types[name]) and self.words(name):
            labels = tuple(self.first((name,))[name].dictionary.to_pylist())  # type: ignore[union-attr]
            return None if are_numbers(labels) else labels
        return BOOLEANS if self.types[name] == pa.bool_() else None

    def blocks(self, request: Request) -> Iterator[Block]:
        readers = {
            name: NumberReader(name, self.options, self.file_mark, name in request.side, request.lenient)
            for name in request.names
            if name not in request.labelled
        }
        own = tuple(name for name in request.names if name in self.names) or self.names[:1]
        for columns, lines in self.batches(request._replace(names=self.names if request.originals else own)):
            values = np.empty((len(lines), len(request.names)), order="F")
            beyond, place = np.zeros_like(values, np.int8), partial(self._place, lines)
            for j, name in enumerate(request.names):
                column = columns[name] if name in columns else [self.constants[name]]
                if name in readers:
                    values[:, j], beyond[:, j] = readers[name].read(column, place)
                    continue
                with damage_as_error("column of labels"):
                    cells, positions = distinct_cells(column)
                values[:, j] = request.labelled[name].read(cells, positions, place, name in self.types)
            if request.originals:
                columns |= {name: [key] * len(lines) for name, key in self.constants.items()}
            if len(lines):
                yield Block(values, beyond, numpy_batch(columns) if request.originals else None)
        self.notes += [reader.note for reader in readers.values() if reader.note]
        if commas := [name for name, reader in readers.items() if reader.mark == ","]:
            self.notes.append(f"Read a comma as the decimal mark in {', '.join(map(repr, commas))}.")
        if counts := [f"{reader.coded:,} in {name!r}" for name, reader in readers.items() if reader.coded]:
            self.notes.append(f"Cells with a code for 'missing': {', '.join(counts)}.")

    def _place(self, lines: Sequence[int] | Array, row: int) -> str:
        return f"{self.unit} {lines[row]}"
