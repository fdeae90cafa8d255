"""The answers of life data and of extremes."""

from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.inputs import as_numbers
from entropdf.density.model import Model
from entropdf.density.moments import weighted_points
from entropdf.errors import DataError
from entropdf.models.curve import Curve


def restricted_mean(column: Column, curve: Curve, limits: Array) -> Array:
    """E[min(X, limit)]."""
    ends = column.to_model(limits)
    z, weights = weighted_points(Model((column,), curve.refined(ends[np.isfinite(ends)])))
    within = weights * column.to_user(z[:, 0]) * (curve.cumulative[-1] - curve.cumulative[0])
    below = np.cumulative_sum(within, include_initial=True)[z[:, 0].searchsorted(ends)]
    with np.errstate(invalid="ignore"):
        return below + np.where(limits == np.inf, 0, limits * curve.sf(ends))


def rate_of(period: Any, per: Any) -> Array:
    """Events for each row."""
    rows = as_numbers(period, "the return periods") * as_numbers(per, "`per`")
    if (rows <= 1).any() or np.any(as_numbers(per, "`per`") <= 0):
        raise DataError(
            f"A return period must span more than one row, and period × per is {np.nanmin(rows):g}. "
            "Give `per` as the number of rows in the period's unit, such as 8766 hours in a year."
        )
    return 1 / rows
