"""Stand in for very many values of one column with fewer, weighted ones."""

from dataclasses import replace

import numpy as np

from entropdf.data.measurements import Measurements

KEPT = 2**16


def condense(data: Measurements, kept: int = KEPT) -> Measurements:
    """Replace each run of neighbouring exact values with its middle one, carrying the run's weight.

    Runs shorten towards the ends, where single values are kept, so tails lose nothing. The cdf moves
    by far less than its sampling error, in whatever order parts are condensed and joined.
    """
    if len(data) <= 2 * kept or data.upper is not data.lower:
        return data
    values = data.lower[:, 0]
    starts = np.unique(np.round(len(data) * np.sin(np.linspace(0, np.pi / 2, kept)) ** 2).astype(np.int64))
    middles = (starts[:-1] + starts[1:]) // 2
    if data.weights is None:
        points, weights = np.sort(values)[middles], np.diff(starts).astype(float)
    else:
        order = np.argsort(values)
        points, weights = values[order[middles]], np.add.reduceat(data.weights[order], starts[:-1])
    column = points[:, None]
    return replace(data, lower=column, upper=column, weights=weights, row_numbers=None)
