"""The default method in one dimension: an average of references and of their tilts by networks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator, logsumexp
from entropdf.data.column import Column
from entropdf.data.observations import Observations
from entropdf.data.outliers import fences
from entropdf.methods.auto.candidates import PLANS, Plan, fit_candidates, weigh
from entropdf.methods.auto.discrete import fit_discrete
from entropdf.methods.auto.periodic import unroll
from entropdf.methods.auto.soft_edges import softened
from entropdf.methods.base import Effort, Fit
from entropdf.models import families
from entropdf.models.curve import Curve
from entropdf.models.normal_mixture import NormalMixture
from entropdf.models.tabulate import LogDensity, tabulate
from entropdf.models.unit_tilt import UnitTilt
from entropdf.parallel import one_blas_thread
from entropdf.training.cells import Cells
from entropdf.training.scoring import Estimate

MIN_GROUP = 8  # values that are set apart get a fit of their own from this many on
THOROUGH_ABOVE = 2e7  # rows: they hold more detail, and reading them takes longer than the search
ISLAND_GAP = 8.0  # a gap this many times wider than a group sets it apart


@dataclass(frozen=True)
class _Piece:
    curve: Curve
    summary: str
    parameters: float


def fit_univariate(data: Observations, effort: Effort, rng: Generator) -> Fit:
    column = data.columns[0]
    plan = PLANS["thorough" if effort == "normal" and data.size > THOROUGH_ABOVE else effort]
    if column.has_cells:
        return fit_discrete(data, lambda rest: fit_univariate(rest, effort, rng))
    with one_blas_thread(), np.errstate(all="ignore"):  # searches pass through overflows, and reject them
        piece = _fit_groups(unroll(data, 0, rng)[0] if column.periodic else data, plan)
    curve = _rolled(piece.curve, column.support) if column.periodic else piece.curve
    return Fit(curve, piece.summary, round(piece.parameters), abs(np.log(curve.mass)))


def _weighted_sum(terms: Sequence[tuple[float, LogDensity]]) -> LogDensity:
    return lambda x: logsumexp(np.array([np.log(weight) + term(x) for weight, term in terms]))


def _rolled(curve: Curve, support: tuple[float, float]) -> Curve:
    low, period = support[0], support[1] - support[0]
    turns = period * np.arange(-6, 7)[:, None]
    seeds = low + (np.r_[curve.knots[::3], np.linspace(0, period, 200)] - low) % period

    def log_density(x: Array) -> Array:
        return logsumexp(curve.log_density((x + turns).ravel()).reshape(len(turns), -1))

    return tabulate(log_density, seeds, support)[0]


def _fit_groups(data: Observations, plan: Plan, depth: int = 0) -> _Piece:
    """Fit groups of values that lie far apart separately, so that none distorts another."""
    values = np.where(np.isfinite(data.lower), data.lower, data.upper)[:, 0]
    ordered = np.sort(values)
    low, high = fences(ordered, len(ordered) // 4)
    if np.isinf([low, high]).all():
        low, high = _main_island(ordered)
    inside = (values >= low) & (values <= high)
    if depth > 5 or inside.all() or not _can_stand_alone(data.rows(inside), 3):
        return _average(data, plan)
    main = _fit_groups(data.rows(inside), plan, depth + 1)
    pieces, summary = [(data.weights[inside].sum() / data.size, main)], main.summary
    for side, rows in (("below", values < low), ("above", values > high)):
        group = data.rows(rows)
        if _can_stand_alone(group, MIN_GROUP):
            piece = _fit_groups(group, plan, depth + 1)
            summary += f"; and {group.size / data.size:.2%} in a group far {side} ({piece.summary})"
        elif rows.any():
            piece = _strays(values[rows], group.weights, float(np.median(values[inside])), data.support[0])
            summary += f"; and {piece.summary} far {side}"
        else:
            continue
        pieces.append((group.size / data.size, piece))
    log_density = _weighted_sum([(share, piece.curve.log_density) for share, piece in pieces])
    seeds = np.concatenate(
        [piece.curve.knots[np.gradient(piece.curve.cumulative) > 1e-12] for _, piece in pieces]
    )
    curve, _ = tabulate(log_density, seeds, data.columns[0].support)
    return _Piece(curve, summary, sum(piece.parameters for _, piece in pieces))


def _can_stand_alone(data: Observations, least: int) -> bool:
    located = np.isfinite(data.upper - data.lower)[:, 0]
    return (
        data.weights[located].sum() >= least
        and np.ptp(data.lower[located]) > 1e-10 * np.abs(data.lower[located]).max()
    )


def _main_island(ordered: Array) -> tuple[float, float]:
    """The larger side of the widest gap, if that dwarfs one side and rivals the other; else everything."""
    cut = int(np.diff(ordered).argmax())
    narrow, wide = sorted([ordered[cut] - ordered[0], ordered[-1] - ordered[cut + 1]])
    gap, smaller = ordered[cut + 1] - ordered[cut], min(cut + 1, len(ordered) - cut - 1)
    if not (smaller >= MIN_GROUP and 0 < ISLAND_GAP * narrow < gap and wide < 2 * gap):
        return -np.inf, np.inf
    return (-np.inf, ordered[cut]) if 2 * cut >= len(ordered) else (ordered[cut + 1], np.inf)


def _strays(values: Array, weights: Array, centre: float, support: Array) -> _Piece:
    """Each stray value tells its order of magnitude and no more: a lognormal law of the distance."""
    values, which = np.unique(values, return_inverse=True)
    reach = support[int(values[0] > centre)] - centre
    log_masses = np.log(families.NORMAL.cdf(np.log(reach / (values - centre)) / 0.5))
    log_weights = np.log(np.bincount(which, weights) / weights.sum() / np.abs(values - centre)) - log_masses

    def log_density(x: Array) -> Array:
        ratios = np.maximum((x - centre) / (values - centre)[:, None], 1e-300)
        return logsumexp(log_weights[:, None] + families.LOGNORMAL.log_density(ratios, 0.5))

    seeds = centre + np.outer(values - centre, 2.0 ** np.arange(-4, 3)).ravel()
    summary = f"a thin spread for {len(weights)} stray value{'s' * (len(weights) > 1)}"
    return _Piece(tabulate(log_density, seeds, (support[0], support[1]))[0], summary, len(values))


def _average(data: Observations, plan: Plan) -> _Piece:
    column, cells = data.columns[0], Cells.of(data, plan.resolution)
    tolerance = plan.tolerance * float(np.clip(300 / np.sqrt(data.size), 0.1, 1))
    candidates, doubt = fit_candidates(cells, plan), np.exp(-cells.size / 20)
    wide = _wide_law(cells)
    while candidates:
        fits, weights = weigh(candidates, plan.averaged)
        functions, marks = zip(*map(softened, fits), strict=True)
        terms = list(zip(weights, functions, strict=True))
        if doubt > 0.03:
            terms = [(weight * (1 - doubt), term) for weight, term in terms] + [(doubt, wide)]
        seeds = np.concatenate([cells.edges[1:-1], *marks])
        curve, log_mass = tabulate(_weighted_sum(terms), seeds, column.support, tolerance)
        slack = 0.02 + 2 / cells.size
        if abs(log_mass) < slack:
            return _Piece(
                curve, _describe(fits, weights, column), weights @ [fit.freedom.sum() for fit in fits]
            )
        # A network hid mass where the cells could not see it. The table is the finer rule, so it decides.
        candidates.remove(
            fits[np.argmax([abs(tabulate(term, seeds, column.support, 0.01)[1]) for term in functions])]
        )
    return _Piece(
        tabulate(wide, cells.edges, column.support)[0],
        "a wide Student's t, since no candidate could be fitted",
        2,
    )


def _wide_law(cells: Cells) -> LogDensity:
    """What a handful of values supports whatever their law: a Student's t a little wider than they are."""
    counts = cells.expected_counts(np.full(len(cells.counts), 1 / len(cells.counts))) / cells.size
    mean = float(counts @ cells.centres)
    spread = float(np.sqrt(counts @ (cells.centres - mean) ** 2) * (1 + 1 / cells.size))
    law, theta = families.OpenFamily(families.STUDENT, mean, max(spread, cells.spread / 2)), np.log([1, 1, 6])
    log_mass = np.log(np.diff(law.cdf(theta, cells.edges[[0, -1]]))[0])
    return lambda x: law.log_density(theta, x) - log_mass


def _describe(fits: list[Estimate], weights: Array, column: Column) -> str:
    best = fits[0].model
    text = best.name
    edges = column.to_user(np.array(best.ends(fits[0].theta)))
    for side, edge, bound in zip(("lower", "upper"), edges, (column.low, column.high), strict=True):
        if edge != bound and abs(edge - column.origin) < 5 * (column.seen[1] - column.seen[0]):
            joint = "and" if "edge" in text else "with"
            text += f" {joint} a soft {side} edge near {_rounded(edge, column.scale)}"
    if isinstance(best, UnitTilt):
        units = len(best.initial)
        text += f", reshaped by a network of {units} unit{'s' * (units > 1)}"
    elif not isinstance(best, NormalMixture) or weights[0] > 0.5:
        text += ", no further structure found"
    if weights[0] < 0.9:
        text += f" ({weights[0]:.0%} of an average of {len(fits)} candidates)"
    return text


def _rounded(value: float, scale: float) -> str:
    return f"{round(float(value), 2 - int(np.floor(np.log10(scale)))) + 0.0:.10g}"
