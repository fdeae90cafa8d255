"""The fitted law of some columns given others."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
from scipy import special

from entropdf import archive, hooks
from entropdf.arrays import Array, sobol_points
from entropdf.data.column import Column
from entropdf.data.inputs import is_dask
from entropdf.data.observations import Observations
from entropdf.data.table import ColumnKey, column_index
from entropdf.density import points
from entropdf.density.density import Density
from entropdf.density.laws import Laws
from entropdf.density.report import Report
from entropdf.errors import DataError
from entropdf.models.batches import Batch, LinkMixtures
from entropdf.models.law import Law
from entropdf.models.sections import Sections
from entropdf.models.stage import Stage, Staged
from entropdf.parallel import in_threads
from entropdf.record import Record
from entropdf.text import listed
lazy from entropdf.density.conditioning import REMOTE, extrapolation_notes, outside_text
lazy from entropdf.density.marginals import tabulate_column
lazy from entropdf.methods.given.chain import fit_chain

DRAWS = 4000
BLOCK = 2048  # rows at a time
PATHS = 64  # values of the earlier columns, over which a later one's law is averaged


@dataclass(frozen=True, eq=False, repr=False)
class Conditional(Record, saved="conditional: columns stages report doubt"):
    """The law of some columns given others, as `fit(data, given=...)` returns it. It is immutable.

    Frames and dicts are matched by column name. A plain array has the columns in the order of `names` or,
    where it holds only the given ones, of `given`.

    Examples:
        >>> model = entropdf.fit(tests, given="stress")
        >>> print(f"{model.conditional({'stress': 400}).ppf(0.1):.1e}")
        1.8e+05
    """

    columns: tuple[Column, ...]
    stages: tuple[Stage, ...]
    report: Report
    # How many times less sure dependent rows make it than its stages say, and the freedom of that figure.
    doubt: tuple[float, float] = (1.0, np.inf)

    @classmethod
    def of_density(cls, density: Density, given: tuple[int, ...]) -> Conditional:
        """A fit to draws from a joint density, which count as many rows as it has exact ones."""
        report, rng = density.report, np.random.default_rng(0)
        x = density.sample(DRAWS, rng)
        columns = [
            c if j not in given or c.kind == "category" else c.as_context()
            for j, c in enumerate(density.columns)
        ]
        share = 1 - max(one.censored + one.missing for one in report.columns) / report.rows / 2
        weights = np.full(DRAWS, min(share * report.effective_rows / DRAWS, 1))
        data = replace(Observations.of_points(columns, points.to_model(columns, x), weights), given=given)
        fits = fit_chain(data, "fast", rng)[0]
        note = "These values lie off the levels that were tested, so a regression on the levels stands in."
        names = tuple(density.names[j] for j in given)
        summary = "; ".join(fit.describe(density.names[fit.target]) for fit in fits)
        report = replace(report, summary=summary, notes=(*report.notes, note), given=names)
        return cls(data.columns, tuple(fit.stage for fit in fits), report)

    @property
    def names(self) -> tuple[str, ...]:
        """Of all the columns, given or modelled."""
        return tuple(column.name for column in self.columns)

    @property
    def dim(self) -> int:
        return len(self.columns)

    @property
    def kinds(self) -> tuple[str, ...]:
        """Of all the columns."""
        return tuple(column.kind for column in self.columns)

    @property
    def given(self) -> tuple[str, ...]:
        """The names of the given columns."""
        return self.report.given

    @property
    def modelled(self) -> tuple[str, ...]:
        """The names of the others."""
        return tuple(name for name in self.names if name not in self.given)

    def conditional(self, rows: Any, column: ColumnKey | None = None) -> Any:
        """The law of the modelled columns at some values of the given ones.

        Args:
            rows: A dict of single values gives a `Density`. A frame, a dict of arrays or an array gives
                `Laws`: one for each row. Of several modelled columns, all but one may be given too.
            column: The one modelled column that is wanted.
        """
        found, is_single = self._found(rows)
        targets = [stage.target for stage in self.stages]
        wanted = targets[0] if len(targets) == 1 else None
        if column is not None:
            wanted = column_index(self.names, column)
            if wanted not in targets:
                raise DataError(f"{self.names[wanted]!r} is given. The model is of {self.report.subject}.")
        found.pop(wanted, None)  # type: ignore[arg-type]
        x, free = points.filled(found, self.columns), [j for j in targets if j not in found]
        if is_single:
            whole = self._density(x)
            others = {self.names[j]: value for j, value in found.items() if j in targets}
            return (
                whole
                if whole.dim == 1
                else whole.conditional(others, None if wanted is None else self.names[wanted])
            )
        if len(free) != 1 and (wanted is None or len(free) < len(targets)):
            raise DataError(
                f"Many rows give the laws of one column, and the model is of {', '.join(self.modelled)}. "
                "Give all of those but one; or none of them, and name the one that is wanted with `column=`."
            )
        return self._laws(x, targets.index(free[0] if wanted is None else wanted), len(free) == 1)

    def logpdf(self, rows: Any) -> Array:
        """The log-density of each row's modelled columns, given its others.

        It is NaN where a modelled value is missing, or a given one in a column that had no gaps.
        """
        if is_dask(rows):
            return points.over_partitions(self.logpdf, rows, self.dim)
        x, shape = points.as_points(rows, self.columns)
        targets, result = [stage.target for stage in self.stages], np.full(len(x), np.nan)
        usable = self._usable(x) & ~np.isnan(x[:, targets]).any(1)
        result[usable] = -np.inf

        def block(x: Array) -> Array:
            lower, upper, offsets = points.placed([self.columns[j] for j in targets], x[:, targets])
            return offsets + sum(
                s.at(x).log_density(z) for s, z in zip(self.stages, (lower + upper).T / 2, strict=True)
            )

        if (usable := usable & np.isfinite(x[:, targets]).all(1)).any():
            result[usable] = in_threads(block, x[usable], BLOCK)
        return result.reshape(shape)[()]

    def pdf(self, rows: Any) -> Array:
        """The exponential of `logpdf`."""
        with np.errstate(over="ignore"):
            return np.exp(self.logpdf(rows))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, whole or not at all, that `entropdf.load` reads back."""
        archive.write(self, path)

    def __repr__(self) -> str:
        return f"<Conditional of {self.report.subject}: {self.report.summary}>"

    def _repr_html_(self) -> str:
        return hooks.notebook_card(self)

    def _found(self, rows: Any) -> tuple[dict[int, Any], bool]:
        context = self.stages[0].parents
        named = points.given_rows(rows, self.columns)
        if named is None or (not named[0] and getattr(rows, "ndim", 2) == 1):
            x, shape = points.as_points(rows, [self.columns[j] for j in context])
            return dict(zip(context, x.T, strict=True)), shape == ()
        if lacking := [repr(self.names[j]) for j in context if j not in named[0]]:
            raise DataError(
                f"The model is of {self.report.subject}, so it needs values of {listed(lacking)}."
            )
        return named

    def _usable(self, x: Array) -> Array:
        return ~self.stages[0].covariates.unknown(x[:, self.stages[0].parents]).any(1)

    def _density(self, x: Array) -> Density:
        first, targets = self.stages[0], sorted(stage.target for stage in self.stages)
        given, values = [self.columns[j] for j in first.parents], x[:, first.parents]
        if (unknown := first.covariates.unknown(values)[0]).any():
            raise DataError(
                f"{given[unknown.argmax()].name!r} needs a finite value, as it had one in every row."
            )
        *flags, is_remote = first.covariates.outside(values)[0]
        causes = [
            outside_text(c, value) for c, value, flag in zip(given, values[0], flags, strict=True) if flag
        ]
        stated = ", ".join(f"{c.name} = {c.text(value)}" for c, value in zip(given, values[0], strict=True))
        report = replace(
            self.report,
            summary=f"the conditional given {stated}, where {self.report.summary}",
            columns=tuple(self.report.columns[j] for j in targets),
            notes=(*self.report.notes, *extrapolation_notes(causes or [REMOTE] * int(is_remote))),
            derived=True,
            given=(),
        )
        law: Law = Staged(
            self.columns, self.stages, tuple(None if np.isnan(value) else value for value in x[0].tolist())
        )
        if len(targets) == 1:
            laws, scores = first.at(x), np.linspace(-6, 6, 193)
            seeds = [one.take(np.zeros(len(scores), int)) for one in laws.members]
            law = tabulate_column(
                self.columns[first.target],
                lambda z: laws.take(np.zeros(len(z), int)).log_density(z),
                np.concatenate([one.value(one.of_scores.from_normal(scores)) for one in seeds]),
            )
        return Density(tuple(self.columns[j] for j in targets), law, report)

    def _laws(self, x: Array, k: int, has_others: bool) -> Laws:
        """Of stage k's column: given all the other modelled ones, or none of them."""
        stage, first = self.stages[k], self.stages[0]
        column, usable = self.columns[stage.target], self._usable(x)
        if has_others:
            usable &= np.isfinite(x[:, [other.target for other in self.stages if other is not stage]]).all(1)
        outside = in_threads(
            lambda rows: first.covariates.outside(rows).any(1), x[:, first.parents], 8 * BLOCK
        )
        if k == (len(self.stages) - 1 if has_others else 0):
            return Laws.of(column, usable, outside, lambda rows: stage.at(x[rows]), BLOCK)
        if not has_others:
            return Laws.of(column, usable, outside, lambda rows: self._averaged(x[rows], k), BLOCK // 4)

        def heights(z: Array, rows: Array) -> Array:
            whole = np.tile(x[rows], (len(z), 1))
            whole[:, stage.target] = column.to_user(z.ravel())
            values = [
                z.ravel(),
                *(self.columns[s.target].middle(whole[:, s.target]) for s in self.stages[k + 1 :]),
            ]
            terms = [s.at(whole).log_density(v) for s, v in zip(self.stages[k:], values, strict=True)]
            return np.sum(terms, 0).reshape(z.shape)

        own = stage.links[0].encoding.margin or stage.links[0].residual
        return Laws.of(
            column, usable, outside, lambda rows: Sections.of(heights, rows, column, own), BLOCK // 16
        )

    def _averaged(self, x: Array, k: int) -> Batch:
        paths = []
        for normals in special.ndtri(sobol_points(PATHS, k, np.random.default_rng(0))):
            rows = x.copy()
            for stage, v in zip(self.stages, normals, strict=False):
                z = stage.at(rows).from_normal(np.full(len(x), v))
                rows[:, stage.target] = self.columns[stage.target].to_user(z)
            paths.append(self.stages[k].at(rows))
        weights = np.concatenate([path.weights for path in paths]) / PATHS
        return LinkMixtures(weights, tuple(laws for path in paths for laws in path.members))
