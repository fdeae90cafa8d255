"""The labels of categories. A column of labels is held as their positions in a tuple: its codes."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.errors import DataError
from entropdf.limits import MAX_LEVELS

Labels = tuple[str, ...] | tuple[bool, ...]
BOOLEANS: Labels = (False, True)
FEW_LEVELS = 20  # text with more must repeat itself, or it is no category


def is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ == "NAType" or (isinstance(cell, float) and np.isnan(cell))


def encode(values: Any, labels: Labels, what: str) -> Array:
    """The code of each label, -1 for an unknown one and NaN for a missing one. Numbers are codes already."""
    cells = np.asarray(values, dtype=None if isinstance(values, np.ndarray) else object)
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    codes: dict[Any, float] = {label: code for code, label in enumerate(labels)}
    flat = cells.ravel().tolist()
    try:
        for cell in set(flat) - set(codes):
            codes[cell] = np.nan if is_missing(cell) else float(cell) if isinstance(cell, Real) else -1
    except TypeError:
        raise DataError(f"Give {what} as labels, such as {labels[0]!r}.") from None
    return np.fromiter(map(codes.__getitem__, flat), float, len(flat)).reshape(cells.shape)


def check_level_count(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise DataError(
            f"Column {name!r} has {count:,} different values, and a category holds at most {MAX_LEVELS:,}. "
            "Merge the rare ones or, if it holds ids or free text, leave it out (`columns=`)."
        )


def check_repeats(name: str, labels: Labels, rows: int) -> None:
    """Refuse text that is ids, prose or mistyped numbers."""
    numeric = sum(str(label).strip("+- ").replace(",", "").replace(".", "").isdecimal() for label in labels)
    if len(labels) > FEW_LEVELS and 2 * numeric > len(labels):
        cause = "numbers that are stored as text. Convert them"
    elif len(labels) == rows or FEW_LEVELS < len(labels) > rows / 2:
        cause = "ids or free text. Leave it out (`columns=` picks the columns to fit)"
    else:
        return
    raise DataError(
        f"Found text in column {name!r}, from row 0 on, with {len(labels):,} different values in {rows:,} "
        f"rows, such as {str(labels[0])[:40]!r}. It looks like {cause}, or declare it: "
        f"kinds={{{name!r}: 'category'}}."
    )


def united(names: Sequence[str], parts: Iterable[Sequence[Labels]]) -> tuple[Labels, ...]:
    """For each column, the labels of all the parts of a table. An order that they share is kept."""
    result = []
    for name, options in zip(names, zip(*parts, strict=True), strict=True):
        distinct = set(options) - {()}
        labels: Any = distinct.pop() if len(distinct) == 1 else tuple(sorted(set().union(*distinct), key=str))
        check_level_count(name, len(labels))
        result.append(labels)
    return tuple(result)


def recode(codes: Array, old: Labels, new: Labels) -> Array:
    """Codes under other labels. What is not finite stays."""
    table, known = encode(np.array(old, dtype=object), new, "the labels"), np.isfinite(codes)
    return np.where(known, table[np.where(known, codes, 0).astype(np.intp)], codes)
