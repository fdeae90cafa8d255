"""Random changes to a joint law, of the size that its rows leave open.

A normal mixture cuts the columns' normal scores into soft patches. Each patch's mass, mean and covariance
then move by their standard errors, which is to multiply the density by the exponential of a quadratic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks, softmax
from entropdf.models.student_mixture import NORMAL_DOF, StudentMixture, upper_pairs
from entropdf.training.em import fit_mixture

MOST_PATCHES = 32
LEVEL_ROWS, MOST_LEVELS = 10, 200  # categories are crossed for as long as a combination has these rows
REACH = 4.0  # in a patch's standard deviations: no residual counts for more
WILDEST = 1.5  # the standard deviation of a tilt, beyond its usual one
FIXED = 1e-8  # the variance of a category's score within a patch of one level


@dataclass(frozen=True)
class LocalTilts:
    """Coefficients lead with (tilts, patches), and are of the patch's whitened residuals."""

    patches: StudentMixture
    constants: Array
    slopes: Array
    bends: Array
    variances: Array  # of each patch's coefficients

    @classmethod
    def drawn(cls, patches: StudentMixture, rows: Array, contrasts: bool, rng: Generator) -> LocalTilts:
        """One tilt for each number of `rows`. With `contrasts`, what all patches share is left out."""
        dim, roots = patches.dim, np.sqrt(patches.weights)
        noise = rng.normal(size=(len(rows), len(roots), dim + 1, dim + 1))
        if contrasts:
            noise -= roots[:, None, None] * np.einsum("k,tkij->tij", roots, noise)[:, None]
        noise /= np.sqrt(np.outer(rows, patches.weights) + 1)[..., None, None]
        moving = patches.shapes.diagonal(axis1=1, axis2=2) > 2 * FIXED
        square = noise[..., 1:, 1:] * moving[:, :, None] * moving[:, None]
        bends, variances = (square + square.mT) / np.sqrt(8), 1 / (np.median(rows) * patches.weights + 1)
        return cls(patches, noise[..., 0, 0], noise[..., 0, 1:] * moving, bends, variances)

    def marginal(self, columns: Sequence[int]) -> LocalTilts:
        """The mean of each tilt, given these columns."""
        patches = self.patches.marginal(columns)
        whitened = np.linalg.solve(self.patches.roots, self.patches.shapes[:, :, list(columns)])
        frames = np.linalg.solve(patches.roots, whitened.mT)
        slopes, bends = (frames @ self.slopes[..., None])[..., 0], frames @ self.bends @ frames.mT
        return replace(self, patches=patches, slopes=slopes, bends=bends)

    def __call__(self, scores: Array, which: slice) -> Array:
        """`(n, tilts)`"""
        first, second = upper_pairs(self.patches.dim)
        bends = self.bends[which][..., first, second] * (2 - (first == second))
        terms = np.concatenate([self.constants[which, :, None], self.slopes[which], bends], axis=-1)

        usual = WILDEST**2 + terms.shape[-1] * self.patches.weights @ self.variances

        def block(z: Array) -> Array:
            u = self.patches.residuals(z) * np.sqrt(self.patches.dof)[:, None, None]
            u /= (1 + (u / REACH) ** 4) ** 0.25
            products = u[:, first] * u[:, second] - (first == second)[:, None]
            features = np.concatenate([np.ones((len(u), 1, len(z))), u, products], axis=1)
            # Far from its patch, a quadratic would grow past anything that the rows leave open.
            damping = (1 + (self.variances[:, None] * (features**2).sum(1) / usual) ** 2) ** -0.25
            features *= (softmax(self.patches.log_parts(z)) * damping)[:, None]
            return features.reshape(-1, len(z)).T @ terms.reshape(len(terms), -1).T

        return in_blocks(block, scores, max(2**20 // terms[0].size, 16))


def local_tilts(scores: Array, categories: Sequence[int], rows: Array, rng: Generator) -> list[LocalTilts]:
    """To be added up. `scores` are those of draws from the law."""
    size, groups, combinations = float(np.median(rows)), list[list[int]]([[]]), 1
    for levels, j in sorted((len(np.unique(scores[:, j])), j) for j in categories):
        combinations *= levels
        if groups[-1] and combinations > min(size / LEVEL_ROWS, MOST_LEVELS):
            groups, combinations = [*groups, []], levels
        groups[-1].append(j)
    return [
        LocalTilts.drawn(_patches(scores, group, size * (k == 0), rng), rows, k > 0, rng)
        for k, group in enumerate(groups)
    ]


def _patches(scores: Array, fixed: list[int], size: float, rng: Generator) -> StudentMixture:
    """Each combination of the fixed columns has its own, and more of them the more rows it holds."""
    dim, free = scores.shape[1], ~np.isin(np.arange(scores.shape[1]), fixed)
    _, which, counts = np.unique(scores[:, fixed], axis=0, return_inverse=True, return_counts=True)
    parts, pooled = [], np.cov(scores.T) * np.outer(free, free)
    for k, count in enumerate(counts):
        own, share = scores[which.ravel() == k], count / len(scores)
        patches = int(min(2 * np.sqrt(size * share) / (dim + 1), MOST_PATCHES * share, count / 20 / dim))
        if patches > 1 and free.any():
            one = fit_mixture(own[:, free], np.ones(count), patches, rng)
            means, shapes = np.tile(own[0], (patches, 1)), np.zeros((patches, dim, dim))
            means[:, free], shapes[np.ix_(range(patches), free, free)] = one.means, one.shapes
            one = replace(one, means=means, shapes=shapes)
        else:
            shape = (count * np.cov(own.T, bias=True) + dim * pooled) / (count + dim)
            one = StudentMixture(np.ones(1), own.mean(0)[None], shape[None], np.full(1, NORMAL_DOF))
        # Residuals across a few discrete values must not be whitened into huge ones.
        parts.append(replace(one, shapes=one.shapes + np.diag(np.where(free, 1e-4, FIXED))))
    return StudentMixture.joined(counts, parts)
