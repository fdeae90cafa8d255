"""Draw the unknown cells of rows again, from any law, given the rest of each row."""

from collections.abc import Sequence

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks
from entropdf.models import normal
from entropdf.models.curve import Curve
from entropdf.models.law import Law

STEPS, MOST_STEPS = 24, 120  # for each unknown cell of a row, and for the row
FINEST = 0.02  # the shortest stride, in normal scores


def score_boxes(curves: Sequence[Curve], starts: Array, ends: Array) -> tuple[Array, Array]:
    """The ends of the cells in normal scores. One that reaches a bound is endless."""
    lower, upper = np.empty(starts.shape), np.empty(ends.shape)
    for j, curve in enumerate(curves):
        (low, high), wide = curve.support, starts[:, j] < ends[:, j]
        first, last = (
            curve.normal_scores(np.nan_to_num(z[:, j], posinf=0, neginf=0))[0] for z in (starts, ends)
        )
        lower[:, j] = np.where(wide & (starts[:, j] <= low), -np.inf, first)
        upper[:, j] = np.where(wide & (ends[:, j] >= high), np.inf, last)
    return lower, upper


def inside(x: Array, starts: Array, ends: Array) -> Array:
    """A value must not slip into the next cell."""
    inset = 1e-9 * np.nan_to_num(ends - starts, posinf=0)
    return x.clip(starts + inset, ends - inset)


def redraw(
    law: Law, curves: Sequence[Curve], x: Array, boxes: tuple[Array, Array], unknown: Array, rng: Generator
) -> Array:
    """Metropolis steps from `x`, one cell of every row at a time, each within its box.

    Half of the proposals come from the column's own curve, to cross gaps. The others are strides of any
    length in its normal scores, to find a narrow ridge.
    """
    rows, result = np.flatnonzero(unknown.any(1)), x.copy()
    x, starts, ends, counts = x[rows], boxes[0][rows], boxes[1][rows], unknown[rows].sum(1)
    (lower, upper), order = (
        score_boxes(curves, starts, ends),
        np.argsort(~unknown[rows], axis=1, kind="stable"),
    )
    heights = in_blocks(law.logpdf, x)
    for step in range(min(STEPS * counts.max(initial=0), max(MOST_STEPS, 4 * counts.max(initial=0)))):
        active = np.flatnonzero(step < STEPS * counts)
        columns, trial, odds = order[active, step % counts[active]], x[active], -heights[active]
        for j in np.unique(columns):
            some = np.flatnonzero(columns == j)
            cells = active[some], j
            values, log_ratios = _proposed(curves[j], x[cells], lower[cells], upper[cells], rng)
            trial[some, j], odds[some] = inside(values, starts[cells], ends[cells]), odds[some] + log_ratios
        reached = in_blocks(law.logpdf, trial)
        with np.errstate(invalid="ignore"):
            taken = odds + reached > -rng.exponential(size=len(active))
        x[active[taken]], heights[active[taken]] = trial[taken], reached[taken]
    result[rows] = x
    return result


def _proposed(curve: Curve, x: Array, lower: Array, upper: Array, rng: Generator) -> tuple[Array, Array]:
    """New values, and the logarithm of how much likelier the way back is."""
    (old, old_slopes), fresh = curve.normal_scores(x), rng.random(len(x)) < 0.5
    strides = rng.normal(size=len(x)) * FINEST ** rng.random(len(x))
    new = np.where(fresh, normal.quantile_within(lower, upper, rng.random(len(x))), old + strides)
    within = (new >= lower) & (new <= upper) & np.isfinite(new)
    values = curve.from_scores(np.where(within, new, old))
    log_ratios = old_slopes - curve.normal_scores(values)[1] + fresh * (new * new - old * old) / 2
    return values, np.where(within, log_ratios, -np.inf)
