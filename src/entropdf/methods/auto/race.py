"""Fit a few kinds of model to several columns. Cheap ones go first, and show which costly ones may pay."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.methods.auto.blending import Candidate
from entropdf.methods.auto.chains import ChainFit, chain_order, fit_chain
from entropdf.methods.auto.joint_constants import BLENDING, JointPlan
from entropdf.methods.auto.margins import Margin
from entropdf.methods.auto.mixtures import MixtureFit, grow_mixtures
from entropdf.methods.auto.refinement import Refinement
from entropdf.methods.auto.rotation import best_frame
from entropdf.models.compound import Margins, Warped, to_scores
from entropdf.models.law import Law
from entropdf.training.em import fit_mixture
from entropdf.training.validation import robust_mean

STAGES = 5
MAX_TILT_ERROR = 0.003


@dataclass(frozen=True)
class _View:
    """The rows under a warp of each column."""

    warps: Margins
    x: Array
    log_slopes: Array  # of each row, less what the warps have learned from these rows
    name: str = ""

    def candidate(
        self,
        name: str,
        held_out: Array,
        parameters: float,
        build: Callable[[], Law],
        price: float,
        error: float = 0.0,
    ) -> Candidate:
        return Candidate(
            name + self.name,
            held_out + self.log_slopes,
            parameters,
            lambda: Warped.around(self.warps, build()),
            price,
            error,
        )


class _Mixtures:
    """Mixtures of growing size, in one view."""

    def __init__(self, race: "Race", view: _View) -> None:
        self.race, self.view = race, view
        folds = race.plan.folds if race.size < 4000 else max((race.plan.folds + 1) // 2, 2)
        self._growth, self.fits = grow_mixtures(view.x, race.weights, folds, race.rng), list[MixtureFit]()

    @property
    def best(self) -> MixtureFit:
        return max(self.fits, key=lambda fit: fit.score - _price(fit.state[0].parameters) / self.race.size)

    @property
    def score(self) -> float:
        return self.race.score(max(self.fits, key=lambda fit: fit.score).held_out + self.view.log_slopes)

    def _promising(self) -> bool:
        if len(self.fits) < 4:
            return True
        scores = np.array([fit.score for fit in self.fits])
        gain = scores[-2:].max() - scores[:-2].max()
        return gain > 1 / self.race.size + 1e-3 and self.score + 2 * gain > self.race.best_score

    def grow(self, parts: int) -> None:
        while (
            (not self.fits or self.fits[-1].parts < parts)
            and self._promising()
            and (fit := next(self._growth, None))
        ):
            self.fits.append(fit)
            name, count = str(fit.state[0]), fit.state[0].parameters
            self.race.candidates.append(
                self.view.candidate(name, fit.held_out, count, fit.finish, 1 + _price(count))
            )


def _price(parameters: float) -> float:
    return BLENDING.parameter_price * np.log(max(parameters, 1))


class Race:
    """The rows must be in random order. Where a column has cells only chains run: their masses are exact."""

    def __init__(
        self,
        x: Array,
        weights: Array,
        margins: list[Margin],
        plan: JointPlan,
        rng: Generator,
        advance: Callable[[], None],
    ) -> None:
        self.x, self.weights, self.margins, self.plan, self.rng = x, weights, margins, plan, rng
        self.dim, self.size = x.shape[1], weights.sum()
        self.candidates: list[Candidate] = []
        self.smooth = not any(margin.encoding.column for margin in margins)
        self._gentle = self._view([margin.warps[0] for margin in margins])
        scores = self._view([margin.curve for margin in margins], " of the columns' normal scores")
        self._mixtures = [_Mixtures(self, view) for view in (self._gentle, scores) if self.smooth]
        for mixtures in self._mixtures:
            mixtures.grow(min(4, plan.parts))
        advance()
        self._chain, self._chain_view = self._chains()
        advance()
        for mixtures in sorted(self._mixtures, key=lambda mixtures: -mixtures.score):
            mixtures.grow(plan.parts)
        advance()
        if not self.smooth or (plan.networks and self.size >= 100):
            self._networks()
        advance()
        if self.smooth and self.dim <= plan.tilted and self.size >= 100:
            self._tilt()
        advance()

    def _view(self, warps: list, name: str = "") -> _View:
        z, log_slopes = to_scores(tuple(warps), self.x)
        learned = sum(
            max(one.parameters - 2, 0)
            for one, warp in zip(self.margins, warps, strict=True)
            if warp is one.curve
        )
        return _View(tuple(warps), z, log_slopes.sum(1) - learned / self.size, name)

    def score(self, held_out: Array) -> float:
        """Nats a row ahead of the first candidate, on the rows that were tested."""
        tested = ~np.isnan(held_out)
        return robust_mean((held_out - self.candidates[0].held_out)[tested], self.weights[tested])

    @property
    def best_score(self) -> float:
        return max(self.score(candidate.held_out) for candidate in self.candidates)

    def refinement(self) -> Refinement:
        """The models that more rows could improve."""
        close = [mixtures for mixtures in self._mixtures if mixtures.score > self.best_score - 0.05]
        mixtures = tuple((one.view.warps, one.view.name, one.best.finish()) for one in close)
        chains = (
            ((self._chain_view.warps, self._chain.chain),) if self.plan.networks or not self.smooth else ()
        )
        reach = np.array([self.x.min(0), self.x.max(0)]) + np.ptp(self.x, axis=0) * [[-2], [2]]
        return Refinement(mixtures, chains, self.plan.networks, reach)

    def _chains(self) -> tuple[ChainFit, _View]:
        plan, weights, rng = self.plan, self.weights, self.rng
        effort = plan.margins if self.dim <= 4 and self.size > 3000 else "fast"
        order, cost = chain_order(self.x, self.margins, rng)
        plain = _View((None,) * self.dim, self.x, np.zeros(len(self.x)))
        fits = [(fit_chain(self.x, weights, order, self.margins, plan.groups, effort, rng), plain)]
        rotate = self.smooth and self.dim <= plan.rotated and self.size >= 30 * self.dim
        if rotate and (frame := best_frame(self._gentle.x, cost, rng)) is not None:
            z = self._gentle.x @ frame.T
            margins = [
                Margin.of_values(values, weights, "fast" if j else effort, rng)
                for j, values in enumerate(z.T)
            ]
            fit = fit_chain(z, weights, list(range(self.dim)), margins, plan.groups, effort, rng)
            fit = ChainFit(
                replace(fit.chain, frame=frame), fit.held_out + np.linalg.slogdet(frame)[1], fit.parameters
            )
            fits.append((fit, replace(self._gentle, name=" on rotated columns")))
        for fit, view in fits:
            self._enter_chain(fit, view, "regressions", _price(fit.parameters))
        return max(fits, key=lambda pair: self.score(pair[0].held_out + pair[1].log_slopes))

    def _enter_chain(self, fit: ChainFit, view: _View, kind: str, price: float) -> None:
        self.candidates.append(
            view.candidate(f"a chain of {kind}", fit.held_out, fit.parameters, lambda: fit.chain, price)
        )

    def _networks(self) -> None:
        from entropdf.methods.auto.link_networks import add_networks

        plain, view = self._chain, self._chain_view
        self._chain = add_networks(plain, view.x, self.weights, self.plan, self.rng)
        if self._chain is not plain:
            self.candidates *= self.smooth  # each link has weighed its networks against its regression
            self._enter_chain(
                self._chain,
                view,
                "regressions and networks",
                BLENDING.network_price + _price(plain.parameters),
            )

    def _tilt(self) -> None:
        from entropdf.methods.auto.joint_tilt import fit_tilt

        view = self._gentle
        normal = fit_mixture(view.x, self.weights, 1, self.rng)
        fit = fit_tilt(
            replace(normal, shapes=1.5 * normal.shapes), view.x, self.weights, self.plan.rounds, self.rng
        )
        if fit.normaliser_error < MAX_TILT_ERROR:
            name, price = "a normal law tilted by networks", BLENDING.tilt_price
            self.candidates.append(
                view.candidate(
                    name, fit.held_out, fit.parameters, lambda: fit.law, price, fit.normaliser_error
                )
            )
