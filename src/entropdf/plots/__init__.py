"""Pictures of a density over its data."""

from typing import Any

from matplotlib.figure import Figure

from entropdf.assess.matching import matched_rows
from entropdf.assess.uncertainty import Uncertainty
from entropdf.density.conditional import Conditional
from entropdf.density.density import Density
from entropdf.errors import DataError
from entropdf.plots.engineering import (
    PAPERS,
    contour_figure,
    hazard_figure,
    paper_figure,
    return_level_figure,
)
from entropdf.plots.given import curves_figure
from entropdf.plots.line import line_figure
from entropdf.plots.observed import Observed
from entropdf.plots.pairs import joint_figure, pair_figure

KINDS = ("density", *PAPERS, "hazard", "return-level", "contour")


def plot(
    density: Density | Conditional,
    data: Any = None,
    *,
    kind: str = "density",
    per: float = 1,
    period: float = 50,
    **fit_options: Any,
) -> Figure:
    """A Matplotlib figure of the fit over the data.

    Args:
        density: A `Density` or a `Conditional`.
        data: As for `fit`, or None.
        kind: "density" is a curve, contours with margins, a pair plot of the first eight columns or, of a
            `Conditional`, quantile curves. One column also has a probability plot on "weibull", "lognormal",
            "normal" or "gumbel" paper, "hazard" and "return-level". Two have "contour".
        per: How many rows there are in a unit of time, for return levels and contours.
        period: The return period of a contour.
        **fit_options: As for `fit`, such as `weights=` or `right_censored=`.

    Examples:
        >>> figure = entropdf.plot(entropdf.fit(strength), strength, kind="weibull")
        >>> figure.axes[0].get_ylabel()
        'Share below, on Weibull paper'
    """
    if kind not in KINDS:
        raise DataError(f"There is no plot {kind!r}. Choose one of: {', '.join(KINDS)}.")
    rows = None if data is None else matched_rows(density, data, fit_options)
    if isinstance(density, Conditional):
        if kind != "density":
            raise DataError(f"A {kind} plot is of one density. Take one with `conditional`, or --given.")
        return curves_figure(density, rows)
    if kind == "contour":
        return contour_figure(density, rows, period, per)
    if kind == "density" and density.dim > 1:
        return joint_figure(density, rows) if density.dim == 2 else pair_figure(density, rows)
    if kind == "density":
        return line_figure(density, Observed.of(rows, 0, density.columns[0], density.cdf))
    if density.kinds not in (("continuous",), ("count",)):
        raise DataError(f"A {kind} plot is of one column of numbers. Choose it with `marginal`, or -c.")
    doubt = None if density.report.derived else Uncertainty.of(density, fit_options.get("rng", 0))
    if kind == "hazard":
        return hazard_figure(density, doubt)
    if kind == "return-level":
        return return_level_figure(density, rows, 0, doubt, per)
    return paper_figure(density, rows, 0, doubt, kind)
