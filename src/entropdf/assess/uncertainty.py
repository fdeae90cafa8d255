"""Intervals for any statistic of a density."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from entropdf.arrays import Array
from entropdf.assess.plausible import plausible_curves
from entropdf.assess.rivals import rivals
from entropdf.assess.variants import variants
from entropdf.density.conditional import Conditional
from entropdf.density.density import Density
from entropdf.errors import DataError
from entropdf.fitting import fit
from entropdf.models.textbook import Posterior, tabulated
from entropdf.parallel import one_blas_thread

REPLICATES = 400, 199  # of one column, and of several


def usual_count(fitted: Density | Conditional) -> int:
    return REPLICATES[isinstance(fitted, Density) and fitted.dim > 1]


@dataclass(frozen=True, repr=False)
class Uncertainty[Fitted: (Density, Conditional)]:
    """A fit, and other densities that its data would also allow.

    Attributes:
        density: The fit.
        replicates: The others.

    Examples:
        >>> doubt = entropdf.Uncertainty.of(entropdf.fit(strength))
        >>> [end.shape for end in doubt.band([400, 500])]
        [(2,), (2,)]
    """

    density: Fitted
    replicates: tuple[Fitted, ...]

    @classmethod
    def of(cls, density: Any, rng: Any = 0, replicates: int | None = None) -> Uncertainty[Any]:
        """From a fitted or loaded density alone."""
        if density.report.derived:
            raise DataError(
                "A marginal, conditional or triangular density has no sample of its own. Use the fitted "
                "density, and derive inside the statistic: lambda d: d.marginal(0).ppf(0.01)."
            )
        generator, count = np.random.default_rng(rng), replicates or usual_count(density)
        if isinstance(density, Conditional):
            return Uncertainty(density, tuple(rivals(density, count, generator)))
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
            if density.dim > 1:
                return Uncertainty(density, tuple(variants(density, count, generator)))
            column, evidence = density.columns[0], density.evidence[0]
            if evidence.posterior:
                others = _of_family(density, evidence.posterior, count)
            else:
                curves = plausible_curves(column, density.curve, evidence, count, generator)
                others = [replace(density, law=other, tilted=None) for other in curves]
        if storms := column.storms:
            indices = storms.index * np.exp(storms.error * generator.standard_normal(count))
            others = [
                replace(other, columns=(replace(column, storms=replace(storms, index=index)),))
                for other, index in zip(others, indices.tolist(), strict=True)
            ]
        return Uncertainty(density, tuple(others))

    @classmethod
    def of_column(cls, density: Density, j: int, rng: Any = 0) -> Uncertainty:
        """The same as for `marginal(j)`, without the work that the other columns take."""
        margin, evidence = density.marginal(j), density._evidence(j)
        alone = replace(margin, law=evidence.curve or margin.law, report=density.report, evidence=(evidence,))
        return Uncertainty(margin, cls.of(alone, rng).replicates)

    def interval(self, statistic: Callable[[Fitted], Any], level: float = 0.9) -> tuple[Array, Array]:
        """`(low, high)` for a function of a density, such as `lambda d: d.ppf(0.01)`, or an array of them."""
        return self._ends(statistic, level, 2)

    def bound(
        self,
        statistic: Callable[[Fitted], Any],
        level: float = 0.95,
        side: Literal["lower", "upper"] = "lower",
    ) -> Array:
        """A one-sided limit. That of `ppf(0.01)` is an A-basis value, and that of `ppf(0.1)` a B-basis."""
        if side not in ("lower", "upper"):
            raise DataError(f"There is no side {side!r}. Choose 'lower' or 'upper'.")
        return self._ends(statistic, level, 1)[side == "upper"]

    def _ends(self, statistic: Callable[[Fitted], Any], level: float, sides: int) -> tuple[Array, Array]:
        if not 0 < level < 1:
            raise DataError(f"The level must lie between 0 and 1, not {level!r}.")
        rank = int((1 - level) / sides * (len(self.replicates) + 1) + 1e-9)
        if rank < 1:
            needed = int(np.ceil(sides / (1 - level) - 1 - 1e-9))
            raise DataError(f"A level of {level:.1%} needs {needed} replicates. Pass replicates={needed}.")
        estimate = np.asarray(statistic(self.density), float)
        values = np.array([np.asarray(statistic(replicate), float) for replicate in self.replicates])
        # A replicate whose statistic does not exist could be anywhere.
        low = np.sort(np.where(np.isnan(values), -np.inf, values), axis=0)[rank - 1]
        high = np.sort(np.where(np.isnan(values), np.inf, values), axis=0)[-rank]
        return np.minimum(low, estimate)[()], np.maximum(high, estimate)[()]

    def band(
        self, x: Any, level: float = 0.9, kind: Literal["pdf", "cdf", "sf"] = "pdf"
    ) -> tuple[Array, Array]:
        """`(low, high)` at each point on its own, not for the whole curve at once."""
        if kind not in ("pdf", "cdf", "sf"):
            raise DataError(f"There is no band {kind!r}. Choose 'pdf', 'cdf' or 'sf'.")
        if isinstance(self.density, Conditional) and kind != "pdf":
            raise DataError(f"Say where: interval(lambda model: model.conditional(rows).{kind}(x)).")
        return self.interval(lambda density: getattr(density, kind)(x), level)

    def __repr__(self) -> str:
        return f"<Uncertainty of {', '.join(self.density.names)}: {len(self.replicates)} plausible densities>"


def _of_family(density: Density, posterior: Posterior, count: int) -> list[Density]:
    others = []
    for draw in np.resize(posterior.draws, (count, posterior.draws.shape[1])):
        table = tuple(zip(density.report.estimates, *[draw.tolist()] * 3, strict=True))
        curve = tabulated(posterior.family, draw, density.columns[0], 1e-3)
        others.append(replace(density, law=curve, report=replace(density.report, parameter_table=table)))
    return others


def uncertainty(data: Any, *, replicates: int | None = None, **fit_options: Any) -> Uncertainty:
    """Fit `data`, as `fit` does, and find how far that fit could be from the truth.

    Args:
        data: As for `fit`.
        replicates: How many plausible densities are drawn. A level of L needs 2 / (1 - L) - 1.
        **fit_options: As for `fit`.

    Examples:
        >>> doubt = entropdf.uncertainty(strength)
        >>> low, high = doubt.interval(lambda d: d.ppf(0.01))
        >>> bool(low < doubt.density.ppf(0.01) < high)
        True
    """
    return Uncertainty.of(fit(data, **fit_options), fit_options.get("rng", 0), replicates)
