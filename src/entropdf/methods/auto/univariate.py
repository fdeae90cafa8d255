"""The default method in one dimension: an average of references and of their tilts by networks."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator, logsumexp
from entropdf.data.column import Column
from entropdf.data.observations import Observations
from entropdf.data.outliers import fences
from entropdf.errors import FitError
from entropdf.methods.auto import point_masses
from entropdf.methods.auto.candidates import PLANS, Plan, fit_candidates, weigh
from entropdf.methods.auto.periodic import unroll
from entropdf.methods.auto.soft_edges import softened
from entropdf.methods.base import Effort, Fit
from entropdf.models import families
from entropdf.models.curve import Curve
from entropdf.models.normal_mixture import NormalMixture
from entropdf.models.tabulate import LogDensity, tabulate
from entropdf.models.unit_tilt import UnitTilt
from entropdf.training.cells import Cells
from entropdf.training.scoring import Estimate

MIN_GROUP = 8  # values that are set apart get a fit of their own from this many on
ISLAND_GAP = 8.0  # a gap this many times wider than the groups on both sides separates them


@dataclass(frozen=True)
class _Blend:
    """A weighted sum of densities, before it is tabulated."""

    terms: list[tuple[float, LogDensity]]
    seeds: Array
    summary: str
    parameters: float

    def __call__(self, x: Array) -> Array:
        return logsumexp(np.array([np.log(weight) + term(x) for weight, term in self.terms]))


def fit_univariate(data: Observations, effort: Effort, rng: Generator) -> Fit:
    column = data.columns[0]
    if column.atoms:
        return point_masses.fit_with_atoms(data, lambda rest: fit_univariate(rest, effort, rng))
    with np.errstate(all="ignore"):  # searches pass through overflows, and reject them
        blend = _blend(unroll(data, 0, rng)[0] if column.periodic else data, PLANS[effort])
    tolerance = float(np.clip(0.03 / np.sqrt(data.size), 1e-5, 1e-4)) * (10 if effort == "fast" else 1)
    curve, _ = tabulate(
        blend, blend.seeds, (-np.inf, np.inf) if column.periodic else column.support, tolerance
    )
    if column.periodic:
        curve = _rolled(curve, column.support, tolerance)
    return Fit(curve, blend.summary, round(blend.parameters), abs(np.log(curve.mass)))


def _rolled(curve: Curve, support: tuple[float, float], tolerance: float) -> Curve:
    low, period = support[0], support[1] - support[0]
    turns = period * np.arange(-6, 7)[:, None]
    seeds = low + (np.r_[curve.knots[::3], np.linspace(0, period, 200)] - low) % period
    return tabulate(
        lambda x: logsumexp(curve.log_density((x + turns).ravel()).reshape(len(turns), -1)),
        seeds,
        support,
        tolerance,
    )[0]


def _blend(data: Observations, plan: Plan, depth: int = 0) -> _Blend:
    """Fit groups of values that lie far apart separately, so that none distorts another."""
    values = np.where(np.isfinite(data.lower), data.lower, data.upper)[:, 0]
    ordered = np.sort(values)
    low, high = fences(ordered, len(ordered) // 4)
    if np.isinf([low, high]).all():
        low, high = _main_island(ordered)
    inside = (values >= low) & (values <= high)
    if depth > 5 or inside.all() or not _can_stand_alone(data.rows(inside), 3):
        return _average(data, plan)
    groups = [_blend(data.rows(inside), plan, depth + 1)]
    shares, summary = [data.weights[inside].sum()], groups[0].summary
    for side, rows in (("below", values < low), ("above", values > high)):
        if not rows.any():
            continue
        group, share = data.rows(rows), data.weights[rows].sum()
        if _can_stand_alone(group, MIN_GROUP):
            groups.append(_blend(group, plan, depth + 1))
            summary += f"; and a separate group far {side}, {share / data.size:.2%} of the data ({groups[-1].summary})"
        else:
            groups.append(
                _strays(values[rows], group.weights, float(np.median(values[inside])), data.support[0])
            )
            summary += (
                f"; and a thin spread for {rows.sum()} stray value{'s' * int(rows.sum() > 1)} far {side}"
            )
        shares.append(share)
    terms = [(share / data.size, group) for share, group in zip(shares, groups, strict=True)]
    seeds = np.concatenate([group.seeds for group in groups])
    return _Blend(list(terms), seeds, summary, sum(group.parameters for group in groups))


def _can_stand_alone(data: Observations, least: int) -> bool:
    located = np.isfinite(data.upper - data.lower)[:, 0]
    return (
        data.weights[located].sum() >= least
        and np.ptp(data.lower[located]) > 1e-10 * np.abs(data.lower[located]).max()
    )


def _main_island(ordered: Array) -> tuple[float, float]:
    """The larger side of the widest gap, if the gap dwarfs both sides; else everything."""
    cut = int(np.diff(ordered).argmax())
    widest_side = max(ordered[cut] - ordered[0], ordered[-1] - ordered[cut + 1])
    if ordered[cut + 1] - ordered[cut] < ISLAND_GAP * widest_side or len(ordered) < 2 * MIN_GROUP:
        return -np.inf, np.inf
    return (-np.inf, ordered[cut]) if 2 * cut >= len(ordered) else (ordered[cut + 1], np.inf)


def _strays(values: Array, weights: Array, centre: float, support: Array) -> _Blend:
    """Each stray value tells its order of magnitude and no more: a lognormal law of the distance."""
    values, which = np.unique(values, return_inverse=True)
    reach = support[int(values[0] > centre)] - centre
    log_masses = np.log(families.NORMAL.cdf(np.log(reach / (values - centre)) / 0.5))
    log_weights = np.log(np.bincount(which, weights) / weights.sum() / np.abs(values - centre)) - log_masses

    def log_density(x: Array) -> Array:
        ratios = np.maximum((x - centre) / (values - centre)[:, None], 1e-300)
        return logsumexp(log_weights[:, None] + families.LOGNORMAL.log_density(ratios, 0.5))

    seeds = centre + np.outer(values - centre, 2.0 ** np.arange(-4, 3)).ravel()
    return _Blend([(1.0, log_density)], seeds, "", len(values))


def _average(data: Observations, plan: Plan) -> _Blend:
    cells = Cells.of(data, plan.resolution)
    if not (candidates := fit_candidates(cells, plan)):
        raise FitError(f"No law fits column {data.columns[0].name!r}. Check its values and its bounds.")
    fits, weights = weigh(candidates, plan.averaged)
    functions, marks = zip(*map(softened, fits), strict=True)
    terms = list(zip(weights, functions, strict=True))
    if (doubt := np.exp(-cells.size / 20)) > 0.03:
        terms = [(weight * (1 - doubt), term) for weight, term in terms] + [(doubt, _wide_law(cells))]
    parameters = weights @ [fit.freedom.sum() for fit in fits]
    seeds = np.concatenate([cells.edges[1:-1], *marks])
    return _Blend(terms, seeds, _describe(fits, weights, data.columns[0]), parameters)


def _wide_law(cells: Cells) -> LogDensity:
    """What a handful of values supports whatever their law: a Student's t a little wider than they are."""
    counts = cells.expected_counts(np.full(len(cells.counts), 1 / len(cells.counts))) / cells.size
    mean = counts @ cells.centres
    spread = np.sqrt(counts @ (cells.centres - mean) ** 2) * (1 + 1 / cells.size)
    law, theta = families.OpenFamily(families.STUDENT, mean, max(spread, cells.spread / 2)), np.log([1, 1, 6])
    log_mass = np.log(np.diff(law.cdf(theta, cells.edges[[0, -1]]))[0])
    return lambda x: law.log_density(theta, x) - log_mass


def _describe(fits: list[Estimate], weights: Array, column: Column) -> str:
    best = fits[0].model
    text = best.name
    edges = column.to_user(np.array(best.ends(fits[0].theta)))
    for side, edge, bound in zip(("lower", "upper"), edges, (column.low, column.high), strict=True):
        if edge != bound:
            text += f" {'and' if 'edge' in text else 'with'} a soft {side} edge near {_rounded(edge, column.scale)}"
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
