"""Sums over all rows, which add up across the parts of data that is never held whole."""

import hashlib
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array
from entropdf.data.labels import Labels, united
from entropdf.data.measurements import Measurements
from entropdf.data.trace import Trace


@dataclass(frozen=True, eq=False)
class Totals:
    rows: int  # a row of a table is as many as it counts
    lines: int  # here it is one
    empty_rows: int
    weightless_rows: int
    log_weight: float  # of the sum of the weights
    log_square_weight: float
    sums: Array  # for each column, of the values read
    cells: Array  # (4, dim): how many are missing, left-censored, right-censored, and intervals
    extremes: Array  # (2, dim): the least and the greatest value
    digest: str
    names: tuple[str, ...]
    labels: tuple[Labels, ...]
    trace: Trace

    @classmethod
    def of(cls, data: Measurements) -> Totals:
        cells = np.zeros((4, len(data.names)))
        counts = data.each("counts")
        digest = hashlib.sha256(np.ascontiguousarray(data.lower).data)
        if data.upper is not data.lower:
            left, right = np.isinf(data.lower), np.isinf(data.upper)
            between = (data.lower < data.upper) & ~left & ~right
            cells = np.array(
                [counts @ flags for flags in (left & right, left & ~right, right & ~left, between)]
            )
            digest.update(np.ascontiguousarray(data.upper).data)
        if data.windows is not None:
            digest.update(data.windows.tobytes())
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            log_weight = log_square_weight = np.log(len(data))
            if data.weights is not None and len(data):
                largest = data.weights.max()
                relative = data.weights / largest
                log_weight = np.log(relative.sum()) + np.log(largest)
                log_square_weight = np.log(relative @ (relative / counts)) + 2 * np.log(largest)
                digest.update(relative.data)
            sums = counts @ (data.lower if data.upper is data.lower else np.nan_to_num(data.values))
        values = data.values
        extremes = np.array(
            [np.fmin.reduce(values, 0, initial=np.inf), np.fmax.reduce(values, 0, initial=-np.inf)]
        )
        return cls(
            round(counts.sum()),
            len(data),
            data.empty_rows,
            data.weightless_rows,
            log_weight,
            log_square_weight,
            sums,
            cells,
            extremes,
            digest.hexdigest(),
            data.names,
            data.labels,
            Trace.of(data),
        )

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            self.rows + other.rows,
            self.lines + other.lines,
            self.empty_rows + other.empty_rows,
            self.weightless_rows + other.weightless_rows,
            np.logaddexp(self.log_weight, other.log_weight),
            np.logaddexp(self.log_square_weight, other.log_square_weight),
            self.sums + other.sums,
            self.cells + other.cells,
            np.array(
                [
                    np.minimum(self.extremes[0], other.extremes[0]),
                    np.maximum(self.extremes[1], other.extremes[1]),
                ]
            ),
            hashlib.sha256((self.digest + other.digest).encode()).hexdigest(),
            self.names,
            united(self.names, [self.labels, other.labels]),
            self.trace + other.trace,
        )

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        return float(np.round(np.exp(2 * self.log_weight - self.log_square_weight), 6)) if self.rows else 0.0

    @property
    def means(self) -> Array:
        return self.sums / np.maximum(self.rows - self.cells[0], 1)
