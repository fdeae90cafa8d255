"""Turn a column of cells into numbers, under one decimal mark."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from entropdf.arrays import Array
from entropdf.data.cells import EITHER_WAY, FLAGS, MISSING, Native, parse_number, proven_mark, undressed
from entropdf.data.files.arrow import Cells, distinct_cells, is_digit, is_number, is_text, to_arrow, to_floats
from entropdf.data.files.options import ReadOptions, option
from entropdf.errors import DataError

_GAPS = pa.concat_arrays([to_arrow(list(MISSING)), pa.nulls(1, pa.string())])
_UNSTATED_LIMIT = re.compile(r"(?i)[<>≤≥][^<>]*|b[dq]l|b?lo[dq]")
_NOT_DETECTED = frozenset(["ND", "nd", "N.D.", "n.d.", "N/D", "n/d"])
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
    note: str = ""  # on a cell that could have been read otherwise
    coded: int = 0  # cells with a code for "missing"
    units: set[str] = field(default_factory=set)  # "" for a bare number

    def read(self, column: Cells, place: Callable[[int], str]) -> tuple[Array, Array | int]:
        """The numbers, and which of them are limits, as in a `Table`."""
        values, beyond = self._numbers(column, lambda row: f"{place(row)}, column {self.name!r}")
        if self.options.missing_codes:
            is_coded = np.isin(values, self.options.missing_codes) & (beyond == 0)
            self.coded, values = self.coded + is_coded.sum(), np.where(is_coded, np.nan, values)
        return values, beyond

    def _numbers(self, column: Cells, place: Callable[[int], str]) -> tuple[Array, Array | int]:
        if not isinstance(column, pa.Array) and Native in (types := set(map(type, column))):
            return (np.array(column, float), 0) if len(types) == 1 else self._each(column, place)
        column = to_arrow(column)
        if is_number(column.type) or column.type in (pa.bool_(), pa.null()):
            return to_floats(column), 0
        if not is_text(column.type):
            raise DataError(f"Column {self.name!r} holds {column.type}, not numbers. Choose other columns.")
        with suppress(ValueError):
            return self._all_at_once(column.cast(pa.string())), 0
        cells, positions = distinct_cells(column)
        values, beyond = self._each(list(map(str.strip, cells)), lambda k: place((positions == k).argmax()))
        return values[positions], beyond[positions]

    def _all_at_once(self, text: pa.Array) -> Array:
        """A `ValueError` unless the cells are gaps and bare numbers with a settled mark."""
        self.mark = self.options.decimal or self.mark or proven_mark(filter(None, text[:100].to_pylist()))
        is_filled = is_digit(text, -1)
        if len(others := np.flatnonzero(~is_filled)):
            is_filled[others] = to_floats(pc.is_in(text.take(to_arrow(others)), _GAPS)) == 0
        _, offsets, data = text.buffers()
        if "%" in self.units or (self.mark is None and b"." in data.to_pybytes()):
            raise ValueError
        data = pa.py_buffer(data.to_pybytes().translate(_SWAPPED_MARKS)) if self.mark == "," else data
        validity = None if is_filled.all() else pa.py_buffer(np.packbits(is_filled, bitorder="little"))
        values = to_floats(pa.StringArray.from_buffers(len(text), offsets[4 * text.offset :], data, validity))
        if "" not in self.units and np.any(np.abs(values) > 0):
            self.units.add("")
        return values

    def _each(self, cells: Sequence[str], place: Callable[[int], str]) -> tuple[Array, Array]:
        figures = [undressed("" if cell in self.options.missing_words else cell) for cell in cells]
        texts = [figure.text for figure in figures]
        unstated = [row for row, text in enumerate(texts) if text in _NOT_DETECTED]
        if unstated and not self.lenient and any(figure.beyond < 0 for figure in figures):
            cell = cells[unstated[0]]
            raise DataError(
                f"{place(unstated[0])}: beside detection limits, {cell!r} may mean 'not detected'. Write its "
                f"limit, as in '<0.5', or, if it means 'no data', pass {option('missing', cell)}."
            )
        self.mark = self.options.decimal or self.mark or proven_mark(texts)
        if not self.options.decimal:
            self._judge_doubts(texts, any(figure.unit in ("$", "£", "¥", "₹") for figure in figures), place)
        values = [parse_number(text, self.mark or ".") for text in texts]
        for row, (cell, (_, unit, beyond)) in enumerate(zip(cells, figures, strict=True)):
            if values[row] is None and not self.lenient:
                if not (self.takes_flags and cell.casefold() in FLAGS):
                    raise DataError(f"{place(row)}: {self._fault(cell[:60])}")
                values[row] = FLAGS[cell.casefold()]
            if unit not in self.units and abs(values[row] or 0) > 0 and not (beyond or self.lenient):
                self.units.add(unit)
                # Beside 12%, a bare 0.3 may be 30%. A currency sign is often on some rows only.
                if len(self.units if "%" in self.units else self.units - {""}) > 1:
                    raise DataError(
                        f"{place(row)}: {cell!r} is in another unit than the rows above. Use one."
                    )
        return np.array(values, float), np.array([figure.beyond for figure in figures], np.int8)

    def _judge_doubts(self, cells: Sequence[str], is_money: bool, place: Callable[[int], str]) -> None:
        """Settle the mark for cells such as 1,234, or stop."""
        rows = [row for row, cell in enumerate(cells) if type(cell) is str and EITHER_WAY.fullmatch(cell)]
        if not rows:
            return
        points, commas = ([row for row in rows if sign in cells[row]] for sign in ".,")
        # Where these currencies are at home, a comma groups thousands.
        known = self.mark or ("." if is_money and commas else self.file_mark)
        fractions, thousands = (commas, points) if known == "," else (points, commas)
        suspects = min(points, commas, key=len)  # a slip of the finger
        if not known:  # files with semicolons mostly have decimal commas
            suspects = suspects or (rows if self.options.delimiter == ";" else commas)
        # 987 and 1.234 side by side are whole numbers to half of the world.
        has_hundreds = sum(len(cell) == 3 and cell.isdecimal() for cell in cells) > len(cells) / 20
        if fractions and has_hundreds and not self.mark and np.median([len(cells[k]) for k in fractions]) < 7:
            suspects = suspects or fractions
        if suspects and not self.lenient:
            raise DataError(
                f"{place(suspects[0])}: {cells[suspects[0]]!r} may hold a decimal mark or a thousands "
                f"separator. Name the decimal mark: {option('decimal', ',')} or {option('decimal', '.')}."
            )
        self.mark = known or "."
        if thousands and not self.note:
            cell = f"{cells[thousands[0]]!r} in {self.name!r}"
            self.note = f"Took {cell} for thousands, as the decimal mark is {self.mark!r}."

    def _fault(self, cell: str) -> str:
        if mark := proven_mark([cell]):
            return (
                f"{cell!r} is no number where the decimal mark is {self.mark!r}. Correct the cell, or pass "
                f"{option('decimal', mark)}."
            )
        if _UNSTATED_LIMIT.fullmatch(cell):  # to call it missing would bias the fit
            return f"{cell!r} is a limit, but not a plain number. Write it as in '<0.5' or '>250'."
        wanted = "a number, true/false or yes/no" if self.takes_flags else "a number"
        return (
            f"{cell!r} is not {wanted}. Correct the cell, choose other columns, or, if it means "
            f"'missing', pass {option('missing', cell)}."
        ) + f" If the cells are labels: kinds={{{self.name!r}: 'category'}}." * (not self.takes_flags)
