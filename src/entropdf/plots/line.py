"""Panels for one column: the fit over the data, its tails, and a QQ plot."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from entropdf.arrays import Array
from entropdf.density.density import Density
from entropdf.plots.observed import Observed
from entropdf.plots.slots import NEGLIGIBLE, Slots
from entropdf.plots.style import (
    ACCENT,
    BAND,
    BAND_LABEL,
    BARS,
    FIT,
    LEVEL,
    POINTS,
    Picture,
    label,
    legend_above,
    new_figure,
)
from entropdf.plots.view import View, near_data
lazy from entropdf.assess.uncertainty import Uncertainty

MOST_SLOTS = 30
FEW_ATOMS = 3  # are labelled with their probabilities; more get an axis
GRID = np.linspace(0, 1, 4002)[1:-1]


def view_of(density: Density) -> View:
    return View.of(density.columns[0], density.ppf(GRID))


def slots_of(density: Density) -> Slots | None:
    return Slots.of(density.columns[0], density.ppf(GRID), MOST_SLOTS, density.pdf)


def level_figure(
    density: Density, slots: Slots, observed: Observed | None, uncertainty: Uncertainty | None, width: float
) -> Picture:
    """Levels have neither tails nor quantiles. Where they are too many to name, a second panel ranks all."""
    levels = np.array(slots.column.atoms)
    is_cut = len(levels) > len(slots.names)
    figure = new_figure(9.6 if is_cut else width, max(1.2 + 0.18 * len(slots.names), 2.2))
    panels = figure.subplots(1, 1 + is_cut, squeeze=False)[0]
    draw_slots(panels[0], density, slots, observed, uncertainty)
    if is_cut:
        masses = density.pdf(levels)
        order, ranks = np.argsort(-masses, kind="stable"), np.arange(1, len(levels) + 1)
        panels[1].plot(ranks, masses[order], color=FIT, linewidth=1.7, zorder=3)
        if observed is not None:
            shares = np.diff(observed.cdf(slots.edges))[order]
            panels[1].plot(ranks[shares > 0], shares[shares > 0], "o", color=POINTS, ms=3, mew=0)
        panels[1].set(yscale="log")
        label(panels[1], f"All {len(levels):,} levels, the commonest first", "Probability")
    legend_above(figure, *panels)
    return figure


def line_figure(density: Density, observed: Observed | None) -> Picture:
    """The fit, with its tails beside it where they don't fit into the same frame."""
    if (slots := slots_of(density)) and slots.names:
        return level_figure(density, slots, observed, None, 6.4)
    view = view_of(density)
    figure = new_figure(9.6 if view.is_cut else 6.4, 4)
    panels = figure.subplots(1, 1 + view.is_cut, squeeze=False)[0]
    draw_fit(panels[0], density, view, observed)
    if view.is_cut:
        draw_tails(panels[1], density, view, observed)
    legend_above(figure, *panels)
    return figure


def diagnostic_figure(
    density: Density, observed: Observed | None, uncertainty: Uncertainty | None, compact: bool
) -> Picture:
    if (slots := slots_of(density)) and slots.names:
        return level_figure(density, slots, observed, uncertainty, 9.6)
    view, names = view_of(density), ["tails"] + ["qq"] * (observed is not None)
    figure = new_figure(9.6, 3.1 if compact else 7)
    layout: Any = [["fit", *names]] if compact else [["fit"] * len(names), names]
    panels = figure.subplot_mosaic(layout)
    draw_fit(panels["fit"], density, view, observed, uncertainty)
    draw_tails(panels["tails"], density, view, observed, uncertainty)
    if observed is not None:
        draw_qq(panels["qq"], density, view, observed)
    legend_above(figure, *panels.values())
    return figure


def draw_density(
    axes: Axes, view: View, x: Array, pdf: Array, observed: Observed | None, sideways: bool = False
) -> float:
    """A curve over the data's histogram. Returns the height that the panel needs."""
    heights = np.zeros(1)
    if pdf.mean() * (view.high - view.low) < NEGLIGIBLE and view.column.atoms:  # they hold all of the mass
        axes.set(**{"xy"[sideways] + "lim": view.limits, "yx"[sideways] + "lim": (0, 1)})
        return 1.0
    if observed is not None:
        heights, edges = view.histogram(observed)
        way = "horizontal" if sideways else "vertical"
        axes.stairs(heights, edges, fill=True, color=BARS, orientation=way, label="Data")  # type: ignore[arg-type]
    axes.plot(*((pdf, x) if sideways else (x, pdf)), color=FIT, linewidth=1.7, zorder=3, label="Fit")
    # A density that is infinite at an edge must not flatten all the rest.
    peak = min(pdf.max(), 1.6 * max(heights.max(), np.quantile(pdf, 0.99)))
    top = 1.08 * float(max(peak, heights.max())) or 1.0
    limits = (view.limits, (0, top))
    axes.set(xlim=limits[sideways], ylim=limits[not sideways])
    return top


def draw_atoms(
    axes: Axes, view: View, masses: Array, observed: Observed | None, sideways: bool = False
) -> float:
    """Stems as tall as the point masses are likely. Returns the height that stands for probability 1."""
    atoms, way = np.array(view.column.atoms), -1 if sideways else 1
    if not len(atoms):
        return 1.0
    shares = (
        np.zeros(1) if observed is None else observed.cdf(atoms) - observed.cdf(np.nextafter(atoms, -np.inf))
    )
    unit = (
        0.93 * (axes.get_xlim() if sideways else axes.get_ylim())[1] / max(masses.max(), shares.max(), 1e-9)
    )
    size = 5 if len(atoms) <= FEW_ATOMS else 3 if len(atoms) < 60 else 2
    (axes.hlines if sideways else axes.vlines)(atoms, 0, unit * masses, color=ACCENT, linewidth=size / 3.5)
    axes.plot(*(atoms, unit * masses)[::way], "o", ms=size, color=ACCENT, label="Point mass")
    if observed is not None:
        style: dict[str, Any] = {
            "ms": 2.2 * size,
            "mew": size / 5,
            "color": POINTS,
            "label": "Its share of the data",
        }
        axes.plot(*(atoms, unit * shares)[::way], "|" if sideways else "_", **style)
    return float(unit)


def draw_fit(
    axes: Axes,
    density: Density,
    view: View,
    observed: Observed | None,
    uncertainty: Uncertainty | None = None,
) -> None:
    if slots := slots_of(density):
        draw_slots(axes, density, slots, observed, uncertainty)
        return
    x, column = view.grid(900), view.column
    top = draw_density(axes, view, x, density.pdf(x), observed)
    is_smooth = bool(axes.lines)
    if uncertainty is not None and is_smooth:
        low, high = uncertainty.band(x, LEVEL)
        axes.fill_between(x, low, high, color=BAND, alpha=0.65, linewidth=0, label=BAND_LABEL)
        axes.set_ylim(0, np.clip(1.03 * high.max(), top, 1.25 * top))
    masses = density.pdf(np.array(column.atoms))
    unit = draw_atoms(axes, view, masses, observed)
    if len(masses) > FEW_ATOMS:
        both_ways: Any = (lambda y: y / unit, lambda p: p * unit)
        scale = axes.secondary_yaxis("right" if is_smooth else "left", functions=both_ways)
        scale.set_ylabel("Probability of a point mass", color=ACCENT, fontsize=10)
        scale.tick_params(colors=ACCENT, labelsize=9)
    for atom, mass in zip(column.atoms, masses, strict=True) if len(masses) <= FEW_ATOMS else ():
        side = 1 if atom < (view.low + view.high) / 2 else -1
        axes.annotate(
            f"{mass:.1%} at {atom:g}",
            (atom, unit * mass),
            (7 * side, 2),
            textcoords="offset points",
            horizontalalignment="left" if side > 0 else "right",
            color=ACCENT,
            fontsize=9,
        )
    if observed is not None:
        if len(observed.limits):
            limits = np.unique(np.quantile(observed.limits, np.linspace(0, 1, 200), method="nearest"))
            text = f"Censored ({len(observed.limits):,})"
            axes.plot(limits, np.full(len(limits), 0.02 * top), "|", color=ACCENT, markersize=8, label=text)
        _say_beyond(axes, observed, (observed.points < view.low) | (observed.points > view.high))
    label(axes, column.name, "Probability density")
    axes.yaxis.set_visible(is_smooth)


def draw_slots(
    axes: Axes, density: Density, slots: Slots, observed: Observed | None, uncertainty: Uncertainty | None
) -> None:
    """Names are read best from top to bottom, beside bars that lie."""
    band = None if uncertainty is None else uncertainty.interval(lambda other: slots.masses(other.cdf), LEVEL)
    slots.draw(axes, density.cdf, observed, bool(slots.names), band)
    slots.mark(axes, "y" if slots.names else "x", 50)
    if observed is not None:
        _say_beyond(axes, observed, slots.find(observed.points) < 0)
    if slots.names:
        axes.invert_yaxis()
        label(axes, "Probability", slots.column.name, 30)
    else:
        label(axes, slots.column.name, "Probability" + f" of {slots.width:g} values" * int(slots.width > 1))


def _say_beyond(axes: Axes, observed: Observed, outside: Array) -> None:
    if beyond := observed.shares[np.isfinite(observed.points) & outside].sum():
        text = f"{100 * beyond:.2g}% of the data lies off this axis"
        axes.set_title(text, loc="right", fontsize=8, color=POINTS)


def draw_tails(
    axes: Axes,
    density: Density,
    view: View,
    observed: Observed | None,
    uncertainty: Uncertainty | None = None,
) -> None:
    """The lesser of cdf and sf, on a log scale, to a decade or so past the data."""
    step = int(view.column.kind == "count")  # a count's own probability belongs to both of its tails
    rarest = 0.03 / density.report.effective_rows
    p = np.geomspace(rarest, 0.5, 150)
    x = np.r_[density.ppf(p), density.isf(p)].clip(*near_data(view.column))
    values, below, above = (np.empty(0),) * 3 if observed is None else observed.ranked(own=0.5 + step / 2)
    ends = np.r_[x, values].min(), np.r_[x, values].max()
    far = density.ppf(0.5) + view.spread * np.outer([-1, 1], np.geomspace(1, 1e12, 150)).ravel()
    x = np.unique(np.r_[x, view.grid(150), far, np.nextafter(view.column.atoms, -np.inf), ends].clip(*ends))
    x = np.unique(np.round(x[np.isfinite(x)])) if step else x[np.isfinite(x)]
    is_lower = density.cdf(x) < density.sf(x - step)
    axes.plot(x, np.where(is_lower, density.cdf(x), density.sf(x - step)), color=FIT, linewidth=1.7, zorder=3)
    if uncertainty is not None:
        low, high = np.where(
            is_lower, uncertainty.band(x, LEVEL, "cdf"), uncertainty.band(x - step, LEVEL, "sf")
        )
        axes.fill_between(x, np.maximum(low, rarest / 100), high, color=BAND, alpha=0.65, linewidth=0)
    if observed is not None:
        smooth = ~np.isin(values, view.column.atoms)
        shares = np.minimum(below, above)[smooth]
        axes.plot(values[smooth], shares, "o", color=POINTS, markersize=3, markeredgewidth=0, label="Values")
    axes.set(yscale="log", ylim=(rarest, 1))
    _stretch(axes, "x", view, x)
    label(axes, view.column.name, "Tail probability")


def draw_qq(axes: Axes, density: Density, view: View, observed: Observed) -> None:
    values, below, above = observed.ranked()
    fitted = np.where(below < above, density.ppf(below), density.isf(above))
    both = np.r_[values, fitted]
    ends = [both.min(), both.max()] if len(both) else [view.low, view.high]
    axes.plot(ends, ends, color=FIT, linewidth=1.2)
    axes.plot(fitted, values, "o", color=POINTS, markersize=3, markeredgewidth=0)
    _stretch(axes, "xy", view, np.array(ends))
    label(axes, "Fitted quantile", "Observed quantile")


def _stretch(axes: Axes, which: str, view: View, values: Array) -> None:
    """Logarithmic axes for values that would crowd into a corner of even ones."""
    for name in which if view.is_cut else "":
        axis, set_scale = getattr(axes, f"{name}axis"), getattr(axes, f"set_{name}scale")
        if values.min() > 0 and values.max() > 30 * values.min():
            set_scale("log")
        elif values.min() <= 0:
            set_scale("symlog", linthresh=10 ** np.ceil(np.log10(view.spread)))
            axis.get_major_locator().set_params(numticks=5)
        else:
            continue
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.autoscale(axis="x" if name == "x" else "y")
