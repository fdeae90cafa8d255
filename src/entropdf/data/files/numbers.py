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
    Figure,
    Native,
    parse_number,
    proven_mark,
    undressed,
)
from entropdf.data.files.arrow import Cells, distinct_cells, is_digit, is_number, is_text, to_arrow, to_floats
from entropdf.data.files.options import ReadOptions, option
from entropdf.errors import DataError

_GAPS = pa.concat_arrays([to_arrow(list(MISSING)), pa.nulls(1, pa.string())])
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
    coded: int = 0  # cells with a code for "missing"
    units: dict[str, str] = field(default_factory=dict)  # each with the first cell that has it

    def read(self, column: Cells, place: Callable[[int], str]) -> tuple[Array, Array | int]:
        """The numbers, and which of them are limits, as in a `Table`."""
        values, beyond = (
            self._stored(column, place) if isinstance(column, pa.Array) else self._spelled(column, place)
        )
        if self.options.missing_codes:
            is_coded = np.isin(values, self.options.missing_codes) & (beyond == 0)
            self.coded, values = self.coded + is_coded.sum(), np.where(is_coded, np.nan, values)
        return values, beyond

    def _stored(self, column: pa.Array, place: Callable[[int], str]) -> tuple[Array, Array | int]:
        if is_number(column.type) or column.type in (pa.bool_(), pa.null()):
            return to_floats(column), 0
        if not is_text(column.type):
            raise DataError(f"Column {self.name!r} holds {column.type}, not numbers. Choose other columns.")
        with contextlib.suppress(ValueError):
            return self._bare(column.cast(pa.string())), 0
        cells, positions = distinct_cells(column)
        values, beyond = self._spelled(
            list(map(str.strip, cells)), lambda k: place((positions == k).argmax())
        )
        return values[positions], beyond[positions]

    def _bare(self, text: pa.Array) -> Array:
        """All cells at once. A `ValueError` unless they are gaps and bare numbers with a settled mark."""
        self.mark = self.options.decimal or self.mark or proven_mark(filter(None, text[:300].to_pylist()))
        is_filled = is_digit(text, -1)
        if len(others := np.flatnonzero(~is_filled)):
            is_filled[others] = to_floats(pc.is_in(text.take(to_arrow(others)), _GAPS)) == 0
        _, offsets, data = text.buffers()
        if "%" in self.units or (self.mark is None and b"." in data.to_pybytes()):
            raise ValueError
        data = pa.py_buffer(data.to_pybytes().translate(_SWAPPED_MARKS)) if self.mark == "," else data
        validity = pa.py_buffer(np.packbits(is_filled, bitorder="little"))
        values = to_floats(pa.StringArray.from_buffers(len(text), offsets[4 * text.offset :], data, validity))
        if "" not in self.units and len(bare := np.flatnonzero(np.abs(values) > 0)):
            self.units[""] = text[bare[0]].as_py()
        return values

    def _spelled(self, cells: Sequence[str], place: Callable[[int], str]) -> tuple[Array, Array]:
        if all(isinstance(cell, Native) for cell in cells):
            return np.array(list(map(float, cells))), np.zeros(len(cells), np.int8)
        blanks = self.options.missing_words
        figures = [Figure(cell) if cell in blanks else undressed(cell) for cell in cells]
        texts = [figure.text for figure in figures]
        joined = "".join(texts)
        if "." in joined or "," in joined:
            self._settle_mark(texts, any(figure.unit in ("$", "£", "¥", "₹") for figure in figures), place)
        values = [parse_number(text, self.mark or ".") for text in texts]
        for row, cell in enumerate(cells if not self.lenient else ()):
            if values[row] is None and cell not in blanks:
                values[row] = FLAGS.get(cell.casefold()) if self.takes_flags else None
                if values[row] is None:
                    raise DataError(f"{place(row)}, column {self.name!r}: {self._fault(cell)}")
            if figures[row].unit not in self.units and abs(values[row] or 0) > 0 and not figures[row].beyond:
                self.units[figures[row].unit] = cell
                # Beside 12%, a bare 0.3 may be 30%. A currency sign is often on some rows only.
                if len(self.units) > (1 if "%" in self.units or "" not in self.units else 2):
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
        if commas and is_money:  # where these currencies are at home, a comma groups thousands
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
        if proven_mark([cell]):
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
