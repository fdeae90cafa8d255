"""The fitted density that every method returns. The work behind a query is imported when it is asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from os import PathLike
from typing import Any, Literal, overload

import numpy as np
from scipy import special
lazy from scipy.stats import qmc

from entropdf import archive, hooks
from entropdf.arrays import Array, in_blocks
from entropdf.data.inputs import as_numbers, is_dask
from entropdf.data.table import ColumnKey
from entropdf.density import life, points
from entropdf.density.evidence import Evidence
from entropdf.density.model import LINE_BLOCK, SPACE_BLOCK, Model
from entropdf.density.moments import entropy, moments
from entropdf.density.report import Report
from entropdf.errors import DataError
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.tilted import Tilted
from entropdf.parallel import in_threads, on_all_cores
from entropdf.text import listed
lazy from entropdf.density.conditioning import condition, given_value, sections
lazy from entropdf.density.formula import Formula
lazy from entropdf.density.imputation import impute
lazy from entropdf.density.laws import Laws
lazy from entropdf.density.marginals import project
lazy from entropdf.density.openturns_adapter import to_openturns
lazy from entropdf.density.pairs import Pairs
lazy from entropdf.density.probability import Probability, probability
lazy from entropdf.density.region import Levels, Region
lazy from entropdf.density.rosenblatt import with_map
lazy from entropdf.density.scipy_adapter import to_scipy
lazy from entropdf.density.traced import gradient_of, to_jax


@dataclass(frozen=True, eq=False, repr=False)
class Density(Model, saved="density: columns law report tilted evidence"):
    """An immutable probability density. It takes and returns float64 values in the data's units.

    In one dimension any shape goes in and the same shape comes out. In several, `(..., dim)` gives
    `(...)`, and a frame or dict is matched by column name. A column is named by name or by position.

    Examples:
        >>> density = entropdf.fit(strength)
        >>> density.ppf([0.01, 0.5]).round(-1)
        array([310., 490.])
        >>> density.sample(3, rng=0).shape
        (3,)
    """

    report: Report
    tilted: Tilted | None = None
    evidence: tuple[Evidence, ...] = ()  # of each column

    @property
    def kinds(self) -> tuple[str, ...]:
        """Each column's kind: "continuous", "count" or "category"."""
        return tuple(column.kind for column in self.columns)

    @property
    def levels(self) -> dict[str, tuple[str | bool | float, ...]]:
        """The levels of each category. In `sample` and in moments, a label is its position here."""
        return {c.name: c.labels or c.atoms for c in self.columns if c.kind == "category"}

    @property
    def formula(self) -> Formula:
        """The model as a reference q, constraints gi and multipliers λi. Print it to see the links."""
        if self.tilted:
            return Formula(self.columns, self.tilted)
        if self.report.estimates:
            raise DataError("A named family's formula is SciPy's, with the parameters in `report.estimates`.")
        if self.dim == 1 or self.report.derived:
            cause = "is derived from another" if self.report.derived else "was saved as a table alone"
            raise DataError(f"This density {cause}, so it has no formula to read. Use a freshly fitted one.")
        return Formula.of_links(self.columns, self.law)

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
        rows, shape = points.as_points(x, self.columns)
        if self.dim > 1:
            return self._gradient(rows).reshape(*shape, self.dim)
        column, z = self.columns[0], points.to_model(self.columns, rows)[:, 0]
        return (self.curve.slope(z) / column.scale).reshape(shape)[()]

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

    def impute(self, rows: Any, rng: Any = None) -> dict[str, Array]:
        """The rows as `sample_table` has them, with each missing cell drawn given the rest of its row."""
        return impute(self, self._own_curves, rows, np.random.default_rng(rng))

    def cdf(self, x: Any) -> Array:
        """P(X ≤ x)."""
        return self._at_values(Curve.cdf, x)

    def sf(self, x: Any) -> Array:
        """P(X > x), accurate far into the tail."""
        return self._at_values(Curve.sf, x)

    def logcdf(self, x: Any) -> Array:
        """The logarithm of `cdf`, accurate far into the tail."""
        return self._at_values(Curve.logcdf, x)

    def logsf(self, x: Any) -> Array:
        """The logarithm of `sf`, accurate far into the tail."""
        return self._at_values(Curve.logsf, x)

    def ppf(self, p: Any) -> Array:
        """The value that is not exceeded with probability `p`. NaN outside [0, 1]."""
        return self._at_probabilities(Curve.ppf, p, -1)

    def isf(self, p: Any) -> Array:
        """The value that is exceeded with probability `p`, accurate for tiny `p`."""
        return self._at_probabilities(Curve.isf, p, 1)

    def hazard(self, x: Any) -> Array:
        """The failure rate at age x. Of a count or a point mass: the chance of ending there, once reached."""
        before = self._at_values(Curve.logsf, x, "left")
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(before == -np.inf, np.inf, np.exp(self.logpdf(x) - before))[()]

    def cumulative_hazard(self, x: Any) -> Array:
        """Minus `logsf`."""
        return 0 - self.logsf(x)

    def restricted_mean(self, limit: Any) -> Array:
        """The mean of min(X, limit): the life within a horizon, which needs no guess at the tail past it."""
        curve = self.curve
        rows, shape = points.as_points(limit, self.columns)
        means = life.restricted_mean(self.columns[0], curve, rows[:, 0])
        return (
            np.where(rows[:, 0] == np.inf, self.mean(), means) if np.isposinf(rows).any() else means
        ).reshape(shape)[()]

    def return_level(self, period: Any, per: Any = 1) -> Array:
        """The level that is exceeded once in `period`, on average. A run of dependent rows counts once.

        Args:
            period: In any unit of time.
            per: How many rows there are in that unit.
        """
        rate, storms = life.rate_of(period, per), self.columns[0].storms
        return self.isf(storms.share_for(rate) if storms else rate)

    def contour(
        self,
        period: float,
        per: float = 1,
        kind: Literal["iform", "highest-density"] = "iform",
        first: ColumnKey = 0,
    ) -> Array:
        """The environmental contour of two columns for a return period, as a closed line `(points, 2)`.

        Args:
            period: In any unit of time. A contour counts rows, and not storms.
            per: How many rows there are in that unit.
            kind: "iform" is passed once in a period beyond each tangent in normal space. "highest-density"
                is passed once in all; where that region has islands, this is its longest line.
            first: The column whose marginal comes first in IFORM's Rosenblatt map.
        """
        outside = float(life.rate_of(period, per))
        if self.kinds != ("continuous",) * 2:
            raise DataError("A contour is of two continuous columns. Take a `marginal` of such a pair first.")
        if kind == "highest-density":
            return self.region(1 - outside).contours[0]
        if kind != "iform":
            raise DataError(f"There is no contour {kind!r}. Choose 'iform' or 'highest-density'.")
        (j,), u = self._positions(first), -special.ndtri(outside) * np.exp(1j * np.linspace(0, np.pi, 91))
        x = self.marginal(j).ppf(special.ndtr(u.real))
        laws, tails = self.conditional({self.names[j]: x}), special.ndtr(-u.imag)
        line = np.c_[np.r_[x, x[-2::-1]], np.r_[laws.isf(tails), laws.ppf(tails)[-2::-1]]]
        return line[:, ::-1] if j else line

    def mean(self) -> Array:
        """A number, or `(dim,)`. Infinite where a tail is too heavy, and NaN where both are."""
        return self._moments[0].copy().squeeze()[()]

    def cov(self) -> Array:
        """The variance, or `(dim, dim)`. Not finite where a tail is too heavy."""
        return self._moments[1].copy().squeeze()[()]

    def std(self) -> Array:
        """The standard deviation, or `(dim,)`."""
        return self._moments[2].copy().squeeze()[()]

    def entropy(self) -> float:
        """The differential entropy, -E[logpdf], in nats."""
        return entropy(self)

    def marginal(self, columns: ColumnKey | Sequence[ColumnKey]) -> Density:
        """The density of some columns, in the order given."""
        if (kept := self._positions(columns)) == list(range(self.dim)):
            return self
        what = f"the marginal of {', '.join(self.names[j] for j in kept)}"
        curves = [one.curve for one in self.evidence]
        return self._derived(
            kept, what, *project(self, kept, self.report.normaliser_error, curves, lambda: self._pairs)
        )

    @overload
    def conditional(self, given: Mapping[Any, float | str]) -> Density: ...

    @overload
    def conditional(self, given: Any, column: ColumnKey | None = None) -> Any: ...

    def conditional(self, given: Any, column: ColumnKey | None = None) -> Density | Laws:
        """The density of the other columns, given the values of some: `conditional({"hs": 4.0})`.

        Args:
            given: A dict of single values. A frame, or a dict of arrays, gives `Laws`: one for each row.
            column: The one column that is wanted. Others that are not given are integrated out.
        """
        if (named := points.given_rows(given, self.columns)) is None:
            raise DataError(
                f"Give a frame, or a dict such as {{{self.names[0]!r}: 1.0}}, to name the columns."
            )
        (found, is_single), wanted = named, None if column is None else self._positions(column)[0]
        found.pop(wanted, None)  # type: ignore[arg-type]
        free = [j for j in range(self.dim) if j not in found]
        if not free:
            raise DataError(
                "Every column is given, so none is left to have a density. Use `pdf` for a point, or name "
                "the one that is wanted with `column=`."
            )
        named_values = {self.names[j]: values for j, values in found.items()}
        if self._is_between_levels(found):
            return self._stand_in(tuple(found)).conditional(named_values, column)
        if is_single:
            part = self._given(named_values) if found else self
            return part if wanted is None else part.marginal(self.names[wanted])
        if not found or (wanted is None and len(free) > 1):
            raise DataError(
                "Many rows give the laws of one column, and the rows lack "
                f"{listed([self.names[j] for j in free])}. Add the others, or name the one that is "
                "wanted with `column=`."
            )
        kept = sorted([*found, wanted := free[0] if wanted is None else wanted])
        x = points.filled(found, self.columns)[:, kept]
        return sections(self.marginal(kept), self._own_curve(wanted), kept.index(wanted), x)

    def _is_between_levels(self, found: Mapping[int, Any]) -> bool:
        """A column that is nothing but point masses, as in a designed test, has no density between them."""
        for j, values in found.items():
            if (column := self.columns[j]).kind == "continuous" and column.atoms:
                x = column.numbers(values, "the given values")
                is_off = (~column.at_atom(x) & np.isfinite(x) & column.admits(x)).any()
                if is_off and np.exp(self._own_curve(j).log_mass(*column.cells)).sum() > 1 - 1e-6:
                    return True
        return False

    @cached_property
    def _stand_in(self) -> Callable[[tuple[int, ...]], Any]:
        return cache(partial(hooks.stand_in, self))

    def _given(self, given: Mapping[str, Any]) -> Density:
        fixed = self._positions(given)
        free = [j for j in range(self.dim) if j not in fixed]
        columns = [self.columns[j] for j in fixed]
        values = np.array(list(map(given_value, columns, given.values(), strict=True)))
        stated = ", ".join(f"{c.name} = {c.text(x)}" for c, x in zip(columns, values, strict=True))
        found = condition(self, fixed, values, self.report.effective_rows)
        return self._derived(free, f"the conditional given {stated}", *found)

    def probability(self, lower: Any = None, upper: Any = None) -> Probability:
        """The mass of the box lower ≤ X ≤ upper, with `.value` and `.error`.

        Each end is a value for every column or a dict of some; None is no limit.
        """
        return probability(self, lower, upper)

    def region(self, mass: float) -> Region:
        """The smallest region that holds `mass`."""
        return Region.of(self, lambda: self._levels, [one.curve for one in self.evidence if one.curve], mass)

    def outlier_score(self, x: Any) -> Array:
        """For each point, the mass of all denser points: near 1 for an outlier, uniform for typical rows."""
        rows, shape = points.as_points(x, self.columns)
        return self._levels.mass_above(points.log_height(self.columns, self.law, rows)).reshape(shape)[()]

    def triangular(self, order: Sequence[ColumnKey] | None = None) -> Triangular:
        """A stand-in with an exact Rosenblatt map (`to_normal`, `from_normal`), in the order given.

        The default is the columns' own order. "best" picks one in which the stand-in comes closest.
        """
        law, distance = with_map(self, order)
        names, report = tuple(self.names[j] for j in law.order or ()), self.report
        if law is not self.law:
            what = f"a chain in the order {', '.join(names)}"
            note = f"Its squared Hellinger distance from that density is {distance:.1g}."
            report = self._derived(range(self.dim), what, law, 0.0, [note]).report
        elif isinstance(self, Triangular):
            return self
        return Triangular(
            self.columns,
            law,
            report,
            self.tilted if law is self.law else None,
            self.evidence,
            names,
            distance,
        )

    def to_scipy(self) -> Any:
        """The same law as a frozen SciPy distribution."""
        return to_scipy(self)

    def to_jax(self) -> Callable[[Any], Any]:
        """`logpdf` as a pure function of arrays, for JAX's `jit`, `grad` and `vmap`."""
        return to_jax(self)

    def to_openturns(self) -> Any:
        """The same law as an OpenTURNS distribution."""
        return to_openturns(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, whole or not at all, that `entropdf.load` reads back."""
        archive.write(self, path)

    def __repr__(self) -> str:
        return f"<Density of {', '.join(self.names)}: {self.report.summary}>"

    def _repr_html_(self) -> str:
        return hooks.notebook_card(self)

    @cached_property
    def _moments(self) -> tuple[Array, Array, Array]:
        return moments(self)

    @cached_property
    def _gradient(self) -> Callable[[Array], Array]:
        return gradient_of(self)

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(self.columns, self._draws)

    @cached_property
    def _levels(self) -> Levels:
        return Levels.of(self)

    @property
    def curve(self) -> Curve:
        if not isinstance(self.law, Curve):
            raise DataError(
                f"cdf, sf and quantiles exist in one dimension only, and this density has {self.dim}. "
                "Use `probability(lower, upper)` for a box, or `marginal(column)` for one column."
            )
        return self.law

    def _evidence(self, j: int) -> Evidence:
        """With a curve. An older file keeps none, and only the default method fits each column alone."""
        if not self.evidence:
            return Evidence.of_curve(self.columns[j], self.marginal(j).curve, self.report.effective_rows)
        kept = self.evidence[j]
        return kept if kept.curve else replace(kept, curve=self.marginal(j).curve)

    @cached_property
    def _own_curves(self) -> list[Curve]:
        return list(map(self._own_curve, range(self.dim)))

    def _own_curve(self, j: int) -> Curve:
        return (self.evidence and self.evidence[j].curve) or self.marginal(j).curve

    def _derived(self, kept: Sequence[int], what: str, law: Law, error: float, notes: list[str]) -> Density:
        report = replace(
            self.report,
            summary=f"{what}, from {self.report.summary}",
            columns=tuple(self.report.columns[j] for j in kept),
            notes=(*self.report.notes, *notes),
            normaliser_error=error,
            parameter_table=(),
            derived=True,
        )
        return Density(tuple(self.columns[j] for j in kept), law, report)

    def _at_values(self, function: Callable[[Curve, Array], Array], x: Any, side: str = "right") -> Array:
        curve, column = self.curve, self.columns[0]
        rows, shape = points.as_points(x, self.columns)
        result = in_threads(
            lambda block: function(curve, column.to_model(block, side)), rows[:, 0], points.LINE_QUERY
        )
        return result.reshape(shape)[()]

    def _at_probabilities(self, function: Callable[[Curve, Array], Array], p: Any, downwards: int) -> Array:
        curve, column, p = self.curve, self.columns[0], as_numbers(p, "the probabilities")
        if column.has_cells:  # rounding error must not carry the quantile of a cdf into the next cell
            p = p * (1 + downwards * 1e-13 * (1 - p > 1e-12))
        result = in_threads(
            lambda block: column.to_user(function(curve, block)), p.ravel(), points.LINE_QUERY
        )
        return result.reshape(p.shape)[()]


@dataclass(frozen=True, eq=False, repr=False)
class Triangular(Density, saved="triangular: columns law report tilted evidence order distance"):
    """A density with an exact Rosenblatt map, which stands in for another.

    Points in both spaces keep the density's own column order: `u[..., j]` belongs to column j, and
    depends on that column and on those before it in `order`.
    """

    order: tuple[str, ...] = ()
    distance: float = 0.0  # the squared Hellinger distance from the density that this stands for

    def to_normal(self, x: Any) -> Array:
        """Independent standard normal variables, in the shape of `x`."""
        rows, shape = points.as_points(x, self.columns)
        return self._mapped(
            lambda block: self.law.to_normal(points.to_model(self.columns, block)), rows, shape
        )

    def from_normal(self, u: Any) -> Array:
        """The inverse of `to_normal`."""
        rows, shape = points.as_points(as_numbers(u, "the points"), self.columns)
        return self._mapped(
            lambda block: points.to_user(self.columns, self.law.from_normal(block.clip(-37, 37))),
            rows,
            shape,
        )

    def design(self, n: int, kind: Literal["sobol", "lhs"] = "sobol", rng: Any = None) -> Array:
        """`n` points that cover the density evenly: scrambled Sobol' points, or a Latin hypercube."""
        engines = {"sobol": qmc.Sobol, "lhs": qmc.LatinHypercube}
        if kind not in engines:
            raise DataError(f"There is no design {kind!r}. Choose 'sobol' or 'lhs'.")
        cube = engines[kind](self.dim, rng=np.random.default_rng(rng)).random(n).clip(1e-12, 1 - 1e-12)
        return self.from_normal(special.ndtri(cube[:, 0] if self.dim == 1 else cube))

    def _mapped(self, function: Callable[[Array], Array], rows: Array, shape: tuple[int, ...]) -> Array:
        result, known = np.full(rows.shape, np.nan), ~np.isnan(rows).any(1)
        if known.any():
            result[known] = in_blocks(function, rows[known], 2048)
        return result.reshape(shape if self.dim == 1 else (*shape, self.dim))[()]
