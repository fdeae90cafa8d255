"""Combine several models of the same rows by their held-out likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, in_blocks, logsumexp, softmax
from entropdf.methods.base import Fit
from entropdf.models.compound import Stack
from entropdf.models.law import Law
from entropdf.training.validation import stacking_weights

LEAST_SHARE = 0.1
MAX_MEMBERS = 4


@dataclass(frozen=True)
class Entrant:
    name: str
    held_out: Array  # each row's log-density had it been left out; NaN where that is unknown
    parameters: float
    build: Callable[[], Law]
    price: float = 0.0  # nats: how much better it must do than a simpler model
    normaliser_error: float = 0.0

    @classmethod
    def tested(
        cls, name: str, law: Law, parameters: float, tests: Array, price: float, error: float = 0.0
    ) -> "Entrant":
        return cls(name, in_blocks(law.logpdf, tests), parameters, lambda: law, price, error)


def blend(entrants: list[Entrant], weights: Array) -> Fit:
    """Stacking, drawn towards the single best model.

    Plain stacking spreads its weight over models that differ only by noise, which loses accuracy and
    slows every query.
    """
    held_out = np.array([entrant.held_out for entrant in entrants])
    tested = ~np.isnan(held_out).any(0)
    size, held_out, weights = weights.sum(), held_out[:, tested], weights[tested]
    held_out = np.maximum(held_out, logsumexp(held_out) - np.log(len(entrants)) - 4)
    held_out -= np.array([[entrant.price / size] for entrant in entrants])
    prior = softmax(held_out @ weights / (5 * (weights.sum() / 200) ** 0.3))
    shares = stacking_weights(held_out, weights, 0.05 * weights.sum() * prior)
    order = [
        index
        for index in np.argsort(-shares)[:MAX_MEMBERS]
        if shares[index] >= min(LEAST_SHARE, shares.max() / 2)
    ]
    kept, shares = [entrants[index] for index in order], shares[order] / shares[order].sum()
    summary = kept[0].name
    if len(kept) > 1:
        summary = "a blend of " + ", ".join(
            f"{one.name} ({share:.0%})" for one, share in zip(kept, shares, strict=True)
        )
    error = float(shares @ [entrant.normaliser_error for entrant in kept])
    law = Stack.of(shares, [entrant.build() for entrant in kept])
    return Fit(law, summary, round(sum(entrant.parameters for entrant in kept)), error)
