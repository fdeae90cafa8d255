"""The one compiled training loop. The only other modules that import JAX are the objectives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from entropdf.arrays import Array
from entropdf.parallel import stop_if_abandoned

Tree = Any
# (parameters, batch, shared) -> a loss for each member. It must be hashable: it keys the compiled program.
Objective = Callable[[Tree, Tree, Tree], Any]

MAX_GRADIENT_NORM = 5.0
_adam = optax.scale_by_adam(b2=0.99)


@dataclass(frozen=True)
class Round:
    """The steps between two validations. Keep its shapes the same for all data, to compile once."""

    batches: Tree  # every array starts with an axis of steps
    rate: float
    averaging: float = 0.0  # the decay of the moving average of the parameters, which is what is kept
    decay: float = 0.0  # decoupled weight decay


def _per_member(values: Any, leaf: Any) -> Any:
    return values.reshape(values.shape + (1,) * (leaf.ndim - values.ndim))


def single_precision(tree: Tree) -> Tree:
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), tree)


@partial(jax.jit, static_argnums=0)
def losses_on(objective: Objective, parameters: Tree, batch: Tree, shared: Tree) -> Any:
    """Every loss is computed here, in full single precision. A GPU's default keeps about three digits."""
    with jax.default_matmul_precision("float32"):
        return objective(parameters, batch, shared)


@partial(jax.jit, static_argnums=0)
def _advance(objective: Objective, state: Tree, batches: Tree, shared: Tree, settings: Tree) -> Tree:
    rate, averaging, decay = settings

    def step(state: Tree, batch: Tree) -> tuple[Tree, None]:
        parameters, average, moments = state
        losses, pull_back = jax.vjp(lambda p: losses_on(objective, p, batch, shared), parameters)
        (gradients,) = pull_back(jnp.ones_like(losses))
        squares = sum((g**2).reshape(*losses.shape, -1).sum(-1) for g in jax.tree.leaves(gradients))
        shrink = jnp.minimum(1, MAX_GRADIENT_NORM / jnp.sqrt(squares + 1e-12))
        # A member whose gradient overflowed sits this step out.
        gradients = jax.tree.map(
            lambda g: jnp.where(_per_member(shrink > 0, g), g * _per_member(shrink, g), 0), gradients
        )
        updates, moments = _adam.update(gradients, moments)
        parameters = jax.tree.map(lambda p, u: p - rate * (u + decay * p), parameters, updates)
        average = jax.tree.map(lambda a, p: p + averaging * (a - p), average, parameters)
        return (parameters, average, moments), None

    return jax.lax.scan(step, state, batches)[0]


def train(
    objective: Objective,
    parameters: Tree,
    rounds: Iterable[Round],
    shared: Tree = (),
    validate: Callable[[Tree], Array] | None = None,
    finished: Callable[[list[Array]], bool] = lambda history: False,
) -> Tree:
    """Minimise with Adam, many independent members (restarts, folds, columns) at once.

    The shape of the objective's losses leads the shape of every parameter. With `validate`, which
    gives losses of that shape too, each member keeps its best round, and `finished` sees the losses
    so far. Returns float64 NumPy parameters.
    """
    best = parameters = single_precision(parameters)
    zeros = jax.tree.map(np.zeros_like, parameters)
    moments = optax.ScaleByAdamState(np.zeros((), np.int32), zeros, zeros)
    state, shared = jax.device_put(((parameters, parameters, moments), single_precision(shared)))
    history = [np.nan_to_num(validate(state[1]), nan=np.inf)] if validate else []
    for current in rounds:
        stop_if_abandoned()
        settings = (current.rate, current.averaging, current.decay)
        state = _advance(
            objective, state, single_precision(current.batches), shared, single_precision(settings)
        )
        latest = jax.device_get(state[1])  # waits for the round, so that Ctrl-C is prompt
        if validate is None:
            best = latest
            continue
        losses = np.nan_to_num(validate(state[1]), nan=np.inf)
        better = losses < np.min(history, axis=0)
        best = jax.tree.map(lambda new, old, b=better: np.where(_per_member(b, new), new, old), latest, best)
        history.append(losses)
        if finished(history):
            break
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), best)
