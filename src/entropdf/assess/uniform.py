"""Rows as probabilities: each cell through its column's cdf, so uniform if the density is right."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.assess.held_out import rounding
from entropdf.data.column import Column
from entropdf.data.measurements import Measurements
from entropdf.data.standardise import standardise
from entropdf.density.density import SPACE_BLOCK, Density

DRAWS = 2**17  # they stand in for the margins, in several dimensions
PAIRED_DRAWS = 20_000
EDGE = 1e-16
# A column's cdf (from below or above), its quantiles, and the cdf of some draws.
Margin = tuple[Callable[[Array, int], Array], Callable[[Array], Array], Array]


@dataclass(frozen=True, eq=False)
class Uniform:
    density: Density
    rows: Array  # (rows, dim), NaN where a cell is missing
    draws: Array  # from the density, treated as the rows were
    quantiles: tuple[Callable[[Array], Array], ...]  # of each column, in the model's coordinate
    cdfs: tuple[Callable[[Array, int], Array], ...]

    @classmethod
    def of(cls, density: Density, rows: Measurements, rng: Generator) -> Uniform:
        """A rounded or censored value, or one with a cell, goes to a random place in its share of [0, 1]."""
        observed = standardise(rows, density.columns, np.ones(len(rows)), rounding(rows, density.columns))
        lower, upper = observed.intervals()
        if density.dim == 1:
            curve = density.curve
            margins: list[Margin] = [(lambda z, _: curve.cdf(z), curve.ppf, rng.random(PAIRED_DRAWS))]
        else:
            sample = np.concatenate(
                [density.law.sample(SPACE_BLOCK, rng) for _ in range(DRAWS // SPACE_BLOCK)]
            )
            margins = [_empirical(*pair, rng) for pair in zip(density.columns, sample.T, strict=True)]
        probabilities, draws = np.full(lower.shape, np.nan), np.empty((PAIRED_DRAWS, density.dim))
        for j, (column, (cdf, _, drawn)) in enumerate(zip(density.columns, margins, strict=True)):
            known = np.isfinite(rows.lower[:, j]) | np.isfinite(rows.upper[:, j])
            start, end = (
                _unrolled(column, cdf, ends[known, j], side) for side, ends in enumerate((lower, upper))
            )
            spread = start + rng.random(len(start)) * (end - start)
            probabilities[known, j] = spread % 1 if column.periodic else spread
            exact = (rows.lower == rows.upper)[known, j]
            draws[:, j] = _coarsened(drawn, start[exact], end[exact], rng) % 1
        cdfs, quantiles, _ = zip(*margins, strict=True)
        return cls(density, probabilities.clip(EDGE, 1 - EDGE), draws.clip(EDGE, 1 - EDGE), quantiles, cdfs)

    def columns(self) -> list[tuple[int, Array]]:
        """Each column that has values: its position, and its probabilities, sorted."""
        ordered = [np.sort(values[~np.isnan(values)]) for values in self.rows.T]
        return [(j, values) for j, values in enumerate(ordered) if len(values)]

    def value(self, j: int, probability: float) -> float:
        """A quantile of column j, in the user's units."""
        return float(self.density.columns[j].to_user(self.quantiles[j](np.array([probability])))[0])

    def edges(self, j: int, bins: int) -> Array:
        """Of about equally likely bins that split no cell of column j. A category has one for each level."""
        column, ends = self.density.columns[j], self.density.columns[j].cells
        if column.kind != "category":
            ends = np.array(column.cell_around(self.quantiles[j](np.linspace(0, 1, bins + 1)[1:-1])))
        inner = self.cdfs[j](ends[(ends > column.support[0]) & (ends < column.support[1])], 1)
        edges = np.unique(np.r_[0, inner, 1])
        return np.r_[edges[:-1][np.diff(edges) > 1e-9], 1]


def _empirical(column: Column, values: Array, rng: Generator) -> Margin:
    if column.has_cells:
        start, end = column.cell_around(values)
        values = start + rng.random(len(values)) * (end - start)
    ordered = np.sort(values)

    def cdf(z: Array, side: int) -> Array:  # a value lies anywhere between the ranks of its neighbours
        return (ordered.searchsorted(z) + side) / (len(ordered) + 1)

    ranks = np.arange(1, len(ordered) + 1) / (len(ordered) + 1)
    return cdf, lambda p: np.interp(p, ranks, ordered), cdf(values[:PAIRED_DRAWS], 1)


def _unrolled(column: Column, cdf: Callable[[Array, int], Array], z: Array, side: int) -> Array:
    """The cdf, which on a circle gains 1 with every turn."""
    if not column.periodic:
        return cdf(z, side)
    low, high = column.support
    turns, rest = np.divmod(z - low, high - low)
    return turns + cdf(low + rest, side)


def _coarsened(drawn: Array, start: Array, end: Array, rng: Generator) -> Array:
    """Draws that fall in a cell of the data lose their place in it, as the data did."""
    if not len(start):
        return drawn
    start, first = np.unique(start, return_index=True)
    # On a circle, a cell may straddle the seam.
    drawn = drawn - (drawn > 1 + start[0]) + (drawn < end.max() - 1)
    cell = np.maximum(start.searchsorted(drawn, "right") - 1, 0)
    low, high = start[cell], end[first][cell]
    return np.where((drawn >= low) & (drawn < high), low + rng.random(len(drawn)) * (high - low), drawn)
