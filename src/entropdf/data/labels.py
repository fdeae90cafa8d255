"""The labels of categories. A column of labels is held as their positions in a tuple: its codes."""

import re
from collections.abc import Collection, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.cells import FLAGS, parse_number
from entropdf.errors import DataError
from entropdf.limits import MAX_LEVELS

Labels = tuple[str, ...] | tuple[bool, ...]
BOOLEANS: Labels = (False, True)
FEW_LEVELS = 20  # text with more must repeat itself, or it is no category
_is_number = re.compile(r"\W*\d[\d\s.,']*([eE][-+]?\d+)?\D{0,4}").fullmatch  # also "<0.5", "$12" and "3 kg"


def is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(np.isnan(cell))
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return bool(np.isnat(cell))
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def is_blank(cell: Any) -> bool:
    """Among labels, empty text is missing too."""
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def decoded(values: Any) -> Any:
    """An Arrow dictionary column as a plain one: on the way to NumPy, its nulls would turn into a label."""
    native = values.to_native() if hasattr(values, "to_native") else values
    kind = getattr(native, "type", None)
    return native.cast(kind.value_type) if hasattr(kind, "index_type") else values  # type: ignore[union-attr]


def encode(values: Any, labels: Labels, what: str) -> Array:
    """The code of each label, -1 for an unknown one and NaN for a missing one. Numbers are codes already."""
    cells = np.asarray(decoded(values), dtype=None if isinstance(values, np.ndarray) else object)
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    codes: dict[Any, float] = {label: code for code, label in enumerate(labels)}
    flat = cells.ravel().tolist()
    try:
        for cell in set(flat) - set(codes):
            code = float(cell) if isinstance(cell, Real) else codes.get(str(cell), -1)
            codes[cell] = np.nan if is_blank(cell) else code
    except TypeError:
        raise DataError(f"Give {what} as labels, such as {labels[0]!r}.") from None
    return np.fromiter(map(codes.__getitem__, flat), float, len(flat)).reshape(cells.shape)


def check_level_count(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise DataError(
            f"Column {name!r} has {count:,} or more different values, and a category holds at most "
            f"{MAX_LEVELS:,}. Merge the rare ones or, if it holds ids or free text, leave it out "
            "(`columns=`)."
        )


def are_numbers(labels: Collection[Any]) -> bool:
    return len(labels) > FEW_LEVELS and 2 * sum(bool(_is_number(label)) for label in labels) > len(labels)


def are_ids(labels: Collection[Any], rows: int) -> bool:
    return len(labels) == rows or FEW_LEVELS < len(labels) > rows / 2


def check_repeats(name: str, labels: Labels, rows: int) -> None:
    """Refuse text that is ids, prose or mistyped numbers."""
    if are_numbers(labels):
        cause = "numbers that are stored as text. Convert them"
    elif are_ids(labels, rows):
        cause = "ids or free text. Leave it out (`columns=` picks the columns to fit)"
    else:
        return
    raise DataError(
        f"Found text in column {name!r}, from row 0 on, with {len(labels):,} different values in {rows:,} "
        f"rows, such as {str(labels[0])[:40]!r}. It looks like {cause}, or declare it: "
        f"kinds={{{name!r}: 'category'}}."
    )


def united(names: Sequence[str], parts: Iterable[Sequence[Labels]]) -> tuple[Labels, ...]:
    """For each column, the labels of all the parts of a table. A part that has them all sets the order."""
    result = []
    for name, options in zip(names, zip(*parts, strict=True), strict=True):
        every, longest = set().union(*options), max(options, key=len)
        labels: Any = longest if len(longest) == len(every) else tuple(sorted(every, key=str))
        check_level_count(name, len(labels))
        result.append(labels)
    return tuple(result)


def side_values(codes: Array, labels: Labels) -> tuple[Array, Labels | None]:
    """A side column of text as numbers, if it holds nothing but numbers and words for true or false."""
    words = [str(label).strip() for label in labels]
    numbers = [FLAGS.get(word.casefold(), parse_number(word, ".")) for word in words]
    letters = {word.casefold() for word in words}
    if None in numbers or ("f" in letters and "t" not in letters):  # without a T, F may be "failed"
        return codes, labels
    return np.array([*numbers, np.nan])[np.nan_to_num(codes, nan=-1).astype(np.intp)], None


def recode(codes: Array, old: Labels, new: Labels) -> Array:
    """Codes under other labels. What is not finite stays."""
    table, known = encode(np.array(old, dtype=object), new, "the labels"), np.isfinite(codes)
    return np.where(known, table[np.where(known, codes, 0).astype(np.intp)], codes)
