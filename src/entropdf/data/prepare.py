"""Decide whether measurements can be fitted, describe their columns, and standardise them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from entropdf.arrays import Array, effective_size
from entropdf.data.column import GAP, Column
from entropdf.data.measurements import Measurements
from entropdf.data.observations import Observations
from entropdf.data.outliers import fences
from entropdf.data.ties import Ties, explain_ties
from entropdf.data.totals import Totals
from entropdf.errors import DataError

MIN_ROWS = 3
MAX_OUTLIERS = 10  # on each side of a column; more are a feature of the law
LARGEST = 1e250
WIDEST = 1e50  # the range, in interquartile ranges


def prepare(data: Measurements, totals: Totals, point_masses: bool = True) -> Observations:
    """`totals` are those of the whole data, of which `data` may be a sample or a condensed form."""
    _check_size(len(data.names), totals)
    values = data.values
    described = [_describe(data, j, values[:, j], point_masses) for j in range(len(data.names))]
    columns, ties, limits = zip(*described, strict=True)
    if any(tie.gridless for tie in ties) and len(merged := _without_copies(data, columns)) < 0.9 * len(data):
        assert merged.weights is not None
        size = np.log(min(effective_size(merged.weights), totals.effective_rows))
        fewer = replace(totals, log_weight=size, log_square_weight=size)
        return replace(prepare(merged, fewer, point_masses), copies=len(data) - len(merged))
    columns = tuple(
        column if column.periodic else replace(column, seen=(low, high))
        for column, (low, high) in zip(columns, totals.extremes.T.tolist(), strict=True)
    )
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.max()
    size = effective_size(weights) if len(columns) > 1 else totals.effective_rows
    observations = standardise(data, columns, weights * (size / weights.sum()))
    blur, exact = np.zeros(values.shape), observations.exact
    for j, (column, tie) in enumerate(zip(columns, ties, strict=True)):
        shifts, widths = tie.cells(column.wrap(values[:, j]))
        blur[:, j] = np.where(exact[:, j], widths / column.scale / 2, 0)
        middles = (observations.lower[:, j] + shifts / column.scale)[exact[:, j]]
        observations.lower[exact[:, j], j] = observations.upper[exact[:, j], j] = middles
    model_fences = np.array(
        [column.to_model(np.array(ends)) for column, ends in zip(columns, limits, strict=True)]
    )
    observations = replace(observations, blur=blur, fences=model_fences)
    _check_independent(observations)
    return observations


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
    lower = np.empty(data.lower.shape)
    upper = lower if data.upper is data.lower else np.empty(data.lower.shape)
    for j, column in enumerate(columns):
        start, end = data.lower[:, j], data.upper[:, j]
        if column.periodic:
            known = np.isfinite(start) & np.isfinite(end)
            if (np.isfinite(start) != np.isfinite(end)).any():
                raise DataError(f"Periodic column {column.name!r} can't be censored on one side only.")
            turns = np.where(known, start, 0) - column.wrap(np.where(known, start, 0))
            start, end = start - turns, end - turns
        on_atom = column.at_atom(start) & (start == end)
        lower[:, j] = column.to_model(start) - GAP / 2 * on_atom
        if upper is not lower:
            upper[:, j] = column.to_model(end) - GAP / 2 * on_atom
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


def _describe(
    data: Measurements, j: int, values: Array, point_masses: bool
) -> tuple[Column, Ties, tuple[float, float]]:
    (low, high), name = data.limits[j].tolist(), data.names[j]
    column = Column(name, low=low, high=high, periodic=bool(data.periodic[j]))
    ordered = np.sort(column.wrap(values[~np.isnan(values)]))
    _check_spread(name, ordered, data.lower[:, j], data.upper[:, j])
    exact = data.lower[:, j] == data.upper[:, j]
    ties = explain_ties(ordered if exact.all() else np.sort(column.wrap(values[exact])))
    atoms = ties.atoms if point_masses and not column.periodic else ()
    rest = ordered[~np.isin(ordered, atoms)] if atoms else ordered
    first, median, third = np.quantile(rest, [0.25, 0.5, 0.75])
    scale = float(max(third - first, ties.step) or np.median(np.abs(rest[rest != median] - median)))
    if not ordered[-1] - ordered[0] < WIDEST * scale or scale < 1 / LARGEST:
        raise DataError(
            f"Column {name!r} runs from {ordered[0]:g} to {ordered[-1]:g}, but its middle half spans "
            f"{scale:g}. Remove values that are errors, or fit its logarithm."
        )
    if column.periodic and high - low > 1e9 * scale:
        raise DataError(f"Column {name!r} fills almost none of its period. Check the period's units.")
    # An origin at an edge keeps full precision there, where densities have their poles.
    origin = float(median)
    for edges in ((ordered[0], ordered[-1]), atoms, (low, high)):
        nearest = min(edges, key=lambda edge: abs(edge - median), default=np.inf)
        origin = float(nearest) if abs(nearest - median) < 30 * scale else origin
    seen = float(ordered[0]), float(ordered[-1])
    column = replace(column, origin=origin, scale=scale, step=ties.step, atoms=atoms, seen=seen)
    inner = (-np.inf, np.inf) if column.periodic else fences(rest, MAX_OUTLIERS)
    return column, ties, (min([inner[0], *atoms]), max([inner[1], *atoms]))


def _check_spread(name: str, ordered: Array, lower: Array, upper: Array) -> None:
    if len(ordered) < MIN_ROWS:
        raise DataError(f"Column {name!r} has {len(ordered)} values; the rest are missing. Leave it out.")
    if (largest := max(-ordered[0], ordered[-1])) > LARGEST:
        raise DataError(f"Column {name!r} reaches {largest:g}, past the limit of {LARGEST:g}. Rescale it.")
    if ordered[-1] - ordered[0] <= 1e-15 * largest:
        raise DataError(
            f"Column {name!r} is constant: it holds only one value, {ordered[0]:g}, from row 0 on. "
            "A constant has no density; leave it out."
        )
    if np.isinf(lower).all() or np.isinf(upper).all():
        raise DataError(f"Every value of {name!r} is censored on the same side, so nothing locates its law.")


def _check_independent(data: Observations) -> None:
    if data.dim == 1:
        return
    rows = data.lower[data.exact.all(1) & ~data.outliers][:50_000]
    if len(rows) <= data.dim or not (spread := rows.std(0)).all():
        return
    _, singular, directions = np.linalg.svd((rows - rows.mean(0)) / spread, full_matrices=False)
    null = directions[singular < 1e-6 * singular[0]]
    if len(null):
        involved = [repr(data.columns[j].name) for j in np.flatnonzero(np.abs(null).max(0) > 1e-4)]
        raise DataError(
            f"Columns {', '.join(involved)} are linearly dependent: one follows exactly from the others, "
            f"so together they have no density. Leave out {len(null)} of them."
        )
