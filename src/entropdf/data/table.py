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
_BOOKKEEPING = {  # the names that pandas, Polars, Dask, Stan and R's packages give to their own columns
    STORED_INDEX: r"|Unnamed: 0(\.\d+)*|\.\.\.1|__index_level_\d+__|__null_dask_index__",
    "a sampler's diagnostics": r"[a-z][a-z_]*__|\.(chain|iteration|draw)",
}
_IN_CACHE = 2**13  # values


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
    given: tuple[str, ...] = ()  # the columns that are context, and are not modelled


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
    if values.dtype.kind != "f" or values.itemsize >= 8:
        return values.astype(np.float64, copy=False)
    kind, narrow = np.finfo(values.dtype), values.astype(values.dtype.name).ravel()
    # For each exponent, the finest decimal grid that is no finer than the floats.
    exponents = np.arange(2 ** (1 + kind.nexp)) % 2**kind.nexp + kind.minexp - 1
    places = np.ceil((exponents - kind.nmant) * np.log10(2))
    tens, tenths = 10 ** places.clip(min=0), 10 ** (-places).clip(min=0)
    wide = np.empty(narrow.size)
    with np.errstate(all="ignore"):
        for start in range(0, narrow.size, _IN_CACHE):
            part = narrow[start : start + _IN_CACHE]
            exponent = (part.view(f"u{part.itemsize}") >> kind.nmant).astype(np.intp)
            up, down = tens.take(exponent), tenths.take(exponent)
            short = np.rint(part * down / up) * up / down
            wide[start : start + _IN_CACHE] = np.where(short.astype(part.dtype) == part, short, part)
    return wide.reshape(values.shape)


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
