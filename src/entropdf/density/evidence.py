"""What a density keeps of its data, from which intervals are made."""

from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.dependence import Dependence
from entropdf.data.observations import Observations
from entropdf.models.curve import Curve
from entropdf.models.textbook import Posterior
from entropdf.record import Record
from entropdf.training.cells import Cells

LOCATED = 0.25  # the mass of the widest interval that says where its value lies


@dataclass(frozen=True, eq=False)
class Evidence(Record, saved="evidence: cells curve parameters censored times freedom posterior"):
    """Of one column."""

    cells: Cells
    curve: Curve | None  # the column's own fit, where there is one
    parameters: float
    censored: bool = False
    # How many times less sure its level and its spread are than in `cells`.
    times: tuple[float, float] = (1.0, 1.0)
    freedom: float = np.inf  # with which those were measured
    posterior: Posterior | None = None  # of a named family

    @classmethod
    def of(
        cls,
        data: Observations,
        curve: Curve | None,
        parameters: float,
        dependence: Dependence,
        j: int,
        rows: float,
    ) -> Evidence:
        """`data` is column j alone. `rows` is what they would be worth if they were independent."""
        level, spread, shape = dependence.times[:, j]
        # A short series seldom visits its tails, so the time of its shape comes out too low for them.
        size = min(max(rows / max(spread, shape), 3), rows)
        cells = Cells.of(replace(data, weights=data.weights * (size / data.size)))
        times = level * size / rows, spread * size / rows
        return cls(cells, curve, parameters, not data.exact.all(), times, dependence.freedom)

    @classmethod
    def of_curve(cls, column: Column, curve: Curve, rows: float) -> Evidence:
        """In place of data that were not kept: rows that follow the curve."""
        count = int(np.clip(rows, 20, 20_000))
        z = column.snapped(curve.ppf((np.arange(count) + 0.5) / count))
        return cls(
            Cells.of(Observations.of_points([column], z[:, None], np.full(count, rows / count))), curve, 4
        )

    def known_shares(self) -> tuple[Array, Array]:
        """Levels of the curve's cdf, and at each the share of the values that the data locate."""
        assert self.curve
        cells, levels = self.cells, self.curve.cdf(self.cells.edges)
        masses, (first, last, weights) = np.maximum(np.diff(levels), 1e-14), cells.runs
        wide = levels[last] - levels[first] > LOCATED
        vague = replace(cells, runs=(first[wide], last[wide], weights[wide]))
        known = cells.due(masses) - (vague.expected_counts(masses) - cells.counts)
        known[[0, -1]] *= ~np.array(cells.unseen)
        shares = known / masses / cells.size
        return levels[1:] / 2 + levels[:-1] / 2, shares.clip(min(max(cells.events, 1) / cells.size, 1) / 4, 1)
