"""What the papers' methods share: a flat reference on a box, and the last steps of a fit."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column
from entropdf.data.observations import Observations
from entropdf.errors import DataError
from entropdf.methods.base import Fit
from entropdf.models.box import Box
from entropdf.models.law import Law
from entropdf.models.network import ACTIVATIONS
from entropdf.models.tilted import Constraints, Tilted
from entropdf.training.nodes import Grid
from entropdf.training.normaliser import by_quadrature, by_sobol

MAX_COLUMNS = 8
MAX_WIDTH = 1024
MAX_DEPTH = 16
FEW_ROWS_PER_PARAMETER = 4


def whole_number(name: str, value: Any, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not 1 <= value <= most:
        raise DataError(f"`{name}` must be a whole number from 1 to {most}, not {value!r}.")
    return int(value)


def check_range(name: str, value: Any, least: float, most: float) -> None:
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise DataError(f"`{name}` must be a number from {least:g} to {most:g}, not {value!r}.")


def hidden_layers(hidden: Any, activation: Any) -> tuple[int, ...]:
    """Check a network's description, and return its widths."""
    if not isinstance(activation, str) or activation not in ACTIVATIONS:
        raise DataError(f"There is no activation {activation!r}. Choose one of: {', '.join(ACTIVATIONS)}.")
    widths = tuple(hidden) if isinstance(hidden, Iterable) else (hidden,)
    if not 1 <= len(widths) <= MAX_DEPTH:
        raise DataError(f"`hidden` must give the widths of 1 to {MAX_DEPTH} layers, such as (8, 4).")
    return tuple(whole_number("hidden", width, MAX_WIDTH) for width in widths)


def data_box(data: Observations, method: str) -> Array:
    """`(dim, 2)`: each side is the declared bound, or else the end of the data."""
    if data.dim > MAX_COLUMNS:
        raise DataError(
            f"Method {method!r} integrates over a box, which works for at most {MAX_COLUMNS} columns, and "
            f"the data has {data.dim}. Use method 'auto', or fit fewer columns."
        )
    lower, upper = data.intervals()
    return np.where(np.isfinite(data.support), data.support, np.column_stack([lower.min(0), upper.max(0)]))


def finish(
    data: Observations,
    points: Array,
    ends: Array,
    constraints: Constraints,
    multipliers: Array,
    summary: str,
    parameters: int,
    rng: Generator,
) -> Fit:
    """Compute λ0 and describe the fit. `points` are the data, to show the integration where to look."""
    model = Tilted(Box(ends), constraints, multipliers, 0.0)
    law: Law
    if data.dim == 1:
        closed = np.where(np.isfinite(ends), ends, points.max())
        model, law, error = by_quadrature(model, Grid.of(points, closed).edges[0, 1:-1], ends[0])
    else:
        model, error = by_sobol(model, points, ends, rng)
        law = model
    sides = ", ".join(
        f"{side.name} from {side.low:g} to {side.high:g}"
        for side in map(Column.within, data.columns, ends, strict=True)
    )
    notes = [f"The density is 0 outside its box: {sides}. `bounds` sets the box."]
    if data.size < FEW_ROWS_PER_PARAMETER * parameters:
        notes.append(
            f"{parameters:,} parameters were fitted to {data.size:,.0f} rows, so the density may follow the "
            "sample's noise. Method 'auto' guards against that."
        )
    return Fit(law, summary, parameters, error, tuple(notes), model, ends)
