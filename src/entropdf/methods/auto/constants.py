"""The constants of the default method. `benchmarks/tune.py` tunes the prices and the temperature again."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Plan:
    """How widely one column's candidates are searched."""

    resolution: float  # cells, for each fourth root of the sample size
    parts: int  # of a mixture, at most
    bases: int  # references that are tilted
    smooth: int  # networks of fixed bumps
    sharp: int  # networks that are grown unit by unit
    units: int  # of a sharp network, at most
    averaged: int  # candidates, at most
    tolerance: float = 1e-4  # of the final table


@dataclass(frozen=True)
class Search:
    """Which of one column's candidates are worth fitting."""

    hopeless: float = 10.0  # nats behind the best
    far_bound: float = 8.0  # spreads from the median; no family but Weibull's starts at a bound past that
    rows_for_networks: float = 30.0
    rows_per_part: float = 8.0  # of a mixture
    bumps: float = 6.0  # of a smooth network, at most, for each rows ** 0.3
    firmest: float = 0.05  # its weight decay for each row, at most: any firmer, it is its reference again
    least_evidence: float = -1.5  # nats over its reference, for it to be fitted
    least_freedom: float = 0.7  # that it must add to its reference
    forecast_lead: float = 30.0  # nats, at most: a forecast overshoots when its reference is far off
    sharp_decay: float = 0.1  # the weight decay of a sharp network
    unit_forecast: float = 3.0  # nats that a new unit must promise, to be trained
    unit_gain: float = 5.0  # nats that each of its units must bring, for it to go on growing


class Traits(NamedTuple):
    """What a candidate pays for, or the price of each in nats. Freedom is the effective parameter count."""

    log_freedom: float  # steep over the first few parameters, so that a classical law is left alone
    log_freedom_by_rows: float  # the same times log(rows / 500), as in BIC
    penalty: float  # the log-prior's distance from its peak
    occam: float  # the log-ratio of the prior's volume to the posterior's
    reference: float  # its freedom
    edges: float  # that are inferred
    edges_per_row: float  # a few rows suggest edges by chance
    rare: float  # 1 for a family that data seldom follow exactly
    normal: float  # 1 for a plain normal law, the commonest
    mixture: float  # 1 for a mixture
    smooth: float  # 1 for a smooth network
    smooth_freedom: float
    sharp: float  # 1 for a sharp network, which pays for the search that placed its units
    sharp_freedom: float


@dataclass(frozen=True)
class Averaging:
    """Candidates weigh exp(merit / temperature). The freer the best one is, the less its lead means."""

    temperature: float = 0.35  # times 1 plus the best one's freedom. Real data like more than the tuned 0.3
    least_weight: float = 0.03  # beside the best one's
    roughness: float = 4.0  # times the best one's: a step or a pole in a minor network would show


@dataclass(frozen=True)
class Tails:
    """What one column's density may do past its rows. A reach runs from the median to the farthest row."""

    heavy: float = 10.0  # mean distances from the median: a longer reach supports a heavy tail
    index: float = 5.0  # of the envelope on a tail that no row supports, which keeps four moments
    reaches: float = 1.5  # past the rows, where that envelope is as dense as one row spread over a reach
    over_median: float = 3.0  # how many times denser than its median candidate a heavy tail may be
    sliver_shape: float = 0.2  # of the Pareto tail past a soft edge
    doubt_rows: float = 20.0  # a wide Student's t gets the weight exp(-rows / doubt_rows)


@dataclass(frozen=True)
class Groups:
    """When values that lie far from the others are fitted apart."""

    least_rows: int = 8  # fewer are strays, with no law of their own
    gap: float = 8.0  # a gap this many times wider than a group sets it apart
    stray_spread: float = 0.5  # of the logarithm of a stray's distance


PLANS = {
    "fast": Plan(resolution=24, parts=6, bases=1, smooth=2, sharp=1, units=5, averaged=3, tolerance=1e-3),
    "normal": Plan(resolution=34, parts=12, bases=3, smooth=7, sharp=3, units=10, averaged=12),
    "thorough": Plan(resolution=60, parts=20, bases=7, smooth=30, sharp=14, units=16, averaged=30),
}
THOROUGH_ABOVE = 2e7  # rows: they hold more detail, and reading them takes longer than the search
SEARCH = Search()
PRICES = Traits(
    log_freedom=1.08,
    log_freedom_by_rows=1.07,
    penalty=2.13,
    occam=0.22,
    reference=0.76,
    edges=0.11,
    edges_per_row=40.0,
    rare=1.43,
    normal=-0.53,
    mixture=-0.15,
    smooth=2.04,
    smooth_freedom=0.29,
    sharp=4.13,
    sharp_freedom=1.55,
)
AVERAGING = Averaging()
TAILS = Tails()
GROUPS = Groups()
