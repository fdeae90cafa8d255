"""The kinds of column. Each maps its values to the continuous coordinate that models work in, and back.

A value with a probability of its own (a point mass, a count, a level) owns a *cell* of that coordinate.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, get_args

import numpy as np

from entropdf.arrays import Array
from entropdf.data.inputs import as_numbers
from entropdf.data.labels import Labels, encode
from entropdf.data.storms import Storms
from entropdf.dual import namespace
from entropdf.record import Record
from entropdf.text import listed

Kind = Literal["continuous", "count", "category"]
KINDS = get_args(Kind)
GAP = 0.5  # the width of a point mass's cell
FARTHEST = 1e100  # in model coordinates; squares of it must not overflow
LISTED_COUNTS = 2048  # a table resolves this many counts one by one, and interpolates past them
_KEYS = "name origin scale low high periodic step atoms seen inferred grid digits heaps storms"


@dataclass(frozen=True, eq=False)
class Column(Record, saved=f"continuous: {_KEYS}"):
    """A continuous column. Its coordinate is (x - origin) / scale, with a cell cut in at each point mass."""

    kind: ClassVar[Kind] = "continuous"
    name: str
    origin: float = 0.0
    scale: float = 1.0
    low: float = -np.inf  # bounds, or the ends of one period
    high: float = np.inf
    periodic: bool = False
    step: float = 0.0  # to which the values were rounded
    atoms: tuple[float, ...] = ()  # point masses, rising
    seen: tuple[float, float] = (-np.inf, np.inf)  # the least and the greatest value in the data
    inferred: tuple[bool, bool] = (False, False)  # whether each bound was inferred rather than declared
    grid: float = 0.0  # every value is the least one plus a multiple of this
    digits: tuple[float, ...] = ()  # where some last digits are favoured: the shares of successive multiples
    heaps: Array | None = None  # (2, knots): a rising map that is level at each value that the data repeats
    storms: Storms | None = None  # where its high values come in runs

    @property
    def labels(self) -> Labels:
        """What a category's values 0, 1, ... stand for, unless they stand for themselves."""
        return ()

    @property
    def has_cells(self) -> bool:
        return bool(self.atoms)

    @cached_property
    def _shifts(self) -> Array:
        """What is added to the coordinate of values that have 0, 1, ... point masses below them."""
        return GAP * (np.arange(len(self.atoms) + 1) - np.searchsorted(self.atoms, self.origin, "right"))

    @cached_property
    def cells(self) -> Array:
        """`(2, cells)`: where each cell starts and ends."""
        return np.array(self.box(np.array(self.atoms)))

    @cached_property
    def support(self) -> tuple[float, float]:
        """The bounds in the model's coordinate."""
        low, high = self.to_model(np.array([self.low]), "left"), self.to_model(np.array([self.high]))
        return float(low[0]), float(high[0])

    @property
    def declared(self) -> tuple[float, float]:
        """The bounds, without those that were inferred."""
        return -np.inf if self.inferred[0] else self.low, np.inf if self.inferred[1] else self.high

    def numbers(self, values: Any, what: str) -> Array:
        """A user's values as numbers."""
        return as_numbers(values, what)

    def text(self, x: float) -> str:
        """A value as the user would write it."""
        if np.isnan(x) or (self.labels and not 0 <= x < len(self.labels)):
            return "unknown"
        return str(self.labels[int(x)]) if self.labels else f"{x:g}"

    def range_text(self) -> str:
        if self.kind == "category":
            return f"its levels are {listed([self.text(atom) for atom in self.atoms])}"
        return f"it {'is a count, and ' * (self.kind == 'count')}lies between {self.low:g} and {self.high:g}"

    def wrap(self, x: Array) -> Array:
        """Bring the values of a periodic column into its period."""
        if not self.periodic:
            return x
        with np.errstate(invalid="ignore"):
            return self.low + (x - self.low) % (self.high - self.low)

    def to_model(self, x: Array, side: str = "right") -> Array:
        """A value that has a cell goes to the `side` end of it."""
        xp = namespace(x)
        with np.errstate(over="ignore"):
            z = (x - self.origin) / self.scale
        if self.atoms:
            z += xp.take(
                self._shifts, xp.searchsorted(np.array(self.atoms), x, "left" if side == "left" else "right")
            )
        return z

    def to_user(self, z: Array) -> Array:
        xp = namespace(z)
        passed = xp.searchsorted(self.cells[0], z, "right") if self.atoms else 0
        with np.errstate(over="ignore"):
            x = self.origin + self.scale * (z - xp.take(self._shifts, passed))
        if self.atoms:  # inside a cell, that formula falls short of the point mass
            floor = xp.take(np.r_[-np.inf, self.atoms], passed)
            x = xp.where(z <= xp.take(np.r_[-np.inf, self.cells[1]], passed), floor, xp.maximum(x, floor))
        return xp.minimum(xp.maximum(x, self.low), self.high)

    def at_atom(self, x: Array) -> Array:
        """Which values have a cell."""
        xp = namespace(x)
        return xp.isin(x, np.array(self.atoms))

    def admits(self, x: Array) -> Array:
        """Which values are of this kind, and within the declared bounds."""
        low, high = self.declared
        return (x >= low) & (x <= high) | self.periodic

    def box(self, x: Array) -> tuple[Array, Array]:
        """The ends of each value's cell. They are equal where it has none."""
        upper = self.to_model(x)
        return self.to_model(x, "left") if self.has_cells else upper, upper

    def middle(self, x: Array) -> Array:
        lower, upper = self.box(x)
        return lower / 2 + upper / 2 if self.has_cells else upper

    def cell_around(self, z: Array) -> tuple[Array, Array]:
        """The ends of the cell that each coordinate lies in, or the coordinate twice."""
        xp = namespace(z)
        if not self.has_cells:
            return z, z
        lower, upper = self.box(self.to_user(z))
        return xp.where(lower < upper, lower, z), xp.where(lower < upper, upper, z)

    def snapped(self, z: Array) -> Array:
        """A coordinate that lies in a cell goes to the middle of it."""
        lower, upper = self.cell_around(z)
        return (lower + upper) / 2 if self.has_cells else z

    def magnitude(self, z: Array) -> Array:
        """How a value enters a regression or a network: standardised, with the cells closed again."""
        return (self.to_user(z) - self.origin) / self.scale if self.has_cells else z

    def recorded(self, x: Array) -> Array:
        """Draws as the data would have recorded them."""
        kept = self.at_atom(x)
        if self.heaps is not None:
            sources, targets = self.heaps
            x = np.where(kept | (x < sources[0]) | (x > sources[-1]), x, np.interp(x, sources, targets))
            kept |= np.isin(x, targets)
        if not self.grid:
            return x
        steps = (x - self.seen[0]) / self.grid
        shares = np.array(self.digits or (1.0,))
        # Each multiple gets a stretch of the period as long as its share, placed to leave the mean alone.
        turns, rest = np.divmod(steps + len(shares) / 2 - shares @ np.arange(len(shares)), len(shares))
        steps = turns * len(shares) + np.cumsum(shares[:-1]).searchsorted(rest / len(shares), "right")
        least, most = (np.array([self.low, self.high]) - self.seen[0]) / self.grid
        steps = steps.clip(np.ceil(least - 1e-6), np.floor(most + 1e-6))
        decimals = 6 - int(np.floor(np.log10(self.grid)))  # 0.3, not 0.30000000000000004
        rounded = self.wrap(np.round(self.seen[0] + self.grid * steps, decimals)).clip(self.low, self.high)
        return _whole(np.where(kept, x, rounded), self.grid, *self.seen, *self.atoms)

    def as_context(self) -> Column:
        """As a given column, whose values are plain numbers."""
        low, high = (self.low, self.high) if self.periodic else (-np.inf, np.inf)
        return Column(self.name, low=low, high=high, periodic=self.periodic, seen=self.seen)

    def within(self, side: Array) -> Column:
        """The column bounded by two model coordinates. An end at a known value comes back exactly."""
        ends = self.to_user(side)
        for known in np.array([[0.0, 0.0], self.seen, [self.low, self.high]]):
            ends = np.where(self.to_model(known) == side, known, ends)
        return replace(self, low=min(float(ends[0]), self.seen[0]), high=max(float(ends[1]), self.seen[1]))


@dataclass(frozen=True, eq=False)
class Count(Column, saved=f"count: {_KEYS}"):
    """Whole numbers from 0 up. The cell of k runs from k / scale to (k + 1) / scale."""

    kind = "count"

    @property
    def has_cells(self) -> bool:
        return True

    @cached_property
    def cells(self) -> Array:
        first = max(self.low, self.seen[0] - LISTED_COUNTS // 8)
        return np.array(self.box(np.arange(np.ceil(first), min(first + LISTED_COUNTS, self.high + 1e-9))))

    def to_model(self, x: Array, side: str = "right") -> Array:
        xp = namespace(x)
        return (xp.ceil(x) if side == "left" else xp.floor(x) + 1) / self.scale

    def to_user(self, z: Array) -> Array:
        xp = namespace(z)
        return xp.clip(xp.ceil(z * self.scale) - 1, xp.ceil(self.low), xp.floor(self.high)) + 0.0

    def at_atom(self, x: Array) -> Array:
        xp = namespace(x)
        return (x == xp.floor(x)) & (x >= 0)

    def admits(self, x: Array) -> Array:
        return self.at_atom(x) & super().admits(x)

    def recorded(self, x: Array) -> Array:
        return _whole(x)


@dataclass(frozen=True, eq=False)
class Category(Column, saved=f"category: {_KEYS} labels"):
    """Its values are `atoms`, and the cell of the k-th runs from k to k + 1."""

    kind = "category"
    words: Labels = ()

    @property
    def labels(self) -> Labels:
        return self.words

    def numbers(self, values: Any, what: str) -> Array:
        """A label that the data did not have becomes -1, which has probability 0."""
        return encode(values, self.labels, what) if self.labels else as_numbers(values, what)

    def to_model(self, x: Array, side: str = "right") -> Array:
        xp = namespace(x)
        passed = xp.searchsorted(np.array(self.atoms), x, "left" if side == "left" else "right")
        return xp.where(xp.isnan(x), np.nan, passed)

    def to_user(self, z: Array) -> Array:
        xp = namespace(z)
        index = xp.nan_to_num(xp.ceil(z) - 1).clip(0, len(self.atoms) - 1).astype(int)
        return xp.where(xp.isnan(z), np.nan, xp.take(np.array(self.atoms), index))

    def admits(self, x: Array) -> Array:
        return self.at_atom(x)

    def magnitude(self, z: Array) -> Array:
        """Two levels are 0 and 1. More have no order, and enter by their cells alone."""
        return (z > 1) * float(len(self.atoms) == 2)

    def recorded(self, x: Array) -> Array:
        return np.array(self.labels)[x.astype(np.intp)] if self.labels else _whole(x, *self.atoms)


def _whole(x: Array, *known: float) -> Array:
    """Integers, if the known values are all whole."""
    fits = all(float(value).is_integer() for value in known) and np.abs(x).max(initial=0) < 2.0**62
    return np.round(x).astype(np.int64) if fits else x
