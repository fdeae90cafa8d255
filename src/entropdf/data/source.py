"""Where the data comes from: a Python object, a file, or a Dask collection."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from entropdf.data.condense import KEPT, condense
from entropdf.data.declared import Declared, from_censored_data
from entropdf.data.files import ReadOptions, open_table
from entropdf.data.inputs import is_dask
from entropdf.data.labels import Labels
from entropdf.data.measurements import Measurements
from entropdf.data.parts import Bucket, DaskParts, Parts, parts_of
from entropdf.data.table import ColumnKey
from entropdf.data.tallies import repeated, with_tallies_counted
from entropdf.data.totals import Totals
from entropdf.errors import DataError
from entropdf.limits import BUCKET_CELLS, SAMPLE_ROWS, SLICE_CELLS, STREAM_ABOVE_CELLS
from entropdf.parallel import finished


@dataclass(frozen=True)
class Reading:
    held: Measurements  # all rows; or, of streamed data, a random sample or one column condensed
    totals: Totals  # of all rows
    rest: list[Bucket] = field(default_factory=list)  # the rows outside the sample


@dataclass(frozen=True)
class Source:
    rows: Callable[[], Measurements] | Parts
    notes: Callable[[], tuple[str, ...]] = tuple  # complete once the data has been read

    def read(self, sample_only: bool = False) -> Reading:
        if not isinstance(self.rows, Parts):
            whole = repeated(with_tallies_counted(self.rows()))
            return Reading(whole, Totals.of(whole))
        totals, held = self.rows.fold(_summarise, _join)
        if held is not None and (len(held) == totals.lines or not sample_only):
            return Reading(repeated(held), totals)
        share = min(SAMPLE_ROWS / max(totals.lines, 1), 1)
        count = 0 if sample_only or share == 1 else -(-totals.lines * len(totals.sums) // BUCKET_CELLS)
        shares = np.r_[share, np.full(count, (1 - share) / max(count, 1) + 1e-12)]
        sample, *rest = self.rows.deal(shares, totals.labels)
        step = -(-BUCKET_CELLS // SLICE_CELLS)
        slices: list[Bucket] = [
            partial(_sliced, one, slice(k, None, step)) for one in rest for k in range(step)
        ]
        return Reading(finished(sample(repeated)), totals, slices)


def _sliced(bucket: Bucket, rows: slice, function: Callable[[Measurements], Any]) -> Any:
    return bucket(partial(_on_rows, rows, function))


def _on_rows(rows: slice, function: Callable[[Measurements], Any], data: Measurements) -> Any:
    return function(data.rows(np.arange(len(data))[rows]))


def _summarise(part: Measurements) -> tuple[Totals, Measurements | None]:
    return Totals.of(part), condense(part) if len(part.names) == 1 else None


def _join(
    first: tuple[Totals, Measurements | None], second: tuple[Totals, Measurements | None]
) -> tuple[Totals, Measurements | None]:
    if first[1] is None or second[1] is None:
        return first[0] + second[0], None
    return first[0] + second[0], condense(Measurements.joined([first[1], second[1]]), 16 * KEPT)


def open_source(
    data: Any,
    columns: ColumnKey | Sequence[ColumnKey] | None,
    declared: Declared,
    read_options: Mapping[str, Any],
    labels: Mapping[Any, Labels] | None = None,
) -> Source:
    """`labels` are a density's, by column: a file's cells are then read as those, whatever they look like."""
    columns = [columns] if isinstance(columns, str | int) else columns
    if unknown := set(read_options) - set(vars(ReadOptions())):
        raise TypeError(f"fit() has no option {unknown.pop()!r}.")
    options = ReadOptions(**read_options)
    if isinstance(data, str | PathLike):
        file = open_table(
            data,
            columns,
            extra=declared.side_columns,
            options=options,
            kinds=declared.kinds,
            labels=labels,
            given=declared.given_columns,
        )
        if file.estimated_rows * len(file.names) > STREAM_ABOVE_CELLS and not declared.has_side_arrays:
            return Source(parts_of(file, declared), lambda: file.notes)
        return Source(lambda: declared.apply(file.read()), lambda: file.notes)
    if options != ReadOptions():
        raise DataError(f"These options are for reading files: {', '.join(read_options)}. Use NaN for gaps.")
    if is_dask(data):
        if declared.has_side_arrays:
            raise DataError(
                "With Dask data, name the columns that hold weights, flags and all else that varies by row."
            )
        return Source(DaskParts.of(data, columns, declared))
    if isinstance(data, Measurements):
        return Source(lambda: data)
    if type(data).__name__ == "CensoredData":
        return Source(lambda: from_censored_data(data, declared))
    return Source(lambda: declared.apply(declared.table(data, columns)))


def read_measurements(
    data: Any, labels: Mapping[Any, Labels] | None = None, /, **fit_options: Any
) -> Measurements:
    """The rows that `fit(data, **fit_options)` would use, or a random sample of them if they are streamed.

    `fit` accepts the result in place of the data.
    """
    options = {k: v for k, v in fit_options.items() if k not in ("method", "effort", "rng", "checkpoint")}
    declared = Declared(**{name: options.pop(name, None) for name in vars(Declared())})
    return (
        open_source(data, options.pop("columns", None), declared, options, labels).read(sample_only=True).held
    )
