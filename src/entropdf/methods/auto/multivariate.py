"""The default method in several dimensions: race a few kinds of model, and stack them on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from entropdf.arrays import Array, Generator
from entropdf.data.observations import Observations
from entropdf.methods.auto.chains import ChainFit, Margin, fit_chain, fit_margin
from entropdf.methods.auto.mixtures import MixtureFit, grow_mixtures
from entropdf.methods.auto.opening import Opening
from entropdf.methods.auto.ordering import best_order, best_rotation
from entropdf.methods.base import Effort, Fit
from entropdf.models.compound import Margins, Stack, Warped, to_scores
from entropdf.models.law import Law
from entropdf.models.student_mixture import StudentMixture
from entropdf.progress import progress
from entropdf.training.em import fit_mixture
from entropdf.training.validation import robust_mean, stacking_weights

MAX_ROTATED = 8  # columns
MAX_TILTED = 4
LEAST_SHARE = 0.03


@dataclass(frozen=True)
class Plan:
    rows: int  # at most this many, at 10 columns, for the regressions and mixtures
    folds: int  # of the mixtures
    parts: int
    groups: int  # rounds of additions to each regression
    networks: int  # in each average; 0 for none
    rounds: int  # of network training
    one_dimensional: Effort


PLANS = {
    "fast": Plan(rows=5000, folds=2, parts=16, groups=4, networks=0, rounds=0, one_dimensional="fast"),
    "normal": Plan(
        rows=30_000, folds=5, parts=96, groups=8, networks=2, rounds=100, one_dimensional="normal"
    ),
    "thorough": Plan(
        rows=100_000, folds=8, parts=128, groups=14, networks=5, rounds=400, one_dimensional="normal"
    ),
}


@dataclass(frozen=True)
class Entrant:
    name: str
    held_out: Array  # each row's log-density had it been left out; NaN where that is unknown
    parameters: float
    build: Callable[[], Law]
    normaliser_error: float = 0.0


def fit_multivariate(data: Observations, effort: Effort, rng: Generator) -> Fit:
    plan = PLANS[effort]
    # The matrices are small: more threads only wait for each other.
    with (
        threadpool_limits(1, "blas"),
        progress("Fitting", 6) as advance,
        np.errstate(over="ignore", under="ignore"),
    ):
        opening = Opening.of(data, plan.one_dimensional, rng)
        x, strays = opening.rows(data, rng), data.outliers
        if (~strays).sum() <= 2 * data.dim or not x[~strays].std(0).all():
            strays = np.zeros(len(x), bool)
        shuffled = rng.permutation(np.flatnonzero(~strays))
        race = Race(x[shuffled], data.weights[shuffled], plan, rng)
        race.run(advance)
        fit = race.result()
    guard_share, guard = _guard(x, data.weights, strays)
    law = opening.close(Stack.of([1 - guard_share, guard_share], [fit.law, guard]))
    return replace(fit, law=law, parameters=round(fit.parameters + opening.parameters))


def _guard(x: Array, weights: Array, strays: Array) -> tuple[float, StudentMixture]:
    """A wide part around each outlier, and a faint one around everything, so that no row is all but impossible."""
    centre, bulk = np.median(x[~strays], 0), x[~strays]
    shape = np.cov(bulk.T) + 1e-3 * np.diag(bulk.var(0))
    shapes = [shape, *(shape + np.diag((row - centre) ** 2) / 25 for row in x[strays])]
    shares = np.r_[0.01, weights[strays]] / weights.sum()
    dof = np.r_[8.0, np.full(strays.sum(), 30.0)]
    return shares.sum(), StudentMixture(
        shares / shares.sum(), np.vstack([centre, x[strays]]), np.array(shapes), dof
    )


class Race:
    """Cheap models go first, and show which costly ones are worth their time. The rows are shuffled."""

    def __init__(self, x: Array, weights: Array, plan: Plan, rng: Generator) -> None:
        self.all_rows, self.all_weights, self.plan, self.rng = x, weights, plan, rng
        self.dim = x.shape[1]
        rows = int(plan.rows * min(np.sqrt(10 / self.dim), 2))
        self.x, self.weights = x[:rows], weights[:rows]
        self.size = self.weights.sum()
        self.entrants: list[Entrant] = []

    def run(self, advance: Callable[[], None]) -> None:
        effort = self.plan.one_dimensional if self.dim <= 4 or self.size > 3000 else "fast"
        margins = [fit_margin(column, self.weights, effort, self.rng) for column in self.x.T]
        curves = tuple(margin.curve for margin in margins)
        scores, log_slopes = to_scores(curves, self.x)
        advance()
        # The margins were fitted to the held-out rows too, and that is paid for.
        to_rows = log_slopes.sum(1) - sum(max(margin.parameters - 2, 0) for margin in margins) / self.size
        views = [self._mixtures(self.x, (), 0.0), self._mixtures(scores, curves, to_rows)]
        for view in views:
            view(4)
        advance()
        chain = self._chain(margins, scores, log_slopes)
        advance()
        for view in sorted(views, key=lambda view: -view(0)):
            view(self.plan.parts)
        advance()
        if self.plan.networks and self.size >= 100:
            self._networks(chain)
            advance()
            self._tilt()

    def _score(self, held_out: Array) -> float:
        """Nats a row ahead of the first entrant, on the rows that were tested."""
        tested = ~np.isnan(held_out)
        return robust_mean((held_out - self.entrants[0].held_out)[tested], self.weights[tested])

    def _lead(self, held_out: Array) -> float:
        return self._score(held_out) - max(self._score(entrant.held_out) for entrant in self.entrants)

    def _mixtures(self, x: Array, margins: Margins, to_rows: Array | float) -> Callable[[int], float]:
        """A function that grows the mixtures up to some size, and says how well they do."""
        folds = self.plan.folds if self.size < 4000 else (self.plan.folds + 1) // 2 + (self.plan.folds < 3)
        growth, fits = grow_mixtures(x, self.weights, folds, self.rng), list[MixtureFit]()

        def worth_growing() -> bool:
            if len(fits) < 4:
                return True
            scores = np.array([fit.score for fit in fits])
            gain = scores[-2:].max() - scores[:-2].max()
            return gain > 1 / self.size + 1e-3 and self._lead(fits[-1].held_out + to_rows) > -2 * gain

        def grow(parts: int) -> float:
            while (not fits or fits[-1].parts < parts) and worth_growing() and (fit := next(growth, None)):
                fits.append(fit)
                law = "normal" if fit.state.dof > 100 else "Student's t"
                name = (
                    f"a mixture of {fit.parts} {law} laws" if fit.parts > 1 else f"a multivariate {law} law"
                )
                self.entrants.append(
                    Entrant(
                        name + " of the columns' normal scores" * bool(margins),
                        fit.held_out + to_rows,
                        fit.parts * (self.dim + 1) * (self.dim + 2) / 2,
                        lambda fit=fit: Warped.around(margins, fit.finish()),  # type: ignore[misc]
                    )
                )
            return self._score(fits[-1].held_out + to_rows)

        return grow

    def _chain(self, margins: list[Margin], scores: Array, log_slopes: Array) -> ChainFit:
        some, rng = slice(2000), self.rng
        effort = self.plan.one_dimensional if self.dim <= 4 and self.size > 3000 else "fast"
        order, cost = best_order(self.x[some], scores[some], log_slopes[some], rng)
        frames = [(np.eye(self.dim)[order], [margins[j] for j in order])]
        if self.dim <= (MAX_ROTATED if self.plan.networks else 2) and self.size >= 30 * self.dim:
            frame = best_rotation(self.x)
            z = self.x[some] @ frame.T
            order, rotated_cost = best_order(z, z, np.zeros_like(z), rng)
            if rotated_cost - np.linalg.slogdet(frame)[1] < cost:
                frames.append((frame[order], []))
        fits = [fit_chain(self.x, self.weights, *frame, self.plan.groups, effort, rng) for frame in frames]
        for fit in fits:
            self._enter_chain(fit, "regressions")
        return max(fits, key=lambda fit: self._score(fit.held_out))

    def _enter_chain(self, fit: ChainFit, kind: str) -> None:
        name = f"a chain of {kind}" + " on rotated columns" * (fit.chain.order is None)
        self.entrants.append(Entrant(name, fit.held_out[: len(self.x)], fit.parameters, lambda: fit.chain))

    def _networks(self, chain: ChainFit) -> None:
        from entropdf.methods.auto.chain_networks import add_networks

        rest = self.all_rows[len(self.x) :]
        padded = replace(chain, held_out=np.r_[chain.held_out, np.zeros(len(rest))])
        fit = add_networks(
            padded, self.all_rows, self.all_weights, self.plan.networks, self.plan.rounds, self.rng
        )
        if fit is not padded:
            self._enter_chain(fit, "regressions and networks")

    def _tilt(self) -> None:
        if self.dim > MAX_TILTED:
            return
        from entropdf.methods.auto.tilting import fit_tilt

        reference = fit_mixture(self.x, self.weights, 1, self.rng)
        fit = fit_tilt(
            replace(reference, shapes=1.5 * reference.shapes),
            self.x,
            self.weights,
            5,
            self.plan.rounds,
            self.rng,
        )
        if fit.normaliser_error < 0.003:
            name = "a normal law tilted by networks"
            self.entrants.append(
                Entrant(name, fit.held_out, fit.parameters, lambda: fit.law, fit.normaliser_error)
            )

    def result(self) -> Fit:
        entrants = self.entrants
        while True:
            held_out = np.array([entrant.held_out for entrant in entrants])
            tested = ~np.isnan(held_out).any(0)
            shares = stacking_weights(held_out[:, tested], self.weights[tested])
            if shares.min() >= LEAST_SHARE:
                break
            entrants = [
                entrant
                for entrant, share in zip(entrants, shares, strict=True)
                if share > max(shares.min(), LEAST_SHARE / 3)
            ]
        entrants, shares = [entrants[index] for index in np.argsort(-shares)], -np.sort(-shares)
        summary = entrants[0].name
        if len(entrants) > 1:
            summary = "a blend of " + ", ".join(
                f"{entrant.name} ({share:.0%})" for entrant, share in zip(entrants, shares, strict=True)
            )
        law = Stack.of(shares, [entrant.build() for entrant in entrants])
        error = float(shares @ [entrant.normaliser_error for entrant in entrants])
        return Fit(law, summary, round(sum(entrant.parameters for entrant in entrants)), error)
