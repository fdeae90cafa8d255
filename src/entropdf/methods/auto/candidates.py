"""Fit many one-dimensional candidates, and weigh them."""

import numpy as np

from entropdf.arrays import Array, softmax
from entropdf.methods.auto.constants import Plan
from entropdf.methods.auto.references import HOPELESS, fit_families, fit_mixtures
from entropdf.methods.auto.tilts import make_axis, sharp_tilts, smooth_options
from entropdf.models import families
from entropdf.models.normal_mixture import NormalMixture
from entropdf.models.unit_tilt import TrainedTilt, UnitTilt
from entropdf.training.cells import Cells
from entropdf.training.scoring import Estimate

_COMMON = (
    families.NORMAL,
    families.STUDENT,
    families.LOGNORMAL,
    families.GAMMA,
    families.EXPONENTIAL,
    families.WEIBULL,
    families.UNIFORM,
    families.BETA,
)
_COMMON_NAMES = {form.name for form in _COMMON}


def fit_candidates(cells: Cells, plan: Plan) -> list[Estimate]:
    plain = sorted(fit_families(cells), key=lambda fit: 2 * fit.freedom.sum() - fit.log_likelihood)
    mixtures = fit_mixtures(cells, min(plan.parts, int(cells.size / 8)))
    fits = plain + mixtures
    if cells.size < 30 or not fits:
        return fits
    # Tilts mend a bulk but not a tail or an edge, so the bases differ in those.
    leaders = {type(fit.model): fit for fit in reversed(plain)}
    bases = list(dict.fromkeys([*(fit for fit in plain if fit in leaders.values()), *plain]))[: plan.bases]
    if mixtures and merit(mixture := max(mixtures, key=merit)) > max(map(merit, plain), default=-np.inf):
        bases.insert(min(3, len(bases)), mixture)
    jobs = [(base, make_axis(base, scores)) for base in bases[: plan.bases + 1] for scores in (False, True)]
    promise = np.array([merit(base) for base, _ in jobs])
    # A forecast is second-order, and overshoots when its base is far off.
    ceiling = max(map(merit, fits)) + 30
    forecasts = [
        (min(promise[job] + option.gain, ceiling) - 1.5 * rank, job, option)
        for job in range(len(jobs))
        for rank, option in enumerate(smooth_options(*jobs[job])[: 2 + plan.smooth // 15])
    ]
    for forecast, job, option in sorted(forecasts, key=lambda item: -item[0])[: plan.smooth]:
        if forecast > promise.max() - HOPELESS and (fit := option.fit()):
            fits.append(fit)
            promise[job] = max(promise[job], merit(fit))
    for job in np.argsort(promise)[::-1][: plan.sharp]:
        base, axis = jobs[job]
        fits += sharp_tilts(base, axis, plan.units)
    return fits


def merit(fit: Estimate) -> float:
    """The log-likelihood less a price for complexity, in nats.

    The price rises steeply over the first few parameters, like BIC's, so that a classical law that is
    right is left alone, and gently after, like AIC's. Mixture parts and trained units also pay for
    the search that placed them. The constants minimise Hellinger error on simulated laws.
    """
    model, size = fit.model, fit.cells.size
    growth = np.log(size) / 7
    reference = model.reference if isinstance(model, UnitTilt) else model
    freedom, own = max(fit.freedom.sum(), 0), fit.freedom[: len(reference.prior_mean)].sum()
    price = (1.5 + 5.1 * growth) * np.log1p(freedom) + 1.6 * (freedom - own)
    price += np.isfinite(model.ends(fit.theta)).sum() * (40 / size - 0.45)
    if isinstance(reference, NormalMixture):
        price += 1.5 * own + (1.5 * growth - 0.45) * reference.parts - 1.2
    else:
        price += (0.25 + 0.9 * growth) * own + 2.2 * (
            model is reference and (model.name not in _COMMON_NAMES or model.skew < 0)
        )
    if isinstance(model, TrainedTilt):
        price += 4.4 + 0.9 * len(model.initial)
    return float(fit.log_likelihood - price * max(fit.overdispersion, 1))


def _roughness(fit: Estimate) -> float:
    """The sharpest bend of the density's square root, on a fine grid over the data, against its peak."""
    cells = fit.cells
    ends = np.arcsinh((np.array(cells.inner) - cells.quartiles[1]) / cells.spread / 2)
    low, high = ends + np.ptp(ends) * np.array([-0.03, 0.03])
    grid = cells.quartiles[1] + 2 * cells.spread * np.sinh(np.linspace(low, high, 250))
    roots = np.exp(0.5 * np.nan_to_num(fit.model.log_density(fit.theta, grid) - fit.log_total, nan=-np.inf))
    return float(np.nan_to_num(np.abs(np.diff(roots, 2)).max() / roots.max()))


def weigh(fits: list[Estimate], most: int) -> tuple[list[Estimate], Array]:
    """The candidates worth averaging, best first, and their weights.

    The more complex the best one is, the less its lead means, so the wider the average.
    """
    merits = np.array([merit(fit) for fit in fits])
    order = np.argsort(-merits)[: 2 * most]
    # A step or a pole in a minor network would show in the average, so it needs the leader's support.
    allowed = 4 * _roughness(fits[order[0]]) + 0.01
    order = order[[not isinstance(fits[i].model, UnitTilt) or _roughness(fits[i]) <= allowed for i in order]][
        :most
    ]
    best = fits[order[0]]
    temperature = 0.8 + 0.38 * max(best.freedom.sum() - 3, 0) + 6 / np.sqrt(best.cells.size)
    weights = softmax(merits[order] / temperature)
    kept = weights > 0.03 * weights[0]
    return [fits[index] for index in order[kept]], weights[kept] / weights[kept].sum()
