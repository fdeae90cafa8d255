"""Find the table among the first rows of a text file or a sheet: its names, and where its data begin."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from entropdf.data.files.cells import MISSING, Kind, column_kind, is_mistyped_number, kind_of
from entropdf.data.files.options import ReadOptions, option
from entropdf.data.files.source import NoRowsError, check_width
from entropdf.errors import DataError

Row = tuple[int, list[str]]  # the line's number, and its cells without surrounding space

_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°µ²³‰].*|\w{1,3}/\w{1,3}|[kcmn]?[mgsl]|[kMGhm]?(Pa|W|Wh|N|J|V|Hz|bar)|"
    r"(?i:units?|deg\w*|sec|min|hr|ft|in|lbs?|psi|ksi|ppm|ppb|rpm|mph|knots|cycles|usd|eur)"
)


@dataclass(frozen=True)
class Layout:
    names: list[str]  # as written: may be empty or repeated
    kinds: list[Kind]
    header: int  # the line of the names, 0 without one
    start: int  # the index of the first row of data
    fields: int  # cells in a usual row, with the empty ones at its end
    has_comments: bool  # False where "#" starts the data rows themselves


def is_comment(cells: Sequence[str]) -> bool:
    return bool(cells) and cells[0].startswith(("#", "%", "//")) and cells[0] not in MISSING


def filled_width(cells: Sequence[str]) -> int:
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell), 0)


def padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def find_layout(rows: Sequence[Row], options: ReadOptions, spaced: bool = False) -> Layout:
    """`spaced` says that the cells were split at spaces, as a title or a name may have been too."""
    check_width(max((len(cells) for _, cells in rows), default=0))
    below = [row for row in rows if row[0] > (options.header_line or 0)]
    numeric = [cells for _, cells in below if Kind.NUMBER in map(kind_of, cells)]
    plain = [cells for cells in numeric if not is_comment(cells)]
    has_comments = bool(plain) or not numeric
    body = plain or numeric or [cells for _, cells in below if any(cells)][1:]
    if not body:
        raise NoRowsError("There are no rows of data.")
    fields = Counter(map(len, reversed(body))).most_common(1)[0][0]
    if fields == 1:  # a typo there leaves a row without any number, and a text column may hold a few
        body = [cells for _, cells in below if any(cells) and not is_comment(cells)][-len(body) * 3 :] or body
    usual = [cells for cells in body if len(cells) == fields]
    sample = usual[:: 1 + len(usual) * fields // 20_000]
    kinds = [column_kind(column, options.missing_words) for column in zip(*sample, strict=True)]
    if fields == 1 and numeric:
        kinds = [Kind.NUMBER]
    table = _Table(rows, kinds, options, has_comments, spaced)
    start, header = table.find_start_and_header()
    names = [] if header is None else table.names_in(rows[header][1])
    width = max(filled_width(names), *map(filled_width, usual))
    data = [cells for _, cells in rows[start:] if not is_comment(cells)]
    kinds += [
        column_kind((cells[column] for cells in data if column < len(cells)), options.missing_words)
        for column in range(fields, width)
    ]
    line = 0 if header is None else rows[header][0]
    return Layout(padded(names, width), kinds[:width], line, start, fields, has_comments)


@dataclass
class _Table:
    """Tells names from data by how a row agrees with the kinds of the columns."""

    rows: Sequence[Row]
    kinds: list[Kind]
    options: ReadOptions
    has_comments: bool
    spaced: bool

    def __post_init__(self) -> None:
        self.numeric = [column for column, kind in enumerate(self.kinds) if kind is Kind.NUMBER]
        self.width = filled_width(["" if kind is Kind.MISSING else kind for kind in self.kinds])

    def find_start_and_header(self) -> tuple[int, int | None]:
        line = self.options.header_line
        first = next((index for index, row in enumerate(self.rows) if row[0] > (line or 0)), 0)
        start = self._first_data(first)
        if line is not None:
            return start, first - 1 if line else None
        if not any(self._is_full_header(cells) for _, cells in self.rows[:start]):
            # Details such as "Latitude, 54.3" pass for data, until the real names turn up below them.
            later = range(start, min(start + 100, len(self.rows) // 2))
            names = next((index for index in later if self._is_full_header(self.rows[index][1])), None)
            if names is not None and self.width > 1 and not is_comment(self.rows[names][1]):
                start = self._first_data(names)
        candidates = [index for index in range(start) if self._may_be_header(self.rows[index][1])]
        if not candidates:
            return self._without_header(start)
        header = max(reversed(candidates), key=lambda index: self._header_score(index, candidates[-1]))
        # What lies between the names and the first number is data too if it is missing or mistyped.
        while start - 1 > header and not self._holds_words(self.rows[start - 1][1]):
            start -= 1
        return start, header

    def names_in(self, cells: list[str]) -> list[str]:
        if is_comment(cells) and self.has_comments and (len(cells[0]) > 1 or self.spaced):
            first = cells[0].lstrip("#%/ ")
            cells = [first, *cells[1:]] if first or len(cells) == len(self.kinds) else cells[1:]
        if len(cells) == self.width - 1 >= 1 and self._has_row_labels():
            cells = ["", *cells]  # R leaves the column of row labels without a name
        return [" ".join(cell.split()) for cell in cells]

    def _has_row_labels(self) -> bool:
        labels = [cells[0] for _, cells in self.rows if len(cells) == len(self.kinds)][-20:]
        counts = all(label.isdecimal() for label in labels) and len(labels) > 2
        return self.kinds[0] is not Kind.NUMBER or (
            counts and all(int(b) - int(a) == 1 for a, b in pairwise(labels))
        )

    def _kinds_under(self, cells: list[str], kind: Kind) -> list[Kind]:
        return [
            Kind.MISSING if cell in self.options.missing_words else kind_of(cell)
            for cell, expected in zip(cells, self.kinds, strict=False)
            if expected is kind
        ]

    def _first_data(self, first: int) -> int:
        for index in range(first, len(self.rows)):
            cells = self.rows[index][1]
            found = self._kinds_under(cells, Kind.NUMBER)
            numbers, words = found.count(Kind.NUMBER), found.count(Kind.TEXT) + found.count(Kind.DATE)
            is_title = (self.has_comments and is_comment(cells)) or (
                len(cells) != len(self.kinds) and Kind.TEXT in map(kind_of, cells[:1])
            )
            if numbers >= max(words, 1) and not is_title:
                if Kind.TEXT not in self._kinds_under(cells, Kind.DATE):
                    return index
        return min(first + (self.options.header is None), len(self.rows))

    def _holds_words(self, cells: list[str]) -> bool:
        if len(self.numeric) == 1 and len(cells) == len(self.kinds) and not is_comment(cells):
            cell = cells[self.numeric[0]]
            if is_mistyped_number(cell) and not _UNIT.fullmatch(cell):
                return False
        return Kind.TEXT in self._kinds_under(cells, Kind.NUMBER) + self._kinds_under(cells, Kind.DATE)

    def _may_be_header(self, cells: list[str]) -> bool:
        names = self.names_in(cells)
        if self.spaced and len(names) != len(self.kinds):
            return False
        named = sum(
            bool(name) for column, name in enumerate(names) if column in self.numeric or not self.numeric
        )
        return (
            len(names) >= self.width
            and named > 0
            and 2 * sum(map(bool, names)) >= len(self.numeric) + (len(self.numeric) > 1 and bool(names[0]))
            and not all(name in MISSING or name in self.options.missing_words for name in names)
        )

    def _is_full_header(self, cells: list[str]) -> bool:
        found = self._kinds_under(self.names_in(cells), Kind.NUMBER)
        words = found.count(Kind.TEXT) == len(self.numeric) and Kind.NUMBER not in map(kind_of, cells)
        return words and self._may_be_header(cells) and Kind.DATE not in self._kinds_under(cells, Kind.DATE)

    def _header_score(self, index: int, last: int) -> float:
        """Names are many and distinct, unlike titles and groups, and are neither units nor values."""
        cells = self.rows[index][1]
        names = set(self.names_in(cells)[: max(self.width, 1)]) - {""}
        poor = sum(
            kind_of(name) is not Kind.TEXT or name.endswith(":") or bool(_UNIT.fullmatch(name))
            for name in names
        )
        apart = any(not any(between) for _, between in self.rows[index:last])
        mistyped = not self._holds_words(cells)
        return (len(names) - 0.6 * poor - 0.3 * is_comment(cells) - 0.5 * mistyped) / (1 + 2 * apart)

    def _without_header(self, start: int) -> tuple[int, int | None]:
        if start == len(self.rows):
            return 0, None
        line, cells = self.rows[start]
        above = next((row for row in reversed(self.rows[:start]) if any(row[1])), (0, []))
        if 1 < len(above[1]) < self.width and not self.spaced and not is_comment(above[1]):
            raise DataError(
                f"Line {above[0]} has {len(above[1])} names, but line {line} has {self.width} cells. If the "
                f"numbers hold the separator, save the file with quotes or semicolons. If line {above[0]} "
                f"holds no names, pass {option('header', 'none')}."
            )
        # Names such as 0, 1, 2 or 2019, 2020 show only as rising whole numbers above fractions.
        columns = [column for column in self.numeric if column < len(cells) and cells[column]]
        names = [
            int(cells[column]) for column in columns if cells[column].isdecimal() and len(cells[column]) < 9
        ]
        rest = [other for _, other in self.rows[start + 1 : start + 200] if len(other) == len(cells)]
        whole = [other[column].lstrip("-").isdecimal() for other in rest for column in columns]
        rising = len(names) == len(columns) and all(a < b for a, b in pairwise(names))
        fractional = len(rest) >= 5 and sum(whole) <= len(whole) / 20
        if names == list(range(len(columns))) and names and (not cells[0] or (fractional and len(names) > 1)):
            return start + 1, start
        if rising and fractional and len(names) > 1:
            raise DataError(
                f"Line {line} ({', '.join(cells[:4])}) may hold names or data. Pass {option('header', line)} "
                f"or {option('header', 'none')}."
            )
        return start, None
