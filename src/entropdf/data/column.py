"""A column's description, and the map between its units and the coordinate that models work in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from entropdf.arrays import Array
from entropdf.record import Record

GAP = 0.5
FARTHEST = 1e100  # in model coordinates; squares of it must not overflow


@dataclass(frozen=True, eq=False)
class Column(Record):
    """The model's coordinate is (x - origin) / scale, with a gap of width `GAP` cut in at each point mass.

    Models are continuous: the probability of a point mass is what they put in its gap.
    """

    name: str
    origin: float = 0.0
    scale: float = 1.0
    low: float = -np.inf  # declared bounds, or the ends of one period
    high: float = np.inf
    periodic: bool = False
    step: float = 0.0  # to which the values were rounded
    atoms: tuple[float, ...] = ()  # point masses, rising
    seen: tuple[float, float] = (-np.inf, np.inf)  # the least and the greatest value in the data

    @cached_property
    def _shifts(self) -> Array:
        """What is added to the coordinate of values that have 0, 1, ... point masses below them."""
        return GAP * (np.arange(len(self.atoms) + 1) - np.searchsorted(self.atoms, self.origin, "right"))

    @cached_property
    def gaps(self) -> Array:
        """Where each point mass's gap starts."""
        return self.to_model(np.array(self.atoms), "left")

    @cached_property
    def support(self) -> tuple[float, float]:
        """The bounds in the model's coordinate."""
        low, high = self.to_model(np.array([self.low]), "left"), self.to_model(np.array([self.high]))
        return float(low[0]), float(high[0])

    def wrap(self, x: Array) -> Array:
        """Bring the values of a periodic column into its period."""
        if not self.periodic:
            return x
        with np.errstate(invalid="ignore"):
            return self.low + (x - self.low) % (self.high - self.low)

    def to_model(self, x: Array, side: str = "right") -> Array:
        """A point mass goes to the `side` end of its gap."""
        with np.errstate(over="ignore"):
            z = (x - self.origin) / self.scale
        if self.atoms:
            z += self._shifts[np.searchsorted(self.atoms, x, "left" if side == "left" else "right")]
        return z

    def to_user(self, z: Array) -> Array:
        passed = np.searchsorted(self.gaps, z, "right") if self.atoms else 0
        with np.errstate(over="ignore"):
            x = self.origin + self.scale * (z - self._shifts[passed])
        if self.atoms:  # inside a gap, that formula falls short of the point mass
            floor = np.r_[-np.inf, self.atoms][passed]
            x = np.where(z <= np.r_[-np.inf, self.gaps + GAP][passed], floor, np.maximum(x, floor))
        return np.minimum(np.maximum(x, self.low), self.high)

    def within(self, side: Array) -> "Column":
        """The column bounded by two model coordinates. An end at a known value comes back exactly."""
        ends = self.to_user(side)
        for known in np.array([[0.0, 0.0], self.seen, [self.low, self.high]]):
            ends = np.where(self.to_model(known) == side, known, ends)
        return replace(self, low=min(float(ends[0]), self.seen[0]), high=max(float(ends[1]), self.seen[1]))

    def at_atom(self, x: Array) -> Array:
        return np.isin(x, self.atoms)
