"""The weights that turn a joint fit into the other laws that its data would allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator
from entropdf.assess.local_tilts import LocalTilts, local_tilts
from entropdf.assess.plausible import plausible_curves
from entropdf.data.column import Column
from entropdf.density.density import Density
from entropdf.density.evidence import Evidence
from entropdf.models.curve import Curve

DRAWS = 2**14
RATIOS = -30.0, 8.0  # the limits of the logarithm of a plausible curve over the column's own
CONDITIONAL = 1.35  # a slice also has the fit's bias from smoothing, which a box averages away
_SCORES = np.linspace(-6, 6, 121)


@dataclass(frozen=True)
class Alone:
    """What one column's own data leave open."""

    column: Column
    own: Curve
    curves: list[Curve]
    ratios: Array  # (scores, curves): their logarithms over the own curve, where the local tilts are blind
    seen: Array  # at each score, the share of the values that are known

    @classmethod
    def of(cls, column: Column, evidence: Evidence, draws: Array, count: int, rng: Generator) -> Alone:
        own, cells = evidence.curve, evidence.cells
        assert own
        curves, x = plausible_curves(column, own, evidence, count, rng), own.from_scores(_SCORES)
        x = column.snapped(x)
        ratios = np.array([curve.log_density(x) for curve in curves]) - own.log_density(x)
        ratios, seen = np.nan_to_num(ratios).clip(*RATIOS).T, np.ones(len(x))
        ratios -= np.minimum(_surplus(own, draws)[:, None], ratios.clip(0))
        if evidence.censored or len(cells.windows[2]):
            seen = np.interp(own.cdf(x), *evidence.known_shares())
        else:
            inner = -special.ndtri(min(2 / np.sqrt(cells.size), 0.2))
            ratios *= np.clip(2 * (np.abs(_SCORES) - inner), 0, 1)[:, None] * (column.kind != "category")
        return cls(column, own, curves, ratios, seen)

    def scores(self, x: Array) -> Array:
        middles = self.own.off_bounds(self.column.snapped(x))
        return self.own.normal_scores(middles)[0].clip(-1e3, 1e3)

    def following(self, shifts: Array) -> Alone:
        """With the curves in the order of these shifts, so that tied columns move together."""
        levels = self.own.from_scores(np.linspace(-2, 2, 9))
        order = np.argsort([-curve.cdf(levels).sum() for curve in self.curves])[shifts.argsort().argsort()]
        return replace(self, curves=[self.curves[k] for k in order], ratios=self.ratios[:, order])


def _surplus(own: Curve, draws: Array) -> Array:
    """At each score, the logarithm of how much heavier the joint fit's tail is than this curve's."""
    below = np.sort(own.normal_scores(own.off_bounds(draws))[0]).searchsorted(_SCORES)
    beyond = np.where(_SCORES > 0, len(draws) - below, below)
    logs = np.log(np.maximum(beyond - 1, 1e-9) / len(draws) / special.ndtr(-np.abs(_SCORES))).clip(0)
    middle = len(logs) // 2
    return np.r_[np.maximum.accumulate(logs[middle::-1])[:0:-1], np.maximum.accumulate(logs[middle:])]


@dataclass(frozen=True)
class Reweighting:
    """Of the free columns. The tilts see the given ones too, after them."""

    free: tuple[Alone, ...]
    tilts: list[LocalTilts]
    given: tuple[tuple[Alone, float], ...] = ()

    @classmethod
    def of(cls, density: Density, count: int, rng: Generator) -> Reweighting:
        evidence = [density._evidence(j) for j in range(density.dim)]
        columns = zip(density.columns, evidence, density._draws.T, strict=True)
        free = [Alone.of(*column, count, rng) for column in columns]
        scores = np.column_stack(
            [one.scores(x) for one, x in zip(free, density._draws[:DRAWS].T, strict=True)]
        )
        sizes = np.sort([one.cells.size for one in evidence])
        # The cells of a pair are known together less often than either is.
        rows = np.full(count, min(density.report.effective_rows, sizes[0] * sizes[1] / sizes[-1]))
        if (freedom := min(one.freedom for one in evidence)) < np.inf:
            rows *= rng.chisquare(freedom, count) / freedom
        categories = [j for j, kind in enumerate(density.kinds) if kind == "category"]
        tilts = local_tilts(scores.clip(-6, 6), categories, rows, rng)
        for j, one in enumerate(free):
            some = scores[:512, [j]]
            shifts = (some[:, 0] - some.mean()) @ sum(tilt.marginal([j])(some, slice(None)) for tilt in tilts)
            free[j] = one.following(shifts)
        return cls(tuple(free), tilts)

    def derived(
        self, kept: Sequence[int], fixed: Sequence[int] = (), values: Sequence[float] = ()
    ) -> Reweighting:
        """Of the kept columns, given values of the fixed ones."""
        columns = [*kept, *fixed, *range(len(self.free), len(self.free) + len(self.given))]
        given = *((self.free[j], value) for j, value in zip(fixed, values, strict=True)), *self.given
        return Reweighting(
            tuple(self.free[j] for j in kept), [t.marginal(columns) for t in self.tilts], given
        )

    def __call__(self, x: Array, which: slice = slice(None)) -> Array:
        """The logarithms of the weights, `(n, laws)`, up to a constant for each law."""
        columns = [*zip(self.free, x.T, strict=True), *((one, np.full(len(x), z)) for one, z in self.given)]
        scores = np.column_stack([one.scores(values) for one, values in columns])
        seen = np.min(
            [np.interp(z, _SCORES, one.seen) for (one, _), z in zip(columns, scores.T, strict=True)], 0
        )
        total = np.sum([tilt(scores, which) for tilt in self.tilts], axis=0) / np.sqrt(seen)[:, None]
        total *= (
            CONDITIONAL
            if any(not one.column.at_atom(one.column.to_user(np.array(z))) for one, z in self.given)
            else 1
        )
        for one, z in zip(self.free, scores.T, strict=False):
            place = np.interp(z, _SCORES, np.arange(len(_SCORES)))
            below = np.minimum(place.astype(int), len(_SCORES) - 2)
            ratios, share = one.ratios[:, which], (place - below)[:, None]
            total += ratios[below] * (1 - share) + ratios[below + 1] * share
        return np.asarray(total.clip(-60, 60))
