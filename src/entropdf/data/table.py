"""Named columns of numbers, as read from a file or a Python object."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from entropdf.arrays import Array
from entropdf.data.labels import Labels
from entropdf.errors import DataError

ColumnKey = str | int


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


def column_index(names: Sequence[str], key: ColumnKey) -> int:
    """The position of a column that is given by name or by position."""
    if isinstance(key, int | np.integer) and not isinstance(key, bool):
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
