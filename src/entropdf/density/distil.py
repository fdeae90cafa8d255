"""Fit a chain, in a given order, to draws from a density."""

from dataclasses import replace

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks
from entropdf.data.observations import Observations
from entropdf.density.density import Density
from entropdf.methods.auto.chains import fit_chain, fit_margin
from entropdf.methods.auto.opening import Opening
from entropdf.methods.auto.ordering import best_order
from entropdf.models.compound import Warped, to_scores
from entropdf.models.law import Law
from entropdf.parallel import one_blas_thread
from entropdf.progress import progress

CLOSE_ENOUGH = 3e-4


def squared_hellinger(first: Law, second: Law, first_draws: Array, rng: Generator) -> float:
    """Estimated from draws of both, which keeps every term between 0 and 1."""
    draws = np.concatenate([first_draws, second.sample(len(first_draws), rng)])
    halves = np.abs(in_blocks(first.logpdf, draws) - in_blocks(second.logpdf, draws)) / 2
    return float(np.mean(1 - 1 / np.cosh(np.minimum(np.nan_to_num(halves, nan=50), 50))))


def easiest_order(density: Density) -> list[int]:
    x, rng = density._draws[:4000], np.random.default_rng(0)
    margins = tuple(fit_margin(column, np.ones(len(x)), "fast", rng).curve for column in x.T)
    return best_order(x, *to_scores(margins, x), rng)[0]


def distil(density: Density, order: list[int]) -> tuple[Law, float]:
    """The chain, and its squared Hellinger distance from the density."""
    rng, tests, draws = np.random.default_rng(0), density._draws[:4096], density._draws[4096:]
    columns = [replace(column, periodic=False) for column in density.columns]  # the map cuts the circle open
    data = Observations.of_points(columns, draws, np.ones(len(draws)))
    with one_blas_thread(), progress("Building the map", 3) as advance, np.errstate(over="ignore"):
        opening = Opening.of(data, "normal", rng)
        x = opening.rows(data, rng)
        some, ones = x[: int(40_000 * np.sqrt(2 / density.dim))], np.ones(len(x))
        margins = [fit_margin(x[:, j], ones, "normal" if density.dim <= 12 else "fast", rng) for j in order]
        margins = [replace(margin, parameters=margin.parameters * len(some) / len(x)) for margin in margins]
        advance()
        fit = fit_chain(some, ones[: len(some)], np.eye(density.dim)[order], margins, 8, "fast", rng)
        options = [Warped.around(opening.margins, fit.chain)]
        distances = [squared_hellinger(density.law, options[0], tests, rng)]
        advance()
        if distances[0] > CLOSE_ENOUGH:
            from entropdf.methods.auto.chain_networks import add_networks

            refined = add_networks(replace(fit, held_out=np.zeros(len(x))), x, ones, 2, 100, rng)
            options.append(Warped.around(opening.margins, refined.chain))
            distances.append(squared_hellinger(density.law, options[1], tests, rng))
    return options[int(np.argmin(distances))], min(distances)
