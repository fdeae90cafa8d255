"""Stochastic EM over the whole race: fit the completed rows, and draw their unknown cells again."""

from dataclasses import replace

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks
from entropdf.data.observations import Observations
from entropdf.methods.auto.blending import blend
from entropdf.methods.auto.constants import JOINT_PLANS
from entropdf.methods.auto.coordinates import Coordinates
from entropdf.methods.auto.fences import Tails
from entropdf.methods.auto.margins import Margin
from entropdf.methods.auto.race import Race
from entropdf.methods.base import Effort
from entropdf.models.curve import Curve

ROUNDS = 4
FEW = 0.05  # where a smaller share of the rows has an unknown cell, the mixture's values do
SETTLED = 0.03  # nats a row by which new values may be likelier than the old ones
CONTRADICTION = 5.0, 0.002  # nats, and nats a row, beyond those that a curve's parameters gain by chance


def completed(
    coordinates: Coordinates, data: Observations, effort: Effort, rng: Generator
) -> tuple[Coordinates, Array]:
    """Complete rows for `fair` data in random order, and the columns' laws as those rows leave them."""
    x, plan = coordinates.rows(data, rng), JOINT_PLANS["fast"]
    if (~data.exact).any(1).mean() < FEW:
        return coordinates, x
    some, alone = np.sort(rng.permutation(len(x))[: plan.rows]), coordinates
    for _ in range(ROUNDS):
        coordinates = _mended(alone, data, x, "fast", rng)
        race = Race(x[some], data.weights[some], coordinates.margins, plan, rng, lambda: None)
        law, old = blend(race.candidates, race.x, race.weights).law, x
        x = coordinates.redrawn(data, x, law, rng)
        gains = in_blocks(law.logpdf, x[some]) - in_blocks(law.logpdf, old[some])
        if np.nan_to_num(gains).clip(-10, 10).mean() < SETTLED:
            break
    return _mended(alone, data, x, effort, rng), x


def _mended(
    coordinates: Coordinates, data: Observations, x: Array, effort: Effort, rng: Generator
) -> Coordinates:
    """A column's own fit is biased where the other columns decided which of its values were seen.

    The values that were seen then contradict a fit to the completed ones, which takes its place.
    """
    margins, tails = list(coordinates.margins), list(coordinates.tails)
    for j, exact in enumerate(data.exact.T):
        if not (own := margins[j].data) or (exact.all() and own.windows is None):
            continue
        values = np.where(exact, data.lower[:, j], own.columns[0].snapped(x[:, j]))[:, None]
        worth = (data.weights @ exact) ** 2 / data.size  # the others add no evidence, but doubt
        weights = data.weights * (max(worth, min(own.size, 10)) / data.size)
        whole = Observations(own.columns, values, values, data.blur[:, [j]], weights, own.fences)
        other = Margin.of(replace(whole, weights=data.weights), effort, rng)
        loss = _log_likelihood(margins[j].curve, own) - _log_likelihood(other.curve, own)
        if loss > 1.5 * margins[j].parameters + np.dot(CONTRADICTION, [1, own.size]):
            margins[j], tails[j] = replace(other, data=whole), Tails.of(other.curve, whole, tails[j].bounds)
    return replace(coordinates, margins=margins, tails=tails)


def _log_likelihood(curve: Curve, data: Observations) -> float:
    lower, upper = (ends[:, 0] for ends in data.intervals())
    heights = np.where(
        lower < upper, curve.log_mass(lower, upper), curve.log_density(curve.off_bounds(lower))
    )
    if data.windows is not None:
        heights = heights.clip(-50) - curve.log_mass(*data.windows[..., 0].T).clip(-50)
    return float(data.weights @ heights.clip(-50))
