"""Regress a column's location and scale on other columns, keeping only what the evidence supports."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from entropdf.arrays import Array
from entropdf.models.additive import BUMPS, Additive, Group, Inputs
from entropdf.training.scoring import solve

MAX_UNITS = 60  # what needs more is left to the networks
_DOFS = np.array([2.0, 3.5, 6, 12, 30, 1000])


class Design:
    """The columns of a table, and the outputs of groups of units on them, computed once."""

    def __init__(self, x: Array, levels: Array | None = None) -> None:
        self.inputs = Inputs.of(x)
        standard = self.inputs.standardise(x)
        self.standard, self.compressed = standard.T.copy(), self.inputs.compress(standard).T.copy()
        self.levels = np.zeros((0, len(x)), np.intp) if levels is None else levels
        self.level_counts = dict(enumerate(self.levels.max(1) + 1))
        self._outputs: dict[Group, Array] = {}
        self._probes: dict[int, Array] = {}

    def first(self, rows: int) -> "Design":
        return Design(self.standard.T[:rows], self.levels[:, :rows])

    def outputs(self, group: Group) -> Array:
        if group not in self._outputs:
            kind, j, _ = group
            if kind == "levels":
                self._outputs[group] = (np.arange(self.level_counts[j])[:, None] == self.levels[j]) * 1.0
            else:
                self._outputs[group] = self.inputs.units(group, self.compressed)
        return self._outputs[group]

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

    def forget(self) -> None:
        """Free what the next regression is unlikely to use, or what would take too much memory."""
        small = self.standard.size < 100_000
        self._outputs = {
            group: value for group, value in self._outputs.items() if small and group[1] == group[2]
        }

    def probe(self, j: int) -> Array:
        if j not in self._probes:
            self._probes[j] = smooth_functions(self.compressed[j])
        return self._probes[j]


def smooth_functions(t: Array) -> Array:
    """Six orthonormal, centred functions of the values, smoothest first."""
    basis = np.vander((t - t.mean()) / (np.ptp(t) + 1e-300) * 4, 7, increasing=True)
    functions, triangle = np.linalg.qr(basis)
    sizes = np.abs(triangle.diagonal())
    return (functions * (sizes > 1e-9 * sizes[0])).T[1:].copy()  # a few distinct values bear fewer


class _Ridge:
    """Weighted ridge regression on a growing set of groups, each with its own weight decay."""

    def __init__(self, design: Design, linear: list[int]) -> None:
        self.design, self.linear = design, linear
        self.groups: list[Group] = []
        self.rows = np.vstack([np.ones(design.standard.shape[1]), design.standard[linear]])
        self.owner = np.arange(len(self.rows))  # which decay each row has
        self.decays = np.r_[1e-9, np.full(len(linear), 1.0)]
        self.coefficients = np.zeros(len(self.rows))
        self.rejected: set[Group] = set()

    def fit(self, target: Array, weights: Array) -> Array:
        roots = np.sqrt(weights)
        self.whitened = self.rows * roots
        gram, pull = self.whitened @ self.whitened.T, self.whitened @ (roots * target)
        for _ in range(3):  # MacKay's updates
            decays = self.decays[self.owner]
            self.covariance = solve(gram + np.diag(decays), np.eye(len(gram)))
            self.coefficients = self.covariance @ pull
            self.shares = np.bincount(self.owner, np.clip(1 - decays * self.covariance.diagonal(), 0, 1))
            squares = np.bincount(self.owner, self.coefficients**2)
            # The factor above 1 drives the decay of a group that only fits noise to infinity.
            self.decays[1:] = np.clip((1.2 * self.shares[1:] + 1e-9) / (squares[1:] + 1e-18), 1e-6, 1e16)
        return self.coefficients @ self.rows

    def leverages(self) -> Array:
        return np.minimum(np.einsum("pn,pn->n", self.covariance @ self.whitened, self.whitened), 0.9)

    def grow(
        self, residuals: Array, weights: Array, parents: list[int], pairs: list[int], price: float
    ) -> bool:
        """Add the groups that would raise the evidence by more than `price`."""
        if sum(len(self.design.outputs(group)) for group in self.groups if group[0] != "levels") >= MAX_UNITS:
            return False
        pulls, roots, design = weights * residuals, np.sqrt(weights), self.design
        likely = sorted(parents, key=lambda j: -design.strength(j, pulls))[:3]
        likely += [j for j in self.parents() if j not in likely][:3]
        kinds = ["slope", "square", *(kind for kind, count in BUMPS.items() if len(pulls) > 4 * count**1.8)]
        options = [(kind, j, j) for j in likely if design.varies(j) for kind in kinds]
        options += [("levels", j, j) for j in likely if design.level_counts.get(j, 0) > 1]
        for first, second in combinations(sorted(filter(design.varies, pairs)), 2):
            options += [("product", first, second), ("patch", first, second)][: 1 + (len(pulls) > 300)]
        scored = [
            (*self._gain(group, pulls, roots), group)
            for group in options
            if group not in self.groups and group not in self.rejected
        ]
        self.rejected |= {group for gain, _, group in scored if gain < 0.15 * price and group[1] != group[2]}
        scored = sorted((item for item in scored if item[0] > price), reverse=True)
        seen: set[int] = set()
        for gain, decay, group in scored:
            if not seen & set(group[1:]) and gain > 0.3 * scored[0][0]:
                seen |= set(group[1:])
                outputs = design.outputs(group)
                self.groups.append(group)
                self.rows = np.vstack([self.rows, outputs])
                self.owner = np.r_[self.owner, np.full(len(outputs), len(self.decays))]
                self.decays = np.r_[self.decays, decay]
        return bool(scored)

    def _gain(self, group: Group, pulls: Array, roots: Array) -> tuple[float, float]:
        """The log-evidence that a group would add, and the weight decay at which it would."""
        outputs = self.design.outputs(group)
        whitened = outputs * roots
        overlap = whitened @ self.whitened.T
        strengths, directions = np.linalg.eigh(whitened @ whitened.T - overlap @ self.covariance @ overlap.T)
        if strengths[-1] <= 0:
            return 0.0, 1.0
        ridges = strengths[-1] * np.geomspace(1e-6, 1, 13)[:, None]
        totals = np.maximum(strengths, 0) + ridges
        evidence = ((directions.T @ (outputs @ pulls)) ** 2 / totals - np.log(totals / ridges)).sum(1) / 2
        return float(evidence.max()), float(ridges[evidence.argmax(), 0])

    def parents(self) -> list[int]:
        """The inputs in use, those with the most units' worth of effect first."""
        use: dict[int, float] = {}
        effects = np.bincount(self.owner, self.coefficients**2 / (self.covariance.diagonal() + 1e-300))
        for inputs, effect in zip(
            [(j,) for j in self.linear] + [g[1:] for g in self.groups], effects[1:], strict=True
        ):
            for j in inputs:
                use[j] = use.get(j, 0) + effect + (10 if len(inputs) > 1 else 0)
        return sorted((j for j in use if use[j] > 9), key=lambda j: -use[j])

    def function(self) -> Additive:
        live = self.shares > 0.01
        slopes = np.zeros(len(self.design.standard))
        slopes[self.linear] = (self.coefficients[: len(live)] * live)[1 : 1 + len(self.linear)]
        first = 1 + len(self.linear)
        kept = [index for index in range(first, len(live)) if live[index]]
        weights = tuple(self.coefficients[self.owner == index] for index in kept)
        groups = tuple(self.groups[index - first] for index in kept)
        return Additive(self.design.inputs, float(self.coefficients[0]), slopes, groups, weights)


@dataclass(frozen=True)
class Regression:
    location: Additive
    log_scale: Additive
    residuals: Array  # standardised; each from a location that its own row did not shape
    log_scales: Array
    freedom: float
    optimism: float  # nats by which these residuals and scales still flatter the fit


def regress(
    design: Design, y: Array, weights: Array, linear: list[int], parents: list[int], rounds: int
) -> Regression:
    """Fisher scoring under Student's t errors, so that stray rows bend nothing.

    The location starts out linear in the inputs `linear`. Groups of units may read any of the `parents`.
    """
    location, scale = _Ridge(design, linear), _Ridge(design, [])
    price = 1.5 + 0.7 * np.log(len(parents) + 1) + min(5e-5 * len(y), 1)
    residuals = y - np.median(y)
    log_scales, dof = np.full(len(y), np.log(np.abs(residuals).mean() + 1e-300)), 6.0
    growing = True
    for turn in range(rounds + 1):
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
        if not growing or turn == rounds:
            break
        pairs = list(dict.fromkeys(location.parents() + scale.parents()))[:4]
        growing = location.grow(residuals, trust, parents, pairs, price)
        growing |= scale.grow(working - log_scales, weights * information, parents, pairs[:3], price + 0.5)
    design.forget()
    searched = len(location.groups) + len(scale.groups)
    optimism = scale.shares[1:].sum() + 0.7 * searched + 0.3 * location.shares[1 : 1 + len(linear)].sum()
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
