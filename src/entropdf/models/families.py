"""Classical laws as references. Most are maximum-entropy laws themselves.

Parameters are measured from the data's quartiles, so 0 is a good start and a weak prior's centre.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from entropdf.arrays import LOG_2PI, Array
from entropdf.models.parametric import Reference

WEAK = 0.01  # a prior precision that only keeps a search finite


@dataclass(frozen=True)
class Form:
    """A standard law of u. `shapes` gives the prior mean and precision of each shape parameter."""

    name: str
    cdf: Callable[..., Array]
    log_density: Callable[..., Array]
    shapes: tuple[tuple[float, float], ...] = ()


def _student_log_density(u: Array, log_dof: Any) -> Array:
    dof = np.exp(log_dof)
    return -special.betaln(dof / 2, 0.5) - log_dof / 2 - (dof + 1) * np.log(np.hypot(1, u / np.sqrt(dof)))


def _johnson_score(u: Array, skew: Any, tail: Any) -> Array:
    return (np.arcsinh(u * np.exp(tail) + np.sinh(skew)) - skew) * np.cosh(skew) / np.exp(tail)


def _johnson_log_density(u: Array, skew: Any, tail: Any) -> Array:
    slope = np.cosh(skew) / np.hypot(1, u * np.exp(tail) + np.sinh(skew))
    return NORMAL.log_density(_johnson_score(u, skew, tail)) + np.log(slope)


def _gamma_log_density(u: Array, shape: Any) -> Array:
    return shape * np.log(shape) - special.gammaln(shape) + special.xlogy(shape - 1, u) - shape * u


def _pareto_hazard(u: Array, shape: Any) -> Array:
    shape = np.where(np.abs(shape) < 1e-9, 1e-9, shape)
    return np.log1p(np.maximum(shape * u, -1)) / shape


def _of_logarithm(name: str, form: Form, spread: float) -> Form:
    """The law whose logarithm follows `form`, which has the given spread between its quartiles."""
    return Form(
        name,
        lambda u, width: form.cdf(np.log(u) * (spread / width)),
        lambda u, width: form.log_density(np.log(u) * (spread / width)) + np.log(spread / width / u),
        ((0.0, WEAK),),
    )


NORMAL = Form("normal", special.ndtr, lambda u: -0.5 * (u * u + LOG_2PI))
LOGISTIC = Form("logistic", special.expit, lambda u: -np.abs(u) - 2 * np.log1p(np.exp(-np.abs(u))))
LAPLACE = Form(
    "Laplace", lambda u: 0.5 - 0.5 * np.sign(u) * np.expm1(-np.abs(u)), lambda u: -np.abs(u) - np.log(2)
)
GUMBEL = Form("Gumbel", lambda u: np.exp(-np.exp(-u - 0.3665)), lambda u: -u - 0.3665 - np.exp(-u - 0.3665))
GUMBEL_MIN = Form("", lambda u: -np.expm1(-np.exp(u - 0.3665)), lambda u: GUMBEL.log_density(-u))
STUDENT = Form(
    "Student's t", lambda u, log_dof: special.stdtr(np.exp(log_dof), u), _student_log_density, ((1.8, 0.7),)
)
JOHNSON = Form(
    "Johnson's SU", lambda *at: special.ndtr(_johnson_score(*at)), _johnson_log_density, ((0, 1), (-0.5, 0.5))
)
OPEN_FORMS = (NORMAL, STUDENT, LAPLACE, GUMBEL, JOHNSON)

# Laws of u > 0 with a median near 1. `width` is the spread of log u.
EXPONENTIAL = Form(
    "exponential", lambda u, width: -np.expm1(-0.7 * u), lambda u, width: np.log(0.7) - 0.7 * u
)
GAMMA = Form(
    "gamma",
    lambda u, width: special.gammainc(width**-2 + 0.3 / width, (width**-2 + 0.3 / width) * u),
    lambda u, width: _gamma_log_density(u, width**-2 + 0.3 / width),
    ((0.0, WEAK),),
)
PARETO = Form(
    "generalised Pareto",
    lambda u, width: -np.expm1(-_pareto_hazard(0.7 * u, np.log(width))),
    lambda u, width: np.log(0.7) - (1 + np.log(width)) * _pareto_hazard(0.7 * u, np.log(width)),
    ((0.0, 1.0),),
)
LOGNORMAL = _of_logarithm("lognormal", NORMAL, 1.0)
WEIBULL = _of_logarithm("Weibull", GUMBEL_MIN, 1.17)
LOG_LOGISTIC = _of_logarithm("log-logistic", LOGISTIC, 1.63)
FRECHET = _of_logarithm("Fréchet", GUMBEL, 1.17)
EDGED_FORMS = (LOGNORMAL, WEIBULL, GAMMA, EXPONENTIAL, PARETO, LOG_LOGISTIC, FRECHET)
LIVES = (WEIBULL, LOGNORMAL)

UNIFORM = Form("uniform", lambda u: u, np.zeros_like)
BETA = Form(
    "beta",
    lambda u, a, b: special.betainc(np.exp(a), np.exp(b), u),
    lambda u, a, b: (
        np.expm1(a) * np.log(u) + np.expm1(b) * np.log(1 - u) - special.betaln(np.exp(a), np.exp(b))
    ),
    ((0.3, 0.3), (0.3, 0.3)),
)
BOXED_FORMS = (UNIFORM, BETA)
RARE_FORMS = (LAPLACE, GUMBEL, JOHNSON, PARETO, LOG_LOGISTIC, FRECHET)


@dataclass(frozen=True)
class Edge:
    """Where a law starts: `gap`·exp(θ) outside the extreme value, or on it when `gap` is 0."""

    extreme: float
    gap: float
    inwards: int  # 1 for a lower edge, -1 for an upper one

    @property
    def priors(self) -> list[tuple[float, float]]:
        return [(0.0, WEAK)] if self.gap else []

    def place(self, theta: Array) -> tuple[Any, Array]:
        """The edge's position, and the parameters after its own."""
        if not self.gap:
            return self.extreme, theta
        return self.extreme - self.inwards * self.gap * np.exp(theta[0]), theta[1:]

    def ends(self, theta: Array) -> tuple[float, float]:
        position = self.place(theta)[0] if self.gap else -self.inwards * np.inf
        return (position, np.inf) if self.inwards > 0 else (-np.inf, position)


class _Family(Reference):
    def __init__(self, form: Form, priors: list[tuple[float, float]]) -> None:
        self.form, self.name, self.rare = form, form.name, form in RARE_FORMS
        self.prior_mean, self.prior_precision = np.reshape([*priors, *form.shapes], (-1, 2)).T


class OpenFamily(_Family):
    """A law on the whole line."""

    def __init__(self, form: Form, centre: float, spread: float) -> None:
        super().__init__(form, [(0.0, WEAK), (0.0, WEAK)])
        self.centre, self.spread, self.skew = centre, spread, int(form is GUMBEL)

    def _standard(self, theta: Array, x: Array) -> Array:
        return ((x - self.centre) / self.spread - theta[0]) * np.exp(-theta[1])

    def cdf(self, theta: Array, x: Array) -> Array:
        return self.form.cdf(self._standard(theta, x), *theta[2:])

    def log_density(self, theta: Array, x: Array) -> Array:
        return self.form.log_density(self._standard(theta, x), *theta[2:]) - theta[1] - np.log(self.spread)

    def landmarks(self, theta: Array) -> Array:
        return self.centre + self.spread * theta[:1]


class EdgedFamily(_Family):
    """A law on one side of an edge."""

    def __init__(self, form: Form, edge: Edge, quartiles: Array) -> None:
        super().__init__(form, [*edge.priors, (0.0, WEAK)])
        self.edge, self.quartiles, self.skew = edge, quartiles[:: edge.inwards], edge.inwards
        self.rare |= form is WEIBULL and edge.gap > 0  # it can pass for a normal law with one tail cut off

    def _standard(self, theta: Array, x: Array) -> tuple[Array, Any, Any]:
        # Scale and width follow the edge, so that moving it alone leaves the quartiles in place.
        position, theta = self.edge.place(theta)
        near, middle, far = (np.abs(quartile - position) for quartile in self.quartiles)
        width = np.log(far / near) / 1.349
        scale = middle * np.exp(theta[0] * width)
        u = np.maximum(self.edge.inwards * (x - position), 0) / scale
        return u, scale, width * np.exp(theta[1]) if self.form.shapes else width

    def cdf(self, theta: Array, x: Array) -> Array:
        u, _, width = self._standard(theta, x)
        passed = self.form.cdf(u, width)
        return passed if self.edge.inwards > 0 else 1 - passed

    def log_density(self, theta: Array, x: Array) -> Array:
        u, scale, width = self._standard(theta, x)
        values = self.form.log_density(u, width) - np.log(scale)
        return np.where((u > 0) & (values < np.inf), values, -np.inf)

    def ends(self, theta: Array) -> tuple[float, float]:
        ends = list(self.edge.ends(theta))
        _, scale, width = self._standard(theta, np.zeros(1))
        if self.form is PARETO and width < 1:  # a negative shape closes the far side too
            reach = -scale / 0.7 / np.log(width)
            ends[self.edge.inwards > 0] = self.edge.place(theta)[0] + self.edge.inwards * reach
        return ends[0], ends[1]


class BoxedFamily(_Family):
    """A law between two edges."""

    def __init__(self, form: Form, low: Edge, high: Edge) -> None:
        super().__init__(form, [*low.priors, *high.priors])
        self.low, self.high = low, high

    def _standard(self, theta: Array, x: Array) -> tuple[Array, Any, Array]:
        low, theta = self.low.place(theta)
        high, shapes = self.high.place(theta)
        return (x - low) / (high - low), high - low, shapes

    def cdf(self, theta: Array, x: Array) -> Array:
        u, _, shapes = self._standard(theta, x)
        return self.form.cdf(np.minimum(np.maximum(u, 0), 1), *shapes)

    def log_density(self, theta: Array, x: Array) -> Array:
        u, width, shapes = self._standard(theta, x)
        return np.where((u > 0) & (u < 1), self.form.log_density(u, *shapes) - np.log(width), -np.inf)

    def masses(self, theta: Array, edges: Array) -> tuple[Array, Array]:
        """The beta law's cdf is slow, so away from the ends its density is integrated by Simpson's rule."""
        if not self.form.shapes or len(edges) < 60:
            return super().masses(theta, edges)
        inner = edges[1:-1]
        reach = np.minimum(inner[:-1] - inner[0], inner[-1] - inner[1:])
        steep = np.flatnonzero(np.r_[True, np.diff(inner) > 0.5 * reach, True])
        points = np.concatenate([inner, (inner[1:] + inner[:-1]) / 2])
        heights = np.exp(self.log_density(self.nudged(theta), points))
        masses = np.zeros((len(theta) + 1, len(edges) - 1))
        masses[:, 1:-1] = (
            np.diff(inner)
            / 6
            * (heights[:, : len(inner) - 1] + heights[:, 1 : len(inner)] + 4 * heights[:, len(inner) :])
        )
        cdf = self.cdf(self.nudged(theta), np.concatenate([edges[steep], edges[steep + 1]]))
        masses[:, steep] = cdf[:, len(steep) :] - cdf[:, : len(steep)]
        return self.differences(masses)

    def ends(self, theta: Array) -> tuple[float, float]:
        return self.low.ends(theta)[0], self.high.ends(self.low.place(theta)[1])[1]


class Cured(Reference):
    """A share that follows a law, and a rest that outlasts the data: past `last`, by about `reach`."""

    rare = True

    def __init__(self, law: Reference, last: float, reach: float, share: float) -> None:
        self.law, self.last, self.reach, self.skew = law, last, reach, law.skew
        self.name = f"{law.name} for a share of the rows, and a rest that lies past the data"
        self.prior_mean = np.r_[special.logit(np.clip(share, 1e-9, 0.9)), law.prior_mean]
        self.prior_precision = np.r_[0.1, law.prior_precision]

    def cdf(self, theta: Array, x: Array) -> Array:
        beyond, share = np.exp(-np.maximum((x - self.last) / self.reach, 0)), special.expit(theta[0])
        return share * self.law.cdf(theta[1:], x) + (1 - share) * (1 - beyond if self.reach > 0 else beyond)

    def log_density(self, theta: Array, x: Array) -> Array:
        past = (x - self.last) / self.reach
        rest = np.where(past > 0, special.log_expit(-theta[0]) - past - np.log(abs(self.reach)), -np.inf)
        return np.logaddexp(special.log_expit(theta[0]) + self.law.log_density(theta[1:], x), rest)
