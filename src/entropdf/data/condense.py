"""Stand in for very many values of one column with fewer, weighted ones."""

from dataclasses import replace

import numpy as np

from entropdf.arrays import Array
from entropdf.data.measurements import Measurements

KEPT = 2**15


def condense(data: Measurements, kept: int = KEPT) -> Measurements:
    """Replace each run of neighbouring values with its middle one, carrying the run's weight.

    Runs shorten towards the ends, where single values are kept, so tails lose nothing. The cdf moves
    by far less than its sampling error, in whatever order parts are condensed and joined.
    """
    if len(data) <= 4 * kept:
        return data
    data = replace(data, groups=None)
    if data.upper is data.lower and data.weights is None and data.windows is None:
        starts = _run_starts(ordered := np.sort(data.lower[:, 0]), kept)
        points = ordered[(starts[:-1] + starts[1:]) // 2, None]
        return replace(
            data, lower=points, upper=points, weights=np.diff(starts).astype(float), row_numbers=None
        )
    lower, upper = data.lower[:, 0], data.upper[:, 0]
    weights = data.each("weights")
    # Only like stands in for like: exact values, each kind of censoring, and intervals of about one width.
    with np.errstate(divide="ignore"):
        kinds = np.round(4 * np.log2(upper - lower)).clip(-9000, 9000) + np.isinf(lower)
    pieces = []
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        ends = lower if np.isfinite(lower[rows[0]]) else upper
        rows = rows[np.argsort(ends[rows])]
        sums = np.r_[0, np.cumsum(weights[rows])]
        starts = _run_starts(ends[rows], max(int(kept * len(rows) / len(data)), 256))
        middles = (sums.searchsorted((sums[starts[:-1]] + sums[starts[1:]]) / 2) - 1).clip(
            starts[:-1], starts[1:] - 1
        )
        pieces.append(replace(data.rows(rows[middles]), weights=np.add.reduceat(weights[rows], starts[:-1])))
    fewer = replace(Measurements.joined(pieces), counts=None)
    return fewer if data.windows is None else replace(fewer, windows=_windows_like(data, fewer))


def _windows_like(data: Measurements, fewer: Measurements) -> Array:
    """Windows enter the likelihood apart from their rows, so the kept ones move to the quantiles of all."""
    assert data.windows is not None and fewer.windows is not None
    windows, weights = fewer.windows.copy(), fewer.each("weights")
    for end, own in enumerate((fewer.lower[:, 0], fewer.upper[:, 0])):
        kept, order = windows[:, end, 0], np.argsort(windows[:, end, 0])
        levels = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
        moved = np.empty(len(kept))
        moved[order] = np.quantile(
            data.windows[:, end, 0], levels, weights=data.weights, method="inverted_cdf"
        )
        kept[:] = np.where(moved > own if end else moved < own, moved, kept)
    return windows


def _run_starts(ordered: Array, runs: int) -> Array:
    """A value that fills a run, or that is one of few, shares no run: its weight stays exact."""
    starts = np.unique(np.round(len(ordered) * np.sin(np.linspace(0, np.pi / 2, runs)) ** 2).astype(np.int64))
    if np.count_nonzero(changes := ordered[1:] > ordered[:-1]) < runs:
        return np.union1d(starts, np.flatnonzero(changes) + 1)
    repeated = ordered[starts[:-2]][ordered[starts[:-2]] == ordered[starts[1:-1]]]
    return np.union1d(starts, [ordered.searchsorted(repeated), ordered.searchsorted(repeated, "right")])
