"""Tell the rows of data from the comments, repeated headers, totals and footers among them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.data.files.cells import Kind, is_mistyped_number, kind_of
from entropdf.data.files.layout import Layout, Row, filled_width, is_comment, padded
from entropdf.data.files.options import ReadOptions, option
from entropdf.data.files.source import Block
from entropdf.errors import DataError

_TOTAL = r"(grand |sub-? ?)?totals?( .*)?|.* total|sum|summe|gesamt|somme|suma|totale|totaal|合计|合計"
_STATISTIC = r"mean|average|avg|median|mittelwert|moyenne|(std?|standard)[. ]*(dev|deviation)?|variance"
_MAYBE_STATISTIC = r"min(imum)?|max(imum)?|count|n|sd|cv|range"  # or Max, or North
SUMMARY = rf"(?i)^\s*({_TOTAL}|{_STATISTIC}|{_MAYBE_STATISTIC})[\s.:=]*$"  # valid for RE2 as well
_is_summary = re.compile(SUMMARY).match
_is_sure_summary = re.compile(rf"(?i)({_TOTAL}|{_STATISTIC})[\s.:=]*$").match


@dataclass
class RowSieve:
    """Sees the rows of one pass in order, and keeps count of those that it leaves out."""

    layout: Layout
    above: Sequence[Row]
    first_rows: Sequence[Row]
    options: ReadOptions
    unit: str
    spaced: bool
    lenient: bool

    def __post_init__(self) -> None:
        self._width = len(self.layout.kinds)
        self._numeric = [column for column, kind in enumerate(self.layout.kinds) if kind is Kind.NUMBER]
        self._headers = {tuple(filter(None, cells)) for _, cells in self.above}
        labels = [next(filter(None, cells), "") for _, cells in self.first_rows]
        # A label on many rows is a category, whatever it says.
        common = max(2, len(labels) // 20)
        self._categories = {
            label
            for label in set(labels)
            if _is_summary(label) and labels.count(label) > common and "total" not in label.lower()
        }
        self._tally: dict[str, tuple[int, Row]] = {}
        self._footer: Row | None = None
        self.in_data = True  # False after a gap, a total or a footer

    def data_rows(self, rows: Iterable[Row]) -> list[Row]:
        """Each at least as wide as the table."""
        kept = []
        for row in rows:
            cells = row[1]
            fits = len(cells) == self._width or (len(cells) > self._width and not any(cells[self._width :]))
            if self.in_data and fits and cells[0][-1:].isdigit() and cells[0][0] in "-0123456789":
                kept.append(row)
            elif self._is_data(row):
                kept.append((row[0], padded(cells, self._width)))
        return kept

    def notes(self) -> list[str]:
        return [
            f"{what}: {count:,}, from {self.unit.lower()} {line} ({_quote(cells)})."
            for what, (count, (line, cells)) in self._tally.items()
        ]

    def _count(self, what: str, row: Row) -> None:
        count, first = self._tally.get(what, (0, row))
        self._tally[what] = (count + 1, first)

    def _is_data(self, row: Row) -> bool:
        line, cells = row
        filled = tuple(cell.lstrip("\ufeff") for cell in cells if cell)  # joined files keep their marks
        if not filled:
            self.in_data = False
            return False
        if what := self._aside(row, filled):
            self._count(f"{what} left out", row)
            self.in_data = False
            return False
        if not self.lenient:
            self._check(row)
        if len(cells) < self._width:
            self._count("Short rows, whose last cells count as missing", row)
        self.in_data = True
        return True

    def _aside(self, row: Row, filled: tuple[str, ...]) -> str | None:
        cells, label = row[1], filled[0]
        if filled in self._headers:
            return "Repeated headers"
        if self.layout.has_comments and is_comment(cells):
            return "Comments"
        if self._kind(label) is not Kind.TEXT and not (
            len(filled) == 1 and " " in label and self._kind(label) is Kind.TEXT
        ):
            return None
        column = next(column for column, cell in enumerate(cells) if cell)
        among_words = column < self._width and self.layout.kinds[column] is Kind.TEXT
        if _is_summary(label) and label not in self._categories:
            if not among_words or not self.in_data or _is_sure_summary(label):
                return "Rows of totals or statistics"
        fits = filled_width(cells) <= self._width <= len(cells)
        under_numbers = [self._kind(cells[column]) for column in self._numeric if column < len(cells)]
        if fits and among_words and Kind.TEXT not in under_numbers:
            return None
        if len(self._numeric) == 1 and fits and is_mistyped_number(cells[self._numeric[0]]):
            return None
        if len(filled) == 1 and self._width > 1:
            return "Lines of text"
        if (
            Kind.NUMBER not in under_numbers
            or (not among_words and not self.in_data)
            or (self.spaced and not fits)
        ):
            self._footer = self._footer or row
            return "Lines below the data"
        return None

    def _kind(self, cell: str) -> Kind:
        return Kind.MISSING if cell in self.options.missing_words else kind_of(cell)

    def _check(self, row: Row) -> None:
        line, cells = row
        if self._footer:
            text = _quote(self._footer[1])
            raise DataError(
                f"{self.unit} {self._footer[0]}: {text} stands among the numbers. Correct or remove it. If it "
                f"means 'missing', pass {option('missing', text[1:-1])}; if it holds the names, "
                f"{option('header', self._footer[0])}."
            )
        if filled_width(cells) > self._width or (self.spaced and len(cells) < self._width):
            raise DataError(
                f"{self.unit} {line} has {filled_width(cells)} cells where the table has {self._width}: "
                f"{_quote(cells)}. Correct it, or, if the columns are split wrongly, name their separator, as "
                f"in {option('separator', ';')}."
            )


def _quote(cells: Sequence[str]) -> str:
    return repr(" ".join(filter(None, cells))[:60])


def without_bare_total(blocks: Iterable[Block], notes: list[str]) -> Iterator[Block]:
    """Leave out a last row that is the sum of those above it, as a spreadsheet's AutoSum leaves."""
    held, rows, sums, peaks = None, 0, np.zeros(1), np.zeros(1)
    for _, values in blocks:
        if len(values):
            if held is not None:
                yield None, held
                values = np.concatenate([last, values])
            held, last = values[:-1], values[-1:]
            known = np.nan_to_num(held.T, posinf=0, neginf=0)
            with np.errstate(over="ignore", invalid="ignore"):
                rows, sums = rows + len(held), sums + known.sum(axis=1)
            peaks = np.maximum(peaks, np.abs(known).max(axis=1, initial=0))
    if held is None:
        return
    with np.errstate(over="ignore", invalid="ignore"):
        is_total = np.isclose(last[0], sums, rtol=1e-4, atol=0) & (np.abs(last[0]) / 2 > peaks)
    if rows >= 5 and 2 * is_total.sum() >= max(1, np.isfinite(last).sum()):
        notes.append("Left out the last row, which is the sum of the rows above it.")
        yield None, held
    else:
        yield None, np.concatenate([held, last])
