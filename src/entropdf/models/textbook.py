"""Textbook families, by SciPy's formulas and with its parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy import stats

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.models.curve import Curve
from entropdf.models.tabulate import tabulate
from entropdf.record import Record

# SciPy's name for each, and the power of the spread of log x that a shape goes with, if x must be positive.
FAMILIES: dict[str, tuple[str, int | None]] = {
    "weibull": ("weibull_min", -1),
    "lognormal": ("lognorm", 1),
    "gamma": ("gamma", -2),
    "loglogistic": ("fisk", -1),
    "exponential": ("expon", 0),
    "normal": ("norm", None),
    "logistic": ("logistic", None),
    "gumbel": ("gumbel_r", None),
    "gumbel-min": ("gumbel_l", None),
    "gev": ("genextreme", None),
}


def distribution(name: str) -> Any:
    return getattr(stats, FAMILIES[name][0])


def parameter_names(name: str) -> list[str]:
    return [*filter(None, [distribution(name).shapes]), "loc", "scale"]


def tabulated(name: str, parameters: Array, column: Column, tolerance: float = 1e-5) -> Curve:
    """In the column's coordinate, and cut to its bounds."""
    law = distribution(name)
    low, high = np.clip(law.support(*parameters), column.low, column.high)
    with np.errstate(all="ignore"):
        seeds = np.r_[law.ppf(np.linspace(0.01, 0.99, 50), *parameters), np.linspace(*column.seen, 5)]
    support = column.to_model(np.array([low, high]))
    return tabulate(
        lambda z: law.logpdf(column.origin + column.scale * z, *parameters),
        column.to_model(seeds),
        (support[0], support[1]),
        tolerance,
    )[0]


@dataclass(frozen=True, eq=False)
class Posterior(Record, saved="posterior: family draws"):
    family: str
    draws: Array  # (draws, parameters), in random order
