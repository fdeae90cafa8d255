"""From the observations of several columns to complete rows, and from a law of those rows back."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.observations import Observations
from entropdf.errors import DataError
from entropdf.methods.auto.constants import FENCES
from entropdf.methods.auto.fences import Tails, without_far_bounds
from entropdf.methods.auto.imputation import impute
from entropdf.methods.auto.margins import Margin
from entropdf.methods.auto.periodic import unroll
from entropdf.methods.base import Effort
from entropdf.models.compound import Warped, Wrapped, from_scores, to_scores
from entropdf.models.law import Law
from entropdf.parallel import on_all_cores

MAX_PERIODIC = 6
COARSE = 0.04  # half a rounding step, in interquartile ranges, past which other columns locate a value in it
PRECISION = 2.0**30


@dataclass(frozen=True)
class Coordinates:
    """Periodic columns are unrolled, and every column has a law of its own and a fence."""

    margins: list[Margin]
    tails: list[Tails]
    middles: dict[int, float]  # of the unrolled columns
    support: Array
    imputing: bool

    @classmethod
    def of(cls, data: Observations, effort: Effort, rng: Generator) -> "Coordinates":
        periodic = [j for j, column in enumerate(data.columns) if column.periodic]
        if len(periodic) > MAX_PERIODIC:
            raise DataError(f"At most {MAX_PERIODIC} periodic columns can be fitted together.")
        support, middles, margins, tails = data.support, {}, [], []
        for j in periodic:
            data, middles[j] = unroll(data, j, rng)
        for j, column in enumerate(data.columns):
            one = without_far_bounds(data.column(j))
            margins.append(Margin.of(one, effort, rng))
            tails.append(Tails.of(margins[j].curve, one, column.support))
        return cls(margins, tails, middles, support, not data.exact.all() or data.blur.max() > COARSE)

    def rows(self, data: Observations, rng: Generator) -> Array:
        """Each value lies at random within its cell or its rounding interval."""
        for j, middle in self.middles.items():
            data, _ = unroll(data, j, rng, middle)
        x = self._imputed(data, rng) if self.imputing else data.points(rng)
        for j, margin in enumerate(
            self.margins
        ):  # a value on a bound has no score: bring it among the others
            on_bound = (x[:, j] <= margin.curve.support[0]) | (x[:, j] >= margin.curve.support[1])
            x[on_bound, j] = x[on_bound, j].clip(*margin.curve.ppf(np.array([0.3, len(x) - 0.3]) / len(x)))
            if not margin.encoding.column:
                x[:, j] = np.where(
                    np.isin(steady := _steadied(x[:, j]), margin.curve.support), x[:, j], steady
                )
        return x

    def _imputed(self, data: Observations, rng: Generator) -> Array:
        curves, (starts, ends) = tuple(margin.curve for margin in self.margins), data.intervals()
        low, high = np.transpose([curve.support for curve in curves])
        lower, upper = (to_scores(curves, np.nan_to_num(z, posinf=0, neginf=0))[0] for z in (starts, ends))
        lower[(starts <= low) & (starts < ends)], upper[(ends >= high) & (starts < ends)] = -np.inf, np.inf
        x = from_scores(curves, impute(lower, upper, data.weights, rng))
        inset = 1e-9 * np.nan_to_num(ends - starts, posinf=0)  # a value must not slip into the next cell
        return x.clip(starts + inset, ends - inset)

    def close(self, law: Law, rng: Generator) -> Law:
        draws = np.concatenate(on_all_cores(lambda own: law.sample(FENCES.draws // 4, own), rng.spawn(4)))
        law = Warped(
            tuple(tails.fence(values) for tails, values in zip(self.tails, draws.T, strict=True)), law
        )
        if not self.middles:
            return law
        starts, ends = self.support[list(self.middles)].T
        return Wrapped(law, tuple(self.middles), starts, ends - starts, np.array(list(self.middles.values())))


def _steadied(z: Array) -> Array:
    """Without the last bits, where a change of units leaves a mark that training would amplify."""
    mantissas, exponents = np.frexp(z)
    return np.ldexp(np.round(mantissas * PRECISION) / PRECISION, exponents)
