"""A reference tilted by a network with one hidden layer: q(x) exp(-Σ λi gi(x)), a unit for each gi."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entropdf.arrays import Array
from entropdf.models.parametric import Parametric, Reference

BUMP, PEAK, STEP = range(3)


def activate(kinds: Array, u: Array) -> tuple[Array, Array]:
    """Each row of `u` through its unit's activation: values and derivatives."""
    values, slopes = np.empty_like(u), np.empty_like(u)
    for kind in (present := set(kinds.tolist())):
        rows = kinds == kind if len(present) > 1 else slice(None)
        v = u[rows]
        if kind == BUMP:
            values[rows] = bell = np.exp(-0.5 * np.minimum(v * v, 80))
            slopes[rows] = -v * bell
        elif kind == PEAK:
            root = np.sqrt(0.003 + v * v)
            values[rows] = peak = 1 / (1 + root)
            slopes[rows] = -peak * peak * v / root
        else:
            values[rows] = step = np.tanh(v)
            slopes[rows] = 1 - step * step
    return values, slopes


@dataclass(frozen=True, eq=False)
class Axis:
    """The network's input: a rising function of x that stays put past the data, leaving tails to q."""

    knots: Array
    values: Array
    at_cells: Array
    finest: Array  # at each cell, the width of the narrowest unit that the data can show

    @cached_property
    def typical_finest(self) -> float:
        return float(np.median(self.finest))

    def __call__(self, x: Array) -> Array:
        return np.interp(x, self.knots, self.values)


@dataclass(frozen=True, eq=False)
class Units:
    kinds: Array
    centres: Array
    widths: Array

    def __len__(self) -> int:
        return len(self.kinds)

    def __call__(self, t: Array) -> Array:
        """`(units, points)`."""
        return activate(self.kinds, (t - self.centres[:, None]) / self.widths[:, None])[0]

    def __add__(self, other: Units) -> Units:
        return Units(
            *(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def pick(self, rows: Array | list[int]) -> Units:
        return Units(self.kinds[rows], self.centres[rows], self.widths[rows])


class UnitTilt(Parametric):
    """θ holds the reference's parameters, then the multipliers. The units stay where they are."""

    def __init__(self, reference: Reference, axis: Axis, units: Units, precision: Array) -> None:
        self.reference, self.axis, self.initial, self.name = reference, axis, units, reference.name
        self.split, self.skew = len(reference.prior_mean), reference.skew
        self.prior_mean = np.concatenate([reference.prior_mean, np.zeros(len(precision))])
        self.prior_precision = np.concatenate([reference.prior_precision, precision])

    @cached_property
    def _outputs(self) -> Array:
        return self.initial(self.axis.at_cells)

    def units(self, theta: Array) -> Units:
        return self.initial

    def multipliers(self, theta: Array) -> Array:
        return theta[self.split : self.split + len(self.initial)]

    def tilt(self, theta: Array, x: Array) -> Array:
        return -self.multipliers(theta) @ self.units(theta)(self.axis(x))

    def _energy(self, theta: Array) -> tuple[Array, Array]:
        """Σ λi gi at the cells, and its derivatives."""
        return self.multipliers(theta) @ self._outputs, self._outputs

    def masses(self, theta: Array, edges: Array) -> tuple[Array, Array]:
        masses, derivatives = self.reference.masses(theta[: self.split], edges)
        energy, changes = self._energy(theta)
        tilt = np.exp(-energy)
        masses = np.maximum(masses, 1e-15) * tilt  # what a cdf cannot resolve may still be tilted up
        return masses, np.concatenate([derivatives * tilt, -changes * masses])

    def log_density(self, theta: Array, x: Array) -> Array:
        return self.reference.log_density(theta[: self.split], x) + self.tilt(theta, x)

    def ends(self, theta: Array) -> tuple[float, float]:
        return self.reference.ends(theta[: self.split])

    def landmarks(self, theta: Array) -> Array:
        return self.reference.landmarks(theta[: self.split])


class TrainedTilt(UnitTilt):
    """The hidden layer is trained too: θ goes on with each unit's shift, then its change of log-width."""

    def __init__(self, reference: Reference, axis: Axis, units: Units, precision: float) -> None:
        super().__init__(reference, axis, units, np.repeat([precision, 0.5, 0.3], len(units)))
        self._finest = np.minimum(np.interp(units.centres, axis.at_cells, axis.finest), 0.9 * units.widths)
        self._stride = np.maximum(units.widths, 0.3)

    def units(self, theta: Array) -> Units:
        _, shifts, stretches = theta[self.split :].reshape(3, -1)
        widths = self._finest + (self.initial.widths - self._finest) * np.exp(stretches)
        return Units(self.initial.kinds, self.initial.centres + self._stride * shifts, widths)

    def _energy(self, theta: Array) -> tuple[Array, Array]:
        units, multipliers = self.units(theta), self.multipliers(theta)
        u = (self.axis.at_cells - units.centres[:, None]) / units.widths[:, None]
        values, slopes = activate(units.kinds, u)
        slopes *= -(multipliers / units.widths)[:, None]
        by_shift, by_stretch = (
            slopes * self._stride[:, None],
            slopes * u * (units.widths - self._finest)[:, None],
        )
        return multipliers @ values, np.concatenate([values, by_shift, by_stretch])
