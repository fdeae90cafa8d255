"""An opened table: its chosen columns, whole or piece by piece."""

import contextlib
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from entropdf import limits
from entropdf.arrays import Array
from entropdf.data.files.cells import parse_number
from entropdf.data.files.formats import Folder, naming_file, open_file
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.selection import find_column, pick_measurements
from entropdf.data.files.sentinels import SentinelWatch
from entropdf.data.files.source import BATCH_CELLS, Block, NoRowsError, Request
from entropdf.data.table import ColumnKey, Table
from entropdf.errors import DataError

if TYPE_CHECKING:
    from pyarrow import RecordBatch


def open_table(
    source: str | os.PathLike[str],
    columns: Sequence[ColumnKey] | None = None,
    *,
    extra: Sequence[ColumnKey] = (),
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
) -> "TableFile":
    """Open a file, a folder of Parquet or CSV files, or "-" for standard input.

    Without `columns`, the measurement columns are picked. The `extra` ones, such as weights or a
    censoring flag, are never picked, come last, and may hold true/false or yes/no.
    """
    return TableFile(source, columns, extra, options)


class TableFile:
    def __init__(
        self,
        source: str | os.PathLike[str],
        columns: Sequence[ColumnKey] | None,
        extra: Sequence[ColumnKey],
        options: ReadOptions,
    ) -> None:
        self._label = "Standard input" if source == "-" else os.fspath(source)
        self._codes = _missing_codes(options)
        self._is_checked = options.trusts_codes
        self._notes: list[str] = []
        columns = [columns] if isinstance(columns, str | int) else list(columns or ())
        with naming_file(self._label):
            path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on "~$book.xlsx")
            if source == "-" or path.is_fifo():
                path = self._spool(None if source == "-" else path)
            wanted = [key for key in (*columns, *extra) if isinstance(key, str) and not key.isdecimal()]
            self._source = Folder(path, options) if path.is_dir() else open_file(path, options, wanted)
            self.estimated_rows = self._source.estimated_rows
            side = tuple(find_column(self._source.names, key) for key in extra)
            chosen = tuple(find_column(self._source.names, key) for key in columns)
            if not self._source.names or not (self.estimated_rows or chosen):
                raise NoRowsError("There are no rows of data.")
            if not chosen:
                chosen, self._notes = pick_measurements(self._source, side, self._blank_codes, self._scan)
            self.names = chosen + side
            if twice := [name for name in {*self.names} if self.names.count(name) > 1]:
                raise DataError(f"Column {twice[0]!r} is asked for twice. Name each column once.")
        self._request = Request(self.names, side)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was inferred or left out. The first full pass adds what it meets further down."""
        return tuple(dict.fromkeys(self._source.notes + self._notes))

    def read(self) -> Table:
        batches, cells = [], 0
        self._check_size(self.estimated_rows * len(self.names) // 2)  # the estimate may be well off
        for values in self.batches():
            batches.append(values)
            self._check_size(cells := cells + values.size)
        return Table(self.names, np.concatenate(batches), self.notes)

    def batches(self) -> Iterator[Array]:
        """One pass over the numbers. The first ends in a `DataError` if it met a code for "missing"."""
        watch = SentinelWatch(self.names[: len(self.names) - len(self._request.side)])
        held: list[Array] = []
        rows = 0
        with naming_file(self._label):
            for _, values in self._blocks(self._request):
                if not self._is_checked:
                    watch.see(values)
                if sum(part.size for part in held) + values.size > 1.2 * BATCH_CELLS and held:
                    yield held[0] if len(held) == 1 else np.concatenate(held)
                    held = []
                held.append(values)
                rows += len(values)
            if not rows:
                raise NoRowsError("There are no rows of data.")
            watch.check()
        self._is_checked = True
        yield np.concatenate(held)

    def rows(self) -> Iterator[tuple["RecordBatch", Array]]:
        """Every column as the file has it, beside the numbers of the chosen ones."""
        with naming_file(self._label):
            yield from self._blocks(replace(self._request, originals=True))

    def _blocks(self, request: Request) -> Iterator[Block]:
        blanked = np.zeros(len(request.names), int)
        for originals, values in self._source.blocks(request):
            if self._codes:
                blanked += np.isin(values, self._codes).sum(axis=0)
            if len(values):
                yield originals, self._blank_codes(values)
        if blanked.any() and not request.lenient:
            counts = [
                f"{count:,} in {name!r}" for name, count in zip(request.names, blanked, strict=True) if count
            ]
            self._notes.append(f"Cells with a code for 'missing': {', '.join(counts)}.")

    def _scan(self, names: tuple[str, ...]) -> Iterator[Array]:
        known = list(self._source.notes)
        yield from (values for _, values in self._blocks(Request(names, lenient=True)))
        self._source.notes[:] = known  # what a look at other columns found is not what is read

    def _blank_codes(self, values: Array) -> Array:
        return np.where(np.isin(values, self._codes), np.nan, values) if self._codes else values

    def _spool(self, pipe: Path | None) -> Path:
        """A pipe can be read only once, so it is copied to a file that lives as long as this object."""
        with tempfile.NamedTemporaryFile(prefix="entropdf-", delete=False) as copy:
            weakref.finalize(self, Path(copy.name).unlink, missing_ok=True)
            with pipe.open("rb") if pipe else contextlib.nullcontext(sys.stdin.buffer) as stream:
                shutil.copyfileobj(stream, copy)
        return Path(copy.name)

    def _check_size(self, cells: int) -> None:
        if cells > limits.MAX_CELLS_IN_MEMORY:
            raise DataError(
                f"{self._label}: over {limits.MAX_CELLS_IN_MEMORY:,} cells are too many to hold in memory. "
                "Choose fewer columns, or read the file in batches."
            )


def _missing_codes(options: ReadOptions) -> list[float]:
    codes = [parse_number(word, "," if "," in word else ".") for word in options.missing_words]
    exact = [code for code in codes if code is not None and not np.isnan(code)]
    return exact + [float(np.float32(code)) for code in exact if 1e-30 < abs(code) < 3.4028236e38]
