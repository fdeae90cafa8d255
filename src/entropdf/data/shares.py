"""How far single values follow their own counts rather than a smooth law: empirical Bayes."""

import numpy as np
from scipy import special

from entropdf.arrays import Array, softmax

LEAST_RATE = 0.1  # rows: a finer grid looks the same to the data, and would stall EM
SMOOTH_VALUES = 3.0  # a prior count of values that keep to the smooth law
ITERATIONS = 100
# The means and shapes of gamma laws for a value's factor: from firm to loose around 1, then holes and spikes.
_MEANS = np.r_[np.ones(7), 2.0 ** np.arange(-2, 2, 0.5), 2.0 ** np.arange(-5, 12)]
_SHAPES = np.r_[1e6, 4.0 ** np.arange(6, 0, -1), np.full(8, 30), np.full(17, 3)]


def own_shares(seen: Array, expected: Array, values: Array) -> tuple[Array, float]:
    """The posterior mean count of each piece, and how many of them the data determines.

    A piece covers a number of `values`, and has been `seen` only if that is one. Each value's Poisson rate is
    what the smooth law has `expected`, times a factor from a mixture of gamma laws that EM fits.
    """
    rates = np.maximum(expected / values, LEAST_RATE)
    values = np.where(seen > 0, 1, expected / rates)
    # On a short scale, smoothing has little to add.
    shapes = np.minimum(_SHAPES, max(int((seen > 0).sum()) - 1, 1) ** 4 / 4)[:, None]
    odds = rates * _MEANS[:, None] / shapes
    likelihoods = softmax(
        special.gammaln(seen + shapes)
        - special.gammaln(shapes)
        + seen * np.log(odds)
        - (seen + shapes) * np.log1p(odds)
    )
    prior = 1 / np.maximum(_MEANS, 1 / _MEANS) / len(_MEANS)
    for _ in range(ITERATIONS):
        prior *= likelihoods @ (values / (prior @ likelihoods + 1e-300))
        prior[0] += SMOOTH_VALUES
        prior = prior / prior.sum() + 1e-100
    trust = prior[:, None] * likelihoods / (prior @ likelihoods) * odds / (1 + odds)
    counts = (trust * (seen + shapes)).sum(0) * np.where(seen > 1, 1, expected / rates)
    return counts, float(trust[:, seen > 0].sum())
