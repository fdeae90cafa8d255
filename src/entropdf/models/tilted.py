"""The one model: p(x) = q(x) exp(-λ0 - Σ λi gi(x))."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator, by_rejection
from entropdf.dual import amended, namespace
from entropdf.models.law import Law
from entropdf.record import Record
from entropdf.text import listed


class Constraints(Record, ABC):
    @abstractmethod
    def __call__(self, x: Array) -> Array:
        """The constraint functions gi at `(n, dim)` points, `(n, constraints)`."""


@dataclass(frozen=True, eq=False)
class Tilted(Law, saved="tilted: reference constraints multipliers log_normaliser ceiling"):
    """The density nearest to the reference q, in relative entropy, that meets the constraints."""

    reference: Law
    constraints: Constraints
    multipliers: Array
    log_normaliser: float  # λ0
    ceiling: float = np.inf  # caps -Σ λi gi, which makes rejection sampling exact

    @property
    def dim(self) -> int:
        return self.reference.dim

    def untilted(self) -> Law:
        return self.reference

    def explain(self, names: Sequence[str]) -> list[str]:
        count, columns = len(self.multipliers), listed(list(names))
        return [f"{self.reference} of {columns}, tilted by {count} constraints, each {self.constraints}"]

    def log_tilt(self, x: Array) -> Array:
        return namespace(x).minimum(-(self.constraints(x) @ self.multipliers), self.ceiling)

    def logpdf(self, x: Array) -> Array:
        result = self.reference.logpdf(x)
        return amended(
            result,
            result > -np.inf,
            lambda own, z: own + self.log_tilt(z.T) - self.log_normaliser,
            result,
            x.T,
        )

    def sample(self, n: int, rng: Generator) -> Array:
        acceptance = np.exp(self.log_normaliser - self.ceiling)

        def propose(wanted: int) -> tuple[Array, Array]:
            x = self.reference.sample(int(min(1.1 * wanted / acceptance + 16, 4096)), rng)
            return x, self.log_tilt(x) - self.ceiling

        return by_rejection(propose, n, acceptance, rng)
