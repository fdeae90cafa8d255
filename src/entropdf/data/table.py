"""Named columns of numbers, as read from a file or a Python object."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from entropdf.arrays import Array
from entropdf.data.labels import Labels
from entropdf.errors import DataError

ColumnKey = str | int
STORED_INDEX = "a stored index"
_BOOKKEEPING = {  # the names that pandas, Dask, Stan and R's posterior package give to their own columns
    STORED_INDEX: r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__",
    "a sampler's diagnostics": r"[a-z][a-z_]*__|\.(chain|iteration|draw)",
}
_POWERS = np.array([float(10**power) for power in range(23)])  # those that a float holds exactly


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]
    values: Array  # (rows, columns), float64, NaN where a cell is missing
    notes: tuple[str, ...] = ()  # what the reader inferred or left out, a sentence each
    # The columns that are categories, with their labels: none where the values stand for themselves.
    categories: Mapping[str, Labels] = field(default_factory=dict)
    is_part: bool = False  # of a larger table, in which its labels may repeat
    # Where cells were written as limits: -1 at one such as "<0.5", 1 at one such as ">250", else 0.
    beyond: Array | None = None


def bookkeeping(name: str) -> str:
    """What a column holds, if its name shows that a program added it. Otherwise ""."""
    return next((what for what, names in _BOOKKEEPING.items() if re.fullmatch(names, name)), "")


def left_out(reasons: Mapping[str, str]) -> list[str]:
    """Notes on columns, one for each reason."""
    groups: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        groups.setdefault(reason, []).append(repr(name))
    return [
        f"Left out {', '.join(names[:30])}{', ...' * (len(names) > 30)}: {reason}."
        for reason, names in groups.items()
    ]


def widened(values: Array) -> Array:
    """As float64. A narrower float becomes the short decimal that it was stored for, if there is one."""
    wide = values.astype(np.float64, copy=False)
    if values.dtype.kind != "f" or values.itemsize >= 8:
        return wide
    with np.errstate(all="ignore"):
        last_sure = np.floor(np.log10(np.abs(wide))) + 1 - np.finfo(values.dtype).precision
        result = wide
        for place in (np.where(last_sure > 0, last_sure, last_sure - 1), last_sure):
            step = _POWERS[np.abs(np.nan_to_num(place)).clip(0, 22).astype(np.intp)]
            short = np.where(place < 0, np.rint(wide * step) / step, np.rint(wide / step) * step)
            result = np.where(short.astype(values.dtype) == values, short, result)
    return result


def column_index(names: Sequence[str], key: ColumnKey) -> int:
    """The position of a column that is given by name or by position. An integer label is a name."""
    if isinstance(key, int | np.integer) and not isinstance(key, bool):
        if str(key) in names:
            return names.index(str(key))
        if -len(names) <= key < len(names):
            return int(key) % len(names)
        raise DataError(f"There is no column {key}: positions run from 0 to {len(names) - 1}.")
    if key in names:
        return names.index(key)
    folded = [name.casefold() for name in names]
    nearest = difflib.get_close_matches(str(key).casefold(), folded, n=3, cutoff=0.5)
    if nearest:
        hint = "The nearest names: " + ", ".join(repr(n) for n in names if n.casefold() in nearest)
    else:
        hint = "The columns: " + ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
    raise DataError(f"There is no column {key!r}. {hint}.")
