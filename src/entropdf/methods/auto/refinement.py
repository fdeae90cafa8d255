"""Let the winners of the race, which saw a sample, learn from all the other rows, a bucket at a time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks
from entropdf.data.column import Column
from entropdf.methods.auto.blending import Candidate
from entropdf.methods.auto.constants import Family
from entropdf.models.cell_mixture import warped_mixture
from entropdf.models.chain import Chain
from entropdf.models.compound import Margins, Warped, to_scores
from entropdf.models.heads import Head
from entropdf.models.law import Law
from entropdf.models.student_mixture import StudentMixture
from entropdf.parallel import one_blas_thread
from entropdf.record import Record
from entropdf.training.em import absorb
lazy from entropdf.methods.auto.link_networks import with_heads
lazy from entropdf.methods.auto.long_training import Chunk, chunks_of, teams, trained_on

BLOCK = 8192  # rows, in a step of EM


@dataclass(frozen=True)
class Lesson:
    """One bucket of rows, made ready for every model. That work depends on nothing that they have learned."""

    weights: Array
    scores: list[Array]  # for each mixture
    chunks: "list[list[Chunk]]"  # for each chain  # noqa: UP037 (a dataclass would import JAX to read this)
    seed: int
    cells: int

    def __sizeof__(self) -> int:
        """Roughly. It makes a cluster send the learners here, and not this to them."""
        return 8 * self.cells * (len(self.scores) + 10 * len(self.chunks) + 1)


@dataclass(frozen=True)
class _MixtureLearner:
    index: int
    mixture: StudentMixture
    blocks: int

    def taught(self, lesson: Lesson) -> _MixtureLearner:
        mixture, count = self.mixture, len(lesson.weights) // BLOCK + 1
        blocks = (np.array_split(array, count) for array in (lesson.scores[self.index], lesson.weights))
        for step, (scores, weights) in enumerate(zip(*blocks, strict=True), self.blocks + 1):
            mixture = absorb(mixture, scores, weights, 3 / (step + 8))
        return _MixtureLearner(self.index, mixture, self.blocks + count)


@dataclass(frozen=True)
class _LinkLearner:
    index: int
    heads: Mapping[int, Head | None]

    def taught(self, lesson: Lesson) -> _LinkLearner:
        heads = self.heads
        for chunk in lesson.chunks[self.index]:
            heads = trained_on(chunk, heads, lesson.seed + self.index)
        return _LinkLearner(self.index, heads)


# Each learns without the others, so they may do so on different threads or workers.
type Learner = _MixtureLearner | _LinkLearner


def taught(learner: Learner, lesson: Lesson) -> Learner:
    with one_blas_thread(), np.errstate(over="ignore", under="ignore"):
        return learner.taught(lesson)


@dataclass(frozen=True, eq=False)
class Refinement(Record, saved="refinement: columns mixtures chains all_links reach buckets blocks"):
    """What a long fit has learned so far: models, each with its warps. A checkpoint holds one."""

    columns: tuple[Column | None, ...]  # those that have cells
    mixtures: tuple[tuple[Margins, str, StudentMixture], ...]  # with what their name says of the warps
    chains: tuple[tuple[Margins, Chain], ...]
    all_links: bool  # get networks, or only those of discrete columns
    reach: Array  # (2, dim): rows outside it are outliers, and would only drag the models
    buckets: int = 0  # how many have been learned from
    blocks: int = 0

    def lesson(self, index: int, buckets: int, x: Array, weights: Array, rng: Generator) -> Lesson:
        """Of the bucket at `index`, of `buckets` in all."""
        rows = rng.permutation(np.flatnonzero(((x >= self.reach[0]) & (x <= self.reach[1])).all(1)))
        x, weights, stretch = x[rows], weights[rows], (index / buckets, (index + 1) / buckets)
        scores = [to_scores(warps, x)[0] for warps, _, _ in self.mixtures]
        chunks = [
            chunks_of(chain, to_scores(warps, x)[0], weights, stretch, rng) for warps, chain in self.chains
        ]
        return Lesson(weights, scores, chunks, int(rng.integers(2**32)), x.size)

    def learners(self) -> list[Learner]:
        return [
            *(_MixtureLearner(k, mixture, self.blocks) for k, (_, _, mixture) in enumerate(self.mixtures)),
            *(
                _LinkLearner(k, heads)
                for k, (_, chain) in enumerate(self.chains)
                for heads in teams(chain, self.all_links)
            ),
        ]

    def after(self, learners: Iterable[Learner]) -> Refinement:
        """With what they have learned from one more bucket."""
        mixtures, chains, blocks = list(self.mixtures), list(self.chains), self.blocks
        for one in learners:
            if isinstance(one, _MixtureLearner):
                mixtures[one.index], blocks = (*mixtures[one.index][:2], one.mixture), one.blocks
            else:
                warps, chain = chains[one.index]
                chains[one.index] = warps, with_heads(chain, one.heads)
        return replace(
            self, mixtures=tuple(mixtures), chains=tuple(chains), buckets=self.buckets + 1, blocks=blocks
        )

    def candidates(self, tests: Array) -> list[Candidate]:
        """A model pays for whatever it still takes from the sample alone: the test rows are too few to."""
        laws = [
            (f"{law}{name}", warped_mixture(warps, self.columns, law), law.parameters, bool(name))
            for warps, name, law in self.mixtures
        ]
        for warps, chain in self.chains:
            count = sum(link.head.parameters for link in chain.links if link.head)
            laws.append(("a chain of regressions and networks", Warped.around(warps, chain), count, True))
        return [
            tested(f"{name} trained on all rows", "sample" if sampled else "all rows", law, count, tests)
            for name, law, count, sampled in laws
        ]


def tested(name: str, family: Family, law: Law, parameters: float, tests: Array) -> Candidate:
    return Candidate(name, family, in_blocks(law.logpdf, tests), lambda: law, parameters)
