"""How the rows depend on each other, in their order or in groups, and what they are then worth.

A *time* is how many rows are worth one independent row. It is measured for four Hermite polynomials of each
column's normal scores: the first two tell of its level and its spread, and the others of its shape.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, special

from entropdf.arrays import Array
from entropdf.data.measurements import Measurements
from entropdf.data.observations import Observations
from entropdf.data.trace import Trace, is_sorted
from entropdf.data.turnbull import self_consistent
from entropdf.errors import DataError

FEWEST_ROWS = 30
FALSE_ALARMS = 1e-3
LEAST_TIME = 1.2
PLACES = 100
FINER = 0.25
WAVES = 4, 40  # the fewest and the most slow cosines that a time is measured on
CHANCE_RUNS = 12  # as many runs of like rows are a sample of batches; fewer are the population itself
MOST_RUNS = 400
UNSETTLED = 5.0  # a series that is worth fewer rows has not shown its law
BURN_IN = 0.3  # how far outside the later rows' range a series may start, in that range
BLOCK_TIMES, FEWEST_BLOCKS = 8, 10
SHAPE_ROWS = 40, 200  # the fit counts a series, and one that drifts, as at least so many rows


@dataclass(frozen=True, eq=False)
class Dependence:
    times: Array  # (3, dim): for the level, the spread and the shape
    freedom: float = np.inf  # the degrees of freedom with which they were measured
    fit_time: float = 1.0  # detail that the rows repeat this often is no evidence
    joint_time: float = 1.0  # the same for how columns vary together; 1 where the order is no series
    note: str = ""
    is_series: bool = False
    drift: str = ""  # why no one law holds all along the rows

    @classmethod
    def of(cls, trace: Trace, rows: float) -> Dependence:
        """`rows` is what all of them would be worth if they were independent."""
        found = _in_order(trace)
        if trace.spread.groups is not None:
            found = _in_groups(trace, found)
        most, note = max(rows / SHAPE_ROWS[bool(found.drift)], 1), found.note
        if found.time > 1:
            note += (
                f" The {rows:,.0f} rows are worth about {max(rows / found.time, 1):,.0f} independent ones."
            )
        return replace(
            found, note=note, fit_time=min(found.fit_time, most), joint_time=min(found.joint_time, most)
        )

    @property
    def time(self) -> float:
        return float(self.times[0].max())

    @property
    def gains(self) -> Array:
        """How much more each column's rows are worth alone than by `fit_time`, which is their mean."""
        return np.minimum(_typical(own := _detail(self.times)) / own, self.fit_time) ** (self.fit_time > 1)

    def beyond_copies(self, data: Observations, rows: float) -> Dependence:
        """Without what the copies of rows explain, as those are in the weights already."""
        if data.copies and self.time < 1.5 * rows / data.size:
            return Dependence(np.ones_like(self.times), is_series=self.is_series, drift=self.drift)
        return self

    def applied(self, data: Observations, rows: float) -> Observations:
        """With the weights and the blocks that dependent rows need."""
        blocks, worth = self.blocks(len(data.weights), rows), min(data.size, rows / self.fit_time)
        return replace(
            data,
            weights=data.weights * (worth / data.size) if self.fit_time > 1 else data.weights,
            blocks=blocks if data.blocks is None else data.blocks,
            doubt=max(self.time / self.fit_time, 1.0),
            times=(self.fit_time, self.joint_time, 1.0 if blocks is None else self.time),
        )

    def blocks(self, held: int, rows: float) -> Array | None:
        """For `held` of the rows in their order, stretches that hardly depend on each other."""
        if self.joint_time == 1:
            return None
        return np.arange(held) * int(max(rows / self.time / BLOCK_TIMES, FEWEST_BLOCKS)) // held


def _features(data: Measurements) -> Array:
    """`(4, dim, rows)`: the polynomials' means in each cell's box, less those in its window."""
    features, weights = (
        np.zeros((4, len(data.names), len(data))),
        data.each("weights") / data.each("weights").max(),
    )
    for j, (lower, upper) in enumerate(zip(data.lower.T, data.upper.T, strict=True)):
        ends = np.r_[lower, upper]
        if not len(ends := np.sort(ends[np.isfinite(ends)])):
            continue
        cuts = np.unique(ends[np.linspace(0, len(ends) - 1, PLACES).astype(int)])
        last = cuts.searchsorted(upper) + 1
        boxes, windows = (np.minimum(cuts.searchsorted(lower, "right"), last - 1), last), None
        if data.windows is not None:
            starts, stops = (
                cuts.searchsorted(data.windows[:, 0, j]),
                cuts.searchsorted(data.windows[:, 1, j]) + 1,
            )
            windows = np.minimum(starts, boxes[0]), np.maximum(stops, boxes[1])
        below = np.r_[0, np.cumsum(self_consistent(len(cuts) + 1, boxes, windows, weights, 30) + 1e-9)]
        z = special.ndtri(below / below[-1]).clip(-9, 9)
        integrals = -np.exp(-z * z / 2) * np.array([z**0, z, z * z - 1, z**3 - 3 * z])
        for sign, (first, last) in [(1, boxes)] if windows is None else [(1, boxes), (-1, windows)]:
            features[:, j] += sign * (integrals[:, last] - integrals[:, first]) / (below[last] - below[first])
    features *= weights
    features -= features.sum(-1, keepdims=True) * weights / weights.sum()
    spreads = np.sqrt((features**2 / data.each("counts")).mean(-1, keepdims=True))
    return features / np.where(spreads > 1e-6, spreads, np.inf)


def _summarised(times: Array, freedom: float, note: str) -> Dependence:
    """From the times of the four polynomials."""
    level, spread, shape = np.maximum([times[0], times[1], times[2:].mean(0)], 1)
    times = np.array([level, spread, shape])
    return Dependence(times, freedom, _typical(_detail(times)), _typical(shape), note)


def _detail(times: Array) -> Array:
    """Finer detail is renewed sooner, at the rate that the step from the level to the shape shows."""
    return np.maximum(times[2] * np.clip(times[2] / times[0], FINER, 1), 1)


def _typical(times: Array) -> float:
    return float(np.exp(np.log(times).mean()))


def _in_groups(trace: Trace, ordered: Dependence) -> Dependence:
    data, stride = trace.close, 1
    if len(np.unique(data.each("groups"))) < FEWEST_ROWS:  # then a streamed file's first groups are too few
        data, stride = trace.spread, trace.stride
    labels, which = np.unique(data.each("groups"), return_inverse=True)
    if len(labels) < 2:
        raise DataError(
            "Every row, from row 0 on, is in one group, so nothing shows how groups differ. "
            "Leave `groups` out: dependence from row to row is found without it."
        )
    features, sizes = _features(data), np.bincount(which, data.each("weights")) / data.each("weights").sum()
    squares = np.apply_along_axis(lambda values: (np.bincount(which, values) ** 2).sum(), -1, features)
    times = 1 + (squares / len(data) / (1 - sizes @ sizes) - 1) * stride
    note = "Rows in one group are taken to depend on each other."
    found = _summarised(times, max(1 / (sizes @ sizes) - 1, 1), note)
    if ordered.joint_time > 1 and not ordered.drift:  # a few chains show less than the steps along them do
        return replace(
            found,
            times=np.maximum(found.times, ordered.times),
            fit_time=max(found.fit_time, ordered.fit_time),
            joint_time=max(found.joint_time, ordered.joint_time),
        )
    return found


def _in_order(trace: Trace) -> Dependence:
    data, independent = trace.spread, Dependence(np.ones((3, len(trace.spread.names))))
    if data.tally or len(data) < FEWEST_ROWS or any(map(is_sorted, data.values.T)):
        return independent
    stride, found = trace.stride, _of_series(data, _within_listing(data))
    if found is None and stride > 1 and not any(map(is_sorted, trace.close.values.T)):
        found = _of_series(trace.close, _within_listing(trace.close))
        stride, found = 1, found and replace(found, times=found.times.clip(max=2 * stride), drift="")
    if found is None:
        return independent
    if found.joint_time > 1 and (drift := _burn_in(trace)):
        found = replace(found, drift=drift)
    times = np.r_[found.fit_time, found.joint_time, found.times.ravel()]
    times *= np.where(times > LEAST_TIME, stride, 1)
    return replace(found, fit_time=times[0], joint_time=times[1], times=times[2:].reshape(3, -1))


def _within_listing(data: Measurements) -> Array:
    """The features, less their means in each group where some columns list the rows group by group.

    That is so where each combination of their values forms one run, as the levels of an experiment do.
    """
    features, values = _features(data), np.nan_to_num(data.values)
    steady = np.flatnonzero(2 * (values[1:] != values[:-1]).sum(0) < len(data))
    for columns in (steady, *steady[:, None]) if len(steady) else ():
        runs = np.r_[0, np.cumsum((np.diff(values[:, columns], axis=0) != 0).any(1))]
        if runs[-1] + 1 == len(np.unique(values[:, columns], axis=0)) <= len(data) / 2:
            means = np.apply_along_axis(lambda row, runs=runs: np.bincount(runs, row), -1, features)
            features -= (means / np.bincount(runs))[..., runs]
            spreads = features.std(-1, keepdims=True)
            features /= np.where(spreads > 1e-6, spreads, np.inf)
            features[:, columns] = 0
            break
    return features


def _follows_on(features: Array) -> bool:
    """Whether rows are like the next ones. Self-normalised, so that two rare rows in a row are no proof."""
    products = features[..., 1:] * features[..., :-1]
    scores = products.sum(-1) / np.sqrt((products**2).sum(-1) + 1e-300)
    return bool(special.ndtr(-scores.max()) * scores.size < FALSE_ALARMS / 2)


def _of_series(data: Measurements, features: Array) -> Dependence | None:
    rows, count = len(data), min(WAVES[1], len(data) // 4)
    powers = fft.dct(features, norm="ortho")[..., 1 : count + 1] ** 2
    means = np.cumsum(powers, -1) / np.arange(1, count + 1)
    slow = special.chdtrc(count, count * means[:2, :, -1].max()) * means[:2, :, 0].size < FALSE_ALARMS / 2
    if not (slow or _follows_on(features[:2])):
        return None
    # Only cosines that are slow beside the time itself measure it.
    usable = means[:2].max((0, 1)) * np.arange(1, count + 1) * 2.5 < rows
    waves = max(int(np.r_[usable, False].argmin()), WAVES[0])
    found = _summarised(means[..., waves - 1], waves, "The rows are a series: each is like those before it.")
    if found.times[:2].max() < LEAST_TIME:
        return None
    found = replace(found, is_series=True)
    name = repr(data.names[int(means[:2, :, WAVES[0] - 1].max(0).argmax())])
    trend = f"{name} drifts from the first rows to the last"
    levels = features[:2].reshape(-1, rows)
    runs, residuals = _runs(levels)
    if runs > 1 and not _follows_on(residuals):
        if runs < CHANCE_RUNS and _is_smooth(levels, residuals, runs):
            note = "The rows are taken to be sorted by something else, and independent."
            return Dependence(np.ones_like(found.times), note=note, drift=trend)
        note = f"The rows are listed group by group, in about {runs} runs, and are fitted as one population."
        if min(runs, rows / found.time) < CHANCE_RUNS:
            return Dependence(
                np.ones_like(found.times), note=f"{note} If the runs are batches out of many, give `groups`."
            )
        return replace(
            found, fit_time=1.0, joint_time=1.0, freedom=min(waves, runs - 1), note=note, is_series=False
        )
    others = powers[:2, :, 1 : max(waves, 2 * WAVES[0])]
    ratio = (powers[:2, :, 0] / (others.mean(-1) + 1e-300)).max()
    if special.fdtrc(1, others.shape[-1], ratio) * others[..., 0].size < FALSE_ALARMS:
        return replace(found, drift=trend)
    if rows < UNSETTLED * found.time:
        return replace(found, drift=f"{name} drifts so slowly that these rows have not shown its law")
    return found


def _runs(features: Array) -> tuple[int, Array]:
    """How many runs of one level the rows fall into, by binary segmentation, and what is left of them."""
    noise = np.maximum((np.diff(features) ** 2).mean(-1, keepdims=True) / 2, 0.02)
    sums, residuals = np.cumsum(np.pad(features / np.sqrt(noise), ((0, 0), (1, 0))), -1), features.copy()
    least, runs, stack = special.chdtri(len(features), 0.1 / features.shape[1]), 1, [(0, features.shape[1])]
    while stack:
        start, stop = stack.pop(0)
        before = np.arange(1, stop - start)
        gaps = (
            sums[:, start + 1 : stop]
            - sums[:, [start]]
            - (sums[:, [stop]] - sums[:, [start]]) * before / (stop - start)
        )
        gains = (gaps**2).sum(0) * (stop - start) / (before * before[::-1])
        if runs < MOST_RUNS and gains.max(initial=0) > least:
            runs, cut = runs + 1, start + 1 + int(gains.argmax())
            stack += [(start, cut), (cut, stop)]
        else:
            residuals[:, start:stop] -= residuals[:, start:stop].mean(-1, keepdims=True)
    return runs, residuals.round(9)


def _is_smooth(features: Array, residuals: Array, runs: int) -> bool:
    """Whether a low polynomial follows the rows as well as the runs do, each of which pays for its cut."""
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, features.shape[1]), 4))[0]
    smooth, steps = ((one**2).mean(-1) + 1e-3 for one in (features - features @ basis @ basis.T, residuals))
    return bool(features.shape[1] * np.log(smooth / steps).sum() < (runs - 2) * (len(features) + 6))


def _burn_in(trace: Trace) -> str:
    later = trace.spread.values[len(trace.spread) // 2 :]
    low, high = np.fmin.reduce(later), np.fmax.reduce(later)
    excess = np.maximum(low - trace.close.values, trace.close.values - high) / np.where(
        high > low, high - low, np.inf
    )
    if not (far := (excess[0] > BURN_IN) & (excess[:5] > 0).all(0)).any():
        return ""
    name, count = trace.close.names[far.argmax()], (excess[:, far.argmax()] <= 0).argmax() or len(excess)
    return f"{name!r} starts far from where it settles, as in a burn-in of {count:,} rows or more"
