"""The losses that the training loop minimises, each for a stack of networks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from entropdf.models import heads, normal
from entropdf.models.label_network import sample_share
from entropdf.models.network import forward
from entropdf.training.loop import Tree
from entropdf.training.nodes import Batch

NARROW = 0.005  # in scores: single precision gets the mass of a narrower cell from its density


@dataclass(frozen=True)
class Likelihood:
    """The mean of λ0 + Σ λi gi over the sample, with λ0 computed from the other parameters."""

    activation: str

    def __call__(self, parameters: Tree, batch: Batch, shared: Tree) -> Any:
        layers, multipliers = parameters
        log_tilt = -(forward(layers, self.activation, batch.points) * multipliers).sum(-1)
        return jax.nn.logsumexp(log_tilt + jnp.log(batch.volume), -1) - (log_tilt * batch.mass).sum(-1)


@dataclass(frozen=True)
class LeastSquares:
    """Chen's squared error, with the uniform points weighted by n2/n1 instead of repeated.

    Any two labels give this loss, up to a constant and a factor. Those are chosen so that it stays of
    order 1, which single precision needs.
    """

    activation: str

    def __call__(self, parameters: Tree, batch: Batch, noise_ratio: Tree) -> Any:
        layers, _ = parameters
        share = sample_share(forward(layers, self.activation, batch.points)[..., 0], noise_ratio)
        errors = (share * (share - 2)) @ batch.mass + noise_ratio * (share**2 @ batch.volume)
        return (1 + noise_ratio) * errors


class LinkBatch(NamedTuple):
    """Rows of one link. Each array leads with (members, rows); the last three are empty without a tilt."""

    inputs: Any
    mass: Any  # the rows' weights, which add up to 1
    scores: Any  # at both ends of the value's cell or interval, if any; then of its piece or window
    flags: Any  # of the piece that the value lies in
    log_plain: Any  # with the next, as `describe_pieces` gives them
    means: Any


@dataclass(frozen=True)
class LinkLikelihood:
    """The loss of each member of a link's networks. Weight decay on the gates shuts out idle inputs."""

    parts: int
    pieces: int
    boxes: bool  # whether there are cells, intervals or windows
    plain_share: float
    activation: str

    def __call__(self, parameters: Tree, batch: LinkBatch, shared: Tree) -> Any:
        ((first, biases), *rest), gates, skip = parameters
        outputs = forward([(first * gates, biases), *rest], self.activation, batch.inputs).mT
        shift = 0 if skip is None else (batch.inputs @ skip).mT
        fit = self._within_piece(outputs, shift, batch.scores.mT) if self.parts else 0
        if self.pieces:
            shares = heads.piece_probabilities(
                outputs[:, 3 * self.parts :], batch.log_plain.mT, batch.means.mT
            )
            fit += jnp.log((shares * batch.flags.mT).sum(-2))
        return -(fit * batch.mass).sum(-1)

    def _within_piece(self, outputs: Any, shift: Any, scores: Any) -> Any:
        log_weights, means, log_widths = heads.mixture_parameters(outputs, self.parts)
        mixture = log_weights, means + shift, log_widths
        log_weights, means, log_widths = heads.with_plain_part(mixture, 1 - self.plain_share)
        middle = (scores[:, :2].mean(1, keepdims=True) - means) * jnp.exp(-log_widths)
        fit = jax.nn.logsumexp(log_weights - log_widths + normal.log_density(middle), axis=-2)
        if not self.boxes:
            return fit
        ends = (scores[:, :, None] - means[:, None]) * jnp.exp(-log_widths[:, None])
        lower, upper = ends[:, ::2], ends[:, 1::2]
        side = jnp.where(lower + upper > 0, 1, -1) * 0.5**0.5  # differences are taken in the nearer tail
        parts = jnp.abs(jax.lax.erfc(side * lower) - jax.lax.erfc(side * upper)) / 2
        cell, piece = jnp.log((jnp.exp(log_weights[:, None]) * parts).sum(-2) + 1e-18).swapaxes(0, 1)
        widths = scores[:, 1::2] - scores[:, ::2]
        fit = jnp.where(widths[:, 0] > NARROW, cell, fit)
        return jnp.where(widths[:, 1] > NARROW, fit - piece, 0)
