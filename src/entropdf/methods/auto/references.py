"""Fit the one-dimensional references: classical families, then normal mixtures of growing size."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from entropdf.arrays import Array, softmax
from entropdf.methods.auto.constants import SEARCH
from entropdf.models import families
from entropdf.models.families import BoxedFamily, Cured, Edge, EdgedFamily, OpenFamily
from entropdf.models.normal_mixture import NormalMixture
from entropdf.models.parametric import Reference
from entropdf.training.cells import Cells
from entropdf.training.scoring import Estimate, improved, maximise

Parts = tuple[Array, Array, Array]  # weights, means and widths


def fit_families(cells: Cells) -> list[Estimate]:
    fits: list[Estimate] = []
    for model in _families(cells):
        rival = max((fit.log_likelihood for fit in fits), default=-np.inf) - SEARCH.hopeless
        if (fit := maximise(model, _start(model, cells), cells, rival=rival)) is not None:
            fits.append(fit)
    return fits


def _cured(cells: Cells) -> Iterator[Reference]:
    """Where run-outs lie past the last failure, some units may never fail."""
    for side, outwards in enumerate((-1, 1)):
        in_sight = not len(cells.windows[2]) or side * len(cells.counts) in cells.windows[side]
        if (
            not (cells.unseen[side] and in_sight and np.isinf(cells.edges[-side]))
            or cells.events == cells.size
        ):
            continue
        bound, last = cells.edges[side - 1], cells.edges[[1, -2]][side]
        laws: list[Reference] = [OpenFamily(families.NORMAL, cells.quartiles[1], cells.spread)]
        if np.isfinite(bound):
            laws = [EdgedFamily(form, Edge(bound, 0.0, outwards), cells.quartiles) for form in families.LIVES]
        yield from (
            Cured(law, last, outwards * np.ptp(cells.edges[1:-1]), cells.events / cells.size) for law in laws
        )


def _edges(cells: Cells, inwards: int) -> list[Edge]:
    """The edges to try on one side: a declared bound, and one that is inferred where that side is seen."""
    side = int(inwards < 0)
    bound, extreme = cells.edges[-side], cells.inner[side]
    quartile = cells.quartiles[2 * side]
    if inwards * (quartile - extreme) < 0:  # much of the data shares the outermost interval
        extreme = quartile
    neighbours = cells.edges[1:-1][::inwards]
    neighbours = neighbours[inwards * (neighbours - extreme) > 0][:3]
    gap = np.abs(neighbours - extreme).mean() / 2 if len(neighbours) else cells.spread
    inferred = [Edge(extreme, gap, inwards)] * (not cells.unseen[side])
    return [Edge(bound, 0.0, inwards)] * int(np.isfinite(bound)) + inferred


def _families(cells: Cells) -> Iterator[Reference]:
    low, high, median = _edges(cells, 1), _edges(cells, -1), cells.quartiles[1]
    for form in families.OPEN_FORMS:
        yield OpenFamily(form, median, cells.spread)
    for edge in low + high:
        # The data lean right, unless censoring hides their long tail. Only Weibull's law can have that tail
        # towards its edge, or differ from a normal law when its edge is far away.
        leaning = edge.inwards > 0 or cells.open_ended[0]
        near = edge.gap or abs(median - edge.extreme) < SEARCH.far_bound * cells.spread
        for form in families.EDGED_FORMS if leaning and near else [families.WEIBULL]:
            yield EdgedFamily(form, edge, cells.quartiles)
    yield from _cured(cells)
    for form in families.BOXED_FORMS if low and high else ():
        for pair in dict.fromkeys([(low[0], high[0]), (low[-1], high[-1])]):
            yield BoxedFamily(form, *pair)


def _start(model: Reference, cells: Cells) -> Array:
    """The prior's centre, with an inferred edge at the best of a few distances."""
    if not isinstance(model, EdgedFamily) or not model.edge.gap:
        return model.prior_mean
    starts = np.tile(model.prior_mean[:, None], 5)
    starts[0] = np.linspace(0, np.log(max(8 * cells.spread / model.edge.gap, 2)), 5)
    masses = np.maximum(np.diff(model.cdf(starts[:, :, None], cells.edges)), 1e-14)
    return starts[:, np.nan_to_num([cells.log_likelihood(row) for row in masses], nan=-np.inf).argmax()]


def fit_mixtures(cells: Cells, most: int, rival: float) -> list[Estimate]:
    """Add one part at a time, with equal widths and with free ones, until two more bring nothing.

    A part brings nothing either if three like it would not reach the `rival`, a family's `akaike`.
    """
    frame = cells.quartiles[1], cells.spread
    equal = free = maximise(NormalMixture(1, *frame), np.zeros(4), cells, steps=8)
    fits: list[Estimate] = []
    best, stale = free.akaike if free else -np.inf, 0
    for parts in range(2, most + 1):
        if not free or not equal or stale == 2:
            break
        starts = [*_added(equal), _split(equal, _parts(equal)[0].argmax(), [-0.8, 0.8], [0.6, 0.6])]
        equal = _best(NormalMixture(parts, *frame, equal_widths=True), starts, cells, 6)
        starts = [*_added(free), _split_worst(free), *([_parts(equal)] if equal else [])]
        free = _best(NormalMixture(parts, *frame), starts, cells, 20)
        fits += [fit for fit in (equal, free) if fit]
        reached = max([best, *(fit.akaike for fit in fits)])
        gained = reached > best and reached + 3 * (reached - best) > rival
        best, stale = reached, 0 if gained else stale + 1
    return fits


def _parts(fit: Estimate) -> Parts:
    assert isinstance(fit.model, NormalMixture)
    return fit.model.unpack(fit.theta)


def _best(model: NormalMixture, starts: list[Parts], cells: Cells, steps: int) -> Estimate | None:
    """Finish the start that leads after two steps. On fewer rows, the second's promise stands in for it."""
    taken, trust = (2, 0) if cells.size > SEARCH.many_rows else (1, 0.5)
    tried = [fit for start in starts if (fit := maximise(model, model.pack(*start), cells, steps=taken))]
    if not tried:
        return None
    return improved(max(tried, key=lambda fit: fit.objective + trust * fit.step()[1]), steps)


def _added(fit: Estimate) -> Iterator[Parts]:
    """With a new part where the data most exceeds the fit, if it does anywhere."""
    (weights, means, widths), cells = _parts(fit), fit.cells
    y, counts = cells.centres, cells.expected_counts(fit.masses)
    observed, expected = np.r_[0, np.cumsum(counts)], np.r_[0, np.cumsum(cells.due(fit.masses))]
    lengths = (4 * max(len(y) / 8, 1) ** (np.arange(10) / 9)).astype(int)
    first = np.arange(0, len(y), 2)
    last = np.minimum(first + lengths[:, None], len(y))
    seen, due = observed[last] - observed[first], expected[last] - expected[first] + 0.05
    excess = np.where(seen > due, special.kl_div(seen, due), 0)
    row, column = np.unravel_index(excess.argmax(), excess.shape)
    window = slice(first[column], last[row, column])
    if excess[row, column] > 0:
        mean = np.average(y[window], weights=counts[window])
        width = np.sqrt(np.average((y[window] - mean) ** 2, weights=counts[window]))
        share = np.clip((seen - due)[row, column] / cells.size, 0.5 / cells.size, 0.9)
        width = max(1.2 * width, np.ptp(y[window]) / 10, 1e-9 * cells.spread)
        yield np.r_[weights * (1 - share), share], np.r_[means, mean], np.r_[widths, width]


def _split_worst(fit: Estimate) -> Parts:
    """With the part that is least like a normal law cut in two."""
    (weights, means, widths), cells = _parts(fit), fit.cells
    y, counts = cells.centres, cells.expected_counts(fit.masses)
    u = np.clip((y - means[:, None]) / widths[:, None], -30, 30)
    owned = softmax(np.log(weights / widths)[:, None] - u * u / 2) * counts
    sizes = owned.sum(1) + 1
    u = np.clip(u, -4, 4)
    skew, kurtosis = (owned * u * (u * u - 3)).sum(1), (owned * (u * u * (u * u - 6) + 3)).sum(1)
    k = ((skew**2 / 6 + kurtosis**2 / 24) / sizes).argmax()
    if kurtosis[k] > 0:
        return _split(fit, k, np.sign(skew[k]) * np.array([-0.25, 0.25]), [0.65, 1.3])
    return _split(fit, k, [-0.7, 0.7], [0.7, 0.7])


def _split(fit: Estimate, k: np.intp, shifts: ArrayLike, stretches: ArrayLike) -> Parts:
    weights, means, widths = (np.r_[np.delete(values, k), values[[k, k]]] for values in _parts(fit))
    weights[-2:] /= 2
    means[-2:] += widths[-2:] * shifts
    widths[-2:] *= stretches
    return weights, means, widths
