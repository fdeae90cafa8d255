"""One column whose values have probabilities of their own: a category, a count, or point masses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import GAP, Column
from entropdf.data.observations import Observations
from entropdf.data.shares import own_shares
from entropdf.data.ties import find_spikes, running_median
from entropdf.methods.base import Fit
from entropdf.models.curve import Curve, Tail
from entropdf.models.tables import Indicators, LogRatios, tilted
from entropdf.models.tilted import Tilted
from entropdf.text import listed

LEAK = 1e-12  # the mass where point masses leave no room for other values
UNSEEN_LEVEL = 0.5  # rows, for a level that a streamed sample happens to lack
FEWEST_VALUES = 3  # distinct ones; fewer show no shape
OWN_SHARES = "a table with a value for each count, by which single counts follow their own shares"

FitSmooth = Callable[[Observations], Fit]


def fit_discrete(data: Observations, fit_smooth: FitSmooth, explain: bool) -> Fit:
    if data.columns[0].kind == "category":
        return _category(data)
    return (_count if data.columns[0].kind == "count" else _point_masses)(data, fit_smooth, explain)


def _steps(edges: Array, masses: Array) -> Curve:
    heights = np.log(masses / np.diff(edges))
    return Curve.normalised(np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), None, None)


def _stages(fit: Fit) -> tuple[Curve, dict[str, Curve]]:
    """The reference of a smooth fit, and what its networks make of it."""
    assert isinstance(fit.law, Curve)
    if fit.formula and isinstance(networks := fit.formula.constraints, LogRatios):
        return networks.curves[0], dict.fromkeys(networks.meanings, fit.law)
    return fit.law, {}


def _category(data: Observations) -> Fit:
    levels = len(data.columns[0].atoms)
    counts = np.bincount(data.lower[:, 0].astype(np.intp).clip(0, levels - 1), data.weights, levels)
    counts, edges = np.where(counts > 0, counts, UNSEEN_LEVEL), np.arange(levels + 1.0)
    flat, multipliers = _steps(edges, np.ones(levels)), -np.log(counts / counts.sum())
    formula = Tilted(flat, Indicators(levels), multipliers, -np.log(levels))
    return Fit(_steps(edges, counts), f"the shares of {levels} levels", levels - 1, formula=formula)


def _count(data: Observations, fit_smooth: FitSmooth, explain: bool) -> Fit:
    """A smooth law summed over cells, then tilted by one constraint for each count."""
    column, (lower, upper), exact = data.columns[0], data.intervals(), data.exact[:, 0]
    starts, which, repeats = np.unique(lower[exact, 0], return_inverse=True, return_counts=True)
    if len(starts) < FEWEST_VALUES and not data.is_partial:
        fit = Fit(_around_seen(column), "its shares", 0)
    else:
        weights = data.weights.copy()  # a spike must not bend the smooth law
        spikes = find_spikes(starts, repeats)
        weights[exact] *= np.where(spikes, running_median(repeats, 2) / repeats, 1)[which]
        low, high = np.multiply(column.support, column.scale)
        plain = Column(column.name, 0.0, column.scale, low, high, seen=column.seen)
        blur = np.where(data.exact, (upper - lower) / 2, 0)
        fit = fit_smooth(replace(data, columns=(plain,), blur=blur, weights=weights))
    (reference, stages), curve, freedom = _stages(fit), fit.law, 0.0
    assert isinstance(curve, Curve)
    if (
        not data.is_partial
    ):  # what a censored or unseen row would have been is known only through the smooth law
        ends = np.r_[column.cells.ravel(), starts, starts + 1 / column.scale, curve.knots]
        edges = np.unique(np.floor(ends.clip(*curve.knots[[0, -1]]) * column.scale) / column.scale)
        masses = np.fmax(np.exp(curve.log_mass(edges[:-1], edges[1:])), 1e-250)
        piece = (edges.searchsorted(lower[:, 0], "right") - 1).clip(0, len(masses) - 1)
        seen, squares = (np.bincount(piece, w, len(masses)) for w in (data.weights, data.weights**2))
        unit = np.interp(edges[:-1], edges[:-1][seen > 0], squares[seen > 0] / seen[seen > 0])
        expected = masses * data.size / unit
        counts, freedom = own_shares(seen / unit, expected, np.diff(edges) * column.scale)
        stages[OWN_SHARES] = curve = curve.scaled(edges, np.log(counts / expected))
    return replace(
        fit,
        law=curve,
        summary=f"a count: {fit.summary}" + "; single counts follow their own shares" * (freedom > 2),
        parameters=fit.parameters + round(freedom),
        formula=tilted(column, reference, stages) if explain else None,
    )


def _around_seen(column: Column) -> Curve:
    """Flat on the counts that were seen, and falling fast from there."""
    low, high = column.support
    start, end = column.seen[0] / column.scale, (column.seen[1] + 1) / column.scale
    knots = np.unique([low, start, end, min(high, end + 1 / column.scale)])
    heights = -6 * column.scale * np.maximum(np.maximum(start - knots, knots - end), 0)
    tail = Tail(1 / (6 * column.scale), 1e-3) if knots[-1] < high else None
    return Curve.normalised(knots, heights.clip(-600), None, tail)


def _point_masses(data: Observations, fit_smooth: FitSmooth, explain: bool) -> Fit:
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

    def opened(rest: Fit, masses: Array, summary: str) -> Fit:
        reference, stages = _stages(rest)
        reference = _with_cells(reference, column, places, masses)
        stages = {meaning: _with_cells(curve, column, places, masses) for meaning, curve in stages.items()}
        formula = tilted(column, reference, stages) if explain else None
        law, parameters = [reference, *stages.values()][-1], rest.parameters + len(atoms)
        return replace(rest, law=law, summary=summary, parameters=parameters, formula=formula)

    if len(np.unique(lower[~on_atom])) < FEWEST_VALUES:
        flat = _steps(plain.to_model(np.array(column.seen)), np.ones(1))
        return opened(Fit(flat, "", -1), counts / counts.sum() * (1 - LEAK), summary)

    # A censored row that covers a point mass is shared between it and the rest, by EM.
    unsure = ~data.exact[:, 0] & (atoms.searchsorted(lower) < atoms.searchsorted(upper, "right"))
    covers = (lower[unsure, None] <= atoms) & (atoms <= upper[unsure, None])
    lower, upper = plain.to_model(lower), plain.to_model(upper)
    rest = replace(data, columns=(plain,), lower=lower[:, None], upper=upper[:, None])
    off_atom, size = (~on_atom).astype(float), counts.sum() + data.weights[~on_atom].sum()
    masses, windows, in_sight = counts / size, np.array([[-np.inf, np.inf]]), np.array([size])
    if data.windows is not None:
        windows, which = np.unique(data.windows[..., 0], axis=0, return_inverse=True)
        in_sight = np.bincount(which.ravel(), data.weights)
        rest = replace(rest, windows=_closed(column, plain, data.windows))
    shown = (windows[:, :1] < column.middle(atoms)) & (column.middle(atoms) < windows[:, 1:])
    for _ in range(3 if unsure.any() else 1):
        fit = fit_smooth(replace(rest, weights=data.weights * off_atom).rows(off_atom > 1e-9))
        assert isinstance(fit.law, Curve)
        covered = fit.law.cdf(upper[unsure]) - fit.law.cdf(lower[unsure])
        visible = np.exp(fit.law.log_mass(*_closed(column, plain, windows).T))
        for _ in range(50 if data.is_partial else 0):
            totals = (1 - masses.sum()) * covered + covers @ masses
            off_atom[unsure] = (1 - masses.sum()) * covered / totals
            trials = in_sight / ((1 - masses.sum()) * visible + shown @ masses)  # seen or not
            masses = (counts + masses * (data.weights[unsure] / totals @ covers)) / (trials @ shown)
            masses /= masses.sum() + data.weights @ off_atom / (trials @ visible)
    return opened(fit, masses, f"{summary}; elsewhere {fit.summary}")


def _closed(column: Column, plain: Column, z: Array) -> Array:
    """Coordinates with the cells of the point masses closed again."""
    return np.where(np.isinf(z), z, plain.to_model(column.to_user(z)))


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
