"""Fit the links of a chain by regression, each with a one-dimensional fit for its residuals."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column
from entropdf.data.observations import Observations
from entropdf.methods.auto.ordering import entropy
from entropdf.methods.auto.univariate import fit_univariate
from entropdf.methods.base import Effort
from entropdf.models.additive import Additive
from entropdf.models.chain import Chain, Link
from entropdf.models.curve import Curve
from entropdf.training.regression import Design, regress

TRIAL_ROWS = 2000
Target = tuple[Curve | None, Array, Array]  # a warp, the column under it, and the log of its derivative


@dataclass(frozen=True)
class Margin:
    curve: Curve
    parameters: float


@dataclass(frozen=True)
class ChainFit:
    chain: Chain
    held_out: Array  # an estimate of each row's log-density had it been left out
    parameters: float


def fit_margin(values: Array, weights: Array, effort: Effort, rng: Generator) -> Margin:
    fit = fit_univariate(Observations.of_points([Column("a column")], values[:, None], weights), effort, rng)
    assert isinstance(fit.law, Curve)
    return Margin(fit.law, fit.parameters)


def _promising(trial: Design, targets: list[Target], weights: Array, j: int, rounds: int) -> list[Target]:
    """The targets that a trial on the first rows can't rule out."""
    qualities, some = [], slice(TRIAL_ROWS)
    for _, y, log_slopes in targets:
        fit = regress(trial, y[some], weights[some], list(range(j)), min(rounds, 4))
        qualities.append(
            np.mean(log_slopes[some] - fit.log_scales) - entropy(fit.residuals) - fit.optimism / TRIAL_ROWS
        )
    return [
        target
        for target, quality in zip(targets, qualities, strict=True)
        if quality > max(qualities) - (0.02 if j < 4 else 1e-9)
    ]


def fit_chain(
    x: Array,
    weights: Array,
    frame: Array,
    margins: list[Margin] | None,
    rounds: int,
    effort: Effort,
    rng: Generator,
) -> ChainFit:
    """`margins`, in the frame's order, let a link model its column's normal scores instead."""
    z, size = x @ frame.T, weights.sum()
    design, trial = Design(z), Design(z[:TRIAL_ROWS]) if len(z) > 2 * TRIAL_ROWS else None
    nothing = Additive(design.inputs, 0.0, np.zeros(z.shape[1]))
    links, held_out, parameters = [], np.full(len(x), np.linalg.slogdet(frame)[1]), 0.0
    for j in range(z.shape[1]):
        margin = margins[j] if margins else fit_margin(z[:, j], weights, effort, rng) if j == 0 else None
        options = []
        if margin:
            alone = margin.curve.log_density(z[:, j]) - margin.parameters / size
            options.append((Link(None, nothing, nothing, margin.curve), alone, margin.parameters))
        targets: list[Target] = [(None, z[:, j], np.zeros(len(z)))] if j else []
        if margin and j:
            scores, log_slopes = margin.curve.normal_scores(z[:, j])
            if log_slopes.std() > 0.03:
                targets.append((margin.curve, scores, log_slopes - max(margin.parameters - 2, 0) / size / 2))
        if len(targets) > 1 and trial:
            targets = _promising(trial, targets, weights, j, rounds)
        fits = [regress(design, y, weights, list(range(j)), rounds) for _, y, _ in targets]
        bases = [
            slopes - fit.log_scales - fit.optimism / size
            for (_, _, slopes), fit in zip(targets, fits, strict=True)
        ]
        rough = [
            base @ weights / size - entropy(fit.residuals) for base, fit in zip(bases, fits, strict=True)
        ]
        for (warp, _, _), fit, base, quality in zip(targets, fits, bases, rough, strict=True):
            if quality > max(rough) - 3 / size and (fit.freedom > 0.3 or not margin):
                residual = fit_margin(fit.residuals, weights, effort, rng)
                tested = base + residual.curve.log_density(fit.residuals) - (residual.parameters - 1) / size
                link = Link(warp, fit.location, fit.log_scale, residual.curve)
                options.append((link, tested, fit.freedom + residual.parameters))
        link, tested, count = max(options, key=lambda option: option[1] @ weights)
        links.append(link)
        held_out += tested
        parameters += count
    return ChainFit(Chain(frame, design.inputs, tuple(links)), held_out, parameters)
