"""A smooth map from the whole of Euclidean space onto a box, whose sides may be endless."""

import numpy as np
from scipy import special

from entropdf.arrays import LOG_2PI, Array


def into_box(y: Array, ends: Array) -> tuple[Array, Array]:
    """The points in the `(dim, 2)` box, and the log-determinant of the map. Long tails are drawn in too."""
    x, log_volume = np.empty_like(y), np.zeros(len(y))
    y = y.clip(-200, 200)
    for j, (low, high) in enumerate(ends):
        t = y[:, j]
        if np.isfinite([low, high]).all():
            x[:, j] = low + (high - low) * special.ndtr(t)
            log_volume += np.log(high - low) - 0.5 * (t * t + LOG_2PI)
        elif np.isfinite([low, high]).any():
            x[:, j] = low + np.exp(t) if np.isfinite(low) else high - np.exp(t)
            log_volume += t
        else:
            x[:, j] = 4 * np.sinh(t / 4)
            log_volume += np.log(np.cosh(t / 4))
    return x, log_volume


def out_of_box(x: Array, ends: Array) -> Array:
    """The inverse map. Points outside the box are first reflected into it."""
    y = np.empty_like(x)
    for j, (low, high) in enumerate(ends):
        if np.isfinite([low, high]).all():
            y[:, j] = special.ndtri(
                np.abs(((x[:, j] - low) / (high - low) + 1) % 2 - 1).clip(1e-12, 1 - 1e-12)
            )
        elif np.isfinite([low, high]).any():
            y[:, j] = np.log(np.abs(x[:, j] - (low if np.isfinite(low) else high)) + 1e-12)
        else:
            y[:, j] = 4 * np.arcsinh(x[:, j] / 4)
    return y
