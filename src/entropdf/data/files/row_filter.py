"""Tell the rows of data from the comments, repeated headers, totals and footers among them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from entropdf.arrays import Array
from entropdf.data.cells import MISSING, Kind, Native, Row, is_mistyped_number, kind_of, padded
from entropdf.data.files.arrow import is_digit, to_arrow, to_bytes, to_floats
from entropdf.data.files.layout import Layout
from entropdf.data.files.options import ReadOptions, option
from entropdf.data.files.source import Block
from entropdf.data.files.split import Piece
from entropdf.errors import DataError

_TOTAL = r"(grand |sub-? ?)?totals?( .*)?|.* total|sum|summe|gesamt|somme|suma|totale|totaal|合计|合計"
_STATISTIC = (
    r"mean|average|avg|median|mittelwert|moyenne|(std|st\.?|standard) ?(dev|deviation|error)|std|variance"
)
_MAYBE_STATISTIC = r"min(imum)?|max(imum)?|count|n|sd|se|cv|var|range|mode|skew(ness)?|kurt(osis)?|q[1-3]"
_END = r"[\s.]*([:=,;].*)?$"
_SUMMARY = rf"(?i)^\s*({_TOTAL}|{_STATISTIC}|{_MAYBE_STATISTIC}){_END}"  # valid for Arrow's RE2 as well
_is_summary = re.compile(_SUMMARY).match
_is_sure_summary = re.compile(rf"(?i)({_TOTAL}|{_STATISTIC}){_END}").match  # unlike Max, or N for north
_is_prose = re.compile(r"(?i).*(:| .* ).*|\W+|end|eof|\(.*\)").fullmatch


class RowFilter:
    """Sees the rows of one pass in order, and keeps count of those that it leaves out."""

    def __init__(self, layout: Layout, options: ReadOptions, unit: str, lenient: bool) -> None:
        self._layout, self._missing, self._unit, self._lenient = layout, options.missing_words, unit, lenient
        self._width = len(layout.kinds)
        self._numeric = [column for column, kind in enumerate(layout.kinds) if kind is Kind.NUMBER]
        self._headers = {tuple(filter(None, cells)) for _, cells in layout.above}
        labels = [next(filter(None, cells)) for _, cells in layout.first_rows if any(cells)]
        # Labels that start the table and fill much of it name groups or things, whatever they say.
        self._are_names = any(map(_is_summary, labels[:3])) and (
            sum(map(bool, map(_is_summary, labels))) > max(3, len(labels) / 4)
        )
        self._tally: dict[str, tuple[int, Row]] = {}
        self._levels: set[object] = set()
        self._footer: Row | None = None
        self._in_data = True  # False after a gap, a total or a footer

    def keep_levels(self, column: int, known: Iterable[object]) -> None:
        """In a column of labels, "Average" or "Total" may be one of them."""
        labels = [cells[column] for _, cells in self._layout.first_rows if any(cells[column : column + 1])]
        self._levels.update(known, (word for word in set(labels) if _is_level(word, labels)))

    def data_rows(self, rows: Iterable[Row]) -> list[Row]:
        """Each at least as wide as the table."""
        return [(row[0], padded(row[1], self._width)) for row in rows if self._is_data(row)]

    def data_mask(self, piece: Piece) -> Array:
        """Which rows are data. Only those in doubt are judged one by one, and each that follows no data."""
        filled = np.array([np.not_equal(*to_bytes(column)[:2]) for column in piece.columns])
        is_filled: Array = filled.max(axis=0)
        kept, row = is_filled.copy(), 0
        for start in [0, *self._doubtful(piece, filled, is_filled), len(kept)]:
            if start > row:
                self._in_data, row = bool(is_filled[start - 1]), start
            while row < len(kept) and (row == start or not self._in_data):
                kept[row] = self._is_data(piece.row(row))
                row += 1
        return kept

    def _doubtful(self, piece: Piece, filled: Array, is_filled: Array) -> list[int]:
        """The rows of another width, and those whose first filled cell may announce something else."""
        labels = piece.columns[0]
        if np.any(is_filled & ~filled[0]):
            labels = pc.choose(to_arrow(filled.argmax(axis=0)), *piece.columns)
        rows = np.flatnonzero(is_filled & ~(is_digit(labels, 0, b"-") & is_digit(labels, -1)))
        coded = labels.take(to_arrow(rows)).dictionary_encode()
        words, positions = coded.dictionary, to_floats(coded.indices).astype(np.intp)
        headers = to_arrow([cells[0] for cells in self._headers if cells])
        is_odd = pc.or_(pc.match_substring_regex(words, f"{_SUMMARY}|^(#|%|//)"), pc.is_in(words, headers))
        is_alone = (filled.sum(0, np.int16)[rows] == 1) | ~is_filled[rows - 1]
        is_odd = (to_floats(is_odd) > 0)[positions] | is_alone
        is_odd &= (to_floats(pc.is_in(words, to_arrow(list(MISSING)))) == 0)[positions]
        is_short = to_floats(piece.columns[self._width - 1].is_null()) > 0
        return np.union1d(rows[is_odd], np.flatnonzero(is_short | filled[self._width :].any(axis=0))).tolist()

    def notes(self) -> list[str]:
        return [
            f"{what}: {count:,}, from {self._unit.lower()} {line} ({_quote(cells)})."
            for what, (count, (line, cells)) in self._tally.items()
        ]

    def _count(self, what: str, row: Row) -> None:
        count, first = self._tally.get(what, (0, row))
        self._tally[what] = (count + 1, first)

    def _is_data(self, row: Row) -> bool:
        filled = tuple(filter(None, row[1]))
        aside = self._aside(row, filled) if filled else None
        self._in_data = bool(filled) and not aside
        if aside:
            self._count(f"{aside} left out", row)
        if self._in_data and not self._lenient:
            self._check(row)
        return self._in_data

    def _aside(self, row: Row, filled: tuple[str, ...]) -> str | None:
        """What the row is, if it is not data."""
        cells, label = row[1], filled[0]
        if isinstance(label, Native):
            return None
        if self._layout.is_remark(cells):
            return "Comments"
        if kind_of(label, self._missing) is not Kind.TEXT:
            return None
        if filled in self._headers:
            return "Repeated headers"
        first = next(column for column, cell in enumerate(cells) if cell)
        among_words = first < self._width and self._layout.kinds[first] is Kind.TEXT
        figures = {column: cells[column] for column in self._numeric if column < len(cells)}
        found = [kind_of(cell, self._missing) for column, cell in figures.items() if column != first]
        is_summary = _is_sure_summary if among_words and self._in_data else _is_summary
        if is_summary(label) and not (Kind.TEXT in found or self._are_names or label in self._levels):
            return "Rows of totals or statistics"
        fits = len(cells) >= self._width and not any(cells[self._width :])
        if len(filled) == 1 and self._width > 1 and (len(self._numeric) > 1 or first not in self._numeric):
            return None if fits and among_words and self._in_data else "Lines of text"
        has_figures = Kind.NUMBER in found and not self._layout.spaced
        if (
            (fits and any(map(is_mistyped_number, figures.values())))
            or (self._in_data and (has_figures or (fits and not (len(filled) == 1 and _is_prose(label)))))
            or (among_words and Kind.TEXT not in found and (fits or has_figures))
        ):
            return None
        self._footer = self._footer or row
        return "Lines below the data"

    def _check(self, row: Row) -> None:
        line, cells = row
        if self._footer:
            text = _quote(self._footer[1])
            raise DataError(
                f"{self._unit} {self._footer[0]}: {text} stands among the numbers. Correct or remove it. If "
                f"it means 'missing', pass {option('missing', text[1:-1])}; if it holds the names, "
                f"{option('header', self._footer[0])}."
            )
        if any(cells[self._width :]) or (self._layout.spaced and len(cells) < self._width):
            raise DataError(
                f"{self._unit} {line} ({_quote(cells)}) does not have the table's {self._width} cells. "
                "Correct it, or, if the columns are split wrongly, name the separator, as in "
                f"{option('separator', ';')}."
            )
        if len(cells) < self._width:
            self._count("Short rows, whose last cells count as missing", row)


def _is_level(word: str, labels: list[str]) -> bool:
    """Subtotals close groups that are about equally long, or that share no label. A level comes at random."""
    if not _is_summary(word):
        return False
    ends = [-1, *(row for row, label in enumerate(labels) if label == word)]
    groups = [labels[start + 1 : end] for start, end in pairwise(ends)]
    kinds = [{label for label in group if not _is_summary(label)} for group in groups]
    shortest, longest = min(map(len, groups)), max(map(len, groups))
    return not shortest or (2 * shortest < longest and sum(map(len, kinds)) > len(set().union(*kinds)))


def _quote(cells: Sequence[str]) -> str:
    return repr(" ".join(filter(None, cells))[:60])


def without_bare_total(blocks: Iterable[Block], notes: list[str]) -> Iterator[Block]:
    """Leave out a last row that is the sum of those above it, as a spreadsheet's AutoSum leaves."""
    held, rows, sums, peaks, last = None, 0, 0.0, 0.0, 0.0
    for block in blocks:
        if held is not None:
            yield held
        held, rows = block, rows + len(block.values)
        is_finite = np.isfinite(block.values)
        known = block.values if is_finite.all() else np.where(is_finite, block.values, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            sums = sums + last + known[:-1].sum(axis=0)
        peaks = np.maximum(peaks, np.abs(last))
        peaks, last = np.maximum(peaks, np.abs(known[:-1]).max(axis=0, initial=0)), known[-1]
    if held is not None:
        is_total = np.isclose(last, sums, rtol=2e-4, atol=0) & (np.abs(last) / 2 > peaks)
        if rows > 5 and 2 * is_total.sum() >= max(1, np.isfinite(held.values[-1]).sum()):
            notes.append("Left out the last row, which is the sum of the rows above it.")
            held = Block(held.values[:-1], held.beyond[:-1])
        yield held
