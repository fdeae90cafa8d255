"""Let a conditional fit learn from the rows that it could not take at once, wherever they are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from entropdf import archive
from entropdf.arrays import Array, Generator
from entropdf.data.observations import Observations
from entropdf.methods.checkpoints import Progress, resumed
from entropdf.methods.given.chain import PROPOSALS, capacity, completed, informative, values_of
from entropdf.methods.given.stages import StageFit, responses_of
from entropdf.models.link import Link
from entropdf.parallel import finished, one_blas_thread
from entropdf.progress import progress

ENOUGH_ROWS, MOST_PASSES = 1_500_000, 6  # networks go through fewer rows several times


@dataclass(frozen=True, eq=False)
class Checkpoint(Progress, saved="given-checkpoint: fingerprint buckets networks"):
    buckets: int  # that the networks have learned from
    networks: tuple[Link | None, ...]


def refined(fits: list[StageFit], data: Observations, taken: Array, rng: Generator) -> list[StageFit]:
    """`taken` are the rows that the fits are of. Regressions see each other row once."""
    others = np.delete(np.arange(len(data.weights)), taken)
    if not len(others) and not data.rest:
        return fits

    def held(rows: Array) -> Callable[..., Any]:
        return lambda function: function(data.rows(rows))

    parts = np.array_split(others, len(others) // 1_000_000 + 1)
    buckets = [*map(held, parts), *data.rest, held(taken)]
    passes = int(np.clip(ENOUGH_ROWS / (len(data.weights) + data.rest_rows), 1, MOST_PASSES))
    sizes = np.array([*map(len, parts), *(data.rest_rows / len(data.rest) for _ in data.rest), len(taken)])
    marks = np.cumulative_sum(np.tile(sizes, passes), include_initial=True) / sizes.sum() / passes
    seed, done = int(rng.integers(2**32)), 0
    if saved := resumed(data, Checkpoint):
        fits, done = (
            [replace(fit, networks=link) for fit, link in zip(fits, saved.networks, strict=True)],
            saved.buckets,
        )
    with progress("Learning from all rows", len(marks) - 1) as advance:
        for index, stretch in enumerate(pairwise(marks)):
            due = [index >= done if fit.networks else index < len(buckets) - 1 for fit in fits]
            if any(due):
                fits = finished(
                    buckets[index % len(buckets)](partial(_learned, fits, due, stretch, (seed, index)))
                )
            if data.checkpoint and index >= done:
                archive.write(
                    Checkpoint(data.fingerprint, index + 1, tuple(f.networks for f in fits)), data.checkpoint
                )
            advance()
    return fits


def _learned(
    fits: list[StageFit],
    due: list[bool],
    stretch: tuple[float, float],
    seed: tuple[int, int],
    data: Observations,
) -> list[StageFit]:
    rng, fits, count = np.random.default_rng(seed), list(fits), len(data.weights)
    chunks = np.array_split(rng.permutation(count), count // capacity(data) + 1)
    with one_blas_thread(), np.errstate(all="ignore"):
        for chunk, marks in zip(chunks, pairwise(np.linspace(*stretch, len(chunks) + 1)), strict=True):
            some = data.rows(chunk)
            x = completed([fit.stage for fit in fits], some, values_of(some), PROPOSALS, rng)
            for k, fit in enumerate(fits):
                if due[k] and (known := informative(some, fit.target)).any():
                    fits[k] = fit.learned(x[known], responses_of(some, fit.target).rows(known), marks, rng)
    return fits
