"""Train networks that tilt a one-dimensional reference: wide and smooth, or narrow and sharp."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.methods.auto.constants import SEARCH
from entropdf.models.parametric import Reference
from entropdf.models.unit_tilt import BUMP, PEAK, STEP, Axis, TrainedTilt, Units, UnitTilt
from entropdf.training.scoring import Estimate, maximise

BUMP_COUNTS = (4, 7, 13, 24, 46, 90, 180)
# Where trained units start: a kind, how many places, and the width in spacings between places.
_STARTS = ((PEAK, 24, 2.0), (STEP, 40, 0.3))
LEAST_DECAY = 0.01


def make_axis(base: Estimate, normal_scores: bool) -> Axis:
    """The reference's normal scores, or x with long tails drawn in. Both have a spread near 1."""
    cells = base.cells
    knots = cells.edges[1:-1]
    values = 2 * np.arcsinh((knots - cells.quartiles[1]) / cells.spread / 2)
    if normal_scores:
        below = np.cumsum(base.masses)[:-1].clip(0.1 / cells.size, 1 - 0.1 / cells.size)
        values = special.ndtri(below) + 0.01 * values
    at_cells = np.interp(cells.centres, knots, values)
    rounding = np.ptp(np.interp(cells.centres + cells.grain * [[-0.5], [0.5]], knots, values), axis=0)
    spacing = np.convolve(np.pad(np.diff(values), 3, "edge"), np.ones(5) / 5, "valid")
    return Axis(knots, values, at_cells, 0.7 * np.maximum(spacing, rounding) + 1e-9)


def _innovations(fit: Estimate, outputs: Array) -> Array:
    """The part of the units' outputs that the fit's own parameters can't imitate."""
    centred = outputs - (outputs @ fit.masses)[:, None]
    overlap = fit.cells.information(fit.masses, centred, fit.scores)
    return centred - overlap @ fit.covariance @ fit.scores


@dataclass(frozen=True)
class SmoothOption:
    """A row of bumps on a reference, and a second-order forecast of what it would achieve."""

    base: Estimate
    axis: Axis
    units: Units
    precision: float  # the weight decay of highest evidence
    gain: float  # in log-evidence

    def fit(self) -> Estimate | None:
        """Alternate between the multipliers and MacKay's update of their weight decay."""
        assert isinstance(self.base.model, Reference)
        theta, precision = np.r_[self.base.theta, np.zeros(len(self.units))], self.precision
        for steps in (4, 5, 5):
            model = UnitTilt(self.base.model, self.axis, self.units, np.full(len(self.units), precision))
            if (fit := maximise(model, theta, self.base.cells, steps, tolerance=0.1)) is None:
                return None
            theta, multipliers = fit.theta, model.multipliers(fit.theta)
            renewed = fit.freedom[model.split :].sum() / (multipliers @ multipliers + 1e-12)
            renewed = np.clip(renewed, LEAST_DECAY, SEARCH.firmest * fit.cells.size)
            if 0.6 < renewed / precision < 1.7 and (self.gain < 10 or steps == 5):
                break
            precision = renewed
        return fit


def smooth_options(base: Estimate, axis: Axis) -> list[SmoothOption]:
    """One for each spacing of the bumps that the evidence supports, best first."""
    options, last = [], -np.inf
    decays = np.geomspace(LEAST_DECAY, SEARCH.firmest * base.cells.size, 25)
    for count in BUMP_COUNTS:
        # One more bump lies past each end, or the tilt would sag back to the reference there.
        spacing = np.ptp(axis.values) / (count - 1)
        centres = axis.values[0] + spacing * np.arange(-1, count + 1)
        if spacing < axis.typical_finest or count > SEARCH.bumps * base.cells.events**0.3:
            break
        units = Units(np.full(count + 2, BUMP), centres, np.full(count + 2, 0.9 * spacing))
        novel = _innovations(base, units(axis.at_cells))
        strengths, directions = np.linalg.eigh(base.cells.information(base.masses, novel))
        pulls = directions.T @ (novel @ base.residuals)
        totals = np.maximum(strengths, 0) + decays[:, None]
        evidence = (pulls**2 / totals - np.log(totals / decays[:, None])).sum(1) / 2
        best = evidence.argmax()
        if (strengths / totals[best]).sum() > SEARCH.least_freedom:
            options.append(SmoothOption(base, axis, units, decays[best], evidence[best]))
        if count > 12 and evidence[best] < last + 0.1:
            break
        last = evidence[best]
    return sorted((one for one in options if one.gain > SEARCH.least_evidence), key=lambda one: -one.gain)


def _dictionary(axis: Axis) -> Units:
    """Units to start from: every kind, at many places and widths."""
    cells = len(axis.at_cells)
    kinds, centres, widths = [], [], []
    for kind, places, reach in _STARTS:
        positions = np.linspace(0, cells - 1, places + 1)
        fence = np.interp(positions, np.arange(cells), axis.at_cells)
        middle = (fence[1:] + fence[:-1]) / 2
        kinds.append(np.full(places, kind))
        centres.append(middle)
        widths.append(np.maximum(reach * np.diff(fence), 1.5 * np.interp(middle, axis.at_cells, axis.finest)))
    return Units(*map(np.concatenate, (kinds, centres, widths)))


def sharp_tilts(base: Estimate, axis: Axis, most: int) -> list[Estimate]:
    """Grow a network unit by unit, training all of it after each, until new units bring nothing."""
    assert isinstance(base.model, Reference)
    cells, options = base.cells, _dictionary(axis)
    outputs = options(axis.at_cells)
    fits, current, units, multipliers = [], base, options.pick([]), np.empty(0)
    best, stale = base.log_likelihood, 0
    while len(units) < most and stale < 2:
        novel = _innovations(current, outputs)
        # Counting half of any excess as expected keeps stray points from dominating.
        strengths = novel**2 @ (cells.due(current.masses) + np.maximum(current.residuals, 0) / 2)
        gains = (novel @ current.residuals) ** 2 / (strengths + SEARCH.sharp_decay) / 2
        if gains.max() < SEARCH.unit_forecast:
            break
        units += options.pick([int(gains.argmax())])
        model = TrainedTilt(base.model, axis, units, SEARCH.sharp_decay)
        start = np.r_[current.theta[: model.split], multipliers, np.zeros(1 + 2 * len(units))]
        if not (fit := maximise(model, start, cells, steps=8, tolerance=0.1)):
            break
        fits.append(current := fit)
        units, multipliers = model.units(fit.theta), model.multipliers(fit.theta)
        worth = fit.log_likelihood - SEARCH.unit_gain * len(units)
        best, stale = (worth, 0) if worth > best else (best, stale + 1)
    return fits
