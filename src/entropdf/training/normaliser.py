"""The final λ0, on points that training never saw, with its error."""

from dataclasses import replace

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks, logsumexp
from entropdf.errors import FitError
from entropdf.models.curve import Curve
from entropdf.models.tabulate import quadrature_error, tabulate
from entropdf.models.tilted import Tilted
from entropdf.progress import progress
from entropdf.training.nodes import Grid

REPLICATES = 8
SOBOL_COUNTS = (2**13, 2**15, 2**17, 2**18)  # in each replicate; the next is tried while the error is large
TARGET_ERROR = 2e-4  # nats
MAX_ERROR = 5e-3
MIN_ACCEPTANCE = 1e-4
HEADROOM = 0.05  # nats between the highest point found and the ceiling
_WAY_OUT = "Use method 'auto', which needs no box; or fit fewer columns, or the logarithms of skewed ones."


def by_quadrature(model: Tilted, seeds: Array, ends: Array) -> tuple[Tilted, Curve, float]:
    """In one dimension: the model with its λ0, the same density as a table, and the error of λ0."""
    curve, log_mass = tabulate(lambda x: model.logpdf(x[:, None]), seeds, tuple(ends), tolerance=1e-6)
    model = replace(model, log_normaliser=model.log_normaliser + log_mass)
    return model, curve, _checked(quadrature_error(lambda x: model.logpdf(x[:, None]), curve))


def by_sobol(model: Tilted, points: Array, ends: Array, rng: Generator) -> tuple[Tilted, float]:
    """On a box: the model with its λ0 and its ceiling, and the standard error of λ0."""
    grid, peaks = Grid.of(points, ends), [points[:: len(points) // 4096 + 1]]

    def log_mass(count: int) -> float:
        nodes, volume = grid.nodes(count, rng)
        log_tilt = in_blocks(model.log_tilt, nodes)
        peaks.append(nodes[[log_tilt.argmax()]])
        advance()
        return float(logsumexp(log_tilt + np.log(volume)))

    with progress("Integrating") as advance:
        for count in SOBOL_COUNTS:
            estimates = np.array([log_mass(count) for _ in range(REPLICATES)])
            error = float(estimates.std(ddof=1) / np.sqrt(REPLICATES))
            if error < TARGET_ERROR or not error < 30 * MAX_ERROR:
                break
    log_normaliser = float(logsumexp(estimates) - np.log(REPLICATES))
    ceiling = _highest(model, np.concatenate(peaks), ends, rng) + HEADROOM
    if not (acceptance := np.exp(log_normaliser - ceiling)) > MIN_ACCEPTANCE:
        raise FitError(
            f"The density fills only {acceptance:.0e} of its box, too little to integrate it or to draw "
            f"from it. {_WAY_OUT}"
        )
    return replace(model, log_normaliser=log_normaliser, ceiling=ceiling), _checked(error)


def _highest(model: Tilted, starts: Array, ends: Array, rng: Generator) -> float:
    """The greatest log-tilt, by climbing from the best starts and corners: it finds hidden spikes."""
    corners = np.stack(np.meshgrid(*ends), -1).reshape(-1, len(ends))
    starts = np.concatenate([starts, corners])
    climbers = starts[np.argsort(-model.log_tilt(starts), kind="stable")[:512:8]]
    for reach in np.geomspace(0.1, 1e-4, 32):
        moves = rng.normal(0, reach, (len(climbers), 16, len(ends))) * np.ptp(ends, axis=1)
        moves[:, 0] = 0
        trials = np.clip(climbers[:, None] + moves, *ends.T)
        heights = model.log_tilt(trials.reshape(-1, len(ends))).reshape(len(climbers), -1)
        climbers = trials[np.arange(len(climbers)), heights.argmax(1)]
    return float(heights.max())


def _checked(error: float) -> float:
    if not error < MAX_ERROR:
        raise FitError(
            f"The density's integral is only known to {error:.1%}, even on dense points. {_WAY_OUT}"
        )
    return float(error)
