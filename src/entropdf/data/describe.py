"""Infer what a column is: its kind, its bounds, its rounding, its point masses and its outliers."""

from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import FARTHEST, Category, Column, Count
from entropdf.data.digits import find_digits, find_grid
from entropdf.data.labels import check_level_count
from entropdf.data.measurements import Measurements
from entropdf.data.outliers import fences, fences_of_boxes
from entropdf.data.ties import Ties, explain_ties, inspections
from entropdf.errors import DataError

MIN_ROWS = 3
MAX_OUTLIERS = 10  # on each side of a column; more are a feature of the law
LARGEST = 1e250
WIDEST = 1e50  # the range, in interquartile ranges
NEAR_ZERO = 5  # the least value of an inferred count, at most
LARGEST_COUNT = 2.0**40
SHARE_LIMITS = (1.0, 100.0)
# Values that a tail would have put past a limit, for their absence to show a bound. The end of a count is
# no round limit but chosen by the data, and so needs more.
MISSED_SHARES, MISSED_COUNTS = 4.0, 10.0


@dataclass(frozen=True)
class Description:
    column: Column
    ties: Ties
    fences: tuple[float, float] = (-np.inf, np.inf)  # values outside them are outliers


def describe(
    data: Measurements, j: int, values: Array, extremes: Array, infer: bool, round_ties: bool = True
) -> Description:
    """`extremes` are those of all rows. Without `infer`, only rounding and outliers are looked for."""
    (low, high), name, kind = data.limits[j].tolist(), data.names[j], data.kinds[j]
    lower, upper = data.lower[:, j], data.upper[:, j]
    column = Column(name, low=low, high=high, periodic=bool(data.periodic[j]))
    ordered = np.sort(column.wrap(column.wrap(values[~np.isnan(values)])))  # -1e-99 wraps to the far end
    if j in data.given:
        return Description(_context(column, ordered, extremes, data, j), Ties())
    _check_spread(name, ordered, lower, upper, data.labels[j])
    seen = ordered[[0, -1]] if column.periodic else extremes
    column = replace(column, seen=(float(seen[0]), float(seen[1])))
    censored = (lower < upper) & ~np.isnan(values)
    if kind == "category":
        return Description(_category(column, ordered, data, j, bool(censored.any())), Ties())
    if column.periodic and kind == "count":
        raise DataError(f"Column {name!r} is declared both periodic and a count. Choose one.")
    inferring = infer and not column.periodic
    countable = not censored.any() and _could_count(ordered, column.seen)
    windows = np.array([[-np.inf, np.inf]]) if data.windows is None else data.windows[..., j]
    whole = not censored.any() and np.isinf(windows).all()
    if kind == "count" or (inferring and countable and not kind):
        return _count(column, ordered, not data.bounded[j] and whole)
    exact = np.sort(column.wrap(values[lower == upper])) if censored.any() else ordered
    exact = exact if round_ties else exact[:0]
    ties = inspections(exact, lower[censored & np.isinf(upper)]) or explain_ties(
        exact, levels=inferring and not countable and not censored.any()
    )
    if inferring and not data.bounded[j]:
        column = _with_natural_bounds(column, ordered, lower[censored], upper[censored], windows)
    described = _continuous(replace(column, atoms=ties.atoms if inferring else ()), ordered, exact, ties)
    if not censored.any():
        return described
    return replace(described, fences=fences_of_boxes(lower, upper, described.column.atoms, MAX_OUTLIERS))


def _context(column: Column, ordered: Array, extremes: Array, data: Measurements, j: int) -> Column:
    """A given column is taken as it is: it has no rounding, bounds or point masses to infer."""
    if not len(ordered):
        raise DataError(f"Every value of the given column {column.name!r} is missing. Leave it out.")
    if data.kinds[j] == "category":
        return _category(column, ordered, data, j, bool(data.censored[:, j].any()))
    if (largest := np.abs(extremes).max()) > FARTHEST:
        raise DataError(
            f"Column {column.name!r} reaches {largest:g}, past the limit of {FARTHEST:g}. Rescale it."
        )
    return replace(column, seen=tuple((ordered[[0, -1]] if column.periodic else extremes).tolist()))


def _could_count(ordered: Array, seen: tuple[float, float]) -> bool:
    """Whole numbers that start near 0, and are not all multiples of a larger one."""
    if not 0 <= seen[0] <= NEAR_ZERO or seen[1] > LARGEST_COUNT or (ordered % 1).any():
        return False
    return seen[0] <= max(1, ordered.std()) and np.gcd.reduce(np.diff(ordered).astype(np.int64)) == 1


def _category(column: Column, ordered: Array, data: Measurements, j: int, censored: bool) -> Category:
    if censored or np.isfinite([column.low, column.high]).any():
        raise DataError(
            f"Column {column.name!r} is a category, whose levels have no order: it can't be censored, "
            "bounded or periodic. Declare another kind, or leave that option out."
        )
    levels = np.arange(len(data.labels[j]), dtype=float) if data.labels[j] else np.unique(ordered)
    check_level_count(column.name, len(levels))
    low, high = levels[[0, -1]].tolist()
    return Category(
        column.name, low=low, high=high, atoms=tuple(levels.tolist()), seen=(low, high), words=data.labels[j]
    )


def _count(column: Column, ordered: Array, infer_ends: bool) -> Description:
    if ordered[-1] > LARGEST_COUNT:
        raise DataError(f"Column {column.name!r} reaches {ordered[-1]:g}, too far for a count. Fit it as is.")
    ends, inferred = [max(column.low, 0.0), column.high], [False, False]
    for side, (end, inwards) in enumerate(zip(column.seen, (1, -1), strict=True)):
        # A rating from 1 to 5 has no 0 or 6, and a flag has no 2, however rare its 1 is.
        last, before = (ordered == end).sum(), (ordered == end + inwards).sum()
        closed = _crowds(last, before, MISSED_COUNTS) or column.seen == (0, 1)
        if infer_ends and closed and end != ends[side]:
            ends[side], inferred[side] = end, True
    spread = max(np.diff(np.quantile(ordered, [0.25, 0.75]))[0], 1)
    scale = float(2 ** np.round(np.log2(spread)))  # a power of two keeps the cells' edges exact
    low, high = ends
    count = Count(column.name, 0.0, scale, low, high, seen=column.seen, inferred=(inferred[0], inferred[1]))
    return Description(count, Ties(), fences(ordered[ordered > ordered[0]], MAX_OUTLIERS))


def _crowds(last: float, before: float, missed: float) -> bool:
    """Whether a tail with these counts in its last two bins would have run on, were there no bound."""
    return last >= missed and last**2 >= missed * (before - last)


def _with_natural_bounds(
    column: Column, ordered: Array, lower: Array, upper: Array, windows: Array
) -> Column:
    """0 for values that keep one sign, and 1 or 100 for shares that crowd against it.

    `lower` and `upper` are the ends of the censored cells. A window that ends at 0 hides what lies past.
    """
    ends = [np.inf, np.inf]  # as distances outwards from 0
    for side, (sign, far, near) in enumerate(((-1, -lower, -upper), (1, upper, lower))):
        values, reach = (
            sign * ordered,
            max(sign * column.seen[side], far[np.isfinite(far)].max(initial=-np.inf)),
        )
        limits = sign * windows[:, side]
        if reach <= 0 and not (near >= 0).any() and not (limits.min() >= 0 and np.isfinite(limits).all()):
            ends[side] = 0.0
        in_sight = np.isfinite(far).all() and np.isinf(limits).all()
        for limit in SHARE_LIMITS if sign * column.seen[1 - side] >= 0 and in_sight else ():
            bins = np.histogram(values, limit * np.array([0.9, 0.95, 1]))[0]
            if reach <= limit and _crowds(bins[1], bins[0], MISSED_SHARES) and np.ptp(values) > limit - reach:
                ends[side] = min(ends[side], limit)
    return replace(column, low=-ends[0] + 0.0, high=ends[1], inferred=(ends[0] < np.inf, ends[1] < np.inf))


def _continuous(column: Column, ordered: Array, exact: Array, ties: Ties) -> Description:
    name, atoms = column.name, column.atoms
    others = ordered[~np.isin(ordered, atoms)] if atoms else ordered
    rest = others if len(others) else ordered
    first, median, third = np.quantile(rest, [0.25, 0.5, 0.75])
    scale = float(max(third - first, ties.step) or np.median(np.abs(ordered[ordered != median] - median)))
    if not ordered[-1] - ordered[0] < WIDEST * scale or scale < 1 / LARGEST:
        raise DataError(
            f"Column {name!r} runs from {ordered[0]:g} to {ordered[-1]:g}, but its middle half spans "
            f"{scale:g}. Remove values that are errors, or fit its logarithm."
        )
    if column.periodic and column.high - column.low > 1e9 * scale:
        raise DataError(f"Column {name!r} fills almost none of its period. Check the period's units.")
    # An origin at an edge keeps full precision there, where densities have their poles.
    origin = float(median)
    for edges in ((ordered[0], ordered[-1]), atoms[:1] + atoms[-1:], (column.low, column.high)):
        nearest = min(edges, key=lambda edge: abs(edge - median), default=np.inf)
        origin = float(nearest) if abs(nearest - median) < 30 * scale else origin
    column = replace(column, origin=origin, scale=scale, step=ties.step)
    if len(exact) and (grid := find_grid(np.sort(np.r_[column.seen[0], exact]), ties.step)):
        multiples = np.unique(np.round((exact[~np.isin(exact, atoms)] - column.seen[0]) / grid))
        column = replace(column, grid=grid, digits=find_digits(multiples, scale / grid))
    inner = (-np.inf, np.inf) if column.periodic else fences(others, MAX_OUTLIERS)
    return Description(column, ties, (min([inner[0], *atoms]), max([inner[1], *atoms])))


def _check_spread(name: str, ordered: Array, lower: Array, upper: Array, labels: tuple[object, ...]) -> None:
    if len(ordered) < MIN_ROWS:
        raise DataError(f"Column {name!r} has {len(ordered)} values; the rest are missing. Leave it out.")
    for ends, event, word in ((upper, "failure", "above"), (lower, "detection", "below")):
        if np.isinf(ends).all():
            raise DataError(
                f"Every value of {name!r}, from row 0 on, is censored. With no {event}, the data say only "
                f"that most of the law lies {word} them: where n rows reach a limit, the chance of a {event} "
                "within it is under 3 / n, with 95% confidence. Are the flags the wrong way round?"
            )
    if (largest := max(-ordered[0], ordered[-1])) > LARGEST:
        raise DataError(f"Column {name!r} reaches {largest:g}, past the limit of {LARGEST:g}. Rescale it.")
    if ordered[-1] - ordered[0] <= 1e-15 * largest:
        value = repr(labels[int(ordered[0])]) if labels else f"{ordered[0]:g}"
        raise DataError(
            f"Column {name!r} is constant: it holds only one value, {value}, from row 0 on. "
            "A constant has no density; leave it out."
        )
