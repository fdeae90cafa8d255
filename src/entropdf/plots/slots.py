"""A discrete column as a row of slots, each with its probability: bars for the data, stems for the fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.plots.observed import Observed
from entropdf.plots.style import BAND, BAND_LABEL, BARS, FIT, NO_MARKUP, shortened
from entropdf.plots.view import View

Cdf = Callable[[Array], Array]
NEGLIGIBLE = 1e-4  # of the mass, beside point masses


@dataclass(frozen=True, eq=False)
class Slots:
    """A slot holds a level, all of the rare levels, a count, or a run of counts."""

    column: Column
    edges: Array  # each two bound a piece of the column: above one, up to the next
    slot_of: Array  # each piece's
    middles: Array  # of the slots, on the axis
    width: float = 1.0
    names: tuple[str, ...] = ()  # none where the axis is one of numbers

    @classmethod
    def of(cls, column: Column, draws: Array, most: int, masses: Cdf | None = None) -> Slots | None:
        """None for a continuous column, unless it is nothing but a few point masses.

        `masses` gives the probabilities of levels, where those are known better than from the draws.
        """
        if column.kind == "count":
            view = View.of(column, draws)
            first, last = np.ceil(view.low), np.floor(view.high)
            width = np.ceil((last - first + 1) / (2 * most))
            edges = first - 1 + width * np.arange(np.ceil((last - first + 1) / width) + 1)
            return cls(column, edges, np.arange(len(edges) - 1), edges[1:] - (width - 1) / 2, width)
        levels = np.array(column.atoms)
        if column.kind == "continuous" and not (
            0 < len(levels) <= most and np.mean(~column.at_atom(draws)) < NEGLIGIBLE
        ):
            return None
        shown = np.arange(len(levels))
        if len(levels) > most:
            shares = masses(levels) if masses else np.bincount(levels.searchsorted(draws))
            shown = np.argsort(-shares, kind="stable")[: most - 1]
        slot_of, names = np.full(len(levels), len(shown)), [column.text(level) for level in levels[shown]]
        slot_of[shown] = np.arange(len(shown))
        names += [f"({len(levels) - len(shown):,} others)"] * (len(levels) > most)
        edges = np.r_[np.nextafter(levels[0], -np.inf), levels]
        return cls(column, edges, slot_of, np.arange(len(names), dtype=float), 1.0, tuple(names))

    @property
    def limits(self) -> tuple[float, float]:
        return self.middles[0] - 0.7 * self.width, self.middles[-1] + 0.7 * self.width

    def masses(self, cdf: Cdf) -> Array:
        return np.bincount(self.slot_of, np.diff(cdf(self.edges)))

    def find(self, x: Array) -> Array:
        """Each value's slot, or -1."""
        return np.r_[-1, self.slot_of, -1][self.edges.searchsorted(x)]

    def draw(
        self,
        axes: Axes,
        cdf: Cdf,
        observed: Observed | None,
        sideways: bool = False,
        band: tuple[Array, Array] | None = None,
    ) -> None:
        masses, at = self.masses(cdf), self.middles
        bar, lines = (axes.barh, axes.hlines) if sideways else (axes.bar, axes.vlines)
        tops = [masses]
        if observed is not None:
            tops.append(self.masses(observed.cdf))
            bar(at, tops[-1], 0.8 * self.width, color=BARS, label="Data")
        if band is not None:
            tops.append(np.minimum(band[1], 1.25 * masses.max()))
            bar(at, band[1] - band[0], 0.4 * self.width, band[0], color=BAND, label=BAND_LABEL)
        lines(at, 0, masses, color=FIT, linewidth=1.2)
        size = 5 if len(at) < 20 else 3.5
        axes.plot(*((masses, at) if sideways else (at, masses)), "o", color=FIT, ms=size, label="Fit")
        limits = (self.limits, (0, 1.08 * np.max(tops)))
        axes.set(xlim=limits[sideways], ylim=limits[not sideways])

    def mark(self, axes: Axes, which: str, room: int = 24) -> None:
        """Put the names on an axis, upright if together they are longer than `room`; or whole numbers."""
        axis = getattr(axes, f"{which}axis")
        if not self.names:
            axis.set_major_locator(MaxNLocator(max(room // 7, 3), integer=True, min_n_ticks=1))
            return
        names = [shortened(name, min(max(room, 12), 30)) for name in self.names]
        is_crowded = which == "x" and (max(map(len, names)) + 1) * len(names) > room
        axis.set_ticks(self.middles, names, rotation=90 * is_crowded, **NO_MARKUP)
