"""Combine several models of the same rows by their held-out likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, in_blocks, logsumexp, softmax
from entropdf.methods.auto.joint_constants import BLENDING
from entropdf.methods.base import Fit
from entropdf.models.compound import Stack
from entropdf.models.law import Law
from entropdf.training.validation import stacking_weights


@dataclass(frozen=True)
class Candidate:
    name: str
    held_out: Array  # each row's log-density had it been left out; NaN where that is unknown
    parameters: float
    build: Callable[[], Law]
    price: float = 0.0  # nats: how much better it must do than a simpler model
    normaliser_error: float = 0.0

    @classmethod
    def tested(
        cls, name: str, law: Law, parameters: float, tests: Array, price: float, error: float = 0.0
    ) -> "Candidate":
        return cls(name, in_blocks(law.logpdf, tests), parameters, lambda: law, price, error)


def blend(candidates: list[Candidate], weights: Array) -> Fit:
    """Stacking, drawn towards the single best model.

    Plain stacking spreads its weight over models that differ only by noise, which loses accuracy and
    slows every query.
    """
    held_out = np.array([candidate.held_out for candidate in candidates])
    tested = ~np.isnan(held_out).any(0)
    size, held_out, weights = weights.sum(), held_out[:, tested], weights[tested]
    held_out = np.maximum(held_out, logsumexp(held_out) - np.log(len(candidates)) - 4)
    held_out -= np.array([[candidate.price / size] for candidate in candidates])
    prior = softmax(held_out @ weights / (BLENDING.temperature * (weights.sum() / 200) ** 0.3))
    shares = stacking_weights(held_out, weights, BLENDING.pull * weights.sum() * prior)
    order = [
        index
        for index in np.argsort(-shares)[: BLENDING.members]
        if shares[index] >= min(BLENDING.least_share, shares.max() / 2)
    ]
    kept, shares = [candidates[index] for index in order], shares[order] / shares[order].sum()
    summary = kept[0].name
    if len(kept) > 1:
        summary = "a blend of " + ", ".join(
            f"{one.name} ({share:.0%})" for one, share in zip(kept, shares, strict=True)
        )
    error = float(shares @ [candidate.normaliser_error for candidate in kept])
    law = Stack.of(shares, [candidate.build() for candidate in kept])
    return Fit(law, summary, round(sum(candidate.parameters for candidate in kept)), error)
