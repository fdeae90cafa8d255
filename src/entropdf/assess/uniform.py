"""Rows as probabilities: each cell through its column's cdf, so uniform if the density is right."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator, covering
from entropdf.assess.held_out import rounding
from entropdf.data.column import Column
from entropdf.data.measurements import Measurements
from entropdf.data.standardise import standardise
from entropdf.data.windows import WINDOWS, visibility
from entropdf.density.density import SPACE_BLOCK, Density
from entropdf.models.compound import from_scores
from entropdf.models.normal import quantile_within
from entropdf.training.redraw import inside, redraw, score_boxes

DRAWS = 2**17  # they stand in for the margins, in several dimensions
PAIRED_DRAWS = 20_000
EDGE = 1e-16
REDRAWS = 3
# A column's cdf (from below or above), its quantiles, and the cdf of some draws.
Margin = tuple[Callable[[Array, int], Array], Callable[[Array], Array], Array]


@dataclass(frozen=True, eq=False)
class Uniform:
    density: Density
    rows: Array  # (rows, dim)
    draws: Array  # from the density, treated as the rows were
    quantiles: tuple[Callable[[Array], Array], ...]  # of each column, in the model's coordinate
    cdfs: tuple[Callable[[Array, int], Array], ...]

    @classmethod
    def of(cls, density: Density, rows: Measurements, rng: Generator) -> Uniform:
        """A rounded or censored value, or one with a cell, goes to a random place in its share of [0, 1].

        Under truncation, the cdf is that of the values that could be seen.
        """
        observed = standardise(rows, density.columns, np.ones(len(rows)), rounding(rows, density.columns))
        (lower, upper), exact = observed.intervals(), observed.exact
        if density.dim == 1:
            curve = density.curve
            margins: list[Margin] = [(lambda z, _: curve.cdf(z), curve.ppf, rng.random(PAIRED_DRAWS))]
        else:
            sample = np.concatenate(
                [density.law.sample(SPACE_BLOCK, rng) for _ in range(DRAWS // SPACE_BLOCK)]
            )
            if not exact.all():
                x = _completed(density, (lower, upper), ~exact, rng)
                lower, upper = np.where(exact, lower, x), np.where(exact, upper, x)
            if observed.windows is not None:
                seen = visibility(sample, *rng.choice(observed.windows, WINDOWS).swapaxes(0, 1))[0]
                sample = sample[rng.random(len(sample)) * seen.max() <= seen]
            margins = [_empirical(*pair, rng) for pair in zip(density.columns, sample.T, strict=True)]
        probabilities, draws = np.empty(lower.shape), np.empty((len(margins[0][2]), density.dim))
        for j, (column, (cdf, _, drawn)) in enumerate(zip(density.columns, margins, strict=True)):
            start, end = (
                _unrolled(column, cdf, ends[:, j], side) for side, ends in enumerate((lower, upper))
            )
            spread = start + rng.random(len(start)) * (end - start)
            probabilities[:, j] = spread % 1 if column.periodic else spread
            draws[:, j] = _coarsened(drawn, start[exact[:, j]], end[exact[:, j]], rng) % 1
        if density.dim == 1 and observed.windows is not None:
            levels, shares = _through_windows(curve.cdf(observed.windows.ravel()).reshape(-1, 2))
            probabilities, draws = np.interp(probabilities, levels, shares), rng.random(draws.shape)
            margins = [
                (
                    lambda z, _: np.interp(curve.cdf(z), levels, shares),
                    lambda p: curve.ppf(np.interp(p, shares, levels)),
                    draws,
                )
            ]
        cdfs, quantiles, _ = zip(*margins, strict=True)
        return cls(density, probabilities.clip(EDGE, 1 - EDGE), draws.clip(EDGE, 1 - EDGE), quantiles, cdfs)

    def columns(self) -> list[tuple[int, Array]]:
        """Each column's position, and its probabilities, sorted."""
        return list(enumerate(np.sort(self.rows.T)))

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


def _completed(density: Density, boxes: tuple[Array, Array], unknown: Array, rng: Generator) -> Array:
    """Unknown cells are drawn given the rest of their rows, which may be why they are unknown."""
    curves = tuple(density._evidence(j).curve or density.curve for j in range(density.dim))
    scores = quantile_within(*score_boxes(curves, *boxes), rng.random(unknown.shape))
    x = inside(from_scores(curves, np.nan_to_num(scores)), *boxes)
    for _ in range(REDRAWS):
        x = redraw(density.law, curves, x, boxes, unknown, rng)
    return x


def _through_windows(windows: Array) -> tuple[Array, Array]:
    """Levels of the cdf, and the share of the seen values below each. `windows` holds their ends' levels."""
    levels, places = np.unique(windows, return_inverse=True)
    heights = covering(
        places[:, 0], places[:, 1], 1 / np.maximum(np.diff(windows)[:, 0], 1e-9), len(levels) - 1
    )
    shares = np.r_[0, np.cumsum(np.maximum(heights, 0) * np.diff(levels))]
    return levels, shares / max(shares[-1], 1e-300)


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
