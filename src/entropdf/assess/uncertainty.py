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
from entropdf.parallel import one_blas_thread

REPLICATES = 400, 199  # of one column, and of several


def usual_count(fitted: Density | Conditional) -> int:
    return REPLICATES[isinstance(fitted, Density) and fitted.dim > 1]


@dataclass(frozen=True, repr=False)
class Uncertainty[Fitted: (Density, Conditional)]:
    """A fit, and other densities that its data would also allow."""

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
            curves = plausible_curves(
                density.columns[0], density.curve, density.evidence[0], count, generator
            )
        return cls(density, tuple(replace(density, law=other, tilted=None) for other in curves))

    @classmethod
    def of_column(cls, density: Density, j: int, rng: Any = 0) -> Uncertainty:
        """The same as for `marginal(j)`, without the work that the other columns take."""
        margin, evidence = density.marginal(j), density._evidence(j)
        alone = replace(margin, law=evidence.curve or margin.law, report=density.report, evidence=(evidence,))
        return Uncertainty(margin, cls.of(alone, rng).replicates)

    def interval(self, statistic: Callable[[Fitted], Any], level: float = 0.9) -> tuple[Array, Array]:
        """`(low, high)` for a function of a density, such as `lambda d: d.ppf(0.01)`, or an array of them."""
        if not 0 < level < 1:
            raise DataError(f"The level must lie between 0 and 1, not {level!r}.")
        rank = int((1 - level) / 2 * (len(self.replicates) + 1) + 1e-9)
        if rank < 1:
            needed = int(np.ceil(2 / (1 - level) - 1 - 1e-9))
            raise DataError(f"A {level:.1%} interval needs {needed} replicates. Pass replicates={needed}.")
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


def uncertainty(data: Any, *, replicates: int | None = None, **fit_options: Any) -> Uncertainty:
    """Fit `data`, as `fit` does, and find how far that fit could be from the truth."""
    return Uncertainty.of(fit(data, **fit_options), fit_options.get("rng", 0), replicates)
