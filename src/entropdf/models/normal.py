"""The standard normal law on intervals, accurate far into either tail."""

from typing import Any

import numpy as np
from scipy import special

from entropdf.arrays import LOG_2PI, Array
from entropdf.dual import namespace, specials


def log_density(u: Any) -> Any:
    return -0.5 * (u * u + LOG_2PI)


def _leftwards(lower: Array, upper: Array) -> tuple[Array, Array, Array]:
    """The sign that mirrors an interval to the left of 0, and the log-cdf at its near and its far end."""
    xp = namespace(lower)
    sign = xp.where(lower > -upper, -1, 1)
    ends = sign * lower, sign * upper
    return sign, specials(xp).log_ndtr(xp.maximum(*ends)), specials(xp).log_ndtr(xp.minimum(*ends))


@np.errstate(divide="ignore", invalid="ignore")
def log_mass(lower: Array, upper: Array) -> Array:
    xp = namespace(lower)
    _, near, far = _leftwards(lower, upper)
    return near + xp.log(-xp.expm1(xp.fmin(far - near, 0)))


@np.errstate(divide="ignore", invalid="ignore")
def quantile_within(lower: Array, upper: Array, share: Array) -> Array:
    """The value that has `share` of the interval's mass below it."""
    sign, near, far = _leftwards(lower, upper)
    beyond = np.where(sign > 0, 1 - share, share)
    return np.clip(
        sign * special.ndtri_exp(near + np.log1p(beyond * np.expm1(np.fmin(far - near, 0)))), lower, upper
    )
