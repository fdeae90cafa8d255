"""Find the separator that splits a file's lines best."""

import re
from collections import Counter
from collections.abc import Sequence

from entropdf.data.cells import Kind, filled_width, is_comment, kind_of, undressed
from entropdf.data.files.options import ReadOptions, option
from entropdf.data.files.split import ONE_COLUMN, SPACES, split
from entropdf.errors import DataError

_CANDIDATES = ("\t", ";", "|", ",", SPACES, ONE_COLUMN)  # the first wins a tie
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\n')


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
    spaced = [line.replace("\t", " \t") for line in body]
    present = [each for each in _CANDIDATES if 2 * sum(each in line for line in spaced) >= len(body)]
    scores = {each: _score(body, filled[:200], each) for each in present}
    best = next(each for each in scores if scores[each] > max(scores.values()) - 0.02)
    head, *rest = (line.strip() for line in filled)
    repeats = rest.count(rest[0]) > 1 and 2 * len(set(rest)) < len(rest) if rest else False
    if best == SPACES and len(head.split()) == 1 and repeats and rest[0][0].isalpha():
        return ONE_COLUMN  # labels such as "Group 1", under one name
    if best in (",", SPACES) and all(kind_of(line.strip()) is not Kind.TEXT for line in body):
        return _one_number_or_two(lines, best, options)
    return best


def _rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Each line by itself, as these are a sample, in which a quote may well stay open."""
    ends = re.escape(separator or "\n")
    is_closed = re.compile(rf'(?: *+(?:"(?:[^"]|"")*+"|(?!"))[^{ends}]*+(?:{ends}|$))*+').fullmatch
    cut = (line[:100_000].rstrip("\n") for line in lines)
    text = "".join((line if is_closed(line) else line.replace('"', "")) + "\n" for line in cut)
    return [cells for _, cells in split(text, separator).rows()]


def _score(body: Sequence[str], top: Sequence[str], separator: str) -> float:
    """High where the rows are equally wide, their digits form numbers or dates, and a header agrees."""
    rows = _rows(body, separator)
    width, agreeing = Counter(map(len, rows)).most_common(1)[0]
    if width == 1 and separator != ONE_COLUMN:
        return 0.0
    digits: Counter[Kind] = Counter()
    for cells in rows:
        for cell in cells:
            digits[kind_of(cell)] += sum(map(str.isdigit, cell))
    understood = 1 - digits[Kind.TEXT] / max(digits.total(), 1)
    if not digits[Kind.NUMBER]:  # a line that no separator splits always looks even
        return (0.1 if separator in (SPACES, ONE_COLUMN) else 0.5) * agreeing / len(rows)
    has_header = False
    for line, cells in zip(top, _rows([line.lstrip("#% ") for line in top], separator), strict=False):
        kinds, fits = set(map(kind_of, cells)), width in (len(cells), filled_width(cells))
        has_header = fits and Kind.TEXT in kinds and Kind.NUMBER not in kinds
        if has_header or (fits and Kind.NUMBER in kinds and not is_comment([line]) and line in body):
            break
    # Rows may lack their last cells, but spaces that split unevenly are inside the cells.
    evenness = (1 if separator == SPACES else 0.3) * (1 - agreeing / len(rows))
    return 1 + understood + 0.5 * has_header - evenness


def _one_number_or_two(lines: Sequence[str], separator: str, options: ReadOptions) -> str:
    """Lines such as "12,5" or "99 609"."""
    if options.decimal == separator:
        return ONE_COLUMN
    numbers = {
        line: text for line, text in enumerate(map(str.strip, lines), 1) if kind_of(text) is Kind.NUMBER
    }
    if not numbers:
        return separator
    line, text = next(iter(numbers.items()))
    header = next((text for text in reversed(lines[: line - 1]) if text.strip()), "")
    if separator == "," and len(_rows([header], ",")[0]) > 1 and ", " not in header:
        return ","
    figures = map(undressed, numbers.values())
    if any(separator not in text or unit or re.search(rf"{separator}0\d", text) for text, unit, _ in figures):
        return ONE_COLUMN
    if separator == ",":
        ways = (
            f"{option('decimal', ',')} for a decimal comma, {option('separator', ',')} for two columns, or "
            f"{option('separator', 'none')} with {option('decimal', '.')} for thousands"
        )
    elif [text.split()[0] for text in numbers.values()][:3] == ["1", "2", "3"]:
        return SPACES  # a row counter, and a column
    else:
        ways = f"{option('separator', 'none')} for thousands, or {option('separator', 'space')} for columns"
    raise DataError(f"Line {line}: {text!r} may be one number or two. Pass {ways}.")
