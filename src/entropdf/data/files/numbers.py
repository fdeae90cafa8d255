"""Turn a column of text cells into numbers, under one decimal mark."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array
from entropdf.data.cells import EITHER_WAY, FLAGS, Kind, Native, kind_of, parse_number, proven_mark
from entropdf.data.files.options import ReadOptions, option
from entropdf.errors import DataError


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

    def read(self, cells: Sequence[str], place: Callable[[int], str]) -> Array:
        joined = "".join(cells)
        if "." in joined or "," in joined:
            self._settle_mark(cells, "," in joined, place)
        mark = self.mark or "."
        if mark == "." and "_" not in joined:  # float() would take 1_000
            with contextlib.suppress(ValueError):
                return np.fromiter(map(float, cells), float, len(cells))
        values = [parse_number(cell, mark) for cell in cells]
        for row, cell in enumerate(cells):
            if values[row] is None and cell not in self.options.missing_words and not self.lenient:
                values[row] = FLAGS.get(cell.casefold()) if self.takes_flags else None
                if values[row] is None:
                    raise DataError(f"{place(row)}, column {self.name!r}: {self._fault(cell)}")
        return np.array(values, dtype=float)

    def _settle_mark(self, cells: Sequence[str], has_comma: bool, place: Callable[[int], str]) -> None:
        self.mark = self.options.decimal or self.mark or proven_mark(cells)
        if self.options.decimal or (self.mark == "." and not has_comma):
            return
        doubtful: dict[str, list[int]] = {".": [], ",": []}
        for row, cell in enumerate(cells):
            if not isinstance(cell, Native) and (match := EITHER_WAY.fullmatch(cell)):
                doubtful[match[1]].append(row)
        points, commas = doubtful.values()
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
