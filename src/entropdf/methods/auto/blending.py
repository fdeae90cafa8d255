"""Combine several models of the same rows by their held-out likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, logsumexp, softmax
from entropdf.methods.auto.constants import BLENDING, Blending, Family
from entropdf.methods.base import Fit
from entropdf.models.compound import Stack
from entropdf.models.law import Law
from entropdf.training.validation import stacking_weights

OPTIMISM_ROWS = 3000


@dataclass(frozen=True)
class Candidate:
    name: str
    family: Family
    held_out: Array  # each row's log-density had it been left out; NaN where that is unknown
    build: Callable[[], Law]
    parameters: float
    freedom: float = 1  # the parameters that it pays for
    spread: float = 0.0  # nats a row by which its folds differ, some of which their average wins back
    normaliser_error: float = 0.0

    def expected(self, constants: Blending = BLENDING) -> Array:
        """The held-out log-densities of the model that `build` gives."""
        return self.held_out + constants.averaging.get(self.family, 0) * self.spread

    def price(self, constants: Blending = BLENDING) -> float:
        """In nats: how much better it must do than a simpler model."""
        return constants.prices[self.family] + constants.parameter_price * np.log(max(self.freedom, 1))


def weigh(
    candidates: list[Candidate], weights: Array, constants: Blending = BLENDING
) -> tuple[list[int], Array]:
    """The positions of those worth blending, and their shares: stacking, drawn towards the best few.

    Plain stacking spreads its weight over models that differ only by noise, which loses accuracy and
    slows every query.
    """
    held_out = np.array([candidate.expected(constants) for candidate in candidates])
    tested = ~np.isnan(held_out).any(0)
    scores = np.maximum(held_out[:, tested], held_out[:, tested].max(0) - 4) @ weights[tested]
    # One that is far behind must not cost the others the rows that it left untested.
    behind = np.isnan(held_out).any(1) & (scores < scores.max() - constants.hopeless * weights[tested].sum())
    tested = ~np.isnan(held_out[~behind]).any(0)
    held_out[behind] = -np.inf
    size, held_out, weights = weights.sum(), held_out[:, tested], weights[tested]
    held_out = np.maximum(held_out, logsumexp(held_out) - np.log(len(candidates)) - 4)
    held_out -= np.array([[candidate.price(constants) / size] for candidate in candidates])
    prior = softmax(held_out @ weights / (constants.temperature * (weights.sum() / 200) ** constants.warming))
    shares = stacking_weights(held_out, weights, constants.pull * weights.sum() * prior)
    least = min(constants.least_share, shares.max() / 2)
    order = [int(index) for index in np.argsort(-shares)[: constants.members] if shares[index] >= least]
    shares = shares[order] / shares[order].sum()
    # A chain's held-out figure is an estimate, and on few rows it can hide edges that are too sharp.
    scores, spare = held_out @ weights / weights.sum(), constants.spare_rows / size
    mixtures = [index for index, candidate in enumerate(candidates) if candidate.family == "mixture"]
    if (
        mixtures
        and spare > constants.least_spare
        and all(candidates[k].family in ("chain", "networks") for k in order)
    ):
        best = max(mixtures, key=scores.__getitem__)
        if scores[best] > scores.max() - constants.spare_gap:
            return [*order, best], np.r_[shares, spare] / (1 + spare)
    return order, shares


def blend(candidates: list[Candidate], x: Array, weights: Array) -> Fit:
    order, shares = weigh(candidates, weights)
    kept = [candidates[index] for index in order]
    summary = kept[0].name
    if len(kept) > 1:
        summary = "a blend of " + ", ".join(
            f"{one.name} ({share:.0%})" for one, share in zip(kept, shares, strict=True)
        )
    error = float(shares @ [candidate.normaliser_error for candidate in kept])
    law = Stack.of(shares, [candidate.build() for candidate in kept])
    held_out = logsumexp(np.log(shares)[:, None] + [candidate.expected() for candidate in kept])
    some = np.flatnonzero(np.isfinite(held_out))[:OPTIMISM_ROWS]
    flattered = np.nan_to_num(law.logpdf(x[some]) - held_out[some]).clip(-10, 10)
    optimism = max(float(np.average(flattered, weights=weights[some])), 0)
    return Fit(law, summary, round(sum(one.parameters for one in kept)), error, optimism=optimism)
