"""Fit a few kinds of model to several columns. Cheap ones go first, and show which costly ones may pay."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.methods.auto.blending import Candidate
from entropdf.methods.auto.chains import TRIAL_ROWS, ChainFit, chain_orders, fit_chain
from entropdf.methods.auto.constants import Family, JointPlan
from entropdf.methods.auto.margins import Margin
from entropdf.methods.auto.mixtures import MixtureFit, grow_mixtures
from entropdf.methods.auto.refinement import Refinement
from entropdf.methods.auto.rotation import best_frame
from entropdf.models.cell_mixture import warped_mixture
from entropdf.models.compound import Margins, Warped, to_scores
from entropdf.models.law import Law
from entropdf.models.student_mixture import StudentMixture
from entropdf.parallel import side_by_side
from entropdf.training.em import fit_mixture
from entropdf.training.validation import robust_mean
lazy from entropdf.methods.auto.joint_tilt import fit_tilt
lazy from entropdf.methods.auto.link_networks import add_networks

STAGES = 5
CELL_ROWS = 2000
MAX_TILT_ERROR = 0.003


@dataclass(frozen=True)
class _View:
    """The rows under a warp of each column."""

    warps: Margins
    x: Array
    log_slopes: Array  # of each row, less what the warps have learned from these rows
    name: str = ""

    def unwarped(self, candidate: Candidate) -> Candidate:
        """A model of this view, as one of the rows themselves."""
        return replace(
            candidate,
            name=candidate.name + self.name,
            held_out=candidate.held_out + self.log_slopes,
            build=lambda: Warped.around(self.warps, candidate.build()),
        )


class _Mixtures:
    """Mixtures of growing size, in one view."""

    def __init__(self, race: Race, view: _View) -> None:
        self.race, self.view = race, view
        folds = (
            race.plan.folds
            if race.size < 4000 and not race.mostly_cells
            else max((race.plan.folds + 1) // 2, 2)
        )
        self._growth, self.fits = (
            grow_mixtures(view.x, race.weights, folds, race.rng.spawn(1)[0]),
            list[MixtureFit](),
        )
        self._candidates: list[Candidate] = []

    @property
    def best(self) -> MixtureFit:
        prices = np.array([candidate.price() for candidate in self._candidates]) / self.race.size
        return self.fits[int(np.argmax([fit.score for fit in self.fits] - prices))]

    @property
    def score(self) -> float:
        return max(map(self.race.score, self._candidates))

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
            tested, build = (
                fit.held_out + self.view.log_slopes,
                partial(self._build, lambda fit=fit: fit.finished),
            )
            if not self.race.smooth:  # the fit saw a place within each cell, and the law does not
                some, law = self.race.x[:CELL_ROWS], fit.state[0]
                gains = self._build(lambda law=law: law).logpdf(some) - Warped(self.view.warps, law).logpdf(
                    some
                )
                tested += np.r_[gains, np.full(len(tested) - len(gains), gains.mean())]
            self._candidates.append(
                Candidate(name + self.view.name, "mixture", tested, build, count, count, fit.overfit)
            )
            self.race.candidates.append(self._candidates[-1])

    def _build(self, mixture: Callable[..., StudentMixture]) -> Law:
        return warped_mixture(self.view.warps, self.race.columns, mixture())


class Race:
    """The rows must be in random order. Rotations and tilts run only where no column has cells."""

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
        self.columns = tuple(margin.encoding.column for margin in margins)
        self.smooth = not any(self.columns)
        ends = [
            margin.encoding.cell_around(values[:CELL_ROWS])
            for margin, values in zip(margins, x.T, strict=True)
        ]
        self.mostly_cells = np.any([lower < upper for lower, upper in ends], axis=0).mean() > 0.2
        self._gentle = self._view(tuple(margin.warps[0] for margin in margins))
        scores = self._view(tuple(margin.curve for margin in margins), " of the columns' normal scores")
        views = [self._gentle] + [scores] * any(margin.warps[0] is not margin.curve for margin in margins)
        self._mixtures = [_Mixtures(self, view) for view in views]
        is_tilted = bool(self.smooth and self.dim <= plan.tilted and self.size >= 100)
        for mixtures in self._mixtures:
            mixtures.grow(min(8 if is_tilted else 4, plan.parts))
        advance()
        # Networks train outside the interpreter, which is meanwhile free for the other models.
        view, jobs = max(self._mixtures, key=lambda one: one.score).view, [partial(self._compete, advance)]
        _, *tilts = side_by_side(*jobs, *[partial(self._tilt, view, rng.spawn(1)[0])] * is_tilted)
        for tilt in tilts:
            if tilt.normaliser_error < MAX_TILT_ERROR:
                self.enter(view, tilt)
        advance()

    def _compete(self, advance: Callable[[], None]) -> None:
        """Large mixtures go last, as they are costly and the networks may leave them no hope."""
        self._chains = self._fit_chains()
        advance()
        if not self.smooth or (self.plan.networks and self.size >= 100):
            self._add_networks()
        advance()
        parts = min(self.plan.parts, self.plan.cell_parts) if self.mostly_cells else self.plan.parts
        for mixtures in sorted(self._mixtures, key=lambda mixtures: -mixtures.score):
            mixtures.grow(parts)
        advance()

    def _view(self, warps: Margins, name: str = "") -> _View:
        z, log_slopes = to_scores(warps, self.x)
        learned = sum(
            max(one.parameters - 2, 0)
            for one, warp in zip(self.margins, warps, strict=True)
            if warp is one.curve
        )
        return _View(warps, z, log_slopes.sum(1) - learned / self.size, name)

    def enter(self, view: _View, candidate: Candidate) -> Candidate:
        self.candidates.append(view.unwarped(candidate))
        return self.candidates[-1]

    def score(self, candidate: Candidate) -> float:
        """Nats a row ahead of the first candidate, on the rows that were tested."""
        lead = candidate.expected() - self.candidates[0].expected()
        return robust_mean(lead[~np.isnan(lead)], self.weights[~np.isnan(lead)])

    @property
    def best_score(self) -> float:
        return max(map(self.score, self.candidates))

    def refinement(self) -> Refinement:
        """The models that more rows could improve."""
        close = [mixtures for mixtures in self._mixtures if mixtures.score > self.best_score - 0.05]
        mixtures = tuple((one.view.warps, one.view.name, one.best.finished) for one in close)
        chains = tuple(
            (view.warps, fit.on_plain(fit.plain if self.plan.networks else ()))
            for fit, view in self._chains
            if self.plan.networks or not self.smooth
        )
        reach = np.array([self.x.min(0), self.x.max(0)]) + np.ptp(self.x, axis=0) * [[-2], [2]]
        return Refinement(self.columns, mixtures, chains, self.plan.networks, reach)

    def _fit_chains(self) -> list[tuple[ChainFit, _View]]:
        """Gives those that are to get networks: the best one and, of two columns, both orders."""
        plan, weights, rng = self.plan, self.weights, self.rng
        effort = plan.margins if self.dim <= 4 and self.size > 3000 else "fast"
        orders = chain_orders(self.x, self.margins, rng)[: plan.orders if self.dim <= 4 else 1]
        plain, least = self._view((None,) * self.dim), orders[0][1]
        close = [order for order, entropy in orders if entropy < least + plan.close_orders or self.dim == 2]
        fits = [
            (fit_chain(self.x, weights, order, self.margins, plan.groups, effort, rng), plain)
            for order in self._likeliest(close)
        ]
        rotate = self.smooth and self.dim <= plan.rotated and self.size >= 30 * self.dim
        if rotate and (frame := best_frame(self._gentle.x, least, rng)) is not None:
            z, shears = self._gentle.x @ frame.T, self.dim * (self.dim - 1) / 2
            margins = [
                Margin.of_values(values, weights, "fast" if j else effort, rng)
                for j, values in enumerate(z.T)
            ]
            fit = fit_chain(z, weights, list(range(self.dim)), margins, plan.groups, effort, rng)
            fit = replace(
                fit,
                chain=replace(fit.chain, frame=frame),
                held_out=fit.held_out + np.linalg.slogdet(frame)[1] - shears / self.size,
            )
            fits.append((fit, replace(self._gentle, name=" on rotated columns")))
        # Of dependent rows, a mixture's folds show how unsure means and covariances are. A chain pays too.
        doubt = (plan.flattery - 1) * self.dim * (self.dim + 3) / 2 / self.size
        fits = [(replace(fit, held_out=fit.held_out - doubt), view) for fit, view in fits]
        scores = [self.score(self.enter(view, _of_chain(fit, fit))) for fit, view in fits]
        return [
            (fit, view)
            for (fit, view), score in zip(fits, scores, strict=True)
            if score == max(scores) or (self.dim == 2 and view is plain)
        ]

    def _likeliest(self, orders: list[list[int]]) -> list[list[int]]:
        """Where rows are many, a trial on the first ones picks the order. Of two columns both are kept."""
        if len(orders) == 1 or self.dim == 2 or len(self.x) < 3 * TRIAL_ROWS:
            return orders
        x, weights = self.x[:TRIAL_ROWS], self.weights[:TRIAL_ROWS]
        margins = [replace(one, parameters=one.parameters * len(x) / len(self.x)) for one in self.margins]
        fits = [fit_chain(x, weights, order, margins, self.plan.groups, "fast", self.rng) for order in orders]
        return [orders[np.argmax([robust_mean(fit.held_out, weights) for fit in fits])]]

    def _add_networks(self) -> None:
        for index, (plain, view) in enumerate(self._chains):
            if (fit := add_networks(plain, view.x, self.weights, self.plan, self.rng)) is not plain:
                self._chains[index] = fit, view
                self.enter(view, _of_chain(fit, plain))

    def _tilt(self, view: _View, rng: Generator) -> Candidate:
        normal = fit_mixture(view.x, self.weights, 1, rng)
        reference = replace(normal, shapes=1.5 * normal.shapes)
        return fit_tilt(reference, view.x, self.weights, self.plan.rounds, rng)


def _of_chain(fit: ChainFit, regressions: ChainFit) -> Candidate:
    name = "a chain of regressions" + " and networks" * (fit is not regressions)
    family: Family = "chain" if fit is regressions else "networks"
    return Candidate(
        name, family, fit.held_out, lambda: fit.chain, fit.parameters, regressions.parameters, fit.spread
    )
