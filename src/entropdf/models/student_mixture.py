"""A mixture of multivariate Student's t laws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator, in_blocks, logsumexp, sobol_points
from entropdf.dual import namespace
from entropdf.models.law import Law, Part, Solver, is_fixed
from entropdf.text import listed

NORMAL_DOF = 1e8  # stands for a normal law


def log_constant(dof: Array, dim: int) -> Array:
    return special.gammaln(dim / 2) - special.betaln(dof / 2, dim / 2) - dim / 2 * np.log(np.pi * dof)


@cache
def upper_pairs(dim: int) -> tuple[Array, Array]:
    first, second = np.triu_indices(dim)
    return first, second


def quadratic_features(x: Array) -> Array:
    """1, the columns and their products, `(features, n)`."""
    dim = x.shape[1]
    features, start = np.empty(((dim + 1) * (dim + 2) // 2, len(x)), x.dtype), dim + 1
    features[0], features[1:start] = 1, x.T
    for j in range(1, dim + 1):
        np.multiply(features[j], features[j : dim + 1], out=features[start : (start := start + dim + 1 - j)])
    return features


def quadratic_terms(means: Array, shapes: Array) -> Array:
    """The coefficients that turn those features into squared Mahalanobis distances."""
    precisions, dim = np.linalg.inv(shapes), means.shape[-1]
    pulls = (precisions @ means[..., None])[..., 0]
    products = (precisions * (2 - np.eye(dim)))[..., *upper_pairs(dim)]
    return np.concatenate([(pulls * means).sum(-1, keepdims=True), -2 * pulls, products], axis=-1)


@dataclass(frozen=True, eq=False)
class StudentMixture(Law, saved="student-mixture: weights means shapes dof"):
    weights: Array  # (parts,)
    means: Array  # (parts, dim)
    shapes: Array  # (parts, dim, dim): the covariances, but for a factor dof / (dof - 2)
    dof: Array  # (parts,)

    @classmethod
    def joined(cls, shares: Sequence[float] | Array, mixtures: Sequence[StudentMixture]) -> StudentMixture:
        weights = np.concatenate([share * one.weights for share, one in zip(shares, mixtures, strict=True)])
        means, shapes, dof = (
            np.concatenate([getattr(one, name) for one in mixtures]) for name in ("means", "shapes", "dof")
        )
        return cls(weights / weights.sum(), means, shapes, dof)

    @property
    def dim(self) -> int:
        return self.means.shape[1]

    @property
    def parameters(self) -> int:
        return len(self.weights) * (self.dim + 1) * (self.dim + 2) // 2

    def __str__(self) -> str:
        law, parts = "normal" if self.dof.min() > 100 else "Student's t", len(self.weights)
        return f"a mixture of {parts} {law} laws" if parts > 1 else f"a multivariate {law} law"

    def explain(self, names: Sequence[str]) -> list[str]:
        return [f"{self} of {listed(list(names))}; each part is a chain of linear links, with no tilt"]

    @cached_property
    def roots(self) -> Array:
        return np.linalg.cholesky(self.shapes)

    @cached_property
    def _whitening(self) -> Array:
        """Applied to (x, 1), gives every part's residuals, scaled so that their squares enter the formula."""
        inverses = np.linalg.inv(self.roots) / np.sqrt(self.dof)[:, None, None]
        return np.concatenate([inverses, -inverses @ self.means[:, :, None]], axis=2).reshape(
            -1, self.dim + 1
        )

    @cached_property
    def _log_peaks(self) -> Array:
        log_volumes = np.log(self.roots.diagonal(axis1=1, axis2=2)).sum(1)
        return np.log(np.maximum(self.weights, 1e-300)) + log_constant(self.dof, self.dim) - log_volumes

    def residuals(self, x: Array) -> Array:
        """Of each column given those before, over the root of the degrees of freedom: `(parts, dim, n)`."""
        xp = namespace(x)
        return (self._whitening @ xp.vstack([x.T, xp.ones(len(x))])).reshape(-1, self.dim, len(x))

    def log_parts(self, x: Array) -> Array:
        """Each part's weighted log-density, `(parts, n)`."""
        return self.log_parts_of(self.residuals(x))

    def log_parts_of(self, residuals: Array) -> Array:
        xp = namespace(residuals)
        values = xp.log1p(xp.einsum("kdn,kdn->kn", residuals, residuals))
        values *= (self.dof[:, None] + self.dim) / -2
        values += self._log_peaks[:, None]
        return values

    @cached_property
    def _quadratic(self) -> Array | None:
        """The coefficients of the residuals' squares on quadratic features, unless they cancel badly."""
        terms = quadratic_terms(self.means, self.shapes) / self.dof[:, None]
        return terms if (terms[:, 0] * self.dof).max() < 1e5 and len(self.weights) > self.dim / 3 else None

    def _summed(self, x: Array) -> Array:
        """Add the parts' densities directly. Only where that underflows are logarithms needed."""
        assert self._quadratic is not None
        values = self._quadratic @ quadratic_features(x)
        if self.dof.min() < NORMAL_DOF:
            np.log1p(values, out=values)
        values *= (self.dof[:, None] + self.dim * (self.dof.min() < NORMAL_DOF)) / -2
        peak = self._log_peaks.max()
        total = np.exp(self._log_peaks - peak) @ np.exp(np.maximum(values, -500, out=values), out=values)
        result = np.log(total) + peak
        if (far := total < 1e-180).any():
            result[far] = logsumexp(self.log_parts(x[far]))
        return result

    def logpdf(self, x: Array) -> Array:
        if isinstance(x, np.ndarray) and self._quadratic is not None:
            return in_blocks(self._summed, x, max(2**18 // max(self._quadratic.shape), 64))
        return in_blocks(
            lambda block: logsumexp(self.log_parts(block)), x, max(2**18 // self.means.size, 128)
        )

    def sample(self, n: int, rng: Generator) -> Array:
        parts = rng.choice(len(self.weights), n, p=self.weights)
        stretch = np.sqrt(self.dof[parts] / rng.chisquare(self.dof[parts]))
        return self._place(parts, rng.standard_normal((n, self.dim)) * stretch[:, None])

    def sobol(self, count: int, rng: Generator) -> Array:
        """Draws that cover the law more evenly than independent ones. `count` is a power of two."""
        return self.from_cube(sobol_points(count, self.dim + 2, rng))

    def from_cube(self, cube: Array) -> Array:
        """Draws, from uniform points with two more columns than the law."""
        parts = np.cumsum(self.weights[:-1]).searchsorted(cube[:, 0])
        standard, dof = special.ndtri(cube[:, 1:-1]), self.dof[parts]
        if self.dof.min() < NORMAL_DOF:
            standard *= np.sqrt(dof / special.chdtri(dof, cube[:, -1]))[:, None]
        return self._place(parts, standard)

    def _place(self, parts: Array, standard: Array) -> Array:
        """Move standard draws into the given parts."""
        if self.dim <= 6:
            return self.means[parts] + np.einsum("nij,nj->ni", self.roots[parts], standard)
        draws = np.empty_like(standard)
        for part in np.unique(parts):
            rows = np.flatnonzero(parts == part)
            draws[rows] = self.means[part] + standard[rows] @ self.roots[part].T
        return draws

    def marginal(self, columns: Sequence[int]) -> StudentMixture:
        kept = list(columns)
        return StudentMixture(self.weights, self.means[:, kept], self.shapes[:, kept][:, :, kept], self.dof)

    def within(self, box: Array, solve: Solver) -> Part:
        fixed = np.flatnonzero(is_fixed(box)).tolist()
        if not fixed:
            return solve(self, box)
        rest, free = self.given(fixed, box[fixed, 0]), box[~is_fixed(box)]
        part = solve(rest, free) if np.isfinite(free).any() else Part(0.0, law=rest)
        return replace(part, log_mass=part.log_mass + self.marginal(fixed).logpdf(box[fixed, :1].T)[0])

    def given(self, columns: Sequence[int], values: Array) -> StudentMixture:
        """The conditional law of the other columns."""
        fixed, free = list(columns), [j for j in range(self.dim) if j not in columns]
        known, cross = self.marginal(fixed), self.shapes[:, free][:, :, fixed]
        slopes = np.linalg.solve(known.shapes, cross.mT).mT
        means = self.means[:, free] + (slopes @ (values - known.means)[:, :, None])[:, :, 0]
        dof = self.dof + len(fixed)
        stretch = self.dof * (1 + (known.residuals(values[None])[..., 0] ** 2).sum(1)) / dof
        shapes = (self.shapes[:, free][:, :, free] - slopes @ cross.mT) * stretch[:, None, None]
        return StudentMixture(special.softmax(known.log_parts(values[None])[:, 0]), means, shapes, dof)
