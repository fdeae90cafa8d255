"""The mass of a box."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column
from entropdf.data.inputs import as_numbers
from entropdf.data.table import column_index
from entropdf.density.density import Density
from entropdf.errors import DataError
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.opened import into_box, out_of_box
from entropdf.models.student_mixture import StudentMixture
from entropdf.training.importance import adapt, integrate, proposal_for

STANDARD_ERRORS = 3.5
TOLERANCE = 0.002


@dataclass(frozen=True)
class Probability:
    """`error` bounds the numerical error, about 99 times in 100. It is not the uncertainty of the fit."""

    value: float
    error: float

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{self.value:.6g} ± {self.error:.1g}"


def probability(density: Density, lower: Any, upper: Any) -> Probability:
    lows, highs = _ends(density, lower, -np.inf), _ends(density, upper, np.inf)
    pieces = [_pieces(*ends) for ends in zip(density.columns, lows, highs, strict=True)]
    masses = [_mass(density, np.array(box)) for box in product(*pieces)]
    return Probability(min(sum(mass.value for mass in masses), 1.0), sum(mass.error for mass in masses))


def _ends(density: Density, given: Any, default: float) -> Array:
    ends = np.full(density.dim, default)
    if isinstance(given, Mapping):
        pairs = [(column_index(density.names, key), value) for key, value in given.items()]
    elif np.ndim(given) == 0:
        pairs = [(j, given) for j in range(density.dim)]
    elif np.shape(given) == (density.dim,):
        pairs = list(enumerate(given))
    else:
        raise DataError(f"Give each end of the box as {density.dim} values, or as a dict of some columns.")
    for j, value in pairs:
        ends[j] = default if value is None else as_numbers(value, "the box")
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


def _mass(density: Density, box: Array) -> Probability:
    law, support = density.law, np.array([column.support for column in density.columns])
    if isinstance(law, Curve):
        below, above = law.cdf(box[0]), law.sf(box[0])
        value, size = (
            (below[1] - below[0], below[1]) if below[1] < above[0] else (above[0] - above[1], above[0])
        )
        return Probability(float(max(value, 0)), float(size * 1e-12))
    limited = np.flatnonzero((box != support).any(1)).tolist()
    if not limited:
        return Probability(1.0, 0.0)
    draws = density._draws
    inside = ((draws >= box[:, 0]) & (draws <= box[:, 1])).all(1)
    share = (inside.sum() + 1) / (len(draws) + 2)
    counted = Probability(
        float(inside.mean()), STANDARD_ERRORS * float(np.sqrt(share * (1 - share) / len(draws)))
    )
    if smaller := law.marginal(limited):
        law, box, draws = smaller, box[limited], draws[:, limited]
    weighed = _by_importance(law, box, draws, np.random.default_rng(0))
    # Counting is crude but misses nothing, so it also checks the importance sampler.
    agree = abs(weighed.value - counted.value) < weighed.error + 1.5 * counted.error
    return weighed if agree and weighed.error < counted.error else counted


def _by_importance(law: Law, box: Array, draws: Array, rng: Generator) -> Probability:
    def log_integrand(y: Array) -> Array:
        x, log_volume = into_box(y, box)
        return law.logpdf(x) + log_volume

    misses = (np.maximum(box[:, 0] - draws, 0) ** 2 + np.maximum(draws - box[:, 1], 0) ** 2).sum(1)
    nearest = draws[
        np.argsort(misses, kind="stable")[: int(np.clip((misses == 0).sum(), 100 * law.dim, 8000))]
    ]
    start = proposal_for(out_of_box(nearest, box), np.ones(len(nearest)), 4, rng)
    proposal = adapt(log_integrand, start, rng)
    # A rare box can be reached in more than one way. Searching again from afar finds the others.
    wide = StudentMixture(start.weights, start.means, 4 * start.shapes + np.eye(law.dim), start.dof / 2)
    proposal = StudentMixture.joined([0.65, 0.3, 0.05], [proposal, adapt(log_integrand, wide, rng), wide])
    integral = integrate(log_integrand, proposal, TOLERANCE, rng)
    value = float(np.exp(integral.log_value))
    return Probability(value, value * (STANDARD_ERRORS * integral.relative_error + 1e-4))
