"""Decide whether measurements can be fitted, describe their columns, and standardise them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from entropdf.arrays import Array, effective_size
from entropdf.data.column import Column
from entropdf.data.describe import MIN_ROWS, describe
from entropdf.data.measurements import Measurements
from entropdf.data.observations import Observations
from entropdf.data.totals import Totals
from entropdf.errors import DataError


def prepare(data: Measurements, totals: Totals, infer: bool = True) -> Observations:
    """`totals` are those of the whole data, of which `data` may be a sample or a condensed form."""
    _check_size(len(data.names), totals)
    values = data.values
    described = [
        describe(data, j, values[:, j], totals.extremes[:, j], infer) for j in range(len(data.names))
    ]
    columns, ties = tuple(one.column for one in described), [one.ties for one in described]
    if any(tie.gridless for tie in ties) and len(merged := _without_copies(data, columns)) < 0.9 * len(data):
        assert merged.weights is not None
        size = np.log(min(effective_size(merged.weights), totals.effective_rows))
        fewer = replace(totals, log_weight=size, log_square_weight=size)
        return replace(prepare(merged, fewer, infer), copies=len(data) - len(merged))
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.max()
    size = effective_size(weights) if len(columns) > 1 else totals.effective_rows
    observations = standardise(data, columns, weights * (size / weights.sum()))
    blur, exact = np.zeros(values.shape), observations.exact
    for j, (column, tie) in enumerate(zip(columns, ties, strict=True)):
        shifts, widths = tie.cells(column.wrap(values[:, j]))
        blur[:, j] = np.where(exact[:, j], widths / column.scale / 2, 0)
        middles = (observations.lower[:, j] + shifts / column.scale)[exact[:, j]]
        observations.lower[exact[:, j], j] = observations.upper[exact[:, j], j] = middles
    fences = np.array([_model_fences(one.column, *one.fences) for one in described])
    observations = replace(observations, blur=blur, fences=fences)
    _check_independent(observations)
    return observations


def _model_fences(column: Column, low: float, high: float) -> Array:
    ends = np.r_[column.to_model(np.array([low]), "left"), column.to_model(np.array([high]))]
    return np.where(np.isinf([low, high]), [low, high], ends)


def _without_copies(data: Measurements, columns: Sequence[Column]) -> Measurements:
    """Identical rows as one row with their joint weight. Copies would pass for evidence of spikes."""
    on_atoms = np.all([column.at_atom(data.lower[:, j]) for j, column in enumerate(columns)], axis=0)
    keys = np.c_[data.lower, data.upper, np.where(on_atoms, np.arange(len(data)), -1)]
    _, first, copy_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return replace(data.rows(first), weights=np.bincount(copy_of.ravel(), data.weights).astype(float))


def on_standardised(
    columns: tuple[Column, ...], function: Callable[[Observations], Any], data: Measurements
) -> Any:
    """Run a function on further rows of the same columns."""
    return function(standardise(data, columns, np.ones(len(data)) if data.weights is None else data.weights))


def standardise(data: Measurements, columns: tuple[Column, ...], weights: Array) -> Observations:
    """The rows in the model coordinates of columns that are already described."""
    data = data.relabelled([column.labels for column in columns])
    lower = np.empty(data.lower.shape)
    upper = lower if data.upper is data.lower else np.empty(data.lower.shape)
    for j, column in enumerate(columns):
        start, end = data.lower[:, j], data.upper[:, j]
        if column.periodic:
            known = np.isfinite(start) & np.isfinite(end)
            if (np.isfinite(start) != np.isfinite(end)).any():
                raise DataError(f"Periodic column {column.name!r} can't be censored on one side only.")
            wrapped, widths = column.wrap(start), np.subtract(end, start, where=known, out=np.zeros(len(end)))
            start, end = np.where(known, wrapped, start), np.where(known, wrapped + widths, end)
        if upper is lower:
            lower[:, j] = column.middle(start)
        else:
            for ends, given in ((lower, start), (upper, end)):
                moved = np.where(start == end, column.middle(given), column.to_model(given))
                ends[:, j] = np.where(np.isinf(given), given, moved)
    steps = np.array([column.step / column.scale / 2 for column in columns])
    open_fences = np.tile([-np.inf, np.inf], (len(columns), 1))
    return Observations(columns, lower, upper, np.where(lower == upper, steps, 0), weights, open_fences)


def _check_size(dim: int, totals: Totals) -> None:
    if totals.rows == 0 and totals.weightless_rows:
        raise DataError(f"All {totals.weightless_rows} weights are 0. At least {MIN_ROWS} must be positive.")
    if totals.rows == 0:
        cause = f": all {totals.empty_rows} rows are missing (NaN)" if totals.empty_rows else ""
        raise DataError(f"The data is empty{cause}. A density needs at least {MIN_ROWS} rows.")
    if 1 < dim >= totals.rows:
        raise DataError(
            f"The data has {totals.rows} rows (n_samples={totals.rows}) and {dim} columns, and a density "
            "needs more rows than columns. Are rows and columns swapped? A row is one observation."
        )
    if totals.rows < MIN_ROWS:
        count = "only one value (1 sample)" if totals.rows == 1 else f"only {totals.rows} rows"
        raise DataError(f"The data has {count}. A density needs at least {MIN_ROWS} rows.")
    if totals.effective_rows < 2:
        raise DataError(
            f"One weight dwarfs the others: the {totals.rows} rows count as {totals.effective_rows:.2f}. "
            "Check the weights."
        )


def _check_independent(data: Observations) -> None:
    """Discrete columns may follow from one another: their rows still have probabilities."""
    if data.dim == 1:
        return
    rows = data.lower[data.exact.all(1) & ~data.outliers][:50_000]
    smooth = [
        j for j, column in enumerate(data.columns) if not column.at_atom(column.to_user(rows[:, j])).all()
    ]
    if len(smooth) < 2:
        return
    rows = np.column_stack([data.columns[j].magnitude(rows[:, j]) for j in smooth])
    if len(rows) <= data.dim or not (spread := rows.std(0)).all():
        return
    _, singular, directions = np.linalg.svd((rows - rows.mean(0)) / spread, full_matrices=False)
    null = directions[singular < 1e-6 * singular[0]]
    if len(null):
        involved = [repr(data.columns[smooth[j]].name) for j in np.flatnonzero(np.abs(null).max(0) > 1e-4)]
        raise DataError(
            f"Columns {', '.join(involved)} are linearly dependent: one follows exactly from the others, "
            f"so together they have no density. Leave out {len(null)} of them."
        )
