"""Sparse additive functions of several columns: a hidden layer whose units each see one or two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entropdf.arrays import Array
from entropdf.dual import namespace
from entropdf.record import Record

# A group of units: its kind, and the one or two inputs that it sees.
Group = tuple[str, int, int]
BUMPS = {"broad": 6, "medium": 9, "fine": 14, "finest": 32}
PATCH = 5  # bumps along each of its two inputs
_TABLE = 2048


@dataclass(frozen=True, eq=False)
class Inputs(Record, saved="inputs: centres spreads reach"):
    """How columns enter the units: centred and scaled, with far values drawn in."""

    centres: Array
    spreads: Array
    reach: Array  # (2, dim): the range of the compressed values in the data

    @classmethod
    def of(cls, x: Array) -> Inputs:
        low, centres, high = np.quantile(x, [0.1, 0.5, 0.9], axis=0)
        spreads = np.maximum((high - low) / 2.56, 1e-3 * x.std(0)) + 1e-300
        spreads = np.where(high > low, spreads, x.std(0) + (x.std(0) == 0))  # as for a rare flag
        unbounded = cls(centres, spreads, np.array([[-np.inf], [np.inf]]).repeat(x.shape[1], 1))
        compressed = unbounded.compress(unbounded.standardise(x))
        return cls(centres, spreads, np.array([compressed.min(0), compressed.max(0)]))

    def standardise(self, x: Array, j: int | slice = slice(None)) -> Array:
        return (x - self.centres[j]) / self.spreads[j]

    def compress(self, standard: Array, j: int | slice = slice(None)) -> Array:
        """Close to the input near 0, logarithmic further out, and level well past the data."""
        xp = namespace(standard)
        return xp.clip(2 * xp.arcsinh(standard / 2), self.reach[0, j] - 1, self.reach[1, j] + 1)

    def units(self, group: Group, compressed: Array) -> Array:
        """The outputs of a group other than the levels', `(units, n)`, from the compressed inputs."""
        xp = namespace(compressed)
        kind, first, second = group
        t = compressed[first]
        if kind == "slope":
            return t[None]
        if kind == "line":
            return 2 * xp.sinh(t / 2)[None]
        if kind == "square":
            return (2 * xp.sinh(t / 2))[None] ** 2 / 2
        if kind == "product":
            return (4 * xp.sinh(t / 2) * xp.sinh(compressed[second] / 2))[None]
        if kind == "patch":
            across, along = self.bumps(t, first, PATCH), self.bumps(compressed[second], second, PATCH)
            return (across[:, None] * along).reshape(-1, len(t))
        return self.bumps(t, first, BUMPS[kind])

    def bumps(self, t: Array, j: int, count: int) -> Array:
        xp = namespace(t)
        centres, spacing = xp.linspace(self.reach[0, j], self.reach[1, j], count, retstep=True)
        return xp.exp(-0.5 * xp.minimum(((t - centres[:, None]) / (1.1 * spacing + 1e-300)) ** 2, 80))


@dataclass(eq=False)
class Features:
    """Rows as units read them. The arrays are `(inputs, n)`."""

    standard: Array
    compressed: Array
    levels: Array  # of a discrete input: which of its values, or of the stretches between them


@dataclass(frozen=True, eq=False)
class Additive(Record, saved="additive: inputs constant slopes groups weights"):
    """A constant, plus a linear function of the standardised columns, plus groups of units."""

    inputs: Inputs
    constant: float
    slopes: Array  # (dim,)
    groups: tuple[Group, ...] = ()
    weights: tuple[Array, ...] = ()

    @property
    def parents(self) -> set[int]:
        return {*np.flatnonzero(self.slopes).tolist(), *(j for group in self.groups for j in group[1:])}

    @cached_property
    def _tables(self) -> dict[int, tuple[float, float, Array]]:
        """The groups that see one column, summed on a fine grid: faster than the units themselves."""
        tables: dict[int, tuple[float, float, Array]] = {}
        for (kind, j, other), weights in zip(self.groups, self.weights, strict=True):
            if j == other and kind != "levels":
                grid, step = np.linspace(
                    self.inputs.reach[0, j] - 1, self.inputs.reach[1, j] + 1, _TABLE, retstep=True
                )
                values = weights @ self.inputs.units((kind, j, j), np.broadcast_to(grid, (j + 1, len(grid))))
                tables[j] = (grid[0], float(step), values + (tables[j][2] if j in tables else 0))
        return tables

    def __call__(self, features: Features) -> Array:
        xp = namespace(features.standard)
        total, compressed = self.constant + self.slopes @ features.standard, features.compressed
        for j, (start, step, values) in self._tables.items():
            position = (compressed[j] - start) / step
            index = xp.minimum(position.astype(int), len(values) - 2)
            left = xp.take(values, index)
            total += left + (position - index) * (xp.take(values, index + 1) - left)
        for group, weights in zip(self.groups, self.weights, strict=True):
            if group[0] == "levels":
                total += xp.take(weights, features.levels[group[1]])
            elif group[0] == "patch":  # without the products of all pairs of bumps
                across, along = (self.inputs.bumps(compressed[j], j, PATCH) for j in group[1:])
                total += (across * (weights.reshape(PATCH, PATCH) @ along)).sum(0)
            elif group[1] != group[2]:
                total += weights @ self.inputs.units(group, compressed)
        return total
