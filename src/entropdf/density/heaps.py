"""Teach fitted columns which values the data repeats, so that `sample_table` repeats them too."""

from dataclasses import replace
from functools import cache

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.digits import find_heaps
from entropdf.data.measurements import Measurements
from entropdf.models.curve import Curve
from entropdf.models.law import Law

DRAWS = 2**14


def with_heaps(columns: tuple[Column, ...], data: Measurements, law: Law) -> tuple[Column, ...]:
    """Weighted rows and censored columns are left alone: how often a value repeats is not its share."""

    @cache
    def draws() -> Array:
        if isinstance(law, Curve):
            return law.ppf((np.arange(DRAWS) + 0.5) / DRAWS)[:, None]
        return law.sample(DRAWS, np.random.default_rng(0))

    def taught(j: int, column: Column) -> Column:
        lower, upper = data.lower[:, j], data.upper[:, j]
        censored = data.upper is not data.lower and np.isfinite([lower, upper])[:, lower < upper].any()
        if column.kind != "continuous" or column.periodic or data.weights is not None or censored:
            return column
        return replace(column, heaps=find_heaps(column, lower, lambda: column.to_user(draws()[:, j])))

    return tuple(taught(j, column) for j, column in enumerate(columns))
