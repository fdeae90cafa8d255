"""Fit periodic columns as ordinary ones.

Each value is moved by a whole number of periods, at random near the seam, so that the law of the moved
values fades out smoothly. Summing that law over periods gives back the periodic one.
"""

from dataclasses import replace

import numpy as np

from entropdf.arrays import Generator
from entropdf.data.observations import Observations

OVERLAP = 0.07  # in periods: the spread of the seam's position
_BINS = 48


def unroll(
    data: Observations, j: int, rng: Generator, middle: float | None = None
) -> tuple[Observations, float]:
    """The data with column `j` on the whole line, and the middle of the stretch that it then covers.

    Unless it is given, the middle lies opposite the place where values are sparsest.
    """
    low, high = data.columns[j].support
    period, known = high - low, np.isfinite(data.lower[:, j])
    turns = np.where(known, data.lower[:, j] - low, 0) / period
    if middle is None:
        counts = np.bincount((turns[known] * _BINS).astype(int) % _BINS, data.weights[known], _BINS)
        offsets = np.arange(_BINS) - np.arange(_BINS)[:, None]
        sparsest = np.argmin(np.exp(6 * np.cos(2 * np.pi * offsets / _BINS)) @ counts)
        middle = float(low + period * ((sparsest + 0.5) / _BINS + 0.5))
    seams = (middle - low) / period - 0.5 + OVERLAP * rng.normal(size=len(turns)).clip(-4, 4)
    shifts = np.zeros_like(data.lower)
    shifts[:, j] = -period * np.floor(turns - seams)
    columns = list(data.columns)
    columns[j] = replace(columns[j], periodic=False, low=-np.inf, high=np.inf)
    return replace(data, columns=tuple(columns), lower=data.lower + shifts, upper=data.upper + shifts), middle
