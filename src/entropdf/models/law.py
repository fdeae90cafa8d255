"""What every model of a density provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from entropdf.arrays import Array, Generator
from entropdf.record import Record


class Law(Record, ABC):
    """A normalised density in standardised coordinates, evaluated in float64 NumPy.

    In several dimensions it is flat across each cell of a column, so any point of a cell stands for it.
    """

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

    def mean_logpdf(self, lower: Array, upper: Array) -> Array:
        """The log of the mean density over each row's cells. Its ends are equal where it has none."""
        return self.logpdf(lower if upper is lower else (lower + upper) / 2)

    def to_normal(self, x: Array) -> Array:
        """The Rosenblatt map, for a law that has one. A column's normal value takes that column's place."""
        raise NotImplementedError

    def from_normal(self, u: Array) -> Array:
        raise NotImplementedError
