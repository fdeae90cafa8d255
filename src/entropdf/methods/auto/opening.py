"""Bring several columns to complete rows on the whole of Euclidean space, where the models live."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.observations import Observations
from entropdf.errors import DataError
from entropdf.methods.auto.imputation import impute
from entropdf.methods.auto.periodic import unroll
from entropdf.methods.auto.univariate import fit_univariate
from entropdf.methods.base import Effort
from entropdf.models.compound import Margins, Warped, Wrapped, from_scores, to_scores
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.tabulate import tabulate

MAX_PERIODIC = 6
PRECISION = 2.0**30


@dataclass(frozen=True)
class Opening:
    """Periodic columns are unrolled; bounded ones, and those with point masses, become normal scores."""

    margins: Margins  # these open the columns
    middles: dict[int, float]  # of the unrolled columns
    support: Array
    parameters: float
    fitted: Margins | None  # each column's own law, where some cells must be imputed

    @classmethod
    def of(cls, data: Observations, effort: Effort, rng: Generator) -> "Opening":
        periodic = [j for j, column in enumerate(data.columns) if column.periodic]
        if len(periodic) > MAX_PERIODIC:
            raise DataError(f"At most {MAX_PERIODIC} periodic columns can be fitted together.")
        support, middles = data.support, {}
        for j in periodic:
            data, middles[j] = unroll(data, j, rng)
        imputing = not data.exact.all() or data.blur.max() > 0.04
        margins, fitted, parameters = [], [], 0.0
        for j, column in enumerate(data.columns):
            one = data.column(j)
            values = np.where(np.isfinite(one.lower), one.lower, one.upper)[:, 0]
            ends = np.quantile(values, [0.001, 0.999])
            pressed = column.has_cells or np.abs(ends - column.support).min() < 0.5
            fit = fit_univariate(one, effort, rng) if pressed or imputing else None
            curve = fit.law if fit and isinstance(fit.law, Curve) else None
            bounded = np.isfinite(column.support).any()
            margins.append(curve if pressed else _gentle_margin(values, column.support) if bounded else None)
            fitted.append(curve)
            parameters += fit.parameters if fit and pressed else 0
        return cls(tuple(margins), middles, support, parameters, tuple(fitted) if imputing else None)

    def rows(self, data: Observations, rng: Generator) -> Array:
        for j, middle in self.middles.items():
            data, _ = unroll(data, j, rng, middle)
        if self.fitted:
            lower, upper = (
                np.where(
                    np.isfinite(end), to_scores(self.fitted, np.nan_to_num(end, posinf=0, neginf=0))[0], end
                )
                for end in data.intervals()
            )
            x = from_scores(self.fitted, impute(lower, upper, data.weights, rng))
            x = np.where(data.exact & (lower == upper), data.lower, x)
        else:
            x = data.points(rng)
        z = to_scores(self.margins, x)[0]
        for j, margin in enumerate(self.margins):
            if margin is not None:  # a value on a bound has an endless score: bring it among the others
                inner = z[(x[:, j] > margin.knots[0]) & (x[:, j] < margin.knots[-1]), j]
                z[:, j] = z[:, j].clip(inner.min(initial=-2) - 0.2, inner.max(initial=2) + 0.2)
        # Dropping the last bits, where a change of units leaves its mark, keeps training from amplifying it.
        mantissas, exponents = np.frexp(z)
        return np.ldexp(np.round(mantissas * PRECISION) / PRECISION, exponents)

    def close(self, law: Law) -> Law:
        law = Warped.around(self.margins, law)
        if not self.middles:
            return law
        starts, ends = self.support[list(self.middles)].T
        return Wrapped(law, tuple(self.middles), starts, ends - starts, np.array(list(self.middles.values())))


def _gentle_margin(values: Array, support: tuple[float, float]) -> Curve:
    """A wide normal law cut at the bounds. Its scores are nearly linear in the values until they near one."""
    centre, spread = np.median(values), np.ptp(values) / 2
    width = min(spread, np.abs(centre - np.array(support)).min() / 2.5)
    seeds = centre + spread * np.linspace(-1, 1, 9)

    def log_density(x: Array) -> Array:  # normal near the centre, exponential far out
        return -25 * np.hypot(1, (x - centre) / width / 5)

    return tabulate(log_density, np.r_[seeds, centre + width * np.linspace(-2, 2, 9)], support)[0]
