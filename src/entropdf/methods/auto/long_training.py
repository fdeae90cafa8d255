"""Train the networks of a chain's links on many rows, one stretch of them at a time."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import jax
import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.methods.auto.constants import NETWORKS
from entropdf.methods.auto.link_tasks import LinkTask, task_of, with_networks
from entropdf.models.chain import Chain
from entropdf.models.heads import Head
from entropdf.models.link import LinkLaws
from entropdf.training.loop import Round, Tree, train
from entropdf.training.validation import RowSampler

BATCH = 256
CHUNK_CELLS = 2**22  # of a link's inputs and tables, held at once

Heads = Mapping[int, Head | None]


@dataclass(frozen=True)
class Chunk:
    """Rows as the links' regressions leave them, which no network changes."""

    chain: Chain
    along: list[tuple[LinkLaws, Array]]
    batches: Array  # (rounds, steps, 1, rows): the same for every link
    rates: Array  # of each round


def chunks_of(
    chain: Chain, x: Array, weights: Array, stretch: tuple[float, float], rng: Generator
) -> list[Chunk]:
    """For one pass over rows that are one `stretch` of a long training, which runs from 0 to 1."""
    chain = chain.untilted()
    encodings, chunks = [link.encoding for link in chain.links], []
    width = sum(one.features for one in encodings) + 3 * max(len(one.edges) for one in encodings)
    parts = np.array_split(np.arange(len(x)), len(x) * width // CHUNK_CELLS + 1)
    for rows, marks in zip(parts, pairwise(np.linspace(*stretch, len(parts) + 1)), strict=True):
        rounds = len(rows) // (NETWORKS.steps * BATCH) + 1
        batches = RowSampler(weights[None, rows], rng)(rounds * NETWORKS.steps, BATCH)
        rates = (
            NETWORKS.rate * NETWORKS.finest * (0.01 + np.cos(np.pi / 2 * np.linspace(*marks, rounds)) ** 2)
        )
        chunks.append(Chunk(chain, list(chain.along(x[rows])), batches.reshape(rounds, -1, 1, BATCH), rates))
    return chunks


def teams(chain: Chain, all_links: bool) -> list[Heads]:
    """The links that train in one program: on a CPU each alone, to spread over cores, and on a GPU all."""
    heads = {j: chain.links[j].head for j in with_networks(chain, all_links)}
    return [{j: head} for j, head in heads.items()] if jax.default_backend() == "cpu" else [heads]


def trained_on(chunk: Chunk, heads: Heads, seed: int) -> Heads:
    alike, trained = defaultdict[object, dict[int, LinkTask]](dict), dict[int, Head]()
    for j, head in heads.items():
        task = task_of(chunk.chain, j, *chunk.along[j], NETWORKS, head)
        alike[task.objective][j] = task
    for tasks in alike.values():
        starts = [
            task.resumed(head.member(0))
            if (head := heads[j])
            else task.start(1, np.random.default_rng((seed, j)))
            for j, task in tasks.items()
        ]
        trained |= _together(chunk, tasks, _joined(starts, 0))
    return trained


def _joined(trees: list[Tree], axis: int) -> Tree:
    return trees[0] if len(trees) == 1 else jax.tree.map(lambda *leaves: np.concatenate(leaves, axis), *trees)


def _together(chunk: Chunk, tasks: dict[int, LinkTask], start: Tree) -> dict[int, Head]:
    """Each link is one member of the program."""
    rounds = (
        Round(_joined([task.batch(rows) for task in tasks.values()], 1), rate, 0.97, 0.002)
        for rows, rate in zip(chunk.batches, chunk.rates, strict=True)
    )
    trained = train(next(iter(tasks.values())).objective, start, rounds)
    return {
        j: task.head(jax.tree.map(lambda leaf, k=k: leaf[[k]], trained))
        for k, (j, task) in enumerate(tasks.items())
    }
