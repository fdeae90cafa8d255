"""Turn a column of text cells into numbers, under one decimal mark."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entropdf.arrays import Array
from entropdf.data.cells import (
    EITHER_WAY,
    FLAGS,
    MISSING,
    MONEY,
    Figure,
    Kind,
    Native,
    kind_of,
    parse_number,
    proven_mark,
    undressed,
    units_clash,
)
from entropdf.data.files.arrow import Cells, distinct_cells, is_number, is_text, to_arrow, to_bytes, to_floats
from entropdf.data.files.options import ReadOptions, option
from entropdf.errors import DataError

_MISSING = to_arrow(sorted(MISSING))
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")


@dataclass
class NumberReader:
    """Reads one column, block after block. The first cells that show a decimal mark settle it."""

    name: str
    options: ReadOptions
    file_mark: str | None = None  # what the other columns use
    takes_flags: bool = False
    lenient: bool = False  # what is no number is missing, for a first look at the column
    mark: str | None = None
    grouped: str | None = None  # a cell such as 1,234 that was taken for thousands
    units: dict[str, str] = field(default_factory=dict)  # each with the first cell that has it

    def read(self, column: Cells, place: Callable[[int], str], beyond: Array) -> Array:
        """Marks the cells that are limits in `beyond`."""
        if not isinstance(column, pa.Array):
            values, beyond[:] = self._spelled(column, place)
            return values
        if is_number(column.type) or column.type in (pa.bool_(), pa.null()):
            return to_floats(column)
        if not is_text(column.type):
            raise DataError(f"Column {self.name!r} holds {column.type}, not numbers. Choose other columns.")
        with contextlib.suppress(ValueError):
            return self._plain(column.cast(pa.string()))
        cells, positions = distinct_cells(column)
        values, ends = self._spelled(list(map(str.strip, cells)), lambda k: place((positions == k).argmax()))
        beyond[:] = ends[positions]
        return values[positions]

    def _plain(self, text: pa.Array) -> Array:
        """All cells at once, if they hold only gaps and bare numbers whose decimal mark is settled."""
        data = to_bytes(text)[1].tobytes()
        if "%" in self.units or (self.mark is None and b"." in data):
            raise ValueError
        is_filled = pc.invert(pc.is_in(text, _MISSING))
        text = (
            pc.if_else(is_filled, text, pa.nulls(len(text), pa.string())) if is_filled.false_count else text
        )
        if self.mark == ",":
            validity, offsets, data = text.buffers()
            swapped = pa.py_buffer(data.to_pybytes().translate(_SWAPPED_MARKS))
            text = pa.Array.from_buffers(
                pa.string(), len(text), [validity, offsets, swapped], offset=text.offset
            )
        values = to_floats(text)
        if "" not in self.units and (bare := np.flatnonzero(np.abs(values) > 0)).size:
            self.units[""] = text[bare[0]].as_py()
        return values

    def _spelled(self, cells: Sequence[str], place: Callable[[int], str]) -> tuple[Array, Array]:
        blanks = self.options.missing_words
        figures = [Figure(cell) if cell in blanks else undressed(cell) for cell in cells]
        texts = [figure.text for figure in figures]
        joined = "".join(texts)
        if "." in joined or "," in joined:
            self._settle_mark(texts, any(figure.unit in MONEY for figure in figures), place)
        values = [parse_number(text, self.mark or ".") for text in texts]
        for row, cell in enumerate(cells if not self.lenient else ()):
            if values[row] is None and cell not in blanks:
                values[row] = FLAGS.get(cell.casefold()) if self.takes_flags else None
                if values[row] is None:
                    raise DataError(f"{place(row)}, column {self.name!r}: {self._fault(cell)}")
            if figures[row].unit not in self.units and abs(values[row] or 0) > 0 and not figures[row].beyond:
                self.units[figures[row].unit] = cell
                if units_clash(self.units):
                    raise DataError(
                        f"{place(row)}, column {self.name!r}: {cell!r} is in another unit than "
                        f"{next(iter(self.units.values()))!r}. Write all of the column in one."
                    )
        return np.array(values, float), np.array([figure.beyond for figure in figures], np.int8)

    def _settle_mark(self, cells: Sequence[str], is_money: bool, place: Callable[[int], str]) -> None:
        self.mark = self.options.decimal or self.mark or proven_mark(cells)
        if self.options.decimal:
            return
        doubtful: dict[str, list[int]] = {".": [], ",": []}
        for row, cell in enumerate(cells):
            if not isinstance(cell, Native) and (match := EITHER_WAY.fullmatch(cell)):
                doubtful[match[1]].append(row)
        points, commas = doubtful.values()
        if commas and is_money:
            self.mark = self.mark or "."
        if points and commas:  # one of them may be a slip of the finger
            suspects = min(points, commas, key=len)
        elif self.mark or self.file_mark:
            suspects = []
        else:  # 987 and 1.234 side by side are whole numbers to half of the world
            hundreds = sum(len(cell) == 3 and cell.isdecimal() for cell in cells)
            grouped = (
                hundreds > len(cells) / 20 and np.median([float(len(cells[r])) for r in points] or 9) < 7
            )
            suspects = commas or (points if grouped else [])
        if suspects and not self.lenient:
            raise DataError(
                f"{place(suspects[0])}, column {self.name!r}: {cells[suspects[0]]!r} may hold a decimal mark "
                f"or a thousands separator. Name the decimal mark: {option('decimal', ',')} or "
                f"{option('decimal', '.')}."
            )
        if points or commas:
            self.mark = self.mark or self.file_mark or "."
            if thousands := commas if self.mark == "." else points:
                self.grouped = self.grouped or cells[thousands[0]]

    def notes(self) -> list[str]:
        if not self.grouped:
            return []
        return [
            f"Took {self.grouped!r} in {self.name!r} for thousands, as the decimal mark is {self.mark!r}."
        ]

    def _fault(self, cell: str) -> str:
        if kind_of(cell) is Kind.NUMBER:
            return (
                f"{cell!r} is no number where the decimal mark is {self.mark!r}. Correct the cell, or pass "
                f"{option('decimal', '.' if self.mark == ',' else ',')}."
            )
        shown = cell[:60]
        wanted = "a number, true/false or yes/no" if self.takes_flags else "a number"
        return (
            f"{shown!r} is not {wanted}. Correct the cell, choose other columns, or, if it means "
            f"'missing', pass {option('missing', shown)}."
        ) + f" If the cells are labels: kinds={{{self.name!r}: 'category'}}." * (not self.takes_flags)
