"""The law of two columns out of more, quickly: a mixture fitted to the draws' normal scores."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column
from entropdf.data.observations import Observations
from entropdf.methods.auto.coordinates import Coordinates
from entropdf.models.compound import Warped, to_scores
from entropdf.models.law import Law
from entropdf.models.student_mixture import StudentMixture
from entropdf.parallel import one_blas_thread
from entropdf.training.em import Expectation, Mixtures, Shrinkage, split

SIZES, FIRST_JUDGED = (2, 4, 8, 16, 32, 64), 8
ROWS_PER_PART = 700  # on which a mixture grows; all draws then finish it
UNSEEN = 0.1  # draws' worth of one wide part, for places that are too rare to have been drawn
# Nats a row from twice the parts: under the first it stops growing; over the second it is of no use.
SETTLED, UNSETTLED = 2e-3, 8e-3


class Pairs:
    """Each column's own curve is fitted once, for all the pairs that it is in."""

    def __init__(self, columns: Sequence[Column], draws: Array) -> None:
        self.columns, self.draws = columns, draws
        self._alone = cache(self._fit_alone)

    def _fit_alone(self, j: int) -> tuple[Coordinates, Array]:
        data = Observations.of_points([self.columns[j]], self.draws[:, [j]], np.ones(len(self.draws)))
        own = Coordinates.of(data, "normal", np.random.default_rng(j))
        return own, to_scores(own.curves, self.draws[:, [j]], inside=True)[0].clip(-8, 8)

    def __call__(self, kept: list[int], rng: Generator) -> Law | None:
        """None where a column has cells or a period, or where the pair is too sharp for such a mixture."""
        if any(self.columns[j].has_cells or self.columns[j].periodic for j in kept):
            return None
        with one_blas_thread(), np.errstate(over="ignore", under="ignore"):
            (first, across), (second, along) = map(self._alone, kept)
            if (mixture := _settled_mixture(np.c_[across, along], rng)) is None:
                return None
            both = first.beside(second)
            return both.close(Warped(both.curves, mixture), rng)


def _settled_mixture(scores: Array, rng: Generator) -> StudentMixture | None:
    def run(state: Mixtures, rows: Expectation, steps: int) -> Mixtures:
        return rows.run(state, np.ones((1, len(rows.x))), Shrinkage(), steps, 5e-5 * len(rows.x))

    whole = Expectation(scores, flexible_dof=False)
    state = overall = whole.single(np.ones((1, len(scores))), Shrinkage())
    fits = [-np.inf]
    for parts in SIZES:
        some = Expectation(scores[: max(parts, 8) * ROWS_PER_PART], flexible_dof=False)
        state = run(split(state, parts, rng), some, 40)
        if parts >= FIRST_JUDGED:
            fits.append(whole.log_densities(state := run(state, whole, 2)).mean())
            if fits[-1] < fits[-2] + SETTLED:
                break
    if fits[-1] > fits[-2] + UNSETTLED:
        return None
    share = UNSEEN / len(scores)
    return StudentMixture.joined([1 - share, share], [run(state, whole, 3)[0], overall[0]])
