"""Keep a fit of two columns from running far past an edge of its rows, such as waves' breaking limit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from entropdf.arrays import Generator
from entropdf.data.observations import Observations
from entropdf.methods.auto.constants import EDGES
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.trimmed import Trimmed, opened
from entropdf.training.far_tails import FarDraws


def trimmed(law: Law, data: Observations, curves: Sequence[Curve], rng: Generator) -> Law:
    """In no direction may a tail be much longer than its outermost rows are spread."""
    is_plain = all(column.kind == "continuous" and not column.periodic for column in data.columns)
    if data.dim != 2 or data.size < EDGES.least_rows or data.is_partial or data.rest or not is_plain:
        return law
    z = data.points(rng)
    logarithmic = tuple(bool(np.isfinite(c.low) and c.low < c.seen[0] - c.step) for c in data.columns)
    y, log_volume = opened(data.columns, logarithmic, z)
    if abs(np.corrcoef(y)[0, 1]) > 1 - 1e-12:  # an exact power law is a line here, and has no edges
        return law
    angles = np.linspace(0, 2 * np.pi, EDGES.directions, endpoint=False)
    directions = np.c_[np.cos(angles), np.sin(angles)] @ np.linalg.inv(np.linalg.cholesky(np.cov(y)))
    top, edges = int(EDGES.top * np.sqrt(data.size) * len(z) / data.size), []
    for direction in directions:
        rows = np.argpartition(reach := -direction @ y, 4 * top)[: 4 * top + 1]
        rows = rows[np.argsort(reach[rows])]
        near, far = (reach[rows[count]] - reach[rows[:count]].mean() for count in (4 * top, top))
        if 0 < far < EDGES.growth * near:  # otherwise the tail is heavy, or a point mass ends it
            scale = EDGES.slack * far * np.clip(far / near, 0.5, 1)  # a spread that shrinks goes on shrinking
            edges.append((direction / scale, -reach[rows[0]] / scale, rows[: EDGES.level_rows]))
    if not edges:
        return law
    directions, posts, rows = map(np.array, zip(*edges, strict=True))
    levels = (
        (law.logpdf(z[rows.ravel()]) + log_volume[rows.ravel()]).reshape(rows.shape).max(1, keepdims=True)
    )
    every = Trimmed(law, data.columns, logarithmic, directions, posts[:, None], levels)
    far_draws = FarDraws.of(law, curves, law.sample(EDGES.draws, rng))
    past = every._is_past(far_draws.x)
    kept = np.exp(np.minimum(every.ceilings(far_draws.x[past]).min(0) - far_draws.heights[past], 0))
    lost = float(far_draws.weights[past] @ np.nan_to_num(1 - kept))
    return (
        replace(every, log_mass=float(np.log1p(-lost)))
        if EDGES.least_mass < lost * data.size < EDGES.most_mass
        else law
    )
