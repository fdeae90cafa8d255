"""The law of the other columns, given the values of some."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from entropdf.arrays import Array, in_blocks
from entropdf.data.column import Column
from entropdf.density.integration import section_of
from entropdf.density.laws import Laws
from entropdf.density.marginals import tabulate_column
from entropdf.density.model import SPACE_BLOCK, Model
from entropdf.density.points import by_column, to_model, to_user
from entropdf.errors import DataError
from entropdf.models.covariates import Covariates
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.sections import Sections

DRAWS = 2**14  # they show where the mass and the data lie
REMOTE = "no row of the data is near these values"


def _is_possible(column: Column, x: Array) -> Array:
    return (
        np.isfinite(x) & column.admits(x) & (column.low <= column.wrap(x)) & (column.wrap(x) <= column.high)
    )


def given_value(column: Column, value: Any) -> float:
    number = column.numbers(value, "the given values")
    if number.ndim:
        raise DataError("Give one value for each column.")
    if not _is_possible(column, number):
        raise DataError(f"{column.name!r} can't be {np.asarray(value).item()!r}: {column.range_text()}.")
    return float(number)


def condition(model: Model, fixed: list[int], values: Array, rows: float) -> tuple[Law, float, list[str]]:
    """The law, the error of its normaliser, and notes. `rows` is how many the model was fitted to."""
    columns, free = [model.columns[j] for j in fixed], np.delete(np.arange(model.dim), fixed)
    z, box = to_model(columns, values[None])[0], model._box
    draws = model.law.sample(DRAWS, np.random.default_rng(0))
    snapped = np.column_stack([model.columns[j].snapped(draws[:, j]) for j in fixed])
    distances = ((snapped - z) ** 2).sum(1)
    notes, box[fixed] = _extrapolation(columns, values, snapped, distances, rows), z[:, None]
    if len(free) > 1:
        part = model.law.within(box, section_of)
        assert part.law
        rough = (
            f"Draws follow this conditional only roughly: {part.unsampled:.1%} of its mass is under-sampled."
        )
        return part.law, part.error, [rough] * (part.unsampled > 0.005) + notes

    def log_density(x: Array) -> Array:
        return in_blocks(model.law.logpdf, np.where(box[:, 0] == box[:, 1], box[:, 0], x[:, None]))

    far, others = 2.0 ** np.arange(0, np.log2(np.abs(z).max() + 1) + 12, 0.1), draws[:, free[0]]
    nearest = others[np.argsort(distances)[:500]]
    seeds = np.r_[np.sort(others)[::25], np.sort(nearest)[::5], far, -far]
    return tabulate_column(model.columns[free[0]], log_density, seeds), 0.0, notes


def sections(model: Model, own: Curve, free: int, x: Array) -> Laws:
    """The laws of one column, whose own is `own`, at rows that hold all the others."""
    fixed = np.delete(np.arange(model.dim), free)
    columns, values = [model.columns[j] for j in fixed], x[:, fixed]
    usable = by_column(columns, _is_possible, values).all(1)
    z = to_model(model.columns, np.where(np.isfinite(x), x, 0))
    draws = to_user(model.columns, model.law.sample(SPACE_BLOCK, np.random.default_rng(0)))[:, fixed]

    def heights(points: Array, rows: Array) -> Array:
        whole = np.tile(z[rows], (len(points), 1))
        whole[:, free] = points.ravel()
        return in_blocks(model.law.logpdf, whole, 2560).reshape(points.shape)

    outside = Covariates.of(columns, draws, 0).outside(values).any(1)
    return Laws.of(
        model.columns[free],
        usable,
        outside,
        lambda rows: Sections.of(heights, rows, model.columns[free], own),
        256,
    )


def _extrapolation(
    columns: Sequence[Column], values: Array, draws: Array, distances: Array, rows: float
) -> list[str]:
    outside = [
        outside_text(column, value)
        for column, value in zip(columns, values, strict=True)
        if not column.periodic and not column.seen[0] <= value <= column.seen[1]
    ]
    if not outside:  # each value may be ordinary while the combination is not
        sample = draws[: int(min(rows, 5000))]
        gaps = [np.partition(((sample - row) ** 2).sum(1), 1)[1] for row in sample[:300]]
        if distances[: len(sample)].min() > max(gaps) + 1e-12:
            outside = [REMOTE]
    return extrapolation_notes(outside)


def outside_text(column: Column, value: float) -> str:
    if column.kind == "category":
        return f"the data has no such level of {column.name}"
    return f"{column.name} = {value:g} lies outside the data, {column.seen[0]:g} to {column.seen[1]:g}"


def extrapolation_notes(causes: list[str]) -> list[str]:
    return [f"This conditional extrapolates: {'; '.join(causes)}."] if causes else []
