"""One column whose values have probabilities of their own: a category, a count, or point masses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.data.column import GAP, Column
from entropdf.data.observations import Observations
from entropdf.data.ties import find_spikes, running_median
from entropdf.methods.base import Fit
from entropdf.models.curve import Curve, Tail
from entropdf.text import listed

LEAK = 1e-12  # the mass where point masses leave no room for other values
UNSEEN_LEVEL = 0.5  # rows, for a level that a streamed sample happens to lack
FEWEST_COUNTS = 3  # distinct ones; fewer show no shape
STIFFNESS = np.geomspace(1e-3, 1e5, 33)  # rows: how firmly a count keeps to the smooth law
OWN_SHARES_EVIDENCE = 1.5  # nats

FitSmooth = Callable[[Observations], Fit]


def fit_discrete(data: Observations, fit_smooth: FitSmooth) -> Fit:
    fits = {"category": _category, "count": _count, "continuous": _point_masses}
    return fits[data.columns[0].kind](data, fit_smooth)


def _steps(edges: Array, masses: Array) -> Curve:
    heights = np.log(masses / np.diff(edges))
    return Curve.normalised(np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), None, None)


def _category(data: Observations, _: FitSmooth) -> Fit:
    levels = len(data.columns[0].atoms)
    counts = np.bincount(data.lower[:, 0].astype(np.intp).clip(0, levels - 1), data.weights, levels)
    curve = _steps(np.arange(levels + 1.0), np.where(counts > 0, counts, UNSEEN_LEVEL))
    return Fit(curve, f"the shares of {levels} levels", levels - 1)


def _count(data: Observations, fit_smooth: FitSmooth) -> Fit:
    """A smooth law summed over cells, then tilted by one constraint for each count."""
    column, (lower, upper), exact = data.columns[0], data.intervals(), data.exact[:, 0]
    starts, which, repeats = np.unique(lower[exact, 0], return_inverse=True, return_counts=True)
    if len(starts) < FEWEST_COUNTS and exact.all():
        fit = Fit(_around_seen(column), "its shares", len(starts) - 1)
    else:
        weights = data.weights.copy()  # a spike must not bend the smooth law
        weights[exact] *= np.where(find_spikes(starts, repeats), running_median(repeats, 2) / repeats, 1)[
            which
        ]
        low, high = np.multiply(column.support, column.scale)
        plain = Column(column.name, 0.0, column.scale, low, high, seen=column.seen)
        blur = np.where(data.exact, (upper - lower) / 2, 0)
        fit = fit_smooth(replace(data, columns=(plain,), blur=blur, weights=weights))
    smooth = fit.law
    assert isinstance(smooth, Curve)
    fit = replace(fit, summary=f"a count: {fit.summary}")
    if not exact.all():  # what a censored row would have been is known only through the smooth law
        return fit
    ends = np.r_[column.cells.ravel(), starts, starts + 1 / column.scale, smooth.knots]
    edges = np.unique(np.floor(ends.clip(*smooth.knots[[0, -1]]) * column.scale) / column.scale)
    masses = np.exp(smooth.log_mass(edges[:-1], edges[1:]))
    piece = (edges.searchsorted(lower[:, 0], "right") - 1).clip(0, len(masses) - 1)
    seen, squares = (np.bincount(piece, w, len(masses)) for w in (data.weights, data.weights**2))
    unit = np.interp(edges[:-1], edges[:-1][seen > 0], squares[seen > 0] / seen[seen > 0])
    factors, freedom = _own_shares(seen / unit, masses * data.size / unit, np.diff(edges) * column.scale)
    summary = fit.summary + "; single counts follow their own shares" * (freedom > 1)
    curve = smooth.scaled(edges, np.log(factors))
    return replace(fit, law=curve, summary=summary, parameters=fit.parameters + round(freedom))


def _around_seen(column: Column) -> Curve:
    """Flat on the counts that were seen, and falling fast from there."""
    low, high = column.support
    start, end = column.seen[0] / column.scale, (column.seen[1] + 1) / column.scale
    knots = np.unique([low, start, end, min(high, end + 1 / column.scale)])
    heights = -6 * column.scale * np.maximum(np.maximum(start - knots, knots - end), 0)
    tail = Tail(1 / (6 * column.scale), 1e-3) if knots[-1] < high else None
    return Curve.normalised(knots, heights.clip(-600), None, tail)


def _own_shares(seen: Array, expected: Array, counts: Array) -> tuple[Array, float]:
    """Posterior means of gamma factors on Poisson rates, and how many of them the data determines.

    Each piece covers a number of `counts`, and has been `seen` only if that is one.
    """
    stiffness, each = STIFFNESS[:, None], expected / counts
    evidence = (
        special.gammaln(seen + stiffness)
        - special.gammaln(stiffness)
        - seen * np.log(stiffness + each)
        - counts * stiffness * np.log1p(each / stiffness)
    ).sum(1)
    firmest = (
        STIFFNESS[evidence.argmax()] if evidence.max() > OWN_SHARES_EVIDENCE - expected.sum() else np.inf
    )
    best = min(firmest, np.count_nonzero(seen) ** 2)  # on a short scale, smoothing has little to add
    return (seen + best) / (each + best), float((each / (each + best))[seen > 0].sum())


def _point_masses(data: Observations, fit_smooth: FitSmooth) -> Fit:
    """Fit the other values, then open a flat cell for each mass."""
    column, atoms = data.columns[0], np.array(data.columns[0].atoms)
    lower, upper = (np.where(np.isinf(z), z, column.to_user(z)) for z in (data.lower[:, 0], data.upper[:, 0]))
    on_atom = column.at_atom(lower) & data.exact[:, 0]
    counts = np.bincount(atoms.searchsorted(lower[on_atom]), data.weights[on_atom], len(atoms))
    counts = np.where(counts > 0, counts, UNSEEN_LEVEL)
    low = atoms[0] if atoms[0] == column.seen[0] else column.low
    high = atoms[-1] if atoms[-1] == column.seen[1] else column.high
    plain = replace(column, atoms=(), low=low, high=high)
    summary, places = f"point masses at {listed([f'{atom:g}' for atom in atoms])}", plain.to_model(atoms)
    if len(np.unique(lower[~on_atom])) < 3:
        flat = _steps(plain.to_model(np.array(column.seen)), np.ones(1))
        return Fit(
            _with_cells(flat, column, places, counts / counts.sum() * (1 - LEAK)), summary, len(atoms) - 1
        )

    # A censored row that covers a point mass is shared between it and the rest, by EM.
    unsure = ~data.exact[:, 0] & (atoms.searchsorted(lower) < atoms.searchsorted(upper, "right"))
    covers = (lower[unsure, None] <= atoms) & (atoms <= upper[unsure, None])
    lower, upper = plain.to_model(lower), plain.to_model(upper)
    rest = replace(data, columns=(plain,), lower=lower[:, None], upper=upper[:, None])
    off_atom, size = (~on_atom).astype(float), counts.sum() + data.weights[~on_atom].sum()
    masses = counts / size
    for _ in range(3 if unsure.any() else 1):
        fit = fit_smooth(replace(rest, weights=data.weights * off_atom).rows(off_atom > 1e-9))
        assert isinstance(fit.law, Curve)
        covered = fit.law.cdf(upper[unsure]) - fit.law.cdf(lower[unsure])
        for _ in range(50 if unsure.any() else 0):
            totals = (1 - masses.sum()) * covered + covers @ masses
            off_atom[unsure] = (1 - masses.sum()) * covered / totals
            masses = (counts + masses * (data.weights[unsure] / totals @ covers)) / size
    assert isinstance(fit.law, Curve)
    curve = _with_cells(fit.law, column, places, masses)
    return replace(
        fit, law=curve, summary=f"{summary}; elsewhere {fit.summary}", parameters=fit.parameters + len(atoms)
    )


def _with_cells(curve: Curve, column: Column, places: Array, masses: Array) -> Curve:
    knots = np.union1d(curve.knots, places)
    heights = np.maximum(curve.log_density(knots), -600) + np.log(max(1 - masses.sum(), LEAK))
    cuts = knots.searchsorted(places)
    starts, stops = np.r_[0, cuts], np.r_[cuts + 1, len(knots)]
    shifts = np.r_[column.cells[0] - places, column.cells[1, -1] - places[-1]]
    pieces = []
    for index, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        if stop - start > 1:
            pieces.append((knots[start:stop] + shifts[index], heights[start:stop]))
        if index < len(places):
            pieces.append((column.cells[:, index], np.full(2, np.log(masses[index] / GAP))))
    knots, heights = map(np.concatenate, zip(*pieces, strict=True))
    tails = [curve.left, curve.right]
    for side, bound in enumerate(column.support):
        end = knots[-side]
        if tails[side] is None and abs(bound - end) > 1e-9:  # an outermost mass is a bound in all but name
            tails[side] = Tail(1.0, 0.1) if np.isinf(bound) else None
            extra = [end, end if np.isinf(bound) else bound][:: 2 * side - 1]
            level = np.log(LEAK / max(abs(extra[1] - extra[0]), 1))
            knots, heights = (
                np.insert(knots, side * len(knots), extra),
                np.insert(heights, side * len(knots), [level] * 2),
            )
    return Curve.normalised(np.maximum.accumulate(knots), heights, *tails)
