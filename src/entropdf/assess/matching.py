"""Rows read as a fitted density's own columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.inputs import default_names
from entropdf.data.measurements import Measurements
from entropdf.data.source import read_measurements
from entropdf.density.conditional import Conditional
from entropdf.density.density import Density
from entropdf.errors import DataError


def matched_rows(density: Density | Conditional, data: Any, options: dict[str, Any]) -> Measurements:
    """In the density's order and with its codes. Labels that it never saw get the codes after those."""
    names, unnamed = density.names, default_names(density.dim)
    keys = options.get("columns") or names
    keys = [keys] if isinstance(keys, str | int) else list(keys)
    if given := density.report.given:
        keys = keys if len(keys) == density.dim and not set(keys) <= set(names) else list(names)
        options = {**options, "given": [keys[names.index(name)] for name in given]}
    paired = names if set(names) <= set(keys) else keys
    labels = {key: column.labels for key, column in zip(paired, density.columns, strict=False)}
    # The density's kinds hold: a few new rows need not repeat a label, and a fraction is for `check` to find.
    kinds = {j: "category" for j, key in enumerate(keys) if labels.get(key)}
    try:
        rows = read_measurements(data, labels, **{**options, "columns": keys, "kinds": kinds})
    except DataError as error:
        try:
            rows = read_measurements(data, **{**options, "kinds": kinds})
        except DataError as other:
            raise (error if kinds else other) from None
        if rows.names != default_names(len(rows.names)) and not (
            len(rows.names) == density.dim and (density.dim == 1 or names == unnamed)
        ):
            raise error from None
    if set(names) <= set(rows.names):
        rows = rows.select(list(map(rows.names.index, names)))
    elif len(rows.names) != density.dim:
        raise DataError(f"The data has {len(rows.names)} columns, and the density has: {', '.join(names)}.")
    if not len(rows):
        raise DataError("The data is empty, so there is nothing to check the density against.")
    extended: list[Any] = [
        column.labels and (*column.labels, *(label for label in own if label not in column.labels))
        for column, own in zip(density.columns, rows.labels, strict=True)
    ]
    return replace(rows, names=names).relabelled(extended)


def foreign_cells(columns: Sequence[Column], rows: Measurements) -> Array:
    """Which cells are not of their column's kind: an unseen level, or a count that is no whole number."""
    foreign = np.zeros(rows.lower.shape, bool)
    for j, column in enumerate(columns):
        if column.kind != "continuous" and j not in rows.given:
            foreign[:, j] = (rows.lower[:, j] == rows.upper[:, j]) & ~column.at_atom(rows.lower[:, j])
    return foreign


def without_foreign(density: Density | Conditional, rows: Measurements) -> Measurements:
    """With those cells missing."""
    if (foreign := foreign_cells(density.columns, rows)).any():
        lower, upper = np.where(foreign, -np.inf, rows.lower), np.where(foreign, np.inf, rows.upper)
        rows = replace(rows, lower=lower, upper=upper)
        rows = rows.rows(np.flatnonzero(~np.isnan(rows.values[:, rows.modelled]).all(1)))
    return replace(rows, labels=tuple(column.labels for column in density.columns))


def cell_text(rows: Measurements, j: int, value: float) -> str:
    labels = rows.labels[j]
    return str(labels[int(value)]) if 0 <= value < len(labels) and value % 1 == 0 else f"{value:.8g}"
