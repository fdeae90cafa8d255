"""Contours over points: for two columns with their margins, and for more as a pair plot."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from entropdf.arrays import Array
from entropdf.data.measurements import Measurements
from entropdf.density.density import Density
from entropdf.plots.line import draw_density
from entropdf.plots.observed import Observed
from entropdf.plots.style import ACCENT, LEGEND, POINTS, Picture, label, new_figure
from entropdf.plots.view import View

CONTOURS = {0.99: "#7fb0de", 0.9: "#3d86c9", 0.5: "#083d73"}  # the mass inside, and the colour
DRAWS = 200_000
MOST_COLUMNS = 8
MOST_POINTS = 3000


def joint_figure(density: Density, data: Measurements | None) -> Picture:
    draws = density.sample(20_000, rng=0)
    views = [View.of(column, draws[:, j]) for j, column in enumerate(density.columns)]
    figure = new_figure(6.6, 6.2)
    (top, corner), (main, side) = figure.subplots(
        2, 2, sharex="col", sharey="row", width_ratios=(4, 1.15), height_ratios=(1.15, 4)
    )
    x, y = (view.grid(220) for view in views)
    levels = np.quantile(density.logpdf(_off_atoms(views, draws)), [1 - mass for mass in CONTOURS])
    heights = density.logpdf(np.stack(np.meshgrid(x, y), axis=-1))
    _draw_points(main, views, data, (0, 1), 11)
    _draw_contours(main, x, y, np.maximum(heights, levels[0] - 50), levels, 1.5)
    for j, (axes, view) in enumerate(zip((top, side), views, strict=True)):
        grid = view.grid(500)
        pdf = density.marginal(j).pdf(grid)
        draw_density(axes, view, grid, pdf, Observed.of(data, j, view.column), sideways=j == 1)
        axes.set_axis_off()
    label(main, density.names[0], density.names[1])
    corner.set_axis_off()
    corner.legend(*main.get_legend_handles_labels(), loc="center", **LEGEND).set_in_layout(False)
    _remark(figure, views)
    return figure


def pair_figure(density: Density, data: Measurements | None, most: int = MOST_COLUMNS) -> Picture:
    """From draws, since the exact marginal of each pair would cost seconds."""
    count = min(density.dim, most)
    draws = density.sample(DRAWS, rng=0)[:, :count]
    views = [View.of(column, draws[:, j]) for j, column in enumerate(density.columns[:count])]
    side = min(2.0 * count + 0.6, 11)
    figure = new_figure(side, side)
    cells = figure.add_gridspec(count, count)
    panels = {(i, j): figure.add_subplot(cells[i, j]) for i in range(count) for j in range(i + 1)}
    for j, view in enumerate(views):
        (x,), masses = _smoothed([view], _off_atoms([view], draws[:, [j]]), 120)
        draw_density(panels[j, j], view, x, masses / (x[1] - x[0]), Observed.of(data, j, view.column))
    for j, i in combinations(range(count), 2):
        pair = _off_atoms([views[j], views[i]], draws[:, [j, i]])
        (x, y), masses = _smoothed([views[j], views[i]], pair, 90)
        falling = np.sort(masses, axis=None)[::-1]
        levels = np.interp(list(CONTOURS), np.cumsum(falling) * DRAWS / len(pair), falling, right=np.nan)
        _draw_points(panels[i, j], views, data, (j, i), 5)
        _draw_contours(panels[i, j], x, y, masses.T, levels, 1.1)
    for (i, j), axes in panels.items():
        is_bottom, is_left = i == count - 1, j == 0 < i
        label(axes, density.names[j] * is_bottom, density.names[i] * is_left, 16, 9)
        for axis, is_named in ((axes.xaxis, is_bottom), (axes.yaxis, is_left)):
            axis.set_major_locator(MaxNLocator(3 if count > 5 else 4))
            if not is_named:
                axis.set_major_formatter("")
        axes.xaxis.labelpad = 13  # clear of a factor such as 1e6
        if i == j:
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
    figure.align_labels()
    figure.legend(*panels[1, 0].get_legend_handles_labels(), loc="upper right", **LEGEND)
    _remark(figure, views, f"The first {count} of {density.dim} columns. " * (count < density.dim))
    return figure


def _off_atoms(views: Sequence[View], draws: Array) -> Array:
    """A point mass has no density to compare with the rest."""
    on_atom = np.any([view.column.at_atom(values) for view, values in zip(views, draws.T, strict=True)], 0)
    return draws if on_atom.all() else draws[~on_atom]


def _smoothed(views: Sequence[View], draws: Array, bins: int) -> tuple[list[Array], Array]:
    """The middles of a grid's cells, and the share of all draws in each."""
    counts, edges = np.histogramdd(draws, bins, [(view.low, view.high) for view in views])
    modes = ["wrap" if view.column.periodic else "reflect" for view in views]
    return [(e[1:] + e[:-1]) / 2 for e in edges], gaussian_filter(counts / DRAWS, 1.2, mode=modes)


def _draw_contours(axes: Axes, x: Array, y: Array, heights: Array, levels: Array, width: float) -> None:
    for (mass, colour), level in reversed(list(zip(CONTOURS.items(), levels, strict=True))):
        axes.plot([], [], color=colour, linewidth=width, label=f"{mass:.0%} of the fit")
        if heights.min() < level < heights.max():
            axes.contour(x, y, heights, [level], colors=colour, linewidths=width, linestyles="solid")


def _draw_points(
    axes: Axes, views: Sequence[View], data: Measurements | None, pair: tuple[int, int], size: float
) -> None:
    axes.set(xlim=views[pair[0]].limits, ylim=views[pair[1]].limits)
    if data is None:
        return
    text = "Data" if len(data) <= MOST_POINTS else f"{MOST_POINTS:,} rows"
    data = data.rows(np.random.default_rng(0).permutation(len(data))[:MOST_POINTS])
    x, y = (views[j].column.wrap(data.values[:, j]) for j in pair)
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
    sizes = size * np.clip(20 / np.sqrt(len(data)), 0.45, 1.3) * np.minimum(weights, 12)
    censored = (np.isinf(data.lower[:, pair]) != np.isinf(data.upper[:, pair])).any(1)
    alpha = float(np.clip(12 / np.sqrt(len(data)), 0.25, 0.7))
    for rows, colour, name in ((~censored, POINTS, text), (censored, ACCENT, "Censored")):
        if rows.any():
            axes.scatter(
                x[rows], y[rows], sizes[rows], colour, alpha=alpha, lw=0, rasterized=True, label=name
            )


def _remark(figure: Figure, views: Sequence[View], text: str = "") -> None:
    text += "Contours leave out the point masses. " * any(view.column.atoms for view in views)
    text += "Far values lie off the axes." * any(view.is_cut for view in views)
    if text:
        figure.supxlabel(text.strip(), fontsize=8, color=POINTS)
