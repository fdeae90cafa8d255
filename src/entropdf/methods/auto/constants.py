"""The constants of the default method. `benchmarks/tune.py` tunes the prices and the temperature again."""

from dataclasses import dataclass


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
    "normal": Plan(resolution=34, parts=12, bases=3, smooth=9, sharp=4, units=10, averaged=12),
    "thorough": Plan(resolution=60, parts=20, bases=7, smooth=30, sharp=14, units=16, averaged=30),
}
THOROUGH_ABOVE = 2e7  # rows: they hold more detail, and reading them takes longer than the search
TAILS = Tails()
GROUPS = Groups()
