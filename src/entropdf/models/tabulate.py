"""Turn any one-dimensional log-density into a `Curve`. This is the quadrature behind λ0 in 1-D."""

from collections.abc import Callable

import numpy as np

from entropdf.arrays import Array
from entropdf.models.curve import Curve, Tail, segment_masses

LogDensity = Callable[[Array], Array]

DEPTH = 600.0  # nats below the peak; lower values are raised to it, so that exp never underflows
NEGLIGIBLE = 45.0  # nats: the table ends where a tail holds less than exp(-45) of the mass
MAX_KNOTS = 60_000
_DOUBLINGS = 2.0 ** np.r_[0:64, 64:460:6]


def tabulate(
    log_density: LogDensity,
    seeds: Array,
    support: tuple[float, float] = (-np.inf, np.inf),
    tolerance: float = 1e-4,
) -> tuple[Curve, float]:
    """The normalised curve, and the logarithm of the integral of exp(`log_density`).

    `seeds` are points that resolve the density's features, such as the data. `tolerance` is the
    error allowed in the log-density where the mass is; far tails are allowed more.
    """

    def evaluate(x: Array) -> Array:
        with np.errstate(all="ignore"):
            values = log_density(x)
        return np.where(np.isfinite(values), values, -np.inf)

    low, high = support
    knots = np.unique(seeds[(seeds > low) & (seeds < high)])
    if len(knots) < 2:
        raise ValueError("Tabulation needs two distinct seeds inside the support.")
    knots = _bridged(knots)
    heights = evaluate(knots)
    floor = heights.max() - DEPTH
    heights = np.maximum(heights, floor)
    bulk = np.log(segment_masses(knots, heights - heights.max()).sum()) + heights.max()
    before, before_heights = _outwards(lambda x: evaluate(-x), -knots[::-1], -low, bulk, floor)
    after, after_heights = _outwards(evaluate, knots, high, bulk, floor)
    knots = np.concatenate([-before[::-1], knots, after])
    heights = np.concatenate([before_heights[::-1], heights, after_heights]) - bulk
    knots, heights = _refine(lambda x: np.maximum(evaluate(x), floor) - bulk, knots, heights, tolerance)
    peak = heights.max()
    heights = np.maximum(heights - peak, -DEPTH)
    left = None if np.isfinite(low) else _continuation(-knots[::-1], heights[::-1])
    right = None if np.isfinite(high) else _continuation(knots, heights)
    log_mass = np.log(Curve(knots, heights, left, right).mass)
    return Curve(knots, heights - log_mass, left, right), float(log_mass + peak + bulk)


def quadrature_error(log_density: LogDensity, curve: Curve) -> float:
    """The error of a table's λ0: it is exact at its knots, and Simpson's rule finds what it misses."""
    middles = curve.knots[:-1] / 2 + curve.knots[1:] / 2
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(np.expm1(log_density(middles) - curve.log_density(middles)), posinf=0)
    return float(2 / 3 * abs(segment_masses(curve.knots, curve.heights) @ ratios))


def _bridged(knots: Array) -> Array:
    """Add points at doubling distances wherever a gap dwarfs its neighbour."""
    gaps, added = np.diff(knots), [knots]
    for sign, wide, narrow in ((1, gaps[1:], gaps[:-1]), (-1, gaps[:-1], gaps[1:])):
        for index in np.flatnonzero(wide > 1e4 * narrow):
            steps = narrow[index] * _DOUBLINGS[2::2]
            added.append(knots[index + 1] + sign * steps[steps < wide[index] / 2])
    return np.unique(np.concatenate(added))


def _outwards(
    evaluate: LogDensity, knots: Array, bound: float, bulk: float, floor: float
) -> tuple[Array, Array]:
    """Knots and heights past the last seed: to the bound, or until nothing is left."""
    last = knots[-1]
    first_step = max(min(last - knots[-2], (last - knots[0]) / 100) / 4, abs(last) * 1e-13)
    points = last + first_step * _DOUBLINGS
    if np.isfinite(bound):
        reach = (bound - last) / 2
        closing = reach / _DOUBLINGS
        closing = bound - closing[closing > abs(bound) * 1e-14]
        points = np.r_[points[points < last + reach], closing]
        if not len(points):
            return np.array([bound]), np.maximum(evaluate(np.array([last])), floor)
    heights = np.maximum(evaluate(points), floor)
    spans = np.minimum(points - last, bound - points)
    alive = np.flatnonzero((heights + np.log(spans) > bulk - NEGLIGIBLE) & (heights > floor))
    count = alive[-1] + 2 if len(alive) else 1
    if np.isfinite(bound):  # flat over the last sliver, so that a pole or a zero stays finite
        count = max(count, int((points < last + reach).sum()) + 1)
        return np.r_[points[:count], bound], np.r_[heights[:count], heights[:count][-1]]
    return points[:count], heights[:count]


def _refine(evaluate: LogDensity, knots: Array, heights: Array, tolerance: float) -> tuple[Array, Array]:
    """Split segments until a straight line misses the midpoint by less than the tolerance."""
    unchecked = np.arange(len(knots) - 1)
    for _ in range(14):
        start, width = knots[unchecked], knots[unchecked + 1] - knots[unchecked]
        middle = evaluate(start + width / 2)
        ends = heights[unchecked], heights[unchecked + 1]
        error = np.abs(middle - (ends[0] + ends[1]) / 2)
        log_mass = np.maximum(middle, np.maximum(*ends)) + np.log(width)
        allowed = tolerance * np.exp(np.clip(-0.15 * (log_mass + 7), 0, 30))
        pieces = np.minimum(np.ceil(np.sqrt(error / allowed)), 8).astype(int)
        split = (pieces > 1) & (width > 1e-13 * np.abs(start) + 1e-280)
        if not split.any() or len(knots) > MAX_KNOTS:
            break
        added = pieces[split] - 1
        owner = np.repeat(np.flatnonzero(split), added)
        rank = np.arange(len(owner)) - np.repeat(np.cumsum(added) - added, added) + 1
        new = start[owner] + width[owner] * rank / pieces[owner]
        position = unchecked[owner] + 1
        knots, heights = np.insert(knots, position, new), np.insert(heights, position, evaluate(new))
        position += np.arange(len(position))
        unchecked = np.union1d(position - 1, position)
    return knots, heights


def _continuation(knots: Array, heights: Array) -> Tail:
    """The Pareto tail with the last segment's slope, and the power by which the table's outer half falls."""
    peak = knots[segment_masses(knots, heights).argmax()]
    middle = (peak + knots[-1]) / 2  # it may lie in a trough between modes
    halfway = heights[knots > middle].max(initial=np.interp(middle, knots, heights))
    power = (halfway - heights[-1]) / np.log(2) if heights[-1] > -DEPTH else np.inf
    shape = float(1 / np.clip(power - 1, 0.05, 1e3))
    width, fall = knots[-1] - knots[-2], heights[-2] - heights[-1]
    return Tail(float((width / fall if fall > 1e-6 else width) * (1 + shape)), shape)
