"""Choose the columns that hold measurements."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from entropdf.arrays import Array
from entropdf.data.cells import ID, Kind
from entropdf.data.files.words import folded
from entropdf.data.labels import BOOLEANS, are_ids
from entropdf.data.table import STORED_INDEX, ColumnKey, bookkeeping, column_index, left_out
from entropdf.errors import DataError
from entropdf.limits import MAX_LEVELS
lazy from entropdf.data.files.cell_file import CellFile

_COUNTER = re.compile(r"(?i)(.*[\W_])?(#|no|nr|num|number|index|idx|row|rownames|record|obs|serial)\.?")
_TIME = re.compile(r"(?i)(.*[\W_])?(t|time|zeit|date|datum|day|datetime|timestamp|epoch)([\W_].*)?")
_STAMP = re.compile(r"(?i)(.*[\W_])?(date|datum|datetime|timestamp|epoch)([\W_].*)?")
_is_packed_date = re.compile(  # 20200131, with or without the time of day
    r"(1[89]|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-4])([0-5]\d){0,2})?"
).fullmatch
_DATE_PARTS = {  # the greatest value under each name
    **dict.fromkeys(["year", "yyyy", "yy", "yr", "jahr"], 2200),
    **dict.fromkeys(["month", "mon", "mo", "monat"], 12),
    **dict.fromkeys(["day", "dd", "dy", "doy", "tag"], 366),
    **dict.fromkeys(["hour", "hh", "hr"], 24),
    **dict.fromkeys(["minute", "min", "mm", "mn", "second", "sec", "ss"], 60),
}
_CONSTANT, _COUNTS = "constant", "row counter or id"
_IDS = "ids or free text"
_WORDS = "text. To fit text as a category, name it (-c, or columns= in Python)"


def find_column(names: Sequence[str], key: ColumnKey) -> str:
    if isinstance(key, str) and key not in names:
        alike = [name for name in names if folded(name) == folded(key)]
        if len(alike) == 1:
            return alike[0]
        if key.isdecimal():
            key = int(key)
    return names[column_index(names, key)]


def find_columns(names: Sequence[str], keys: Sequence[ColumnKey]) -> tuple[str, ...]:
    """A key that is no name may list several, as in "load,temperature"."""
    known = set(map(folded, names))
    lists = (key.split(",") if isinstance(key, str) and folded(key) not in known else [key] for key in keys)
    return tuple(find_column(names, key) for some in lists for key in some)


def pick_measurements(
    source: CellFile,
    side: Sequence[str],
    declared: Collection[str],
    takes_text: bool,
    scan: Callable[[tuple[str, ...]], Iterator[Array]],
) -> tuple[tuple[str, ...], list[str]]:
    """The chosen names, with all `declared` ones, and notes on the others. `scan` reads all rows."""
    kinds = {name: source.kind(name) for name in source.names if name not in side}
    aside = {name: STORED_INDEX if name in source.indexes else bookkeeping(name) for name in kinds}
    aside = {name: what for name, what in aside.items() if what and kinds[name] is not Kind.MISSING}
    reasons = {name: kind for name, kind in kinds.items() if kind in (Kind.TEXT, Kind.DATE)} | aside
    numeric = tuple(name for name in kinds if name not in reasons)
    known = source.head(numeric)
    reasons |= {name: _why_no_measurement(name, values) for name, values in known.items()}
    reasons |= dict.fromkeys(_date_parts(known), "part of a date")
    for name in kinds.keys() - aside:
        if (levels := source.levels(name)) == BOOLEANS:
            reasons[name] = _CONSTANT
        elif (levels or kinds[name] is Kind.TEXT) and (words := list(filter(None, source.words(name)))):
            is_free = are_ids(set(words), len(words)) or len(levels or ()) > MAX_LEVELS
            reasons[name] = _IDS if is_free else _CONSTANT if levels or takes_text else _WORDS
    flat = tuple(name for name in kinds if reasons.get(name) in (Kind.MISSING, _CONSTANT))
    # A dry spell or a sorted file looks constant at first: only all of the rows can tell.
    reasons |= dict(zip(flat, _flatness(scan(flat), len(flat)) if flat else [], strict=True))
    chosen = [name for name in kinds if not reasons.get(name) or name in declared]
    filled = [name for name in numeric if reasons.get(name) != Kind.MISSING]
    varying = [name for name in filled if reasons.get(name) != _CONSTANT]
    chosen = chosen or next((lone for lone in (filled, varying) if len(lone) == 1), [])
    notes = left_out({name: reasons[name] for name in kinds if name not in chosen})
    if not chosen:
        way_out = "Write one observation a row." if source.estimated_rows < 3 else "Name the columns to use."
        raise DataError(" ".join(["No column holds measurements.", *notes, way_out]))
    return tuple(chosen), notes


def _date_parts(columns: dict[str, Array]) -> list[str]:
    parts = {
        name: limit
        for name, values in columns.items()
        if (limit := _DATE_PARTS.get(name.lower())) and len(values) and _is_whole(values)
        if values.min() >= 0 and values.max() <= limit
    }
    if len(parts) > 1 and set(parts.values()) - {24, 60}:
        # Without hours, "mm" is rain and "min" a minimum.
        return [name for name, limit in parts.items() if limit != 60 or 24 in parts.values()]
    # Alone, "day" or "mm" may well be a measurement.
    return [name for name, limit in parts.items() if limit == 12 or columns[name].min() > 1500]


def _is_whole(values: Array) -> bool:
    return bool(np.all(values == np.round(values)))


def _why_no_measurement(name: str, values: Array) -> str:
    if not len(values):
        return Kind.MISSING
    if _is_whole(values) and (ID.fullmatch(name) or (name == "index" and len(set(values)) == len(values))):
        return _COUNTS
    if _is_whole(values) and all(_is_packed_date(f"{value:.0f}") for value in values):
        return Kind.DATE
    if values.min() == values.max():
        return _CONSTANT
    if _STAMP.fullmatch(name) and values.min() > 10_000:  # as serial numbers or seconds since 1970
        return Kind.DATE
    if not np.all(values[1:] > values[:-1]) or np.abs(values).max() > 1e300:
        return ""
    # Rising alone proves nothing, as measurements are often sorted: the steps and the name must agree.
    steps = np.diff(values)
    is_even = len(steps) > 3 and np.isclose(steps, np.median(steps), 1e-3, 0).mean() > 0.9
    if _TIME.fullmatch(name) and (is_even or values[-1] > values[0] > max(1e9, values[-1] / 2)):
        return Kind.DATE
    counts = np.all(steps == 1) and len(values) > (2 if values[0] in (0, 1) else 100)
    is_named = _COUNTER.fullmatch(name) and np.median(steps) <= 2
    return _COUNTS if _is_whole(values) and (counts or is_named) else ""


def _flatness(batches: Iterator[Array], width: int) -> list[str]:
    """For each column "empty", "constant" or, as soon as it varies, ""."""
    low, high = np.full((2, width), np.nan)
    for values in batches:
        low, high = np.fmin(low, np.fmin.reduce(values)), np.fmax(high, np.fmax.reduce(values))
        if np.all(low < high):
            break
    return ["" if a < b else _CONSTANT if a == b else Kind.MISSING for a, b in zip(low, high, strict=True)]
