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
from entropdf.data.labels import Labels
from entropdf.data.measurements import Measurements
from entropdf.data.table import ColumnKey
from entropdf.errors import DataError
from entropdf.progress import progress

# Runs a function on the rows of one bucket, wherever they are, and returns its result.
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


class DaskParts(Parts):
    """Everything runs as Dask tasks: only summaries, a sample and the model travel."""

    def __init__(self, data: Any, columns: Sequence[ColumnKey] | None, declared: Declared) -> None:
        if hasattr(data, "chunks") and data.ndim == 2:
            data = data.rechunk({1: -1})
        blocks = np.ravel(data.to_delayed()) if hasattr(data, "chunks") else data.to_delayed()
        self._task = partial(delayed, traverse=False)
        self._parts = [
            delayed(partial(_measure, columns=columns, declared=declared, index=index))(block)
            for index, block in enumerate(blocks)
        ]

    def fold[Result](
        self, function: Callable[[Measurements], Result], join: Callable[[Result, Result], Result]
    ) -> Result:
        results = [self._task(function)(part) for part in self._parts]
        while len(results) > 1:
            results = [
                self._task(partial(reduce, join))(results[start : start + 8])
                for start in range(0, len(results), 8)
            ]
        return results[0].compute()

    def deal(self, shares: Array, labels: Sequence[Labels]) -> list[Bucket]:
        hands = [
            self._task(partial(_dealt, shares=shares, labels=labels, seed=index))(part)
            for index, part in enumerate(self._parts)
        ]
        buckets = dask.persist(
            *(self._task(Measurements.joined)([hand[k] for hand in hands]) for k in range(len(shares)))
        )
        return [lambda function, rows=rows: self._task(function)(rows).compute() for rows in buckets]  # type: ignore[misc]
