"""What the models of several columns need to know of each column alone."""

from dataclasses import dataclass, field

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column
from entropdf.data.observations import Observations
from entropdf.methods.auto.constants import NETWORKS
from entropdf.methods.auto.univariate import fit_univariate
from entropdf.methods.base import Effort
from entropdf.models.curve import Curve
from entropdf.models.link import Encoding
from entropdf.models.tabulate import tabulate

FEWEST_VALUES = 4  # distinct ones inside the bounds, for a column to have other warps than its own scores
LINEAR = 0.03  # the spread of a warp's log-slope below which it changes nothing


@dataclass(frozen=True)
class Margin:
    curve: Curve  # the column's own law
    parameters: float
    # Maps onto the whole line, without outliers. The first is the gentlest; None leaves the column as it is.
    warps: tuple[Curve | None, ...] = (None,)
    encoding: Encoding = field(default_factory=Encoding)
    data: Observations | None = None  # that the curve was fitted to

    @classmethod
    def of_values(cls, values: Array, weights: Array, effort: Effort, rng: Generator) -> Margin:
        """Of residuals, or of a rotated column."""
        fit = fit_univariate(Observations.of_points([Column("x")], values[:, None], weights), effort, rng)
        assert isinstance(fit.law, Curve)
        return cls(fit.law, fit.parameters)

    @classmethod
    def of(cls, data: Observations, effort: Effort, rng: Generator) -> Margin:
        column, fit, values = data.columns[0], fit_univariate(data, effort, rng), located(data)
        assert isinstance(fit.law, Curve)
        curve, bounded = fit.law, np.isfinite(column.support)
        curved = curve.normal_scores(curve.off_bounds(values[:4000]))[1].std() > LINEAR
        warps: tuple[Curve | None, ...] = (curve,)
        values = values[(values > column.support[0]) & (values < column.support[1])]
        if not column.has_cells and np.isinf(data.fences).all() and len(np.unique(values)) >= FEWEST_VALUES:
            warps = (unbounding(values, column.support) if bounded.any() else None, *[curve] * int(curved))
            warps += (unbounding(values, column.support, logarithmic=True),) if bounded.sum() == 1 else ()
        encoding = Encoding(
            column if column.has_cells else None,
            curve if curved and column.kind != "category" else None,
            _piece_edges(column, data.lower[data.exact], data.weights[data.exact[:, 0]]),
            (data.fences[0, 0], data.fences[0, 1]),
        )
        return cls(curve, fit.parameters, warps, encoding, data)


def located(data: Observations) -> Array:
    """One column's values, with a censored one at its limit."""
    return np.where(np.isfinite(data.lower), data.lower, data.upper)[:, 0]


def unbounding(values: Array, support: tuple[float, float], logarithmic: bool = False) -> Curve:
    """Scores that are logarithmic next to a bound and, unless `logarithmic`, soon turn linear."""
    low, first, third, high = np.quantile(values, [0.1, 0.25, 0.75, 0.9])
    widths = np.minimum(
        [low - support[0], support[1] - high], (third - first or high - low or np.ptp(values)) / 3
    )
    widths = np.full(2, 1e6 * np.ptp(values)) if logarithmic else np.maximum(widths, 1e-9 * np.ptp(values))

    def opened(x: Array) -> tuple[Array, Array]:
        below, above = (
            np.minimum((x - support[0]) / widths[0], 700),
            np.minimum((support[1] - x) / widths[1], 700),
        )
        y = x + widths[0] * np.log(-np.expm1(-below)) - widths[1] * np.log(-np.expm1(-above))
        return y, np.log1p(1 / np.expm1(below) + 1 / np.expm1(above))

    ends = opened(np.array([values.min(), values.max()]))[0]

    def log_density(x: Array) -> Array:  # a normal law so wide that its table's ends are far from the data
        y, log_slopes = opened(x)
        return log_slopes - 0.5 * ((y - ends.mean()) / (np.ptp(ends) / 2 + 1e-300)) ** 2

    return tabulate(log_density, np.quantile(values, np.linspace(0, 1, 30)), support)[0]


def _piece_edges(column: Column, z: Array, weights: Array) -> Array:
    """Each common cell is a piece, and so is each stretch between them that holds rows."""
    if column.kind == "category" or not column.has_cells:
        return column.cells[0, 1:]
    lower, upper = column.cell_around(z)
    starts, first, which = np.unique(lower[lower < upper], return_index=True, return_inverse=True)
    sizes, edges = np.bincount(which, weights[lower < upper]), np.empty(0)
    common = np.argsort(-sizes, kind="stable")[: min((sizes >= NETWORKS.least_cell).sum(), NETWORKS.pieces)]
    for count in range(len(common), 0, -1):
        edges = np.union1d(starts[common[:count]], upper[lower < upper][first[common[:count]]])
        edges = edges[np.unique(edges.searchsorted(z))[:-1]]
        if len(edges) < NETWORKS.pieces:
            break
    return edges
