"""A density as a frozen SciPy distribution."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats
from scipy.stats.distributions import rv_frozen

from entropdf.arrays import Array
from entropdf.density.higher_moments import moment
from entropdf.density.points import as_points

if TYPE_CHECKING:
    from entropdf.density.density import Density


def to_scipy(density: Density) -> Any:
    if density.dim > 1:
        return _Multivariate(density)
    if density.kinds == ("continuous",):
        return _FrozenContinuous(density)
    levels = np.array(density.columns[0].atoms)
    if not np.array_equal(levels, np.floor(levels[:1]) + np.arange(len(levels))):  # they don't count up
        return stats.rv_discrete(name="entropdf", values=(levels, density.pdf(levels)))()
    return _FrozenCount(density)


def _generator(random_state: Any) -> np.random.Generator:
    """SciPy's seeds include the legacy `RandomState`."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    return np.random.default_rng(random_state)


class _Univariate:
    """What a continuous and a discrete law share."""

    def __init__(self, density: Density, **parameters: Any) -> None:
        column = density.columns[0]
        ends: tuple[float, ...]
        if column.kind == "continuous":  # its cdf is 0 at its lower end, so a mass there must lie just inside
            ends = (
                np.nextafter(column.low, -np.inf) if column.low in column.atoms else column.low,
                column.high,
            )
        else:
            ends = column.atoms or (np.ceil(column.low), np.floor(column.high))
        super().__init__(**{"a": ends[0], "b": ends[-1], "name": "entropdf", **parameters})
        self.density = density

    def _updated_ctor_param(self) -> dict[str, Any]:
        """Freezing builds a new instance from these."""
        return {**super()._updated_ctor_param(), "density": self.density}  # type: ignore[misc]

    def _shape_info(self) -> list[Any]:
        return []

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
        skewness, kurtosis = (moment(self.density, order, mean, std)[0] for order in (3, 4))
        return mean, self.density.cov(), skewness, kurtosis - 3

    def _munp(self, order: int) -> float:
        return float(moment(self.density, order)[0])


class _Continuous(_Univariate, stats.rv_continuous):
    def _pdf(self, x: Array) -> Array:
        return self.density.pdf(x)

    def _logpdf(self, x: Array) -> Array:
        return self.density.logpdf(x)


class _Count(_Univariate, stats.rv_discrete):
    def __new__(cls, *_: Any, **__: Any) -> _Count:
        return object.__new__(cls)  # SciPy's own takes no further argument

    def _pmf(self, k: Array) -> Array:
        return self.density.pdf(k)

    def _logpmf(self, k: Array) -> Array:
        return self.density.logpdf(k)


class _Frozen(rv_frozen):
    """A frozen law that is its own family too, since `stats.fit` and `make_distribution` take only those."""

    family: type[_Univariate]

    def __init__(self, density: Density) -> None:
        self.family.__init__(self, density)
        super().__init__(self.family(density))

    def freeze(self, *args: Any, **kwargs: Any) -> Any:
        return self.dist.freeze(*args, **kwargs)


class _FrozenContinuous(_Frozen, _Continuous):
    family = _Continuous


class _FrozenCount(_Frozen, _Count):
    family = _Count


class _Multivariate:
    """The calls of a frozen `multivariate_normal`. SciPy has no public base class for them."""

    def __init__(self, density: Density) -> None:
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

    def cdf(self, x: Any, *, lower_limit: Any = None, rng: Any = None) -> Array:
        """One numerical integral for each point. Each is the same on every run, whatever the `rng`."""
        lower = -np.inf if lower_limit is None else self._points(lower_limit)
        boxes = np.stack(np.broadcast_arrays(lower, self._points(x)), axis=-1)
        masses = [self._signed_mass(box) for box in boxes.reshape(-1, self.dim, 2)]
        return np.reshape(masses, boxes.shape[:-2]).squeeze()[()]

    def logcdf(self, x: Any, *, lower_limit: Any = None, rng: Any = None) -> Array:
        with np.errstate(divide="ignore"):
            return np.emath.log(self.cdf(x, lower_limit=lower_limit))

    def _points(self, x: Any) -> Array:
        rows, shape = as_points(np.full(self.dim, x) if np.isscalar(x) else x, self.density.columns)
        return rows.reshape(*shape, self.dim)

    def _signed_mass(self, box: Array) -> float:
        """As in any integral, each side that runs backwards changes the sign."""
        if np.isnan(box).any():
            return np.nan
        sign = (-1) ** int((box[:, 0] > box[:, 1]).sum())
        return sign * self.density.probability(box.min(1), box.max(1)).value

    def marginal(self, dimensions: Any) -> Any:
        return to_scipy(self.density.marginal(dimensions))
