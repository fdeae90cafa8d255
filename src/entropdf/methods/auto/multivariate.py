"""The default method in several dimensions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from entropdf import archive
from entropdf.arrays import Array, Generator
from entropdf.data.observations import Observations
from entropdf.errors import DataError
from entropdf.methods.auto.blending import Entrant, blend
from entropdf.methods.auto.opening import Opening
from entropdf.methods.auto.race import PLANS, STAGES, Plan, Race
from entropdf.methods.auto.refinement import SAMPLE_PRICE, Refinement
from entropdf.methods.base import Effort, Fit
from entropdf.models.cell_averaged import CellAveraged
from entropdf.models.compound import Stack
from entropdf.models.law import Law
from entropdf.models.student_mixture import StudentMixture
from entropdf.parallel import one_blas_thread
from entropdf.progress import progress
from entropdf.record import Record

TEST_ROWS = 20_000  # at most, kept back to judge the refined models
BUCKET_ROWS = 250_000
ENOUGH_ROWS = 2_000_000  # fewer are gone through several times

# Learns from one bucket of rows, given the state so far and how many buckets there are in all.
Lesson = Callable[[Refinement, int, Generator], Refinement]


@dataclass(frozen=True, eq=False)
class Checkpoint(Record, saved="checkpoint: fingerprint law summary parameters normaliser_error refinement"):
    fingerprint: str  # of the data and the settings
    law: Law  # with the next three, what the race made of the sample
    summary: str
    parameters: int
    normaliser_error: float
    refinement: Refinement


def fit_multivariate(data: Observations, effort: Effort, rng: Generator) -> Fit:
    plan = PLANS[effort]
    # The matrices are small: more threads only wait for each other.
    with one_blas_thread(), np.errstate(over="ignore", under="ignore"):
        opening = Opening.of(data, plan.one_dimensional, rng)
        x, strays = opening.rows(data, rng), data.outliers
        if (~strays).sum() <= 2 * data.dim or not x[~strays].std(0).all():
            strays = np.zeros(len(x), bool)
        shuffled = rng.permutation(np.flatnonzero(~strays))
        racing = int(plan.rows * min(np.sqrt(10 / data.dim), 2))
        if len(shuffled) < 1.5 * racing and not data.rest:
            race = _race(x[shuffled], data.weights[shuffled], plan, rng)
            fit = blend(race.entrants, race.weights)
        else:
            fit = _race_and_refine(data, opening, x, shuffled, racing, plan, rng)
    guard_share, guard = _guard(x, data.weights, strays, shuffled[:racing])
    law = opening.close(Stack.of([1 - guard_share, guard_share], [fit.law, guard]))
    law = CellAveraged(law, data.columns) if any(column.has_cells for column in data.columns) else law
    return replace(fit, law=law, parameters=round(fit.parameters + opening.parameters))


def _race(x: Array, weights: Array, plan: Plan, rng: Generator) -> Race:
    with progress("Fitting", STAGES) as advance:
        return Race(x, weights, plan, rng, advance)


def _race_and_refine(
    data: Observations, opening: Opening, x: Array, shuffled: Array, racing: int, plan: Plan, rng: Generator
) -> Fit:
    tests, rows = np.split(shuffled, [min(TEST_ROWS, len(shuffled) // 6)])
    seed, path = int(rng.integers(2**32)), data.checkpoint

    def learn_held(some: Array, state: Refinement, count: int, rng: Generator) -> Refinement:
        return state.learn(x[some], data.weights[some], count, rng)

    lessons: list[Lesson] = [
        partial(learn_held, some) for some in np.array_split(rows, len(rows) // BUCKET_ROWS + 1)
    ]
    lessons += [partial(_learn_elsewhere, bucket, opening) for bucket in data.rest]
    if plan.networks and not data.rest:
        lessons *= int(np.clip(ENOUGH_ROWS / len(rows), 1, 12))
    if path and path.exists():
        saved = archive.read(path, Checkpoint, "checkpoint")
        if saved.fingerprint != data.fingerprint:
            raise DataError(
                f"The checkpoint {path} is of other data or settings. Delete it, or name another."
            )
    else:
        race = _race(x[rows[:racing]], data.weights[rows[:racing]], plan, rng)
        fit = blend(race.entrants, race.weights)
        saved = Checkpoint(
            data.fingerprint, fit.law, fit.summary, fit.parameters, fit.normaliser_error, race.refinement()
        )
        del race
    with progress("Learning from all rows", len(lessons)) as advance:
        advance(saved.refinement.buckets)
        for index in range(saved.refinement.buckets, len(lessons)):
            refined = lessons[index](saved.refinement, len(lessons), np.random.default_rng((seed, index)))
            saved = replace(saved, refinement=refined)
            if path:
                archive.write(saved, path)
            advance()
    name = "the blend that won on a sample" if isinstance(saved.law, Stack) else saved.summary
    first = Entrant.tested(
        name, saved.law, saved.parameters, x[tests], 1.5 * SAMPLE_PRICE, saved.normaliser_error
    )
    return blend([first, *saved.refinement.entrants(x[tests])], data.weights[tests])


def _learn_elsewhere(
    bucket: Callable[..., Refinement], opening: Opening, state: Refinement, count: int, rng: Generator
) -> Refinement:
    return bucket(partial(_learn, opening, state, count, rng))


def _learn(opening: Opening, state: Refinement, count: int, rng: Generator, data: Observations) -> Refinement:
    with np.errstate(over="ignore", under="ignore"):
        return state.learn(opening.rows(data, rng), data.weights, count, rng)


def _guard(x: Array, weights: Array, strays: Array, some: Array) -> tuple[float, StudentMixture]:
    """A wide part around each outlier, and a faint one around everything, so no row is all but impossible."""
    centre, shape = np.median(x[some], 0), np.cov(x[some].T) + 1e-3 * np.diag(x[some].var(0))
    shapes = np.array([shape, *(shape + np.diag((row - centre) ** 2) / 25 for row in x[strays])])
    shares, dof = np.r_[0.01, weights[strays]] / weights.sum(), np.r_[8.0, np.full(strays.sum(), 30.0)]
    return shares.sum(), StudentMixture(shares / shares.sum(), np.vstack([centre, x[strays]]), shapes, dof)
