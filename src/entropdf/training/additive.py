"""Regress a column's location and scale on other columns, keeping only what the evidence supports."""

from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.models.additive import BUMPS, Additive, Group, Inputs
from entropdf.training.scoring import solve

MAX_UNITS = 60  # what needs more is left to the networks
CACHE_CELLS = 8_000_000
STIRRING = 0.01  # nats a row: after a round that gains more, groups that were far off are tried again
_DOFS = np.array([2.0, 3.5, 6, 12, 30, 1000])
_RIDGES = np.geomspace(1e-6, 1, 13)[:, None]


class Selection(NamedTuple):
    """The prices of groups of units, in nats of evidence."""

    group: float
    search: float  # for each e-fold of the columns that a group could have read
    scale: float  # more, in the log-scale
    linear: float  # of a slope in the location
    doubt: float  # the factor on MacKay's weight decay; above 1, it shuts out a group that only fits noise
    searched: float  # by which having chosen a group flatters the held-out rows
    screened: float  # the same for a slope


class Design:
    """The columns of a table, and the outputs of groups of units on them, computed once."""

    def __init__(self, x: Array, levels: Array | None = None) -> None:
        self.inputs = Inputs.of(x)
        standard = self.inputs.standardise(x)
        self.standard, self.compressed = standard.T.copy(), self.inputs.compress(standard).T.copy()
        self.levels = np.zeros((0, len(x)), np.intp) if levels is None else levels
        self.columns = len(self.levels) or x.shape[1]  # inputs j and j + columns are of one column
        self.level_counts = dict(enumerate(self.levels.max(1) + 1))
        groups = max(CACHE_CELLS // (10 * len(x)), 60)  # of about ten units each
        self.outputs = lru_cache(groups)(partial(_outputs, self.inputs, self.compressed, self.levels))
        self._probes: dict[int, Array] = {}

    def first(self, rows: int) -> Design:
        return Design(self.standard.T[:rows], self.levels[:, :rows])

    def strength(self, j: int, pulls: Array) -> float:
        """How much of `pulls` an input could explain, in units of their variance."""
        noise, counts = np.mean(pulls**2) + 1e-300, self.level_counts.get(j, 0)
        smooth = np.sum((self.probe(j) @ pulls) ** 2) / noise if self.varies(j) else 0
        if counts < 3:
            return smooth
        sums, sizes = np.bincount(self.levels[j], pulls), np.bincount(self.levels[j])
        return max(smooth, np.sum(sums**2 / np.maximum(sizes, 1)) / noise - counts + 6)

    def varies(self, j: int) -> bool:
        return bool(self.inputs.reach[1, j] > self.inputs.reach[0, j])

    def probe(self, j: int) -> Array:
        if j not in self._probes:
            self._probes[j] = smooth_functions(self.compressed[j])
        return self._probes[j]


def _outputs(inputs: Inputs, compressed: Array, levels: Array, group: Group) -> Array:
    kind, j, _ = group
    if kind == "levels":
        return (np.arange(levels[j].max() + 1)[:, None] == levels[j]) * 1.0
    return inputs.units(group, compressed)


def smooth_functions(t: Array) -> Array:
    """Six orthonormal, centred functions of the values, smoothest first."""
    t, functions = (t - t.mean()) / (np.ptp(t) + 1e-300), np.zeros((7, len(t)))
    functions[0] = len(t) ** -0.5
    for k in range(1, 7):  # Stieltjes' recurrence for orthogonal polynomials
        new = t * functions[k - 1]
        new -= functions[:k] @ new @ functions[:k]
        if (size := np.sqrt(new @ new)) < 1e-7:  # a few distinct values bear fewer
            break
        functions[k] = new / size
    return functions[1:]


class _Ridge:
    """Weighted ridge regression on a changing set of groups, each with its own weight decay."""

    def __init__(self, design: Design, linear: list[int], prices: Selection, price: float) -> None:
        self.design, self.prices, self.price = design, prices, price
        self.groups: list[Group] = [("linear", j, j) for j in linear]
        self.rows = np.vstack([np.ones(design.standard.shape[1]), design.standard[linear]])
        self.owner = np.arange(len(self.rows))  # which decay each row has; the constant's is first
        self.decays = np.r_[1e-9, np.ones(len(linear))]
        self.rejected: set[Group] = set()
        self.gained = 0.0  # in the latest round

    def fit(self, target: Array, weights: Array) -> Array:
        self.roots, self.target = np.sqrt(weights), target
        self.whitened = self.rows * self.roots
        self.gram, self.pull = self.whitened @ self.whitened.T, self.whitened @ (self.roots * target)
        for _ in range(3):  # MacKay's updates
            self._solve()
            squares = np.bincount(self.owner, self.coefficients**2)
            self.decays[1:] = np.clip(
                (self.prices.doubt * self.shares[1:] + 1e-9) / (squares[1:] + 1e-18), 1e-6, 1e16
            )
        return self.coefficients @ self.rows

    def _solve(self) -> None:
        decays = self.decays[self.owner]
        self.covariance = solve(self.gram + np.diag(decays), np.eye(len(self.gram)))
        self.coefficients = self.covariance @ self.pull
        self.shares = np.bincount(self.owner, np.clip(1 - decays * self.covariance.diagonal(), 0, 1))

    def leverages(self) -> Array:
        return np.minimum(np.einsum("pn,pn->n", self.covariance @ self.whitened, self.whitened), 0.9)

    @property
    def _pulls(self) -> Array:
        return self.roots**2 * (self.target - self.coefficients @ self.rows)

    def _options(self, inputs: list[int]) -> list[Group]:
        rows, design = len(self.target), self.design
        kinds = ["line", "slope", "square", *(kind for kind, count in BUMPS.items() if rows > 4 * count**1.8)]
        options = [(kind, j, j) for j in inputs if design.varies(j) for kind in kinds]
        return options + [("levels", j, j) for j in inputs if design.level_counts.get(j, 0) > 1]

    def _scored(self, options: list[Group]) -> list[tuple[float, float, Group]]:
        """Those that would raise the evidence by over their price, best first, with their weight decay."""
        pulls = self._pulls
        tried = {*self.groups, *self.rejected}
        scored = [(*self._gain(group, pulls), group) for group in options if group not in tried]
        self.rejected |= {
            group for gain, _, group in scored if gain < (0.4 if group[1] == group[2] else 0.15) * self.price
        }
        scored = [(gain - self._price(group), decay, group) for gain, decay, group in scored]
        return sorted((item for item in scored if item[0] > 0), reverse=True)

    def _price(self, group: Group) -> float:
        return self.prices.linear if group[0] == "linear" else self.price

    def reconsider(self) -> None:
        self.rejected = {group for group in self.rejected if group[1] != group[2]}

    def grow(self, parents: list[int], pairs: list[int]) -> bool:
        self.gained, sizes = 0.0, zip(self.groups, np.bincount(self.owner)[1:], strict=True)
        if sum(size for group, size in sizes if group[0] not in ("levels", "linear")) >= MAX_UNITS:
            return False
        pulls, design = self._pulls, self.design
        likely = sorted(parents, key=lambda j: -design.strength(j, pulls))[:4]
        options = self._options(likely + [j for j in self.parents() if j not in likely][:3])
        for first, second in combinations(sorted(filter(design.varies, pairs)), 2):
            options += [("product", first, second), ("patch", first, second)][: 1 + (len(pulls) > 300)]
        scored, seen = self._scored(options), set[int]()
        for gain, decay, group in scored:
            if not seen & (columns := {j % design.columns for j in group[1:]}) and gain > 0.3 * scored[0][0]:
                seen |= columns
                self.gained += gain
                self._add(group, decay)
        return bool(scored)

    def _add(self, group: Group, decay: float) -> None:
        outputs = self.design.outputs(group)
        self.groups.append(group)
        self.rows, self.whitened = (
            np.vstack([self.rows, outputs]),
            np.vstack([self.whitened, outputs * self.roots]),
        )
        across = self.whitened[-len(outputs) :] @ self.whitened.T
        self.gram = np.vstack([np.hstack([self.gram, across[:, : len(self.gram)].T]), across])
        self.pull = np.r_[self.pull, outputs @ (self.roots**2 * self.target)]
        self.owner = np.r_[self.owner, np.full(len(outputs), len(self.decays))]
        self.decays = np.r_[self.decays, decay]
        self._solve()

    def _drop(self, groups: list[Group]) -> None:
        kept = np.array([True, *(group not in groups for group in self.groups)])
        rows = kept[self.owner]
        self.groups = [group for group in self.groups if group not in groups]
        self.rows, self.whitened, self.pull = self.rows[rows], self.whitened[rows], self.pull[rows]
        self.gram, self.decays = self.gram[np.ix_(rows, rows)], self.decays[kept]
        self.owner = (np.cumsum(kept) - 1)[self.owner[rows]]
        self._solve()

    def _gain(self, group: Group, pulls: Array) -> tuple[float, float]:
        """The log-evidence that a group would add, and the weight decay at which it would."""
        outputs = self.design.outputs(group)
        whitened = outputs * self.roots
        overlap = whitened @ self.whitened.T
        strengths, directions = np.linalg.eigh(whitened @ whitened.T - overlap @ self.covariance @ overlap.T)
        if strengths[-1] <= 0:
            return 0.0, 1.0
        ridges = strengths[-1] * _RIDGES
        totals = np.maximum(strengths, 0) + ridges
        evidence = ((directions.T @ (outputs @ pulls)) ** 2 / totals - np.log(totals / ridges)).sum(1) / 2
        return float(evidence.max()), float(ridges[evidence.argmax(), 0])

    def _loss(self, index: int) -> float:
        """The log-evidence that dropping a group would lose, by Savage and Dickey's ratio."""
        rows = np.flatnonzero(self.owner == index + 1)
        spread, values = self.covariance[np.ix_(rows, rows)], self.coefficients[rows]
        return (
            float(values @ solve(spread, values) + np.linalg.slogdet(self.decays[index + 1] * spread)[1]) / 2
        )

    def revise(self) -> None:
        """Choose each column's groups again, now that the others are known; then drop what no longer pays."""
        self._solve()
        columns, single = (
            self.design.columns,
            [g for g in self.groups if g[1] == g[2] and g[0] not in ("linear", "levels")],
        )
        for j in dict.fromkeys(group[1] % columns for group in single):
            own = [index for index, group in enumerate(self.groups, 1) if group[1] % columns == j]
            self.decays[own] = np.minimum(self.decays[own], 1)  # a slope that bumps had taken over is back
            self._drop([group for group in single if group[1] % columns == j])
            self.reconsider()
            for _ in range(3):
                if not (
                    scored := self._scored(self._options(list(range(j, len(self.design.standard), columns))))
                ):
                    break
                self._add(scored[0][2], scored[0][1])
        self._drop([group for group, share in zip(self.groups, self.shares[1:], strict=True) if share < 0.01])
        while self.groups:
            worth = [self._loss(index) - self._price(group) for index, group in enumerate(self.groups)]
            if min(worth) > 0:
                break
            self._drop([self.groups[int(np.argmin(worth))]])

    def parents(self) -> list[int]:
        """The inputs in use, those with the most units' worth of effect first."""
        use: dict[int, float] = {}
        effects = np.bincount(self.owner, self.coefficients**2 / (self.covariance.diagonal() + 1e-300))
        for (kind, *inputs), effect in zip(self.groups, effects[1:], strict=True):
            for j in inputs[: 1 if kind == "linear" else 2]:
                use[j] = use.get(j, 0) + effect + 10 * (kind != "linear")
        return sorted((j for j in use if use[j] > 9), key=lambda j: -use[j])

    def function(self) -> Additive:
        slopes, groups, weights = np.zeros(len(self.design.standard)), [], []
        for index, group in enumerate(self.groups, 1):
            if self.shares[index] > 0.01 and group[0] == "linear":
                slopes[group[1]] = self.coefficients[self.owner == index][0]
            elif self.shares[index] > 0.01:
                groups.append(group)
                weights.append(self.coefficients[self.owner == index])
        return Additive(
            self.design.inputs, float(self.coefficients[0]), slopes, tuple(groups), tuple(weights)
        )


@dataclass(frozen=True)
class Regression:
    location: Additive
    log_scale: Additive
    residuals: Array  # standardised; each from a location that its own row did not shape
    log_scales: Array
    freedom: float
    optimism: float  # nats by which these residuals and scales still flatter the fit


def regress(
    design: Design,
    y: Array,
    weights: Array,
    linear: list[int],
    parents: list[int],
    rounds: int,
    prices: Selection,
) -> Regression:
    """Fisher scoring under Student's t errors, so that stray rows bend nothing.

    The location starts out linear in the inputs `linear`. Groups of units may read any of the `parents`.
    """
    price = (
        prices.group
        + prices.search * np.log(len({j % design.columns for j in parents}) + 1)
        + min(5e-5 * len(y), 1)
    )
    location, scale = _Ridge(design, linear, prices, price), _Ridge(design, [], prices, price + prices.scale)
    residuals = y - np.median(y)
    log_scales, dof = np.full(len(y), np.log(np.abs(residuals).mean() + 1e-300)), 6.0
    growing = True
    for turn in range(rounds + 2):
        for step in range(2 if growing and turn else 3):
            variances = np.exp(2 * log_scales)
            trust = weights * (dof + 1) / (dof * variances + residuals**2)
            residuals = y - location.fit(y, trust)
            if step == 0 or len(y) < 3000:
                leverages = location.leverages()
            squares = residuals**2 / (1 - leverages) / variances
            shift, dof = _rescale(squares, weights, dof)
            squares, log_scales = squares * np.exp(-2 * shift), log_scales + shift
            information = 2 * dof / (dof + 3)
            working = log_scales + np.minimum((dof + 1) * squares / (dof + squares) - 1, 8) / information
            log_scales = scale.fit(working, weights * information)
        if not growing:
            break
        pairs = list(dict.fromkeys(location.parents() + scale.parents()))[:4]
        growing = turn < rounds and location.grow(parents, pairs) | scale.grow(parents, pairs[:3])
        if location.gained + scale.gained > STIRRING * weights.sum():
            location.reconsider()
            scale.reconsider()
        if not growing:
            location.revise()
            scale.revise()
    is_linear = np.array([group[0] == "linear" for group in location.groups], bool)
    searched = (~is_linear).sum() + len(scale.groups)
    optimism = (
        scale.shares[1:].sum()
        + prices.searched * searched
        + prices.screened * location.shares[1:][is_linear].sum()
    )
    standardised = residuals / (1 - leverages) * np.exp(-log_scales)
    freedom = location.shares[1:].sum() + scale.shares[1:].sum()
    return Regression(location.function(), scale.function(), standardised, log_scales, freedom, optimism)


def _rescale(squares: Array, weights: Array, dof: float) -> tuple[float, float]:
    """The change of log-scale, and the degrees of freedom, that suit these squared residuals."""
    squares, weights = squares[:2000], weights[:2000] / weights[:2000].sum()
    index = int(_DOFS.searchsorted(dof))
    dofs = _DOFS[max(index - 1, 0) : index + 2, None]
    variances = np.full(dofs.shape, np.exp(weights @ np.log(squares + 1e-3 * squares.mean() + 1e-24) + 1))
    for _ in range(3):
        trust = weights / (dofs * variances + squares)
        variances = (trust @ squares / trust.sum(1))[:, None] + 1e-24
    fits = -special.betaln(dofs / 2, 0.5) - np.log(dofs * variances) / 2
    fits = fits[:, 0] - (dofs[:, 0] + 1) / 2 * (np.log1p(squares / (dofs * variances)) @ weights)
    return float(np.log(variances[fits.argmax(), 0]) / 2), float(dofs[fits.argmax(), 0])
