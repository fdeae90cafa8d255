"""What every model of a density provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from entropdf.arrays import Array, Generator
from entropdf.record import Record


class Law(Record, ABC):
    """A normalised density in standardised coordinates, evaluated in float64 NumPy."""

    @property
    @abstractmethod
    def dim(self) -> int: ...

    @abstractmethod
    def logpdf(self, x: Array) -> Array:
        """`(n, dim)` finite points in, `(n,)` out."""

    @abstractmethod
    def sample(self, n: int, rng: Generator) -> Array:
        """Independent draws, `(n, dim)`."""

    def marginal(self, columns: Sequence[int]) -> "Law | None":
        """The law of some columns, in that order, if it has a closed form."""
        return self if list(columns) == list(range(self.dim)) else None
