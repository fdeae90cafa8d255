"""Permutation tests of whole rows against draws from the density. Their cost does not grow with the data."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special, stats

from entropdf.arrays import Array, Generator, in_blocks
from entropdf.assess.finding import Finding
from entropdf.assess.mmd import BLOCK, kernel_matrix
from entropdf.assess.uniform import Uniform

PERMUTATIONS = 599
MMD_SIZES = 1000, 2000  # the most rows, and the most draws
FEATURE_SIZES = 4000, 12_000
DEGREE = 3
CORNER = 0.1
FREEDOM = 4
MOST_LEVELS = 12
THIN_SHARES = np.array([0.002, 0.01, 0.05, 0.25])


@dataclass(frozen=True, eq=False)
class Pool:
    """Complete rows followed by draws, with ways to split them into two such groups."""

    points: Array
    rows: int
    contrasts: Array  # (1 + permutations, points): each gives a difference of means. The true split is first

    @classmethod
    def of(cls, uniform: Uniform, sizes: tuple[int, int], rng: Generator) -> Pool:
        rows = uniform.rows[: sizes[0]]
        draws = uniform.draws[: np.clip(sizes[1] // sizes[0] * len(rows), 1000, sizes[1])]
        split = np.r_[np.full(len(rows), 1 / len(rows)), np.full(len(draws), -1 / len(draws))]
        contrasts = np.tile(split.astype(np.float32), (1 + PERMUTATIONS, 1))
        rng.permuted(contrasts[1:], axis=1, out=contrasts[1:])
        return cls(np.r_[rows, draws], len(rows), contrasts)

    def differences(self, features: Array) -> Array:
        """Between the groups' means, for every split, in standard errors."""
        error = features.std(0) * np.sqrt(1 / self.rows + 1 / (len(features) - self.rows))
        return self.contrasts @ (features / np.maximum(error, 1e-12)).astype(np.float32)


def _p_value(statistics: Array) -> float:
    return float(np.mean(statistics >= statistics[0]))


def mmd(pool: Pool, kernel: str, sigma: float) -> Finding:
    """On normal scores, so that neither units nor heavy tails decide what the kernel sees."""
    scores, contrasts = special.ndtri(pool.points), pool.contrasts
    squares = np.zeros(len(contrasts))
    for start in range(0, len(scores), BLOCK):
        block = slice(start, start + BLOCK)
        # Tiny entries would be subnormal in single precision, which is slow.
        matrix = np.maximum(kernel_matrix(scores[start:], scores[block], sigma, kernel), 1e-12).astype(
            np.float32
        )
        matrix[BLOCK:] *= 2  # for the mirror image of these pairs
        squares += ((contrasts[:, start:] @ matrix) * contrasts[:, block]).sum(1)
    unbiased = float(squares[0] - squares[1:].mean())
    detail = (
        f"MMD² is {unbiased:.2g} ± {squares[1:].std():.2g} on the normal scores of {pool.rows:,} rows "
        f"({kernel} kernel, σ = {sigma:.2g})."
    )
    return Finding("mmd", detail, unbiased, _p_value(squares))


def dependence(pool: Pool, uniform: Uniform) -> Finding:
    """Every pair's shape, by low polynomials and the four corners, and its joint extremes.

    A category has neither order nor corners: its commonest levels take the place of the polynomials.
    """
    u, names = pool.points, uniform.density.names
    ordered = [kind != "category" for kind in uniform.density.kinds]
    normal, student = special.ndtri(u), special.stdtrit(FREEDOM, u)
    shapes = [_shapes(u[:, j], None if ordered[j] else uniform.edges(j, 0)) for j in range(len(names))]
    usual = [*np.ndindex(DEGREE, DEGREE), *(DEGREE + np.array([*np.ndindex(2, 2)]))]
    statistics, about = [], []
    for i, j in combinations(range(len(names)), 2):
        both = ordered[i] and ordered[j]
        first, second = np.transpose(usual if both else [*np.ndindex(shapes[i].shape[1], shapes[j].shape[1])])
        products = _net_of(shapes[i][:, first] * shapes[j][:, second], np.c_[shapes[i], shapes[j]])
        squares = pool.differences(products) ** 2
        # Most wrong dependence shows in the first product, the rank correlation, so it counts for more.
        found = {"shape": squares.sum(1) + 2 * squares[:, 0]}
        if both:
            extremes = _joint_extremes(normal[:, [i, j]], student[:, [i, j]])
            found["joint extremes"] = pool.differences(extremes)[:, 0] ** 2
        statistics += [(values - values.mean()) / (values.std() + 1e-30) for values in found.values()]
        about += [(i, j, what, float(np.sqrt(squares[0].max()))) for what in found]
    i, j, what, farthest = about[np.argmax(statistics, 0)[0]]
    detail = f"{names[i]} and {names[j]} are the worst pair, "
    if ordered[i] and ordered[j]:
        seen, drawn = (stats.spearmanr(part[:, i], part[:, j]).statistic for part in np.split(u, [pool.rows]))
        detail += (
            f"in {what}. Their rank correlation is {seen:.2f} in the data and {drawn:.2f} in the density."
        )
    else:
        detail += f"in how one varies with the other's levels: by up to {farthest:.1f} standard errors."
    largest = np.max(statistics, 0)
    return Finding("dependence", detail, float(largest[0]), _p_value(largest))


def _shapes(u: Array, level_edges: Array | None) -> Array:
    if level_edges is None:
        shapes = np.c_[legvander(2 * u - 1, DEGREE)[:, 1:], u < CORNER, u > 1 - CORNER]
    else:
        commonest = np.argsort(-np.diff(level_edges))[: np.clip(len(level_edges) - 2, 1, MOST_LEVELS)]
        shapes = level_edges.searchsorted(u)[:, None] - 1 == commonest
    return shapes - shapes.mean(0)


def _net_of(features: Array, others: Array) -> Array:
    """What `others` can't explain: a wrong margin must not pass for wrong dependence."""
    features, others = features - features.mean(0), others - others.mean(0)
    return features - others @ (np.linalg.pinv(others.T @ others, 1e-10) @ (others.T @ features))


def _joint_extremes(normal: Array, student: Array) -> Array:
    """The part of a Student copula's log-density that a normal one lacks, from a pair's scores."""
    precision = np.linalg.pinv(np.cov(normal.T))
    near, far = (((scores @ precision) * scores).sum(1, keepdims=True) for scores in (normal, student))
    return _net_of(np.log1p(far / FREEDOM), np.c_[near, normal**2, np.log1p(student**2 / FREEDOM)])


def thin_regions(pool: Pool, uniform: Uniform) -> Finding:
    """How many rows lie where the joint density is lowest. Each of their cells may be ordinary."""
    z = np.column_stack([quantile(u) for quantile, u in zip(uniform.quantiles, pool.points.T, strict=True)])
    depth = stats.rankdata(in_blocks(uniform.density.law.logpdf, z)) / (len(z) + 1)
    thin = depth[:, None] < THIN_SHARES
    differences = np.abs(pool.differences(np.c_[thin, np.log(depth)]))
    k = differences[0, :-1].argmax()
    detail = (
        f"{thin[: pool.rows, k].mean():.1%} of the rows lie in the thinnest "
        f"{thin[pool.rows :, k].mean():.1%} of the density."
    )
    squares = (differences**2).sum(1)
    return Finding("thin regions", detail, float(squares[0]), _p_value(squares))
