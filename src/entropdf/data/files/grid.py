"""What text files and sheets share: a table that has to be found among rows of text cells."""

from collections.abc import Iterator, Sequence

from entropdf.data.cells import Kind, Row, proven_mark
from entropdf.data.files.arrow import Cells
from entropdf.data.files.cell_file import Batch, CellFile
from entropdf.data.files.layout import Layout
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.row_filter import RowFilter, without_bare_total
from entropdf.data.files.source import Block, Request


class Grid(CellFile):
    """A format adds `_data`."""

    unit = "Line"

    def __init__(self, head: Sequence[Row], options: ReadOptions) -> None:
        self.layout = layout = Layout(head, options)
        super().__init__(layout.names, options)
        skipped = [line for line, cells in layout.above if any(cells) and line != layout.header]
        if not layout.header:
            self.notes.append("Found no names: the first row of numbers is data.")
        if skipped:
            names = f"; the names are on {self.unit.lower()} {layout.header}" if layout.header else ""
            count = f"{len(skipped)} {self.unit.lower()}{'s' * (len(skipped) > 1)}"
            self.notes.append(f"Skipped {count} of titles, units or comments above the data{names}.")
        # pandas and R write their row labels first, and without a name.
        self.indexes = self.names[: next((j for j, name in enumerate(layout.names) if name), 0)]
        self._sample = RowFilter(layout, options, self.unit, lenient=True).data_rows(layout.first_rows)
        numeric = [column for column, kind in enumerate(layout.kinds) if kind is Kind.NUMBER]
        marks = {proven_mark(cells[column] for _, cells in self._sample[:100]) for column in numeric} - {None}
        self.file_mark = marks.pop() if len(marks) == 1 else None

    def kind(self, name: str) -> Kind:
        return self.layout.kinds[self.names.index(name)]

    def first(self, names: tuple[str, ...]) -> dict[str, Cells]:
        return self._batch(self._sample, names)[0]

    def blocks(self, request: Request) -> Iterator[Block]:
        blocks = super().blocks(request)
        return blocks if request.originals else without_bare_total(blocks, self.notes)

    def batches(self, request: Request, rows: int | None = None) -> Iterator[Batch]:
        row_filter = RowFilter(self.layout, self.options, self.unit, request.lenient)
        for name in request.labelled.keys() & request.names:
            row_filter.keep_levels(self.names.index(name), request.labelled[name].fitted)
        yield from self._data(request.names, row_filter)
        self.notes += row_filter.notes()

    def _data(self, names: tuple[str, ...], row_filter: RowFilter) -> Iterator[Batch]:
        raise NotImplementedError

    def _batch(self, rows: Sequence[Row], names: tuple[str, ...]) -> Batch:
        columns = {name: self.names.index(name) for name in names}
        return {name: [row[1][j] for row in rows] for name, j in columns.items()}, [row[0] for row in rows]
