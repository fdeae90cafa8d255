"""A pair of columns of which one or both are discrete, where contours would mean nothing."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from entropdf.arrays import Array
from entropdf.plots.slots import Slots
from entropdf.plots.style import BARS, CONTOURS, FIT

FEWEST_DRAWS = 100  # in a slot, for its ranges to be drawn


def draw_ranges(axes: Axes, slots: Slots, levels: Array, values: Array, sideways: bool) -> None:
    """For each slot, the central ranges of the other column's draws."""
    found = slots.find(levels)
    groups = {k: values[found == k] for k in np.flatnonzero(np.bincount(found + 1)[1:] >= FEWEST_DRAWS)}
    for rank, (mass, colour) in enumerate(CONTOURS.items()):
        ends = np.array([np.quantile(group, [(1 - mass) / 2, (1 + mass) / 2]) for group in groups.values()])
        (axes.hlines if sideways else axes.vlines)(
            slots.middles[list(groups)] + 0.27 * slots.width,
            *ends.reshape(-1, 2).T,
            color=colour,
            linewidth=(1 + 1.6 * rank) * (1 if len(slots.middles) < 9 else 0.6),
            label=f"{mass:.0%} of the fit",
        )


def draw_table(
    axes: Axes, across: Slots, along: Slots, draws: Array, rows: Array | None, weights: Array | None
) -> None:
    """For each two slots, a box whose area is their joint share."""

    def shares(points: Array, weights: Array | None = None) -> Array:
        bins = [np.arange(-1, len(slots.middles) + 1) for slots in (across, along)]
        counts = np.histogram2d(across.find(points[:, 0]), along.find(points[:, 1]), bins, weights=weights)[0]
        return (counts / (counts.sum() or 1))[1:, 1:].ravel()

    tables = [(shares(draws), {"facecolor": "none", "edgecolor": FIT, "label": "The fit's share"})]
    if rows is not None:
        known = ~np.isnan(rows).any(1)
        seen = shares(rows[known], None if weights is None else weights[known])
        tables.insert(0, (seen, {"facecolor": BARS, "edgecolor": "none", "label": "The data's share"}))
    largest = max(table.max() for table, _ in tables)
    middles = np.stack(np.meshgrid(across.middles, along.middles, indexing="ij"), -1).reshape(-1, 1, 2)
    corners = 0.45 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [across.width, along.width]
    for table, style in tables:
        boxes = middles + np.sqrt(table / largest)[:, None, None] * corners
        axes.add_collection(PolyCollection(boxes[table > 1e-4 * largest], lw=0.9, **style))  # type: ignore[arg-type]
