"""Find the table among the first rows of a text file or a sheet: its columns, names and first row."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from entropdf.data.cells import ID, Kind, Row, column_kind, filled_width, is_comment, kind_of, padded
from entropdf.data.files.header import HeaderFinder
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import NoRowsError, check_width


@dataclass(frozen=True)
class Layout:
    names: list[str]  # as written: may be empty or repeated
    kinds: list[Kind]
    header: int  # the line of the names, 0 without one
    above: Sequence[Row]  # titles, names and units
    first_rows: Sequence[Row]
    fields: int  # cells in a usual row, with the empty ones at its end
    is_remark: Callable[[list[str]], bool]
    spaced: bool  # split at spaces, as a title or a name may then be too


def find_layout(rows: Sequence[Row], options: ReadOptions, spaced: bool = False) -> Layout:
    check_width(max((len(cells) for _, cells in rows), default=0))
    below = [cells for line, cells in rows if line > (options.header_line or 0) and any(cells)]
    numeric = [cells for cells in below if Kind.NUMBER in map(kind_of, cells)]
    plain = [cells for cells in numeric if not is_comment(cells)]
    has_comments = not numeric or 5 * len(plain) > len(numeric) or not is_comment(numeric[-1])
    body = (plain if has_comments else numeric) or below[options.header is None :]
    if not body:
        raise NoRowsError("There are no rows of data.")
    fields = Counter(map(len, reversed(body))).most_common(1)[0][0]
    usual = [cells for cells in body if len(cells) == fields]
    columns = list(zip(*usual[:: 1 + len(usual) // 300], strict=True))
    kinds = [column_kind(column, options.missing_words) for column in columns]
    # Notes and sums beside a table fill a few cells of a column, and say nothing about its header.
    sparse = [5 * sum(map(bool, column)) < len(column) for column in columns]
    firm = [Kind.MISSING if few else kind for kind, few in zip(kinds, sparse, strict=True)]
    has_ids = kinds[0] is Kind.TEXT or any(ID.fullmatch(cells[0]) for cells in below)

    def is_remark(cells: list[str]) -> bool:
        """Unlike a row of numbers whose id starts with "#"."""
        if not (has_comments and is_comment(cells)):
            return False
        found = {
            kind_of(cell) for cell, kind in zip(cells[1:], kinds[1:], strict=False) if kind is Kind.NUMBER
        }
        is_id = has_ids and len(cells) == fields and re.match(r"#\w", cells[0])
        return not (is_id and Kind.NUMBER in found and Kind.TEXT not in found)

    finder = HeaderFinder(rows, firm if Kind.NUMBER in firm else kinds, options, is_remark, spaced)
    start, header = finder.find_start_and_header()
    names = [] if header is None else finder.names_in(rows[header][1])
    width = max(filled_width(names), *map(filled_width, usual))
    names = padded(names, width)
    kinds = [
        Kind.TEXT if few and any(column) and not name and header is not None else kind
        for kind, few, column, name in zip(kinds, sparse, columns, names, strict=False)
    ]
    for column in range(fields, width):  # named, but past the end of most rows
        cells = (cells[column] for _, cells in rows[start:] if column < len(cells))
        kinds.append(column_kind(cells, options.missing_words))
    line = 0 if header is None else rows[header][0]
    return Layout(names, kinds, line, rows[:start], rows[start:], fields, is_remark, spaced)
