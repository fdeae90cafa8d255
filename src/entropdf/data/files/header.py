"""Tell the names from the titles and units around them, and from the data below."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from entropdf.data.cells import (
    Kind,
    Row,
    filled_width,
    is_comment,
    is_dressed,
    is_mistyped_number,
    kind_of,
)
from entropdf.data.files.options import ReadOptions, option
from entropdf.errors import DataError

_UNIT = re.compile(
    r"[(\[].*[)\]]|[^(\[]{0,5}[%°µ²³‰^].{0,5}|\w{1,3}/\w{1,3}|[kcmn]?[mgsl]|[kMGhm]?(Pa|W|Wh|N|J|V|Hz|bar)|"
    r"(?i:units?|deg\w*|sec|min|hr|ft|in|lbs?|psi|ksi|ppm|ppb|rpm|mph|knots|usd|eur)"
)
_MAX_DETAIL_LINES = 100
_MAX_NUMERIC_DETAILS = 10  # more rows than this that pass for data are a table of their own


@dataclass
class HeaderFinder:
    """Judges each row by how its cells agree with the kinds of the columns."""

    rows: Sequence[Row]
    kinds: list[Kind]
    options: ReadOptions
    is_remark: Callable[[list[str]], bool]
    spaced: bool

    def __post_init__(self) -> None:
        self._numeric = [column for column, kind in enumerate(self.kinds) if kind is Kind.NUMBER]
        self._width = filled_width(["" if kind is Kind.MISSING else kind for kind in self.kinds])

    def find_start_and_header(self) -> tuple[int, int | None]:
        """Indices of the first row of data and of the names."""
        line = self.options.header_line
        if line is None:
            start = self._past_details(self._first_data(0))
            candidates = [index for index in range(start) if self._may_be_header(self.rows[index][1])]
            if not candidates:
                return self._without_header(start)
            header = max(reversed(candidates), key=lambda index: self._score(index, candidates[-1]))
        else:
            header = sum(row[0] <= line for row in self.rows) - 1
            start = self._first_data(header + 1)
        while start - 1 > header and self._is_faulty_data(self.rows[start - 1][1]):
            start -= 1
        return start, header if header >= 0 else None

    def names_in(self, cells: list[str]) -> list[str]:
        if self.is_remark(cells):
            first = re.sub(r"^(#+|//|%+(?!\w))\s*", "", cells[0])
            cells = [first or cells[0], *cells[1:]] if first or not self.spaced else cells[1:]
        if self.spaced and len(cells) > len(self.kinds):  # "Hs (m)" is one name
            cells = re.split(r" (?![(\[])", " ".join(cells))
        if len(cells) == self._width - 1 >= 1 and self._has_row_labels():
            cells = ["", *cells]  # R leaves the column of row labels without a name
        return [" ".join(cell.split()) for cell in cells]

    def _has_row_labels(self) -> bool:
        labels = [cells[0] for _, cells in self.rows[-20:] if len(cells) == len(self.kinds)]
        counts = len(labels) > 2 and all(label.isdecimal() and len(label) < 9 for label in labels)
        return self.kinds[0] is not Kind.NUMBER or (
            counts and all(int(b) - int(a) == 1 for a, b in pairwise(labels))
        )

    def _under(self, cells: list[str], kind: Kind) -> list[Kind]:
        """What the cells hold in the columns of one kind."""
        pairs = zip(cells, self.kinds, strict=False)
        return [kind_of(cell, self.options.missing_words) for cell, usual in pairs if usual is kind]

    def _first_data(self, first: int) -> int:
        for index in range(first, len(self.rows)):
            cells = self.rows[index][1]
            found = self._under(cells, Kind.NUMBER)
            is_title = (
                self.is_remark(cells)
                or (len(cells) != len(self.kinds) and self._starts_oddly(cells))
                or Kind.TEXT in self._under(cells, Kind.DATE)
                or ("(1)" in cells[:2] and "(2)" in cells[1:3])  # the numbers of the columns
            )
            if not is_title and found.count(Kind.NUMBER) >= max(found.count(Kind.TEXT), 1):
                return index
        first_filled = next((index for index, row in enumerate(self.rows) if any(row[1])), 0)
        return first if self.options.header is not None else first_filled + 1

    def _starts_oddly(self, cells: list[str]) -> bool:
        return Kind.TEXT in map(kind_of, cells[:1]) and (
            self.spaced or self.kinds[0] is not Kind.TEXT or len(cells) > len(self.kinds)
        )

    def _past_details(self, start: int) -> int:
        """Details such as "Latitude, 54.3" pass for data, until the real names turn up below them."""
        numeric = 0
        for index in range(start + 1, min(start + _MAX_DETAIL_LINES, (len(self.rows) + start) // 2)):
            cells, before = self.rows[index][1], self.rows[index - 1][1]
            fits = len(before) == len(self.kinds)
            numeric += fits and Kind.NUMBER in self._under(before, Kind.NUMBER)
            if numeric > _MAX_NUMERIC_DETAILS or (fits and kind_of(before[0]) in (Kind.NUMBER, Kind.DATE)):
                break
            is_apart = self.kinds[0] is not Kind.TEXT or not fits or not any(before) or is_comment(before)
            is_new = all(cells != earlier for _, earlier in self.rows[:start])
            words = self._under(cells, Kind.NUMBER).count(Kind.TEXT) == len(self._numeric)
            if self._width > 1 and is_apart and is_new and words and self._may_be_header(cells):
                return start if is_comment(cells) or self._is_faulty_data(cells) else self._first_data(index)
        return start

    def _is_faulty_data(self, cells: list[str]) -> bool:
        """A row whose numbers are all missing or mistyped, unlike a row of names, units or dashes."""
        if is_comment(cells) or (any(cells) and not "".join(cells).strip("-–—=")):
            return False
        if Kind.TEXT in self._under(cells, Kind.DATE):
            return False
        return Kind.DATE in self._under(cells, Kind.DATE) or all(
            kind_of(cell, self.options.missing_words) is Kind.MISSING
            or (is_mistyped_number(cell) and not _UNIT.fullmatch(cell))
            for cell in (cells[column] for column in self._numeric if column < len(cells))
        )

    def _may_be_header(self, cells: list[str]) -> bool:
        names = self.names_in(cells)
        if len(names) < self._width or (self.spaced and len(names) != len(self.kinds)):
            return False
        if not self._numeric:
            return any(names)
        found = self._under(names, Kind.NUMBER)
        named = len(found) - found.count(Kind.MISSING)
        return 2 * named > len(found) or (named > 0 and any(names[1:]))

    def _score(self, index: int, last: int) -> float:
        """Names are many and distinct, unlike titles and groups, and are neither units nor values."""
        cells = self.rows[index][1]
        names = set(self.names_in(cells)[: max(self._width, 1)]) - {""}
        values = {cell for _, later in self.rows[last + 1 : last + 20] for cell in later}
        poor = sum(
            kind_of(name) is not Kind.TEXT
            or name in values
            or name.endswith(":")
            or bool(_UNIT.fullmatch(name))
            for name in names
        )
        score = len(names) - 0.6 * poor - 0.3 * is_comment(cells)
        is_apart = any(not any(between) for _, between in self.rows[index:last])
        return score / (1 + 2 * is_apart + 4 * self._is_faulty_data(cells))

    def _without_header(self, start: int) -> tuple[int, int | None]:
        if start >= len(self.rows):
            return 0, None
        line = self.rows[start][0]
        above = next((row for row in reversed(self.rows[:start]) if any(row[1])), (0, []))
        if 1 < len(above[1]) < self._width and not self.spaced and not is_comment(above[1]):
            raise DataError(
                f"Line {above[0]} has {len(above[1])} names, but line {line} has {self._width} cells. If the "
                f"numbers hold the separator, save the file with quotes or semicolons. If line {above[0]} "
                f"holds no names, pass {option('header', 'none')}."
            )
        return (start + 1, start) if self._has_numbers_as_names(start) else (start, None)

    def _has_numbers_as_names(self, start: int) -> bool:
        """Names such as 0, 1, 2 or 2019, 2020 show beside a word, or as whole numbers above fractions."""
        line, cells = self.rows[start]
        columns = [column for column in self._numeric if column < len(cells) and cells[column]]
        first = [cells[column] for column in columns]
        if any(
            kind_of(cell, self.options.missing_words) is Kind.TEXT and not is_mistyped_number(cell)
            for cell in first
        ):
            return True
        rest = [other for _, other in self.rows[start + 1 : start + 200] if len(other) == len(cells)]
        if any(map(is_dressed, first)) and not any(is_dressed(row[j]) for row in rest for j in columns):
            return (
                "%" in "".join(first) or len(set(filter(is_dressed, first))) == len(first) > 1
            )  # "5%", "<10"
        if not first or not all(cell.isdecimal() and len(cell) < 9 for cell in first):
            return False
        names = list(map(int, first))
        whole = [other[column].lstrip("-").isdecimal() for other in rest for column in columns]
        over_fractions = len(rest) >= 5 and sum(whole) <= len(whole) / 20
        if names == list(range(len(names))) and (not cells[0] or (over_fractions and len(names) > 1)):
            return True  # as pandas names them
        is_rising = (
            all(a < b for a, b in pairwise(names)) if len(names) > 1 else names == [0] and not any(whole)
        )
        if is_rising and over_fractions:
            raise DataError(
                f"Line {line} ({', '.join(cells[:4])}) may hold names or data. Pass {option('header', line)} "
                f"or {option('header', 'none')}."
            )
        return False
