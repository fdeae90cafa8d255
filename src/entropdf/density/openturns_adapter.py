"""A density as an OpenTURNS distribution."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from entropdf.arrays import Array
from entropdf.density.higher_moments import moment
from entropdf.errors import DataError

if TYPE_CHECKING:
    from entropdf.density.density import Density

try:
    import openturns as ot
except ImportError as error:
    raise ImportError("`to_openturns` needs OpenTURNS: pip install 'entropdf[openturns]'.") from error

BEYOND_RANGE = 1e-14  # the mass past each end of the numerical range, as for OpenTURNS' own laws
MAX_SUPPORT = 10_000_000
RANKED_DRAWS = 2**16


def to_openturns(density: Density, names: Any = None) -> Any:
    if density.kinds == ("category",):
        levels = np.array(density.columns[0].atoms)
        finite = getattr(ot, "FiniteDiscreteDistribution", ot.UserDefined)  # its name in older releases
        distribution = ot.Distribution(finite(levels[:, None], density.pdf(levels)))
    elif density.dim == 1:
        distribution = ot.Distribution((_Count if density.kinds == ("count",) else _Univariate)(density))
    else:
        distribution = _Joint(_Multivariate(density))
    distribution.setDescription(list(density.names if names is None else names))
    return distribution


class _Adapter(ot.PythonDistribution):
    """OpenTURNS asks for draws in bulk, and for everything else one point at a time."""

    def __init__(self, density: Density) -> None:
        super().__init__(density.dim)
        self.density = density

    def __deepcopy__(self, memo: Any) -> _Adapter:
        return self  # OpenTURNS copies freely, and this never changes

    def _range(self, ends: Array) -> Any:
        support = self.density.support
        finite = np.isfinite(support)
        return ot.Interval(*np.where(finite, support, ends).T.tolist(), *finite.T.tolist())

    def getSample(self, size: int) -> Array:
        # Seeded from OpenTURNS' stream, so that `RandomGenerator.SetSeed` repeats a study.
        seed = list(ot.RandomGenerator.IntegerGenerate(3, 2**31))
        return self.density.sample(size, seed).reshape(size, self.density.dim)

    def getRealization(self) -> Array:
        return self.getSample(1)[0]

    def computePDF(self, x: Any) -> float:
        return self.density.pdf(np.asarray(x)).item()

    def computeLogPDF(self, x: Any) -> float:
        return self.density.logpdf(np.asarray(x)).item()

    def computeDDF(self, x: Any) -> Array:
        return self.computePDF(x) * self.density.grad_logpdf(np.asarray(x))

    def computeProbability(self, interval: Any) -> float:
        if interval.isEmpty():
            return 0.0
        lower = np.where(list(interval.getFiniteLowerBound()), interval.getLowerBound(), -np.inf)
        upper = np.where(list(interval.getFiniteUpperBound()), interval.getUpperBound(), np.inf)
        return self.density.probability(lower, upper).value

    def getMean(self) -> Array:
        return np.atleast_1d(self.density.mean())

    def getStandardDeviation(self) -> Array:
        return np.atleast_1d(self.density.std())

    def getMoment(self, order: int) -> Array:
        return moment(self.density, order)

    def getCentralMoment(self, order: int) -> Array:
        return moment(self.density, order, self.getMean())

    def getSkewness(self) -> Array:
        return moment(self.density, 3, self.getMean(), self.getStandardDeviation())

    def getKurtosis(self) -> Array:
        return moment(self.density, 4, self.getMean(), self.getStandardDeviation())

    def getMarginal(self, indices: Any) -> Any:
        return to_openturns(self.density.marginal(np.atleast_1d(indices).tolist()))

    def isContinuous(self) -> bool:
        return not any(column.has_cells for column in self.density.columns)


class _Univariate(_Adapter):
    def getRange(self) -> Any:
        return self._range(np.array([[self.density.ppf(BEYOND_RANGE), self.density.isf(BEYOND_RANGE)]]))

    def computeCDF(self, x: Any) -> float:
        return float(self.density.cdf(x[0]))

    def computeComplementaryCDF(self, x: Any) -> float:
        return float(self.density.sf(x[0]))

    def computeScalarQuantile(self, p: float, tail: bool = False) -> float:
        return float(self.density.isf(p) if tail else self.density.ppf(p))

    def computeQuantile(self, p: float, tail: bool = False) -> list[float]:
        return [self.computeScalarQuantile(p, tail)]


class _Count(_Univariate):
    def isDiscrete(self) -> bool:
        return True

    def isIntegral(self) -> bool:
        return True

    def getSupport(self, interval: Any) -> Any:
        within = interval.intersect(self.getRange())
        low, high = np.ceil(within.getLowerBound()[0]), np.floor(within.getUpperBound()[0])
        if high - low > MAX_SUPPORT:
            raise DataError(
                f"OpenTURNS asks for every value of the count {self.density.names[0]!r}, which reaches "
                f"{high:g}. Fit it with an upper bound, or with kinds='continuous'."
            )
        return ot.Sample(np.arange(low, high + 1)[:, None])


class _Multivariate(_Adapter):
    def getRange(self) -> Any:
        """Three times the span of many draws. The exact margins would cost seconds each."""
        draws = self.density.sample(2**14, rng=0)
        return self._range(np.c_[draws.min(0), draws.max(0)] + np.ptp(draws, axis=0)[:, None] * [-1, 1])

    def computeCDF(self, x: Any) -> float:
        return self.density.probability(upper=np.asarray(x)).value


class _Joint(ot.Distribution):
    """Answers what OpenTURNS never asks of a Python law, but integrates slowly, one point at a time."""

    def __init__(self, law: _Multivariate | _Joint) -> None:
        super().__init__(law)
        self.density: Density = law.density

    def __reduce__(self) -> tuple[Any, ...]:
        return to_openturns, (self.density, list(self.getDescription()))

    def getMarginal(self, indices: Any) -> Any:
        kept = np.atleast_1d(indices).tolist()
        return to_openturns(self.density.marginal(kept), [self.getDescription()[j] for j in kept])

    def getCovariance(self) -> Any:
        return ot.CovarianceMatrix(_symmetric(self.density.cov()))

    def getCholesky(self) -> Any:
        return self.getCovariance().computeCholesky()

    def getInverseCholesky(self) -> Any:
        return ot.TriangularMatrix(np.tril(np.linalg.inv(self.getCholesky())))

    @np.errstate(invalid="ignore")  # where a variance is infinite
    def getCorrelation(self) -> Any:
        spreads = self.density.std()
        return _correlations(self.density.cov() / np.outer(spreads, spreads))

    getPearsonCorrelation = getCorrelation

    def getSpearmanCorrelation(self) -> Any:
        return _correlations(np.corrcoef(stats.rankdata(self._draws(), axis=0).T))

    def getKendallTau(self) -> Any:
        return ot.Sample(self._draws()).computeKendallTau()

    def computeEntropy(self) -> float:
        return self.density.entropy()

    def computeSurvivalFunction(self, x: Any) -> Any:
        """P(X > x), at a point or at each point of a sample."""
        above = np.nextafter(np.asarray(x, float), np.inf)
        masses = [self.density.probability(lower=row).value for row in np.atleast_2d(above)]
        return masses[0] if above.ndim == 1 else ot.Sample(np.reshape(masses, (-1, 1)))

    def _draws(self) -> Array:
        return self.density.sample(RANKED_DRAWS, rng=0)


def _symmetric(matrix: Array) -> Array:
    """To the last bit, which OpenTURNS checks."""
    return np.tril(matrix) + np.tril(matrix, -1).T


def _correlations(matrix: Array) -> Any:
    np.fill_diagonal(matrix, 1)
    return ot.CorrelationMatrix(_symmetric(matrix))
