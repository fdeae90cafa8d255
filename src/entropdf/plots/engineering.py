"""The plots that engineers hand in: probability paper, hazard, return levels and contours."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from scipy import special

from entropdf.arrays import Array
from entropdf.assess.uncertainty import Uncertainty
from entropdf.data.measurements import Measurements
from entropdf.data.storms import peaks
from entropdf.density.density import Density
from entropdf.errors import DataError
from entropdf.plots.observed import Observed
from entropdf.plots.style import (
    ACCENT,
    BAND,
    BAND_LABEL,
    FIT,
    LEVEL,
    POINTS,
    Picture,
    label,
    legend_above,
    new_figure,
)
from entropdf.plots.view import near_data

# The height of a probability, and whether values are logarithmic, so that the family is a straight line.
PAPERS: dict[str, tuple[Callable[[Array], Array], bool]] = {
    "weibull": (lambda p: np.log(-np.log1p(-p)), True),
    "lognormal": (special.ndtri, True),
    "normal": (special.ndtri, False),
    "gumbel": (lambda p: -np.log(-np.log(p)), False),
}
_TICKS = np.array(
    [0.5, 0.1, 0.9, *(p for k in range(2, 8) for p in (10.0**-k, 1 - 10.0**-k)), 0.03, 0.003, 0.3, 0.7]
)
MOST_POINTS = 20_000


def _curve(
    axes: Axes, x: Array, statistic: Callable[[Density], Array], density: Density, doubt: Uncertainty | None
) -> Array:
    if doubt:
        axes.fill_between(
            x, *doubt.interval(statistic, LEVEL), color=BAND, alpha=0.65, lw=0, label=BAND_LABEL
        )
    axes.plot(x, y := statistic(density), color=FIT, lw=1.7, label="Fit")
    return y


def _logarithmic(axes: Axes, low: float, high: float) -> None:
    axes.set(xscale="log", xlim=(low, high))
    if high < 300 * low:
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if high > 8 * low else np.arange(1, 10, 1 if high > 2 * low else 0.5))
        )
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _finished(figure: Picture, axes: Axes, x: str, y: str) -> Picture:
    axes.grid(color="#e3e7eb", lw=0.6)
    axes.set_axisbelow(True)
    label(axes, x, y)
    legend_above(figure, axes)
    return figure


def straightest_paper(density: Density) -> str:
    p = np.linspace(0.02, 0.98, 49) * min(float(density.cdf(density.columns[0].seen[1])), 1)
    x = density.ppf(p)

    def fit(name: str) -> float:
        height, is_logarithmic = PAPERS[name]
        return np.corrcoef(height(p), np.log(x) if is_logarithmic else x)[0, 1]

    return max(
        (name for name, (_, is_logarithmic) in PAPERS.items() if x.min() > 0 or not is_logarithmic), key=fit
    )


def paper_figure(
    density: Density, rows: Measurements | None, j: int, doubt: Uncertainty | None, paper: str
) -> Picture:
    """The data lie at their Kaplan-Meier or Turnbull shares, and ticks mark the censored rows."""
    (height, is_logarithmic), column = PAPERS[paper], density.columns[0]
    rarest = min(0.1 / density.report.effective_rows, 0.005)
    ends = np.array([density.ppf(rarest), density.isf(rarest)]).clip(*near_data(column))
    if is_logarithmic and density.cdf(0.0) > 0.01:
        raise DataError(
            f"{column.name!r} is not always positive, as {paper} paper needs. Try normal or gumbel."
        )
    ends = np.array([min(ends[0], column.seen[0]), max(ends[1], column.seen[1])])
    ends = ends.clip(density.ppf(density.cdf(0.0) + rarest / 10)) if is_logarithmic else ends
    x, figure = (np.geomspace if is_logarithmic else np.linspace)(*ends, 200), new_figure(6.4, 4.6)
    y = _curve(
        axes := figure.subplots(), x, lambda d: height(d.cdf(x).clip(1e-15, 1 - 1e-15)), density, doubt
    )
    low, high = np.clip([y[0], y[-1]], *height(np.array([rarest, 1 - rarest])))
    if observed := Observed.of(rows, j, column, density.cdf):
        values, below, _ = observed.ranked()
        axes.plot(values, marks := height(below), "o", color=POINTS, ms=3.5, mew=0, label="Data")
        low, high = marks.min(initial=low) - 0.1, marks.max(initial=high) + 0.1
        if len(limits := np.unique(observed.limits)):
            text = f"Censored ({len(observed.limits):,})"
            axes.plot(
                limits, np.full(len(limits), low + 0.02 * (high - low)), "|", color=ACCENT, ms=8, label=text
            )
    ticks: list[float] = []
    for p in _TICKS:
        if all(abs(height(p) - height(np.array(other))) > (high - low) / 16 for other in ticks):
            ticks.append(p)
    axes.set_yticks(height(np.array(ticks)), [f"{100 * p:.8g}%" for p in ticks])
    axes.set(ylim=(low, high), xlim=tuple(ends))
    if is_logarithmic:
        _logarithmic(axes, *ends)
    return _finished(
        figure, axes, column.name, f"Share below, on {paper if 'normal' in paper else paper.title()} paper"
    )


def hazard_figure(density: Density, doubt: Uncertainty | None) -> Picture:
    column, figure = density.columns[0], new_figure(6.4, 4)
    x = np.linspace(density.ppf(0.001), min(density.isf(0.005), column.seen[1]), 200)
    x = np.unique(x.round()) if column.kind == "count" else x[~column.at_atom(x)]
    y = _curve(axes := figure.subplots(), x, lambda d: d.hazard(x), density, doubt)
    axes.set(xlim=(x[0], x[-1]), ylim=(0, 2 * np.quantile(y, 0.97)))
    return _finished(figure, axes, column.name, "Hazard")


def return_level_figure(
    density: Density, rows: Measurements | None, j: int, doubt: Uncertainty | None, per: float
) -> Picture:
    column, count, figure = density.columns[0], density.report.rows, new_figure(6.4, 4.2)
    storms = column.storms
    shortest = max(1 / (storms.share * storms.index) if storms else 1.2, count / 300)
    periods = np.geomspace(shortest, 20 * count, 80) / per
    y = _curve(axes := figure.subplots(), periods, lambda d: d.return_level(periods, per), density, doubt)
    highest = y[:1]
    if rows is not None and not rows.censored.any() and rows.weights is None and rows.windows is None:
        highest = peaks(rows.values[:, j], storms, rows.groups)
        places = (len(rows) + 1) / per / np.arange(1, len(highest) + 1)
        axes.plot(
            places, highest, "o", color=POINTS, ms=3.5, mew=0, label="Peak of each run" if storms else "Data"
        )
    span = max(y[-1], highest[0]) - y[0] or column.scale
    axes.set_ylim(y[0] - 0.05 * span, y[0] + 1.4 * span)
    _logarithmic(axes, periods[0], periods[-1])
    unit = "rows" if per == 1 else f"units of {per:g} rows"
    return _finished(figure, axes, f"Return period, in {unit}", column.name)


def contour_figure(density: Density, rows: Measurements | None, period: float, per: float) -> Picture:
    axes = (figure := new_figure(6.4, 5)).subplots()
    if rows is not None:
        shown = rows.values[:: len(rows) // MOST_POINTS + 1]
        axes.plot(*shown.T, "o", color=POINTS, ms=1.5, mew=0, alpha=0.5, label="Data")
    axes.plot(*density.contour(period, per).T, color=FIT, label=f"IFORM, period {period:g}")
    axes.plot(*density.contour(period, per, "highest-density").T, "--", color=ACCENT, label="Highest density")
    return _finished(figure, axes, *density.names)
