"""How much truncation favours each value."""

import numpy as np

from entropdf.arrays import Array

WINDOWS = 400  # that stand for all of them
LEAST_CHANCE = 0.01  # of being seen
BLOCK = 2048


def _within(draws: Array, lower: Array, upper: Array) -> Array:
    cut = np.isfinite(lower).any(0) | np.isfinite(upper).any(0)
    return ((draws[:, None, cut] > lower[:, cut]) & (draws[:, None, cut] < upper[:, cut])).all(-1)


def chances(draws: Array, lower: Array, upper: Array) -> Array:
    """The share of the draws that each window shows."""
    parts = np.array_split(draws, len(draws) // BLOCK + 1)
    return sum(_within(part, lower, upper).sum(0) for part in parts) / len(draws)


def visibility(draws: Array, lower: Array, upper: Array) -> tuple[Array, float]:
    """Each draw's chance of being seen, and how many rows there were for each that was seen."""
    shares = 1 / np.maximum(chances(draws, lower, upper), LEAST_CHANCE)
    parts = np.array_split(draws, len(draws) // BLOCK + 1)
    return np.concatenate(
        [_within(part, lower, upper) @ shares for part in parts]
    ) / shares.sum(), shares.mean()
