"""A law with a Rosenblatt map in a given order: the model's own, or a chain that is fitted to its draws."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks
from entropdf.data.observations import Observations
from entropdf.data.table import ColumnKey
from entropdf.density.model import Model
from entropdf.errors import DataError
from entropdf.methods.auto.chains import chain_orders, fit_chain
from entropdf.methods.auto.constants import JOINT_PLANS
from entropdf.methods.auto.coordinates import Coordinates
from entropdf.models.law import Law
from entropdf.parallel import one_blas_thread
from entropdf.progress import progress
lazy from entropdf.methods.auto.link_networks import add_networks

CLOSE_ENOUGH = 3e-4


def squared_hellinger(first: Law, second: Law, first_draws: Array, rng: Generator) -> float:
    """Estimated from draws of both, which keeps every term between 0 and 1."""
    draws = np.concatenate([first_draws, second.sample(len(first_draws), rng)])
    halves = np.abs(in_blocks(first.logpdf, draws) - in_blocks(second.logpdf, draws)) / 2
    return float(np.mean(1 - 1 / np.cosh(np.minimum(np.nan_to_num(halves, nan=50), 50))))


def with_map(model: Model, keys: Sequence[ColumnKey] | None) -> tuple[Law, float]:
    """The law, and its squared Hellinger distance from the model's. `keys` may be "best"."""
    best = isinstance(keys, str) and keys == "best"
    order = list(range(model.dim)) if best or keys is None else model._positions(keys)
    if len(order) < model.dim:
        raise DataError(f"The order must name every column once: {', '.join(model.names)}.")
    if model.law.order == order or (best and model.law.order):
        return model.law, 0.0
    rng, tests, draws = np.random.default_rng(0), model._draws[:4096], model._draws[4096:]
    columns = [replace(column, periodic=False) for column in model.columns]  # the map cuts the circle open
    data, plan = Observations.of_points(columns, draws, np.ones(len(draws))), JOINT_PLANS["normal"]
    with one_blas_thread(), progress("Building the map", 3) as advance, np.errstate(over="ignore"):
        coordinates = Coordinates.of(data, "normal" if model.dim <= 12 else "fast", rng)
        x = coordinates.rows(data, rng)
        some, ones = x[: int(40_000 * np.sqrt(2 / model.dim))], np.ones(len(x))
        order = chain_orders(x, coordinates.margins, rng)[0][0] if best else order
        advance()
        margins = [
            replace(one, parameters=one.parameters * len(some) / len(x)) for one in coordinates.margins
        ]
        fit = fit_chain(some, ones[: len(some)], order, margins, plan.groups, "fast", rng)
        options = [coordinates.close(fit.chain, rng)]
        distances = [squared_hellinger(model.law, options[0], tests, rng)]
        advance()
        if distances[0] > CLOSE_ENOUGH:
            refined = add_networks(replace(fit, held_out=np.zeros(len(x))), x, ones, plan, rng)
            options.append(coordinates.close(refined.chain, rng))
            distances.append(squared_hellinger(model.law, options[1], tests, rng))
    return options[int(np.argmin(distances))], min(distances)
