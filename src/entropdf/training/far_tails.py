"""Find quantiles of a joint law's columns that are rarer than its draws, and move them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from entropdf.arrays import Array, effective_size
from entropdf.models.compound import Warped, from_scores, to_scores
from entropdf.models.curve import Curve
from entropdf.models.law import Law
from entropdf.models.stretch import SIGNS, Stretch, ramp
from entropdf.parallel import in_threads

WIDER = 1.5
FEWEST_DRAWS = 20  # effective ones, past a quantile
GAINS = -0.5, 1.0


@dataclass(frozen=True)
class FarDraws:
    """Draws whose normal scores were widened, with the weights that make them stand for the law again."""

    law: Law
    x: Array
    heights: Array
    weights: Array

    @classmethod
    def of(cls, law: Law, curves: Sequence[Curve | None], draws: Array, rarest: ArrayLike = 0.5) -> FarDraws:
        """A column without a curve is left as it is.

        Only draws that reach into the outer share `rarest` of some curve are kept. It may differ by column.
        """
        own, widths = tuple(curves), np.where([curve is None for curve in curves], 1, WIDER)
        count, is_far = len(draws), np.zeros(len(draws), bool)
        for curve, values, share in zip(own, draws.T, np.broadcast_to(rarest, len(own)), strict=True):
            if curve and share:
                low, high = curve.from_scores(special.ndtri([share, 1 - share]) / WIDER)
                is_far |= (values <= low) | (values >= high)
        scores, log_slopes = to_scores(own, draws := draws[is_far | ~is_far.any()])
        x = from_scores(own, scores * widths)
        heights, old = np.split(in_threads(law.logpdf, np.r_[x, draws], 2560), 2)
        logs = heights - old + (log_slopes - to_scores(own, x)[1]).sum(1) + np.log(widths).sum()
        return cls(law, x, heights, np.exp(np.nan_to_num(logs, nan=-np.inf).clip(max=30)) / count)

    def quantiles(self, j: int, level: float) -> Array:
        """With that mass below, and above. NaN where the weights are too uneven to tell."""
        found = np.full(2, np.nan)
        for side, sign in enumerate(SIGNS):
            order = np.argsort(-sign * self.x[:, j])
            count = np.cumsum(self.weights[order]).searchsorted(level)
            if (
                0 < count < len(order)
                and effective_size(self.weights[order[:count]] + 1e-300) >= FEWEST_DRAWS
            ):
                found[side] = self.x[order[count], j]
        return found

    def cost(self, j: int, stretch: Stretch, side: int) -> float:
        """In nats for each draw that it moves on that side. It is high where it would cut across a ridge."""
        sign = SIGNS[side]
        moved = sign * self.x[:, j] > sign * stretch.curve.from_normal(np.array([sign * stretch.post]))
        if not self.weights[moved].any():
            return np.inf
        warps = tuple(stretch if k == j else None for k in range(self.law.dim))
        losses = np.nan_to_num(self.heights[moved] - Warped(warps, self.law).logpdf(self.x[moved]))
        return float(np.average(losses.clip(-20, 20), weights=self.weights[moved]))


def stretch_between(curve: Curve, share: float, sources: Array, targets: Array) -> Stretch:
    """Moves the outer `share` of each side so that its source comes to its target, where both are numbers."""
    post, known = -special.ndtri(share), ~np.isnan(sources + targets)
    start, end = (SIGNS * curve.normal_scores(np.where(known, x, 0))[0] for x in (sources, targets))
    low, high = (known * (end - start) / np.maximum(ramp(start - post), 1e-9)).clip(*GAINS).tolist()
    return Stretch(curve, float(post), (low, high))
