"""What a density keeps of its data, from which intervals are made."""

from dataclasses import dataclass, replace

import numpy as np

from entropdf.data.dependence import Dependence
from entropdf.data.observations import Observations
from entropdf.models.curve import Curve
from entropdf.record import Record
from entropdf.training.cells import Cells


@dataclass(frozen=True, eq=False)
class Evidence(Record, saved="evidence: cells curve parameters censored times freedom"):
    """Of one column."""

    cells: Cells
    curve: Curve | None  # the column's own fit, where there is one
    parameters: float
    censored: bool = False
    times: tuple[float, float] = (
        1.0,
        1.0,
    )  # how many times less sure its level and spread are than in `cells`
    freedom: float = np.inf  # with which those were measured

    @classmethod
    def of(
        cls,
        data: Observations,
        curve: Curve | None,
        parameters: float,
        dependence: Dependence,
        j: int,
        rows: float,
    ) -> "Evidence":
        """`data` is column j alone. `rows` is what they would be worth if they were independent."""
        level, spread, shape = dependence.times[:, j]
        size = min(max(rows / shape, 3), rows)
        cells = Cells.of(replace(data, weights=data.weights * (size / data.size)))
        times = level * size / rows, spread * size / rows
        return cls(cells, curve, parameters, not data.exact.all(), times, dependence.freedom)
