"""Fit the links of a chain by regression, each with a one-column fit for its residuals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.methods.auto.constants import NETWORKS, SELECTION
from entropdf.methods.auto.margins import Margin
from entropdf.methods.auto.ordering import ORDERING_ROWS, best_orders, entropy
from entropdf.methods.base import Effort
from entropdf.models.additive import Additive
from entropdf.models.chain import Chain
from entropdf.models.compound import to_scores
from entropdf.models.curve import Curve
from entropdf.models.link import Link
from entropdf.models.tabulate import tabulate
from entropdf.parallel import on_all_cores
from entropdf.training.additive import Design, Regression, regress

TRIAL_ROWS = 2000
THREADED_ROWS = 3000  # with fewer, threads only wait for the interpreter


@dataclass(frozen=True)
class ChainFit:
    chain: Chain
    held_out: Array  # an estimate of each row's log-density had it been left out
    parameters: float
    spread: float = 0.0  # nats a row between the members of its networks
    # For links whose residuals have modes or shoulders: a plain location, on which networks do better.
    plain: Mapping[int, Link] = field(default_factory=dict)

    def on_plain(self, links: Iterable[int]) -> Chain:
        chosen = {j: self.plain[j] for j in links}
        return replace(
            self.chain, links=tuple(chosen.get(j, link) for j, link in enumerate(self.chain.links))
        )


@dataclass(frozen=True)
class _Target:
    """A way to regress a column: under a warp, and linear in the earlier columns or in their scores."""

    warp: Curve | None
    values: Array
    log_slopes: Array  # of the warp, less what it has learned from these rows
    linear: list[int]


def chain_orders(x: Array, margins: list[Margin], rng: Generator) -> list[tuple[list[int], float]]:
    """Good orders, best first, each with its entropy. Categories lead, from the fewest levels up."""
    cells = [margin.encoding.column for margin in margins]
    first = sorted(
        (j for j, c in enumerate(cells) if c and c.kind == "category"),
        key=lambda j: len(margins[j].encoding.edges),
    )
    rest = [j for j in range(len(margins)) if j not in first]
    if len(rest) < 2:
        return [(first + rest, 0.0)]
    opened, gentle = to_scores(tuple(margins[j].warps[0] for j in rest), x[:ORDERING_ROWS, rest])
    scores, log_slopes = to_scores(tuple(margins[j].curve for j in rest), x[:ORDERING_ROWS, rest])
    found = best_orders(opened, scores, log_slopes - gentle, rng)
    return [(first + [rest[k] for k in order], cost) for order, cost in found]


def fit_chain(
    x: Array,
    weights: Array,
    order: list[int],
    margins: list[Margin],
    rounds: int,
    effort: Effort,
    rng: Generator,
) -> ChainFit:
    z, margins, size, dim = x[:, order], [margins[j] for j in order], weights.sum(), len(order)
    encoded = [
        one.encoding.inputs(one.encoding.snapped(values)) for one, values in zip(margins, z.T, strict=True)
    ]
    magnitudes, scores, levels = map(np.array, zip(*encoded, strict=True))
    design = Design(np.vstack([magnitudes, scores]).T, levels)
    trial = design.first(TRIAL_ROWS) if len(z) > 2 * TRIAL_ROWS else None
    nothing = Additive(design.inputs, 0.0, np.zeros(2 * dim))

    def fit_link(job: tuple[int, Generator]) -> tuple[Link, Array, float, Link | None]:
        """With each row's held-out log-density, the parameters, and the plain link if one is worth a try."""
        j, rng = job
        margin = margins[j]
        alone = margin.curve.log_density(z[:, j]) - margin.parameters / size
        options = [(Link(None, nothing, nothing, margin.curve), alone, margin.parameters)]
        parents = [
            k
            for k in (*range(j), *range(dim, dim + j))
            if design.varies(k) or design.level_counts.get(k, 0) > 1
        ]
        targets = [] if margin.encoding.is_unordered or not j else _targets(z[:, j], margin, design, j, size)
        gentlest = targets[:1]
        if len(targets) > 1 and trial:
            targets = _promising(trial, targets, weights, parents, rounds)
        fits = [
            regress(design, one.values, weights, one.linear, parents, rounds, SELECTION) for one in targets
        ]
        qualities = [_quality(target, fit, weights) for target, fit in zip(targets, fits, strict=True)]
        for target, fit, quality in zip(targets, fits, qualities, strict=True):
            if quality > max(qualities) - 3 / size and fit.freedom > 0.3:
                residual = Margin.of_values(fit.residuals, weights, effort, rng)
                tested = target.log_slopes - fit.log_scales + residual.curve.log_density(fit.residuals)
                tested -= (fit.optimism + residual.parameters - 1) / size
                link = Link(target.warp, fit.location, fit.log_scale, residual.curve)
                options.append((link, tested, fit.freedom + residual.parameters))
        link, tested, count = max(options, key=lambda option: option[1] @ weights)
        link, plain = replace(link, encoding=margin.encoding), None
        if gentlest and not margin.encoding.column and _kurtosis(link.residual) < NETWORKS.flat_kurtosis:
            plain = _plain_link(design, gentlest[0], weights, parents, replace(link, log_scale=nothing))
        return link, tested, count, plain

    fitted = on_all_cores(fit_link, list(enumerate(rng.spawn(dim))), 2 if len(x) > THREADED_ROWS else dim + 1)
    links, tested, counts, plains = zip(*fitted, strict=True)
    held_out, plain = np.sum(tested, axis=0), {j: link for j, link in enumerate(plains) if link}
    chain = Chain(np.eye(dim)[order], design.inputs, links)
    for laws, values in chain.along(x) if any(margin.encoding.column for margin in margins) else ():
        u, log_slopes = laws.score(values)  # the regression saw a place within each cell, and a link does not
        held_out += laws.logpdf(values) - laws.of_scores.log_density(u) - log_slopes
    return ChainFit(chain, held_out, sum(counts), plain=plain)


def _kurtosis(curve: Curve) -> float:
    values = curve.ppf((np.arange(200) + 0.5) / 200)
    return float(np.mean((values - values.mean()) ** 4) / values.var() ** 2)


def _plain_link(design: Design, target: _Target, weights: Array, parents: list[int], link: Link) -> Link:
    """A linear location and a normal residual, whose tails turn exponential far out."""
    fit = regress(design, target.values, weights, target.linear, parents, 0, SELECTION)
    spread = np.std(fit.residuals * np.exp(fit.log_scales))
    residual = tabulate(lambda x: -25 * np.hypot(1, x / spread / 5), spread * np.linspace(-3, 3, 9))[0]
    return replace(link, warp=target.warp, location=fit.location, residual=residual)


def _targets(values: Array, margin: Margin, design: Design, j: int, size: float) -> list[_Target]:
    dim, targets = len(design.standard) // 2, []
    for warp in margin.warps:
        y, log_slopes = warp.normal_scores(values) if warp else (values, np.zeros(len(values)))
        learned = max(margin.parameters - 2, 0) / size / 2 if warp is margin.curve else 0
        gentle = warp is margin.warps[0] and warp is not margin.curve
        linear = [k + dim if not gentle and design.varies(k + dim) else k for k in range(j)]
        targets.append(_Target(warp, y, log_slopes - learned, list(filter(design.varies, linear))))
    return targets


def _quality(target: _Target, fit: Regression, weights: Array) -> float:
    """The held-out log-density a row, up to a constant, with the residuals' law left open."""
    rows = slice(len(fit.residuals))
    base = np.average(target.log_slopes[rows] - fit.log_scales, weights=weights[rows])
    return float(base - entropy(fit.residuals) - fit.optimism / weights[rows].sum())


def _promising(
    trial: Design, targets: list[_Target], weights: Array, parents: list[int], rounds: int
) -> list[_Target]:
    """The targets that a trial on the first rows can't rule out."""
    some = slice(TRIAL_ROWS)
    fits = [
        regress(trial, one.values[some], weights[some], one.linear, parents, min(rounds, 4), SELECTION)
        for one in targets
    ]
    qualities = np.array([_quality(target, fit, weights) for target, fit in zip(targets, fits, strict=True)])
    return [
        targets[k] for k in np.flatnonzero(qualities > qualities.max() - (0.02 if len(parents) < 8 else 1e-9))
    ]
