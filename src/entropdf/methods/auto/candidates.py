"""Fit many one-dimensional candidates, and weigh them."""

from functools import cache

import numpy as np

from entropdf.arrays import Array, softmax
from entropdf.methods.auto.constants import AVERAGING, PRICES, SEARCH, Plan, Traits
from entropdf.methods.auto.references import fit_families, fit_mixtures
from entropdf.methods.auto.tilts import make_axis, sharp_tilts, smooth_options
from entropdf.models.normal_mixture import NormalMixture
from entropdf.models.unit_tilt import TrainedTilt, UnitTilt
from entropdf.training.cells import Cells
from entropdf.training.scoring import Estimate


def fit_candidates(cells: Cells, plan: Plan) -> list[Estimate]:
    plain = sorted(fit_families(cells), key=lambda fit: -fit.akaike)
    parts = min(plan.parts, int(cells.events / SEARCH.rows_per_part))
    fits = plain + fit_mixtures(cells, parts, plain[0].akaike if plain else -np.inf)
    if cells.events < SEARCH.rows_for_networks or not plain:
        return fits
    # Tilts mend a bulk but not a tail or an edge, so the bases differ in those.
    leaders = {type(fit.model): fit for fit in reversed(plain)}
    bases = list(dict.fromkeys([*(fit for fit in plain if fit in leaders.values()), *plain]))[: plan.bases]
    jobs = [(base, make_axis(base, scores)) for base in bases for scores in (False, True)]
    promise, best = (
        np.repeat([merit(base) for base in bases], 2),
        merit(max(fits, key=lambda fit: fit.akaike)),
    )
    forecasts = [
        (min(promise[job] + option.gain, best + SEARCH.forecast_lead) - 1.5 * rank, job, option)
        for job in range(len(jobs))
        for rank, option in enumerate(smooth_options(*jobs[job])[: 2 + plan.smooth // 15])
    ]
    for forecast, job, option in sorted(forecasts, key=lambda item: -item[0])[: plan.smooth]:
        if forecast > promise.max() - SEARCH.hopeless and (fit := option.fit()):
            fits.append(fit)
            promise[job] = max(promise[job], merit(fit))
    for job in np.argsort(-promise, kind="stable")[: plan.sharp]:
        fits += sharp_tilts(jobs[job][0], jobs[job][1], plan.units)
    return fits


def traits(fit: Estimate) -> Traits:
    model, freedom = fit.model, max(fit.freedom.sum(), 0)
    network = fit.freedom[model.split :].sum() if isinstance(model, UnitTilt) else 0.0
    smooth, sharp = type(model) is UnitTilt, type(model) is TrainedTilt
    edges, rows = np.isfinite(model.ends(fit.theta)).sum(), fit.cells.size
    return Traits(
        log_freedom=np.log1p(freedom),
        log_freedom_by_rows=np.log1p(freedom) * np.log(rows / 500),
        penalty=fit.log_likelihood - fit.objective,
        occam=fit.occam,
        reference=freedom - network,
        edges=edges,
        edges_per_row=edges / max(fit.cells.events, 1),
        rare=model.rare,
        normal=model.name == "normal" and not isinstance(model, UnitTilt),
        mixture=isinstance(model, NormalMixture),
        smooth=smooth,
        smooth_freedom=smooth * network,
        sharp=sharp,
        sharp_freedom=sharp * network,
    )


def merit(fit: Estimate) -> float:
    """The log-likelihood less a price for complexity, in nats."""
    return float(fit.log_likelihood - np.dot(PRICES, traits(fit)) * max(fit.overdispersion, 1))


def roughness(fit: Estimate) -> float:
    """The sharpest bend of the density's square root, on a fine grid over the data, against its peak."""
    cells = fit.cells
    ends = np.arcsinh((np.array(cells.inner) - cells.quartiles[1]) / cells.spread / 2)
    low, high = ends + np.ptp(ends) * np.array([-0.03, 0.03])
    grid = cells.quartiles[1] + 2 * cells.spread * np.sinh(np.linspace(low, high, 250))
    roots = np.exp(0.5 * np.nan_to_num(fit.model.log_density(fit.theta, grid) - fit.log_total, nan=-np.inf))
    return float(np.nan_to_num(np.abs(np.diff(roots, 2)).max() / roots.max()))


def weigh(fits: list[Estimate], most: int) -> tuple[list[Estimate], Array]:
    """The candidates worth averaging, best first, and their weights."""
    merits = np.array([merit(fit) for fit in fits])
    best = fits[merits.argmax()]
    weights = softmax(merits / (AVERAGING.temperature * (1 + max(best.freedom.sum(), 0))))
    allowed = cache(lambda: AVERAGING.roughness * roughness(best) + 0.01)
    kept = [
        index
        for index in np.argsort(-weights)[: 2 * most]
        if weights[index] > AVERAGING.least_weight * weights.max()
        and not (isinstance(fits[index].model, TrainedTilt) and roughness(fits[index]) > allowed())
    ][:most]
    return [fits[index] for index in kept], weights[kept] / weights[kept].sum()
