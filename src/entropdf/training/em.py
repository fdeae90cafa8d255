"""Expectation-maximisation for Student's t mixtures, on several weightings of the rows at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.models.student_mixture import (
    NORMAL_DOF,
    StudentMixture,
    log_constant,
    quadratic_features,
    quadratic_terms,
    upper_pairs,
)
from entropdf.parallel import on_all_cores

BLOCK_CELLS = 100_000
DOF_ROWS = 3000  # at least: of more, only some choose the degrees of freedom
MOST_CANCELLING = 1e3  # in single precision: a part's mean square over its variance given the other columns
FLOORS = {4: 3e-6, 8: 1e-10}  # of a variance over its mean square, by the bytes of the sums
_DOFS = np.array([1.0, 1.5, 2.2, 3, 4, 5, 6.5, 9, 13, 20, 40, NORMAL_DOF])


@dataclass(frozen=True)
class Mixtures:
    """One mixture for each fold. Arrays lead with (folds, parts)."""

    weights: Array
    means: Array
    shapes: Array
    dof: float

    def __getitem__(self, fold: int) -> StudentMixture:
        dof = np.full(self.weights.shape[1], self.dof)
        return StudentMixture(self.weights[fold], self.means[fold], self.shapes[fold], dof)

    def where(self, keep: Array, other: Mixtures) -> Mixtures:
        pairs = zip(
            (self.weights, self.means, self.shapes), (other.weights, other.means, other.shapes), strict=True
        )
        weights, means, shapes = (np.where(keep.reshape(-1, *[1] * (a.ndim - 1)), a, b) for a, b in pairs)
        return Mixtures(weights, means, shapes, self.dof)


@dataclass(frozen=True)
class Shrinkage:
    """How many rows' worth of pull each covariance feels towards a simpler one."""

    to_pooled: float = 1.0
    to_diagonal: float = 0.03


class _Shares(NamedTuple):
    """Some rows under the mixtures. The last axis is the rows'."""

    parts: Array  # (folds, parts, rows): each part's share of a row, times `totals`
    totals: Array
    spans: Array | None  # the degrees of freedom plus the squared distance; None for normal parts
    log_densities: Array


class Expectation:
    """The rows' quadratic features, which make each step one matrix product.

    Rows pass in blocks that stay in the cache, in single precision wherever the features don't cancel.
    """

    def __init__(self, x: Array, flexible_dof: bool = True) -> None:
        self.x, self.dim, self.flexible_dof = x, x.shape[1], flexible_dof
        self._largest = np.abs(x).max(initial=0)
        self._features = cache(lambda dtype: quadratic_features(x.astype(dtype)))

    def _sweep[Result](
        self, state: Mixtures, work: Callable[[slice, Array, Array, Array], Result], stride: int = 1
    ) -> list[Result]:
        """`work` on each block of the rows, or of every so many.

        It gets their slice, their features, their squared Mahalanobis distances `(folds, parts, rows)`, and
        each part's log-weight over its volume.
        """
        terms = quadratic_terms(state.means, state.shapes)
        precisions = terms[..., 1 + self.dim :][..., np.equal(*upper_pairs(self.dim))]
        cancelling = (precisions * (state.means**2 + state.shapes.diagonal(axis1=-1, axis2=-2))).max()
        is_benign = cancelling < MOST_CANCELLING and self._largest < 1e4 and np.abs(terms).max() < 1e12
        features = np.ascontiguousarray(self._features(np.float32 if is_benign else np.float64)[:, ::stride])
        flat, count = terms.reshape(-1, len(features)).astype(features.dtype), features.shape[1]
        offsets = (np.log(state.weights) - np.linalg.slogdet(state.shapes)[1] / 2).astype(np.float32)

        def run(rows: slice) -> Result:
            distances = (flat @ features[:, rows]).reshape(*terms.shape[:2], -1)
            distances = distances.clip(0, 1e30, out=distances).astype(np.float32, copy=False)
            return work(rows, features[:, rows], distances, offsets[..., None])

        blocks = np.clip(count * (len(flat) + len(features) // 8) // BLOCK_CELLS, 1, count // 256 + 1)
        ends = np.linspace(0, count, blocks + 1).astype(int)
        return on_all_cores(run, [slice(*pair) for pair in pairwise(ends)], fewest=2)

    def _shares(self, distances: Array, offsets: Array, dof: float) -> _Shares:
        """It overwrites the distances."""
        if dof == NORMAL_DOF:
            values, spans = np.multiply(distances, -0.5, out=distances), None
            values += offsets
        else:
            values = np.log(spans := np.add(distances, dof, out=distances))
            values *= (dof + self.dim) / -2
            values += offsets + (dof + self.dim) / 2 * math.log(dof)
        values -= (peak := values.max(1))[:, None]
        totals = np.exp(values.clip(-40, 0, out=values), out=values).sum(1)
        return _Shares(values, totals, spans, np.log(totals) + peak + log_constant(np.array(dof), self.dim))

    def log_densities(self, state: Mixtures) -> Array:
        def heights(rows: slice, features: Array, distances: Array, offsets: Array) -> Array:
            return self._shares(distances, offsets, state.dof).log_densities

        return np.concatenate(self._sweep(state, heights), axis=1)

    def run(
        self, state: Mixtures, weights: Array, shrinkage: Shrinkage, steps: int, tolerance: float = 0.0
    ) -> Mixtures:
        """`weights` is (folds, rows). Stops when a step gains less than `tolerance` nats a fold."""
        previous, single = -np.inf, weights.astype(np.float32)

        def gather(rows: slice, features: Array, distances: Array, offsets: Array) -> tuple[Array, ...]:
            shares, totals, spans, log_densities = self._shares(distances, offsets, state.dof)
            shares *= (single[:, rows] / totals)[:, None]
            counts = shares.sum(-1)
            if spans is not None:
                shares /= spans
            return _sums(shares, features), counts, np.vdot(weights[:, rows], log_densities)

        for step in range(steps):
            if self.flexible_dof and step % 4 == 2:
                state = replace(state, dof=self.best_dof(state, weights))
            sums, counts, fits = zip(*self._sweep(state, gather), strict=True)
            state = _maximised(
                np.sum(sums, 0, float),
                np.sum(counts, 0, float),
                shrinkage,
                state.dof,
                FLOORS[sums[0].itemsize],
            )
            current = sum(fits) / len(weights)
            if step > 3 and current - previous < tolerance:
                break
            previous = current
        return state

    def best_dof(self, state: Mixtures, weights: Array) -> float:
        """Among the neighbouring values, with the scale that keeps the typical distance."""
        stride = max(len(self.x) // DOF_ROWS, 1)
        some = weights[:2, ::stride] * stride
        index = int(np.abs(np.log(_DOFS / state.dof)).argmin())
        options = _DOFS[max(index - 2, 0) : index + 3].tolist()

        def fits(rows: slice, _: Array, distances: Array, offsets: Array) -> list[float]:
            found = []
            for option in options:
                stretch = (1 + 1.5 / option) / (1 + 1.5 / state.dof)
                shares = self._shares(distances * stretch, offsets + self.dim / 2 * math.log(stretch), option)
                found.append(np.vdot(some[:, rows], shares.log_densities))
            return found

        first = Mixtures(state.weights[:2], state.means[:2], state.shapes[:2], state.dof)
        totals = np.sum(self._sweep(first, fits, stride), axis=0)
        return options[np.argmax(totals + np.equal(options, NORMAL_DOF))]

    def maximise(self, shares: Array, shrinkage: Shrinkage, dof: float) -> Mixtures:
        """The mixtures whose parts take these (folds, parts, rows) shares of the rows."""
        sums = _sums(shares, self._features(np.float64))
        return _maximised(sums, sums[..., 0], shrinkage, dof, FLOORS[sums.itemsize])

    def single(self, weights: Array, shrinkage: Shrinkage) -> Mixtures:
        """One part, started from weights that fade far rows."""
        distances = (((self.x - np.median(self.x, 0)) / (self.x.std(0) + 1e-300)) ** 2).mean(1)
        fading = 6 / (5 + distances) if self.flexible_dof else 1
        start = self.maximise(
            (weights * fading)[:, None], shrinkage, 9.0 if self.flexible_dof else NORMAL_DOF
        )
        for _ in range(6 if self.flexible_dof else 0):  # a run moves the degrees of freedom only a little
            previous, start = start.dof, self.run(start, weights, shrinkage, 8, 0.05)
            if start.dof == previous:
                break
        return start

    def thinned(self, state: Mixtures, weights: Array) -> Mixtures:
        """Without the part that each fold misses least."""

        def kept(rows: slice, _: Array, distances: Array, offsets: Array) -> Array:
            shares, totals = self._shares(distances, offsets, state.dof)[:2]
            return (np.log(np.maximum(1 - shares / totals[:, None], 1e-12)) @ weights[:, rows, None])[..., 0]

        fits = sum(self._sweep(state, kept))
        fits -= np.log(np.maximum(1 - state.weights, 1e-12)) * weights.sum(1, keepdims=True)
        parts = np.arange(len(weights))[:, None], np.argsort(fits)[:, :-1]
        rest = state.weights[parts]
        return Mixtures(rest / rest.sum(1, keepdims=True), state.means[parts], state.shapes[parts], state.dof)

    def scattered(
        self, parts: int, weights: Array, shrinkage: Shrinkage, dof: float, rng: Generator
    ) -> Mixtures:
        """Parts around centres drawn far from each other, as in k-means++."""
        x = np.arcsinh((self.x - np.median(self.x, 0)) / (self.x.std(0) + 1e-300))
        norms, folds = (x * x).sum(1), np.arange(len(weights))
        distances = np.empty((len(weights), parts, len(x)))
        nearest = np.ones(weights.shape)
        for part in range(parts):
            odds = np.cumsum(weights * nearest, axis=1)
            centres = x[(odds < rng.random((len(folds), 1)) * odds[:, -1:]).sum(1)]
            distances[:, part] = np.maximum(norms - 2 * centres @ x.T + (centres**2).sum(1)[:, None], 0)
            nearest = np.minimum(nearest, distances[:, part]) if part else distances[:, 0]
        for _ in range(4):
            shares = ((distances == distances.min(1, keepdims=True)) + 1e-9) * weights[:, None]
            means = shares @ x / shares.sum(-1, keepdims=True)
            distances = (means**2).sum(-1, keepdims=True) - 2 * means @ x.T
        return self.maximise(shares, shrinkage, dof)


def _sums(shares: Array, features: Array) -> Array:
    return (shares.reshape(-1, shares.shape[-1]) @ features.T).reshape(*shares.shape[:2], -1)


def _maximised(sums: Array, counts: Array, shrinkage: Shrinkage, dof: float, least: float) -> Mixtures:
    """From each part's sums of the features. No variance is under the share `least` of its mean square."""
    pairs = upper_pairs(dim := (math.isqrt(8 * sums.shape[-1] + 1) - 3) // 2)
    moments = sums / np.maximum(sums[..., :1], 1e-300)
    means = moments[..., 1 : dim + 1]
    scatter = np.empty((*means.shape, dim))
    scatter[..., *pairs] = scatter[..., *pairs[::-1]] = moments[..., dim + 1 :]
    floor = least * (scatter * np.eye(dim)) + 1e-12 * np.eye(dim)
    scatter += floor - means[..., :, None] * means[..., None, :]
    sizes = counts[..., None, None]
    # Pool shapes apart from their sizes, so that a wide part does not blur a narrow one.
    volumes = np.exp(np.linalg.slogdet(scatter + floor)[1] / dim)[..., None, None]
    trusted = np.maximum(sizes - dim, 1e-9)
    typical = np.exp((trusted * np.log(volumes)).sum(1, keepdims=True) / trusted.sum(1, keepdims=True))
    volumes = typical * (volumes / typical) ** (trusted / (trusted + 4))
    pooled = (trusted * scatter / volumes).sum(1, keepdims=True) / trusted.sum(1, keepdims=True)
    if counts.shape[1] > 1:
        pooled = pooled * volumes / np.exp(np.linalg.slogdet(pooled)[1] / dim)[..., None, None]
        scatter = (sizes * scatter + shrinkage.to_pooled * pooled) / (sizes + shrinkage.to_pooled)
    scatter = (sizes * scatter + shrinkage.to_diagonal * scatter * np.eye(dim)) / (
        sizes + shrinkage.to_diagonal + 1e-12
    )
    shapes = scatter * (sizes + 3) / (sizes + 1) + floor
    return Mixtures((counts + 0.3) / (counts + 0.3).sum(1, keepdims=True), means, shapes, dof)


def split(state: Mixtures, parts: int, rng: Generator) -> Mixtures:
    """Grow to at most twice the parts, by halving heavy or large ones along a long axis."""
    folds, present, dim = state.means.shape
    bulk = np.log(state.weights) + 0.5 * np.linalg.slogdet(state.shapes)[1] / dim
    chosen = (
        np.arange(folds)[:, None],
        np.argsort(-bulk + 0.3 * rng.normal(size=bulk.shape))[:, : parts - present],
    )
    shapes = state.shapes[chosen]
    direction = shapes @ shapes @ rng.normal(size=(*shapes.shape[:-1], 1))
    direction /= np.abs(direction).max(-2, keepdims=True)
    shift = 0.75 * shapes @ direction / np.sqrt(direction.mT @ shapes @ direction)
    weights, means, narrowed = state.weights.copy(), state.means.copy(), state.shapes.copy()
    weights[chosen] /= 2
    means[chosen] -= shift[..., 0]
    narrowed[chosen] = shapes - shift @ shift.mT
    return Mixtures(
        np.concatenate([weights, weights[chosen]], axis=1),
        np.concatenate([means, state.means[chosen] + shift[..., 0]], axis=1),
        np.concatenate([narrowed, narrowed[chosen]], axis=1),
        state.dof,
    )


def fit_mixture(x: Array, weights: Array, parts: int, rng: Generator, steps: int = 12) -> StudentMixture:
    """One normal mixture with a set number of parts. `weights` are in units of rows."""
    centre, spread = np.average(x, 0, weights), x.std(0) + 1e-300
    rows, weights = Expectation((x - centre) / spread, flexible_dof=False), weights[None]
    state = rows.single(weights, Shrinkage())
    while (present := state.weights.shape[1]) < parts:
        state = rows.run(split(state, min(2 * present, parts), rng), weights, Shrinkage(), steps, 0.5)
    fitted = state[0]
    return replace(
        fitted, means=centre + spread * fitted.means, shapes=fitted.shapes * np.outer(spread, spread)
    )


def absorb(mixture: StudentMixture, x: Array, weights: Array, rate: float) -> StudentMixture:
    """A step of online EM: move the parts' moments towards those that these rows give."""
    state = Mixtures(mixture.weights[None], mixture.means[None], mixture.shapes[None], float(mixture.dof[0]))
    rows, weights = Expectation(x, flexible_dof=False), weights[None] / weights.mean() * 1e3
    if rate > 0.15:  # early steps may also change the degrees of freedom
        state = replace(state, dof=rows.best_dof(state, weights / 1e3))
    seen = rows.run(state, weights, Shrinkage(1.0, 0.0), 1)[0]
    masses = (1 - rate) * mixture.weights + rate * seen.weights
    steps, moves = (rate * seen.weights / masses)[:, None, None], (seen.means - mixture.means)[:, :, None]
    shapes = (1 - steps) * mixture.shapes + steps * seen.shapes + steps * (1 - steps) * moves @ moves.mT
    return StudentMixture(masses, mixture.means + (steps * moves)[:, :, 0], shapes, seen.dof)
