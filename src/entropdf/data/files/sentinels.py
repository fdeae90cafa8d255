"""Notice codes such as 999 or -200 that stand for "missing" among the real values."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from entropdf.arrays import Array
from entropdf.data.files.options import option
from entropdf.errors import DataError

_KEPT = 16  # distinct values at each end of a column
_NEIGHBOURS = 10
_NINES = re.compile(r"-?(9{2,}(\.9+)?|9\.99+|9{3,}[078]|999\.25)|-9(\.9)?")
_OTHER_CODES = {7777, 8888, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1}


class SentinelWatch:
    """Keeps each column's outermost values with their counts, so the verdict ignores size and order."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._ends = [(np.empty(0), np.empty(0))] * len(names)
        self._is_flag: Array | bool = True

    def see(self, values: Array) -> None:
        """Columns past the named ones are side columns."""
        side = values[:, len(self._names) :]
        self._is_flag &= np.all(np.isin(side, (-1, 0, 1)) | np.isnan(side), axis=0)
        for rows in np.split(values, [1000]):  # the first rows spare the sorting of most others
            for column, (kept, _) in enumerate(self._ends):
                new = rows[:, column]
                if len(kept) == 2 * _KEPT:
                    new = new[(new <= kept[_KEPT - 1]) | (new >= kept[_KEPT])]
                self._add(column, *map(_ends, np.unique(new[np.isfinite(new)], return_counts=True)))

    def absorb(self, other: SentinelWatch) -> None:
        self._is_flag &= other._is_flag
        for column, ends in enumerate(other._ends):
            self._add(column, *ends)

    def _add(self, column: int, values: Array, counts: Array) -> None:
        kept, old_counts = self._ends[column]
        merged, slots = np.unique(np.r_[kept, values], return_inverse=True)
        self._ends[column] = _ends(merged), _ends(np.bincount(slots, np.r_[old_counts, counts]))

    def check(self) -> None:
        is_censored = np.any(self._is_flag)  # then a limit, however far off, is a run-out
        found = [
            (name, value, count)
            for name, ends in zip(self._names, self._ends, strict=True)
            for value, count in _suspects(*ends)
            if value < 0 or not is_censored
        ]
        if not found:
            return
        places = [f"{_text(value)} in {name!r} ({count:,} of the cells)" for name, value, count in found]
        codes = list(dict.fromkeys(_text(value) for _, value, _ in found))
        flags = " ".join(f"--missing {code}" for code in codes)
        raise DataError(
            f"Far from the other values, and so probably a code for 'missing': {', '.join(places[:8])}"
            f"{', ...' * (len(places) > 8)}. If so, pass {flags} (missing=[{', '.join(codes)}] in Python). "
            f"If the values are real, pass {option('missing', 'none')}."
        )


def _ends(ordered: Array) -> Array:
    return ordered if len(ordered) <= 2 * _KEPT else np.r_[ordered[:_KEPT], ordered[-_KEPT:]]


def _text(value: float) -> str:
    """Without the noise of a value that was stored in single precision."""
    short = f"{value:.7g}"
    is_single = abs(value) < 3e38 and float(np.float32(short)) == value
    return repr(float(short) if is_single else value).removesuffix(".0")


def _is_code(value: float) -> bool:
    return bool(_NINES.fullmatch(_text(value))) or abs(value) in _OTHER_CODES


def _suspects(ordered: Array, counts: Array) -> Iterator[tuple[float, int]]:
    count_of = dict(zip(ordered.tolist(), map(int, counts), strict=True))
    codes = {value for value, count in count_of.items() if count > 1 and _is_code(value)}
    if len(codes) == len(count_of):
        yield from count_of.items()
        return
    for inward in (list(count_of)[::-1], list(count_of)):
        for rank, value in enumerate(inward[:3]):  # a second code or a real outlier may lie further out
            rest = [other for other in inward[rank + 1 :] if other not in codes]
            may_be_code = value and (rank == 0 or _is_code(value) or value % 100 == 0)
            if may_be_code and len(rest) > max(1, 2 * rank) and _stands_apart(value, count_of[value], rest):
                yield value, count_of[value]


def _stands_apart(value: float, count: int, rest: list[float]) -> bool:
    """`rest` are the others, nearest first. A value that looks like a code needs less of a gap."""
    gap, spread = abs(value - rest[0]), abs(rest[-1] - rest[0])
    near = abs(rest[:_NEIGHBOURS][-1] - rest[0])
    if count == 1:
        return _is_code(value) and abs(value) > 900 and len(rest) >= 5 and gap > 3 * spread
    if value < 0 <= min(rest) and value.is_integer() and len(rest) >= 5:
        return gap > (near / 3 if value < -5 else near)
    if _is_code(value) or (value < 0 and value % 100 == 0 and len(rest) >= 5):
        return gap > max(near, abs(value) / 5)
    return len(rest) >= _NEIGHBOURS and gap > spread * (1000 if count == 2 else 3 if value < 0 else 10)
