"""Maximum likelihood for the multipliers of fixed constraints, which is a convex problem."""

import numpy as np
from scipy.linalg import solve_triangular

from entropdf.arrays import Array

MAX_ITERATIONS = 80


@np.errstate(all="ignore")  # a step that overflows is rejected
def best_multipliers(excess: Array, log_weights: Array, start: Array) -> tuple[Array, float]:
    """The multipliers λi, and the mean of λ0 + Σ λi gi over the sample, by damped Newton steps.

    `excess` holds each gi, less its mean over the sample, at the nodes of an integration rule.
    """

    def evaluate(multipliers: Array) -> tuple[float, Array]:
        logs = log_weights - excess @ multipliers
        shares = np.exp(logs - (peak := logs.max()))
        return float(peak + np.log(total := shares.sum())), shares / total

    multipliers, (loss, shares) = start, evaluate(start)
    for _ in range(MAX_ITERATIONS):
        mismatch = shares @ excess
        # The Hessian is root.T @ root. Solving through the root keeps twice as many digits.
        root = np.asarray(np.linalg.qr((excess - mismatch) * np.sqrt(shares)[:, None], "r"))
        if not np.diag(root).all():
            break
        half = solve_triangular(root, mismatch, "T", check_finite=False)
        step, gain = solve_triangular(root, half, check_finite=False), half @ half
        for length in 0.25 ** np.arange(12):
            trial = evaluate(multipliers + length * step)
            if trial[0] <= loss - 0.1 * length * gain + 1e-12:
                break
        else:
            break
        multipliers, (loss, shares) = multipliers + length * step, trial
        if gain < 1e-10:
            break
    return multipliers, loss
