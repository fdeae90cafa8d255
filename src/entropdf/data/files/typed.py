"""What Parquet and .npy files share: each column has a type."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import pyarrow as pa

from entropdf.data.cells import Kind, column_kind
from entropdf.data.files.arrow import is_number, is_text
from entropdf.data.files.cell_file import Batch, CellFile
from entropdf.data.files.source import BATCH_CELLS, HEAD_ROWS, Request
from entropdf.data.labels import BOOLEANS, Labels, are_numbers


class TypedFile(CellFile):
    _schema: pa.Schema

    @abstractmethod
    def _read(self, names: tuple[str, ...], rows: int) -> Iterator[pa.RecordBatch]: ...

    def _type(self, name: str) -> pa.DataType:
        return self._schema[self.names.index(name)].type

    def kind(self, name: str) -> Kind:
        if is_text(kind := self._type(name)):
            return column_kind(self.words(name), self.options.missing_words)
        if is_number(kind):
            return Kind.NUMBER
        return Kind.DATE if pa.types.is_temporal(kind) else Kind.MISSING if kind == pa.null() else Kind.TEXT

    def levels(self, name: str) -> Labels | None:
        if pa.types.is_dictionary(kind := self._type(name)) and is_text(kind):
            for batch in self._read((name,), HEAD_ROWS):
                labels = tuple(batch[name].dictionary.to_pylist())
                return None if are_numbers(labels) else labels
        return BOOLEANS if kind == pa.bool_() else None

    def words(self, name: str) -> Sequence[str]:
        cells = self.first((name,)).columns[name] if is_text(self._type(name)) else []
        return [(cell or "").strip() for cell in cells.to_pylist()] if len(cells) else []

    def first(self, names: tuple[str, ...]) -> Batch:
        return next(self._batches(names, HEAD_ROWS), Batch({name: [] for name in names}, ()))

    def batches(self, names: tuple[str, ...], request: Request) -> Iterator[Batch]:
        return self._batches(names, 1 + BATCH_CELLS // len(names))

    def _batches(self, names: tuple[str, ...], rows: int) -> Iterator[Batch]:
        start = 1
        for batch in self._read(names, rows):
            yield Batch({name: batch[name] for name in names}, range(start, start := start + len(batch)))
