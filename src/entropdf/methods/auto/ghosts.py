"""The rows that truncation hid. With them, the rows that were seen are a fair sample with missing cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.observations import Observations
from entropdf.data.windows import WINDOWS, visibility
from entropdf.models.compound import from_scores
from entropdf.models.curve import Curve
from entropdf.training.redraw import score_boxes

DRAWS = 8000
MOST = 3  # ghosts for each row. Where more were hidden, the rows lose weight
STEPS = 25


def with_ghosts(data: Observations, curves: Sequence[Curve], rng: Generator) -> Observations:
    """The ghosts come last. They have values in the truncated columns only, drawn from their curves."""
    if data.windows is None:
        return data
    cut = np.flatnonzero(np.isfinite(data.windows).any((0, 1))).tolist()
    own, (starts, ends) = tuple(curves[j] for j in cut), data.intervals()
    some = rng.choice(len(starts), WINDOWS, p=data.weights / data.size)
    windows = score_boxes(own, *data.windows[some][..., cut].swapaxes(0, 1))
    mean, covariance = np.zeros(len(cut)), np.eye(len(cut))
    if len(cut) > 1:  # each column's window then hides rows of the others, which their curves know nothing of
        seen = np.mean(np.clip(score_boxes(own, starts[:, cut], ends[:, cut]), -3, 3), axis=0)
        for _ in range(STEPS):
            draws = rng.multivariate_normal(mean, covariance, DRAWS)
            hidden = _hidden(draws, *windows)
            rows, weights = np.r_[seen, draws], np.r_[data.weights / data.size, hidden]
            mean, covariance = np.average(rows, 0, weights), np.cov(rows.T, aweights=weights)
    draws = rng.multivariate_normal(mean, covariance, max(DRAWS, 2 * MOST * len(starts)))
    draws = draws[np.argsort(draws[:, 0])]
    hidden = np.cumsum(_hidden(draws, *windows))
    count = round(min(hidden[-1], MOST) * len(starts))
    picks = rng.permutation(hidden.searchsorted((np.arange(count) + 0.5) / max(count, 1) * hidden[-1]))
    lower, upper = np.full((count, data.dim), -np.inf), np.full((count, data.dim), np.inf)
    lower[:, cut] = upper[:, cut] = from_scores(own, draws[picks])
    return replace(
        data,
        lower=np.r_[data.lower, lower],
        upper=np.r_[data.upper, upper],
        blur=np.r_[data.blur, np.zeros(lower.shape)],
        weights=np.r_[data.weights / max(hidden[-1] / MOST, 1), np.full(count, data.weights.mean())],
        windows=None,
        blocks=None if data.blocks is None else np.r_[data.blocks, rng.choice(data.blocks, count)],
    )


def _hidden(draws: Array, lower: Array, upper: Array) -> Array:
    """For each draw, how many unseen rows it stands for, for each row that was seen."""
    seen, rows = visibility(draws, lower, upper)
    return np.maximum(1 - seen, 0) * rows / len(draws)
