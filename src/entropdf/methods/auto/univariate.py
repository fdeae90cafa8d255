"""The default method in one dimension: an average of references and of their tilts by networks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, Generator, logsumexp
from entropdf.data.column import Column
from entropdf.data.observations import Observations
from entropdf.data.outliers import fences, fences_of_boxes
from entropdf.methods.auto.candidates import fit_candidates, weigh
from entropdf.methods.auto.constants import GROUPS, PLANS, TAILS, THOROUGH_ABOVE, Plan
from entropdf.methods.auto.discrete import fit_discrete
from entropdf.methods.auto.periodic import unroll
from entropdf.methods.auto.tails import averaged, softened, wide_law
from entropdf.methods.base import Effort, Fit
from entropdf.models import families
from entropdf.models.curve import Curve
from entropdf.models.hazard import continued
from entropdf.models.normal_mixture import NormalMixture
from entropdf.models.tables import tilted
from entropdf.models.tabulate import LogDensity, quadrature_error, tabulate
from entropdf.models.unit_tilt import UnitTilt
from entropdf.parallel import one_blas_thread
from entropdf.training.cells import Cells
from entropdf.training.scoring import Estimate

NETWORKS = "the combined output of the networks, as a table"


@dataclass(frozen=True)
class _Piece:
    curve: Curve
    exact: LogDensity  # what the curve is a table of
    reference: LogDensity | None  # the same without its networks, if it has any
    summary: str
    parameters: float


def fit_univariate(data: Observations, effort: Effort, rng: Generator, explain: bool = False) -> Fit:
    """With `explain`, the fit gets its formula and the error of its λ0."""
    column = data.columns[0]
    plan = PLANS["thorough" if effort == "normal" and data.size > THOROUGH_ABOVE else effort]
    if column.has_cells:
        return fit_discrete(data, lambda rest: fit_univariate(rest, effort, rng, explain), explain)
    with one_blas_thread(), np.errstate(all="ignore"):  # searches pass through overflows, and reject them
        if column.periodic:
            piece = _rolled(_fit_groups(unroll(data, 0, rng)[0], plan), column.support)
        else:
            piece = _as_symmetric_as(data, _fit_groups(data, plan))
        curve, fit = piece.curve, Fit(piece.curve, piece.summary, round(piece.parameters))
        if not explain:
            return fit
        formula = tilted(column, curve, {})
        if piece.reference:
            reference = tabulate(piece.reference, curve.knots[::8], column.support, 0.1)[0]
            formula = tilted(column, reference, {NETWORKS: curve})
        return replace(fit, formula=formula, normaliser_error=quadrature_error(piece.exact, curve))


def _weighted_sum(weights: Array, terms: Sequence[LogDensity]) -> LogDensity:
    return lambda x: logsumexp(np.log(weights)[:, None] + [term(x) for term in terms])


def _joined(
    join: Callable[[list[LogDensity]], LogDensity],
    pieces: Sequence[_Piece],
    seeds: Array,
    support: tuple[float, float],
    summary: str,
) -> _Piece:
    curve, log_mass = tabulate(join([piece.curve.log_density for piece in pieces]), seeds, support)
    exact, reference = join([piece.exact for piece in pieces]), None
    if any(piece.reference for piece in pieces):
        reference = join([piece.reference or piece.exact for piece in pieces])
    parameters = sum(piece.parameters for piece in pieces)
    return _Piece(curve, lambda x: exact(x) - log_mass, reference, summary, parameters)


def _rolled(piece: _Piece, support: tuple[float, float]) -> _Piece:
    low, period = support[0], support[1] - support[0]
    turns = period * np.arange(-6, 7)[:, None]
    seeds = low + (np.r_[piece.curve.knots[::3], np.linspace(0, period, 200)] - low) % period

    def over_turns(terms: list[LogDensity]) -> LogDensity:
        return lambda x: logsumexp(terms[0]((x + turns).ravel()).reshape(len(turns), -1))

    return _joined(over_turns, [piece], seeds, support, piece.summary)


def _as_symmetric_as(data: Observations, piece: _Piece) -> _Piece:
    """Data that is its own mirror image has no side to lean to, so both sides' fits are averaged."""
    if data.is_partial:
        return piece
    support, (low, high) = data.columns[0].support, (data.lower.min(), data.upper.max())
    ends = (np.c_[data.lower, data.upper] - (low + high) / 2) / (high - low)
    sides = np.array([low - support[0], support[1] - high]) / (high - low)
    if not np.isclose(*sides, rtol=0, atol=1e-9) or not all(
        abs(data.weights @ np.sin(wave * ends).sum(1)) < 1e-9 * data.size for wave in (1, 3, 10, 30)
    ):
        return piece

    def both_ways(terms: list[LogDensity]) -> LogDensity:
        return lambda x: np.logaddexp(terms[0](x), terms[0](low + high - x)) - np.log(2)

    knots = piece.curve.knots[np.gradient(piece.curve.cumulative) > 1e-12]
    return _joined(both_ways, [piece], np.r_[knots, low + high - knots], support, piece.summary)


def _places(data: Observations) -> Array:
    """Each row's value: the middle of its interval, or its only end."""
    lower, upper = data.lower[:, 0], data.upper[:, 0]
    return np.where(np.isinf(lower), upper, np.where(np.isinf(upper), lower, lower / 2 + upper / 2))


def _fit_groups(data: Observations, plan: Plan, depth: int = 0) -> _Piece:
    """Fit groups of values that lie far apart separately, so that none distorts another."""
    values, support = _places(data), data.columns[0].support
    ordered = np.sort(values)
    low, high = fences(ordered, len(ordered) // 4)
    if data.is_partial:  # the rows that were seen in a group do not tell its share
        low, high = fences_of_boxes(data.lower[:, 0], data.upper[:, 0], (), GROUPS.least_rows - 1)
    elif np.isinf([low, high]).all():
        low, high = _main_island(ordered)
    inside = (values >= low) & (values <= high)
    if depth > 5 or inside.all() or not _can_stand_alone(data.rows(inside), 3):
        return _average(data, plan)
    pieces, shares = [_fit_groups(data.rows(inside), plan, depth + 1)], [data.weights[inside].sum()]
    summary = pieces[0].summary
    for side, rows in (("below", values < low), ("above", values > high)):
        group = data.rows(rows)
        if _can_stand_alone(group, GROUPS.least_rows):
            pieces.append(_fit_groups(group, plan, depth + 1))
            summary += f"; and {group.size / data.size:.2%} in a group far {side} ({pieces[-1].summary})"
        elif rows.any():
            pieces.append(_strays(values[rows], group.weights, float(np.median(values[inside])), support))
            summary += f"; and {pieces[-1].summary} far {side}"
        shares += [group.size] * bool(rows.any())
    seeds = np.concatenate([one.curve.knots[np.gradient(one.curve.cumulative) > 1e-12] for one in pieces])
    weights = np.array(shares) / data.size
    return _joined(lambda terms: _weighted_sum(weights, terms), pieces, seeds, support, summary)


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
    if not (smaller >= GROUPS.least_rows and 0 < GROUPS.gap * narrow < gap and wide < 2 * gap):
        return -np.inf, np.inf
    return (-np.inf, ordered[cut]) if 2 * cut >= len(ordered) else (ordered[cut + 1], np.inf)


def _strays(values: Array, weights: Array, centre: float, support: tuple[float, float]) -> _Piece:
    """Each stray value tells its order of magnitude and no more: a lognormal law of the distance."""
    values, which = np.unique(values, return_inverse=True)
    distances, spread = values - centre, GROUPS.stray_spread
    masses = families.LOGNORMAL.cdf((support[int(distances[0] > 0)] - centre) / distances, spread)
    log_weights = np.log(np.bincount(which, weights) / weights.sum() / np.abs(distances) / masses)

    def log_density(x: Array) -> Array:
        ratios = np.maximum((x - centre) / distances[:, None], 1e-300)
        return logsumexp(log_weights[:, None] + families.LOGNORMAL.log_density(ratios, spread))

    curve, _ = tabulate(log_density, centre + np.outer(distances, 2.0 ** np.arange(-4, 3)).ravel(), support)
    summary = f"a thin spread for {len(weights)} stray value{'s' * (len(weights) > 1)}"
    return _Piece(curve, log_density, None, summary, len(values))


def leaning_right(data: Observations, resolution: float) -> tuple[Cells, int]:
    """The cells of the values times the sign that skews them right, so that mirrored data fit alike."""
    offsets = _places(data) - np.average(_places(data), weights=data.weights)
    if data.weights @ (offsets * np.abs(offsets)) >= 0:
        return Cells.of(data, resolution), 1
    low, high = data.columns[0].support
    windows = None if data.windows is None else -data.windows[:, ::-1]
    mirror = replace(
        data,
        columns=(Column("", low=-high, high=-low),),
        lower=-data.upper,
        upper=-data.lower,
        windows=windows,
    )
    return Cells.of(mirror, resolution), -1


def _average(data: Observations, plan: Plan) -> _Piece:
    cells, sign = leaning_right(data, plan.resolution)
    tolerance = plan.tolerance * float(np.clip(300 / np.sqrt(data.size), 0.1, 1))
    candidates, support = fit_candidates(cells, plan), (cells.edges[0], cells.edges[-1])
    while True:
        fits, weights = weigh(candidates, plan.averaged) if candidates else ([], np.empty(0))
        soft = [softened(fit) for fit in fits]
        terms, shares = [term for term, _ in soft], weights
        fair = (
            data.windows is None and cells.events > 0.9 * cells.size
        )  # as the wide law takes the rows to be
        if (doubt := fair * np.exp(-cells.size / TAILS.doubt_rows) if fits else 1.0) > 0.03:
            terms, shares = [*terms, wide_law(cells)], np.r_[weights * (1 - doubt), doubt]
        seeds = np.concatenate([cells.edges[1:-1], *(marks for _, marks in soft)])
        curve, log_mass = tabulate(exact := averaged(shares, terms, cells), seeds, support, tolerance)
        if abs(log_mass) < 0.02 + 2 / cells.size or not fits:
            break
        # A network hid mass where the cells could not see it. The table is the finer rule, so it decides.
        errors = [abs(tabulate(term, seeds, support, 0.01)[1]) for term, _ in soft]
        candidates.remove(fits[np.argmax(errors)])

    def reference(x: Array) -> Array:
        bare = [_untilted(fit, term) for fit, (term, _) in zip(fits, soft, strict=True)]
        return averaged(shares, bare + terms[len(bare) :], cells)(sign * x)

    ends = np.where(cells.unseen, cells.edges[[1, -2]], [-np.inf, np.inf])
    for side in (cells.mirror, cells):
        curve = continued(curve.mirror, side.edges) if side.unseen[1] else curve.mirror

    def whole(x: Array) -> Array:
        return np.where((x <= ends[0]) | (x >= ends[1]), curve.log_density(x), exact(x) - log_mass)

    return _Piece(
        curve if sign > 0 else curve.mirror,
        lambda x: whole(sign * x),
        reference if any(isinstance(fit.model, UnitTilt) for fit in fits) else None,
        _describe(fits, weights, data.columns[0], sign),
        weights @ [fit.freedom.sum() for fit in fits] if fits else 2,
    )


def _untilted(fit: Estimate, term: LogDensity) -> LogDensity:
    if not isinstance(model := fit.model, UnitTilt):
        return term
    log_mass = np.log(np.diff(model.reference.cdf(fit.theta[: model.split], fit.cells.edges[[0, -1]])))
    return lambda x: term(x) - model.tilt(fit.theta, x) + fit.log_total - log_mass


def _describe(fits: list[Estimate], weights: Array, column: Column, sign: int) -> str:
    if not fits:
        return "a wide Student's t, since no candidate could be fitted"
    best = fits[0].model
    text = "mirrored " * (best.skew * sign < 0) + best.name
    edges = column.to_user(sign * np.array(best.ends(fits[0].theta))[::sign])
    edges = np.where(fits[0].cells.unseen[::sign], np.nan, edges)
    for side, edge, bound in zip(("lower", "upper"), edges, (column.low, column.high), strict=True):
        if edge != bound and abs(edge - column.origin) < 5 * (column.seen[1] - column.seen[0]):
            joint = "and" if "edge" in text else "with"
            text += f" {joint} a soft {side} edge near {_rounded(edge, column.scale)}"
    if isinstance(best, UnitTilt):
        units = len(best.initial)
        text += f", reshaped by a network of {units} unit{'s' * (units > 1)}"
    elif not isinstance(best, NormalMixture):
        text += ", no further structure found"
    if weights[0] < 0.9:
        text += f" ({weights[0]:.0%} of an average of {len(fits)} candidates)"
    return text


def _rounded(value: float, scale: float) -> str:
    return f"{round(float(value), 2 - int(np.floor(np.log10(scale)))) + 0.0:.10g}"
