"""Rows of text cells, from a text file or a sheet, as a table of numbers."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from entropdf.arrays import Array
from entropdf.data.cells import MISSING, TRUTHS, Kind, Row, proven_mark
from entropdf.data.files.layout import find_layout
from entropdf.data.files.numbers import NumberReader
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.row_filter import RowFilter, without_bare_total
from entropdf.data.files.source import Block, Request, unique_names
from entropdf.data.files.words import LabelReader
from entropdf.data.labels import BOOLEANS, Labels


class Grid:
    """The part of a source that text files and sheets share. They add `_blocks` and `estimated_rows`."""

    unit = "Line"
    estimated_rows: int

    def __init__(self, head: Sequence[Row], options: ReadOptions, spaced: bool = False) -> None:
        self.options = options
        self.layout = layout = find_layout(head, options, spaced)
        self.notes: list[str] = []
        skipped = [line for line, cells in layout.above if any(cells) and line != layout.header]
        if not layout.header:
            self.notes.append("Found no names: the first row of numbers is data.")
        if skipped:
            names = f"; the names are on {self.unit.lower()} {layout.header}" if layout.header else ""
            count = f"{len(skipped)} {self.unit.lower()}{'s' * (len(skipped) > 1)}"
            self.notes.append(f"Skipped {count} of titles, units or comments above the data{names}.")
        self.names = unique_names(layout.names, self.notes)
        self.kinds = tuple(layout.kinds)
        self._sample = self._row_filter(lenient=True).data_rows(layout.first_rows)
        numeric = [column for column, kind in enumerate(self.kinds) if kind is Kind.NUMBER]
        marks = {proven_mark(cells[column] for _, cells in self._sample[:300]) for column in numeric} - {None}
        self.file_mark = marks.pop() if len(marks) == 1 else None

    @property
    def categories(self) -> dict[str, Labels]:
        texts = [name for name, kind in zip(self.names, self.kinds, strict=True) if kind is Kind.TEXT]
        blank = MISSING | self.options.missing_words
        found = {name: {cell.casefold() for cell in set(self.words(name)) - blank} for name in texts}
        return {name: BOOLEANS for name, cells in found.items() if cells and cells <= TRUTHS}

    def words(self, name: str) -> Sequence[str]:
        column = self.names.index(name)
        return [cells[column] for _, cells in self._sample]

    def head(self, names: tuple[str, ...]) -> Array:
        request = Request(names, lenient=True)
        return self.convert(self._sample, request, self.readers(request))[1]

    def blocks(self, request: Request) -> Iterator[Block]:
        row_filter, readers = self._row_filter(request.lenient), self.readers(request)
        for name, words in request.labelled.items():
            row_filter.keep_levels(self.names.index(name), words.fitted)
        blocks = self._blocks(request, row_filter, readers)
        yield from blocks if request.originals else without_bare_total(blocks, self.notes)
        self.notes += row_filter.notes() + [note for reader in readers for note in reader.notes()]
        if commas := [reader.name for reader in readers if reader.mark == ","]:
            self.notes.append(f"Read a comma as the decimal mark in {', '.join(map(repr, commas))}.")

    def _blocks(
        self, request: Request, row_filter: RowFilter, readers: list[NumberReader]
    ) -> Iterable[Block]:
        raise NotImplementedError

    def _row_filter(self, lenient: bool) -> RowFilter:
        return RowFilter(self.layout, self.options, self.unit, lenient)

    def readers(self, request: Request) -> list[NumberReader]:
        return [
            NumberReader(name, self.options, self.file_mark, name in request.side, request.lenient)
            for name in request.names
            if name not in request.labelled
        ]

    def convert(self, rows: Sequence[Row], request: Request, readers: list[NumberReader]) -> Block:
        columns = dict(zip(self.names, zip(*(cells for _, cells in rows), strict=False), strict=False))
        values = np.empty((len(rows), len(request.names)))
        every: list[NumberReader | LabelReader] = [*readers, *request.labelled.values()]
        for reader in every:
            read = reader.read(columns.get(reader.name, ()), lambda row: f"{self.unit} {rows[row][0]}")
            values[:, request.names.index(reader.name)] = read
        if not request.originals:
            return None, values
        from entropdf.data.files.arrow import text_batch

        return text_batch({name: columns.get(name, ()) for name in self.names}), values
