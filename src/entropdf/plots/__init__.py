"""Pictures of a density over its data."""

from typing import Any

from matplotlib.figure import Figure

from entropdf.assess.matching import matched_rows
from entropdf.density.conditional import Conditional
from entropdf.density.density import Density
from entropdf.plots.given import curves_figure
from entropdf.plots.line import line_figure
from entropdf.plots.observed import Observed
from entropdf.plots.pairs import joint_figure, pair_figure


def plot(density: Density | Conditional, data: Any = None, **fit_options: Any) -> Figure:
    """The fit over the data: a curve, contours with margins, or a pair plot of the first eight columns.

    Of a `Conditional` it shows quantile curves along each given column.

    Args:
        data, fit_options: As for `fit`, such as `weights=` or `right_censored=`.
    """
    rows = None if data is None else matched_rows(density, data, fit_options)
    if isinstance(density, Conditional):
        return curves_figure(density, rows)
    if density.dim == 1:
        return line_figure(density, Observed.of(rows, 0, density.columns[0], density.cdf))
    return joint_figure(density, rows) if density.dim == 2 else pair_figure(density, rows)
