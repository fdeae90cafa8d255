"""First values for missing, censored and coarsely rounded cells, by stochastic EM on a normal mixture."""

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.models import normal
from entropdf.models.student_mixture import StudentMixture
from entropdf.training.em import Expectation, Mixtures, Shrinkage, split

SWEEPS = 12  # for each size of mixture
LEARNING_ROWS = 10_000
PATIENCE = 10  # sizes that may gain nothing, times the columns: a wave shows only with many parts


def truncated_normal(lower: Array, upper: Array, rng: Generator) -> Array:
    return normal.quantile_within(lower, upper, rng.random(lower.shape))


def _sweep(
    model: StudentMixture, z: Array, lower: Array, upper: Array, unknown: Array, rng: Generator
) -> None:
    """Redraw each unknown cell given the rest of its row, under a normal mixture."""
    precisions = np.linalg.inv(model.shapes)
    for j in np.flatnonzero(unknown.any(0)):
        every = np.flatnonzero(unknown[:, j])
        for rows in np.array_split(every, len(every) // 8192 + 1):
            widths = precisions[:, j, j, None] ** -0.5
            pulls = precisions[:, j] @ z[rows].T - (precisions[:, j] * model.means).sum(1, keepdims=True)
            means = z[rows, j] - pulls * widths**2
            ends = (lower[rows, j] - means) / widths, (upper[rows, j] - means) / widths
            odds = (
                model.log_parts(z[rows])
                + (pulls * widths) ** 2 / 2
                + np.log(widths)
                + normal.log_mass(*ends).clip(-1e300)
            )
            part = (odds + rng.gumbel(size=odds.shape)).argmax(0), np.arange(len(rows))
            z[rows, j] = means[part] + widths[part[0], 0] * truncated_normal(
                ends[0][part], ends[1][part], rng
            )


def impute(lower: Array, upper: Array, weights: Array, rng: Generator) -> Array:
    """Complete rows, from intervals in normal scores. A normal mixture grows for as long as it gains."""
    z = np.where(lower < upper, 0.0, lower)
    z[lower < upper] = truncated_normal(lower[lower < upper], upper[lower < upper], rng)
    unknown = upper - lower > 0.05  # within narrower cells, the other columns add next to nothing
    some = rng.permutation(len(z))[:LEARNING_ROWS]
    sample, cells, weights = z[some], (lower[some], upper[some], unknown[some]), weights[None, some]
    shrinkage, dim = Shrinkage(to_pooled=z.shape[1]), z.shape[1]

    def learn(state: Mixtures, sweeps: int) -> Mixtures:
        for _ in range(sweeps):
            _sweep(state[0], sample, *cells, rng)
            state = Expectation(sample, flexible_dof=False).run(state, weights, shrinkage, 2)
        return state

    state = learn(Expectation(sample, flexible_dof=False).single(weights, shrinkage), 3 * SWEEPS)
    grown, stalls = state, 0
    for parts in (2, 4, 8, 16):
        rows = Expectation(sample, flexible_dof=False)
        grown = rows.run(split(grown, parts, rng), weights, shrinkage, 30)
        gain = (rows.log_densities(grown) - rows.log_densities(state))[0] @ weights[0]
        if gain > 1.3 * (parts - state.weights.size / 2) / 2 * (dim + 1) * (dim + 2):
            state = grown = learn(grown, SWEEPS)
        elif (stalls := stalls + 1) > PATIENCE / dim:
            break
    z[some] = sample
    for _ in range(SWEEPS if len(z) > len(some) else 0):
        _sweep(state[0], z, lower, upper, unknown, rng)
    return z
