"""The default method for some columns given others."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from entropdf.arrays import Generator
from entropdf.data.column import Column
from entropdf.data.dependence import Dependence
from entropdf.data.measurements import Measurements
from entropdf.data.observations import Observations
from entropdf.data.standardise import standardise
from entropdf.data.totals import Totals
from entropdf.data.trace import Trace, is_sorted
from entropdf.methods.base import Effort
from entropdf.methods.given.chain import fit_chain, residual_scores
from entropdf.methods.given.refinement import refined
from entropdf.methods.given.stages import StageFit
from entropdf.models.stage import Stage

NOTABLE_TIME = 1.5


def fit_given(
    data: Observations, totals: Totals, effort: Effort, rng: Generator
) -> tuple[list[StageFit], Dependence]:
    """Rows depend on each other only as far as their residuals do, which takes a first fit to see."""
    (fits, taken), rows = fit_chain(data, effort, rng), totals.effective_rows
    dependence = residual_dependence(data.columns, [fit.stage for fit in fits], totals, rng).beyond_copies(
        data, rows
    )
    # Slopes are known less well than fine detail, and better than the level.
    time = min(np.sqrt(dependence.time * dependence.fit_time), max(rows / 20, 1))
    dependence = replace(dependence, fit_time=time if dependence.time > NOTABLE_TIME else 1.0)
    if dependence.fit_time > 1:
        fits, taken = fit_chain(data := dependence.applied(data, rows), effort, rng)
    return refined(fits, data, taken, rng), dependence


def residual_dependence(
    columns: tuple[Column, ...], stages: Sequence[Stage], totals: Totals, rng: Generator
) -> Dependence:
    targets, trace = [stage.target for stage in stages], totals.trace

    def residuals(rows: Measurements) -> Measurements:
        with np.errstate(all="ignore"):
            scores = residual_scores(stages, standardise(rows, columns, np.ones(len(rows))), rng)
        rows = rows.select(targets)
        return replace(
            rows,
            lower=scores[0],
            upper=scores[1],
            windows=None if rows.windows is None else scores[2:].swapaxes(0, 1),
            tally=rows.tally or "sorted" * any(map(is_sorted, rows.values.T)),
        )

    close = residuals(trace.close)
    spread = close if trace.spread is trace.close else residuals(trace.spread)
    return Dependence.of(Trace(close, spread, trace.stride), totals.effective_rows)
