"""A law with the columns that it is of: all that a query needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.table import column_index
from entropdf.errors import DataError
from entropdf.models.law import Law
from entropdf.parallel import on_all_cores
from entropdf.record import Record

LINE_BLOCK, SPACE_BLOCK = 32768, 4096  # draws from one seed, in one dimension and in several


@dataclass(frozen=True, eq=False, repr=False)
class Model(Record):
    columns: tuple[Column, ...]
    law: Law  # in the columns' model coordinates; a Curve in one dimension

    @property
    def dim(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the columns."""
        return tuple(column.name for column in self.columns)

    @property
    def support(self) -> Array:
        """The least and the greatest possible value of each column, `(dim, 2)`."""
        return np.array([(column.low, column.high) for column in self.columns])

    @property
    def _box(self) -> Array:
        """The support in model coordinates."""
        return np.array([column.support for column in self.columns])

    def _drawn(self, blocks: slice) -> list[Array]:
        generators = np.random.default_rng(0).spawn(32)[blocks]
        return on_all_cores(lambda rng: self.law.sample(SPACE_BLOCK, rng), generators)

    @cached_property
    def _few_draws(self) -> Array:
        """The first of `_draws`: enough to show where the mass lies."""
        return np.concatenate(self._drawn(slice(4)))

    @cached_property
    def _draws(self) -> Array:
        """The same draws on every run, in model coordinates, for the queries that start from some."""
        return np.concatenate([self._few_draws, *self._drawn(slice(4, None))])

    def _positions(self, keys: Any) -> list[int]:
        keys = [keys] if isinstance(keys, str | int | np.integer) else list(keys)
        found = [column_index(self.names, key) for key in keys]
        if not found or len(set(found)) < len(found):
            raise DataError(f"Name each column once, and at least one, out of: {', '.join(self.names)}.")
        return found
