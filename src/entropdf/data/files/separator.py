"""Split lines into cells, and find the separator that does it best."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from entropdf.data.cells import Kind, Row, filled_width, is_comment, kind_of
from entropdf.data.files.options import ReadOptions, option
from entropdf.errors import DataError

SPACES, ONE_COLUMN = " ", ""
_CANDIDATES = ("\t", ";", "|", ",", SPACES, ONE_COLUMN)  # the first wins a tie
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\n')


def split_lines(lines: Iterable[str], separator: str, first: int = 1) -> Iterator[Row]:
    lines = (line.lstrip("\ufeff") for line in lines)  # joined files keep their byte order marks
    if separator == SPACES:
        lines = (" ".join(line.split()) + "\n" for line in lines)
    # A quote in a comment opens no cell.
    lines = (line.replace('"', "") if line[:1] == "#" and line.count('"') % 2 else line for line in lines)
    reader = csv.reader(lines, delimiter=separator or "\x1f", skipinitialspace=True)
    line = first
    try:
        for cells in reader:
            if first + reader.line_num - line > 1 and _swallows_rows(cells, separator):
                raise csv.Error
            yield line, [cell.strip().strip("\0\x1a") for cell in cells]
            line = first + reader.line_num
    except csv.Error:
        raise DataError(
            f"Line {line} opens a quote that it does not close, or has an overlong cell. Correct the line."
        ) from None


def _swallows_rows(cells: Sequence[str], separator: str) -> bool:
    inner = [line for cell in cells for line in cell.split("\n")[1:]]
    parts = [line.split(separator or "\x1f") for line in inner]
    return any(len(row) >= len(cells) and Kind.NUMBER in map(kind_of, row) for row in parts)


def find_separator(lines: Sequence[str], options: ReadOptions) -> str:
    if options.delimiter is not None:
        return options.delimiter
    if declared := _DECLARATION.fullmatch(lines[0]):
        return declared[1] if any(declared[1] in line for line in lines[1:3]) else ONE_COLUMN
    filled = [line for line in lines[max((options.header_line or 0) - 1, 0) :] if line.strip(" \t\n,;")]
    with_digits = [line for line in filled if re.search(r"\d", line)]
    body = [line for line in with_digits if not is_comment([line])] or with_digits or filled
    body = body[len(body) // 4 :]  # clear of the titles
    body = body[:: 1 + max(len(body) // 100, sum(map(len, body)) // 20_000)]
    if not body:
        return ONE_COLUMN
    present = [
        each
        for each in _CANDIDATES
        if 2 * sum(each in line.replace("\t", " \t") for line in body) >= len(body)
    ]
    scores = {each: _score(body, filled[:200], each) for each in present}
    best = next(each for each in scores if scores[each] > max(scores.values()) - 0.02)
    head, *rest = (line.strip() for line in filled)
    repeats = rest.count(rest[0]) > 1 and 2 * len(set(rest)) < len(rest) if rest else False
    if best == SPACES and len(head.split()) == 1 and repeats and rest[0][0].isalpha():
        return ONE_COLUMN  # labels such as "Group 1", under one name
    if best == "," and all(kind_of(line.strip()) is not Kind.TEXT for line in body):
        return _comma_or_decimal(lines, options)
    return best


def _cells(line: str, separator: str) -> list[str]:
    return next(split_lines([line[:100_000].rstrip("\n")], separator), (0, []))[1]


def _score(body: Sequence[str], top: Sequence[str], separator: str) -> float:
    """High where the rows are equally wide, their digits form numbers or dates, and a header agrees."""
    rows = [_cells(line, separator) for line in body]
    width, agreeing = Counter(map(len, rows)).most_common(1)[0]
    if width == 1 and separator != ONE_COLUMN:
        return 0.0
    digits: Counter[Kind] = Counter()
    for cells in rows:
        for cell in cells:
            digits[kind_of(cell)] += sum(map(str.isdigit, cell))
    understood = 1 - digits[Kind.TEXT] / max(digits.total(), 1)
    has_header = False
    for line in top:
        cells = _cells(line.lstrip("#% ") or " ", separator)
        kinds = set(map(kind_of, cells))
        if len(cells) == width and Kind.NUMBER in kinds and not is_comment([line]) and line in body:
            break
        if Kind.TEXT in kinds and Kind.NUMBER not in kinds and width in (len(cells), filled_width(cells)):
            has_header = True
            break
    if not digits[Kind.NUMBER]:  # a line that no separator splits always looks even
        return (0.1 if separator in (SPACES, ONE_COLUMN) else 0.5) * agreeing / len(rows)
    # Rows may lack their last cells, but spaces that split unevenly are inside the cells.
    evenness = (1 if separator == SPACES else 0.3) * (1 - agreeing / len(rows))
    return 1 + understood + 0.5 * has_header - evenness


def _comma_or_decimal(lines: Sequence[str], options: ReadOptions) -> str:
    """Lines such as 12,5 hold one number or two."""
    if options.decimal == ",":
        return ONE_COLUMN
    numbers = [
        (line, text.strip()) for line, text in enumerate(lines, 1) if kind_of(text.strip()) is Kind.NUMBER
    ]
    if not numbers:
        return ","
    header = next((text for text in reversed(lines[: numbers[0][0] - 1]) if text.strip()), "")
    if len(_cells(header or " ", ",")) > 1 and ", " not in header:
        return ","
    if any("," not in text or re.search(r",0\d", text) for _, text in numbers):
        return ONE_COLUMN
    line, text = numbers[0]
    raise DataError(
        f"Line {line}: {text!r} may be one number or two. Pass {option('decimal', ',')} for a decimal comma, "
        f"{option('separator', ',')} for two columns, or {option('separator', 'none')} with "
        f"{option('decimal', '.')} for thousands."
    )
