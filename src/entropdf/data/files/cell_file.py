"""One file's cells, of any format, as numbers and codes."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from entropdf.arrays import Array
from entropdf.data.files.arrow import Cells, distinct_cells, numpy_batch
from entropdf.data.files.numbers import NumberReader
from entropdf.data.files.source import Block, Request, Source, damage_as_error


class Batch(NamedTuple):
    columns: dict[str, Cells]
    lines: Sequence[int] | Array  # the number of each row


class CellFile(Source):
    unit = "Row"
    has_nulls = True  # so it needs no word for "missing"
    file_mark: str | None = None  # the decimal mark that its columns agree on
    constants: Mapping[str, str] = {}  # further columns, which its folder gives

    @abstractmethod
    def first(self, names: tuple[str, ...]) -> Batch: ...

    @abstractmethod
    def batches(self, names: tuple[str, ...], request: Request) -> Iterator[Batch]: ...

    def head(self, names: tuple[str, ...]) -> dict[str, Array]:
        request = Request(names, lenient=True)
        values = self._converted(self.first(names), request, self._readers(request)).values
        return dict(zip(names, values.T, strict=True))

    def blocks(self, request: Request) -> Iterator[Block]:
        readers = self._readers(request)
        own = tuple(name for name in request.names if name not in self.constants)
        for batch in self.batches(self.names if request.originals else own or self.names[:1], request):
            for name, text in self.constants.items():
                batch.columns[name] = [text] * len(batch.lines)
            yield self._converted(batch, request, readers)
        self.notes += [note for reader in readers.values() for note in reader.notes()]
        if commas := [name for name, reader in readers.items() if reader.mark == ","]:
            self.notes.append(f"Read a comma as the decimal mark in {', '.join(map(repr, commas))}.")

    def _readers(self, request: Request) -> dict[str, NumberReader]:
        return {
            name: NumberReader(name, self.options, self.file_mark, name in request.side, request.lenient)
            for name in request.names
            if name not in request.labelled
        }

    def _converted(self, batch: Batch, request: Request, readers: dict[str, NumberReader]) -> Block:
        def place(row: int) -> str:
            return f"{self.unit} {batch.lines[row]}"

        values = np.empty((len(batch.lines), len(request.names)))
        beyond = np.zeros(values.shape, np.int8)
        for j, name in enumerate(request.names):
            if name in readers:
                values[:, j] = readers[name].read(batch.columns[name], place, beyond[:, j])
                continue
            with damage_as_error("column of labels"):
                cells, positions = distinct_cells(batch.columns[name])
            values[:, j] = request.labelled[name].read(cells, positions, place, self.has_nulls)
        return Block(values, beyond, numpy_batch(batch.columns) if request.originals else None)
