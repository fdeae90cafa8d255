"""The constraints of the default in one column, which are read from tables."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.models.curve import Curve
from entropdf.models.tilted import Constraints, Tilted

NODES = 512


@dataclass(frozen=True, eq=False)
class Indicators(Constraints, saved="indicators: levels"):
    """For each level of a category, 1 at that level and 0 elsewhere."""

    levels: int

    def __call__(self, x: Array) -> Array:
        return (np.floor(x).clip(0, self.levels - 1) == np.arange(self.levels)).astype(float)


@dataclass(frozen=True, eq=False)
class LogRatios(Constraints, saved="log-ratios: column curves means spreads meanings"):
    """Each gi is the standardised log-ratio of one curve to the next. It is level across a cell."""

    column: Column
    curves: tuple[Curve, ...]
    means: Array
    spreads: Array
    meanings: tuple[str, ...]  # what each gi is, in words

    def __call__(self, x: Array) -> Array:
        lower, upper = (z[:, None] for z in self.column.cell_around(x[:, 0].clip(*self.column.support)))
        heights = np.column_stack([curve.mean_logpdf(lower, upper) for curve in self.curves])
        return (-np.diff(heights) - self.means) / self.spreads


def tilted(column: Column, reference: Curve, stages: dict[str, Curve]) -> Tilted:
    """The last of the stages, as the reference tilted once for each.

    Under that law each gi has mean 0 and variance 1, so λi is the size of its tilt in nats, and -λ0 is the
    relative entropy from the reference.
    """
    curves, count = (reference, *stages.values()), len(stages)
    raw = LogRatios(column, curves, np.zeros(count), np.ones(count), tuple(stages))
    ratios = raw(curves[-1].ppf((np.arange(NODES) + 0.5) / NODES)[:, None])
    means, spreads = ratios.mean(0), np.maximum(ratios.std(0), 1e-9)
    return Tilted(reference, LogRatios(column, curves, means, spreads, raw.meanings), spreads, means.sum())
