"""Folds, and the weights that combine models by their held-out likelihood."""

import numpy as np

from entropdf.arrays import Array, Generator, softmax


def held_out(rows: int, folds: int, share: float) -> Array:
    """`(folds, rows)` flags. Each fold holds out its own `share` of rows that are in random order.

    The first rows are taken first, so models that leave some untested can be compared on the others.
    """
    fold_of_row = ((np.arange(rows) + 0.5) / (rows * share)).astype(int)
    return fold_of_row == np.arange(folds)[:, None]


def stacking_weights(log_densities: Array, weights: Array, prior: Array | float = 0.0) -> Array:
    """The mixture of models, `(models, rows)`, that gives the held-out rows the highest likelihood.

    `prior` gives each model some rows of its own, in the units of `weights`.
    """
    likelihoods = softmax(log_densities) + 1e-30
    shares = np.full(len(likelihoods), 1 / len(likelihoods))
    for _ in range(150):
        shares = shares * (likelihoods @ (weights / (shares @ likelihoods))) + prior
        shares /= shares.sum()
    return shares


class Plateaus:
    """Halves a learning rate whenever validation stalls, and ends training after a few stalls."""

    def __init__(self, rate: float, patience: int, worthwhile: float, relapse: float = 10) -> None:
        """One stall is enough if nothing was gained, or at `relapse` worthwhile gains above the best."""
        self.rate, self.patience, self.worthwhile, self.relapse = rate, patience, worthwhile, relapse
        self._stalls, self._waited, self._best = 0, 0, np.inf

    def __call__(self, history: list[Array]) -> bool:
        """`history` holds each round's losses, with folds on the first axis."""
        best = np.min(history, axis=0).mean(0).sum()
        self._waited += 1
        if best < self._best - self.worthwhile:
            self._waited, self._best = 0, best
        if self._waited == self.patience:
            self._waited, self._stalls, self.rate = 0, self._stalls + 1, self.rate / 2
        overfitting = history[-1].mean(0).sum() > best + self.relapse * self.worthwhile and self._stalls
        fruitless = self._stalls and best > history[0].mean(0).sum() - self.worthwhile
        return self._stalls == 3 or bool(overfitting or fruitless)


class RowSampler:
    """Draws training rows for each fold in proportion to their weights, evenly within each draw."""

    def __init__(self, weights: Array, rng: Generator) -> None:
        self._shares, self._rng = np.cumsum(weights, axis=1) / weights.sum(1, keepdims=True), rng

    def __call__(self, steps: int, size: int) -> Array:
        """`(steps, folds, size)` row numbers."""
        points = (np.arange(steps * size) + self._rng.random()) / (steps * size)
        rows = np.array([self._rng.permutation(shares.searchsorted(points)) for shares in self._shares])
        return rows.clip(max=self._shares.shape[1] - 1).reshape(-1, steps, size).swapaxes(0, 1)


def padded_blocks(tests: Array, weights: Array, size: int) -> list[tuple[Array, Array]]:
    """Each fold's held-out rows and their shares of its weight, in `(folds, size)` blocks."""
    length = -(-tests.sum(1).max() // size) * size
    rows, mass = np.zeros((len(tests), length), int), np.zeros((len(tests), length))
    for fold, flags in enumerate(tests):
        own = np.flatnonzero(flags)
        rows[fold, : len(own)], mass[fold, : len(own)] = own, weights[own] / weights[own].sum()
    return [
        (rows[:, start : start + size], mass[:, start : start + size]) for start in range(0, length, size)
    ]


def robust_mean(log_densities: Array, weights: Array) -> float:
    """A mean that a few bad rows can't decide, since the other members of a stack will cover them."""
    return float(np.maximum(log_densities, np.quantile(log_densities, 0.005) - 2) @ weights / weights.sum())
