"""Data that is never held whole: a large file, or a Dask collection."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
lazy import dask
lazy from dask import delayed

from entropdf.arrays import Array
from entropdf.data.declared import Declared
from entropdf.data.files import TableFile
from entropdf.data.files.table_file import Findings
from entropdf.data.labels import Labels
from entropdf.data.measurements import Measurements
from entropdf.data.table import ColumnKey
from entropdf.errors import DataError
from entropdf.parallel import active_client
from entropdf.progress import progress

# Runs a function on the rows of one bucket, wherever they are. On a cluster it does not wait for the
# result, which `parallel.finished` fetches.
Bucket = Callable[[Callable[[Measurements], Any]], Any]


class Parts(ABC):
    @abstractmethod
    def fold[Result](
        self, function: Callable[[Measurements], Result], join: Callable[[Result, Result], Result]
    ) -> Result:
        """Apply `function` to each part, and join the results in order."""

    @abstractmethod
    def deal(self, shares: Array, labels: Sequence[Labels]) -> list[Bucket]:
        """Deal the rows at random into buckets. Rows past the sum of the shares are dropped."""


def _dealt(part: Measurements, shares: Array, labels: Sequence[Labels], seed: int) -> list[Measurements]:
    part = part.relabelled(labels)
    buckets = np.cumsum(shares).searchsorted(np.random.default_rng(seed).random(len(part)))
    order = np.argsort(buckets.astype(np.uint16), kind="stable")
    return [
        part.rows(rows)
        for rows in np.split(order, np.cumsum(np.bincount(buckets, minlength=len(shares))))[: len(shares)]
    ]


class FileParts(Parts):
    """Buckets are scratch files, so a sorted file is shuffled in one pass."""

    def __init__(self, file: TableFile, declared: Declared) -> None:
        self.file, self.declared = file, declared

    def _parts(self, description: str) -> Iterator[Measurements]:
        first_row = 0
        with progress(description, self.file.estimated_rows) as advance:
            for table in self.file.parts():
                yield self.declared.apply(table, first_row)
                first_row += len(table.values)
                advance(len(table.values))

    def fold[Result](
        self, function: Callable[[Measurements], Result], join: Callable[[Result, Result], Result]
    ) -> Result:
        return reduce(join, map(function, self._parts("Reading")))

    def deal(self, shares: Array, labels: Sequence[Labels]) -> list[Bucket]:
        scratch = TemporaryDirectory(prefix="entropdf-")  # private, and removed when the buckets are let go
        for index, part in enumerate(self._parts("Shuffling")):
            for bucket, rows in enumerate(_dealt(part, shares, labels, index)):
                with Path(scratch.name, str(bucket)).open("ab") as file:
                    pickle.dump(rows, file)
        count = index + 1

        def run(bucket: int, function: Callable[[Measurements], Any]) -> Any:
            with Path(scratch.name, str(bucket)).open("rb") as file:
                rows = Measurements.joined([pickle.load(file) for _ in range(count)])
            return function(rows)

        return [partial(run, bucket) for bucket in range(len(shares))]


def _measure(block: Any, columns: Sequence[ColumnKey] | None, declared: Declared, index: int) -> Measurements:
    try:
        return declared.apply(declared.table(block, columns, is_part=True))
    except DataError as error:
        raise DataError(f"In partition {index}: {error}") from None


def _blocks_of(data: Any) -> Any:
    if not hasattr(data, "chunks"):
        return data.to_delayed()
    return np.ravel((data.rechunk({1: -1}) if data.ndim == 2 else data).to_delayed())


def _task(function: Callable[..., Any]) -> Any:
    return delayed(function, traverse=False)


class DaskParts(Parts):
    """Everything runs as Dask tasks: only summaries, a sample and the model travel."""

    def __init__(self, parts: list[Any]) -> None:
        self._parts = parts

    @staticmethod
    def of(data: Any, columns: Sequence[ColumnKey] | None, declared: Declared) -> DaskParts:
        measure = partial(_measure, columns=columns, declared=declared)
        return DaskParts(
            [_task(partial(measure, index=k))(block) for k, block in enumerate(_blocks_of(data))]
        )

    def _folded(self, function: Callable[[Measurements], Any], join: Callable[[Any, Any], Any]) -> Any:
        results = [_task(function)(part) for part in self._parts]
        while len(results) > 1:
            results = [
                _task(partial(reduce, join))(results[start : start + 8])
                for start in range(0, len(results), 8)
            ]
        return results[0]

    def fold[Result](
        self, function: Callable[[Measurements], Result], join: Callable[[Result, Result], Result]
    ) -> Result:
        return self._folded(function, join).compute()

    def deal(self, shares: Array, labels: Sequence[Labels]) -> list[Bucket]:
        hands = [
            _task(partial(_dealt, shares=shares, labels=labels, seed=index))(part)
            for index, part in enumerate(self._parts)
        ]
        buckets = dask.persist(
            *(_task(Measurements.joined)([hand[k] for hand in hands]) for k in range(len(shares)))
        )

        def run(rows: Any, function: Callable[[Measurements], Any]) -> Any:
            task = _task(function)(rows)
            return client.compute(task) if (client := active_client()) else task.compute()

        return [partial(run, rows) for rows in buckets]


def _read_piece(piece: TableFile, declared: Declared) -> tuple[Measurements, Findings]:
    table, findings = piece.read_piece()
    return declared.apply(table), findings


class ClusterFileParts(DaskParts):
    """The workers read the pieces of a file or folder that they all see. If that fails, it is read here."""

    def __init__(self, file: TableFile, pieces: list[TableFile], declared: Declared) -> None:
        self._read = [_task(partial(_read_piece, piece, declared))() for piece in pieces]
        self._here, self._has_failed = FileParts(file, declared), False
        super().__init__([read[0] for read in self._read])

    def fold[Result](
        self, function: Callable[[Measurements], Result], join: Callable[[Result, Result], Result]
    ) -> Result:
        try:
            result, findings = dask.compute(self._folded(function, join), [read[1] for read in self._read])
        except DataError:  # a piece knows neither its rows' numbers nor what the others hold
            self._has_failed = True
            return self._here.fold(function, join)
        self._here.file.conclude(findings)
        return result

    def deal(self, shares: Array, labels: Sequence[Labels]) -> list[Bucket]:
        return self._here.deal(shares, labels) if self._has_failed else super().deal(shares, labels)


def parts_of(file: TableFile, declared: Declared) -> Parts:
    if (client := active_client()) and (pieces := file.pieces()):
        seen = client.run(_sizes, file.path).values()
        if seen and list(seen) == len(seen) * [_sizes(file.path)]:
            return ClusterFileParts(file, pieces, declared)
    return FileParts(file, declared)


def _sizes(path: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()}
