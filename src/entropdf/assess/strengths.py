"""Plausible densities for a few dozen positive values, from the families that strengths and lives follow.

So few rows say nothing of their lower tail but through a form. These forms are trusted as far as they fit.
"""

import numpy as np
from scipy import special

from entropdf.arrays import Generator, logsumexp, softmax
from entropdf.models.curve import Curve, Tail
from entropdf.training.cells import Cells, run_sums
from entropdf.training.location_scale import LOGISTIC, NORMAL, SMALLEST, Residual

# Weibull, normal, lognormal and log-logistic: a residual, whether of the logarithm, and a prior weight.
FAMILIES = (SMALLEST, True, 3.0), (NORMAL, False, 0.5), (NORMAL, True, 1.5), (LOGISTIC, True, 0.1)
MOST_TRUST = 0.9
HEED = 0.75  # the power of the likelihood: under 1, for the doubt about which family it is
ROWS = 50, 200  # between these the trust fades, as rows come to show the tail themselves
MISFIT = 4.0  # nats behind the fit itself, less its further parameters, at which the trust is halved
_GRID = np.array(np.meshgrid(np.linspace(-1.2, 1.6, 43), np.linspace(-1.5, 0.9, 37))).reshape(2, -1)
_CELL = 1 / 15


def strength_curves(fit: Curve, cells: Cells, parameters: float, count: int, rng: Generator) -> list[Curve]:
    """Their share of `count`. The fit's support starts at 0."""
    trust = MOST_TRUST * np.interp(np.log(cells.size), np.log(ROWS), [1, 0])
    if not trust or fit.right is None or cells.size < 8:
        return []
    zero, rows = fit.support[0], cells.even_counts
    with np.errstate(all="ignore"):
        scales, heights = [], []
        for residual, is_logarithmic, _ in FAMILIES:
            y, centres = (np.log(x - zero) if is_logarithmic else x for x in (cells.edges, cells.centres))
            centre = np.average(centres, weights=rows)
            scales.append((centre, spread := np.sqrt(np.average((centres - centre) ** 2, weights=rows))))
            ends = ((y - centre) / spread - _GRID[0, :, None]) * np.exp(-_GRID[1, :, None])
            below = np.exp(residual.log_cdf(ends))
            masses = np.diff(below) / (1 - below[:, :1]) + 1e-300
            heights.append(
                np.log(masses) @ cells.counts + np.log(run_sums(cells.runs, masses) + 1e-300) @ cells.runs[2]
            )
        heights = np.nan_to_num(heights, nan=-1e300)
        own = cells.log_likelihood(np.maximum(np.diff(fit.cdf(cells.edges)), 1e-14))
    peaks = np.max(heights, 1)
    trust *= special.expit(2 * (peaks.max() - own + max(parameters - 2, 0) + MISFIT))
    heights, peaks = HEED * heights, HEED * peaks
    weights, curves = softmax(peaks + np.log([weight for _, _, weight in FAMILIES])), []
    drawn = int(trust * count)
    for k in np.cumsum(weights)[:-1].searchsorted((np.arange(drawn) + 0.5) / max(drawn, 1)):
        place = np.cumsum(np.exp(heights[k] - logsumexp(heights[k])))[:-1].searchsorted(rng.random())
        level, log_scale = _GRID[:, place] + _CELL * rng.uniform(-0.5, 0.5, 2)
        centre, spread = scales[k]
        curves.append(_curve(*FAMILIES[k][:2], centre + spread * level, spread * np.exp(log_scale), zero))
    return curves


def _curve(residual: Residual, is_logarithmic: bool, location: float, scale: float, zero: float) -> Curve:
    e = residual.curve.knots[::3]
    y, heights = location + scale * e, residual.curve.heights[::3]
    x = zero + np.exp(y.clip(max=200)) if is_logarithmic else y
    kept = (np.diff(x, prepend=zero) > 0) & (x > zero + 1e-12 * abs(zero))
    x, heights = x[kept], (heights - y * is_logarithmic)[kept]
    heights = np.maximum(heights - heights.max(), -600)
    return Curve.normalised(
        np.r_[zero, x], np.r_[heights[0], heights], None, Tail(float(x[-1] - x[-2]), 1e-3)
    )
