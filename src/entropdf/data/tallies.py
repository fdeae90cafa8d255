"""Tables of counts: recognise one, and stand its rows in for the observations that they count."""

from dataclasses import replace

import numpy as np

from entropdf.arrays import Array
from entropdf.data.condense import KEPT
from entropdf.data.measurements import Measurements
from entropdf.data.ties import lattice_step, unevenness

JOINT_ROWS, COPIES = 10_000, 10  # a table of several columns is repeated up to these, or so many times
SHARE_ROWS = 100_000  # what shares count as, where they show no number of observations
LEAST_TALLIES = 2000  # the smallest count of a table is sought up to this
LARGEST_TABLE = 1_000_000  # rows
FEW_VALUES, EVEN = 5, 0.35


def is_table(data: Measurements, amounts: Array) -> bool:
    """Whether the rows are all different, where a sample of as many would have repeated some."""
    if len(data) > LARGEST_TABLE or len(np.unique(np.c_[data.lower, data.upper], axis=0)) < len(data):
        return False
    exact = (data.lower == data.upper).all(1)
    if data.censored.any() and 2 * (amounts[exact] == amounts.min()).sum() > exact.sum():
        return bool((amounts / amounts.min() % 1 == 0).all())  # single failures, and run-outs by the lot
    places = 1.0
    for values in data.values.T:
        distinct = np.unique(values[np.isfinite(values)])
        repeats = len(distinct) < max(len(values) / 2, FEW_VALUES)
        if repeats or unevenness(np.diff(distinct)) < EVEN:
            places *= len(distinct)
        else:
            places *= np.ptp(distinct) / step if (step := lattice_step(distinct)) else np.inf
    return len(data) > 0.3 * places or len(data) ** 2 > 10 * places


def with_tallies_counted(data: Measurements) -> Measurements:
    """Weights on the rows of a table are its counts, or their shares."""
    weights = data.weights
    if weights is None or data.tally or len(data) < 2 or not np.ptp(weights) or not is_table(data, weights):
        return data
    counts = _least_counts(weights / weights.max())
    return replace(data, weights=counts, counts=counts, tally="weights")


def _least_counts(weights: Array) -> Array:
    """The least whole numbers in these ratios. Where there are none, rows that are rare count as 1."""
    if weights.min() > 1e-9:
        ratios = weights / weights.min()
        trials = np.arange(1, LEAST_TALLIES + 1)[:, None] * np.unique(ratios)[:50]
        for unit in 1 + np.flatnonzero((np.abs(trials - np.round(trials)) < 1e-7 * trials).all(1)):
            if np.abs(unit * ratios - np.round(unit * ratios)).max() < 1e-3:
                return np.round(unit * ratios)
    return weights * (SHARE_ROWS / weights.sum())


def repeated(data: Measurements) -> Measurements:
    """Each row as often as it counts. Past a limit, fewer copies share its count."""
    if data.counts is None or not len(data):
        return data
    most = 4 * KEPT if len(data.names) == 1 else max(JOINT_ROWS, min(COPIES * len(data), 10 * JOINT_ROWS))
    copies = np.ceil(data.counts * min(most / data.counts.sum(), 1))
    weights, counts = (np.repeat(a / copies, copies.astype(np.intp)) for a in (data.weights, data.counts))
    return replace(
        data.rows(np.repeat(np.arange(len(data)), copies.astype(np.intp))),
        weights=None if (weights == 1).all() else weights,
        counts=None if (counts == 1).all() else counts,
    )
