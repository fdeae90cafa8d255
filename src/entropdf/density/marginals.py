"""The law of some columns: in closed form, by integrating the others out, or by a fit to draws."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import interpolate, special

from entropdf.arrays import Array, Generator, in_blocks, logsumexp, sobol_points, softmax
from entropdf.data.column import Column
from entropdf.data.observations import Observations
from entropdf.density.model import Model
from entropdf.density.pairs import Pairs
from entropdf.methods.auto import Auto
from entropdf.models.compound import Reordered, Warped
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.sections import Sections
from entropdf.models.tabulate import LogDensity, tabulate
from entropdf.models.unconstrained import into_box, out_of_box
from entropdf.parallel import in_threads
from entropdf.training.em import fit_mixture
from entropdf.training.far_tails import FarDraws, stretch_between

NODES = 2**11  # for each value of the kept column
REFIT_DRAWS = 30_000
FAR_LEVELS = 2e-4, 5e-6  # the tail that is stretched, and the quantile that it is matched at


def tabulate_column(column: Column, log_density: LogDensity, seeds: Array, tolerance: float = 1e-4) -> Curve:
    """A table of a density that jumps at the ends of the column's cells."""
    hair = 1e-11 * np.maximum(np.abs(column.cells), 1)
    return tabulate(
        log_density, np.r_[seeds, *(column.cells - hair), *(column.cells + hair)], column.support, tolerance
    )[0]


def project(
    model: Model, kept: list[int], error: float, curves: Sequence[Curve | None], pairs: Callable[[], Pairs]
) -> tuple[Law, float, list[str]]:
    """The law, the error of its normaliser, and notes on how it was found.

    `error` is the model's own, and `curves` are its columns' own fits, if it has any.
    """
    columns, rng = [model.columns[j] for j in kept], np.random.default_rng(0)
    exact = model.law.marginal(kept)
    if len(kept) == 1:
        seeds = np.quantile(model._few_draws[:, kept[0]], special.ndtr(np.linspace(-4.2, 4.2, 200)))
        if exact:
            return tabulate_column(columns[0], lambda x: exact.logpdf(x[:, None]), seeds), 0.0, []
        if model.dim == 2:
            return _summed(model, kept[0], seeds, curves[1 - kept[0]] if curves else None), 0.0, []
        if found := _integrated(model, kept[0], seeds, rng):
            return found[0], 0.0, [f"The other columns were integrated out, to about {found[1]:.1%}."]
        draws = model._draws
        note = f"This marginal was fitted to {len(draws):,} draws; tails rarer than 1e-5 are extrapolated."
        curve = refit(columns, draws[:, kept], rng)[0]
        assert isinstance(curve, Curve)
        return _with_far_tails(model, kept[0], curve, curves), 0.0, [note]
    if exact:
        return exact, error, []
    if len(kept) == model.dim:
        return Reordered(model.law, tuple(kept)), error, []
    if len(kept) == 2 and (pair := pairs()(kept, rng)):
        return pair, 0.0, [f"This marginal was fitted to {len(model._draws):,} draws from the joint density."]
    law, error = refit(columns, model._draws[:REFIT_DRAWS, kept], rng)
    return law, error, [f"This marginal was fitted to {REFIT_DRAWS:,} draws from the joint density."]


def _summed(model: Model, j: int, seeds: Array, other: Curve | None) -> Curve:
    """The marginal of one of two columns, by a quadrature over the other at each value."""
    column, summed = model.columns[j], model.columns[1 - j]
    if other is None:
        ends = np.quantile(model._few_draws[:, 1 - j], special.ndtr(np.linspace(-4, 4, 33)))
        other = Curve.normalised(
            ends, -np.log(np.gradient(ends) + 1e-9) - np.linspace(-4, 4, 33) ** 2 / 2, None, None
        )

    def log_density(z: Array) -> Array:
        def heights(points: Array, rows: Array) -> Array:
            pairs = np.c_[np.tile(z[rows], len(points)), points.ravel()]
            return in_blocks(model.law.logpdf, pairs[:, :: 1 - 2 * j], 2560).reshape(points.shape)

        return in_threads(
            lambda rows: Sections.of(heights, rows, summed, other).log_totals, np.arange(len(z)), 64
        )

    return tabulate_column(column, log_density, seeds[::2], 2e-3)


def refit(columns: Sequence[Column], z: Array, rng: Generator) -> tuple[Law, float]:
    fit = Auto().fit(Observations.of_points(columns, z, np.ones(len(z))), "normal", rng)
    return fit.law, fit.normaliser_error


def _with_far_tails(model: Model, j: int, curve: Curve, curves: Sequence[Curve | None]) -> Curve:
    """A fit to draws, stretched to the model's own quantiles where they are too rare to be drawn."""
    column, (share, level) = model.columns[j], FAR_LEVELS
    if not any(curves) or column.kind != "continuous":
        return curve
    ordered = [
        one if other.kind == "continuous" else None for one, other in zip(curves, model.columns, strict=True)
    ]
    far = FarDraws.of(model.law, ordered, model._draws, 10 * share * np.eye(model.dim)[j])
    targets = far.quantiles(j, level)
    inner, sources = (curve.from_normal(special.ndtri([p, 1 - p])) for p in (share, level))
    clear = [(column.cells > inner[0]).all(), (column.cells < inner[1]).all()]
    law = Warped((stretch_between(curve, share, sources, np.where(clear, targets, np.nan)),), curve)
    return tabulate_column(column, lambda x: law.logpdf(x[:, None]), curve.knots)


def _integrated(model: Model, j: int, seeds: Array, rng: Generator) -> tuple[Curve, float] | None:
    """The marginal of one column and its typical error, unless the weights are too uneven to trust.

    A mixture fitted to the draws proposes the other columns at each value, from one set of Sobol' points.
    """
    if model.dim > 6 or any(column.has_cells for column in model.columns):
        return None
    support = model._box
    y = out_of_box(model._few_draws, support)
    mixture = fit_mixture(y, np.ones(len(y)), 16, rng)
    mixture = replace(mixture, shapes=1.3 * mixture.shapes, dof=np.full_like(mixture.dof, 5.0))
    inner = np.unique(out_of_box(seeds[::2, None], support[[j]])[:, 0])
    reach = (inner[-1] - inner[0]) * 0.02 * (1.25 ** np.arange(1, 16) - 1)
    grid = np.unique(np.r_[inner[0] - reach, inner, inner[-1] + reach])
    cube = sobol_points(NODES, model.dim + 1, rng)

    def at(values: Array) -> tuple[Array, Array]:
        """The log-density in the open coordinate, and the relative gap between two halves of the points."""
        halves = []
        for value in values[:, None]:
            proposal = mixture.given([j], value)
            others = proposal.from_cube(cube)
            x, log_volume = into_box(np.insert(others, j, value, axis=1), support)
            log_weights = model.law.logpdf(x) + log_volume - proposal.logpdf(others)
            halves.append(logsumexp(log_weights.reshape(2, -1), axis=1) - np.log(len(cube)))
        first, second = np.maximum(halves, -1e5).T
        return np.logaddexp(first, second), np.abs(np.tanh((first - second) / 2))

    heights, gaps = at(grid)
    masses = softmax(heights) * np.gradient(grid)
    if (error := float(np.sqrt(masses @ gaps**2 / masses.sum()))) > 0.015:
        return None
    for _ in range(3):  # add points where the curve bends more than they show
        middles = (grid[1:] + grid[:-1]) / 2
        bend = np.abs(
            interpolate.PchipInterpolator(grid, heights)(middles) - (heights[1:] + heights[:-1]) / 2
        )
        middles = middles[(bend > 0.02) & (np.maximum(heights[1:], heights[:-1]) > heights.max() - 15)]
        if len(middles):
            order = np.argsort(np.r_[grid, middles])
            grid, heights = np.r_[grid, middles][order], np.r_[heights, at(middles)[0]][order]
    spline = interpolate.Akima1DInterpolator(grid, heights, method="makima")
    slopes = np.maximum(np.abs(np.diff(heights) / np.diff(grid))[[0, -1]], 1)

    def log_density(x: Array) -> Array:
        t = out_of_box(x[:, None], support[[j]])
        inside = t[:, 0].clip(grid[0], grid[-1])
        beyond = np.abs(t[:, 0] - inside) * slopes[(t[:, 0] > inside).astype(int)]
        return spline(inside) - beyond - into_box(t, support[[j]])[1]

    return tabulate(log_density, seeds, tuple(support[j]))[0], error
