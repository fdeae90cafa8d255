"""One textbook family, by maximum likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, stats

from entropdf.arrays import Array, Generator, softmax
from entropdf.data.observations import Observations
from entropdf.errors import DataError, FitError
from entropdf.methods.base import Effort, Fit, Method
from entropdf.models.textbook import FAMILIES, Posterior, distribution, parameter_names, tabulated

DRAWS, PROPOSALS = 1000, 2000
FEW_EVENTS, FEW_ROWS = 200, 5000  # with more, the posterior is taken to be normal
STEP = 1e-3


@dataclass(frozen=True)
class Family(Method):
    """One textbook family, fitted by maximum likelihood to exact, censored and truncated values.

    `report.estimates` holds its parameters under SciPy's names, and `report.intervals` their 90% intervals.
    Values are taken as given, with no rounding inferred, as standards and other libraries take them.

    Args:
        family: "weibull", "lognormal", "gamma", "loglogistic" or "exponential", which start at 0; or
            "normal", "logistic", "gumbel", "gumbel-min" or "gev".

    Examples:
        >>> density = entropdf.fit(strength, entropdf.Family("weibull"))  # or "weibull"
        >>> {name: round(value) for name, value in density.report.estimates.items()}
        {'c': 10, 'loc': 0, 'scale': 506}
    """

    honours = frozenset({"weights", "bounds", "censoring", "truncation"})
    family: str = "weibull"

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise DataError(f"There is no family {self.family!r}. Choose one of: {', '.join(FAMILIES)}.")

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.family

    def fit(self, data: Observations, effort: Effort, rng: Generator) -> Fit:
        column, is_positive = data.columns[0], FAMILIES[self.family][1] is not None
        if data.dim > 1:
            raise DataError(
                f"A {self.family} law is of one column, and the data has {data.dim}. Use method 'auto'."
            )
        with np.errstate(all="ignore"):
            likelihood = _Likelihood(self.family, data)
            best = likelihood.maximum()
            draws = np.transpose(likelihood.parameters(likelihood.draws(best, data.doubt, rng).T))
        estimates = np.array(likelihood.parameters(best))
        ends = np.quantile(draws, [0.05, 0.95], axis=0)
        table = zip(parameter_names(self.family), *np.r_[[estimates], ends].tolist(), strict=True)
        box = np.array([[max(column.support[0], float(column.to_model(np.zeros(1))[0])), column.support[1]]])
        return Fit(
            tabulated(self.family, estimates, column),
            f"one {self.family} law (SciPy's {FAMILIES[self.family][0]}), by maximum likelihood",
            len(best),
            box=box if is_positive else None,
            estimates=tuple(table),
            posterior=Posterior(self.family, draws),
        )


class _Likelihood:
    """Of θ: a standardised level, the logarithm of a relative spread, and a GEV's shape. All start at 0."""

    def __init__(self, family: str, data: Observations) -> None:
        self.family, self.law, self.power = family, distribution(family), FAMILIES[family][1]
        column, count = data.columns[0], len(data.weights)
        windows = np.tile([-np.inf, np.inf], (count, 1)) if data.windows is None else data.windows[..., 0]
        lower, upper, *ends = (column.to_user(z) for z in (data.lower[:, 0], data.upper[:, 0], *windows.T))
        if self.power is not None and (upper <= 0).any():
            raise DataError(
                f"A {family} law needs positive values, and {column.name!r} holds {upper.min():g}. "
                "Flag such values as left-censored at a limit, or use method 'auto'."
            )
        exact = lower == upper
        self.exact = _distinct(lower[exact, None], data.weights[exact])
        is_cut = np.isfinite(ends).any(0)
        self.boxes = _distinct(
            np.r_[np.c_[lower, upper][~exact], np.transpose(ends)[is_cut]],
            np.r_[data.weights[~exact], -data.weights[is_cut]],
        )
        self.events = data.weights[np.isfinite(data.upper - data.lower)[:, 0]].sum()
        values = np.r_[lower, upper]
        values = values[np.isfinite(values) & (values > (-np.inf if self.power is None else 0))]
        values = values if self.power is None else np.log(values)
        self.centre, self.spread = values.mean(), np.ptp(values) * np.std(values / np.ptp(values))
        self.size = {"exponential": 1, "gev": 3}.get(family, 2)

    def parameters(self, theta: Array) -> list[Any]:
        level, spread = (
            self.centre + self.spread * theta[0],
            self.spread * np.exp(theta[min(1, self.size - 1)]),
        )
        if self.power is None:
            return [*theta[2:], level, spread]
        shapes = [spread**self.power] * bool(self.power)
        return [*shapes, 0 * level, np.exp(level) / (shapes[0] if self.family == "gamma" else 1)]

    def __call__(self, theta: Array) -> Array:
        """θ is `(parameters,)` or `(parameters, trials)`."""
        law, parameters = self.law, [np.asarray(one)[..., None] for one in self.parameters(theta)]
        (values, weights), (boxes, signed) = self.exact, self.boxes
        total = law.logpdf(values[:, 0], *parameters) @ weights
        if len(boxes):
            below, above = law.logcdf(boxes.T[:, None], *parameters), law.logsf(boxes.T[:, None], *parameters)
            near, far = np.where(below[1] < above[0], below[::-1], above)
            total = total + ((near + np.log(-np.expm1(far - near))) @ signed).reshape(np.shape(total))
        # Past a shape of 1, a GEV's likelihood has no maximum.
        return np.where(np.isfinite(total) & np.all(theta[2:] < 1, 0), total, -1e300)

    def maximum(self) -> Array:
        theta = np.zeros(self.size)
        for _ in range(2):  # a fresh simplex confirms the first
            options = {
                "xatol": 1e-8,
                "fatol": np.inf,
                "initial_simplex": theta + np.tri(self.size + 1, self.size, -1) / 4,
            }
            found = optimize.minimize(
                lambda trial: -self(trial),
                theta,
                method="Nelder-Mead",
                options=options | {"maxiter": 1500, "maxfev": 3000},
            )
            theta = found.x
        if (
            found.fun >= 1e300
            or np.abs(theta[1:]).max(initial=0) > 15
            or not np.isfinite(self.parameters(theta)).all()
        ):
            raise FitError(f"These values give a {self.family} law no best parameters. Use method 'auto'.")
        return theta

    def draws(self, best: Array, doubt: float, rng: Generator) -> Array:
        """Under a flat prior, with which the intervals of a location and a scale are exact."""
        strengths, axes = np.linalg.eigh(-_hessian(self, best) / doubt)
        covariance = axes / np.clip(strengths, 1e-2, 1e30) @ axes.T
        if self.events > FEW_EVENTS * doubt or len(self.exact[0]) + len(self.boxes[0]) > FEW_ROWS:
            return rng.multivariate_normal(best, covariance, DRAWS)
        for _ in range(3):
            proposal = stats.multivariate_t(best, covariance, 4, allow_singular=True, seed=rng)
            trials = proposal.rvs(PROPOSALS).reshape(PROPOSALS, -1)
            heights = np.concatenate([self(some.T) for some in np.split(trials, 10)])
            weights = softmax(heights / doubt - proposal.logpdf(trials))
            if 1 / (weights @ weights) > PROPOSALS / 2:
                break
            best = weights @ trials
            covariance = covariance / 4 + ((trials - best).T * weights) @ (trials - best)
        chosen = np.cumsum(weights)[:-1].searchsorted((np.arange(DRAWS) + 0.5) / DRAWS)
        return trials[rng.permutation(chosen)]


def _distinct(rows: Array, weights: Array) -> tuple[Array, Array]:
    distinct, which = np.unique(rows, axis=0, return_inverse=True)
    return distinct, np.bincount(which.ravel(), weights)


def _hessian(function: Callable[[Array], Array], at: Array) -> Array:
    steps = STEP * np.eye(len(at))
    corners = [
        [
            function(at + a + b) - function(at + a - b) - function(at - a + b) + function(at - a - b)
            for a in steps
        ]
        for b in steps
    ]
    return np.clip(corners, -1e30, 1e30) / (4 * STEP**2)
