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
THIN_SHARES = np.array([0.002, 0.01, 0.05, 0.25])


@dataclass(frozen=True, eq=False)
class Pool:
    """Complete rows followed by draws, with ways to split them into two such groups."""

    points: Array
    rows: int
    contrasts: Array  # (1 + permutations, points): each gives a difference of means. The true split is first

    @classmethod
    def of(cls, uniform: Uniform, sizes: tuple[int, int], rng: Generator) -> "Pool":
        rows = uniform.rows[~np.isnan(uniform.rows).any(1)][: sizes[0]]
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


def dependence(pool: Pool, names: tuple[str, ...]) -> Finding:
    """Every pair's shape, by low polynomials and the four corners, and its joint extremes."""
    u = pool.points
    normal, student = special.ndtri(u), special.stdtrit(FREEDOM, u)
    shapes = np.dstack([legvander(2 * u - 1, DEGREE)[..., 1:], u < CORNER, u > 1 - CORNER])
    shapes -= shapes.mean(0)
    first, second = np.transpose([*np.ndindex(DEGREE, DEGREE), *(DEGREE + np.array([*np.ndindex(2, 2)]))])
    pairs, statistics = list(combinations(range(len(names)), 2)), []
    for i, j in pairs:
        products = _net_of(shapes[:, i, first] * shapes[:, j, second], np.c_[shapes[:, i], shapes[:, j]])
        extremes = _joint_extremes(normal[:, [i, j]], student[:, [i, j]])
        squares = pool.differences(np.c_[products, extremes]) ** 2
        # Most wrong dependence shows in the first product, the rank correlation, so it counts for more.
        shape = squares[:, :-1].sum(1) + 2 * squares[:, 0]
        statistics += [
            (values - values.mean()) / (values.std() + 1e-30) for values in (shape, squares[:, -1])
        ]
    pair, in_extremes = divmod(int(np.argmax(statistics, 0)[0]), 2)
    i, j = pairs[pair]
    seen, expected = (stats.spearmanr(part[:, i], part[:, j]).statistic for part in np.split(u, [pool.rows]))
    detail = (
        f"{names[i]} and {names[j]} are the worst pair, in {'joint extremes' if in_extremes else 'shape'}. "
        f"Their rank correlation is {seen:.2f} in the data and {expected:.2f} in the density."
    )
    largest = np.max(statistics, 0)
    return Finding("dependence", detail, float(largest[0]), _p_value(largest))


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
