"""Integration points on a box, and batches that join them with the sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from entropdf.arrays import Array, Generator
from entropdf.data.observations import Observations

POOL = 2**17
CELLS = 256
QUANTILES = 16


class Batch(NamedTuple):
    """Points that stand for both integrals of a loss. Either weight may be 0, and each adds up to 1."""

    points: Array  # (..., count, dim)
    mass: Array  # (..., count): the weights of a mean over the sample
    volume: Array  # those of a mean over the box


def resample(data: Observations, rng: Generator) -> Array:
    """`POOL` equally weighted points, by systematic resampling, so that no later cost depends on n."""
    order = np.argsort(data.lower[:, 0], kind="stable")
    cumulative = np.cumsum(data.weights[order])
    levels = (np.arange(POOL) + rng.random()) * (cumulative[-1] / POOL)
    return data.rows(order[np.searchsorted(cumulative[:-1], levels)]).points(rng)


@dataclass(frozen=True, eq=False)
class Grid:
    """Cells along each side of a box. Half of them are spread evenly and half follow the sample.

    Even cells alone would step over the bulk of a skewed law, or of one with an outlier.
    """

    edges: Array  # (dim, CELLS + 1)

    @classmethod
    def of(cls, points: Array, ends: Array) -> Grid:
        edges = []
        for values, (low, high) in zip(points.T, ends, strict=True):
            quantiles = np.sort(values)[np.arange(1, QUANTILES) * len(values) // QUANTILES]
            knots = np.unique(np.r_[low, np.clip(quantiles, low, high), high])
            levels = (np.linspace(0, 1, len(knots)) + (knots - low) / (high - low)) / 2
            edges.append(np.interp(np.linspace(0, 1, CELLS + 1), levels, knots))
        return cls(np.array(edges))

    @property
    def dim(self) -> int:
        return len(self.edges)

    def place(self, cube: Array) -> tuple[Array, Array]:
        """Map `(..., count, dim)` points of the unit cube to the box, with weights for a mean over it."""
        cell = (cube * CELLS).astype(np.intp)
        flat = cell + CELLS * np.arange(self.dim)
        widths = np.diff(self.edges).take(flat)
        points = self.edges[:, :-1].take(flat) + (cube * CELLS - cell) * widths
        return points, (widths * (CELLS / np.ptp(self.edges, axis=1))).prod(-1) / cube.shape[-2]

    def nodes(self, count: int, rng: Generator) -> tuple[Array, Array]:
        """Freshly scrambled Sobol' points, and their weights. `count` is a power of 2."""
        return self.place(qmc.Sobol(self.dim, rng=rng).random(count))

    def rectangle_batches(self, points: Array, steps: int, rng: Generator) -> Iterator[Batch]:
        """In one dimension: the binned sample, at a new point of each cell in every step."""
        mass = np.tile(np.histogram(points, self.edges[0])[0] / len(points), (steps, 1))
        while True:
            cube = (np.arange(CELLS) + rng.random((steps, 1))) / CELLS
            nodes, volume = self.place(cube[..., None])
            yield Batch(nodes, mass, volume)

    def sobol_batches(self, points: Array, steps: int, count: int, rng: Generator) -> Iterator[Batch]:
        """In every step, `count` new Sobol' points and half as many rows of the sample."""
        sequence, rows = qmc.Sobol(self.dim, rng=rng), count // 2
        mass = np.tile(np.r_[np.full(rows, 1 / rows), np.zeros(count)], (steps, 1))
        while True:
            nodes, volume = self.place(sequence.random(steps * count).reshape(steps, count, self.dim))
            drawn = points[((np.arange(rows) + rng.random((steps, rows))) * (len(points) / rows)).astype(int)]
            yield Batch(np.concatenate([drawn, nodes], 1), mass, np.pad(volume, ((0, 0), (rows, 0))))
