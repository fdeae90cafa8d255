"""The default method in several dimensions."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from entropdf import archive
from entropdf.arrays import Array, Generator, shuffled
from entropdf.data.observations import Observations
from entropdf.methods.auto.blending import blend
from entropdf.methods.auto.completion import completed
from entropdf.methods.auto.constants import JOINT_PLANS, NARROW_NETWORKS, NETWORKS, JointPlan
from entropdf.methods.auto.coordinates import Coordinates
from entropdf.methods.auto.edges import trimmed
from entropdf.methods.auto.margins import Margin
from entropdf.methods.auto.race import STAGES, Race
from entropdf.methods.auto.refinement import Lesson, Refinement, taught, tested
from entropdf.methods.base import Effort, Fit
from entropdf.methods.checkpoints import Progress, resumed
from entropdf.models.compound import Stack
from entropdf.models.law import Law
from entropdf.parallel import active_client, each_with, finished, one_blas_thread
from entropdf.progress import progress

TEST_ROWS = 20_000  # at most, kept back to judge the refined models
BUCKET_ROWS = 250_000
ENOUGH_ROWS = 2_000_000  # fewer are gone through several times

# Runs a function on the complete rows of one bucket and their weights. The result may stay on a cluster.
Bucket = Callable[[Callable[[Array, Array, Generator], Lesson], Generator], Any]


@dataclass(frozen=True, eq=False)
class Checkpoint(
    Progress, saved="checkpoint: fingerprint law summary parameters normaliser_error optimism refinement"
):
    law: Law  # with the next four, what the race made of the sample
    summary: str
    parameters: int
    normaliser_error: float
    optimism: float
    refinement: Refinement


def fit_multivariate(data: Observations, effort: Effort, rng: Generator) -> Fit:
    plan = replace(JOINT_PLANS[effort], flattery=max(data.times[2] / data.times[1], 1))
    careful = data.dim <= 4 or (data.size > 3000 and data.dim <= 12)
    # The matrices are small: more threads only wait for each other.
    with one_blas_thread(), np.errstate(over="ignore", under="ignore"):
        of_margins = plan.margins if careful else "fast"
        coordinates = Coordinates.of(data, of_margins, rng)
        observed, data = data, coordinates.fair(data, rng)
        data = data.rows(shuffled(len(data.weights), data.blocks, rng))
        coordinates, x = completed(coordinates, data, of_margins, rng)
        weights = data.weights * min(data.times[0] / data.times[1], 1)
        racing = int(plan.rows * min(np.sqrt(10 / data.dim), 2))
        if len(x) < 1.5 * racing and not data.rest:
            plan = plan if len(x) > NETWORKS.fine_rows else replace(plan, links=NARROW_NETWORKS)
            fit = blend(_race(x, weights, coordinates.margins, plan, rng).candidates, x, weights)
        else:
            fit = _race_and_refine(data, coordinates, x, weights, racing, replace(plan, links=NETWORKS), rng)
        own = {
            j: (margin.curve, margin.parameters, margin.data)
            for j, margin in enumerate(coordinates.margins)
            if margin.data and j not in coordinates.middles
        }
        law = trimmed(coordinates.close(fit.law, rng), observed, coordinates.curves, rng)
        return replace(fit, law=law, own=own)


def _race(x: Array, weights: Array, margins: list[Margin], plan: JointPlan, rng: Generator) -> Race:
    with progress("Fitting", STAGES) as advance:
        return Race(x, weights, margins, plan, rng, advance)


def _race_and_refine(
    data: Observations,
    coordinates: Coordinates,
    x: Array,
    weights: Array,
    racing: int,
    plan: JointPlan,
    rng: Generator,
) -> Fit:
    tests, rows = np.split(np.arange(len(x)), [min(TEST_ROWS, len(x) // 6)])
    seed, path = int(rng.integers(2**32)), data.checkpoint

    if not (saved := resumed(data, Checkpoint)):
        # The margins have learned from all these rows, so the race's rows flatter them less.
        margins = [
            replace(one, parameters=one.parameters * min(racing / len(x), 1)) for one in coordinates.margins
        ]
        # Rows that are picked from all over a series are further apart, and each is worth more.
        some = rows[:racing] if data.blocks is None else np.sort(rng.permutation(rows)[:racing])
        race = _race(x[some], weights[some] * min(data.times[1], len(rows) / len(some)), margins, plan, rng)
        fit = blend(race.candidates, race.x, race.weights)
        saved = Checkpoint(
            data.fingerprint,
            fit.law,
            fit.summary,
            fit.parameters,
            fit.normaliser_error,
            fit.optimism or 0.0,
            race.refinement(),
        )
        del race

    def held(some: Array) -> Bucket:
        return lambda function, rng: function(x[some], weights[some], rng)

    buckets = [held(some) for some in np.array_split(rows, len(rows) // BUCKET_ROWS + 1)]
    portable = replace(coordinates, margins=[replace(one, data=None) for one in coordinates.margins])
    buckets += [partial(_elsewhere, bucket, portable, saved.law) for bucket in data.rest]
    if plan.networks:
        buckets *= int(np.clip(ENOUGH_ROWS / (len(rows) + data.rest_rows), 1, 12))
    with progress("Learning from all rows", len(buckets)) as advance:
        advance(saved.refinement.buckets)
        for refined in _refinements(saved.refinement, buckets, seed):
            saved = replace(saved, refinement=refined)
            if path:
                archive.write(saved, path)
            advance()
    name = "the blend that won on a sample" if isinstance(saved.law, Stack) else saved.summary
    first = tested(name, "sample", saved.law, saved.parameters, x[tests])
    first = replace(first, freedom=10, normaliser_error=saved.normaliser_error)
    fit = blend([first, *saved.refinement.candidates(x[tests])], x[tests], weights[tests])
    return replace(fit, optimism=saved.optimism * min(racing / (len(rows) + data.rest_rows), 1))


def _refinements(start: Refinement, buckets: list[Bucket], seed: int) -> Iterator[Refinement]:
    """After each bucket that is left.

    On a cluster the learners follow each other from bucket to bucket, while other workers make the next ones
    ready. Each sees the rows in the same order as here. Their earlier states are kept, to restart from if a
    worker is lost.
    """
    ahead = sum(client.nthreads().values()) if (client := active_client()) else 0
    state, states = start, [start.learners()]
    for index in range(start.buckets, len(buckets) + ahead):
        if index < len(buckets):
            lesson = partial(start.lesson, index, len(buckets))
            states.append(
                each_with(taught, states[-1], buckets[index](lesson, np.random.default_rng((seed, index))))
            )
        if index - ahead >= start.buckets:
            yield (state := state.after(map(finished, states[index - ahead - start.buckets + 1])))


def _elsewhere(
    bucket: Callable[..., Any],
    coordinates: Coordinates,
    law: Law,
    function: Callable[..., Lesson],
    rng: Generator,
) -> Any:
    return bucket(partial(_on_completed, coordinates, law, function, rng))


def _on_completed(
    coordinates: Coordinates, law: Law, function: Callable[..., Lesson], rng: Generator, data: Observations
) -> Lesson:
    rng = deepcopy(rng)  # a task may run twice
    with one_blas_thread(), np.errstate(over="ignore", under="ignore"):
        data = coordinates.fair(data, rng)
        return function(coordinates.redrawn(data, coordinates.rows(data, rng), law, rng), data.weights, rng)
