"""Find the table among the first rows of a text file or a sheet: its columns, names and first row."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from entropdf.data.cells import (
    ID,
    Kind,
    Row,
    column_kind,
    filled_width,
    is_comment,
    is_dressed,
    is_mistyped_number,
    kind_of,
)
from entropdf.data.files.options import ReadOptions, option
from entropdf.data.files.source import NoRowsError
from entropdf.errors import DataError

_UNIT = re.compile(
    r"[(\[].*[)\]]|[^(\[]{0,5}[%°µ²³‰^].{0,5}|\w{1,3}/\w{1,3}|[kcmn]?[mgsl]|[kMGhm]?(Pa|W|Wh|N|J|V|Hz|bar)|"
    r"(?i:units?|deg\w*|sec|min|hr|ft|in|lbs?|psi|ksi|ppm|ppb|rpm|mph|knots|usd|eur)"
)
_MAX_DETAIL_LINES = 100
_MAX_NUMERIC_DETAILS = 10  # more rows than this that pass for data are a table of their own


class Layout:
    """Judges each row by how its cells agree with the kinds of the columns."""

    def __init__(self, rows: Sequence[Row], options: ReadOptions) -> None:
        self._rows, self._options = rows, options
        self.spaced = options.delimiter == " "  # then titles and names are split at their spaces too
        below = [cells for line, cells in rows if line > (options.header_line or 0) and any(cells)]
        numeric = [cells for cells in below if Kind.NUMBER in map(kind_of, cells)]
        plain = [cells for cells in numeric if not is_comment(cells)]
        self._has_comments = not numeric or 5 * len(plain) > len(numeric) or not is_comment(numeric[-1])
        body = (plain if self._has_comments else numeric) or below[options.header is None :]
        if not body:
            raise NoRowsError("There are no rows of data.")
        self.fields = Counter(map(len, reversed(body))).most_common(1)[0][0]  # the cells in a usual row
        usual = [cells for cells in body if len(cells) == self.fields]
        columns = list(zip(*usual[:: 1 + len(usual) // 300], strict=True))
        kinds = [column_kind(column, options.missing_words) for column in columns]
        # Notes and sums beside a table fill a few cells of a column, and say nothing about its header.
        sparse = {j for j, column in enumerate(columns) if 0 < 5 * sum(map(bool, column)) < len(column)}
        firm = [Kind.MISSING if j in sparse else kind for j, kind in enumerate(kinds)]
        self._kinds = firm if Kind.NUMBER in firm else kinds
        self._width = filled_width(["" if kind is Kind.MISSING else kind for kind in self._kinds])
        self._has_ids = kinds[0] is Kind.TEXT or any(ID.fullmatch(cells[0]) for cells in below)

        start, header = self._start_and_header()
        self.above, self.first_rows = rows[:start], rows[start:]
        self.header, names = (rows[header][0], self._names(rows[header][1])) if header >= 0 else (0, [])
        width = max(filled_width(names), *map(filled_width, usual))
        self.names = (names + [""] * width)[:width]  # as written: may be empty or repeated
        for j in range(self.fields, width):  # named, but past the end of most rows
            kinds.append(column_kind([row[j] for _, row in rows[start:] if row[j:]], options.missing_words))
        remarks = {j for j in sparse if self.header and not any(names[j : j + 1])}
        self.kinds = [Kind.TEXT if j in remarks else kind for j, kind in enumerate(kinds[:width])]

    def is_remark(self, cells: list[str]) -> bool:
        """Unlike a row of numbers whose id starts with "#"."""
        if not (self._has_comments and is_comment(cells)):
            return False
        found = self._under(["", *cells[1:]], Kind.NUMBER)
        is_id = self._has_ids and len(cells) == self.fields and re.match(r"#\w", cells[0])
        return not (is_id and Kind.NUMBER in found and Kind.TEXT not in found)

    def _start_and_header(self) -> tuple[int, int]:
        """Indices of the first row of data and of the names, which is -1 if there are none."""
        if (line := self._options.header_line) is not None:
            header = sum(row[0] <= line for row in self._rows) - 1
            start = self._first_data(header + 1)
        else:
            start = self._past_details(self._first_data(0))
            candidates = [index for index in range(start) if self._may_be_header(self._rows[index][1])]
            if not candidates:
                return self._without_header(start) if start < len(self._rows) else (0, -1)
            header = max(reversed(candidates), key=lambda index: self._score(index, candidates[-1]))
        while start - 1 > header and self._is_faulty_data(self._rows[start - 1][1]):
            start -= 1
        return start, header

    def _names(self, cells: list[str]) -> list[str]:
        if self.is_remark(cells):
            first = re.sub(r"^(#+|//|%+(?!\w))\s*", "", cells[0])
            cells = [first or cells[0], *cells[1:]] if first or not self.spaced else cells[1:]
        if self.spaced and len(cells) > self.fields:  # "Hs (m)" is one name
            cells = re.split(r" (?![(\[])", " ".join(cells))
        if len(cells) == self._width - 1 >= 1:  # R leaves the column of row labels without a name
            labels = [row[0] for _, row in self._rows[-20:] if len(row) == self.fields]
            steps = [int(b) - int(a) for a, b in pairwise(labels)] if _are_whole(labels) else []
            if self._kinds[0] is not Kind.NUMBER or (
                steps[1:] and min(steps) == 1
            ):  # some may be filtered out
                cells = ["", *cells]
        return [" ".join(cell.split()) for cell in cells]

    def _cells_under(self, cells: list[str], kind: Kind) -> list[str]:
        return [cell for cell, usual in zip(cells, self._kinds, strict=False) if usual is kind]

    def _under(self, cells: list[str], kind: Kind) -> list[Kind]:
        """What the cells hold in the columns of one kind."""
        return [kind_of(cell, self._options.missing_words) for cell in self._cells_under(cells, kind)]

    def _first_data(self, first: int) -> int:
        for index, (_, cells) in enumerate(self._rows[first:], first):
            found = self._under(cells, Kind.NUMBER)
            may_lack_cells = not self.spaced and self._kinds[0] is Kind.TEXT and len(cells) < self.fields
            is_title = (
                self.is_remark(cells)
                or (len(cells) != self.fields and Kind.TEXT in map(kind_of, cells[:1]) and not may_lack_cells)
                or Kind.TEXT in self._under(cells, Kind.DATE)
                or ("(1)" in cells[:2] and "(2)" in cells[1:3])  # the numbers of the columns
            )
            if not is_title and found.count(Kind.NUMBER) >= max(found.count(Kind.TEXT), 1):
                return index
        first_filled = next(index for index, (_, cells) in enumerate(self._rows) if any(cells))
        return first if self._options.header is not None else first_filled + 1

    def _past_details(self, start: int) -> int:
        """Details such as "Latitude, 54.3" pass for data, until the real names turn up below them."""
        numeric, above = 0, [cells for _, cells in self._rows[:start]]
        for index in range(start + 1, min(start + _MAX_DETAIL_LINES, (len(self._rows) + start) // 2)):
            cells, before = self._rows[index][1], self._rows[index - 1][1]
            fits = len(before) == self.fields
            numeric += fits and Kind.NUMBER in self._under(before, Kind.NUMBER)
            if numeric > _MAX_NUMERIC_DETAILS or (fits and kind_of(before[0]) in (Kind.NUMBER, Kind.DATE)):
                break
            is_apart = self._kinds[0] is not Kind.TEXT or not fits or not any(before) or is_comment(before)
            are_words = self._under(cells, Kind.NUMBER).count(Kind.TEXT) == self._kinds.count(Kind.NUMBER)
            if (
                self._width > 1
                and is_apart
                and are_words
                and cells not in above
                and self._may_be_header(cells)
            ):
                return start if is_comment(cells) or self._is_faulty_data(cells) else self._first_data(index)
        return start

    def _is_faulty_data(self, cells: list[str]) -> bool:
        """A row whose numbers are all missing or mistyped, unlike a row of names, units or dashes."""
        dates = self._under(cells, Kind.DATE)
        if is_comment(cells) or Kind.TEXT in dates or (any(cells) and not "".join(cells).strip("-–—=")):
            return False
        return Kind.DATE in dates or all(
            kind_of(cell, self._options.missing_words) is Kind.MISSING
            or (is_mistyped_number(cell) and not _UNIT.fullmatch(cell))
            for cell in self._cells_under(cells, Kind.NUMBER)
        )

    def _may_be_header(self, cells: list[str]) -> bool:
        names = self._names(cells)
        if len(names) < self._width or (self.spaced and len(names) != self.fields):
            return False
        found = self._under(names, Kind.NUMBER)
        named = len(found) - found.count(Kind.MISSING)
        return (2 * named > len(found) or (named > 0 and any(names[1:]))) if found else any(names)

    def _score(self, index: int, last: int) -> float:
        """Names are many and distinct, unlike titles and groups, and are neither units nor values."""
        cells = self._rows[index][1]
        names = set(self._names(cells)[: max(self._width, 1)]) - {""}
        values = {cell for _, later in self._rows[last + 1 : last + 20] for cell in later}
        good = {name for name in names - values if kind_of(name) is Kind.TEXT and not name.endswith(":")}
        score = 0.4 * len(names) + 0.6 * sum(not _UNIT.fullmatch(name) for name in good)
        is_apart = any(not any(between) for _, between in self._rows[index:last])
        return (score - 0.3 * is_comment(cells)) / (1 + 2 * is_apart + 4 * self._is_faulty_data(cells))

    def _without_header(self, start: int) -> tuple[int, int]:
        line, names = next((row for row in reversed(self._rows[:start]) if any(row[1])), (0, []))
        if 1 < len(names) < self._width and not self.spaced and not is_comment(names):
            raise DataError(
                f"Line {line} has {len(names)} names, but line {self._rows[start][0]} has {self._width} "
                "cells. If the numbers hold the separator, save the file with quotes or semicolons. If line "
                f"{line} holds no names, pass {option('header', 'none')}."
            )
        return (start + 1, start) if self._has_numbers_as_names(start) else (start, -1)

    def _has_numbers_as_names(self, start: int) -> bool:
        """Names such as 0, 1, 2 or 5%, 95% show beside a word, or by a form that the rows below lack."""
        line, cells = self._rows[start]
        first = list(filter(None, self._cells_under(cells, Kind.NUMBER)))
        rows = [row for _, row in self._rows[start + 1 : start + 200] if len(row) == len(cells)]
        rest = [cell for row in rows for cell in self._cells_under(row, Kind.NUMBER)]
        if Kind.TEXT in self._under(
            ["" if is_mistyped_number(cell) else cell for cell in cells], Kind.NUMBER
        ):
            return True
        if any(map(is_dressed, first)) and not any(map(is_dressed, rest)):
            return "%" in "".join(first) or len(set(filter(is_dressed, first))) == len(first) > 1
        if not first or not _are_whole(first):
            return False
        names, whole = list(map(int, first)), sum(cell.lstrip("-").isdecimal() for cell in rest)
        over_fractions = len(rows) >= 5 and whole <= len(rest) / 20
        positions = list(range(len(names)))  # as pandas names them
        if names == positions and (not cells[0] or (over_fractions and len(names) > 1)):
            return True
        are_in_order = names == sorted(set(names)) or sorted(names) == positions
        if over_fractions and (are_in_order if names[1:] else names == [0] and not whole):
            raise DataError(
                f"Line {line} ({', '.join(cells[:4])}) may hold names or data. Pass {option('header', line)} "
                f"or {option('header', 'none')}."
            )
        return False


def _are_whole(cells: Sequence[str]) -> bool:
    return all(cell.isdecimal() and len(cell) < 9 for cell in cells)
