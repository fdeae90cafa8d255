"""What the text of a cell means."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

Row = tuple[int, list[str]]  # the line's number, and its cells without surrounding space


class Kind(StrEnum):
    NUMBER = "numbers"
    DATE = "dates or times"
    TEXT = "text"
    MISSING = "empty"


class Native(str):
    """A number that its file stores as a number, so that no decimal mark is in question."""


_MISSING = "na n/a n.a. nan -nan null none nil missing n.d. n/d nd - -- --- – — . .. ... ? <na> \\n"
_ERRORS = "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #NV #WERT! #ZAHL! #BEZUG!"
# Listed case by case, because "Na" and "Nd" are elements.
MISSING = frozenset(f"{_MISSING} {_MISSING.upper()} {_ERRORS} NaN NaT None Null Missing N/a".split()) | {""}
# Among labels, "None", "ND", "-" and the like are more often real than not.
NO_LABEL = frozenset(f"NA N/A n/a NaN nan NULL null <NA> \\N {_ERRORS}".split()) | {""}
TRUTHS = frozenset({"true", "false", "wahr", "falsch"})  # as programs write booleans
FLAGS = dict.fromkeys(["true", "t", "yes", "y", "wahr", "ja"], 1.0)
FLAGS |= dict.fromkeys(["false", "f", "no", "n", "falsch", "nein"], 0.0)

_GAPS = " \u00a0\u202f\u2009'’"  # may stand between thousands with either decimal mark
_SIGNS = "−–－＋．"
_OTHER = {".": ",", ",": "."}
_PLAIN = {
    mark: str.maketrans(_SIGNS + "dD" + mark, "---+.ee.", _GAPS + other) | {ord("∞"): "inf"}
    for mark, other in _OTHER.items()
}
_NUMBER = {
    mark: re.compile(
        rf"[-+−–－＋]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}(?=\.))"
        rf"(?:[{mark}．]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+|[dD][-+]\d+)?|(?i:inf|infinity)|∞)"
    )
    for mark, other in _OTHER.items()
}
EITHER_WAY = re.compile(r"[-+−–]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234: a thousand and more, or one and a bit
_DRESSED = re.compile(
    r"(?=.*[<>≤≥＜＞%$€£¥₹(]|.*-$)(?:(?P<below>[<≤＜]=?)|(?P<above>[>≥＞]=?))?\s*(?P<sign>[-+−(]?)\s*"
    r"(?P<before>[$€£¥₹]?)\s*(?P<figure>[^%$€£¥₹)]*?)\s*(?P<after>[%$€£¥₹]?)(?P<close>\)?)"
)
ID = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|unnamed: \d+)|.*[a-z](ID|Id)")
_MISTYPED = re.compile(r"[^\w(\[]*\d|[a-z]+\.? \W?\d|\w+\.? \W?\d+[.,]\d|[OoIl][.,]?\d+[.,]\d")
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}|\d\d?:\d\d|\d{{4}}[-/]\d\d?$|\d\d?[-. ]+{_MONTH}|{_MONTH}[- ]\d)"
    r"(?:[-+:./ \dTZ]|, |[ap]m|utc|gmt)*",
    re.IGNORECASE,
)


class Figure(NamedTuple):
    text: str
    unit: str = ""  # a percent or currency sign
    beyond: int = 0  # -1 for "<0.5", 1 for ">250"


def undressed(cell: str) -> Figure:
    """What stands for the number in "<0.5", "12%", "$1,234", or a negative "(0.87)" or "0.87-"."""
    if len(cell) > 40 or isinstance(cell, Native) or not (parts := _DRESSED.fullmatch(cell)):
        return Figure(cell)
    text = parts["sign"] + parts["figure"] + parts["close"]
    text = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text)
    if (parts["before"] and parts["after"]) or not _is_plain(text):
        return Figure(cell)
    return Figure(text, parts["before"] or parts["after"], bool(parts["above"]) - bool(parts["below"]))


def is_dressed(cell: str) -> bool:
    return undressed(cell).text != cell


def _is_plain(cell: str) -> bool:
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def parse_number(cell: str, mark: str) -> float | None:
    if isinstance(cell, Native):
        return float(cell)
    if cell in MISSING:
        return math.nan
    return float(cell.translate(_PLAIN[mark])) if _NUMBER[mark].fullmatch(cell) else None


@lru_cache(2**14)  # the first rows are judged several times
def kind_of(cell: str, missing: frozenset[str] = frozenset()) -> Kind:
    if cell in MISSING:
        return Kind.MISSING
    if isinstance(cell, Native) or _is_plain(cell) or (cell not in missing and is_dressed(cell)):
        return Kind.NUMBER
    if cell in missing:
        return Kind.MISSING
    return Kind.DATE if _DATE.fullmatch(cell) else Kind.TEXT


def column_kind(cells: Iterable[str], missing: frozenset[str]) -> Kind:
    """The kind of most cells, so that a typo leaves a column numeric and is then reported."""
    kinds = [(kind_of(cell, missing), cell) for cell in cells]
    counts = Counter(kind for kind, _ in kinds)
    if not any(_is_plain(cell) for _, cell in kinds):
        dressed = [cell for kind, cell in kinds if kind is Kind.NUMBER]
        # Classes, such as "<18", "18-65", ">65", or "20-", "30-".
        if (
            20 * counts[Kind.TEXT] > len(dressed)
            or {undressed(cell).beyond for cell in dressed} == {-1, 1}
            or all(cell.removesuffix("-").isdecimal() for cell in dressed)
        ):
            counts[Kind.TEXT] += counts.pop(Kind.NUMBER, 0)
    commonest = max((Kind.NUMBER, Kind.DATE, Kind.TEXT), key=counts.__getitem__)
    return commonest if counts[commonest] else Kind.MISSING


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cells that can be read in only one way."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if ("." in cell or "," in cell) and not isinstance(cell, Native):
            marks = [mark for mark in _OTHER if _NUMBER[mark].fullmatch(undressed(cell).text)]
            if len(marks) == 1:
                votes[marks[0]] += 1
                if votes[marks[0]] == 20:
                    break
    return votes.most_common(1)[0][0] if votes else None


def is_mistyped_number(cell: str) -> bool:
    """Such as "12.3x", "<5" or "about 12", unlike a sentence or a name such as "PM2.5" or "Run 2"."""
    return len(cell.split()) <= 2 and bool(_MISTYPED.match(cell)) and kind_of(cell) is not Kind.NUMBER


def is_comment(cells: Sequence[str]) -> bool:
    return bool(cells) and cells[0].startswith(("#", "%", "//")) and cells[0] not in MISSING


def filled_width(cells: Sequence[str]) -> int:
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell), 0)


def padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))
