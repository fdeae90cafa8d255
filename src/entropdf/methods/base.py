"""What a method is given and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from entropdf.arrays import Array, Generator
from entropdf.data.observations import Observations
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.textbook import Posterior
from entropdf.models.tilted import Tilted

Effort = Literal["fast", "normal", "thorough"]


@dataclass(frozen=True)
class Fit:
    law: Law  # a Curve in one dimension
    summary: str  # what was chosen, in plain words
    parameters: int
    normaliser_error: float = 0.0  # of λ0, in nats
    notes: tuple[str, ...] = ()
    formula: Tilted | None = None  # the readable q, gi, λi and λ0, where the density is one such model
    box: Array | None = None  # (dim, 2): where the method itself bounds the density
    # In several dimensions, each column's own fit and its parameters, and the values that it was fitted to.
    own: Mapping[int, tuple[Curve, float, Observations]] = field(default_factory=dict)
    estimates: tuple[tuple[str, float, float, float], ...] = ()  # of a family: as the report has them
    posterior: Posterior | None = None
    optimism: float | None = None  # as the report has it


class Method(ABC):
    name: ClassVar[str]
    # Out of: weights, bounds, periodic columns, censoring, truncation, missing cells, categories,
    # streaming, given columns, rounding, and counts, without which no kind, bound or point mass is inferred.
    honours: ClassVar[frozenset[str]] = frozenset({"weights", "bounds", "rounding"})

    @abstractmethod
    def fit(self, data: Observations, effort: Effort, rng: Generator) -> Fit:
        """Raise `DataError` where the method does not apply, and `FitError` where it fails."""
