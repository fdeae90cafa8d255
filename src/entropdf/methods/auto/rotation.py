"""Look for linear combinations of the columns that a chain fits better than the columns themselves."""

from functools import partial
from itertools import combinations

import numpy as np
from scipy import optimize

from entropdf.arrays import Array, Generator
from entropdf.methods.auto.ordering import ORDERING_ROWS, best_orders, conditional_entropy, entropy
from entropdf.training.additive import smooth_functions
from entropdf.training.scoring import solve

STARTS = 100  # over the number of columns: how many random frames are tried
DEGREE = 4


def best_frame(x: Array, to_beat: float, rng: Generator) -> Array | None:
    """The frame, with its rows in the chain's order, unless its entropy is above `to_beat`."""
    x, dim = x - x.mean(0), x.shape[1]
    some = x[:ORDERING_ROWS]

    def ordered(frame: Array) -> tuple[float, Array]:
        z = some @ frame.T
        order, cost = best_orders(z, z, np.zeros_like(z), rng)[0]
        return cost - np.linalg.slogdet(frame)[1], frame[order]

    options = [ordered(_pairwise(x))]
    if dim > 2:
        starts = [options[0][1], options[0][1][::-1]]
        starts += [np.linalg.qr(rng.normal(size=(dim, dim)))[0] @ starts[0] for _ in range(STARTS // dim)]
        for steps, kept in ((5, len(starts) // 3 + 1), (7, 3)):
            tried = sorted(
                (_descend(some[:600], start, steps) for start in starts), key=lambda found: found[0]
            )
            starts = [frame for _, frame in tried[:kept]]
        options += map(ordered, starts)
    for _ in range(3 if dim > 2 else 1):  # a better frame may show a better order, and that a better frame
        cost, frame = min(options[1:] or options, key=lambda option: option[0])
        options.append(ordered(_descend(x[: 30_000 // dim], frame, 12)[1]))
        if options[-1][0] > cost - 0.005:
            break
    # The last frame is the most precise, which these noisy entropies can't show.
    cost, frame = min(
        options, key=lambda option: option[0] - (0.01 + 10 / len(some)) * (option is options[-1])
    )
    return frame if cost < to_beat else None


def _residuals(z: Array, degree: int) -> tuple[Array, list[Array], list[Array]]:
    """Each row of `z` less an additive function of those before it, with that function's basis and slopes."""
    dim, rows = z.shape
    squashed, exponents = np.tanh(z / 2.5), np.arange(1, degree + 1)[:, None]
    powers = np.cumprod(np.broadcast_to(squashed[:, None], (dim, degree, rows)), axis=1)
    features = np.concatenate([z[:, None], powers], axis=1)
    lower = np.concatenate([np.ones((dim, 1, rows)), powers[:, :-1]], axis=1)
    slopes = np.concatenate(
        [np.ones((dim, 1, rows)), exponents * lower * (1 - squashed[:, None] ** 2) / 2.5], axis=1
    )
    flat = (features - features.mean(-1, keepdims=True))[:-1].reshape(-1, rows)
    unmix = np.linalg.inv(np.linalg.cholesky(flat @ flat.T + 1e-5 * rows * np.eye(len(flat))))
    basis = unmix @ flat
    residuals, bases, derivatives = z.copy(), [], []
    for j in range(dim):
        count = j * (degree + 1)
        weights = basis[:count] @ z[j]
        residuals[j] -= weights @ basis[:count]
        bases.append(basis[:count])
        derivatives.append(
            np.einsum("kp,kpn->kn", (weights @ unmix[:count, :count]).reshape(j, degree + 1), slopes[:j])
        )
    return residuals, bases, derivatives


def _descend(x: Array, frame: Array, steps: int) -> tuple[float, Array]:
    """Lower the residuals' total log-spread by Gauss-Newton steps, with the regressions projected out."""
    rows, dim = x.shape
    x, shears = x - x.mean(0), ~np.eye(dim, dtype=bool).ravel()
    swap = np.eye(dim * dim)[
        np.arange(dim * dim).reshape(dim, dim).T.ravel()
    ]  # the log-determinant's curvature

    def assess(frame: Array) -> tuple[float, Array, Array, tuple[Array, list[Array], list[Array]]]:
        frame = frame / (frame @ x.T).std(1, keepdims=True)
        fit = _residuals(z := frame @ x.T, DEGREE)
        return np.log(fit[0].std(1)).sum() - np.linalg.slogdet(frame)[1], frame, z, fit

    current, damping = assess(frame), 0.3
    for _ in range(steps):
        cost, frame, z, fit = current
        gradient, curvature = np.zeros(dim * dim), swap.copy()
        for residual, basis, slopes in zip(*fit, strict=True):
            changes = (np.vstack([-slopes, np.ones(rows)])[:, None] * z).reshape(-1, rows)
            changes -= changes.mean(1, keepdims=True)
            explained, count = changes @ basis.T, len(changes)
            gradient[:count] += changes @ residual / (residual @ residual)
            curvature[:count, :count] += (changes @ changes.T - explained @ explained.T) / (
                residual @ residual
            )
        for _ in range(4):
            step = np.zeros(dim * dim)
            step[shears] = -solve(
                (curvature + damping * np.eye(dim * dim))[shears][:, shears], gradient[shears]
            )
            trial = assess(frame + step.reshape(dim, dim) / max(1, 2 * np.abs(step).max()) @ frame)
            if trial[0] < cost:
                current, damping = trial, damping / 3
                break
            damping = 5 * damping + 0.05
        if current[0] > cost - 0.2 / rows:
            break
    return current[0], current[1]


def _pairwise(x: Array) -> Array:
    """A frame in which each pair of columns is as near as can be to a chain, by Jacobi's sweeps."""
    values, vectors = np.linalg.eigh(np.corrcoef(x.T))
    frame = vectors / np.sqrt(np.maximum(values, 1e-14)) @ vectors.T / x.std(0)
    z = frame @ (x - x.mean(0)).T

    def turn(angle: float) -> Array:
        return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def cost(angle: float, pair: Array) -> float:
        first, second = turn(angle) @ pair
        features = smooth_functions(2 * np.arcsinh(first / 2))
        return float(entropy(first) + conditional_entropy(second[None], features, np.eye(len(features)))[0])

    angles, spacing = np.linspace(0, np.pi, 16, endpoint=False, retstep=True)
    for scanning in (True, False) if len(z) == 2 else (True, True, False):
        for rows in map(list, combinations(range(len(z)), 2)):
            pair = z[rows, : 1000 if scanning else 40_000 // len(z)]
            start = min(angles, key=partial(cost, pair=pair)) if scanning else 0.0
            bracket, accuracy = (start - spacing, start + spacing), 0.02 if scanning else 1e-3
            found = optimize.minimize_scalar(cost, bounds=bracket, args=(pair,), options={"xatol": accuracy})
            z[rows], frame[rows] = turn(found.x) @ z[rows], turn(found.x) @ frame[rows]
    return frame
