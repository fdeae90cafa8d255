"""Rows in the model coordinates of columns that are already described."""

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.measurements import Measurements
from entropdf.data.observations import Observations
from entropdf.errors import DataError


def standardise(
    data: Measurements, columns: tuple[Column, ...], weights: Array, rounding: Array | None = None
) -> Observations:
    """`rounding` is `(2, rows, dim)`: how far the middle of each value's cell is from it, and its width."""
    data = data.relabelled([column.labels for column in columns])
    lower, blur = np.empty(data.lower.shape), np.empty(data.lower.shape)
    upper = lower if data.upper is data.lower else np.empty(data.lower.shape)
    windows = None if data.windows is None else np.empty(data.windows.shape)
    for j, column in enumerate(columns):
        start, end = _wrapped(column, data.lower[:, j], data.upper[:, j])
        exact, (shifts, widths) = start == end, (0.0, column.step) if rounding is None else rounding[..., j]
        blur[:, j] = np.where(exact, widths / column.scale / 2, 0)
        middles = column.middle(start) + shifts / column.scale
        lower[:, j] = upper[:, j] = middles
        if upper is lower and windows is None:
            continue
        seen = _Seen(column, start[exact], middles[exact], blur[exact, j])
        lower[~exact, j] = np.where(np.isinf(end), seen.edges(start, 1), _to_model(column, start))[~exact]
        upper[~exact, j] = np.where(np.isinf(start), seen.edges(end, -1), _to_model(column, end))[~exact]
        if windows is not None and data.windows is not None:
            for side, inwards in enumerate((1, -1)):
                limits = data.windows[:, side, j]
                windows[:, side, j] = seen.window_ends(limits, inwards, (exact & (start == limits)).any())
    open_fences = np.tile([-np.inf, np.inf], (len(columns), 1))
    return Observations(
        columns, lower, upper, blur, weights, open_fences, windows, data.groups, given=data.given
    )


def _wrapped(column: Column, start: Array, end: Array) -> tuple[Array, Array]:
    if not column.periodic:
        return start, end
    known = np.isfinite(start) & np.isfinite(end)
    if (np.isfinite(start) != np.isfinite(end)).any():
        raise DataError(f"Periodic column {column.name!r} can't be censored on one side only.")
    wrapped, widths = column.wrap(start), np.subtract(end, start, where=known, out=np.zeros(len(end)))
    return np.where(known, wrapped, start), np.where(known, wrapped + widths, end)


def _to_model(column: Column, x: Array, side: str = "right") -> Array:
    return np.where(np.isinf(x), x, column.to_model(x, side))


class _Seen:
    """A column's exact values and their rounding cells, which a limit must not cut in two."""

    def __init__(self, column: Column, values: Array, middles: Array, blur: Array) -> None:
        rounded = (blur > 0) & ~column.at_atom(values)
        self.column, (self.values, first) = column, np.unique(values[rounded], return_index=True)
        self.middles, self.blur = middles[rounded][first], blur[rounded][first]

    def edges(self, limits: Array, way: int, otherwise: Array | None = None) -> Array:
        """A limit that is also a value goes to that edge of its cell: a run-out outlasts a tied failure."""
        otherwise = _to_model(self.column, limits) if otherwise is None else otherwise
        if not len(self.values):
            return otherwise
        k = self.values.searchsorted(limits - 1e-6 * self.column.step).clip(max=len(self.values) - 1)
        tied = np.abs(self.values[k] - limits) <= 1e-6 * self.column.step
        return np.where(tied, self.middles[k] + way * self.blur[k], otherwise)

    def window_ends(self, limits: Array, inwards: int, inclusive: bool) -> Array:
        """A window includes its limit if some row lies on its own."""
        way = -inwards if inclusive else inwards
        ends = _to_model(self.column, limits, "left" if way < 0 else "right")
        if not inclusive:
            ends = self.edges(limits + inwards * self.column.step, -inwards, ends)
        return self.edges(limits, way, ends)
