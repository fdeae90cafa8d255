"""The gradient of the log-density."""

from collections.abc import Sequence

import numpy as np

from entropdf.arrays import Array, in_blocks
from entropdf.data.column import Column
from entropdf.density.points import to_model
from entropdf.models.curve import Curve
from entropdf.models.law import Law

STEP = 1e-6


def gradient(columns: Sequence[Column], law: Law, x: Array) -> Array:
    """Exact in one dimension. In several, central differences, which stay inside the bounds."""
    low, high = np.array([(-np.inf, np.inf) if column.periodic else column.support for column in columns]).T

    def block(z: Array) -> Array:
        if isinstance(law, Curve):
            return law.slope(z[:, 0])[:, None]
        steps, slopes = STEP * np.maximum(np.abs(z), 1), np.empty_like(z)
        for j in range(law.dim):
            behind, ahead = z.copy(), z.copy()
            behind[:, j], ahead[:, j] = (
                np.maximum(z[:, j] - steps[:, j], low[j]),
                np.minimum(z[:, j] + steps[:, j], high[j]),
            )
            with np.errstate(invalid="ignore"):
                slopes[:, j] = (law.logpdf(ahead) - law.logpdf(behind)) / (ahead[:, j] - behind[:, j])
        return np.nan_to_num(slopes, posinf=0, neginf=0)

    z, result = to_model(columns, x), np.zeros_like(x)
    inside = ((z >= low) & (z <= high)).all(1)
    if inside.any():
        result[inside] = in_blocks(block, z[inside], 2048) / [column.scale for column in columns]
    result[np.isnan(x).any(1)] = np.nan
    return result
