"""An opened table: its chosen columns, whole or piece by piece."""

import contextlib
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from entropdf import limits
from entropdf.arrays import Array
from entropdf.data.cells import Kind, kind_of, undressed
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.selection import find_column, pick_measurements
from entropdf.data.files.sentinels import SentinelWatch
from entropdf.data.files.source import BATCH_CELLS, Block, NoRowsError, Request, naming_file
from entropdf.data.files.words import LabelReader, are_labels
from entropdf.data.labels import BOOLEANS, Labels, recode, side_values
from entropdf.data.table import ColumnKey, Table
from entropdf.errors import DataError

if TYPE_CHECKING:
    from pyarrow import RecordBatch


class TableFile:
    """A file, a folder of Parquet or CSV files, or "-" for standard input.

    Without `columns`, the measurement columns are picked. The `extra` ones, such as weights or a
    censoring flag, are never picked, come last, and may hold any text, as labels. `kinds` is as for
    `fit`. `labels` gives a density's own for each of the `columns`, none where it expects numbers.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        columns: Sequence[ColumnKey] | None = None,
        *,
        extra: Sequence[ColumnKey] = (),
        options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
        kinds: Any = None,
        labels: Mapping[Any, Labels] | None = None,
    ) -> None:
        # The formats bring Arrow with them, which data in memory never needs.
        from entropdf.data.files.folder import Folder
        from entropdf.data.files.formats import open_file

        self._options = options
        self._label = "Standard input" if source == "-" else os.fspath(source)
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
            kinds = dict.fromkeys(["", *self._source.names], kinds) if isinstance(kinds, str) else kinds
            kinds = kinds if isinstance(kinds, Mapping) else {}
            if not chosen:
                named = () if "" in kinds else [key for key in kinds if key in self._source.names]
                chosen, self._notes = pick_measurements(
                    self._source, side, named, kinds.get("") == "category", self._scan
                )
            self.names = chosen + side
            if twice := [name for name in {*self.names} if self.names.count(name) > 1]:
                raise DataError(f"Column {twice[0]!r} is asked for twice. Name each column once.")
            labels = labels or {}
            fitted = {name: labels[key] for name, key in zip(chosen, columns, strict=False) if key in labels}
            declared = {name: kinds.get(name, kinds.get(j)) for j, name in enumerate(chosen)}
            labelled = self._label_readers(declared, fitted)
            labelled |= {
                name: LabelReader(name, options, is_side=True) for name in side if self._is_worded(name)
            }
            self._request = Request(self.names, labelled=labelled, side=side)

    def _is_worded(self, name: str) -> bool:
        words = set(self._source.words(name)) - self._options.missing_words
        is_text = any(kind_of(word) in (Kind.TEXT, Kind.DATE) or undressed(word).beyond for word in words)
        return is_text or self._source.kind(name) is Kind.DATE

    def _label_readers(
        self, kinds: Mapping[str, Any], fitted: Mapping[str, Labels]
    ) -> dict[str, LabelReader]:
        """For those of the columns that are not read as numbers. `kinds` has None where none is declared."""
        readers = {}
        for name, kind in kinds.items():
            levels = self._source.levels(name)
            if fitted.get(name):
                readers[name] = LabelReader(name, self._options, fitted[name], is_fitted=True)
            elif levels == BOOLEANS or (
                name not in fitted
                and kind in (None, "category")
                and (levels is not None or are_labels(self._source.words(name), self._options, bool(kind)))
            ):
                readers[name] = LabelReader(name, self._options, levels or ())
        return readers

    @property
    def labels(self) -> dict[str, Labels]:
        """What the codes in each column of labels stand for, so far. A code never changes."""
        return {name: tuple(reader.found) for name, reader in self._request.labelled.items()}  # type: ignore[misc]

    @property
    def notes(self) -> tuple[str, ...]:
        """What was inferred or left out. The first full pass adds what it meets further down."""
        on_labels = [note for reader in self._request.labelled.values() for note in reader.notes()]
        return tuple(dict.fromkeys(self._source.notes + self._notes + on_labels))

    def read(self) -> Table:
        blocks, cells = [], 0
        self._check_size(self.estimated_rows * len(self.names) // 2)  # the estimate may be well off
        for block in self._checked_blocks():
            blocks.append(block)
            self._check_size(cells := cells + block.values.size)
        return self._recoded(self._joined(blocks))

    def parts(self) -> Iterator[Table]:
        """One pass over the rows, piece by piece."""
        return (replace(self._recoded(table), is_part=True) for table in self._groups())

    def batches(self) -> Iterator[Array]:
        """One pass over the numbers alone, which have no place for a limit such as "<0.5"."""
        for table in self._groups():
            if table.beyond is not None:
                raise DataError(f"{self._label}: some cells are limits, such as '<0.5'. Use `parts()`.")
            yield table.values

    def rows(self) -> Iterator[tuple["RecordBatch", Array]]:
        """Every column as the file has it, beside the numbers of the chosen ones. A limit is no number."""
        with naming_file(self._label):
            for values, beyond, originals in self._source.blocks(self._request._replace(originals=True)):
                yield originals, np.where(beyond, np.nan, values)

    def _joined(self, blocks: list[Block]) -> Table:
        values = np.empty((sum(len(block.values) for block in blocks), len(self.names)))
        np.concatenate([block.values for block in blocks], out=values)
        has_limits = any(block.beyond.any() for block in blocks)
        beyond = np.concatenate([block.beyond for block in blocks]) if has_limits else None
        return Table(self.names, values, self.notes, beyond=beyond)

    def _recoded(self, table: Table) -> Table:
        """With the codes that a frame would get."""
        values = table.values
        categories = {name: reader.labels for name, reader in self._request.labelled.items()}
        for name, found in self.labels.items():
            if found != categories[name]:
                j = self.names.index(name)
                values[:, j] = recode(values[:, j], found, categories[name])
        for name in categories.keys() & self._request.side:
            j = self.names.index(name)
            values[:, j], labels = side_values(values[:, j], categories[name])
            if labels is None:
                del categories[name]
        return replace(table, categories=categories)

    def _groups(self) -> Iterator[Table]:
        held: list[Block] = []
        for block in self._checked_blocks():
            if held and sum(part.values.size for part in (*held, block)) > 1.2 * BATCH_CELLS:
                yield self._joined(held)
                held = []
            held.append(block)
        yield self._joined(held)

    def _checked_blocks(self) -> Iterator[Block]:
        """The first pass ends in a `DataError` if it met a code for "missing"."""
        levels = self._request.labelled.keys() - self._request.side
        numeric = [j for j, name in enumerate(self.names) if name not in levels]
        watch = SentinelWatch([self.names[j] for j in numeric if self.names[j] not in self._request.side])
        block = None
        with naming_file(self._label):
            for block in self._source.blocks(self._request):
                if not self._is_checked:
                    values = (
                        np.where(block.beyond, np.nan, block.values) if block.beyond.any() else block.values
                    )
                    watch.see(values[:, numeric] if levels else values)
                yield block
            if block is None:
                raise NoRowsError("There are no rows of data.")
            watch.check()
        self._is_checked = True

    def _scan(self, names: tuple[str, ...]) -> Iterator[Array]:
        known = list(self._source.notes)
        labelled = self._label_readers(dict.fromkeys(names), {})
        yield from (
            block.values for block in self._source.blocks(Request(names, lenient=True, labelled=labelled))
        )
        self._source.notes[:] = known  # what a look at other columns found is not what is read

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


open_table = TableFile
