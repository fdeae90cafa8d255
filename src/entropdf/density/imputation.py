"""Draw the unknown cells of rows, given the rest of each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks
from entropdf.density.model import Model
from entropdf.density.points import as_points, to_model, to_user
from entropdf.errors import DataError
from entropdf.models.compound import from_scores, to_scores
from entropdf.models.curve import Curve
from entropdf.models.normal import quantile_within
from entropdf.training.redraw import inside, redraw, score_boxes

DONORS = 2048
BLUR = 0.15  # in normal scores: the width of the kernel that picks a donor
REDRAWS = 3


def completed(
    model: Model, curves: Sequence[Curve], boxes: tuple[Array, Array], unknown: Array, rng: Generator
) -> Array:
    """Markov chains that start from the nearest of some draws, whose cells already fit each other."""
    (lower, upper), own = score_boxes(curves, *boxes), tuple(curves)
    scores = np.nan_to_num(quantile_within(lower, upper, rng.random(unknown.shape)))
    rows = np.flatnonzero(unknown.any(1))

    def donated(some: Array) -> Array:
        donors, known = model.law.sample(DONORS, rng), ~unknown[some]
        z = to_scores(own, donors)[0].clip(-8, 8)
        distances = known @ (z * z).T - 2 * (known * scores[some].clip(-8, 8)) @ z.T
        luck = np.log(rng.standard_exponential(distances.shape, np.float32) + 1e-30)
        return donors[(distances + 2 * BLUR**2 * luck).argmin(1)]

    x, given = inside(from_scores(own, scores), *boxes), in_blocks(donated, rows, 256)
    x[rows] = np.where(unknown[rows] & (given > boxes[0][rows]) & (given < boxes[1][rows]), given, x[rows])
    for _ in range(REDRAWS):
        x = redraw(model.law, curves, x, boxes, unknown, rng)
    return x


def impute(model: Model, curves: Sequence[Curve], rows: Any, rng: Generator) -> dict[str, Array]:
    x, support = as_points(rows, model.columns)[0], model._box
    missing = np.isnan(x)
    for column, values, gaps in zip(model.columns, x.T, missing.T, strict=True):
        if (wrong := ~gaps & ~(np.isfinite(values) & column.admits(np.nan_to_num(values)))).any():
            raise DataError(f"In row {wrong.argmax()}, {column.name!r} is impossible: {column.range_text()}.")
    z = to_model(model.columns, np.where(missing, model.support.clip(-1, 1).mean(1), x).clip(*_reach(model)))
    boxes = np.where(missing, support[:, 0], z), np.where(missing, support[:, 1], z)
    drawn, table = to_user(model.columns, completed(model, curves, boxes, missing, rng)), {}
    for column, values, own, gaps in zip(model.columns, x.T, drawn.T, missing.T, strict=True):
        recorded = column.recorded(np.where(gaps, own, values))
        changed = column.kind == "continuous" and (recorded != values)[~gaps].any()
        table[column.name] = np.where(gaps, recorded, values) if changed else recorded
    return table


def _reach(model: Model) -> Array:
    """A value past a bound that was only inferred is read as on it."""
    return np.where([column.periodic for column in model.columns], [[-np.inf], [np.inf]], model.support.T)
