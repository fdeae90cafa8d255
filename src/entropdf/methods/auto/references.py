"""Fit the one-dimensional references: classical families, then normal mixtures of growing size."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.methods.auto.constants import SEARCH
from entropdf.models import families
from entropdf.models.families import BoxedFamily, Edge, EdgedFamily, OpenFamily
from entropdf.models.normal_mixture import NormalMixture
from entropdf.models.parametric import Reference
from entropdf.training.cells import Cells
from entropdf.training.scoring import Estimate, maximise


def fit_families(cells: Cells) -> list[Estimate]:
    fits: list[Estimate] = []
    for model in _families(cells):
        rival = max((fit.log_likelihood for fit in fits), default=-np.inf) - SEARCH.hopeless
        if (fit := maximise(model, _start(model, cells), cells, rival=rival)) is not None:
            fits.append(fit)
    return fits


def _edges(cells: Cells, inwards: int) -> list[Edge]:
    """The edges to try on one side: a declared bound, and one that is inferred."""
    side = int(inwards < 0)
    bound, extreme = cells.edges[-side], cells.inner[side]
    quartile = cells.quartiles[2 * side]
    if inwards * (quartile - extreme) < 0:  # much of the data shares the outermost interval
        extreme = quartile
    neighbours = cells.edges[1:-1][::inwards]
    neighbours = neighbours[inwards * (neighbours - extreme) > 0][:3]
    gap = np.abs(neighbours - extreme).mean() / 2 if len(neighbours) else cells.spread
    return [Edge(bound, 0.0, inwards)] * int(np.isfinite(bound)) + [Edge(extreme, gap, inwards)]


def _families(cells: Cells) -> Iterator[Reference]:
    low, high, median = _edges(cells, 1), _edges(cells, -1), cells.quartiles[1]
    for form in families.OPEN_FORMS:
        yield OpenFamily(form, median, cells.spread)
    for edge in low + high:
        # The data lean right, and only Weibull's law can have its longer tail towards its edge.
        near = edge.gap or median - edge.extreme < SEARCH.far_bound * cells.spread
        for form in families.EDGED_FORMS if edge.inwards > 0 and near else [families.WEIBULL]:
            yield EdgedFamily(form, edge, cells.quartiles)
    for form in families.BOXED_FORMS:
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


def fit_mixtures(cells: Cells, most: int) -> list[Estimate]:
    """Add one part at a time, until two more bring nothing."""
    frame = cells.quartiles[1], cells.spread
    current = maximise(NormalMixture(1, *frame), np.zeros(4), cells, steps=8)
    fits: list[Estimate] = []
    best, stale = -np.inf, 0
    for parts in range(2, most + 1):
        model = NormalMixture(parts, *frame)
        starts = [model.pack(*grown) for grown in _grown(current)] if current and stale < 2 else []
        tried = [fit for start in starts if (fit := maximise(model, start, cells, steps=3))]
        if not tried:
            break
        current = maximise(model, max(tried, key=lambda fit: fit.objective).theta, cells, steps=20)
        assert current is not None
        fits.append(current)
        merit = current.log_likelihood - 2 * current.freedom.sum()
        best, stale = (merit, 0) if merit > best else (best, stale + 1)
        weights, means, widths = model.unpack(current.theta)
        if widths.max() < 2.5 * widths.min():
            start = model.pack(weights, means, np.full(parts, weights @ widths))
            alike = maximise(NormalMixture(parts, *frame, equal_widths=True), start, cells, steps=10)
            fits += [alike] if alike else []
    return fits


def _grown(fit: Estimate) -> Iterator[tuple[Array, Array, Array]]:
    """Ways to add a part: where the data most exceeds the fit, or by splitting the worst part."""
    model, cells = fit.model, fit.cells
    assert isinstance(model, NormalMixture)
    weights, means, widths = model.unpack(fit.theta)
    y = cells.centres
    counts = cells.expected_counts(fit.masses)

    observed, expected = np.r_[0, np.cumsum(counts)], np.r_[0, np.cumsum(cells.size * fit.masses)]
    lengths = np.unique(np.geomspace(4, max(len(y) // 2, 4), 10).astype(int))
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

    u = np.clip((y - means[:, None]) / widths[:, None], -30, 30)
    owned = special.softmax(np.log(weights / widths)[:, None] - u * u / 2, axis=0) * counts
    sizes = owned.sum(1) + 1
    u = np.clip(u, -4, 4)
    skew, kurtosis = (owned * (u**3 - 3 * u)).sum(1), (owned * (u**4 - 6 * u * u + 3)).sum(1)
    k = ((skew**2 / 6 + kurtosis**2 / 24) / sizes).argmax()
    shifts, stretches = np.array([-0.7, 0.7]), np.array([0.7, 0.7])
    if kurtosis[k] > 0:
        shifts, stretches = np.sign(skew[k]) * np.array([-0.25, 0.25]), np.array([0.65, 1.3])
    yield (
        np.r_[np.delete(weights, k), weights[k] / 2, weights[k] / 2],
        np.r_[np.delete(means, k), means[k] + widths[k] * shifts],
        np.r_[np.delete(widths, k), widths[k] * stretches],
    )
