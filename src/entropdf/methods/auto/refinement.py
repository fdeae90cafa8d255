"""Let the winners of the race, which saw a sample, learn from all the other rows, a bucket at a time."""

from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks
from entropdf.data.column import Column
from entropdf.methods.auto.blending import Candidate
from entropdf.methods.auto.constants import Family
from entropdf.models.cell_mixture import warped_mixture
from entropdf.models.chain import Chain
from entropdf.models.compound import Margins, Warped, to_scores
from entropdf.models.law import Law
from entropdf.models.student_mixture import StudentMixture
from entropdf.record import Record
from entropdf.training.em import absorb
lazy from entropdf.methods.auto.link_networks import train_further

BLOCK = 8192  # rows, in a step of EM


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

    def learn(self, x: Array, weights: Array, buckets: int, rng: Generator) -> Refinement:
        """From the next of `buckets` buckets in all."""
        rows = rng.permutation(np.flatnonzero(((x >= self.reach[0]) & (x <= self.reach[1])).all(1)))
        mixtures, chains, blocks = self.mixtures, [], self.blocks
        for block in np.array_split(rows, len(rows) // BLOCK + 1):
            blocks += 1
            mixtures = tuple(
                (
                    warps,
                    name,
                    absorb(mixture, to_scores(warps, x[block])[0], weights[block], 3 / (blocks + 8)),
                )
                for warps, name, mixture in mixtures
            )
        for warps, chain in self.chains:
            z, stretch = to_scores(warps, x[rows])[0], (self.buckets / buckets, (self.buckets + 1) / buckets)
            chains.append((warps, train_further(chain, z, weights[rows], stretch, self.all_links, rng)))
        return replace(self, mixtures=mixtures, chains=tuple(chains), buckets=self.buckets + 1, blocks=blocks)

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
