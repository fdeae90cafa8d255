"""The fit over the rows: for two columns with their margins, and for more as a pair plot."""

import textwrap
from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.measurements import Measurements
from entropdf.density.density import Density
from entropdf.plots.line import draw_atoms, draw_density
from entropdf.plots.mixed import draw_ranges, draw_table
from entropdf.plots.observed import Observed
from entropdf.plots.slots import Slots
from entropdf.plots.style import (
    ACCENT,
    CONTOURS,
    LEGEND,
    POINTS,
    Picture,
    label,
    legend_entries,
    new_figure,
)
from entropdf.plots.view import View

DRAWS = 200_000
MOST_COLUMNS = 8
MOST_POINTS = 3000
MOST_SLOTS = 10
Scale = View | Slots  # how a column is laid along an axis


def joint_figure(density: Density, data: Measurements | None) -> Picture:
    has_cells = any(column.has_cells for column in density.columns)
    views, draws = _scales(
        density.columns, density.sample(DRAWS if has_cells else 20_000, rng=0), 2 * MOST_SLOTS
    )
    figure = new_figure(6.6, 6.2)
    (top, corner), (main, side) = figure.subplots(
        2, 2, sharex="col", sharey="row", width_ratios=(4, 1.15), height_ratios=(1.15, 4)
    )
    smooth = [view for view in views if isinstance(view, View)]
    # Where every column keeps its own form, the density itself is at hand for contours and margins.
    is_exact = [view.column for view in smooth] == list(density.columns)
    if is_exact:
        x, y = (view.grid(220) for view in smooth)
        _draw_points(main, views, data, (0, 1), 11)
        if len(rest := _off_atoms(smooth, draws)):
            levels = np.quantile(density.logpdf(rest[:20_000]), [1 - mass for mass in CONTOURS])
            heights = density.logpdf(np.stack(np.meshgrid(x, y), axis=-1))
            _draw_contours(main, x, y, np.maximum(heights, levels[0] - 50), levels, 1.5)
    else:
        _draw_pair(main, views, draws, data, (0, 1), 11)
    for j, (axes, view) in enumerate(zip((top, side), views, strict=True)):
        margin = density.marginal(j) if is_exact else None
        _draw_margin(
            axes,
            view,
            draws[:, j],
            Observed.of(data, j, view.column, partial(_share_below, draws[:, j])),
            j == 1,
            margin,
        )
        axes.set_axis_off()
        if isinstance(view, Slots):
            view.mark(main, "xy"[j], 24 if j else 55)
    label(main, density.names[0], density.names[1])
    corner.set_axis_off()
    corner.legend(*main.get_legend_handles_labels(), loc="center", **LEGEND).set_in_layout(False)
    _remark(figure, views)
    return figure


def pair_figure(density: Density, data: Measurements | None, most: int = MOST_COLUMNS) -> Picture:
    """From draws, since the exact marginal of each pair would cost seconds."""
    count = min(density.dim, most)
    slots = MOST_SLOTS if count < 7 else 7
    views, draws = _scales(density.columns[:count], density.sample(DRAWS, rng=0)[:, :count], slots)
    side = min(2.0 * count + 0.6, 11)
    figure = new_figure(side, side)
    cells = figure.add_gridspec(count, count)
    panels = {(i, j): figure.add_subplot(cells[i, j]) for i in range(count) for j in range(i + 1)}
    for j, view in enumerate(views):
        _draw_margin(
            panels[j, j],
            view,
            draws[:, j],
            Observed.of(data, j, view.column, partial(_share_below, draws[:, j])),
        )
    for j, i in combinations(range(count), 2):
        _draw_pair(panels[i, j], views, draws, data, (j, i), 5)
    for (i, j), axes in panels.items():
        is_bottom, is_left = i == count - 1, j == 0 < i
        for which, view, is_named in (("x", views[j], is_bottom), ("y", views[i], is_left)):
            axis = getattr(axes, f"{which}axis")
            axis.set_major_locator(MaxNLocator(3 if count > 5 else 4))
            if isinstance(view, Slots) and (which == "x" or i != j):
                view.mark(axes, which, 14 if which == "y" else round(11 * side / count))
            if not is_named:
                axis.set_major_formatter("")
        label(axes, density.names[j] * is_bottom, density.names[i] * is_left, 16, 9)
        axes.xaxis.labelpad = 13  # clear of a factor such as 1e6
        if i == j:
            axes.set_yticks([])
            axes.spines["left"].set_visible(False)
    figure.align_labels()
    entries = legend_entries(*(axes for (i, j), axes in panels.items() if i != j))
    figure.legend(list(entries.values()), list(entries), loc="upper right", **LEGEND)
    _remark(figure, views, f"The first {count} of {density.dim} columns. " * (count < density.dim))
    return figure


def _scales(columns: Sequence[Column], draws: Array, most: int) -> tuple[list[Scale], Array]:
    """A count with many values is drawn as a rounded measurement is, and its draws are spread to suit."""
    views: list[Scale] = []
    for column, values in zip(columns, draws.T, strict=True):
        slots = Slots.of(column, values, most)
        if slots and slots.width > 1:
            column = Column(
                column.name,
                0.0,
                column.scale,
                column.low - 0.5,
                column.high + 0.5,
                step=1.0,
                seen=column.seen,
            )
            values += np.random.default_rng(len(views)).uniform(-0.5, 0.5, len(values))
        views.append(slots if slots and slots.width == 1 else View.of(column, values))
    return views, draws


def _draw_margin(
    axes: Axes,
    view: Scale,
    draws: Array,
    observed: Observed | None,
    sideways: bool = False,
    exact: Density | None = None,
) -> None:
    ordered = np.sort(draws)
    if isinstance(view, Slots):
        view.draw(axes, lambda x: ordered.searchsorted(x, "right") / len(draws), observed, sideways)
        return
    if exact:
        x = view.grid(500)
        pdf = exact.pdf(x)
    else:
        (x,), masses = _smoothed([view], _off_atoms([view], draws[:, None]), 120)
        pdf = masses / (x[1] - x[0])
    draw_density(axes, view, x, pdf, observed, sideways)
    counts = ordered.searchsorted(view.column.atoms, "right") - ordered.searchsorted(view.column.atoms)
    draw_atoms(axes, view, counts / len(draws), observed, sideways)


def _draw_pair(
    axes: Axes,
    views: Sequence[Scale],
    draws: Array,
    data: Measurements | None,
    pair: tuple[int, int],
    size: float,
) -> None:
    across, along, draws = views[pair[0]], views[pair[1]], draws[:, pair]
    if isinstance(across, Slots) and isinstance(along, Slots):
        rows, weights = (None, None) if data is None else (data.values[:, pair], data.weights)
        draw_table(axes, across, along, draws, rows, weights)
        axes.set(xlim=across.limits, ylim=along.limits)
        return
    _draw_points(axes, views, data, pair, size)
    if isinstance(across, Slots):
        draw_ranges(axes, across, draws[:, 0], draws[:, 1], sideways=False)
    elif isinstance(along, Slots):
        draw_ranges(axes, along, draws[:, 1], draws[:, 0], sideways=True)
    elif len(rest := _off_atoms([across, along], draws)):
        (x, y), masses = _smoothed([across, along], rest, 90)
        falling = np.sort(masses, axis=None)[::-1]
        levels = np.interp(list(CONTOURS), np.cumsum(falling) * DRAWS / len(rest), falling, right=np.nan)
        _draw_contours(axes, x, y, masses.T, levels, 1.1)


def _off_atoms(views: Sequence[View], draws: Array) -> Array:
    """A point mass has no density to compare with the rest."""
    on_atom = np.any([view.column.at_atom(values) for view, values in zip(views, draws.T, strict=True)], 0)
    return draws[~on_atom]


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
    axes: Axes, views: Sequence[Scale], data: Measurements | None, pair: tuple[int, int], size: float
) -> None:
    axes.set(xlim=views[pair[0]].limits, ylim=views[pair[1]].limits)
    if data is None:
        return
    text = "Data" if len(data) <= MOST_POINTS else f"{MOST_POINTS:,} rows"
    data = data.rows(np.random.default_rng(0).permutation(len(data))[:MOST_POINTS])
    x, y = (_placed(views[j], data.values[:, j], j) for j in pair)
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
    sizes = size * np.clip(20 / np.sqrt(len(data)), 0.45, 1.3) * np.minimum(weights, 12)
    censored = (np.isinf(data.lower[:, pair]) != np.isinf(data.upper[:, pair])).any(1)
    alpha = float(np.clip(12 / np.sqrt(len(data)), 0.25, 0.7))
    for rows, colour, name in ((~censored, POINTS, text), (censored, ACCENT, "Censored")):
        if rows.any():
            axes.scatter(
                x[rows], y[rows], sizes[rows], colour, alpha=alpha, lw=0, rasterized=True, label=name
            )


def _placed(view: Scale, values: Array, seed: int) -> Array:
    """Rows of one slot are spread over the part of it that the fit's ranges leave free."""
    if isinstance(view, View):
        return view.column.wrap(values)
    jitter = np.random.default_rng(seed).uniform(-0.36, 0.14, len(values))
    return np.r_[view.middles, np.nan][view.find(values)] + jitter


def _remark(figure: Figure, views: Sequence[Scale], text: str = "") -> None:
    smooth = [view for view in views if isinstance(view, View)]
    text += "Bars span the fit's central ranges at each level. " * (0 < len(smooth) < len(views))
    text += "A box's area is a share. " * (len(views) - len(smooth) > 1)
    text += "Contours leave out the point masses. " * (
        len(smooth) > 1 and any(v.column.atoms for v in smooth)
    )
    text += "Far values lie off the axes." * any(view.is_cut for view in smooth)
    if text:
        figure.supxlabel(textwrap.fill(text, int(16 * figure.get_figwidth())), fontsize=8, color=POINTS)


def _share_below(draws: Array, x: Array) -> Array:
    return (draws[:, None] <= x).mean(0)
