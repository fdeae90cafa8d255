"""How a column was written down: to which decimal, and whether some last digits were favoured."""

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.data.ties import tally

PERIODS = (2, 4, 5, 10, 20, 50, 100, 200, 500, 1000)  # in steps of the grid
EVIDENCE = 8.0  # nats


def find_grid(ordered: Array, step: float) -> float:
    """The coarsest of the rounding step and the powers of ten that sorted values are spaced by, or 0."""
    values = tally(ordered)[0]
    if len(values) < 2:
        return 0.0
    largest, closest = np.abs(values[[0, -1]]).max(), np.diff(values).min()
    powers = 10.0 ** np.arange(np.floor(np.log10(1.01 * closest)), np.log10(largest) - 9, -1)
    for grid in [float(f"{step:.12g}")] * int(0 < step < 1.01 * closest) + powers.tolist():
        multiples = (values - values[0]) / grid
        if np.abs(multiples - np.round(multiples)).max() < 1e-5:
            return grid
    return 0.0


def find_digits(multiples: Array, spread: float) -> tuple[float, ...]:
    """The shares of the remainders of whole numbers, under the period of highest evidence against none.

    A period must be short beside the `spread`, or the remainders would show the law itself.
    """
    best, shares = EVIDENCE, np.empty(0)
    for period in (period for period in PERIODS if period < 0.9 * spread):
        counts = np.bincount((multiples % period).astype(np.intp), minlength=period)
        priors = np.geomspace(0.03, 30, 7)[:, None]
        evidence = (special.gammaln(counts + priors) - special.gammaln(priors)).sum(1)
        evidence += special.gammaln(period * priors[:, 0]) - special.gammaln(
            period * priors[:, 0] + len(multiples)
        )
        if (gain := evidence.max() + len(multiples) * np.log(period)) > best:
            best, shares = gain, counts + priors[evidence.argmax()]
    return tuple((shares / shares.sum()).tolist())
