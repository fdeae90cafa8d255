"""Tilt a fitted reference with networks that see all columns at once, with λ0 by importance sampling."""

from collections.abc import Iterator

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks, logsumexp
from entropdf.methods.auto.blending import Candidate
from entropdf.models.network import Network, initial_layers
from entropdf.models.student_mixture import StudentMixture
from entropdf.models.tilted import Tilted
from entropdf.training.loop import Round, losses_on, single_precision, train
from entropdf.training.nodes import Batch
from entropdf.training.objectives import Likelihood
from entropdf.training.validation import Plateaus, RowSampler, held_out, padded_blocks

FOLDS = 5
ACTIVATION = "cubic-swish"
HIDDEN = (32,) * 3
BATCH, STEPS = 192, 50
TEST_ROWS, TEST_DRAWS = 1024, 4096
REPLICATES, DRAWS = 8, 2**12
LEAST_ACCEPTANCE = 0.07


def fit_tilt(reference: StudentMixture, x: Array, weights: Array, rounds: int, rng: Generator) -> Candidate:
    """One network for each fold; together they are the constraints, with equal multipliers."""
    centre, spread = np.median(x, 0), np.diff(np.quantile(x, [0.1, 0.9], axis=0), axis=0)[0] / 2.56 + 1e-12
    tests = held_out(len(x), FOLDS, min(0.2, TEST_ROWS / len(x)))
    draw, (test_rows, test_mass) = (
        RowSampler(weights * ~tests, rng),
        padded_blocks(tests, weights, TEST_ROWS)[0],
    )
    inputs, pool = ((points - centre) / spread for points in (x, reference.sobol(TEST_DRAWS, rng)))

    def batch(rows: Array, mass: Array, draws: Array) -> Batch:
        points = np.concatenate(
            [inputs[rows], np.broadcast_to(draws, (*rows.shape[:-1], *draws.shape[-2:]))], -2
        )
        count = draws.shape[-2]
        mass = np.concatenate([mass, np.zeros((*rows.shape[:-1], count))], -1)
        return single_precision(
            Batch(
                points,
                mass,
                np.broadcast_to(np.r_[np.zeros(rows.shape[-1]), np.full(count, 1 / count)], mass.shape),
            )
        )

    objective, test = Likelihood(ACTIVATION), batch(test_rows, test_mass, pool)
    schedule = Plateaus(1e-2, patience=4, worthwhile=3e-4)

    def batches() -> Iterator[Round]:
        for _ in range(rounds):
            rows = draw(STEPS, BATCH)
            draws = (reference.sobol(256 * 64, rng)[: STEPS * 256] - centre) / spread
            batches = batch(rows, np.full(rows.shape, 1 / BATCH), draws.reshape(STEPS, 1, 256, -1))
            yield Round(batches, schedule.rate, 0.98, 40.0 / weights.sum())

    layers = initial_layers((x.shape[1], *HIDDEN, 1), (FOLDS,), rng)
    layers[0] = (layers[0][0] * 0.5, layers[0][1] * 0.5)
    layers[-1] = (layers[-1][0] * 0.01, layers[-1][1])
    start = layers, np.ones((FOLDS, 1, 1))
    layers, multipliers = train(
        objective,
        start,
        batches(),
        (),
        lambda tree: np.asarray(losses_on(objective, tree, test, ())),
        schedule,
    )
    first = layers[0][0] / spread[:, None]
    network = Network(((first, layers[0][1] - centre[None] @ first), *map(tuple, layers[1:])), ACTIVATION)
    multipliers = multipliers.ravel()

    tilts = -multipliers * in_blocks(
        network, np.concatenate([reference.sobol(DRAWS, rng) for _ in range(REPLICATES)]), 1024
    )
    at_rows = -multipliers * in_blocks(network, x, 1024)
    ceiling = _ceiling(tilts.mean(1), at_rows.mean(1))
    estimates = logsumexp(np.minimum(tilts.mean(1), ceiling).reshape(REPLICATES, -1), axis=1) - np.log(DRAWS)
    ceilings = [_ceiling(*pair) for pair in zip(tilts.T, at_rows.T, strict=True)]
    own = np.minimum(at_rows, ceilings) - logsumexp(np.minimum(tilts, ceilings)) + np.log(len(tilts))
    tested = np.where(tests.any(0), (own.T * tests).sum(0), np.nan) + reference.logpdf(x)
    law = Tilted(
        reference, network, multipliers / FOLDS, float(logsumexp(estimates) - np.log(REPLICATES)), ceiling
    )
    between = float(np.minimum(logsumexp(own.T) - np.log(FOLDS) - own.mean(1), 1) @ weights / weights.sum())
    name, error = "a normal law tilted by networks", float(estimates.std(ddof=1) / np.sqrt(REPLICATES))
    return Candidate(name, "tilt", tested, lambda: law, network.parameters, 1, between, error)


def _ceiling(at_draws: Array, at_rows: Array) -> float:
    """A cap on the tilt: a network is not to be trusted away from the rows, and draws must stay cheap."""
    ceiling = np.quantile(at_rows, 0.995) + 0.2
    options = np.linspace(min(ceiling, np.quantile(at_draws, 1 - LEAST_ACCEPTANCE)), ceiling, 24)
    acceptance = np.exp(np.minimum(at_draws[::8] - options[:, None], 0)).mean(1)
    return float(options[max((acceptance >= LEAST_ACCEPTANCE).sum() - 1, 0)])
