"""Panels for one column: the fit over the data, its tails, and a QQ plot."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from entropdf.arrays import Array
from entropdf.density.density import Density
from entropdf.plots.observed import Observed
from entropdf.plots.style import ACCENT, BAND, BARS, FIT, POINTS, Picture, label, legend_above, new_figure
from entropdf.plots.view import View

if TYPE_CHECKING:
    from entropdf.assess.uncertainty import Uncertainty

LEVEL = 0.9
BAND_LABEL = f"{LEVEL:.0%} band"


def view_of(density: Density) -> View:
    return View.of(density.columns[0], density.ppf(np.linspace(0, 1, 4002)[1:-1]))


def line_figure(density: Density, observed: Observed | None) -> Picture:
    """The fit, with its tails beside it where they don't fit into the same frame."""
    view = view_of(density)
    figure = new_figure(9.6 if view.is_cut else 6.4, 4)
    panels = figure.subplots(1, 1 + view.is_cut, squeeze=False)[0]
    draw_fit(panels[0], density, view, observed)
    if view.is_cut:
        draw_tails(panels[1], density, view, observed)
    legend_above(figure, *panels)
    return figure


def diagnostic_figure(
    density: Density, observed: Observed | None, uncertainty: "Uncertainty | None", compact: bool
) -> Picture:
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
    if observed is not None:
        heights, edges = view.histogram(observed)
        way = "horizontal" if sideways else "vertical"
        axes.stairs(heights, edges, fill=True, color=BARS, orientation=way, label="Data")  # type: ignore[arg-type]
    axes.plot(*((pdf, x) if sideways else (x, pdf)), color=FIT, linewidth=1.7, label="Fit")
    # A density that is infinite at an edge must not flatten all the rest.
    peak = min(pdf.max(), 1.6 * max(heights.max(), np.quantile(pdf, 0.99)))
    top = 1.08 * float(max(peak, heights.max())) or 1.0
    limits = (view.limits, (0, top))
    axes.set(xlim=limits[sideways], ylim=limits[not sideways])
    for atom in view.column.atoms:
        ends = ([atom, atom], [0, 0.93 * top])
        axes.plot(
            *ends[:: -1 if sideways else 1], "o-", markevery=[1], ms=5, color=ACCENT, label="Point mass"
        )
    return top


def draw_fit(
    axes: Axes,
    density: Density,
    view: View,
    observed: Observed | None,
    uncertainty: "Uncertainty | None" = None,
) -> None:
    x, column = view.grid(900), view.column
    top = draw_density(axes, view, x, density.pdf(x), observed)
    if uncertainty is not None:
        low, high = uncertainty.band(x, LEVEL)
        axes.fill_between(x, low, high, color=BAND, alpha=0.65, linewidth=0, label=BAND_LABEL)
        axes.set_ylim(0, np.clip(1.03 * high.max(), top, 1.25 * top))
    for atom in column.atoms:
        side = 1 if atom < (view.low + view.high) / 2 else -1
        axes.annotate(
            f"{density.pdf(atom):.1%}" + f" at {atom:g}" * (len(column.atoms) < 4),
            (atom, 0.93 * top),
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
        points = observed.points
        if beyond := observed.shares[
            np.isfinite(points) & ((points < view.low) | (points > view.high))
        ].sum():
            text = f"{100 * beyond:.2g}% of the data lies off this axis"
            axes.set_title(text, loc="right", fontsize=8, color=POINTS)
    label(axes, column.name, "Probability density")


def draw_tails(
    axes: Axes,
    density: Density,
    view: View,
    observed: Observed | None,
    uncertainty: "Uncertainty | None" = None,
) -> None:
    """The lesser of cdf and sf, on a log scale, to a decade or so past the data."""
    rarest = 0.03 / density.report.effective_rows
    p = np.geomspace(rarest, 0.5, 150)
    x = np.r_[density.ppf(p), density.isf(p)]
    values, below, above = (np.empty(0),) * 3 if observed is None else observed.ranked()
    ends = np.r_[x, values].min(), np.r_[x, values].max()
    far = density.ppf(0.5) + view.spread * np.outer([-1, 1], np.geomspace(1, 1e12, 150)).ravel()
    x = np.unique(np.r_[x, view.grid(150), far, np.nextafter(view.column.atoms, -np.inf), ends].clip(*ends))
    x = x[np.isfinite(x)]
    is_lower = density.cdf(x) < 0.5
    axes.plot(x, np.where(is_lower, density.cdf(x), density.sf(x)), color=FIT, linewidth=1.7, zorder=3)
    if uncertainty is not None:
        low, high = np.where(is_lower, uncertainty.band(x, LEVEL, "cdf"), uncertainty.band(x, LEVEL, "sf"))
        axes.fill_between(x, np.maximum(low, rarest / 100), high, color=BAND, alpha=0.65, linewidth=0)
    if observed is not None:
        smooth = ~view.column.at_atom(values)
        shares = np.minimum(below, above)[smooth]
        axes.plot(values[smooth], shares, "o", color=POINTS, markersize=3, markeredgewidth=0, label="Values")
    axes.set(yscale="log", ylim=(rarest, 1))
    _stretch(axes, "x", view, x)
    label(axes, view.column.name, "Tail probability")


def draw_qq(axes: Axes, density: Density, view: View, observed: Observed) -> None:
    values, below, above = observed.ranked()
    fitted = np.where(below < above, density.ppf(below), density.isf(above))
    both = np.r_[values, fitted, density.ppf(0.5)]
    ends = [both.min(), both.max()]
    axes.plot(ends, ends, color=FIT, linewidth=1.2)
    axes.plot(fitted, values, "o", color=POINTS, markersize=3, markeredgewidth=0)
    _stretch(axes, "xy", view, both)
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
