"""An opened table: its chosen columns, whole or piece by piece."""

import os
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
lazy from pyarrow import RecordBatch

from entropdf import limits
from entropdf.arrays import Array
from entropdf.data.cells import Kind, kind_of, undressed
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.selection import find_column, find_columns, pick_measurements
from entropdf.data.files.sentinels import SentinelWatch
from entropdf.data.files.source import BATCH_CELLS, Block, NoRowsError, Request, naming_file, on_disk
from entropdf.data.files.words import LabelReader, are_labels
from entropdf.data.labels import BOOLEANS, Labels, recode, side_values
from entropdf.data.table import ColumnKey, Table
from entropdf.errors import DataError
lazy from entropdf.data.files.folder import Folder
lazy from entropdf.data.files.formats import open_file

Findings = tuple[SentinelWatch, tuple[str, ...]]  # of a piece: its outermost values, and its notes


class TableFile:
    """A file, a folder of Parquet or CSV files, or "-" for standard input.

    Without `columns`, the measurement columns are picked. The `extra` ones, such as weights or a
    censoring flag, are never picked, come last, and may hold any text, as labels. `kinds` and `given`
    are as for `fit`. `labels` gives a density's own for each of the `columns`, none where it expects numbers.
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
        given: Sequence[ColumnKey] = (),
    ) -> None:
        self._options = options
        self._label = "Standard input" if source == "-" else os.fspath(source)
        self._is_checked = options.trusts_codes
        self._notes: list[str] = []
        columns = [columns] if isinstance(columns, str | int) else list(columns or ())
        with naming_file(self._label):
            path = (held := ExitStack()).enter_context(on_disk(source))
            weakref.finalize(self, held.close)
            self.path = path = path.absolute()
            wanted = [
                key for key in (*columns, *extra, *given) if isinstance(key, str) and not key.isdecimal()
            ]
            self._source = Folder(path, options) if path.is_dir() else open_file(path, options, wanted)
            self.estimated_rows = self._source.estimated_rows
            self._given = find_columns(self._source.names, given)
            self._request = self._plan(columns, extra, kinds, labels or {})
        self.names, self.every_name = self._request.names, self._source.names

    def _plan(
        self,
        columns: Sequence[ColumnKey],
        extra: Sequence[ColumnKey],
        kinds: Any,
        labels: Mapping[Any, Labels],
    ) -> Request:
        source = self._source
        chosen, side = (tuple(find_column(source.names, key) for key in keys) for keys in (columns, extra))
        if not source.names or not (self.estimated_rows or chosen):
            raise NoRowsError("There are no rows of data.")
        usual, kinds = kinds if isinstance(kinds, str) else None, kinds if isinstance(kinds, Mapping) else {}
        if not chosen:
            chosen, self._notes = pick_measurements(
                source, side, {*kinds, *self._given}, usual == "category", self._scan
            )
        chosen += tuple(name for name in self._given if name not in chosen)
        if twice := [name for name, count in Counter(chosen + side).items() if count > 1]:
            raise DataError(f"Column {twice[0]!r} is asked for twice. Name each column once.")
        fitted = {name: labels[key] for name, key in zip(chosen, columns, strict=False) if key in labels}
        readers = [
            self._label_reader(
                name, kinds.get(name, kinds.get(j, None if name in self._given else usual)), fitted.get(name)
            )
            for j, name in enumerate(chosen)
        ]
        readers += [LabelReader(name, self._options, is_side=True) for name in side if self._is_worded(name)]
        return Request(chosen + side, {reader.name: reader for reader in readers if reader}, side)

    def _is_worded(self, name: str) -> bool:
        words = set(self._source.words(name)) - self._options.missing_words
        is_text = any(kind_of(word) in (Kind.TEXT, Kind.DATE) or undressed(word).beyond for word in words)
        return is_text or self._source.kind(name) is Kind.DATE

    def _label_reader(self, name: str, kind: Any = None, fitted: Labels | None = None) -> LabelReader | None:
        """None for a column that is read as numbers."""
        if fitted:
            return LabelReader(name, self._options, fitted, is_fitted=True)
        levels = self._source.levels(name)
        if levels != BOOLEANS and (fitted is not None or kind not in (None, "category")):
            return None
        if levels is None and not are_labels(self._source.words(name), self._options, bool(kind)):
            return None
        return LabelReader(name, self._options, levels or ())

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
        for block in self._checked_blocks():
            blocks.append(block)
            cells += block.values.size
            if max(cells, self.estimated_rows * len(self.names) / 2) > limits.MAX_CELLS_IN_MEMORY:
                raise DataError(
                    f"{self._label}: over {limits.MAX_CELLS_IN_MEMORY:,} cells are too many to hold in "
                    "memory. Choose fewer columns, or read the file in batches."
                )
        return self._recoded(self._joined(blocks))

    def parts(self) -> Iterator[Table]:
        """One pass over the rows, piece by piece."""
        return (replace(self._recoded(table), is_part=True) for table in self._groups())

    def pieces(self) -> list[TableFile]:
        """Runs of files or of row groups that can be read apart; none if one would be too large to hold."""
        pieces = []
        for source in self._source.split(limits.BUCKET_CELLS // len(self.names)):
            if source.estimated_rows * len(self.names) > limits.MAX_PIECE_CELLS:
                return []
            pieces.append(piece := copy(self))
            piece._source = source
        return pieces

    def read_piece(self) -> tuple[Table, Findings]:
        """Whether a value is a code for "missing" is left to `conclude`, which sees all the pieces."""
        own, watch = copy(self), self._watch()
        own._source, own._request, own._is_checked = copy(self._source), deepcopy(self._request), True
        own._source.notes = []
        blocks = list(own._checked_blocks())
        for block in blocks:
            self._show(watch, block)
        return replace(own._recoded(own._joined(blocks)), is_part=True), (watch, own.notes)

    def conclude(self, findings: Sequence[Findings]) -> None:
        watch = self._watch()
        for other, notes in findings:
            watch.absorb(other)
            self._notes += [note for note in notes if len(self._notes) < 20 and note not in self._notes]
        if not self._is_checked:
            with naming_file(self._label):
                watch.check()

    def batches(self) -> Iterator[Array]:
        """One pass over the numbers alone, which have no place for a limit such as "<0.5"."""
        for table in self._groups():
            if table.beyond is not None:
                raise DataError(f"{self._label}: some cells are limits, such as '<0.5'. Use `parts()`.")
            yield table.values

    def rows(self, with_limits: bool = True) -> Iterator[tuple[RecordBatch, Array]]:
        """Every column as the file has it, beside the numbers of the chosen ones.

        A limit is no number or, unless `with_limits`, an error.
        """
        with naming_file(self._label):
            for values, beyond, originals in self._source.blocks(self._request._replace(originals=True)):
                if not with_limits and beyond.any():
                    raise DataError(
                        "Some cells are limits, such as '<0.5', and not gaps. Leave those rows out."
                    )
                yield originals, np.where(beyond, np.nan, values)

    def _joined(self, blocks: list[Block]) -> Table:
        values = np.empty((sum(len(block.values) for block in blocks), len(self.names)))
        np.concatenate([block.values for block in blocks], out=values)
        has_limits = any(block.beyond.any() for block in blocks)
        beyond = np.concatenate([block.beyond for block in blocks]) if has_limits else None
        return Table(self.names, values, self.notes, beyond=beyond, given=self._given)

    def _recoded(self, table: Table) -> Table:
        """With the codes that a frame would get."""
        values = table.values
        categories = {name: reader.labels for name, reader in self._request.labelled.items()}
        for name, found in self.labels.items():
            j = self.names.index(name)
            values[:, j] = recode(values[:, j], found, categories[name]) if found else np.nan
            if name in self._request.side:
                values[:, j], labels = side_values(values[:, j], categories.pop(name))
                categories |= {} if labels is None else {name: labels}
        return replace(table, categories=categories)

    def _groups(self) -> Iterator[Table]:
        held: list[Block] = []
        for block in self._checked_blocks():
            if held and sum(part.values.size for part in (*held, block)) > 1.2 * BATCH_CELLS:
                yield self._joined(held)
                held = []
            held.append(block)
        yield self._joined(held)

    @property
    def _numeric(self) -> list[int]:
        levels = self._request.labelled.keys() - self._request.side
        return [j for j, name in enumerate(self.names) if name not in levels]

    def _watch(self) -> SentinelWatch:
        return SentinelWatch(
            [self.names[j] for j in self._numeric if self.names[j] not in self._request.side]
        )

    def _show(self, watch: SentinelWatch, block: Block) -> None:
        values, beyond, _ = block
        watch.see((np.where(beyond, np.nan, values) if beyond.any() else values)[:, self._numeric])

    def _checked_blocks(self) -> Iterator[Block]:
        """The first pass ends in a `DataError` if it met a code for "missing"."""
        watch, block = self._watch(), None
        with naming_file(self._label):
            for block in self._source.blocks(self._request):
                if not self._is_checked:
                    self._show(watch, block)
                yield block
            if block is None:
                raise NoRowsError("There are no rows of data.")
            watch.check()
        self._is_checked = True

    def _scan(self, names: tuple[str, ...]) -> Iterator[Array]:
        known = list(self._source.notes)
        labelled = {name: reader for name in names if (reader := self._label_reader(name))}
        yield from (block.values for block in self._source.blocks(Request(names, labelled, lenient=True)))
        self._source.notes[:] = known  # what a look at other columns found is not what is read


open_table = TableFile
