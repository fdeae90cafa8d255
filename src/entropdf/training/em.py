"""Expectation-maximisation for Student's t mixtures, on several weightings of the rows at once."""

from dataclasses import dataclass, replace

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


class Expectation:
    """The rows' quadratic features, which make each step one matrix product."""

    def __init__(self, x: Array, flexible_dof: bool = True) -> None:
        self.x, self.dim, self.flexible_dof = x, x.shape[1], flexible_dof
        self._pairs, self._features = upper_pairs(self.dim), quadratic_features(x)

    def _distances(self, state: Mixtures) -> tuple[Array, Array]:
        """Squared Mahalanobis distances, (folds, parts, rows), and each part's log-weight over its volume."""
        terms = quadratic_terms(state.means, state.shapes)
        distances = (terms.reshape(-1, terms.shape[-1]) @ self._features).reshape(*terms.shape[:2], -1)
        offsets = np.log(state.weights) - np.linalg.slogdet(state.shapes)[1] / 2
        return np.maximum(distances, 0, out=distances), offsets[..., None]

    def _shares(self, distances: Array, offsets: Array, dof: float) -> tuple[Array, Array]:
        """Each part's share of each row, and the rows' log-densities."""
        values = (
            distances * -0.5 if dof == NORMAL_DOF else np.log1p(distances / dof) * ((dof + self.dim) / -2)
        )
        values += offsets
        peak = values.max(1, keepdims=True)
        values -= peak
        np.exp(np.maximum(values, -60, out=values), out=values)
        total = values.sum(1, keepdims=True)
        values /= total
        return values, (np.log(total) + peak)[:, 0] + log_constant(np.array(dof), self.dim)

    def log_densities(self, state: Mixtures) -> Array:
        return self._shares(*self._distances(state), state.dof)[1]

    def run(
        self, state: Mixtures, weights: Array, shrinkage: Shrinkage, steps: int, tolerance: float = 0.0
    ) -> Mixtures:
        """`weights` is (folds, rows). Stops when a step gains less than `tolerance` nats a fold."""
        previous = -np.inf
        for step in range(steps):
            distances, offsets = self._distances(state)
            if self.flexible_dof and step % 4 == 2:
                state = replace(state, dof=self._best_dof(distances[:2], offsets[:2], weights[:2], state.dof))
            shares, log_densities = self._shares(distances, offsets, state.dof)
            shares *= weights[:, None]
            counts = shares.sum(-1)
            if state.dof != NORMAL_DOF:
                distances += state.dof
                shares /= distances
            state = self.maximise(shares, shrinkage, state.dof, counts)
            current = (weights * log_densities).sum() / len(weights)
            if step > 3 and current - previous < tolerance:
                break
            previous = current
        return state

    def _best_dof(self, distances: Array, offsets: Array, weights: Array, dof: float) -> float:
        """Among the neighbouring values, with the scale that keeps the typical distance."""
        index = int(np.abs(np.log(_DOFS / dof)).argmin())
        options = _DOFS[max(index - 2, 0) : index + 3]
        fits = []
        for option in options:
            stretch = (1 + 1.5 / option) / (1 + 1.5 / dof)
            rescaled = distances * stretch, offsets + self.dim / 2 * np.log(stretch)
            fits.append((weights * self._shares(*rescaled, option)[1]).sum() + (option == NORMAL_DOF))
        return float(options[np.argmax(fits)])

    def maximise(
        self, shares: Array, shrinkage: Shrinkage, dof: float, counts: Array | None = None
    ) -> Mixtures:
        """The mixtures whose parts take these (folds, parts, rows) shares of the rows."""
        sums = (shares.reshape(-1, shares.shape[-1]) @ self._features.T).reshape(*shares.shape[:2], -1)
        counts = sums[..., 0] if counts is None else counts
        moments = sums / np.maximum(sums[..., :1], 1e-300)
        means = moments[..., 1 : self.dim + 1]
        scatter = np.empty((*means.shape, self.dim))
        scatter[..., *self._pairs] = scatter[..., *self._pairs[::-1]] = moments[..., self.dim + 1 :]
        floor = 1e-10 * (scatter * np.eye(self.dim)) + 1e-12 * np.eye(self.dim)
        scatter += floor - means[..., :, None] * means[..., None, :]
        sizes = counts[..., None, None]
        # Pool shapes apart from their sizes, so that a wide part does not blur a narrow one.
        volumes = np.exp(np.linalg.slogdet(scatter + floor)[1] / self.dim)[..., None, None]
        trusted = np.maximum(sizes - self.dim, 1e-9)
        typical = np.exp((trusted * np.log(volumes)).sum(1, keepdims=True) / trusted.sum(1, keepdims=True))
        volumes = typical * (volumes / typical) ** (trusted / (trusted + 4))
        pooled = (trusted * scatter / volumes).sum(1, keepdims=True) / trusted.sum(1, keepdims=True)
        if counts.shape[1] > 1:
            pooled = pooled * volumes / np.exp(np.linalg.slogdet(pooled)[1] / self.dim)[..., None, None]
            scatter = (sizes * scatter + shrinkage.to_pooled * pooled) / (sizes + shrinkage.to_pooled)
        scatter = (sizes * scatter + shrinkage.to_diagonal * scatter * np.eye(self.dim)) / (
            sizes + shrinkage.to_diagonal + 1e-12
        )
        shapes = scatter * (sizes + 3) / (sizes + 1) + floor
        return Mixtures((counts + 0.3) / (counts + 0.3).sum(1, keepdims=True), means, shapes, dof)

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
        shares = self._shares(*self._distances(state), state.dof)[0]
        kept = np.log(np.maximum(1 - shares, 1e-12)) - np.log(np.maximum(1 - state.weights, 1e-12))[..., None]
        parts = np.arange(len(weights))[:, None], np.argsort((kept * weights[:, None]).sum(-1))[:, :-1]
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
        state = replace(state, dof=rows._best_dof(*rows._distances(state), weights / 1e3, state.dof))
    seen = rows.run(state, weights, Shrinkage(1.0, 0.0), 1)[0]
    masses = (1 - rate) * mixture.weights + rate * seen.weights
    steps, moves = (rate * seen.weights / masses)[:, None, None], (seen.means - mixture.means)[:, :, None]
    shapes = (1 - steps) * mixture.shapes + steps * seen.shapes + steps * (1 - steps) * moves @ moves.mT
    return StudentMixture(masses, mixture.means + (steps * moves)[:, :, 0], shapes, seen.dof)
