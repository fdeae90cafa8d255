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
from entropdf.data.standardise import standardise
from entropdf.data.totals import Totals
from entropdf.errors import DataError


def prepare(data: Measurements, totals: Totals, infer: bool = True, round_ties: bool = True) -> Observations:
    """`totals` are those of the whole data, of which `data` may be a sample or a condensed form."""
    _check_size(len(data.modelled), totals)
    values = data.values
    described = [
        describe(data, j, values[:, j], totals.extremes[:, j], infer, round_ties)
        for j in range(len(data.names))
    ]
    columns, ties = tuple(one.column for one in described), [one.ties for one in described]
    foldable = any(tie.gridless for tie in ties) and not (
        data.tally or data.censored.any() or data.windows is not None
    )
    if foldable and len(merged := _without_copies(data, columns)) < 0.9 * len(data):
        assert merged.weights is not None
        size = np.log(min(effective_size(merged.weights), totals.effective_rows))
        fewer = replace(totals, log_weight=size, log_square_weight=size)
        return replace(prepare(merged, fewer, infer), copies=len(data) - len(merged))
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.max()
    size = totals.effective_rows if len(columns) == 1 else effective_size(weights, data.counts)
    rounding = np.zeros((2, *values.shape))
    for j, (column, tie) in enumerate(zip(columns, ties, strict=True)):
        rounding[0, :, j], rounding[1, :, j] = tie.cells(column.wrap(values[:, j]))
    observations = standardise(data, columns, weights * (size / weights.sum()), rounding)
    observations = replace(
        observations, fences=np.array([_model_fences(one.column, *one.fences) for one in described])
    )
    _check_independent(observations)
    return replace(observations, inspected=tuple(one.column.name for one in described if one.ties.inspected))


def _model_fences(column: Column, low: float, high: float) -> Array:
    ends = np.r_[column.to_model(np.array([low]), "left"), column.to_model(np.array([high]))]
    return np.where(np.isinf([low, high]), [low, high], ends)


def _without_copies(data: Measurements, columns: Sequence[Column]) -> Measurements:
    """Identical rows as one row with their joint weight. Copies would pass for evidence of spikes."""
    on_atoms = np.all([column.at_atom(data.lower[:, j]) for j, column in enumerate(columns)], axis=0)
    keys = np.c_[data.lower, data.upper, np.where(on_atoms, np.arange(len(data)), -1)]
    _, first, copy_of = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(copy_of.ravel(), data.weights).astype(float)
    return replace(data.rows(np.sort(first)), weights=weights[np.argsort(first)])


def on_standardised(
    columns: tuple[Column, ...], function: Callable[[Observations], Any], data: Measurements
) -> Any:
    """Run a function on further rows of the same columns."""
    return function(standardise(data, columns, np.ones(len(data)) if data.weights is None else data.weights))


def _check_size(dim: int, totals: Totals) -> None:
    if totals.rows == 0 and totals.weightless_rows:
        raise DataError(
            f"All {totals.weightless_rows} weights are zero. At least {MIN_ROWS} must be positive."
        )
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
        j
        for j, column in enumerate(data.columns)
        if j not in data.given and not column.at_atom(column.to_user(rows[:, j])).all()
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
