"""Let the winners of the race, which saw a sample, learn from all the other rows, a bucket at a time."""

from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.methods.auto.blending import Entrant
from entropdf.methods.auto.mixtures import mixture_name
from entropdf.models.chain import Chain
from entropdf.models.compound import Margins, Warped, to_scores
from entropdf.models.law import Law
from entropdf.models.student_mixture import StudentMixture
from entropdf.record import Record
from entropdf.training.em import absorb

SAMPLE_PRICE = 20.0  # nats
BLOCK = 8192  # rows, in a step of EM


@dataclass(frozen=True, eq=False)
class Refinement(Record, saved="refinement: mixtures chain reach layers buckets blocks"):
    """Everything that a long fit has learned so far. A checkpoint holds one."""

    mixtures: tuple[tuple[Margins, StudentMixture], ...]  # each of the normal scores under its margins
    chain: Chain | None
    reach: Array  # (2, dim): rows outside it are outliers, and would only drag the models
    layers: tuple[tuple[Array, Array], ...] = ()  # of the chain's networks
    buckets: int = 0  # how many have been learned from
    blocks: int = 0

    def learn(self, x: Array, weights: Array, buckets: int, rng: Generator) -> "Refinement":
        """From the next of `buckets` buckets in all."""
        rows = rng.permutation(np.flatnonzero(((x >= self.reach[0]) & (x <= self.reach[1])).all(1)))
        mixtures, layers, blocks = self.mixtures, self.layers, self.blocks
        for block in np.array_split(rows, len(rows) // BLOCK + 1):
            blocks += 1
            mixtures = tuple(
                (margins, absorb(mixture, to_scores(margins, x[block])[0], weights[block], 3 / (blocks + 8)))
                for margins, mixture in mixtures
            )
        if self.chain:
            from entropdf.methods.auto.chain_networks import train_further

            stretch = self.buckets / buckets, (self.buckets + 1) / buckets
            layers = train_further(self.chain, layers, x[rows], weights[rows], stretch, rng)
        return replace(self, mixtures=mixtures, layers=layers, buckets=self.buckets + 1, blocks=blocks)

    def entrants(self, tests: Array) -> list[Entrant]:
        """A model pays for whatever it still takes from the sample alone: the test rows are too few to."""
        laws: list[tuple[str, Law, int, float]] = []
        for margins, mixture in self.mixtures:
            name = mixture_name(mixture, margins)
            laws.append(
                (name, Warped.around(margins, mixture), mixture.parameters, SAMPLE_PRICE * any(margins))
            )
        if self.chain:
            from entropdf.methods.auto.chain_networks import with_networks

            count = sum(weights.size + biases.size for weights, biases in self.layers)
            laws.append(
                (
                    "a chain of regressions and networks",
                    with_networks(self.chain, self.layers),
                    count,
                    SAMPLE_PRICE,
                )
            )
        return [
            Entrant.tested(f"{name} trained on all rows", law, count, tests, price)
            for name, law, count, price in laws
        ]
