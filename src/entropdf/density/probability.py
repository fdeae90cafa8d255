"""The mass of a box."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from entropdf.arrays import LOG_2PI, Array, Generator
from entropdf.data.column import Column
from entropdf.data.table import column_index
from entropdf.density.density import Density
from entropdf.errors import DataError
from entropdf.models.chain import Chain
from entropdf.models.compound import Stack, Warped, to_scores
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.opened import into_box, out_of_box
from entropdf.models.student_mixture import StudentMixture
from entropdf.training.importance import LogFunction, adapt, integrate, proposal_for

STANDARD_ERRORS = 3.5
TOLERANCE = 0.003
FEW_COLUMNS = 4  # up to here, a blend is integrated whole
STARTING_DRAWS = 2**15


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
    return Probability(
        min(math.fsum(mass.value for mass in masses), 1.0), math.fsum(mass.error for mass in masses)
    )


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
        column = density.columns[j]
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


def _mass(density: Density, box: Array) -> Probability:
    law, support = density.law, np.array([column.support for column in density.columns])
    if isinstance(law, Curve):
        below, above = law.cdf(box[0]), law.sf(box[0])
        value, size = (
            (below[1] - below[0], below[1]) if below[1] < above[0] else (above[0] - above[1], above[0])
        )
        return Probability(float(max(value, 0)), float(size * 1e-12))
    if (box == support).all():
        return Probability(1.0, 0.0)
    draws = density._draws
    inside = ((draws >= box[:, 0]) & (draws <= box[:, 1])).all(1)
    share = (inside.sum() + 1) / (len(draws) + 2)
    counted = Probability(
        float(inside.mean()), STANDARD_ERRORS * float(np.sqrt(share * (1 - share) / len(draws)))
    )
    weighed = _weighed(law, box, support, np.random.default_rng(0))
    # Counting is crude but misses nothing, so it also checks the importance sampler.
    agree = abs(weighed.value - counted.value) < weighed.error + 1.5 * counted.error
    return weighed if agree and weighed.error < counted.error else counted


def _weighed(law: Law, box: Array, support: Array, rng: Generator) -> Probability:
    """By importance sampling, in as few dimensions as the law's structure allows."""
    limited = np.flatnonzero((box != support).any(1)).tolist()
    if smaller := law.marginal(limited):
        law, box = smaller, box[limited]
    elif law.dim > FEW_COLUMNS and isinstance(law, Stack):
        masses = [_weighed(member, box, support, rng) for member in law.members]
        values, errors = np.array([(mass.value, mass.error) for mass in masses]).T * law.weights
        return Probability(float(values.sum()), float(np.hypot.reduce(errors)))
    elif law.dim > FEW_COLUMNS and isinstance(law, Warped):
        open_ends = np.array([[-np.inf, np.inf]] * law.dim)
        scores = to_scores(law.margins, np.where(box == support, 0, box).T)[0].T
        return _weighed(law.inner, np.where(box == support, open_ends, scores), open_ends, rng)
    elif law.dim > FEW_COLUMNS and isinstance(law, Chain) and law.order:
        return _along_chain(law, box, limited, rng)

    def log_integrand(y: Array) -> Array:
        x, log_volume = into_box(y, box)
        return law.logpdf(x) + log_volume

    return _integral(log_integrand, out_of_box(_nearest(law, box, rng), box), rng)


def _nearest(law: Law, box: Array, rng: Generator) -> Array:
    draws = law.sample(STARTING_DRAWS, rng)
    misses = (np.maximum(box[:, 0] - draws, 0) ** 2 + np.maximum(draws - box[:, 1], 0) ** 2).sum(1)
    return draws[
        np.argsort(misses, kind="stable")[: np.clip((misses == 0).sum(), min(100 * law.dim, 1000), 8000)]
    ]


def _along_chain(chain: Chain, box: Array, limited: list[int], rng: Generator) -> Probability:
    """Links after the last limited one drop out, and the unlimited ones are standard normal."""
    assert chain.order
    links = list(map(chain.order.index, limited))
    free = [link for link in range(max(links)) if link not in links]

    def log_integrand(y: Array) -> Array:
        x, log_volume = into_box(y[:, links], box[limited])
        log_density = chain.generate(y, dict(zip(links, x.T, strict=True)))[1]
        return log_density + log_volume - 0.5 * (y[:, free] ** 2 + LOG_2PI).sum(1)

    nearest = _nearest(chain, box, rng)
    starts = (chain.to_normal(nearest) @ chain.frame.T)[:, : max(links) + 1]
    starts[:, links] = out_of_box(nearest[:, limited], box[limited])
    return _integral(log_integrand, starts, rng)


def _integral(log_integrand: LogFunction, starts: Array, rng: Generator) -> Probability:
    start = proposal_for(starts, np.ones(len(starts)), 4, rng)
    # A rare box can be reached in more than one way. Searching again from afar finds the others.
    wide = replace(
        start,
        shapes=(1 + 6 / start.dim) * start.shapes + 2 * np.eye(start.dim) / start.dim,
        dof=start.dof / 2,
    )
    proposals = [adapt(log_integrand, start, rng), adapt(log_integrand, wide, rng), wide]
    integral = integrate(log_integrand, StudentMixture.joined([0.65, 0.3, 0.05], proposals), TOLERANCE, rng)
    value = float(np.exp(integral.log_value))
    return Probability(value, value * (STANDARD_ERRORS * integral.relative_error + 1e-4))
