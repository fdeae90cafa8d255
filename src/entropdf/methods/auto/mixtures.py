"""Student's t mixtures of growing size, each averaged over its folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.methods.auto.constants import BLENDING
from entropdf.models.student_mixture import StudentMixture
from entropdf.training.em import Expectation, Mixtures, Shrinkage, split
from entropdf.training.validation import held_out, robust_mean

SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
START_ROWS = 3000  # at least: of more, only some choose where a mixture starts
SPARE_PARTS = 4  # a fresh start has these too, so that it misses no cluster, and sheds them


@dataclass(frozen=True)
class MixtureFit:
    rows: Expectation
    weights: Array
    state: Mixtures
    shrinkage: Shrinkage
    held_out: Array  # each row's log-density under the fold that left it out; NaN if none did
    overfit: float  # nats a row
    score: float

    @property
    def parts(self) -> int:
        return self.state.weights.shape[1]

    @cached_property
    def finished(self) -> StudentMixture:
        """Let every fold see all rows, and average them. Folds that come to agree count once."""
        folds = len(self.state.weights)
        state = self.rows.run(self.state, np.tile(self.weights, (folds, 1)), self.shrinkage, 6)
        log_densities = self.rows.log_densities(state)
        alike = np.abs(log_densities[:, None] - log_densities).mean(-1) < 0.01
        kept, counts = np.unique(alike.argmax(1), return_counts=True)
        return StudentMixture.joined(counts, [state[fold] for fold in kept])


def _started(
    rows: Expectation, weights: Array, last: Mixtures, parts: int, shrinkage: Shrinkage, rng: Generator
) -> Mixtures:
    """The last mixtures with parts split or, where they do better, fresh ones."""
    state = rows.run(split(last, parts, rng), weights, shrinkage, 8)
    if parts > 8:
        return state
    fresh = rows.scattered(parts + SPARE_PARTS, weights, shrinkage, state.dof, rng)
    for _ in range(SPARE_PARTS):
        fresh = rows.thinned(rows.run(fresh, weights, shrinkage, 2), weights)
    fresh = rows.run(fresh, weights, shrinkage, 8)
    fits = [(rows.log_densities(option) * weights).sum(1) for option in (state, fresh)]
    return state.where(fits[0] > fits[1], fresh)


def grow_mixtures(x: Array, weights: Array, folds: int, rng: Generator) -> Iterator[MixtureFit]:
    """Ever larger mixtures; the caller stops when they no longer gain."""
    rows, tests = Expectation(x), held_out(len(x), folds, 1 / folds)
    training, shrinkage = weights * ~tests, Shrinkage()
    tolerance = 0.05 + 1.5e-4 * weights.sum()

    def assess(state: Mixtures, shrinkage: Shrinkage) -> MixtureFit:
        log_densities = rows.log_densities(state)
        tested = (log_densities * tests).sum(0)
        overfit = (log_densities * ~tests).sum(0) / (folds - 1) - tested
        overfit = max(np.minimum(overfit, 10) @ weights / weights.sum(), 0)
        score = robust_mean(tested, weights) + BLENDING.averaging["mixture"] * overfit
        return MixtureFit(rows, weights, state, shrinkage, tested, overfit, score)

    state = rows.single(training, shrinkage)
    for parts in SIZES:
        if parts > 1:
            if weights.sum() < 2.5 * parts * (x.shape[1] + 1):
                return
            stride = max(len(x) // max(START_ROWS, 30 * parts * (x.shape[1] + 1)), 1)
            some = rows if stride == 1 else Expectation(x[::stride])
            state = _started(some, training[:, ::stride] * stride, state, parts, shrinkage, rng)
            state = rows.run(state, training, shrinkage, 30, tolerance)
        best = assess(state, shrinkage)
        if weights.sum() < 100 * parts * x.shape[1]:
            for name in ("to_pooled", "to_diagonal")[parts == 1 :]:
                for factor in (4, 1 / 4):
                    start = best
                    for _ in range(5):
                        trial = replace(
                            best.shrinkage,
                            **{
                                name: np.clip(
                                    getattr(best.shrinkage, name) * factor,
                                    0.25 if name == "to_pooled" else 1e-6,
                                    1e4,
                                )
                            },
                        )
                        fit = assess(rows.run(best.state, training, trial, 1), trial)
                        if fit.score < best.score + 1e-4:
                            break
                        best = fit
                    if best is not start:
                        break
        state, shrinkage = best.state, best.shrinkage
        yield best
