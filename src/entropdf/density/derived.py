"""Marginal and conditional densities."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.table import ColumnKey, column_index
from entropdf.density.conditioning import condition
from entropdf.density.density import Density
from entropdf.density.points import to_model
from entropdf.density.projection import project
from entropdf.errors import DataError
from entropdf.models.law import Law


def positions(density: Density, keys: Any) -> list[int]:
    keys = [keys] if isinstance(keys, str | int | np.integer) else list(keys)
    found = [column_index(density.names, key) for key in keys]
    if not found or len(set(found)) < len(found):
        raise DataError(f"Name each column once, and at least one, out of: {', '.join(density.names)}.")
    return found


def derive(
    density: Density, kept: Sequence[int], law: Law, what: str, notes: Sequence[str], error: float = 0.0
) -> Density:
    report = replace(
        density.report,
        summary=f"{what}, from {density.report.summary}",
        columns=tuple(density.report.columns[j] for j in kept),
        notes=(*density.report.notes, *notes),
        normaliser_error=error,
        derived=True,
    )
    return Density(tuple(density.columns[j] for j in kept), law, report)


def marginal(density: Density, keys: ColumnKey | Sequence[ColumnKey]) -> Density:
    kept = positions(density, keys)
    if kept == list(range(density.dim)):
        return density
    law, error, notes = project(density, kept)
    return derive(
        density, kept, law, f"the marginal of {', '.join(density.names[j] for j in kept)}", notes, error
    )


def conditional(density: Density, given: Mapping[ColumnKey, float]) -> Density:
    if not given:
        return density
    fixed = positions(density, given)
    columns = [density.columns[j] for j in fixed]
    free = [j for j in range(density.dim) if j not in fixed]
    if not free:
        raise DataError("Every column is given, so none is left to have a density. Use `pdf` for a point.")
    values = np.array(
        [_given_value(column, value) for column, value in zip(columns, given.values(), strict=True)]
    )
    z, draws = to_model(columns, values[None])[0], density._draws
    distances = np.sqrt(((draws[:, fixed] - z) ** 2).sum(1))
    support = np.array([density.columns[j].support for j in free])
    found = condition(density.law, tuple(fixed), z, support, draws)
    notes = [
        f"Draws follow this conditional only roughly: {found.unsampled:.1%} of its mass is under-sampled."
    ]
    notes = notes if found.unsampled > 0.005 else []
    notes += _extrapolation(columns, values, draws[:, fixed], distances, density.report.effective_rows)
    stated = ", ".join(f"{column.name} = {column.text(x)}" for column, x in zip(columns, values, strict=True))
    return derive(density, free, found.law, f"the conditional given {stated}", notes, found.error)


def _given_value(column: Column, value: Any) -> float:
    number = column.numbers(value, "the given values")
    if number.ndim:
        raise DataError("Give one value for each column.")
    if not (
        np.isfinite(number) and column.admits(number) and column.low <= column.wrap(number) <= column.high
    ):
        raise DataError(f"{column.name!r} can't be {np.asarray(value).item()!r}: {column.range_text()}.")
    return float(number)


def _extrapolation(
    columns: Sequence[Column], values: Array, draws: Array, distances: Array, rows: float
) -> list[str]:
    outside = [
        f"{column.name} = {value:g} lies outside the data, {column.seen[0]:g} to {column.seen[1]:g}"
        for column, value in zip(columns, values, strict=True)
        if not column.periodic and not column.seen[0] <= value <= column.seen[1]
    ]
    if not outside:  # each value may be ordinary while the combination is not
        sample = draws[: int(min(rows, 5000))]
        gaps = [np.partition(((sample - row) ** 2).sum(1), 1)[1] for row in sample[:300]]
        if distances[: len(sample)].min() ** 2 > max(gaps):
            outside = ["no row of the data is near these values"]
    return [f"This conditional extrapolates: {'; '.join(outside)}."] if outside else []
