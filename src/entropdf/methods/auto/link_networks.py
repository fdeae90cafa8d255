"""Train networks for the links of a chain, on what their regressions left unexplained."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator, logsumexp
from entropdf.methods.auto.chains import ChainFit
from entropdf.methods.auto.constants import BLENDING, NETWORKS, JointPlan
from entropdf.models.chain import Chain
from entropdf.models.heads import PLAIN_SHARE, Head, describe_pieces
from entropdf.models.link import Link, LinkLaws
from entropdf.models.network import initial_layers
from entropdf.models.score_laws import ScoreLaws
from entropdf.parallel import on_all_cores
from entropdf.training.additive import smooth_functions
from entropdf.training.loop import Round, Tree, losses_on, train
from entropdf.training.objectives import LinkBatch, LinkLikelihood
from entropdf.training.validation import Plateaus, RowSampler, held_out, padded_blocks, stacking_weights

LIMIT = 9.0  # of scores in training
LONG_BATCH = 256
CHUNK_CELLS = 2**24  # of a link's inputs, held at once when there are many rows


def _padded(count: int, sizes: tuple[int, ...]) -> int:
    """A few sizes serve all links, so that few programs are compiled."""
    return next((size for size in sizes if size >= count), -(-count // sizes[-1]) * sizes[-1])


@dataclass(frozen=True)
class _Task:
    """One link's rows as its networks see them, padded to a program's shapes."""

    laws: LinkLaws
    values: Array
    parents: tuple[int, ...]
    features: int
    pieces: int
    objective: LinkLikelihood
    rows: LinkBatch

    @classmethod
    def of(cls, laws: LinkLaws, values: Array, parents: tuple[int, ...], width: int, slots: int) -> "_Task":
        encoding, inputs = laws.link.encoding, laws.context.network_inputs(parents)
        pieces, scores = len(encoding.edges) + 1, laws.end_scores(np.array(encoding.cell_around(values)))
        tables = [np.empty((0, len(values)))] * 3
        if slots:
            index, edges = encoding.edges.searchsorted(values), laws.edge_scores
            scores = np.r_[scores, np.take_along_axis(edges, np.array([index, index + 1]), 0)]
            log_plain, means = describe_pieces(edges, not encoding.is_unordered)
            spare = (0, slots - pieces), (0, 0)
            tables = [
                np.arange(slots)[:, None] == index,
                np.pad(log_plain, spare, constant_values=-80),
                np.pad(means, spare),
            ]
        tables = [
            np.broadcast_to(np.ascontiguousarray(table.T, np.float32), (len(values), len(table)))
            for table in (scores.clip(-LIMIT, LIMIT), *tables)
        ]
        padded = np.pad(inputs.astype(np.float32, order="C"), ((0, 0), (0, width - inputs.shape[1])))
        objective = LinkLikelihood(0 if encoding.is_unordered else NETWORKS.parts, slots)
        return cls(
            laws,
            values,
            parents,
            inputs.shape[1],
            pieces if slots else 0,
            objective,
            LinkBatch(padded, np.ones(len(values)), *tables),
        )

    def batch(self, rows: Array, mass: Array | None = None) -> LinkBatch:
        mass = (
            np.full(rows.shape, 1 / rows.shape[-1], np.float32) if mass is None else mass.astype(np.float32)
        )
        return LinkBatch._make(table[rows] for table in self.rows)._replace(mass=mass)

    def start(self, members: int, rng: Generator) -> Tree:
        """Networks close to the standard normal and to no tilt, and a gate for each input."""
        parts, inputs = self.objective.parts, self.rows.inputs.shape[1]
        start = np.r_[np.zeros(parts), np.linspace(-0.7, 0.7, parts), np.full(parts, -0.15)]
        start = np.pad(start, (0, self.objective.pieces + 2 * bool(self.pieces)))
        sizes = inputs, NETWORKS.width, NETWORKS.width, len(start)
        (first, biases), middle, (last, _) = initial_layers(sizes, (members,), rng)
        first *= np.sqrt(inputs / max(np.mean(self.rows.inputs[:1000] ** 2, 0).sum(), 1)) * NETWORKS.gain
        layers = [(first, biases), middle, (0.05 * last, np.tile(start, (members, 1, 1)))]
        return layers, np.ones((members, inputs, 1))

    def resumed(self, head: Head) -> Tree:
        (first, biases), middle, last = head.layers
        first = np.pad(first, ((0, 0), (0, self.rows.inputs.shape[1] - self.features), (0, 0)))
        outputs = (0, 0), (0, 0), (0, self.objective.pieces - self.pieces)
        return [(first, biases), middle, tuple(np.pad(array, outputs) for array in last)], np.ones_like(
            first[..., :1]
        )

    def head(self, trained: Tree) -> Head:
        ((first, biases), middle, last), gates = trained
        outputs = last[0].shape[-1] - (self.objective.pieces - self.pieces)
        layers = (
            ((first * gates)[:, : self.features], biases),
            tuple(middle),
            tuple(a[..., :outputs] for a in last),
        )
        return Head(layers, 1 - PLAIN_SHARE, self.pieces, self.parents)


def _parents(laws: LinkLaws, values: Array, j: int) -> tuple[int, ...]:
    """Those of the regression, and then the columns that tell most about what it left."""
    if j <= NETWORKS.parents:
        return tuple(range(j))
    context, link, u = laws.context, laws.link, laws.score(values)[0][:4000].clip(-4, 4)
    probes = np.array([u, np.abs(u), np.cos(3 * u)])
    probes = (probes - probes.mean(1, keepdims=True)) / (probes.std(1, keepdims=True) + 1e-12)
    strengths = np.zeros(len(context.standard))
    for k in range(j):
        levels = context.levels[k, :4000]
        between = sum(
            (np.bincount(levels, probe) ** 2 / np.bincount(levels).clip(1)).sum() - levels.max()
            for probe in probes
        )
        strengths[k] = max(
            ((probes @ smooth_functions(context.compressed[k, :4000]).T) ** 2).sum() - 18, between
        )
    effects = np.abs(link.location.slopes) / np.exp(np.median(laws.log_scale))
    effects[[k for part in (link.location, link.log_scale) for group in part.groups for k in group[1:]]] += (
        0.5
    )
    strengths = (strengths + 100 * effects).reshape(2, -1).sum(0)[:j]
    return tuple(sorted(np.argsort(-strengths)[: NETWORKS.parents].tolist()))


def _with_network(
    weights: Array, tests: Array, plan: JointPlan, task: _Task, rng: Generator
) -> tuple[Link, Any]:
    """The link, which keeps its networks only if they gain; and each tested row's gain, then their spread."""
    size, draw = weights.sum(), RowSampler(weights * ~tests, rng)
    blocks = [task.batch(*block) for block in padded_blocks(tests, weights, 256)]
    schedule = Plateaus(NETWORKS.rate, NETWORKS.patience + min(len(weights) // 2500, 4), NETWORKS.worthwhile)
    averaging = 1 - np.clip(50.0 / len(weights), 0.005, 0.05)
    rounds = (
        Round(
            task.batch(draw(NETWORKS.steps, NETWORKS.batch)),
            schedule.rate * min(1, size / 1000) ** 0.5,
            averaging,
            min(NETWORKS.decay / size, NETWORKS.most_decay),
        )
        for _ in range(plan.rounds)
    )

    def validate(tree: Tree) -> Array:
        return np.sum([losses_on(task.objective, tree, block, ()) for block in blocks], axis=0)

    head = task.head(train(task.objective, task.start(len(tests), rng), rounds, (), validate, schedule))
    laws, link = task.laws, task.laws.link
    inputs, edges = task.rows.inputs[:, : task.features], laws.edge_scores if head.pieces else np.empty(0)
    plain, tested = laws.evaluate(task.values, ScoreLaws())[0], tests.any(0)
    gains = (
        np.array([laws.evaluate(task.values, head.member(k)(inputs, edges))[0] for k in range(len(tests))])
        - plain
    )
    # The average does better than its members, by as much on any row as on those that all of them trained on.
    averaged = np.minimum(logsumexp(gains) - np.log(len(gains)) - gains.mean(0), 1)
    gain, spread = (gains * tests).sum(0), float(np.average(averaged[~tested], weights=weights[~tested]))
    share, bonus = 1.0, BLENDING.averaging["networks"] * spread
    if not head.pieces:
        share = stacking_weights(np.array([gain + bonus, 0 * gain])[:, tested], weights[tested])[0]
    gain = np.logaddexp(gain + np.log(share + 1e-12), np.log1p(-share + 1e-12)) * tested
    if (gain + share * bonus * tested) @ weights <= NETWORKS.price * len(tests):
        return link, 0.0
    return replace(link, head=replace(head, share=min(share**0.5, head.share))), np.r_[gain, share * spread]


def _for_links(
    work: Callable[[_Task, Generator], tuple[Link, Any]],
    chain: Chain,
    x: Array,
    all_links: bool,
    rng: Generator,
) -> tuple[Chain, Any]:
    """Train the links side by side. Gives the chain of the new links, and the gains of each."""

    jobs = [
        (j, laws, values, (laws.link.head and laws.link.head.parents) or _parents(laws, values, j), own)
        for j, ((laws, values), own) in enumerate(zip(chain.along(x), rng.spawn(chain.dim), strict=True))
        if j and (all_links or laws.link.encoding.column)
    ]
    # Links share their shapes, so that at most three programs are compiled.
    sizes = [link.encoding.features for link in chain.links]
    width = _padded(max((sum(sizes[k] for k in job[3]) for job in jobs), default=0), (16, 48, 128))
    slots = {
        unordered: _padded(
            max(
                (
                    len(job[1].link.encoding.edges) + 1
                    for job in jobs
                    if job[1].link.encoding.is_unordered == unordered
                ),
                default=0,
            ),
            (12, 48, 256),
        )
        for unordered in (False, True)
    }

    def run(job: tuple[int, LinkLaws, Array, tuple[int, ...], Generator]) -> tuple[Link, Any]:
        _, laws, values, parents, own = job
        encoding = laws.link.encoding
        return work(
            _Task.of(laws, values, parents, width, slots[encoding.is_unordered] if encoding.column else 0),
            own,
        )

    results = dict(zip((job[0] for job in jobs), on_all_cores(run, jobs, fewest=2), strict=True))
    links, gains = zip(*(results.get(j, (link, 0.0)) for j, link in enumerate(chain.links)), strict=True)
    return replace(chain, links=tuple(links)), list(gains)


def add_networks(fit: ChainFit, x: Array, weights: Array, plan: JointPlan, rng: Generator) -> ChainFit:
    share = min(0.8 / plan.members, max(0.4 / plan.members, 300 / len(x)), 3000 / len(x))
    tests = held_out(len(x), plan.members, share)
    work, plain = partial(_with_network, weights, tests, plan), list(fit.plain) if plan.networks else []
    while True:  # later links read a link's residuals, so they are trained again if it changes back
        base = fit.on_plain(plain)
        chain, by_link = _for_links(work, base, x, plan.networks, rng)
        for j, ((new, z), (old, _)) in enumerate(
            zip(base.along(x), fit.chain.along(x), strict=True) if plain else ()
        ):
            if j in plain:
                by_link[j] = by_link[j] + np.r_[(new.logpdf(z) - old.logpdf(z)) * tests.any(0), 0]
        if not (worse := [j for j in plain if by_link[j][:-1] @ weights < 0]):
            break
        plain = [j for j in plain if j not in worse]
    gains: Any = sum(by_link)
    if not np.any(gains):
        return fit
    parameters = fit.parameters + sum(link.head.parameters for link in chain.links if link.head)
    return ChainFit(
        chain,
        np.where(tests.any(0), fit.held_out + gains[:-1], np.nan),
        parameters,
        gains[-1],
        {j: link for j, link in fit.plain.items() if j not in plain},
    )


def train_further(
    chain: Chain, x: Array, weights: Array, stretch: tuple[float, float], all_links: bool, rng: Generator
) -> Chain:
    """One pass over rows that are one `stretch` of a long training, which runs from 0 to 1."""
    width = sum(link.encoding.features for link in chain.links)
    chunks = np.array_split(np.arange(len(x)), len(x) * width // CHUNK_CELLS + 1)
    for rows, marks in zip(chunks, pairwise(np.linspace(*stretch, len(chunks) + 1)), strict=True):
        steps = (len(rows) // (NETWORKS.steps * LONG_BATCH) + 1) * NETWORKS.steps
        batches = RowSampler(weights[None, rows], rng)(steps, LONG_BATCH).reshape(
            -1, NETWORKS.steps, 1, LONG_BATCH
        )
        rates = NETWORKS.rate * (0.01 + np.cos(np.pi / 2 * np.linspace(*marks, len(batches))) ** 2)
        chain = _for_links(partial(_continued, batches, rates), chain, x[rows], all_links, rng)[0]
    return chain


def _continued(batches: Array, rates: Array, task: _Task, rng: Generator) -> tuple[Link, float]:
    link = task.laws.link
    start = task.resumed(link.head.member(0)) if link.head else task.start(1, rng)
    rounds = (Round(task.batch(batch), rate, 0.97, 0.002) for batch, rate in zip(batches, rates, strict=True))
    return replace(link, head=task.head(train(task.objective, start, rounds))), 0.0
