"""The losses that the training loop minimises, each for a stack of networks."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from entropdf.models import heads
from entropdf.models.network import forward
from entropdf.models.regression import sample_share
from entropdf.training.loop import Tree
from entropdf.training.nodes import Batch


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


def conditional_likelihood(layers: Tree, batch: Tree, masks: Tree) -> Any:
    """The loss of each fold's network for each link of a chain. `masks` hide the later columns."""
    inputs, scores, mass = batch
    layers = [(layers[0][0] * masks, layers[0][1]), *layers[1:]]
    parameters = heads.mixture_parameters(forward(layers, heads.ACTIVATION, inputs[:, None]))
    log_densities = jax.nn.logsumexp(heads.log_parts(parameters, scores[:, :, None]), axis=-2)
    return -(log_densities * mass[:, None]).sum(-1)
