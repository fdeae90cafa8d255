"""The regressions that an engineer would try by hand, weighed by their evidence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from entropdf.arrays import Array, softmax
from entropdf.data.column import Column
from entropdf.methods.auto.margins import Margin, unbounding
from entropdf.models.additive import Additive, Inputs
from entropdf.models.covariates import FORMS, Covariates
from entropdf.models.curve import Curve
from entropdf.models.link import Link
from entropdf.models.stage import Rival
from entropdf.models.tabulate import tabulate
from entropdf.text import listed
from entropdf.training.location_scale import (
    LARGEST,
    LOGISTIC,
    NORMAL,
    SMALLEST,
    STUDENT,
    Estimate,
    Problem,
    Residual,
    Responses,
    ridge_start,
)

SEARCH_ROWS = 2000
HOPELESS, KEPT = 7.0, 5  # nats behind the best, and how many are varied further
# Of a response and a residual law, to be part of the fit. A long upper tail needs more, as it sets the mean.
LEAST_WEIGHT = 0.06, 0.4
CLOSE = 0.15  # nats a row
OWN_SCORES_ROWS = 100
BASE_ROWS = 15  # for each parameter of the regression that networks build on
BASE_LEAD = 0.02  # nats a row that another residual law must gain over the normal one, for that
SMOOTH_LEAD = 0.3  # nats a row that a column's own scores must gain, for networks to work on them
# Priors are normal, with these spreads, on standardised terms and responses.
INTERCEPT, SLOPES, TIGHT, LOG_SCALE, SCALE_SLOPES = 5.0, 2.0, 0.15, 3.0, 0.3
# Each option's price in nats.
BENDS = {("square", 0.15): 0.7, ("square", 0.7): 1.5, ("wave", 0.4): 2.0, ("wave", 2.0): 2.0}
RESIDUALS = {NORMAL: 0.0, SMALLEST: 0.5, LARGEST: 1.0, LOGISTIC: 1.0, STUDENT: 1.5}
VARYING_SCALE = 1.0
EXCESS = 3.0  # times a bend's spread: how far the slope past the data may differ
_NO_INPUTS = Inputs(np.empty(0), np.empty(0), np.empty(0))


@dataclass(frozen=True, eq=False)
class Response:
    """The column under a warp, and then standardised."""

    name: str
    warp: Curve | None
    price: float = 0.0
    log_scale: float = LOG_SCALE  # the spread of its prior
    is_straight: bool = False  # far from its bounds
    centre: float = 0.0
    spread: float = 1.0

    @property
    def residuals(self) -> list[Residual]:
        """A logarithm would turn Student's tail into one that has no mean."""
        return [residual for residual in RESIDUALS if self.is_straight or residual is not STUDENT]

    def _warped(self, z: Array) -> Array:
        low, high = self.warp.support if self.warp else (-np.inf, np.inf)
        inside = (z > low) & (z < high)
        y = self.warp.normal_scores(np.where(inside, z, 0))[0] if self.warp else z
        return np.where(inside, (y - self.centre) / self.spread, np.where(z <= low, -np.inf, np.inf))

    def of(self, rows: Responses) -> Responses:
        windows = None if rows.windows is None else self._warped(rows.windows)
        return Responses(self._warped(rows.lower), self._warped(rows.upper), rows.weights, windows)

    def log_slope(self, rows: Responses) -> float:
        exact = rows.lower == rows.upper
        slopes = self.warp.normal_scores(rows.lower[exact])[1] if self.warp else 0.0
        return float(np.sum(rows.weights[exact] * (slopes - np.log(self.spread))))


@dataclass(frozen=True)
class Form:
    response: Response
    forms: tuple[str, ...] | None  # of each column; None where none has an effect
    tightness: float = 1.0
    bend: tuple[str, float] = ("", 0.0)
    varying_scale: bool = False
    residual: Residual = NORMAL

    @property
    def price(self) -> float:
        prices = self.response.price, BENDS.get(self.bend, 0), RESIDUALS[self.residual]
        return sum(prices) + VARYING_SCALE * self.varying_scale

    def spreads(self, covariates: Covariates) -> tuple[Array, Array]:
        """Of the priors of all terms, in the location and in the log-scale. An unused term has 0."""
        kinds = np.array([kind for kind, _, _ in covariates.layout])
        forms = self.forms or ()
        own = np.array([bool(forms) and form in ("", forms[j]) for _, form, j in covariates.layout])
        straight, (bend, size) = own & np.isin(kinds, ("plain", "line")), self.bend
        crowding = np.sqrt(max(len(covariates.parts) / 3, 1))
        location = straight * np.where(kinds == "plain", 0.5, 1) * SLOPES * self.tightness / crowding
        location += own * size * ((kinds == bend) + EXCESS * (kinds == "excess")) / crowding
        location += own * (kinds == "square") * (bend == "wave") * size / 4 / crowding
        scale = (straight * SCALE_SLOPES + own * (kinds == "wave") * (bend == "wave") / 2) / crowding
        return np.r_[INTERCEPT, location[1:]], np.r_[self.response.log_scale, scale[1:] * self.varying_scale]

    def describe(self, covariates: Covariates) -> str:
        if not self.forms:
            return f"{self.response.name} follows one {self.residual.name} law, whatever is given"
        names = [
            f"log({part.column.name})" if form == "log" and len(part.scales) > 1 else part.column.name
            for part, form in zip(covariates.parts, self.forms, strict=True)
        ]
        shape = {"": "linear", "square": "quadratic", "wave": "smooth"}[self.bend[0]]
        scale = " whose scale varies too" * self.varying_scale
        return (
            f"{self.response.name} is {shape} in {listed(names)}, with a {self.residual.name} residual{scale}"
        )


@dataclass(frozen=True)
class Regression:
    form: Form
    used: tuple[Array, Array]  # flags of the terms of the location, and of the log-scale
    theta: Array
    root: Array
    precision: Array
    freedom: float
    merit: float
    size: float

    @classmethod
    def of(
        cls, form: Form, used: tuple[Array, Array], best: Estimate, merit: float, size: float
    ) -> Regression:
        return cls(form, used, best.theta, best.root, best.precision, best.freedom, merit, size)

    @property
    def coefficients(self) -> Array:
        """`(2, terms)`: of the location and of the log-scale, for the response as its warp leaves it."""
        full, response = np.zeros(np.shape(self.used)), self.form.response
        full[np.array(self.used)] = self.theta
        full[0] *= response.spread
        full[:, 0] += response.centre, np.log(response.spread)
        return full

    def link(self, margin: Margin, coefficients: Array | None = None) -> Link:
        location, log_scale = self.coefficients if coefficients is None else coefficients
        terms = Additive(_NO_INPUTS, 0.0, location), Additive(_NO_INPUTS, 0.0, log_scale)
        encoding = replace(margin.encoding, margin=margin.curve)
        return Link(self.form.response.warp, *terms, self.form.residual.curve, None, encoding)

    def rival(self, weight: float, margin: Margin) -> Rival:
        units = np.repeat([self.form.response.spread, 1], np.sum(self.used, 1))
        return Rival(weight, self.link(margin), *self.used, self.root * units[:, None])

    def learned(self, terms: Array, rows: Responses) -> Regression:
        """After further rows, for which its posterior is the prior."""
        responses, (location, scale) = self.form.response.of(rows), self.used
        problem = Problem(
            responses, self.form.residual, terms[location], terms[scale], self.theta, self.precision
        )
        best = problem.solve(self.theta)
        merit = self.merit + best.log_evidence + self.form.response.log_slope(rows)
        return replace(
            Regression.of(self.form, self.used, best, merit, self.size + rows.weights.sum()),
            freedom=self.freedom,
        )


def _root(column: Column, largest: float) -> Curve:
    """Scores that follow the square root of a count, on which a Poisson law has one spread at any mean."""
    low, width = column.support[0], 2 * np.sqrt(largest * column.scale) + 2

    def log_density(z: Array) -> Array:
        k = (z - low) * column.scale
        y, log_slopes = np.where(k < 1, 2 + np.log(k), 2 * np.sqrt(k)), -np.log(k) * np.where(k < 1, 1, 0.5)
        return log_slopes - 0.5 * (y / width) ** 2

    return tabulate(log_density, low + np.geomspace(0.1, width**2, 30) / column.scale, column.support)[0]


def _responses(column: Column, margin: Margin, rows: Responses) -> Iterator[Response]:
    values, (low, high) = rows.located, column.support
    values = values[(values > low) & (values < high)]
    bounds, options = np.isfinite([low, high]), []
    if not column.atoms and not column.periodic and len(np.unique(values)) > 1 + column.has_cells:
        options.append(
            Response(column.name, unbounding(values, (low, high)) if bounds.any() else None, is_straight=True)
        )
        if bounds.sum() == 1:
            edge = column.low if bounds[0] else column.high
            name = f"log({column.name})" if edge == 0 and bounds[0] else f"log|{column.name} - {edge:g}|"
            options.append(Response(name, unbounding(values, (low, high), logarithmic=True)))
    if column.kind == "count" and np.isinf(high):
        options.append(Response(f"the root of {column.name}", _root(column, rows.located.max())))
    for response in options:
        y = response.of(rows).located
        yield replace(response, centre=y.mean(), spread=y.std() or 1.0)
    if not options or rows.weights.sum() > OWN_SCORES_ROWS:
        own = Response(f"the normal score of {column.name}", margin.curve, 3 + 2 * margin.parameters)
        yield (
            own if len(np.unique(rows.located)) > 2 else replace(own, log_scale=0.02)
        )  # two values show no scale


class Search:
    """A few of each step's best forms are varied further. The rows must be in random order."""

    def __init__(
        self, column: Column, margin: Margin, covariates: Covariates, terms: Array, rows: Responses
    ) -> None:
        self.covariates, self.found = covariates, dict[Form, Regression]()
        self.terms, self.rows = terms[:, :SEARCH_ROWS], rows.rows(slice(SEARCH_ROWS))
        responses = list(_responses(column, margin, rows))
        self._warped = {one: (one.of(self.rows), one.log_slope(self.rows)) for one in responses}
        self._try(Form(one, *option) for one in responses for option in self._straight_forms())
        straight = plausible(self.found.values(), np.inf)
        self.base = _base(
            [fit for fit in straight if fit.freedom < max(fit.size / BASE_ROWS, 3.5)] or straight, margin
        )
        bends = [bend for bend in BENDS if any(kind == bend[0] for kind, _, _ in covariates.layout)]
        self._try(replace(form, bend=bend) for form in self._leading() for bend in bends if form.forms)
        self._try(replace(form, varying_scale=True) for form in self._leading() if form.forms)
        self._try(
            replace(form, residual=residual)
            for form in self._leading()
            for residual in form.response.residuals
        )
        self._try(
            bases := [
                replace(self.base.form, residual=residual)
                for residual in self.base.form.response.residuals
                if residual not in (LOGISTIC, LARGEST)
            ]
        )
        best = max((self.found[form] for form in bases), key=lambda fit: fit.merit)
        self.base = best if best.merit > self.base.merit + BASE_LEAD * best.size else self.base
        self.fits = plausible(self.found.values())

    def _straight_forms(self) -> Iterator[tuple[tuple[str, ...] | None, float]]:
        yield None, 1.0
        choices = [FORMS[: max(len(part.scales), 1)] for part in self.covariates.parts]
        every = [tuple(choice[side] for choice in choices) for side in (0, -1)]
        many = sum(kind in ("plain", "line") for kind, form, _ in self.covariates.layout if form != "log") > 4
        for forms in product(*choices) if sum(len(choice) > 1 for choice in choices) <= 2 else every:
            yield from ((forms, tightness) for tightness in (1.0, TIGHT)[: 1 + many])

    def _leading(self) -> list[Form]:
        """With the best of each response that is close, which a bend or another residual law may lift."""
        close = plausible(
            (fit for fit in self.found.values() if fit.form.forms), HOPELESS + CLOSE * self.base.size
        )
        each = {fit.form.response: fit for fit in reversed(close)}
        return [fit.form for fit in (*plausible(self.found.values())[:KEPT], *each.values())]

    def _try(self, forms: Iterable[Form]) -> None:
        for form in list(forms):
            if form not in self.found:
                self.found[form] = self._fitted(form)

    def _fitted(self, form: Form) -> Regression:
        (rows, log_slope), spreads = self._warped[form.response], form.spreads(self.covariates)
        used = spreads[0] > 0, spreads[1] > 0
        precisions, location = np.concatenate(spreads)[np.concatenate(used)] ** -2.0, self.terms[used[0]]
        coefficients, log_scale, spent = ridge_start(rows, location, precisions[: len(location)])
        events = rows.weights[np.isfinite(rows.upper - rows.lower)].sum()
        problem = Problem(
            rows,
            form.residual,
            location,
            self.terms[used[1]],
            0 * precisions,
            np.diag(precisions),
            min(spent, 0.9 * events),
        )
        best = problem.solve(np.r_[coefficients, log_scale, np.zeros(used[1].sum() - 1)])
        return Regression.of(form, used, best, best.log_evidence + log_slope - form.price, rows.weights.sum())


def plausible(fits: Iterable[Regression], behind: float = HOPELESS) -> list[Regression]:
    """The best first."""
    ranked = sorted(fits, key=lambda fit: -fit.merit)
    return [fit for fit in ranked if fit.merit >= ranked[0].merit - behind]


def _base(ranked: list[Regression], margin: Margin) -> Regression:
    """The wiggles of a column's own scores are detail that networks would have to undo."""
    smooth = next((fit for fit in ranked if fit.form.response.warp is not margin.curve), ranked[0])
    return smooth if smooth.merit > ranked[0].merit - SMOOTH_LEAD * smooth.size else ranked[0]


def averaged(fits: Sequence[Regression], margin: Margin) -> tuple[Array, tuple[Link, ...]]:
    """Weights and links. Forms that share a response and a residual law have their coefficients averaged."""
    groups: dict[tuple[Response, Residual], list[tuple[float, Regression]]] = {}
    for weight, fit in zip(softmax(np.array([fit.merit for fit in fits])), fits, strict=True):
        groups.setdefault((fit.form.response, fit.form.residual), []).append((weight, fit))
    weights, links = [], list[Link]()
    for group in groups.values():
        shares, own = np.array([weight for weight, _ in group]), [fit for _, fit in group]
        if shares.sum() > LEAST_WEIGHT[own[0].form.residual not in (NORMAL, SMALLEST)] or not links:
            coefficients = np.average([fit.coefficients for fit in own], 0, shares)
            # A new row also misses by the error of the coefficients.
            coefficients[1, 0] += np.log1p((own[0].freedom - 1) / own[0].size) / 2
            weights.append(shares.sum())
            links.append(own[0].link(margin, coefficients))
    return np.divide(weights, sum(weights)), tuple(links)
