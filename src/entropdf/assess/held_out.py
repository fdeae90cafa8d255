"""Log-likelihoods of rows that a fit has not seen, comparable between methods and baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from entropdf.arrays import Array, Generator, logsumexp, shuffled, sobol_points
from entropdf.assess.refits import refit
from entropdf.data.column import Column
from entropdf.data.dependence import Dependence
from entropdf.data.measurements import Measurements
from entropdf.data.ties import explain_ties, inspections
from entropdf.data.totals import Totals
from entropdf.data.windows import chances
from entropdf.density.density import Density
from entropdf.density.points import by_column
from entropdf.errors import DataError
from entropdf.parallel import spread

MAX_SCORED_ROWS = 10_000
MAX_KERNELS = 2000
CELL_NODES = 16
WINDOW_DRAWS = 8192
ATOM_WIDTH = 0.01  # in standard deviations


def rounding(rows: Measurements, columns: Sequence[Column], atom_widths: Array | None = None) -> Array:
    """`(2, rows, dim)`: how far the middle of each value's rounding cell is from it, and the cell's width.

    A value with a probability of its own has no such cell, but for its column's `atom_widths`.
    """
    cells = np.zeros((2, *rows.lower.shape))
    for j, column in enumerate(columns):
        exact, least = rows.lower[:, j] == rows.upper[:, j], 0 if atom_widths is None else atom_widths[j]
        on_atom = exact & column.at_atom(rows.lower[:, j])
        cells[1, on_atom, j] = least
        if column.kind == "continuous":
            values = rows.lower[exact & ~on_atom, j]
            run_outs = rows.lower[rows.censored[:, j] & np.isinf(rows.upper[:, j]), j]
            ties = inspections(np.sort(values), run_outs) or explain_ties(np.sort(values), levels=False)
            shifts, widths = ties.cells(values)
            widths = np.maximum(widths, least * np.isin(values, ties.atoms))
            cells[:, exact & ~on_atom, j] = np.broadcast_arrays(shifts, widths)
    return cells


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows, some of which are scored, each by a fit to the folds that it is not in."""

    rows: Measurements
    columns: tuple[Column, ...]
    scored: Array  # positions in `rows`
    folds: Array  # of each scored row
    starts: Array  # of their rounding cells. A density is averaged over those, so a spike earns nothing
    widths: Array
    offsets: Array  # a random place in each cell
    log_widths: Array  # a point mass is scored as a density this wide, and a count or a level as 1 wide
    time: float  # how many of the rows are worth one

    @classmethod
    def of(cls, rows: Measurements, columns: tuple[Column, ...], folds: int, rng: Generator) -> HeldOut:
        """In several dimensions only the rows without a censored or missing cell are scored."""
        usable = (rows.lower == rows.upper).all(1) | (len(rows.names) == 1)
        totals = Totals.of(rows)
        dependence = Dependence.of(totals.trace, totals.effective_rows)
        blocks = dependence.blocks(len(rows), totals.effective_rows) if rows.groups is None else rows.groups
        scored = np.flatnonzero(usable)
        scored = scored[shuffled(len(scored), None if blocks is None else blocks[usable], rng)][
            :MAX_SCORED_ROWS
        ]
        if len(scored) < 2 * folds:
            raise DataError(f"{folds} folds need {2 * folds} complete rows, and there are {len(scored)}.")
        # Plenty of rows need fewer fits: a fold is always the same share of all the rows.
        labels = np.arange(len(scored)) * folds // usable.sum()
        values = rows.values[scored]
        discrete = np.array([column.kind != "continuous" for column in columns])
        narrowest = np.where(discrete, 1, ATOM_WIDTH * values.std(0) + 1e-300)
        shifts, widths = rounding(rows, columns, narrowest)[:, scored]
        low, high = np.where(rows.periodic | discrete, [[-np.inf], [np.inf]], rows.limits.T)
        starts = np.where(widths > 0, np.maximum(values + shifts - widths / 2, low), values)
        widths = np.maximum(np.minimum(values + shifts + widths / 2, high) - starts, 0)
        atom_widths = np.where(widths > 0, widths, narrowest)
        offsets = rng.random(values.shape)
        return cls(
            rows, columns, scored, labels, starts, widths, offsets, np.log(atom_widths), dependence.time
        )

    @property
    def weights(self) -> Array:
        return np.ones(len(self.scored)) if self.rows.weights is None else self.rows.weights[self.scored]

    def scores(self, density: Density, which: Any = slice(None)) -> Array:
        """The log-density of scored rows; for a censored value, the log of its interval's probability."""
        lower, upper = (ends[self.scored[which]] for ends in (self.rows.lower, self.rows.upper))
        on_atom = by_column(density.columns, lambda column, x: column.at_atom(x), lower) > 0
        is_spread = (self.widths[which] * ~on_atom).any()
        nodes = sobol_points(CELL_NODES if is_spread else 1, density.dim, np.random.default_rng(0))
        points = self.starts[which] + (self.offsets[which] + nodes[:, None]) % 1 * self.widths[which]
        heights = density.logpdf(np.where(on_atom, lower, points)).reshape(len(nodes), -1)
        scores = logsumexp(heights) - np.log(len(nodes))
        scores -= (on_atom * self.log_widths[which]).sum(1)
        if (censored := (lower < upper).any(1)).any():
            scores[censored] = _log_masses(density, lower[censored], upper[censored])
        if self.rows.windows is not None:
            scores -= _log_masses(density, *self.rows.windows[self.scored[which]].swapaxes(0, 1)).clip(-700)
        return scores

    def mean_and_error(self, values: Array, which: Any = slice(None)) -> tuple[float, float]:
        """The weighted mean of a value of scored rows, and its standard error."""
        shares = self.weights[which] / self.weights[which].sum()
        mean, freedom = shares @ values, max(1 - shares @ shares, 1e-12)
        return float(mean), float(np.linalg.norm(shares * (values - mean)) * np.sqrt(self.time / freedom))

    def refit_scores(self, settings: list[dict[str, Any]]) -> list[Array | str]:
        """For each set of `fit` options, the cross-validated scores, or why it could not be fitted."""
        count = self.folds[-1] + 1
        jobs = [(options, fold) for options in settings for fold in range(count)]
        parts = spread(partial(_fold_scores, self), jobs, "Cross-validating")
        groups = [parts[start : start + count] for start in range(0, len(parts), count)]
        return [
            next((p for p in group if isinstance(p, str)), None) or np.concatenate(group) for group in groups
        ]

    def baseline_scores(self) -> dict[str, Array]:
        """Those of the baselines that can be fitted. They take the complete rows for a fair sample.

        Each takes a category to be independent of the other columns, with its training rows' shares.
        """
        scores: dict[str, Array] = {}
        if self.rows.censored.any() or self.rows.windows is not None or _gaps_follow_values(self.rows):
            return scores
        complete = np.flatnonzero((self.rows.lower == self.rows.upper).all(1))
        order = np.r_[self.scored, np.setdiff1d(complete, self.scored)[:MAX_SCORED_ROWS]]
        ordered = np.array([column.kind != "category" for column in self.columns])
        spread_out = (self.starts + self.offsets * self.widths)[:, ordered]
        centre, scale = spread_out.mean(0), spread_out.std(0) + 1e-300
        points = (np.r_[spread_out, self.rows.lower[order[len(self.scored) :]][:, ordered]] - centre) / scale
        weights = np.ones(len(order)) if self.rows.weights is None else self.rows.weights[order]
        folds = np.r_[self.folds, np.full(len(order) - len(self.folds), -1)]
        shares = np.zeros(len(self.scored))
        for j in np.flatnonzero(~ordered):
            shares += _log_shares(self.columns[j], self.rows.lower[order, j], weights, folds)
        if not ordered.any():
            return {"table of shares": shares}
        for name, baseline in BASELINES.items():
            try:
                parts = [
                    baseline(points[folds != fold], weights[folds != fold], points[folds == fold])
                    for fold in range(self.folds[-1] + 1)
                ]
            except np.linalg.LinAlgError, ValueError:  # too few rows for a covariance
                continue
            scores[name] = np.hstack(parts) - np.log(scale).sum() + shares
        return scores


def _log_masses(density: Density, lower: Array, upper: Array) -> Array:
    if density.dim > 1:
        draws = density.sample(WINDOW_DRAWS, 0)
        return np.log(chances(draws, lower, upper) + 0.5 / len(draws))
    start, end = lower[:, 0], upper[:, 0]
    with np.errstate(divide="ignore"):
        return np.log(
            np.maximum(density.cdf(end) - density.cdf(start), density.sf(start) - density.sf(end)).clip(0)
        )


def _gaps_follow_values(rows: Measurements) -> bool:
    """Whether the rows with a missing cell differ from the others in the cells that they have."""
    known = ~np.isnan(values := rows.values[:MAX_SCORED_ROWS])
    pairs = [
        (x[seen & known.all(1)], x[seen & ~known.all(1)]) for x, seen in zip(values.T, known.T, strict=True)
    ]
    return any(
        stats.ks_2samp(*pair, method="asymp").pvalue < 0.01 / len(pairs)
        for pair in pairs
        if min(map(len, pair)) > 5
    )


def _fold_scores(held: HeldOut, job: tuple[dict[str, Any], int]) -> Array | str:
    options, fold = job
    training = np.ones(len(held.rows), bool)
    training[held.scored[held.folds == fold]] = False
    try:
        return held.scores(refit(held.columns, held.rows.rows(training), **options), held.folds == fold)
    except DataError as error:
        return str(error)


def _log_shares(column: Column, values: Array, weights: Array, folds: Array) -> Array:
    """Of each scored row's level among the rows of other folds, with half a row added to every level."""
    levels, counts = np.searchsorted(column.atoms, values), np.zeros((folds.max() + 2, len(column.atoms)))
    np.add.at(counts, (folds, levels), weights / weights.mean())
    others = counts.sum(0) - counts + 0.5
    return np.log(others / others.sum(1, keepdims=True))[folds, levels][folds >= 0]


def _normal(training: Array, weights: Array, points: Array) -> Array:
    mean, covariance = np.average(training, 0, weights), np.cov(training.T, aweights=weights)
    return stats.multivariate_normal(mean, covariance).logpdf(points)


def _kde(training: Array, weights: Array, points: Array) -> Array:
    return stats.gaussian_kde(training[:MAX_KERNELS].T, weights=weights[:MAX_KERNELS]).logpdf(points.T)


BASELINES: dict[str, Callable[[Array, Array, Array], Array]] = {"normal": _normal, "KDE": _kde}
