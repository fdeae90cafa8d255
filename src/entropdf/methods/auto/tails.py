"""What lies past the rows: a sliver of mass beyond an inferred edge, and no tail that they don't support."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from entropdf.arrays import Array, logsumexp
from entropdf.methods.auto.constants import TAILS
from entropdf.models.curve import Tail
from entropdf.models.families import STUDENT, OpenFamily
from entropdf.models.parametric import Reference
from entropdf.models.tabulate import LogDensity
from entropdf.models.unit_tilt import UnitTilt
from entropdf.training.cells import Cells
from entropdf.training.scoring import Estimate

_LADDER = np.r_[2.0 ** np.arange(-150.0, -0.9, 0.5), 1 - 2.0 ** np.arange(-1.5, -14, -0.5), 1]
_SHAPES, _SCALES = np.arange(-0.51, 0.32, 0.02), np.geomspace(0.5, 1.7, 24)


def averaged(weights: Array, terms: Sequence[LogDensity], cells: Cells) -> LogDensity:
    """The weighted sum of densities, held under an envelope past the rows.

    A tail rises above the envelope only where some row lies far out or is censored, and then only as far as
    half of the weight agrees: a minor candidate must not take the mean away. An unseen side is left alone.
    No tail is heavier than its own top rows allow.
    """
    median, ends = cells.quartiles[1], cells.edges[[1, -2]]
    distances, counts = np.abs(cells.centres - median), cells.even_counts
    heavy = np.abs(ends - median).max() > TAILS.heavy * (counts @ distances) / cells.size
    unbounded, held = heavy | cells.open_ended, np.where(cells.unseen, [-np.inf, np.inf], ends)
    reaches = np.maximum(np.abs(ends - median), cells.spread)

    at_ends = logsumexp(np.log(weights)[:, None] + [term(ends.copy()) for term in terms])
    free = ~cells.open_ended & np.isinf(cells.edges[[0, -1]])  # towards a bound, a density may rise
    allowed = [_heaviest(side) if free[k] else None for k, side in enumerate((cells.mirror, cells))]

    def log_density(x: Array) -> Array:
        heights = np.array([term(x) for term in terms])
        total = logsumexp(np.log(weights)[:, None] + heights)
        past = np.flatnonzero((x < held[0]) | (x > held[1]))
        side, heights = (x[past] > median).astype(int), heights[:, past]
        excess = np.abs(x[past] - ends[side]) / (TAILS.reaches * reaches[side])
        envelope = -(1 + TAILS.index) * np.log(excess) - np.log(cells.size * reaches[side])
        order, points = np.argsort(heights, axis=0), np.arange(len(past))
        agreed = heights[order[(np.cumsum(weights[order], 0) > 0.5).argmax(0), points], points]
        agreed = np.where(unbounded[side], agreed + np.log(TAILS.over_median), -np.inf)
        total[past] = np.minimum(total[past], np.fmax(envelope, agreed))
        for k, found in enumerate(allowed):
            if found and len(own := past[side == k]):
                limit = max(found[0], at_ends[k]) + found[1].log_decay(np.abs(x[own] - ends[k]))
                total[own] = np.minimum(total[own], limit)
        return total

    return log_density


@lru_cache(2)  # both sides of the fit at hand
def _heaviest(cells: Cells) -> tuple[float, Tail] | None:
    """The heaviest Pareto tail that the top rows allow past the last one, and its log-density there."""
    counts = cells.even_counts / cells.dispersion
    cut = len(counts) - 1 - int(np.cumsum(counts[::-1]).searchsorted(TAILS.top * np.sqrt(cells.size)))
    if cells.size < TAILS.top_rows or len(cells.windows[2]) or not 0 < cut < len(counts) - 8:
        return None
    distances, counts = cells.edges[cut:-1] - cells.edges[cut], counts[cut:]
    shapes, scales = _SHAPES[:, None, None], _SCALES[:, None] * (distances @ counts / counts.sum())
    survivals = np.exp(np.log(np.maximum(1 + shapes * (distances / scales), 1e-12)) / -shapes)
    likelihoods = np.log(-np.diff(survivals, append=0) + 1e-300) @ counts
    likely = likelihoods > likelihoods.max() - TAILS.allowance
    k = np.flatnonzero(likely.any(1))[-1]
    if _SHAPES[k] > TAILS.most_shape:
        return None
    shape, scale = max(_SHAPES[k], TAILS.least_shape), scales[likelihoods[k].argmax(), 0]
    log_height = np.log(counts.sum() / cells.size / scale) + Tail(scale, shape).log_decay(distances[-1])
    return float(log_height), Tail(float(scale + shape * distances[-1]), float(shape))


def wide_law(cells: Cells) -> LogDensity:
    """What a handful of values supports whatever their law: a Student's t a little wider than they are."""
    mean = float(np.average(cells.centres, weights=cells.even_counts))
    spread = np.sqrt(np.average((cells.centres - mean) ** 2, weights=cells.even_counts)) * (
        1 + 1 / cells.size
    )
    law, theta = OpenFamily(STUDENT, mean, max(spread, cells.spread / 2)), np.log([1, 1, 6])
    log_mass = np.log(np.diff(law.cdf(theta, cells.edges[[0, -1]]))[0])
    return lambda x: law.log_density(theta, x) - log_mass


def softened(fit: Estimate) -> tuple[LogDensity, Array]:
    """The fit's log-density with soft edges, and the points that a table of it must include."""
    model, theta, cells = fit.model, fit.theta, fit.cells
    slivers, marks = [], [model.landmarks(theta)]
    for inwards, end, bound in zip((1, -1), model.ends(theta), cells.edges[[0, -1]], strict=True):
        if inwards * (end - bound) > 0 and not cells.unseen[inwards < 0]:
            anchor, log_height, tail, share = _sliver(fit, end, inwards)
            slivers.append((inwards, anchor, log_height + np.log(share), tail, np.log1p(-share)))
            marks.append(anchor - inwards * tail.scale * np.array([0.0, 1, 4, 16]))

    def log_density(x: Array) -> Array:
        values = model.log_density(theta, x)
        for inwards, anchor, log_height, tail, log_kept in slivers:
            distance = inwards * (anchor - x)
            past = distance > 0
            values[past] = np.logaddexp(values[past] + log_kept, log_height + tail.log_decay(distance[past]))
        return values - fit.log_total

    return log_density, np.concatenate(marks)


def _sliver(fit: Estimate, end: float, inwards: int) -> tuple[float, float, Tail, float]:
    """Spread the outermost half observation's mass past the edge, the more the steeper the edge is."""
    model, theta, cells = fit.model, fit.theta, fit.cells
    reference, own = (
        (model.reference, theta[: model.split]) if isinstance(model, UnitTilt) else (model, theta)
    )
    assert isinstance(reference, Reference)
    distances = abs(cells.inner[inwards < 0] - end) * _LADDER
    distances = distances[min((distances > 1e-12 * abs(end)).argmax(), len(distances) - 1) :]
    x = end + inwards * distances
    below = reference.cdf(own, x)
    outside = below if inwards > 0 else 1 - below
    log_heights, plain = model.log_density(theta, x), reference.log_density(own, x)
    tilted = outside * np.exp(log_heights - plain - fit.log_total)
    rung = max(int((~(tilted > 1 / cells.size)).sum()) - 1, 0)
    scale = float(
        np.clip(np.nan_to_num(outside[rung] / np.exp(plain[rung])) / distances[rung], 1e-4, 100)
        * distances[rung]
    )
    steepness = min(
        scale / distances[rung], 1.0
    )  # 1 at a cliff, 1 / k where the density rises as a power k - 1
    tail = Tail(scale, TAILS.sliver_shape * max(steepness, 0.25))
    return x[rung], max(log_heights[rung], -300.0), tail, min(steepness**3, 0.98)
