"""Newton's method, and its use on the multipliers of fixed constraints, which is a convex problem."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dgeqrf, dtrtrs

from entropdf.arrays import Array

LENGTHS = 0.3 ** np.arange(14)  # to which a step is cut, in turn, until it gains


class Point(Protocol):
    @property
    def theta(self) -> Array: ...

    @property
    def objective(self) -> float: ...

    def step(self) -> tuple[Array, float]:
        """Newton's step from here, and the gain that it promises."""


def climb[P: Point](
    evaluate: Callable[[Array], P | None], current: P, steps: int, enough: Callable[[P], float]
) -> P:
    """Newton's steps with backtracking, until one promises less than is `enough`."""
    for _ in range(steps):
        step, promise = current.step()
        for length in LENGTHS:
            if not promise * length**0.5 > enough(current):
                return current
            trial = evaluate(current.theta + length * step)
            if trial is not None and trial.objective > current.objective:
                current = trial
                break
        else:
            break
    return current


@dataclass(frozen=True)
class _Multipliers:
    theta: Array
    objective: float
    shares: Array  # of the nodes
    excess: Array

    def step(self) -> tuple[Array, float]:
        mismatch = self.shares @ self.excess
        # The Hessian is root.T @ root. Solving through the root keeps twice as many digits.
        factors = dgeqrf((self.excess - mismatch) * np.sqrt(self.shares)[:, None], overwrite_a=True)[0]
        half, is_singular = dtrtrs(root := factors[: len(mismatch)], mismatch, trans=1)
        return (mismatch, 0.0) if is_singular else (dtrtrs(root, half)[0], half @ half / 2)


@np.errstate(all="ignore")  # a step that overflows is rejected
def best_multipliers(excess: Array, log_weights: Array, start: Array) -> tuple[Array, float]:
    """The multipliers λi, and the mean of λ0 + Σ λi gi over the sample.

    `excess` holds each gi, less its mean over the sample, at the nodes of an integration rule.
    """

    def evaluate(multipliers: Array) -> _Multipliers:
        logs = log_weights - excess @ multipliers
        shares = np.exp(logs - (peak := logs.max()))
        return _Multipliers(multipliers, -float(peak + np.log(total := shares.sum())), shares / total, excess)

    best = climb(evaluate, evaluate(start), 80, lambda _: 1e-14)
    return best.theta, -best.objective
