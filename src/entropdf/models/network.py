"""A multilayer perceptron, written once for NumPy (queries) and JAX (training)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.dual import namespace
from entropdf.models.tilted import Constraints

Layers = Sequence[tuple[Any, Any]]  # weights (..., inputs, outputs) and biases (..., 1, outputs)


def _swish(xp: Any, x: Any) -> Any:
    """NumPy's exponential is twice as fast as its tanh. In JAX only tanh has a safe derivative."""
    if xp is np:
        gate = np.exp(np.minimum(gate := -x, 700, out=gate), out=gate)
        return np.divide(x, np.add(gate, 1, out=gate), out=gate)
    return (xp.tanh(half := 0.5 * x) + 1) * half


def _cubic_swish(xp: Any, x: Any) -> Any:
    """Swish with a cubic gate, which is cheap in float64. A kink in it would make training chaotic."""
    inner = x.clip(-3, 3)
    gate = inner * inner
    gate *= -1 / 108
    gate += 0.25
    gate *= inner
    gate += 0.5
    gate *= x
    return gate


ACTIVATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "relu": lambda xp, x: xp.maximum(x, 0),
    "swish": _swish,
    "cubic-swish": _cubic_swish,
    "tanh": lambda xp, x: xp.tanh(x),
    "sigmoid": lambda xp, x: 0.5 * (1 + xp.tanh(0.5 * x)),
    "softplus": lambda xp, x: xp.logaddexp(x, 0),
    "gelu": lambda xp, x: 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
}


def forward(layers: Layers, activation: str, x: Any) -> Any:
    """Apply the layers, with no activation after the last. Leading axes of the weights broadcast."""
    xp = namespace(layers[0][0], x)
    for weights, biases in layers[:-1]:
        x = x @ weights
        x += biases
        x = ACTIVATIONS[activation](xp, x)
    return x @ layers[-1][0] + layers[-1][1]


def evaluate(layers: Layers, activation: str, x: Array) -> Array:
    """`forward` in NumPy, a few rows at a time, so that the hidden layers stay in the cache."""
    if not isinstance(x, np.ndarray):
        return forward(layers, activation, x)
    rows = max(2**17 // layers[0][1].size, 64)
    blocks = [
        forward(layers, activation, x[start : start + rows]) for start in range(0, max(len(x), 1), rows)
    ]
    return np.concatenate(blocks, axis=-2)


def initial_layers(
    sizes: Sequence[int], members: tuple[int, ...], rng: Generator
) -> list[tuple[Array, Array]]:
    """Random layers for an array of networks, of shape `members`, with inputs of about unit spread."""
    layers: list[tuple[Array, Array]] = []
    for inputs, outputs in pairwise(sizes):
        weights = rng.normal(0, np.sqrt(2 / inputs), (*members, inputs, outputs))
        biases = rng.normal(0, 0.1 if layers else 1.0, (*members, 1, outputs))
        layers.append((weights, biases))
    return layers


@dataclass(frozen=True, eq=False)
class Network(Constraints, saved="network: layers activation"):
    """Constraint functions that are the outputs of a network, or of a stack of one-output networks."""

    layers: tuple[tuple[Array, Array], ...]
    activation: str

    def __call__(self, x: Array) -> Array:
        outputs = evaluate(self.layers, self.activation, x)
        return outputs if outputs.ndim == 2 else outputs[:, :, 0].T

    def __str__(self) -> str:
        widths = "/".join(str(weights.shape[-1]) for weights, _ in self.layers)
        return f"a {self.activation} network with layers of {widths}"

    @property
    def parameters(self) -> int:
        return sum(weights.size + biases.size for weights, biases in self.layers)
