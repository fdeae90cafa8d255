"""Tests of what the way of collecting the rows hides from the others."""

from dataclasses import replace

import numpy as np
from scipy import stats

from entropdf.arrays import Array
from entropdf.assess.finding import Finding, worst
from entropdf.assess.held_out import rounding
from entropdf.data.dependence import Dependence
from entropdf.data.measurements import Measurements
from entropdf.data.standardise import standardise
from entropdf.density.conditional import Conditional
from entropdf.density.density import Density
from entropdf.training.cells import Cells

OVERRATED = 3  # times as many rows as they are worth
MOST_ROWS = 20_000  # more would resolve the cells themselves
BIN_ROWS, MOST_BINS = 8, 10
SWEEPS = 300


def order(density: Density | Conditional, dependence: Dependence, rows: float, trained: bool) -> Finding:
    """No one density holds for rows that drift, and a fit must know what dependent ones are worth."""
    worth, assumed = rows / dependence.time, density.report.effective_rows
    if dependence.drift:
        detail = f"The rows drift: {dependence.drift}. If their order is not that of time, shuffle them."
        return Finding("order", detail, dependence.time, 0.0)
    if trained and assumed > OVERRATED * worth:
        detail = (
            f"The rows depend on each other and are worth about {worth:,.0f}, but the fit took them for "
            f"{assumed:,.0f}. Fit them in their order, or with their `groups`."
        )
        return Finding("order", detail, dependence.time, 0.0)
    return Finding(
        "order", dependence.note or "Nothing shows a drift or dependent rows.", dependence.time, 1.0
    )


def failures(density: Density, rows: Measurements) -> list[Finding]:
    """Censored rows agree with any density, and so drown the few that don't. This looks at those alone.

    A column is left out where the other columns decided its censoring, since it is then no fair sample.
    """
    if not rows.censored.any():
        return []
    rows = rows.rows(np.arange(min(len(rows), MOST_ROWS)))
    observed = standardise(rows, density.columns, np.ones(len(rows)), rounding(rows, density.columns))
    findings = []
    for j in np.flatnonzero(rows.censored.any(0)):
        own = observed.column(j)
        informed = density.dim > 1 and not (density.evidence and density.evidence[j].censored)
        if not informed and not own.columns[0].periodic and len(np.unique(own.intervals())) > 3:
            findings.append(_likelihood_ratio(density.marginal(j), Cells.of(own)))
    return [replace(worst(findings), name="failures")] if findings else []


def _likelihood_ratio(margin: Density, cells: Cells) -> Finding:
    """Against the same density with a free factor in each of a few bins, which share the failures evenly."""
    masses = np.exp(margin.curve.log_mass(cells.edges[:-1], cells.edges[1:])).clip(1e-14)
    bins, free = _bins(cells), masses
    for _ in range(SWEEPS):
        seen, due = (
            np.bincount(bins, counts) + 1e-12 for counts in (cells.expected_counts(free), cells.due(free))
        )
        free = (free * (seen / due)[bins]).clip(1e-14)
        free /= free.sum()
    statistic = max(2 * (cells.log_likelihood(free) - cells.log_likelihood(masses)), 0)
    data, fit = (np.cumsum(np.bincount(bins, one))[:-1].clip(1e-12, 1 - 1e-12) for one in (free, masses))
    k, column = (np.abs(data - fit) / np.sqrt((data + fit) * (2 - data - fit))).argmax(), margin.columns[0]
    value = column.to_user(cells.edges[[bins.searchsorted(k, "right")]])[0]
    detail = f"Below {column.name} = {value:.4g}, the data put {data[k]:.2%} and the density {fit[k]:.2%}."
    return Finding("", detail, statistic, float(stats.chi2.sf(statistic, len(data))))


def _bins(cells: Cells) -> Array:
    """Of each cell. The outermost ones, where censored rows end up, are bins of their own."""
    (first, last, weights), size = cells.runs, len(cells.counts)
    closed = ~((first == 0) & cells.unseen[0]) & ~((last == size) & cells.unseen[1])
    located = replace(cells, runs=(first[closed], last[closed], weights[closed])).even_counts.copy()
    located[[0, -1]] *= ~np.array(cells.unseen)
    count = int(np.clip(located.sum() / BIN_ROWS, 1 if any(cells.unseen) else 2, MOST_BINS))
    bins = np.minimum((np.cumsum(located) - located / 2) * count // max(located.sum(), 1e-9), count - 1)
    bins[[0, -1]] += np.array([-1, 1]) * cells.unseen
    bins[0] -= not np.ptp(bins)
    return np.unique(bins, return_inverse=True)[1]
