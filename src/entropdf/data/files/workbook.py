"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from entropdf.data.cells import Kind, Native, Row
from entropdf.data.files.cell_file import Batch
from entropdf.data.files.grid import Grid
from entropdf.data.files.options import ReadOptions, option
from entropdf.data.files.row_filter import RowFilter
from entropdf.data.files.source import BATCH_CELLS, HEAD_ROWS, NoRowsError, damage_as_error, naming_file
from entropdf.errors import DataError

MAX_UNPACKED_BYTES = 2**30
MAX_SHEET_CELLS = 50_000_000  # calamine allocates the whole rectangle around each sheet's cells
_WHAT = "Excel workbook"
_NOTE_ROWS = 10  # beside a longer table, a sheet of so few rows holds notes
_FILLED_CELL = re.compile(rb"""\br=["']([A-Z]+)(\d+)["'][^<>/]*>""")


class Sheet(Grid):
    unit = "Row"

    def __init__(self, sheet: CalamineSheet, options: ReadOptions) -> None:
        self._sheet = sheet
        count = min(HEAD_ROWS, 100 + 50_000 // max(sheet.width, 1)) + (options.header_line or 0)
        super().__init__(list(islice(self._rows(), count)), options)
        self.estimated_rows = len(self._sample) + max(sheet.total_height + 1 - count, 0)

    def _rows(self) -> Iterator[Row]:
        with damage_as_error(_WHAT):
            # Rows come from the sheet's first, columns from the first that is filled.
            for line, cells in enumerate(self._sheet.iter_rows() if self._sheet.height else (), 1):
                yield line, [_as_text(cell) for cell in cells]

    def _data(self, names: tuple[str, ...], row_filter: RowFilter) -> Iterator[Batch]:
        rows = islice(self._rows(), len(self.layout.above), None)
        while some := list(islice(rows, 1 + BATCH_CELLS // 4 // self._sheet.width)):
            yield self._batch(row_filter.data_rows(some), names)


def _as_text(cell: Any) -> str:
    if type(cell) in (float, int):
        return Native(repr(cell).removesuffix(".0"))
    return str(cell).strip()


def open_sheet(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Sheet:
    """The sheet that was asked for, or else the only one with a table that has the wanted columns."""
    with damage_as_error(_WHAT), path.open("rb") as stream:
        if zipfile.is_zipfile(path):
            _check_size(path)
        book = CalamineWorkbook.from_filelike(stream)
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        if options.sheet is not None:
            return Sheet(load(_sheet_name(book.sheet_names, options.sheet)), options)
        visible = [
            about.name
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
        ]
        sheets: dict[str, Sheet] = {}
        for raw in sorted(map(load, visible), key=lambda raw: -raw.height):
            harmless = DataError if sheets and raw.height <= _NOTE_ROWS else NoRowsError
            with suppress(harmless), naming_file(f"Sheet {raw.name!r}"):
                sheets[raw.name] = Sheet(raw, options)
    if not sheets:
        raise NoRowsError("There are no rows of data in any sheet.")
    named = {name: sheet for name, sheet in sheets.items() if set(wanted) <= set(sheet.names)} or sheets
    sizes = {name: each.estimated_rows * (Kind.NUMBER in each.layout.kinds) for name, each in named.items()}
    largest = max(sizes.values())
    tables = [name for name, size in sizes.items() if size == largest or size > min(_NOTE_ROWS, largest / 3)]
    if len(tables) > 1 and largest:
        raise DataError(
            f"The sheets {', '.join(map(repr, tables))} each hold a table. Choose one, as in "
            f"{option('sheet', tables[0])}."
        )
    if len(book.sheet_names) > 1:
        sheets[tables[0]].notes.insert(0, f"Read the sheet {tables[0]!r}, of {len(book.sheet_names)}.")
    return sheets[tables[0]]


def _sheet_name(names: list[str], key: str | int) -> str:
    if str(key) in names and isinstance(key, str):
        return key
    if str(key).isdecimal() and int(key) < len(names):
        return names[int(key)]
    raise DataError(f"There is no sheet {key!r}. The sheets, counted from 0: {', '.join(map(repr, names))}.")


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if "[Content_Types].xml" not in archive.namelist():
            raise DataError("The file is a zip archive, but no xlsx workbook. Unpack it, or save it as xlsx.")
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise DataError("The workbook unpacks to over 1 GiB. Save the table as CSV or Parquet.")
        spanned = 0
        for part in archive.infolist():
            width = height = 0
            with archive.open(part) as stream:  # read to its end, so that a false size fails the checksum
                while piece := stream.read(2**22):
                    if "sheet" in part.filename and (cells := _FILLED_CELL.findall(piece)):
                        width = max(width, *map(_column_number, {letters for letters, _ in cells}))
                        height = max(height, *map(int, {digits for _, digits in cells}))
            if (spanned := spanned + width * height) > MAX_SHEET_CELLS:
                raise DataError(
                    f"A sheet spans {height:,} rows and {width:,} columns, over the limit of "
                    f"{MAX_SHEET_CELLS:,} cells a workbook. Delete stray cells, or save it as CSV or Parquet."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
