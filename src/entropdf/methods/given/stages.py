"""Fit one column given others: regressions, and networks where held-out rows show that they gain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, Generator, softmax
from entropdf.data.column import Column
from entropdf.data.observations import Observations
from entropdf.methods.auto.margins import Margin
from entropdf.methods.base import Effort
from entropdf.methods.given.regressions import SEARCH_ROWS, Regression, Search, averaged, plausible
from entropdf.models.additive import Additive, Inputs
from entropdf.models.covariates import FEW, Covariates, GivenContext
from entropdf.models.link import Link
from entropdf.models.stage import Rival, Stage
from entropdf.training.location_scale import Responses
lazy from entropdf.methods.given import networks

FINE = 1e-3  # half a rounding step, in interquartile ranges: a finer one is ignored
NETWORK_ROWS = 120, 40  # the fewest: where regressions can bend along every column, and elsewhere
RAMPS, MOST_RAMPS, MANY_ROWS = (10, 20), 400, 3000  # for a column with few and with many rows, and in all
PRICE = 1.5  # nats for each network, whose stopping point flatters it


def responses_of(data: Observations, j: int) -> Responses:
    """A value on a bound, where no warp reaches, is read as lying just inside."""
    column, (lower, upper) = data.columns[j], (ends[:, j] for ends in data.intervals())
    (low, high), values = column.support, data.lower[:, j]
    fine = data.exact[:, j] & (data.blur[:, j] < FINE) & ~column.at_atom(column.to_user(values))
    lower, upper = (
        np.where(fine, values, lower).clip(low, high),
        np.where(fine, values, upper).clip(low, high),
    )
    inner = values[(values > low) & (values < high)]
    if len(inner):
        lower, upper = (
            np.where(lower >= high, inner.max() / 2 + high / 2, lower),
            np.where(upper <= low, inner.min() / 2 + low / 2, upper),
        )
    windows = None if data.windows is None or np.isinf(data.windows[..., j]).all() else data.windows[..., j].T
    return Responses(lower, upper, data.weights, windows)


@dataclass(frozen=True)
class StageFit:
    """A stage, with all that it takes to learn from more rows."""

    target: int
    parents: tuple[int, ...]
    covariates: Covariates
    margin: Margin
    regressions: Sequence[Regression]  # with networks, the one that they build on
    networks: Link | None = None

    @property
    def stage(self) -> Stage:
        merits, place = (
            np.array([fit.merit for fit in self.regressions]),
            (self.target, self.parents, self.covariates),
        )
        if self.networks or not self.regressions:
            link = self.networks or _own_law(self.margin, self.covariates)
            return Stage(*place, np.ones(1), (link,), (self._rival_of(link),))
        rivals = tuple(
            fit.rival(w, self.margin) for w, fit in zip(softmax(merits), self.regressions, strict=True)
        )
        return Stage(*place, *averaged(self.regressions, self.margin), rivals)

    def _rival_of(self, link: Link) -> Rival:
        """Past the data, the trend may be off by as much as the regression misses within them."""
        excess = np.array([kind == "excess" for kind, _, _ in self.covariates.layout]) & bool(
            self.regressions
        )
        root = np.exp(link.log_scale.slopes[0]) * np.eye(excess.sum())
        return Rival(1.0, link, excess, np.zeros_like(excess), root)

    @property
    def parameters(self) -> float:
        own = self.regressions[0].freedom if self.regressions else self.margin.parameters
        return own + (self.networks.head.parameters if self.networks and self.networks.head else 0)

    def describe(self, name: str) -> str:
        head = self.networks and self.networks.head
        if not self.regressions:
            return f"the shares of {name} " + (
                f"come from {head.members} networks" if head else "are constant"
            )
        form = self.regressions[0].form
        if head:
            return f"{head.members} networks give {form.response.name} its law, around a regression"
        weight = softmax(np.array([fit.merit for fit in self.regressions]))[0]
        others = f" ({weight:.0%} of the evidence, among {len(self.regressions)} forms)" * int(weight < 0.9)
        return form.describe(self.covariates) + others

    def learned(self, x: Array, rows: Responses, stretch: tuple[float, float], rng: Generator) -> StageFit:
        context = GivenContext(self.covariates, x[:, self.parents])
        if self.networks:
            return replace(
                self, networks=networks.trained_further(self.networks, context, rows, stretch, rng)
            )
        return self._regressed(context.standard, rows)

    def _regressed(self, terms: Array, rows: Responses) -> StageFit:
        return replace(
            self,
            regressions=self.regressions and plausible(fit.learned(terms, rows) for fit in self.regressions),
        )


def _own_law(margin: Margin, covariates: Covariates) -> Link:
    nothing = Additive(Inputs(*np.empty((3, 0))), 0.0, np.zeros(len(covariates.layout)))
    return Link(None, nothing, nothing, margin.curve, None, margin.encoding)


def _is_too_wide(x: Array) -> bool:
    """Whether a network could learn each row by heart."""
    return len(x) < 12 or len(np.unique(np.nan_to_num(x[:1000]), axis=0)) < x.shape[1]


def fit_stage(
    columns: Sequence[Column],
    target: int,
    parents: tuple[int, ...],
    margin: Margin,
    x: Array,
    rows: Responses,
    effort: Effort,
    rng: Generator,
) -> StageFit:
    """`x` holds the rows' values of all columns, in random order."""
    size = rows.weights.sum()
    ramps = min(RAMPS[int(size > MANY_ROWS)], MOST_RAMPS // len(parents))
    covariates = Covariates.of([columns[j] for j in parents], x[:, parents], ramps)
    context, fit = GivenContext(covariates, x[:, parents]), StageFit(target, parents, covariates, margin, [])
    base, bases = _own_law(margin, covariates), []
    if not margin.encoding.is_unordered:
        search = Search(columns[target], margin, covariates, context.standard, rows)
        fit, base, bases = replace(fit, regressions=search.fits), search.base.link(margin), [search.base]
        if len(x) > SEARCH_ROWS:
            fit = fit._regressed(context.standard[:, SEARCH_ROWS:], rows.rows(slice(SEARCH_ROWS, None)))
    is_rigid = not bases or len(parents) > FEW
    if size < NETWORK_ROWS[is_rigid] or _is_too_wide(x) or len(covariates.layout) == 1:
        return fit
    trial = networks.try_networks(base, context, rows, effort, rng)
    some = rows.rows(trial.tested)
    lead = trial.held_out - networks.log_likelihoods(fit.stage.at(x[trial.tested]), some)
    lead += (fit.parameters - (bases[0].freedom if bases else fit.parameters)) / size
    members = trial.link.head.members if trial.link.head else 0
    if lead.clip(-10, 10) @ some.weights < PRICE * members * (1 if bases else 0.5):
        return fit
    return replace(fit, regressions=bases, networks=trial.link)
