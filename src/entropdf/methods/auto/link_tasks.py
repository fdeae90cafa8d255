"""The links of a chain as tasks for the training loop: their inputs, rows and parameters, padded to shape."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.methods.auto.constants import NETWORKS, LinkNetworks
from entropdf.models.chain import Chain
from entropdf.models.heads import Head, describe_pieces
from entropdf.models.link import LinkLaws
from entropdf.models.network import initial_layers
from entropdf.training.additive import smooth_functions
from entropdf.training.loop import Tree
from entropdf.training.objectives import LinkBatch, LinkLikelihood

LIMIT = 9.0  # of scores in training
PROBE_ROWS = 4000
TABLE_ROWS = 4096  # at a time, so that temporaries stay small
# A few sizes serve all links, so that few programs are compiled.
INPUT_SIZES, PIECE_SIZES = (16, 32, 64, 128), (12, 48, 256)


@dataclass(frozen=True)
class LinkTask:
    laws: LinkLaws
    values: Array
    parents: tuple[int, ...]
    features: int  # with the next, how many are not padding
    pieces: int
    objective: LinkLikelihood
    rows: LinkBatch
    shape: LinkNetworks

    @classmethod
    def of(
        cls,
        laws: LinkLaws,
        values: Array,
        parents: tuple[int, ...],
        width: int,
        slots: int,
        shape: LinkNetworks,
        ends: Array | None = None,
    ) -> LinkTask:
        """`ends` are `(4, rows)`: those of each value's interval and of its window, in place of its cell."""
        encoding, inputs, count = laws.link.encoding, laws.context.network_inputs(parents), len(values)
        pieces = len(encoding.edges) + 1 if slots else 0
        ends = np.array(encoding.cell_around(values)) if ends is None else ends
        blocks = (np.s_[start : start + TABLE_ROWS] for start in range(0, count, TABLE_ROWS))
        tables = [_tables(laws.take(some), values[some], ends[:, some], slots) for some in blocks]
        padded = np.zeros((count, width), np.float32)
        padded[:, : inputs.shape[1]] = inputs
        rows = LinkBatch(padded, np.ones(count), *map(np.concatenate, zip(*tables, strict=True)))
        objective = LinkLikelihood(
            0 if encoding.is_unordered else shape.parts,
            slots,
            rows.scores.shape[1] > 2,
            shape.plain_share,
            shape.activation,
        )
        return cls(laws, values, parents, inputs.shape[1], pieces, objective, rows, shape)

    def batch(self, rows: Array, mass: Array | None = None) -> LinkBatch:
        mass = np.full(rows.shape, 1 / rows.shape[-1]) if mass is None else mass
        return LinkBatch._make(t.take(rows, 0) for t in self.rows)._replace(mass=mass.astype(np.float32))

    def start(self, members: int, rng: Generator) -> Tree:
        """Networks close to the standard normal and to no tilt, and a gate for each input."""
        parts, inputs = self.objective.parts, self.rows.inputs.shape[1]
        start = np.r_[np.zeros(parts), np.linspace(-0.7, 0.7, parts), np.full(parts, -0.15)]
        start = np.pad(start, (0, self.objective.pieces + 2 * bool(self.pieces)))
        sizes = inputs, self.shape.width, self.shape.width, len(start)
        (first, biases), middle, (last, _) = initial_layers(sizes, (members,), rng)
        first *= np.sqrt(inputs / max(np.mean(self.rows.inputs[:1000] ** 2, 0).sum(), 1)) * self.shape.gain
        layers = [(first, biases), middle, (0.05 * last, np.tile(start, (members, 1, 1)))]
        gates = np.ones((members, inputs, 1))
        return layers, gates, 0 * gates if self.shape.skip else None

    def resumed(self, head: Head) -> Tree:
        (first, biases), middle, last = head.layers
        unused = (0, 0), (0, self.rows.inputs.shape[1] - self.features), (0, 0)
        first, skip = np.pad(first, unused), None if head.skip is None else np.pad(head.skip, unused)
        spare = (0, 0), (0, 0), (0, self.objective.pieces - self.pieces)
        layers = [(first, biases), middle, tuple(np.pad(array, spare) for array in last)]
        return layers, np.ones_like(first[..., :1]), skip

    def head(self, trained: Tree) -> Head:
        ((first, biases), middle, last), gates, skip = trained
        outputs = last[0].shape[-1] - (self.objective.pieces - self.pieces)
        first, last = (first * gates)[:, : self.features], tuple(array[..., :outputs] for array in last)
        layers, skip = (
            ((first, biases), tuple(middle), last),
            None if skip is None else skip[:, : self.features],
        )
        return Head(
            layers, 1 - self.shape.plain_share, self.pieces, self.parents, skip, self.shape.activation
        )


def _tables(laws: LinkLaws, values: Array, ends: Array, slots: int) -> list[Array]:
    """The last four arrays of a `LinkBatch`."""
    encoding, scores, tables = laws.link.encoding, laws.end_scores(ends), [np.empty((0, 1))] * 3
    if slots:
        index, edges = encoding.edges.searchsorted(values), laws.edge_scores
        scores = np.r_[scores, np.take_along_axis(edges, np.array([index, index + 1]), 0)]
        log_plain, means = describe_pieces(edges, not encoding.is_unordered)
        flags, spare = np.arange(slots)[:, None] == index, ((0, slots - len(means)), (0, 0))
        tables = [flags, np.pad(log_plain, spare, constant_values=-80), np.pad(means, spare)]
    return [
        np.ascontiguousarray(np.broadcast_to(table.T, (len(values), len(table))), np.float32)
        for table in (scores.clip(-LIMIT, LIMIT), *tables)
    ]


def _parents(laws: LinkLaws, values: Array, j: int) -> tuple[int, ...]:
    """Those of the regression, and then the columns that tell most about what it left."""
    context, link, some = laws.context, laws.link, slice(PROBE_ROWS)
    if j <= NETWORKS.parents:
        return tuple(range(j))
    u = laws.score(values)[0][some].clip(-4, 4)
    probes = np.array([u, np.abs(u), np.cos(3 * u)])
    probes = (probes - probes.mean(1, keepdims=True)) / (probes.std(1, keepdims=True) + 1e-12)
    strengths = np.zeros(len(context.standard))  # each a χ² less its degrees of freedom
    for k, levels in enumerate(context.levels[:j, some]):
        sizes, basis = np.bincount(levels).clip(1), smooth_functions(context.compressed[k, some])
        between = sum((np.bincount(levels, probe) ** 2 / sizes).sum() - levels.max() for probe in probes)
        strengths[k] = max(((probes @ basis.T) ** 2 - 1).sum(), between)
    effects = np.abs(link.location.slopes) / np.exp(np.median(laws.log_scale))
    grouped = [k for part in (link.location, link.log_scale) for group in part.groups for k in group[1:]]
    effects[grouped] += 0.5
    strengths = (strengths + 100 * effects).reshape(2, -1).sum(0)[:j]
    return tuple(sorted(np.argsort(-strengths)[: NETWORKS.parents].tolist()))


def padded_size(counts: list[int], sizes: tuple[int, ...]) -> int:
    count = max(counts, default=0)
    return next((size for size in sizes if size >= count), -(-count // sizes[-1]) * sizes[-1])


def with_networks(chain: Chain, all_links: bool) -> list[int]:
    """The links that get networks. Without `all_links`, those of columns with cells."""
    return [j for j in range(1, chain.dim) if all_links or chain.links[j].encoding.column]


def task_of(
    chain: Chain, j: int, laws: LinkLaws, values: Array, shape: LinkNetworks, head: Head | None = None
) -> LinkTask:
    """Of link j, which may have a `head` already. All links of a chain are padded alike."""
    encodings = [link.encoding for link in chain.links]
    width = padded_size(
        [sum(sorted(one.features for one in encodings[:-1])[-NETWORKS.parents :])], INPUT_SIZES
    )
    alike = [len(one.edges) + 1 for one in encodings[1:] if one.is_unordered == encodings[j].is_unordered]
    slots = padded_size(alike, PIECE_SIZES) if encodings[j].column else 0
    return LinkTask.of(
        laws, values, (head and head.parents) or _parents(laws, values, j), width, slots, shape
    )
