"""One column with point masses: fit the other values, then open a flat gap for each mass."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import GAP, Column
from entropdf.data.observations import Observations
from entropdf.methods.base import Fit
from entropdf.models.curve import Curve, Tail

LEAK = 1e-12  # the density past an outermost point mass, which is a bound in all but name


def fit_with_atoms(data: Observations, fit_rest: Callable[[Observations], Fit]) -> Fit:
    column, atoms = data.columns[0], np.array(data.columns[0].atoms)
    lower, upper = column.to_user(data.lower[:, 0]), column.to_user(data.upper[:, 0])
    covers = (lower[:, None] <= atoms) & (atoms <= upper[:, None])
    on_atom = covers.any(1) & data.exact[:, 0]
    low = atoms[0] if atoms[0] == column.seen[0] else column.low
    high = atoms[-1] if atoms[-1] == column.seen[1] else column.high
    plain = replace(column, atoms=(), low=low, high=high)
    lower, upper = plain.to_model(lower), plain.to_model(upper)
    rest = replace(data, columns=(plain,), lower=lower[:, None], upper=upper[:, None])

    # A censored row that covers a point mass is shared between it and the rest, by EM.
    off_atom = (~on_atom).astype(float)
    masses = data.weights[on_atom] @ covers[on_atom] / data.size
    unsure = covers.any(1) & ~on_atom
    for _ in range(3 if unsure.any() else 1):
        fit = fit_rest(replace(rest, weights=data.weights * off_atom).rows(off_atom > 1e-9))
        assert isinstance(fit.law, Curve)
        covered = fit.law.cdf(upper[unsure]) - fit.law.cdf(lower[unsure])
        for _ in range(50 if unsure.any() else 0):
            totals = (1 - masses.sum()) * covered + covers[unsure] @ masses
            off_atom[unsure] = (1 - masses.sum()) * covered / totals
            shared = masses * (data.weights[unsure] / totals @ covers[unsure])
            masses = (data.weights[on_atom] @ covers[on_atom] + shared) / data.size
    assert isinstance(fit.law, Curve)
    summary = f"point masses at {', '.join(f'{atom:g}' for atom in atoms)}; elsewhere {fit.summary}"
    curve = _with_gaps(fit.law, column, plain.to_model(atoms), masses)
    return replace(fit, law=curve, summary=summary, parameters=fit.parameters + len(atoms))


def _with_gaps(curve: Curve, column: Column, places: Array, masses: Array) -> Curve:
    knots = np.union1d(curve.knots, places)
    heights = np.maximum(curve.log_density(knots), -600) + np.log1p(-masses.sum())
    cuts = knots.searchsorted(places)
    starts, stops = np.r_[0, cuts], np.r_[cuts + 1, len(knots)]
    shifts = np.r_[column.gaps - places, column.gaps[-1] + GAP - places[-1]]
    pieces = []
    for index, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        if stop - start > 1:
            pieces.append((knots[start:stop] + shifts[index], heights[start:stop]))
        if index < len(places):
            pieces.append((column.gaps[index] + np.array([0, GAP]), np.full(2, np.log(masses[index] / GAP))))
    knots, heights = map(np.concatenate, zip(*pieces, strict=True))
    tails = [curve.left, curve.right]
    for side, bound in enumerate(column.support):
        end = knots[-side]
        if tails[side] is None and abs(bound - end) > 1e-9:
            tails[side] = Tail(1.0, 0.1) if np.isinf(bound) else None
            extra = [end, end if np.isinf(bound) else bound][:: 2 * side - 1]
            level = np.log(LEAK / max(abs(extra[1] - extra[0]), 1))
            knots, heights = (
                np.insert(knots, side * len(knots), extra),
                np.insert(heights, side * len(knots), [level] * 2),
            )
    return Curve.normalised(np.maximum.accumulate(knots), heights, *tails)
