"""Networks that give a link's score a law of its own at every value of the earlier columns.

A network's outputs are the parameters of a normal mixture, the reference, and then one log-factor for each
piece of a tilt. The formulas here serve NumPy (queries) and JAX (training).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.models import normal
from entropdf.models.network import evaluate
from entropdf.models.score_laws import NormalMixtures, ScoreLaws, TiltedMixtures, pick
from entropdf.record import Record

ACTIVATION = "swish"
PLAIN_SHARE = 0.003  # kept by the standard normal, so that no network can make a value impossible
TINY = 1e-300


def _bounded(values: Any, bound: float) -> Any:
    return bound * values / (bound + abs(values))


def split_outputs(outputs: Any, pieces: int) -> tuple[Any, Any, Any, Any]:
    """Log-weights, means, log-widths and log-factors, each `(members, parts or pieces, n)`."""
    xp, parts, outputs = outputs.__array_namespace__(), (outputs.shape[-1] - pieces) // 3, outputs.mT.copy()
    logits, means, widths = (outputs[..., k * parts : (k + 1) * parts, :] for k in range(3))
    logits = _bounded(logits, 15)
    log_weights = logits - xp.log(xp.sum(xp.exp(logits), axis=-2, keepdims=True)) if parts else logits
    return log_weights, means, _bounded(widths, 8), _bounded(outputs[..., 3 * parts :, :], 20)


def with_plain_part(mixture: Sequence[Any], share: float) -> tuple[Any, Any, Any]:
    log_weights, means, log_widths = mixture
    xp = means.__array_namespace__()
    zeros = xp.zeros((*means.shape[:-2], 1, means.shape[-1]), dtype=means.dtype)
    if not means.shape[-2]:
        return zeros, zeros, zeros
    weights = [log_weights + float(np.log(share)), zeros + float(np.log1p(-share))]
    return tuple(xp.concat(pair, axis=-2) for pair in (weights, [means, zeros], [log_widths, zeros]))


@dataclass(frozen=True, eq=False)
class Head(Record, saved="head: layers share pieces parents"):
    """An average of networks, its members; their layers lead with that axis."""

    layers: tuple[tuple[Array, Array], ...]
    share: float  # of the networks' mixtures; the rest stays standard normal
    pieces: int = 0  # of the tilt
    parents: tuple[int, ...] | None = None  # the earlier links that it reads; None is all of them

    @property
    def members(self) -> int:
        return len(self.layers[0][0])

    @property
    def parameters(self) -> int:
        return sum(weights.size + biases.size for weights, biases in self.layers)

    def member(self, index: int) -> "Head":
        layers = tuple((weights[[index]], biases[[index]]) for weights, biases in self.layers)
        return Head(layers, self.share, self.pieces, self.parents)

    def _outputs(self, inputs: Array) -> tuple[Array, Array, Array, Array]:
        return split_outputs(evaluate(self.layers, ACTIVATION, inputs), self.pieces)

    def __call__(self, inputs: Array, edges: Array) -> ScoreLaws:
        """`edges` are the scores at which the tilt's pieces meet, `(pieces + 1, n or 1)`."""
        *mixtures, log_factors = self._outputs(inputs)
        log_weights, means, log_widths = (values.reshape(-1, len(inputs)) for values in mixtures)
        reference = NormalMixtures(
            *with_plain_part((log_weights - np.log(self.members), means, log_widths), self.share)
        )
        if not self.pieces:
            return reference
        masses, total = np.empty(log_factors.shape), np.zeros(log_factors.shape[1:])
        for member in range(self.members):
            masses[member] = self._piece_masses([values[member] for values in mixtures], edges)
            tilted = masses[member] * np.exp(log_factors[member])
            total += tilted / tilted.sum(0)
        probabilities = total / self.members
        multipliers = np.log(masses.mean(0) / np.maximum(probabilities, TINY))
        return TiltedMixtures(
            reference, np.broadcast_to(edges, (len(edges), len(inputs))), probabilities, multipliers
        )

    def _piece_masses(self, mixture: list[Array], edges: Array) -> Array:
        """Under one member's reference, `(pieces, n)`."""
        q = NormalMixtures(*with_plain_part(mixture, self.share))
        standard = q.standard(edges[:, None]) if len(q.means) > 1 else edges[:, None]
        return (np.exp(q.log_weights) * normal.masses_between(standard)).sum(1) + TINY

    def draw(self, inputs: Array, normals: Array, rng: Generator) -> Array:
        """Turn standard normal draws into draws of an untilted score, running one network for each."""
        chosen, scores = (rng.random(len(inputs)) * self.members / self.share).astype(int), normals.copy()
        for member in range(self.members):
            rows = np.flatnonzero(chosen == member)
            log_weights, means, log_widths, _ = (
                values[0] for values in self.member(member)._outputs(inputs[rows])
            )
            part = pick(np.exp(log_weights), rng), np.arange(len(rows))
            scores[rows] = means[part] + np.exp(log_widths[part]) * normals[rows]
        return scores
