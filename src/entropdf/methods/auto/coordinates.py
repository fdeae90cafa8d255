"""From the observations of several columns to complete rows, and from a law of those rows back."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.observations import Observations
from entropdf.errors import DataError
from entropdf.methods.auto.constants import FENCES, MATCHING
from entropdf.methods.auto.fences import Tails, without_far_bounds
from entropdf.methods.auto.ghosts import with_ghosts
from entropdf.methods.auto.imputation import impute
from entropdf.methods.auto.margins import Margin
from entropdf.methods.auto.periodic import unroll
from entropdf.methods.base import Effort
from entropdf.models.compound import Warped, Wrapped, from_scores
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.parallel import on_all_cores
from entropdf.training.far_tails import FarDraws
from entropdf.training.redraw import inside, redraw, score_boxes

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
    def of(cls, data: Observations, effort: Effort, rng: Generator) -> Coordinates:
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
        return cls(margins, tails, middles, support, data.is_partial or data.blur.max() > COARSE)

    def beside(self, other: Coordinates) -> Coordinates:
        """With its columns after these. Neither may have a periodic one."""
        support = np.r_[self.support, other.support]
        return Coordinates(self.margins + other.margins, self.tails + other.tails, {}, support, False)

    @property
    def curves(self) -> tuple[Curve, ...]:
        return tuple(margin.curve for margin in self.margins)

    def fair(self, data: Observations, rng: Generator) -> Observations:
        """The rows unrolled, and followed by those that truncation hid."""
        for j, middle in self.middles.items():
            data, _ = unroll(data, j, rng, middle)
        return with_ghosts(data, self.curves, rng)

    def rows(self, data: Observations, rng: Generator) -> Array:
        """Of `fair` data. Each value lies at random within its cell or its rounding interval."""
        if not self.imputing:
            return self._off_bounds(data.points(rng))
        boxes = data.intervals()
        scores = impute(*score_boxes(self.curves, *boxes), data.weights, rng)
        return self._off_bounds(inside(from_scores(self.curves, scores), *boxes))

    def redrawn(self, data: Observations, x: Array, law: Law, rng: Generator) -> Array:
        """The rows, with their censored and missing cells drawn again from a law of such rows."""
        if data.exact.all():
            return x
        return self._off_bounds(redraw(law, self.curves, x, data.intervals(), ~data.exact, rng))

    def _off_bounds(self, x: Array) -> Array:
        """A value on a bound has no score: bring it among the others."""
        for j, (margin, curve) in enumerate(zip(self.margins, self.curves, strict=True)):
            on_bound = (x[:, j] <= curve.support[0]) | (x[:, j] >= curve.support[1])
            x[on_bound, j] = x[on_bound, j].clip(*curve.ppf(np.array([0.3, len(x) - 0.3]) / len(x)))
            if not margin.encoding.column:
                x[:, j] = np.where(np.isin(steady := _steadied(x[:, j]), curve.support), x[:, j], steady)
        return x

    def close(self, law: Law, rng: Generator) -> Law:
        more = law.dim <= MATCHING.few_columns and max(tails.size for tails in self.tails) > FENCES.draws / 8
        parts = on_all_cores(
            lambda own: law.sample(FENCES.draws // 4, own), rng.spawn(4 * (MATCHING.more if more else 1))
        )
        draws = np.concatenate(parts)
        if law.dim <= MATCHING.columns:
            pairs = zip(self.curves, self.tails, strict=True)
            far = FarDraws.of(
                law,
                [None if np.isinf(one.cells[0]) and one.has_cells else curve for curve, one in pairs],
                draws,
                [min(4 * tails.moved, 0.5) for tails in self.tails],
            )
            stretches = tuple(tails.stretch(far, j) for j, tails in enumerate(self.tails))
            law, draws = Warped.around(stretches, law), from_scores(stretches, draws[: FENCES.draws])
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
