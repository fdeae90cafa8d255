"""The laws of one column at many rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.inputs import as_numbers
from entropdf.density.points import placed
from entropdf.errors import DataError
from entropdf.models.batches import Batch
from entropdf.parallel import on_all_cores

VALUES = 4096  # at a time


@dataclass(frozen=True, eq=False, repr=False)
class Laws:
    """The laws of one column at n rows, as `conditional(rows)` gives them.

    They answer as a SciPy distribution with array parameters does. An argument is broadcast against the rows,
    so `ppf(0.1)` is `(n,)` and `ppf([[0.1], [0.9]])` is `(2, n)`. A row that has no law gets NaN.

    Attributes:
        outside: For each row, whether its given values lie outside the data, so that its law is extrapolated.

    Examples:
        >>> laws = entropdf.fit(tests, given="stress").conditional({"stress": [250, 400]})
        >>> laws.ppf([[0.1], [0.5], [0.9]]).shape, laws.outside
        ((3, 2), array([ True, False]))
    """

    column: Column
    blocks: Sequence[tuple[Array, Batch]]  # some of the rows, and their laws
    outside: Array

    @classmethod
    def of(
        cls, column: Column, usable: Array, outside: Array, at: Callable[[Array], Batch], size: int
    ) -> Laws:
        """`at` gives the laws of up to `size` rows."""
        rows = np.flatnonzero(usable)
        blocks = [rows[start : start + size] for start in range(0, len(rows), size)]
        return cls(column, on_all_cores(lambda some: (some, at(some)), blocks, 2), outside)

    @property
    def name(self) -> str:
        return self.column.name

    def __len__(self) -> int:
        return len(self.outside)

    def logpdf(self, x: Any) -> Array:
        """The log-density. Of a count, a level or a point mass it is the log-probability."""

        def block(laws: Batch, values: Array) -> Array:
            lower, upper, offsets = placed([self.column], np.nan_to_num(values, posinf=0, neginf=0)[:, None])
            return np.where(np.isinf(values), -np.inf, offsets + laws.log_density((lower + upper)[:, 0] / 2))

        return self._each(block, self.column.numbers(x, "the points"))

    def pdf(self, x: Any) -> Array:
        """The density, or the probability of a value that has one."""
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(x))

    def cdf(self, x: Any) -> Array:
        """P(Y ≤ x)."""
        return special.ndtr(self._scores(x))

    def sf(self, x: Any) -> Array:
        """P(Y > x)."""
        return special.ndtr(-self._scores(x))

    def logcdf(self, x: Any) -> Array:
        """The logarithm of `cdf`."""
        return special.log_ndtr(self._scores(x))

    def logsf(self, x: Any) -> Array:
        """The logarithm of `sf`."""
        return special.log_ndtr(-self._scores(x))

    def ppf(self, p: Any) -> Array:
        """The value that is not exceeded with probability `p`."""
        return self._values(special.ndtri(as_numbers(p, "the probabilities")))

    def isf(self, p: Any) -> Array:
        """The value that is exceeded with probability `p`."""
        return self._values(-special.ndtri(as_numbers(p, "the probabilities")))

    def median(self) -> Array:
        """`ppf(0.5)`."""
        return self.ppf(0.5)

    def interval(self, confidence: Any) -> tuple[Array, Array]:
        """The ends of the central range that holds this share of each law."""
        tail = (1 - as_numbers(confidence, "the confidence")) / 2
        return self.ppf(tail), self.isf(tail)

    def mean(self) -> Array:
        """Of each law, by quadrature. It is finite even where a tail is heavy."""
        return self._moments[0].copy()

    def std(self) -> Array:
        """The standard deviations."""
        return self._moments[1].copy()

    def var(self) -> Array:
        """The variances."""
        return self._moments[1] ** 2

    def sample(self, m: int, rng: Any = None) -> Array:
        """`m` independent draws from each law, `(m, n)`."""
        if not isinstance(m, int | np.integer | float) or m < 0 or not float(m).is_integer():
            raise DataError(f"The number of draws must be a whole number, 0 or more, not {m!r}.")

        def block(laws: Batch, normals: Array) -> Array:  # its seed must not depend on the order of threads
            return self.column.to_user(laws.draw(normals, np.random.default_rng(normals[:4].view(np.uint32))))

        return self._each(block, np.random.default_rng(rng).standard_normal((int(m), len(self))))

    def __repr__(self) -> str:
        outside = f"; {self.outside.sum():,} lie outside the data" * bool(self.outside.any())
        return f"<Laws of {self.name} at {len(self):,} rows{outside}>"

    def _scores(self, x: Any) -> Array:
        return self._each(
            lambda laws, x: laws.to_normal(self.column.to_model(x)), self.column.numbers(x, "the points")
        )

    def _values(self, scores: Array) -> Array:
        column = self.column

        def block(laws: Batch, v: Array) -> Array:
            # Rounding error must not carry the quantile of a cdf into the next cell.
            x = column.to_user(laws.from_normal(v.clip(-37, 37) - 1e-9 * column.has_cells))
            return np.where(np.isinf(v), np.where(v < 0, column.low, column.high), x)

        return self._each(block, scores)

    @cached_property
    def _moments(self) -> Array:
        column, moments = self.column, np.full((2, len(self)), np.nan)

        def fill(block: tuple[Array, Batch]) -> None:
            z, weights = block[1].nodes()
            x = (column.to_user(z) - column.origin) / column.scale
            mean = (weights * x).sum(0)
            spread = np.sqrt((weights * (x - mean) ** 2).sum(0))
            moments[:, block[0]] = column.origin + column.scale * mean, column.scale * spread

        on_all_cores(fill, self.blocks, 2)
        return moments

    def _each(self, function: Callable[[Batch, Array], Array], x: Array) -> Array:
        try:
            shape = np.broadcast_shapes(x.shape, (len(self),))
        except ValueError:
            raise DataError(
                f"There are {len(self):,} laws, and the argument has shape {x.shape}. Give one value, one "
                "for each law, or a column of values such as [[0.1], [0.9]]."
            ) from None
        if not np.prod(shape):
            return np.empty(shape)
        x = np.broadcast_to(x, shape).reshape(-1, len(self))
        result = np.full(x.shape, np.nan)

        def fill(job: tuple[slice, Array, Batch]) -> None:
            lines, rows, laws = job
            values = x[lines, rows]
            laws = laws if len(values) == 1 else laws.take(np.tile(np.arange(len(rows)), len(values)))
            answers = function(laws, np.where(np.isnan(values), 0, values).ravel())
            result[lines, rows] = np.where(np.isnan(values), np.nan, answers.reshape(values.shape))

        jobs = [
            (slice(start, start + step), rows, laws)
            for rows, laws in self.blocks
            for step in [max(VALUES // len(rows), 1)]
            for start in range(0, len(x), step)
        ]
        on_all_cores(fill, jobs)
        return result.reshape(shape)
