"""Train the papers' network on a box, from several starts, and keep the best."""

from collections.abc import Iterator
from itertools import islice, pairwise

import jax
import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.models.network import initial_layers
from entropdf.progress import progress
from entropdf.training.loop import Objective, Round, Tree, losses_on, single_precision, train
from entropdf.training.nodes import Batch, Grid

STEPS = 64  # in a round
SOBOL_POINTS = 512  # in a step
LATTICE = 2.0**-12  # in interquartile ranges
EFFORTS = {"fast": (4, 12), "normal": (8, 24), "thorough": (16, 64)}  # restarts and rounds
SMALL = 100  # weights. Small networks often stall, so they get the most restarts and the highest rate
RATE = 0.03
MANY_ROWS = 10_000  # these resolve finer detail, which takes twice the rounds; fewer would be overfitted


@jax.jit(static_argnums=0)
def _mean_loss(objective: Objective, parameters: Tree, batches: Batch, shared: Tree) -> Array:
    return jax.lax.map(lambda batch: losses_on(objective, parameters, batch, shared), batches).mean(0)


def train_network(
    objective: Objective,
    sizes: tuple[int, ...],
    points: Array,
    ends: Array,
    rows: float,
    effort: str,
    rng: Generator,
    decay: float | None = None,
    shared: Tree = (),
) -> tuple[tuple[tuple[Array, Array], ...], Array]:
    """The layers, which take `points` as they are, and the multipliers λi. `ends` are the box's."""
    # Training is chaotic. On a lattice, the rounding errors of a change of units never reach it.
    points, ends = (np.round(values / LATTICE) * LATTICE for values in (points, ends))
    centre, spread = points.mean(0), np.maximum(points.std(0), LATTICE)
    points, ends = (points - centre) / spread, ((ends.T - centre) / spread).T
    grid = Grid.of(points, ends)
    if grid.dim == 1:
        batches = grid.rectangle_batches(points, STEPS, rng)
    else:
        batches = grid.sobol_batches(points, STEPS, SOBOL_POINTS, rng)

    restarts, length = EFFORTS[effort]
    length *= 2 if rows > MANY_ROWS else 1
    weight_count = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
    if decay is None:  # it acts as a prior, so it fades as the sample grows
        decay = min(1.0, max(100, weight_count / 8) / rows)
    smallness = min(1, SMALL / weight_count)
    restarts, rate = int(np.ceil(restarts * smallness)), RATE * np.sqrt(smallness)

    def rounds() -> Iterator[Round]:
        for index, batch in enumerate(islice(batches, length)):
            yield Round(batch, rate * np.cos(np.pi / 2 * index / length) ** 2, decay=decay)
            advance()

    with progress("Training the network", length) as advance:
        trained = train(objective, _starts(sizes, restarts, points, rng), rounds(), shared)
    losses = _mean_loss(objective, *single_precision((trained, next(batches), shared)))
    best = np.nan_to_num(losses, nan=np.inf).argmin()
    ((weights, biases), *rest), multipliers = jax.tree.map(lambda leaf: leaf[best], trained)
    return ((weights / spread[:, None], biases - (centre / spread) @ weights), *rest), multipliers[0]


def _starts(sizes: tuple[int, ...], restarts: int, points: Array, rng: Generator) -> Tree:
    """Networks that start at the uniform density, with each first-layer unit bending at a data point."""
    layers = initial_layers(sizes, (restarts,), rng)
    weights, anchors = layers[0][0], rng.choice(points, (restarts, sizes[1]))
    layers[0] = weights, -np.einsum("rud,rdu->ru", anchors, weights)[:, None]
    layers[-1] = 0.01 * layers[-1][0], 0 * layers[-1][1]
    return layers, np.full((restarts, 1, sizes[-1]), 1 / sizes[-1])
