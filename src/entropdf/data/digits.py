"""How a column was written down: to which decimal, and which last digits and values were favoured."""

from collections.abc import Callable

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.shares import own_shares
from entropdf.data.ties import tally

PERIODS = (2, 4, 5, 10, 20, 50, 100, 200, 500, 1000)  # in steps of the grid
EVIDENCE = 8.0  # nats
MAX_ROWS = 50_000  # that heaps are read from
BANDS, NEIGHBOURHOOD = 256, 0.015  # the latter in mass
LEAST_REPEATS = 0.02  # of the rows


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


def find_heaps(column: Column, values: Array, draw: Callable[[], Array]) -> Array | None:
    """The knots of a rising map, `(2, knots)`, that gathers a model's draws on the values that repeat.

    It is level at each such value for as long as its share. Values that were seen once leave no trace.
    """
    values = values[:: len(values) // MAX_ROWS + 1]
    values = np.sort(values[np.isfinite(values) & ~column.at_atom(values)])
    if len(values) < 2 or len((tallied := tally(values))[0]) > (1 - LEAST_REPEATS) * len(values):
        return None
    (places, repeats), draws = tallied, draw()
    width, borders = max(column.step, column.grid, 1e-9 * column.scale), places[1:] / 2 + places[:-1] / 2
    starts = np.maximum(places - width / 2, np.r_[column.low, borders])
    stops = np.minimum(places + width / 2, np.r_[borders, column.high])
    draws = np.sort(np.r_[starts[0], draws[~column.at_atom(draws)], stops[-1]])
    levels = np.linspace(0, 1, len(draws))
    # Gaps and the values' cells take turns.
    edges = np.r_[draws[0], np.c_[starts, stops].ravel(), draws[-1]]
    smooth, seen = np.interp(edges, draws, levels), np.r_[np.c_[0 * repeats, repeats].ravel(), 0]
    counts, _ = own_shares(seen, len(values) * np.diff(smooth), np.maximum(np.diff(edges) / width, 1))
    counts = _without_drift(counts / counts.sum(), np.asarray(smooth))
    marks = np.linspace(0, len(draws) - 1, 33).astype(int)  # so that long gaps keep their shape
    starts, stops, places = starts[repeats > 1], stops[repeats > 1], places[repeats > 1]
    marks = draws[marks][starts.searchsorted(draws[marks], "right") == stops.searchsorted(draws[marks])]
    sources, targets = np.r_[starts, starts, stops, stops, marks], np.r_[starts, places, places, stops, marks]
    sources = np.interp(np.interp(sources, edges, np.r_[0, np.cumsum(counts)] / counts.sum()), levels, draws)
    return np.sort([sources, targets])


def _without_drift(shares: Array, smooth: Array) -> Array:
    """Rescaled to the smooth law's mass in every neighbourhood, whose cdf at the pieces' edges is `smooth`.

    A draw then moves to a heap nearby and no further, which leaves its ties to other columns alone.
    """
    places = np.minimum((smooth[1:] + smooth[:-1]) / 2 * BANDS, BANDS - 1).astype(int)
    offsets = (np.arange(BANDS) - np.arange(BANDS)[:, None]) / BANDS
    kernel = np.exp(-0.5 * (offsets / max(NEIGHBOURHOOD, 1.5 * shares.max())) ** 2)
    wanted = kernel @ np.bincount(places, np.diff(smooth), BANDS)
    for _ in range(4):
        shares = shares * (wanted / (kernel @ np.bincount(places, shares, BANDS) + 1e-300))[places]
    return shares
