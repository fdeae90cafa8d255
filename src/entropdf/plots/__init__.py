"""Pictures of a density over its data."""

from typing import Any

from matplotlib.figure import Figure

from entropdf.assess.matching import matched_rows
from entropdf.density.density import Density
from entropdf.plots.line import line_figure
from entropdf.plots.observed import Observed
from entropdf.plots.pairs import joint_figure, pair_figure


def plot(density: Density, data: Any = None, **fit_options: Any) -> Figure:
    """The fit over the data: a curve, contours with margins, or a pair plot of the first eight columns.

    Args:
        data, fit_options: As for `fit`, such as `weights=` or `right_censored=`.
    """
    rows = None if data is None else matched_rows(density, data, fit_options)
    if density.dim == 1:
        return line_figure(density, Observed.of(rows, 0, density.columns[0], density.cdf))
    return joint_figure(density, rows) if density.dim == 2 else pair_figure(density, rows)
