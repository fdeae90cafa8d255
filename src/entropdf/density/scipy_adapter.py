"""A density as a frozen SciPy distribution."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from entropdf.arrays import Array
from entropdf.density.moments import MARGIN, weighted_points

if TYPE_CHECKING:
    from entropdf.density.density import Density


def to_scipy(density: "Density") -> Any:
    if density.dim > 1:
        return _Multivariate(density)
    if density.kinds == ("category",):
        levels = np.array(density.columns[0].atoms)
        return stats.rv_discrete(name="entropdf", values=(levels, density.pdf(levels)))()
    return (_Count if density.kinds == ("count",) else _Continuous)(density=density)()


def _generator(random_state: Any) -> np.random.Generator:
    """SciPy's seeds include the legacy `RandomState`."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    return np.random.default_rng(random_state)


class _Univariate:
    """What a continuous and a discrete law share."""

    def __init__(self, density: "Density", **parameters: Any) -> None:
        column = density.columns[0]
        # A continuous law's cdf is 0 at its lower end, so a point mass there must lie just inside.
        low = np.nextafter(column.low, -np.inf) if column.low in column.atoms else column.low
        ends = (np.ceil(low), np.floor(column.high)) if column.kind == "count" else (low, column.high)
        super().__init__(**{"a": ends[0], "b": ends[1], "name": "entropdf", **parameters})
        self.density = density

    def _updated_ctor_param(self) -> dict[str, Any]:
        """Freezing builds a new instance from these."""
        return {**super()._updated_ctor_param(), "density": self.density}  # type: ignore[misc]

    def _cdf(self, x: Array) -> Array:
        return self.density.cdf(x)

    def _logcdf(self, x: Array) -> Array:
        return self.density.logcdf(x)

    def _sf(self, x: Array) -> Array:
        return self.density.sf(x)

    def _logsf(self, x: Array) -> Array:
        return self.density.logsf(x)

    def _ppf(self, p: Array) -> Array:
        return self.density.ppf(p)

    def _isf(self, p: Array) -> Array:
        return self.density.isf(p)

    def _rvs(self, size: tuple[int, ...] = (), random_state: Any = None) -> Array:
        return self.density.sample(int(np.prod(size)), _generator(random_state)).reshape(size)

    def _entropy(self) -> float:
        return self.density.entropy()

    def _stats(self) -> tuple[Any, ...]:
        mean, std = self.density.mean(), self.density.std()
        if not np.isfinite(std):
            return mean, self.density.cov(), np.nan, np.nan
        return mean, self.density.cov(), self._moment(3, mean, std), self._moment(4, mean, std) - 3

    def _munp(self, order: int) -> float:
        return self._moment(order, 0.0, 1.0)

    def _moment(self, order: int, centre: Any, scale: Any) -> float:
        """Infinite where a tail is too heavy, and NaN where two such tails would cancel."""
        curve, (z, weights) = self.density.curve, weighted_points(self.density)
        sides = ((curve.left, (-1) ** order), (curve.right, 1))
        if endless := [sign * np.inf for tail, sign in sides if tail and order * MARGIN * tail.shape >= 1]:
            return float(sum(endless))
        return float(weights @ ((self.density.columns[0].to_user(z[:, 0]) - centre) / scale) ** order)


class _Continuous(_Univariate, stats.rv_continuous):
    def _pdf(self, x: Array) -> Array:
        return self.density.pdf(x)

    def _logpdf(self, x: Array) -> Array:
        return self.density.logpdf(x)


class _Count(_Univariate, stats.rv_discrete):
    def __new__(cls, **_: Any) -> "_Count":
        return object.__new__(cls)  # SciPy's own takes no further argument

    def _pmf(self, k: Array) -> Array:
        return self.density.pdf(k)

    def _logpmf(self, k: Array) -> Array:
        return self.density.logpdf(k)


class _Multivariate:
    """The calls of a frozen `multivariate_normal`. SciPy has no public base class for them."""

    def __init__(self, density: "Density") -> None:
        self.density, self.dim = density, density.dim
        self.pdf, self.logpdf, self.entropy = density.pdf, density.logpdf, density.entropy
        if "continuous" not in density.kinds:
            self.pmf, self.logpmf = density.pdf, density.logpdf

    @property
    def mean(self) -> Array:
        return self.density.mean()

    @property
    def cov(self) -> Array:
        return self.density.cov()

    def rvs(self, size: int | tuple[int, ...] = 1, random_state: Any = None) -> Array:
        draws = self.density.sample(int(np.prod(size)), _generator(random_state))
        return draws.reshape(*np.atleast_1d(size).astype(int), self.dim).squeeze()

    def cdf(self, x: Any, *, lower_limit: Any = None) -> Array:
        """One numerical integral for each point."""
        return np.apply_along_axis(lambda upper: self.density.probability(lower_limit, upper).value, -1, x)[
            ()
        ]

    def logcdf(self, x: Any, *, lower_limit: Any = None) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.cdf(x, lower_limit=lower_limit))

    def marginal(self, dimensions: Any) -> Any:
        return to_scipy(self.density.marginal(dimensions))
