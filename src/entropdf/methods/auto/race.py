"""Fit a few kinds of model to several columns. Cheap ones go first, and show which costly ones may pay."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.methods.auto.blending import Entrant
from entropdf.methods.auto.chains import ChainFit, Margin, fit_chain, fit_margin
from entropdf.methods.auto.mixtures import MixtureFit, grow_mixtures, mixture_name
from entropdf.methods.auto.ordering import ORDERING_ROWS, best_order
from entropdf.methods.auto.refinement import Refinement
from entropdf.methods.auto.rotation import best_frame
from entropdf.methods.base import Effort
from entropdf.models.compound import Margins, Warped, to_scores
from entropdf.models.law import Law
from entropdf.training.em import fit_mixture
from entropdf.training.validation import robust_mean

STAGES = 5
MAX_TILT_ERROR = 0.003


@dataclass(frozen=True)
class Plan:
    rows: int  # that race, at 10 columns; the others refine the winners
    folds: int  # of the mixtures
    parts: int  # of a mixture, at most
    groups: int  # rounds of additions to each regression
    rotated: int  # columns, at most, for which a rotation is sought
    tilted: int  # columns, at most, for which a tilted normal law is tried
    networks: int  # in each link's average
    rounds: int  # of a network's training, at most
    one_dimensional: Effort


PLANS = {
    "fast": Plan(
        4000, 2, parts=16, groups=4, rotated=2, tilted=0, networks=0, rounds=0, one_dimensional="fast"
    ),
    "normal": Plan(
        30_000, 5, 96, groups=8, rotated=8, tilted=4, networks=2, rounds=160, one_dimensional="normal"
    ),
    "thorough": Plan(
        45_000, 8, 128, 14, rotated=12, tilted=6, networks=5, rounds=500, one_dimensional="normal"
    ),
}


class _View:
    """Mixtures of growing size, of the columns as they are or of their normal scores."""

    def __init__(self, race: "Race", x: Array, margins: Margins, to_rows: Array | float) -> None:
        self.race, self.margins, self.to_rows = race, margins, to_rows
        folds = race.plan.folds if race.size < 4000 else max((race.plan.folds + 1) // 2, 2)
        self._growth, self.fits = grow_mixtures(x, race.weights, folds, race.rng), list[MixtureFit]()

    @property
    def best(self) -> MixtureFit:
        return max(self.fits, key=lambda fit: fit.score - _price(fit.state[0].parameters) / self.race.size)

    @property
    def score(self) -> float:
        return self.race.score(max(self.fits, key=lambda fit: fit.score).held_out + self.to_rows)

    def _promising(self) -> bool:
        if len(self.fits) < 4:
            return True
        scores = np.array([fit.score for fit in self.fits])
        gain = scores[-2:].max() - scores[:-2].max()
        return gain > 1 / self.race.size + 1e-3 and self.score + 2 * gain > self.race.best_score

    def _build(self, fit: MixtureFit) -> Law:
        return Warped.around(self.margins, fit.finish())

    def grow(self, parts: int) -> None:
        while (
            (not self.fits or self.fits[-1].parts < parts)
            and self._promising()
            and (fit := next(self._growth, None))
        ):
            self.fits.append(fit)
            name = mixture_name(fit.state[0], self.margins)
            count = fit.state[0].parameters
            entrant = Entrant(
                name, fit.held_out + self.to_rows, count, partial(self._build, fit), 1 + _price(count)
            )
            self.race.entrants.append(entrant)


def _price(parameters: float) -> float:
    return 4 * np.log(max(parameters, 1))


class Race:
    """The rows must be in random order."""

    def __init__(
        self, x: Array, weights: Array, plan: Plan, rng: Generator, advance: Callable[[], None]
    ) -> None:
        self.x, self.weights, self.plan, self.rng = x, weights, plan, rng
        self.dim, self.size = x.shape[1], weights.sum()
        self.entrants: list[Entrant] = []
        careful = self.dim <= 4 or (self.size > 3000 and self.dim <= 12)
        margins = [
            fit_margin(column, weights, plan.one_dimensional if careful else "fast", rng) for column in x.T
        ]
        curves = tuple(margin.curve for margin in margins)
        scores, log_slopes = to_scores(curves, x)
        # The margins were fitted to the held-out rows too, and that is paid for.
        to_rows = log_slopes.sum(1) - sum(max(margin.parameters - 2, 0) for margin in margins) / self.size
        self._views = [_View(self, x, (), 0.0), _View(self, scores, curves, to_rows)]
        for view in self._views:
            view.grow(min(4, plan.parts))
        advance()
        self._chain = self._chains(margins, scores, log_slopes)
        advance()
        for view in sorted(self._views, key=lambda view: -view.score):
            view.grow(plan.parts)
        advance()
        for stage, planned in ((self._networks, plan.networks > 0), (self._tilt, self.dim <= plan.tilted)):
            if planned and self.size >= 100:
                stage()
            advance()

    def score(self, held_out: Array) -> float:
        """Nats a row ahead of the first entrant, on the rows that were tested."""
        tested = ~np.isnan(held_out)
        return robust_mean((held_out - self.entrants[0].held_out)[tested], self.weights[tested])

    @property
    def best_score(self) -> float:
        return max(self.score(entrant.held_out) for entrant in self.entrants)

    def refinement(self) -> Refinement:
        """The models that more rows could improve."""
        close = [view for view in self._views if view.score > self.best_score - 0.05]
        mixtures = tuple((view.margins, view.best.finish()) for view in close)
        reach = np.array([self.x.min(0), self.x.max(0)]) + np.ptp(self.x, axis=0) * [[-2], [2]]
        return Refinement(mixtures, self._chain.chain if self.plan.networks else None, reach)

    def _chains(self, margins: list[Margin], scores: Array, log_slopes: Array) -> ChainFit:
        some = slice(ORDERING_ROWS)
        effort = self.plan.one_dimensional if self.dim <= 4 and self.size > 3000 else "fast"
        order, cost = best_order(self.x[some], scores[some], log_slopes[some], self.rng)
        frames = [(np.eye(self.dim)[order], [margins[j] for j in order])]
        if self.dim <= self.plan.rotated and self.size >= 30 * self.dim:
            frame = best_frame(self.x, cost, self.rng)
            frames += [] if frame is None else [(frame, [])]
        fits = [
            fit_chain(self.x, self.weights, *frame, self.plan.groups, effort, self.rng) for frame in frames
        ]
        for fit in fits:
            self._enter_chain(fit, "regressions", _price(fit.parameters))
        return max(fits, key=lambda fit: self.score(fit.held_out))

    def _enter_chain(self, fit: ChainFit, kind: str, price: float) -> None:
        name = f"a chain of {kind}" + " on rotated columns" * (fit.chain.order is None)
        self.entrants.append(Entrant(name, fit.held_out, fit.parameters, lambda: fit.chain, price))

    def _networks(self) -> None:
        from entropdf.methods.auto.chain_networks import add_networks

        fit = add_networks(self._chain, self.x, self.weights, self.plan.networks, self.plan.rounds, self.rng)
        if fit is not self._chain:
            self._enter_chain(fit, "regressions and networks", 4 + _price(self._chain.parameters))

    def _tilt(self) -> None:
        from entropdf.methods.auto.tilting import fit_tilt

        normal = fit_mixture(self.x, self.weights, 1, self.rng)
        reference = replace(normal, shapes=1.5 * normal.shapes)
        fit = fit_tilt(reference, self.x, self.weights, self.plan.rounds, self.rng)
        if fit.normaliser_error < MAX_TILT_ERROR:
            name = "a normal law tilted by networks"
            # Averaging its networks gains more than its held-out figure shows, so it pays little.
            self.entrants.append(
                Entrant(name, fit.held_out, fit.parameters, lambda: fit.law, _price(14), fit.normaliser_error)
            )
