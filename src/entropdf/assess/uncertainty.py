"""Intervals for any statistic of a density."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from entropdf.arrays import Array
from entropdf.assess.plausible import plausible_curves
from entropdf.assess.refits import refit
from entropdf.data.column import Column
from entropdf.data.declared import Declared
from entropdf.data.measurements import Measurements
from entropdf.data.source import read_measurements
from entropdf.data.table import Table
from entropdf.density.density import Density
from entropdf.errors import DataError
from entropdf.fitting import fit
from entropdf.parallel import spread

CURVES = 400  # in one dimension
REFITS = 19  # in several: the fewest that give a 90% interval
MAX_SIMULATED_ROWS = 20_000
SPARE_DRAWS = 10  # for each row, so that a flag that was seen once is drawn too


@dataclass(frozen=True, repr=False)
class Uncertainty:
    """A fit, and other densities that its data would also allow."""

    density: Density
    replicates: tuple[Density, ...]

    @classmethod
    def of(cls, density: Density, rng: Any = 0, replicates: int | None = None) -> "Uncertainty":
        """From a fitted or loaded density alone. In several dimensions, by refitting its own draws."""
        if density.report.derived:
            raise DataError(
                "A marginal, conditional or triangular density has no sample of its own. Use the fitted "
                "density, and derive inside the statistic: lambda d: d.marginal(0).ppf(0.01)."
            )
        generator = np.random.default_rng(rng)
        if density.dim > 1:
            seeds = generator.integers(2**32, size=replicates or REFITS).tolist()
            return cls(density, tuple(spread(partial(_refit_draws, density), seeds, "Refitting")))
        with np.errstate(over="ignore", invalid="ignore"):
            curves = plausible_curves(
                density.columns[0], density.curve, density.evidence[0], replicates or CURVES, generator
            )
        return cls(density, tuple(replace(density, law=other, tilted=None) for other in curves))

    def interval(self, statistic: Callable[[Density], Any], level: float = 0.9) -> tuple[Array, Array]:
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
        return self.interval(lambda density: getattr(density, kind)(x), level)

    def __repr__(self) -> str:
        return f"<Uncertainty of {', '.join(self.density.names)}: {len(self.replicates)} plausible densities>"


def uncertainty(data: Any, *, replicates: int | None = None, **fit_options: Any) -> Uncertainty:
    """Fit `data`, as `fit` does, and find how far that fit could be from the truth.

    In several dimensions, random halves of the rows are refitted: they vary about the whole fit as
    much as it varies about the truth.
    """
    density, rng = fit(data, **fit_options), np.random.default_rng(fit_options.get("rng", 0))
    if density.dim == 1:
        return Uncertainty.of(density, rng, replicates)
    rows = read_measurements(data, **fit_options)
    settings: dict[str, Any] = {
        name: fit_options[name] for name in ("method", "effort") if name in fit_options
    }
    seeds = rng.integers(2**32, size=replicates or REFITS).tolist()
    return Uncertainty(
        density, tuple(spread(partial(_refit_half, density.columns, rows, settings), seeds, "Refitting"))
    )


def _refit_half(
    columns: Sequence[Column], rows: Measurements, settings: dict[str, Any], seed: int
) -> Density:
    return refit(columns, rows.random_half(seed), rng=seed, **settings)


def _refit_draws(density: Density, seed: int) -> Density:
    count = min(round(density.report.effective_rows), MAX_SIMULATED_ROWS)
    spare = SPARE_DRAWS * count * any(column.has_cells for column in density.columns)
    rows = Declared().apply(Table(density.names, density.sample(count + spare, seed)))
    return refit(density.columns, rows.random_part(count, seed), effort="fast", rng=seed)
