"""Networks that give a link's score a law of its own at every value of the earlier columns.

Their outputs are the parameters of a normal mixture, the reference, and then those of the probabilities that
a tilt gives to pieces of the line. The formulas here serve NumPy (queries) and JAX (training).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.dual import assigned, namespace, specials
from entropdf.models import normal
from entropdf.models.network import evaluate
from entropdf.models.score_laws import NormalMixtures, ScoreLaws, TiltedMixtures, pick
from entropdf.record import Record

PLAIN_SHARE = 0.003  # kept by the standard normal, so that no network can make a value impossible


def _bounded(values: Any, bound: float) -> Any:
    return bound * values / (bound + abs(values))


def _normalised(logits: Any) -> Any:
    xp = namespace(logits)
    logits = logits - xp.max(logits, axis=-2, keepdims=True)
    return logits - xp.log(xp.sum(xp.exp(logits), axis=-2, keepdims=True))


def mixture_parameters(outputs: Any, parts: int) -> tuple[Any, Any, Any]:
    """Log-weights, means and log-widths, each `(members, parts, n)`, from `(members, outputs, n)`."""
    logits, means, widths = (outputs[..., k * parts : (k + 1) * parts, :] for k in range(3))
    return _normalised(_bounded(logits, 15)) if parts else logits, means, _bounded(widths, 8)


def describe_pieces(edges: Array, ordered: bool) -> tuple[Array, Array]:
    """Each piece's log-probability under the standard normal, and its mean score there."""
    xp = namespace(edges)
    tails = xp.copysign(specials(xp).ndtr(-xp.abs(edges)), -edges)  # the cdf, less 1 past the middle
    log_masses = xp.log(xp.maximum(xp.diff(tails, axis=0) + xp.diff(xp.signbit(tails), axis=0), 1e-17))
    heights = xp.exp(normal.log_density(edges))
    means = xp.clip((heights[:-1] - heights[1:]) * xp.exp(-log_masses), edges[:-1], edges[1:])
    return log_masses, means.clip(-8, 8) * ordered


def piece_probabilities(outputs: Any, log_plain: Any, means: Any) -> Any:
    """Maximum entropy under the score, its square and each piece's flag; `outputs` set the multipliers."""
    xp, shift, log_width = (
        namespace(outputs),
        outputs[..., :1, :],
        _bounded(outputs[..., 1:2, :], 8),
    )
    moved = (means - shift) * xp.exp(-log_width)
    logits = log_plain + (means * means - moved * moved) / 2 + outputs[..., 2:, :]
    return (1 - PLAIN_SHARE) * xp.exp(_normalised(logits)) + PLAIN_SHARE * xp.exp(log_plain)


def with_plain_part(mixture: Sequence[Any], share: float) -> tuple[Any, Any, Any]:
    log_weights, means, log_widths = mixture
    xp = namespace(means)
    zeros = xp.zeros((*means.shape[:-2], 1, means.shape[-1]), dtype=means.dtype)
    if not means.shape[-2]:
        return zeros, zeros, zeros
    weights = [log_weights + float(np.log(share)), zeros + float(np.log1p(-share))]
    return tuple(xp.concat(pair, axis=-2) for pair in (weights, [means, zeros], [log_widths, zeros]))


@dataclass(frozen=True, eq=False)
class Head(Record, saved="head: layers share pieces parents skip activation"):
    """An average of networks, its members; their layers lead with that axis."""

    layers: tuple[tuple[Array, Array], ...]
    share: float  # of the networks' mixtures; the rest stays standard normal
    pieces: int = 0  # of the tilt
    parents: tuple[int, ...] | None = None  # the earlier links that it reads; None is all of them
    skip: Array | None = None  # (members, inputs, 1): the inputs also move every mean in a straight line
    activation: str = "swish"

    @staticmethod
    def joined(heads: Sequence[Head]) -> Head:
        """The average of all their members."""
        layers = tuple(
            (np.concatenate([w for w, _ in layer]), np.concatenate([b for _, b in layer]))
            for layer in zip(*(head.layers for head in heads), strict=True)
        )
        skip = None if heads[0].skip is None else np.concatenate([head.skip for head in heads])
        return replace(heads[0], layers=layers, skip=skip)

    @property
    def members(self) -> int:
        return len(self.layers[0][0])

    @property
    def parameters(self) -> int:
        return sum(weights.size + biases.size for weights, biases in self.layers)

    def member(self, index: int) -> Head:
        layers = tuple((weights[[index]], biases[[index]]) for weights, biases in self.layers)
        return replace(self, layers=layers, skip=None if self.skip is None else self.skip[[index]])

    @property
    def parts(self) -> int:
        """Of each member's mixture. The levels of an unordered category need none."""
        return (self.layers[-1][1].shape[-1] - (self.pieces + 2 if self.pieces else 0)) // 3

    def _outputs(self, inputs: Array) -> Array:
        outputs = evaluate(self.layers, self.activation, inputs).mT.copy()
        if self.skip is not None:
            means = np.s_[:, self.parts : 2 * self.parts]
            outputs = assigned(outputs, means, outputs[means] + (inputs @ self.skip[..., 0].T).T[:, None])
        return outputs

    def _parameters(self, inputs: Array) -> tuple[Array, Array, Array, Array]:
        """Those of each member's mixture, and its outputs for the tilt."""
        outputs = self._outputs(inputs)
        return *mixture_parameters(outputs, self.parts), outputs[:, 3 * self.parts :]

    def __call__(self, inputs: Array, edges: Array) -> ScoreLaws:
        """`edges` are the scores at which the tilt's pieces meet, `(pieces + 1, n or 1)`."""
        *mixture, tilt = self._parameters(inputs)
        log_weights, *shapes = (v.reshape(-1, len(inputs)) for v in mixture)
        reference = NormalMixtures(
            *with_plain_part((log_weights - np.log(self.members), *shapes), self.share)
        )
        if not self.pieces:
            return reference
        shares = piece_probabilities(tilt, *describe_pieces(edges, self.parts > 0)).mean(0)
        return TiltedMixtures(
            reference,
            namespace(shares).broadcast_to(edges, (len(edges), len(inputs))),
            shares / shares.sum(0),
        )

    def draw(self, inputs: Array, normals: Array, rng: Generator) -> Array:
        """Turn standard normal draws into draws of an untilted score, running one network for each."""
        chosen, scores = (rng.random(len(inputs)) * self.members / self.share).astype(int), normals.copy()
        for member in range(self.members):
            rows = np.flatnonzero(chosen == member)
            log_weights, means, log_widths = mixture_parameters(
                self.member(member)._outputs(inputs[rows])[0], self.parts
            )
            part = pick(np.exp(log_weights), rng), np.arange(len(rows))
            scores[rows] = means[part] + np.exp(log_widths[part]) * normals[rows]
        return scores
