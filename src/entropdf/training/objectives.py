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
    """Rows of one link. Each array leads with (members, rows)."""

    inputs: Any
    ends: Any  # the scores at both ends of the value's cell; equal where it has none
    piece: Any  # of the tilt, in which the value lies
    edges: Any  # the scores at which the pieces meet
    mass: Any  # the rows' weights, which add up to 1


@dataclass(frozen=True)
class LinkLikelihood:
    """The loss of each member of a link's networks. Weight decay on the gates shuts out idle inputs."""

    parts: int
    pieces: int

    def __call__(self, parameters: Tree, batch: LinkBatch, shared: Tree) -> Any:
        ((first, biases), *rest), gates = parameters
        outputs = forward([(first * gates, biases), *rest], heads.ACTIVATION, batch.inputs)
        *mixture, log_factors = heads.split_outputs(outputs, self.pieces)
        log_weights, means, log_widths = heads.with_plain_part(mixture, 1 - heads.PLAIN_SHARE)

        def masses(edges: Any) -> Any:
            standard = (jnp.moveaxis(edges, -1, 0)[:, :, None] - means) * jnp.exp(-log_widths)
            return (jnp.exp(log_weights) * normal.masses_between(standard, _lower_tail)).sum(-2) + 1e-18

        lower, upper = batch.ends[..., 0], batch.ends[..., 1]
        standard = (((lower + upper) / 2)[:, None] - means) * jnp.exp(-log_widths)
        fit = jax.nn.logsumexp(log_weights - log_widths + normal.log_density(standard), axis=-2)
        if self.pieces:
            log_factors = jnp.moveaxis(log_factors, -2, 0)
            fit = jnp.where(upper - lower > NARROW, jnp.log(jnp.maximum(masses(batch.ends)[0], 1e-18)), fit)
            fit += (log_factors * (jnp.arange(self.pieces)[:, None, None] == batch.piece)).sum(0)
            real = jnp.moveaxis(batch.edges[..., 1:] > batch.edges[..., :-1], -1, 0) | (
                jnp.arange(self.pieces)[:, None, None] == batch.piece
            )
            fit -= jnp.log((jnp.maximum(masses(batch.edges), 1e-18) * jnp.exp(log_factors) * real).sum(0))
        return -(fit * batch.mass).sum(-1)


def _lower_tail(u: Any) -> Any:
    return 0.5 * jax.lax.erfc(-u * 0.5**0.5)
