"""Fit the modelled columns one after another, each given the context and those before it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from entropdf.arrays import Array, Generator, shuffled
from entropdf.data.observations import Observations
from entropdf.methods.auto.margins import Margin
from entropdf.methods.base import Effort
from entropdf.methods.given.stages import StageFit, fit_stage, responses_of
from entropdf.models.stage import Stage
from entropdf.parallel import one_blas_thread
from entropdf.training.location_scale import Responses

HELD_CELLS, HELD_ROWS = 1_000_000, 100_000  # that are fitted, or learned from, at once
ROUNDS, PROPOSALS = 3, 24  # of stochastic EM, and for each unknown cell in each
SORTED_ROWS = 2000  # so few are sorted first, so that their order does not change the fit
FEW_UNKNOWN = 0.03
LEAST_CHANCE = 0.05  # of being seen


def values_of(data: Observations) -> Array:
    """The user's values: a censored one's limit, NaN for a missing one."""
    x = np.empty(data.lower.shape)
    for j, column in enumerate(data.columns):
        lower, upper = data.lower[:, j], data.upper[:, j]
        z = Responses(lower, upper, data.weights).located
        x[:, j] = np.where(np.isinf(lower) & np.isinf(upper), np.nan, column.to_user(z))
    return x


def completed(stages: Sequence[Stage], data: Observations, x: Array, proposals: int, rng: Generator) -> Array:
    """The rows, with the unknown cells that later stages read drawn given all the rest of their row."""
    targets = [stage.target for stage in stages]
    rows = np.flatnonzero(~data.exact[:, targets[: -1 if proposals > 1 else None]].all(1))
    if not len(rows):
        return x
    some, x, best = data.rows(rows), x.copy(), np.full(len(rows), -np.inf)
    responses = [responses_of(some, j) for j in targets]
    for _ in range(proposals):
        trial, odds = x[rows], rng.gumbel(size=len(rows))
        for stage, own in zip(stages, responses, strict=True):
            laws, unknown = stage.at(trial), np.flatnonzero(~some.exact[:, stage.target])
            odds += laws.log_likelihood(own.lower, own.upper).clip(-1e6)
            if len(unknown):
                z = laws.take(unknown).draw_within(own.lower[unknown], own.upper[unknown], rng)
                trial[unknown, stage.target] = data.columns[stage.target].to_user(z)
        x[rows[odds > best]], best = trial[odds > best], np.maximum(odds, best)
    return x


def _order(data: Observations) -> list[int]:
    """Truncated columns lead, and the least known come last, where no stage reads them."""

    def place(j: int) -> tuple[bool, float, bool]:
        is_whole = data.windows is None or np.isinf(data.windows[..., j]).all()
        return is_whole, round(np.mean(~data.exact[:, j]), 2), data.columns[j].kind != "category"

    return sorted((j for j in range(data.dim) if j not in data.given), key=place)


def informative(data: Observations, j: int) -> Array:
    return np.isfinite(data.lower[:, j]) | np.isfinite(data.upper[:, j])


def _fit_held(data: Observations, effort: Effort, rng: Generator) -> list[StageFit]:
    order, x = _order(data), values_of(data)
    margins = {j: replace(Margin.of(data.column(j), "fast", rng), data=None) for j in order}
    is_entangled = np.mean(~data.exact[:, order[:-1]].all(1)) > FEW_UNKNOWN or any(
        responses_of(data, j).windows is not None for j in order[1:]
    )
    fits: list[StageFit] = []
    for turn in range(ROUNDS * is_entangled, -1, -1):
        stages, fits = [fit.stage for fit in fits], []
        x = completed(stages, data, x, PROPOSALS, rng) if stages else x
        for k, j in enumerate(order):
            rows, known = responses_of(data, j), informative(data, j)
            if stages[k + 1 :]:
                rows, known = _as_later_stages_see(rows, known, stages[k + 1 :], data, x, j)
            parents = (*data.given, *order[:k])
            own = "fast" if turn else effort
            fits.append(fit_stage(data.columns, j, parents, margins[j], x[known], rows.rows(known), own, rng))
            if not stages and j != order[-1]:
                x = completed([fits[-1].stage], data, x, 1, rng)
    return fits


def _as_later_stages_see(
    rows: Responses, known: Array, later: Sequence[Stage], data: Observations, x: Array, j: int
) -> tuple[Responses, Array]:
    """Later columns tell of a missing cell, and their windows hide some rows more than others."""
    weights, drawn = rows.weights, data.columns[j].box(x[:, j])
    for stage in later:
        if (windows := responses_of(data, stage.target).windows) is not None:
            weights = weights / np.exp(stage.at(x).log_mass(*windows)).clip(LEAST_CHANCE)
    lower, upper = np.where(known, [rows.lower, rows.upper], drawn)
    return Responses(
        lower, upper, weights * (rows.weights[known].sum() / weights.sum()), rows.windows
    ), known | True


def residual_scores(stages: Sequence[Stage], data: Observations, rng: Generator) -> Array:
    """`(4, rows, stages)`: the ends of each value's interval and of its window, as normal scores."""
    x, scores = completed(stages, data, values_of(data), PROPOSALS, rng), []
    for stage in stages:
        laws, own = stage.at(x), responses_of(data, stage.target)
        windows = np.full((2, len(x)), [[-np.inf], [np.inf]]) if own.windows is None else own.windows
        scores.append([laws.to_normal(end) for end in (own.lower, own.upper, *windows)])
    return np.transpose(scores, (1, 2, 0))


def capacity(data: Observations) -> int:
    """How many rows are taken at once."""
    return min(HELD_CELLS // sum(1 + len(column.atoms) // 12 for column in data.columns), HELD_ROWS)


def fit_chain(data: Observations, effort: Effort, rng: Generator) -> tuple[list[StageFit], Array]:
    """The fits to as many rows as are taken at once, and those rows."""
    order, most = shuffled(len(data.weights), data.blocks, rng), capacity(data)
    if data.blocks is None and len(order) <= SORTED_ROWS:
        order = np.lexsort([*data.lower.T, *data.upper.T])[order]
    first = order if len(order) < 1.5 * most else order[:most]
    with one_blas_thread(), np.errstate(all="ignore"):
        return _fit_held(data.rows(first), effort, rng), first
