"""Find values that lie too far out for the tail that leads up to them."""

from collections.abc import Sequence

import numpy as np

from entropdf.arrays import Array

SURPRISE = 9.0  # a true Pareto tail makes such a jump about once in exp(9) times
MIN_JUMP = np.log(2.5)
MIN_TAIL_SHAPE = 0.1


def fences(ordered: Array, most: int) -> tuple[float, float]:
    """The range of sorted values that is left when up to `most` outliers are set aside on each side.

    A side with no outlier is infinite.
    """
    return -_upper_fence(-ordered[::-1], most), _upper_fence(ordered, most)


def _upper_fence(ordered: Array, most: int) -> float:
    n = len(ordered)
    most, window = min(most, n // 4), int(np.clip(n // 10, 3, 100))
    if n < 6:
        return np.inf
    # Measured from the lower quartile, distances don't vanish as they reach the middle of the data.
    distances = ordered[::-1][: most + window + 1] - ordered[n // 4]
    if distances[-1] <= 0:
        return np.inf
    logs = np.log(distances)
    sums = np.cumsum(logs)
    ranks = np.arange(1, most + 1)
    hill = (sums[ranks + window - 1] - sums[ranks - 1]) / window - logs[ranks + window]
    jumps = logs[ranks - 1] - logs[ranks]
    isolated = (jumps > MIN_JUMP) & (ranks * jumps > SURPRISE * np.maximum(hill, MIN_TAIL_SHAPE))
    return float(ordered[n - 1 - ranks[isolated][-1]]) if isolated.any() else np.inf


def fences_of_boxes(lower: Array, upper: Array, atoms: Sequence[float], most: int) -> tuple[float, float]:
    """Only an exact value can be an outlier, and only past every limit at which another is censored."""
    exact = lower == upper
    values, limits = (
        np.sort(lower[exact & ~np.isin(lower, atoms)]),
        np.r_[lower[~exact], upper[~exact], atoms],
    )
    (low, high), limits = fences(values, most), limits[np.isfinite(limits)]
    low, high = limits.min(initial=low), limits.max(initial=high)
    return low if (values < low).any() else -np.inf, high if (values > high).any() else np.inf
