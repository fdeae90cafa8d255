"""The mass of a box."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.table import column_index
from entropdf.density.integration import mass_of
from entropdf.density.model import Model
from entropdf.errors import DataError

STANDARD_ERRORS = 3.5


@dataclass(frozen=True)
class Probability:
    """`error` bounds the numerical error, about 99 times in 100. It is not the uncertainty of the fit."""

    value: float
    error: float

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{self.value:.6g} ± {self.error:.1g}"


def probability(model: Model, lower: Any, upper: Any) -> Probability:
    masses = [_mass(model, box) for box in boxes_of(model, lower, upper)]
    return Probability(
        min(math.fsum(mass.value for mass in masses), 1.0), math.fsum(mass.error for mass in masses)
    )


def boxes_of(model: Model, lower: Any, upper: Any) -> Array:
    """What the user's box covers in model coordinates, `(boxes, dim, 2)`."""
    lows, highs = _ends(model, lower, -np.inf), _ends(model, upper, np.inf)
    pieces = [_pieces(*ends) for ends in zip(model.columns, lows, highs, strict=True)]
    return np.array(list(product(*pieces)))


def _ends(model: Model, given: Any, default: float) -> Array:
    ends = np.full(model.dim, default)
    if isinstance(given, Mapping):
        pairs = [(column_index(model.names, key), value) for key, value in given.items()]
    elif np.ndim(given) == 0:
        pairs = [(j, given) for j in range(model.dim)]
    elif np.shape(given) == (model.dim,):
        pairs = list(enumerate(given))
    else:
        raise DataError(f"Give each end of the box as {model.dim} values, or as a dict of some columns.")
    for j, value in pairs:
        column = model.columns[j]
        ends[j] = default if value is None else column.numbers(value, "the box")
        if isinstance(value, str) and ends[j] < 0:
            raise DataError(f"{column.name!r} can't be {value!r}: {column.range_text()}.")
    if np.isnan(ends).any():
        raise DataError("An end of the box is NaN. Use None or an infinity for no limit.")
    return ends


def _pieces(column: Column, low: float, high: float) -> list[tuple[float, float]]:
    """The stretches of the model's coordinate that a side covers: two where it crosses a periodic seam."""
    spans = [(low, high)]
    if column.periodic and np.isfinite([low, high]).all():
        period = column.high - column.low
        start = float(column.wrap(np.array(low)))
        end = start + (min(high - low, period) if high >= low else (high - low) % period)
        spans = [(start, end), (column.low, end - period)]
    elif low > high:
        raise DataError(f"For {column.name!r} the box runs from {low:g} down to {high:g}. Swap its ends.")
    starts, ends = np.array(spans).T
    starts, ends = (
        column.to_model(starts, "left").clip(*column.support),
        column.to_model(ends).clip(*column.support),
    )
    return [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]


def _mass(model: Model, box: Array) -> Probability:
    if (box == model._box).all():
        return Probability(1.0, 0.0)
    part = model.law.within(box, mass_of)
    value = float(np.exp(part.log_mass))
    if model.dim == 1:
        return Probability(value, value * part.error)
    weighed = Probability(value, value * (STANDARD_ERRORS * part.error + 1e-4))
    # Counting is crude but misses nothing, so it also checks the importance sampler.
    rough = _counted(model._few_draws, box)
    if _agree(weighed, rough) and weighed.error < rough.error / 3:  # all the draws would do no better
        return weighed
    counted = _counted(model._draws, box)
    return weighed if _agree(weighed, counted) and weighed.error < counted.error else counted


def _agree(weighed: Probability, counted: Probability) -> bool:
    return abs(weighed.value - counted.value) < weighed.error + 1.5 * counted.error


def _counted(draws: Array, box: Array) -> Probability:
    inside = np.asarray(((draws >= box[:, 0]) & (draws <= box[:, 1])).all(1))
    share = (inside.sum() + 1) / (len(inside) + 2)
    return Probability(float(inside.mean()), STANDARD_ERRORS * math.sqrt(share * (1 - share) / len(inside)))
