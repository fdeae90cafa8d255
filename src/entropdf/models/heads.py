"""Networks that give a link's score a law of its own at every value of the earlier columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from entropdf.arrays import LOG_2PI, Array, Generator, logsumexp
from entropdf.models.network import evaluate
from entropdf.record import Record

ACTIVATION = "swish"
PLAIN_SHARE = 0.003  # kept by the standard normal, so that no network can make a value impossible


def mixture_parameters(outputs: Any) -> tuple[Any, Any, Any]:
    """Log-weights, means and log-widths, each `(..., parts, n)`, from `(..., n, 3 parts)` outputs."""
    xp, parts, outputs = outputs.__array_namespace__(), outputs.shape[-1] // 3, outputs.mT.copy()
    logits, means, widths = (outputs[..., k * parts : (k + 1) * parts, :] for k in range(3))
    logits = 15 * logits / (15 + xp.abs(logits))
    log_weights = logits - xp.log(xp.sum(xp.exp(logits), axis=-2, keepdims=True))
    return log_weights, means, 8 * widths / (8 + xp.abs(widths))


def log_parts(parameters: tuple[Any, Any, Any], u: Any) -> Any:
    log_weights, means, log_widths = parameters
    standard = (u - means) * means.__array_namespace__().exp(-log_widths)
    return log_weights - log_widths - 0.5 * (standard * standard + LOG_2PI)


@dataclass(frozen=True)
class NormalMixtures:
    """A normal mixture for each of n points. The arrays are `(parts, n)`."""

    log_weights: Array
    means: Array
    log_widths: Array

    def log_density(self, u: Array) -> Array:
        return logsumexp(log_parts((self.log_weights, self.means, self.log_widths), u))

    def to_normal(self, u: Array) -> Array:
        standard = (u - self.means) * np.exp(-self.log_widths)
        side = np.where((np.exp(self.log_weights) * special.ndtr(standard)).sum(0) < 0.5, 1, -1)
        return side * special.ndtri_exp(logsumexp(self.log_weights + special.log_ndtr(side * standard)))

    def from_normal(self, normal: Array) -> Array:
        """Newton's method, kept inside a bracket: the answer lies between the parts' own quantiles."""
        quantiles = self.means + np.exp(self.log_widths) * normal
        low, high = quantiles.min(0), quantiles.max(0)
        u, active = (np.exp(self.log_weights) * quantiles).sum(0), np.arange(len(normal))
        for turn in range(100):
            some = NormalMixtures(
                self.log_weights[:, active], self.means[:, active], self.log_widths[:, active]
            )
            reached = some.to_normal(here := u[active])
            miss = reached - normal[active]
            low[active], high[active] = (
                np.where(miss < 0, here, low[active]),
                np.where(miss > 0, here, high[active]),
            )
            step = here - miss * np.exp(
                np.minimum(-0.5 * (reached**2 + LOG_2PI) - some.log_density(here), 50)
            )
            trusted = (step > low[active]) & (step < high[active]) & (turn % 6 < 5)
            unfinished = np.abs(miss) > 1e-11
            u[active] = np.where(unfinished, np.where(trusted, step, (low + high)[active] / 2), here)
            if not len(active := active[unfinished]):
                break
        return u


@dataclass(frozen=True, eq=False)
class Head(Record, saved="head: layers share"):
    """An average of networks, one from each fold; their layers lead with that axis."""

    layers: tuple[tuple[Array, Array], ...]
    share: float  # of the networks; the rest stays standard normal

    def __call__(self, inputs: Array) -> NormalMixtures:
        members, rows = len(self.layers[0][0]), len(inputs)
        parameters = mixture_parameters(evaluate(self.layers, ACTIVATION, inputs))
        log_weights, means, log_widths = (values.reshape(-1, rows) for values in parameters)
        zeros = np.zeros((1, rows))
        log_weights = np.vstack([log_weights + np.log(self.share / members), zeros + np.log1p(-self.share)])
        return NormalMixtures(log_weights, np.vstack([means, zeros]), np.vstack([log_widths, zeros]))

    def member(self, index: int) -> "Head":
        one = slice(index, index + 1)
        return Head(tuple((weights[one], biases[one]) for weights, biases in self.layers), self.share)

    def draw(self, inputs: Array, normal: Array, rng: Generator) -> Array:
        """Turn standard normal draws into draws of the score, running one network for each."""
        members = len(self.layers[0][0])
        chosen, scores = (rng.random(len(inputs)) * members / self.share).astype(int), normal.copy()
        for member in range(members):
            rows = np.flatnonzero(chosen == member)
            outputs = evaluate(self.member(member).layers, ACTIVATION, inputs[rows])[0]
            log_weights, means, log_widths = mixture_parameters(outputs)
            passed = np.cumsum(np.exp(log_weights[:-1]), axis=0) < rng.random(len(rows))
            part = passed.sum(0), np.arange(len(rows))
            scores[rows] = means[part] + np.exp(log_widths[part]) * normal[rows]
        return scores
