"""The sliced normal: a normal law of the data's monomials."""

from dataclasses import dataclass
from math import comb

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks
from entropdf.data.observations import Observations
from entropdf.errors import DataError, FitError
from entropdf.methods.base import Effort, Fit, Method
from entropdf.methods.boxed import data_box, finish, whole_number
from entropdf.models.moments import SlicedForm, monomials
from entropdf.progress import progress
from entropdf.training.newton import best_multipliers
from entropdf.training.nodes import POOL, Grid, resample

MAX_DEGREE = 12
MAX_MONOMIALS = 170
MAX_CONDITION = 1e10  # of the monomials' correlation matrix
TINY = 1e-100  # a constant monomial then fails that condition, instead of dividing by 0
FOLDS = 5
VALIDATION_ROWS = {"fast": 2**12, "normal": 2**14, "thorough": 2**16}
PATIENCE = {"fast": 2, "normal": 3, "thorough": MAX_DEGREE}  # degrees tried past the best

Nodes = tuple[Array, Array]


@dataclass(frozen=True)
class SlicedNormal(Method):
    """p(x) = exp(-λ0 - λ (z - μ)ᵀ Σ⁻¹ (z - μ) / 2) on the data's box, where z holds the monomials of x.

    Crespo, Colbert, Kenny and Giesy, "On the quantification of aleatory and epistemic uncertainty using
    Sliced-Normal distributions". μ and Σ are the sample's, and λ maximises the likelihood.

    Args:
        degree: The highest degree of the monomials; 1 is a truncated normal. None chooses it by
            five-fold cross-validation.
    """

    name = "sliced-normal"
    degree: int | None = None

    def __post_init__(self) -> None:
        if self.degree is not None:
            whole_number("degree", self.degree, MAX_DEGREE)

    def fit(self, data: Observations, effort: Effort, rng: Generator) -> Fit:
        ends = data_box(data, self.name)
        if self.degree and (count := _monomial_count(data.dim, self.degree)) > MAX_MONOMIALS:
            raise DataError(
                f"Degree {self.degree} in {data.dim} columns has {count} monomials, past the limit of "
                f"{MAX_MONOMIALS}. Lower the degree, or leave it out to have it chosen."
            )
        pool = resample(data, rng)
        points, weights = (
            (data.points(rng), data.weights) if len(data.weights) < POOL else (pool, np.ones(POOL))
        )
        nodes = Grid.of(pool, ends).nodes(2 ** min(10 + data.dim, 15), rng)
        degree = self.degree or _choose_degree(points, weights, nodes, effort, rng)
        form, multiplier, _ = _fit_degree(degree, points, weights, nodes)
        how = "as given" if self.degree else "chosen by cross-validation"
        count = len(form.mean)
        summary = f"a sliced normal of degree {degree} ({how})"
        return finish(data, pool, ends, form, multiplier, summary, count * (count + 3) // 2, rng)


def _monomial_count(dim: int, degree: int) -> int:
    return comb(dim + degree, degree) - 1


def _fit_degree(degree: int, points: Array, weights: Array, nodes: Nodes) -> tuple[SlicedForm, Array, float]:
    """The constraint, λ and λ0."""
    shares = weights / weights.sum()
    centre = shares @ points
    spread = np.sqrt(shares @ (points - centre) ** 2) + TINY
    features = monomials((points - centre) / spread, degree)
    features -= (mean := shares @ features)
    features *= np.sqrt(shares)[:, None]
    scales = np.linalg.norm(features, axis=0) + TINY
    variances, directions = np.linalg.eigh(features.T @ features / np.outer(scales, scales))
    if len(points) <= len(mean) or not variances[0] * MAX_CONDITION > variances[-1]:
        raise FitError(
            f"The monomials of degree {degree} are all but linearly dependent on these {len(points)} rows. "
            "Lower the degree, or use method 'auto'."
        )
    form = SlicedForm(degree, centre, spread, mean, directions / np.sqrt(variances) / scales[:, None])
    sample_mean = len(mean) / 2  # of the form, exactly
    multiplier, loss = best_multipliers(in_blocks(form, nodes[0]) - sample_mean, np.log(nodes[1]), np.ones(1))
    return form, multiplier, loss - multiplier[0] * sample_mean


def _choose_degree(points: Array, weights: Array, nodes: Nodes, effort: Effort, rng: Generator) -> int:
    kept = rng.permutation(len(points))[: VALIDATION_ROWS[effort]]
    points, weights, folds = points[kept], weights[kept], np.arange(len(kept)) % FOLDS

    def held_out_loss(degree: int, held: Array) -> float:
        form, multiplier, log_normaliser = _fit_degree(degree, points[~held], weights[~held], nodes)
        return float(weights[held] @ (log_normaliser + form(points[held]) @ multiplier))

    best, least = 1, np.inf
    with progress("Choosing the degree") as advance:
        for degree in range(1, MAX_DEGREE + 1):
            if _monomial_count(points.shape[1], degree) > MAX_MONOMIALS or degree > best + PATIENCE[effort]:
                break
            try:
                loss = sum(held_out_loss(degree, folds == fold) for fold in range(FOLDS))
            except FitError:
                break
            if loss < least:
                best, least = degree, loss
            advance()
    return best
