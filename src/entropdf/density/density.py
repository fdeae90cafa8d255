"""The fitted density that every method returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from entropdf import archive
from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.inputs import as_numbers, is_dask
from entropdf.data.table import ColumnKey
from entropdf.density import points
from entropdf.density.report import Report
from entropdf.errors import DataError
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.tilted import Tilted
from entropdf.parallel import in_threads, on_all_cores
from entropdf.record import Record
from entropdf.training.cells import Cells

if TYPE_CHECKING:
    from entropdf.density.formula import Formula
    from entropdf.density.probability import Probability
    from entropdf.density.region import Region
    from entropdf.density.triangular import Triangular

LINE_BLOCK, SPACE_BLOCK = 32768, 4096  # rows at a time, in one dimension and in several


@dataclass(frozen=True, eq=False, repr=False)
class Density(Record, saved="density: columns law report tilted cells"):
    """An immutable probability density. It takes and returns float64 values in the data's units.

    In one dimension any shape goes in and the same shape comes out. In several, `(..., dim)` gives
    `(...)`, and a frame or dict is matched by column name. A column is named by name or by position.
    """

    columns: tuple[Column, ...]
    law: Law  # in the columns' model coordinates; a Curve in one dimension
    report: Report
    tilted: Tilted | None = None
    cells: Cells | None = None  # in one dimension, the data as counts, from which intervals are made

    @property
    def dim(self) -> int:
        return len(self.columns)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def kinds(self) -> tuple[str, ...]:
        """Each column's kind: "continuous", "count" or "category"."""
        return tuple(column.kind for column in self.columns)

    @property
    def levels(self) -> dict[str, tuple[str | bool | float, ...]]:
        """The levels of each category. In `sample` and in moments, a label is its position here."""
        return {c.name: c.labels or c.atoms for c in self.columns if c.kind == "category"}

    @property
    def support(self) -> Array:
        """The least and the greatest possible value of each column, `(dim, 2)`."""
        return np.array([(column.low, column.high) for column in self.columns])

    @property
    def formula(self) -> "Formula":
        """The fitted gi, λi and λ0, for the methods whose density is one such model."""
        from entropdf.density.formula import Formula

        return Formula.of(self)

    def logpdf(self, x: Any) -> Array:
        """The log-density. At a point mass it is the logarithm of that value's probability.

        A Dask frame or array gives a lazy Dask array, computed where its partitions are.
        """
        if is_dask(x):
            return points.over_partitions(self.logpdf, x, self.dim)
        rows, shape = points.as_points(x, self.columns)
        return points.log_density(self.columns, self.law, rows).reshape(shape)[()]

    def pdf(self, x: Any) -> Array:
        """The density. At a point mass it is that value's probability."""
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(x))

    def grad_logpdf(self, x: Any) -> Array:
        """The gradient of `logpdf`, in the shape of `x`. It is 0 outside the support."""
        from entropdf.density.gradient import gradient

        rows, shape = points.as_points(x, self.columns)
        return gradient(self.columns, self.law, rows).reshape(shape if self.dim == 1 else (*shape, self.dim))[
            ()
        ]

    def sample(self, n: int, rng: Any = None) -> Array:
        """Independent draws, `(n,)` or `(n, dim)`."""
        if not isinstance(n, int | np.integer | float) or n < 0 or not float(n).is_integer():
            raise DataError(f"The number of draws must be a whole number, 0 or more, not {n!r}.")
        generator, draws = np.random.default_rng(rng), np.empty((int(n), self.dim))
        size = LINE_BLOCK if self.dim == 1 else SPACE_BLOCK

        def fill(job: tuple[int, int]) -> None:
            block = draws[job[0] : job[0] + size]
            block[:] = points.to_user(
                self.columns, self.law.sample(len(block), np.random.default_rng(job[1]))
            )

        # Each block has its own seed, so the draws don't depend on how many cores there are.
        on_all_cores(fill, [(start, int(generator.integers(2**63))) for start in range(0, len(draws), size)])
        return draws[:, 0] if self.dim == 1 else draws

    def sample_table(self, n: int, rng: Any = None) -> dict[str, Array]:
        """The draws of `sample` like the data's columns: labels, booleans, integers, rounded values."""
        draws = self.sample(n, rng).reshape(-1, self.dim)
        return {column.name: column.recorded(x) for column, x in zip(self.columns, draws.T, strict=True)}

    def cdf(self, x: Any) -> Array:
        """P(X ≤ x)."""
        return self._at_values(Curve.cdf, x)

    def sf(self, x: Any) -> Array:
        """P(X > x), accurate far into the tail."""
        return self._at_values(Curve.sf, x)

    def logcdf(self, x: Any) -> Array:
        return self._at_values(Curve.logcdf, x)

    def logsf(self, x: Any) -> Array:
        return self._at_values(Curve.logsf, x)

    def ppf(self, p: Any) -> Array:
        """The value that is not exceeded with probability `p`. NaN outside [0, 1]."""
        return self._at_probabilities(Curve.ppf, p, -1)

    def isf(self, p: Any) -> Array:
        """The value that is exceeded with probability `p`, accurate for tiny `p`."""
        return self._at_probabilities(Curve.isf, p, 1)

    def mean(self) -> Array:
        """A number, or `(dim,)`. Infinite where a tail is too heavy, and NaN where both are."""
        return self._moments[0].copy().squeeze()[()]

    def cov(self) -> Array:
        """The variance, or `(dim, dim)`. Not finite where a tail is too heavy."""
        return self._moments[1].copy().squeeze()[()]

    def std(self) -> Array:
        return self._moments[2].copy().squeeze()[()]

    def entropy(self) -> float:
        """The differential entropy, -E[logpdf], in nats."""
        from entropdf.density.moments import entropy

        return entropy(self)

    def marginal(self, columns: ColumnKey | Sequence[ColumnKey]) -> "Density":
        """The density of some columns, in the order given."""
        from entropdf.density.derived import marginal

        return marginal(self, columns)

    def conditional(self, given: Mapping[Any, float]) -> "Density":
        """The density of the other columns, given the values of some: `conditional({"hs": 4.0})`."""
        from entropdf.density.derived import conditional

        return conditional(self, given)

    def probability(self, lower: Any = None, upper: Any = None) -> "Probability":
        """The mass of the box lower ≤ X ≤ upper, with `.value` and `.error`.

        Each end is a value for every column or a dict of some; None is no limit.
        """
        from entropdf.density.probability import probability

        return probability(self, lower, upper)

    def region(self, mass: float) -> "Region":
        """The smallest region that holds `mass`."""
        from entropdf.density.region import Region

        return Region.of(self, mass)

    def outlier_score(self, x: Any) -> Array:
        """For each point, the mass of all denser points: near 1 for an outlier, uniform for typical rows."""
        rows, shape = points.as_points(x, self.columns)
        return self._levels.mass_above(points.log_height(self.columns, self.law, rows)).reshape(shape)[()]

    def triangular(self, order: Sequence[ColumnKey] | None = None) -> "Triangular":
        """A stand-in with an exact Rosenblatt map (`to_normal`, `from_normal`), in the order given.

        The default is the columns' own order. "best" picks one in which the stand-in comes closest.
        """
        from entropdf.density.triangular import Triangular

        return Triangular.of(self, order)

    def to_scipy(self) -> Any:
        """The same law as a frozen SciPy distribution."""
        from entropdf.density.scipy_adapter import to_scipy

        return to_scipy(self)

    def to_openturns(self) -> Any:
        """The same law as an OpenTURNS distribution."""
        from entropdf.density.openturns_adapter import to_openturns

        return to_openturns(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, whole or not at all, that `entropdf.load` reads back."""
        archive.write(self, path)

    def __repr__(self) -> str:
        return f"<Density of {', '.join(self.names)}: {self.report.summary}>"

    def _repr_html_(self) -> str:
        # Looked up by name: notebooks call this hook, but drawing belongs to a higher layer.
        return import_module("entropdf.plots.page").notebook_card(self)

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        from entropdf.density.moments import moments

        return moments(self)

    @cached_property
    def _draws(self) -> Array:
        """The same draws on every run, in model coordinates, for the queries that start from some."""
        generators = np.random.default_rng(0).spawn(32)
        return np.concatenate(on_all_cores(lambda rng: self.law.sample(SPACE_BLOCK, rng), generators))

    @cached_property
    def _levels(self) -> Any:
        from entropdf.density.region import Levels

        return Levels.of(self)

    @property
    def curve(self) -> Curve:
        if not isinstance(self.law, Curve):
            raise DataError(
                f"cdf, sf and quantiles exist in one dimension only, and this density has {self.dim}. "
                "Use `probability(lower, upper)` for a box, or `marginal(column)` for one column."
            )
        return self.law

    def _at_values(self, function: Callable[[Curve, Array], Array], x: Any) -> Array:
        curve, column = self.curve, self.columns[0]
        rows, shape = points.as_points(x, self.columns)
        result = in_threads(lambda block: function(curve, column.to_model(block)), rows[:, 0], LINE_BLOCK)
        return result.reshape(shape)[()]

    def _at_probabilities(self, function: Callable[[Curve, Array], Array], p: Any, downwards: int) -> Array:
        curve, column, p = self.curve, self.columns[0], as_numbers(p, "the probabilities")
        if column.has_cells:  # rounding error must not carry the quantile of a cdf into the next cell
            p = p * (1 + downwards * 1e-13 * (1 - p > 1e-12))
        result = in_threads(lambda block: column.to_user(function(curve, block)), p.ravel(), LINE_BLOCK)
        return result.reshape(p.shape)[()]
