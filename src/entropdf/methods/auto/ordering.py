"""Choose the order of a chain."""

from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.training.additive import Design
from entropdf.training.scoring import solve

NEIGHBOURS = 5
LISTED = 4  # columns, up to which every order is tried
ORDERING_ROWS = 2000


def entropy(values: Array) -> Array:
    """Vasicek's estimate from spacings, along the last axis, up to a constant that depends on its length."""
    ordered, lag = np.sort(values), max(int(values.shape[-1] ** 0.45), 1)
    padded = ordered.take(np.arange(-(lag // 2), values.shape[-1] + lag // 2), -1, mode="clip")
    gaps = padded[..., lag:] - padded[..., :-lag] + 1e-12
    return np.log(gaps, out=gaps).sum(-1) / gaps.shape[-1]


def conditional_entropy(targets: Array, features: Array, gram: Array) -> Array:
    """A quick estimate for each row of `targets`, under an additive location and scale.

    The rows of `features` are centred and have norm 1.
    """
    rows = targets.shape[1]
    if not len(features):
        return entropy(targets)
    projector = solve(gram + 1e-6 * np.eye(len(gram)), np.eye(len(gram)))

    def fitted(values: Array) -> Array:
        return values.mean(1, keepdims=True) + values @ features.T @ projector @ features

    residuals = targets - fitted(targets)
    sizes = np.abs(residuals)
    log_scales = fitted(np.log(sizes + 0.2 * sizes.mean(1, keepdims=True) + 1e-300))
    price = 1.2 * len(features) / max(rows - len(features), 1)
    steady = entropy(residuals) + price
    log_scales *= 1.25  # the offset inside the logarithm flattened them
    return np.minimum(steady, entropy(residuals * np.exp(-log_scales)) + log_scales.mean(1) + 2 * price)


def best_orders(x: Array, scores: Array, log_slopes: Array, rng: Generator) -> list[tuple[list[int], float]]:
    """The order of least total entropy, and that total. A column may be modelled as its normal score."""
    dim, design = x.shape[1], Design(x)
    probes = np.array([design.probe(j) for j in range(dim)])[:, : max(min(len(x) // 25, 6), 1)]
    features = probes.reshape(-1, len(x))
    gram, slots = features @ features.T, np.arange(len(features)).reshape(dim, -1)

    def cost(j: int, parents: list[int]) -> float:
        used = slots[parents].ravel()
        entropies = conditional_entropy(
            np.array([x[:, j], scores[:, j]]), features[used], gram[np.ix_(used, used)]
        )
        return float(min(entropies[0], entropies[1] - log_slopes[:, j].mean()))

    neighbours = [_neighbours(j, scores[:, j], probes) for j in range(dim)]
    tables = []
    for j, near in enumerate(neighbours):
        table = [
            cost(j, [k for bit, k in enumerate(near) if subset >> bit & 1])
            for subset in range(2 ** len(near))
        ]
        for subset in range(len(table)):  # a link need not use every column that it may
            table[subset] = min(table[subset & ~(1 << bit)] for bit in range(len(near) + 1))
        tables.append(table)
    orders: Iterable[Sequence[int]] = permutations(range(dim))
    if dim > LISTED:
        starts = (rng.permutation(dim).tolist() for _ in range(min(4 * dim, 600 // dim + 1)))
        orders = [_descend(start, neighbours, tables) for start in starts]

    def total(order: Sequence[int]) -> float:
        subsets = (
            sum(1 << bit for bit, k in enumerate(neighbours[j]) if k in order[:place])
            for place, j in enumerate(order)
        )
        return round(sum(tables[j][subset] for j, subset in zip(order, subsets, strict=True)), 9)

    # Orders of equal entropy give their links the same parents.
    return [(order, cost) for cost, order in sorted({total(order): list(order) for order in orders}.items())]


def _neighbours(j: int, y: Array, probes: Array) -> list[int]:
    """The columns that tell most about this one's value or spread, picked one at a time."""
    others = [k for k in range(len(probes)) if k != j]
    if len(others) <= NEIGHBOURS:
        return others
    chosen: list[int] = []
    residuals, used = y - y.mean(), probes[:0, 0]
    for _ in range(NEIGHBOURS):
        sizes = np.abs(residuals) - np.abs(residuals).mean()
        sizes -= sizes @ used.T @ used
        gains = sum(
            ((probes @ values) ** 2).sum(1) / (values @ values + 1e-300) for values in (residuals, sizes)
        )
        chosen.append(max((k for k in others if k not in chosen), key=np.asarray(gains).__getitem__))
        used = np.linalg.qr(probes[chosen].reshape(-1, len(y)).T)[0].T
        residuals = residuals - residuals @ used.T @ used
    return chosen


def _descend(order: list[int], neighbours: list[list[int]], tables: list[list[float]]) -> list[int]:
    """Move one column at a time to its best place, until none gains."""
    bits = [{k: 1 << bit for bit, k in enumerate(near)} for near in neighbours]
    improved = True
    while improved:
        improved = False
        for j in list(order):
            place = order.index(j)
            order.remove(j)
            rank = {k: position for position, k in enumerate(order)}
            own, shift, costs = 0, 0.0, [tables[j][0]]
            for k in order:  # as j passes k, it gains k as a parent and k loses it
                own |= bits[j].get(k, 0)
                if j in bits[k]:
                    rest = sum(bit for m, bit in bits[k].items() if m != j and rank[m] < rank[k])
                    shift += tables[k][rest] - tables[k][rest | bits[k][j]]
                costs.append(tables[j][own] + shift)
            if costs[best := int(np.argmin(costs))] < costs[place] - 1e-9:
                place, improved = best, True
            order.insert(place, j)
    return order
