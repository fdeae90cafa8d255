"""Where the data comes from: a Python object or a file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from entropdf.data.files import ReadOptions, open_table
from entropdf.data.inputs import as_table
from entropdf.data.measurements import Declared, Measurements, from_censored_data
from entropdf.data.table import ColumnKey
from entropdf.errors import DataError


@dataclass(frozen=True)
class Source:
    declared: Declared
    read: Callable[[], Measurements]
    notes: tuple[str, ...] = ()


def open_source(
    data: Any,
    columns: ColumnKey | Sequence[ColumnKey] | None,
    declared: Declared,
    read_options: Mapping[str, Any],
) -> Source:
    columns = [columns] if isinstance(columns, str | int) else columns
    options = ReadOptions(**read_options)
    if isinstance(data, str | PathLike):
        file = open_table(data, columns, extra=declared.side_columns, options=options)
        return Source(declared, lambda: declared.apply(file.read()), file.notes)
    if options != ReadOptions():
        raise DataError(f"These options are for reading files: {', '.join(read_options)}. Use NaN for gaps.")
    if isinstance(data, Measurements):
        return Source(declared, lambda: data)
    if type(data).__name__ == "CensoredData":
        return Source(declared, lambda: from_censored_data(data, declared))
    return Source(declared, lambda: declared.apply(as_table(data, columns, declared.side_columns)))


def read_measurements(data: Any, **fit_options: Any) -> Measurements:
    """The rows that `fit(data, **fit_options)` would use. `fit` accepts the result in place of the data."""
    options = {k: v for k, v in fit_options.items() if k not in ("method", "effort", "rng", "checkpoint")}
    declared = Declared(**{name: options.pop(name, None) for name in vars(Declared())})
    return open_source(data, options.pop("columns", None), declared, options).read()
