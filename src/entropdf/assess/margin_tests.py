"""Tests of each column on its own. Their null laws are known in closed form."""

from itertools import product

import numpy as np
from scipy import special, stats

from entropdf.arrays import Array
from entropdf.assess.finding import Finding, worst
from entropdf.assess.uniform import Uniform

FEWEST_ROWS = 10


def cdf_band(uniform: Uniform) -> Finding:
    """The largest gap between the two cdfs, beside the Dvoretzky-Kiefer-Wolfowitz band."""
    findings = []
    for j, u in uniform.columns():
        if uniform.density.kinds[j] == "category":
            continue
        gaps = np.abs((np.arange(len(u)) + 0.5) / len(u) - u) + 0.5 / len(u)
        gap, band = float(gaps.max()), np.sqrt(np.log(2 / 0.05) / (2 * len(u)))
        detail = (
            f"The cdf of {uniform.density.names[j]} is at most {gap:.2g} from the data's, near "
            f"{uniform.value(j, u[gaps.argmax()]):.4g}; the 95% DKW band is ±{band:.2g}."
        )
        findings.append(Finding("cdf band", detail, gap, float(stats.kstwo.sf(gap, len(u)))))
    return worst(findings) if findings else Finding("cdf band", "A category has no order, and so no cdf.")


def marginals(uniform: Uniform) -> Finding:
    """Pearson's χ² on equally likely bins, which sees modes and gaps that hardly move the cdf."""
    findings = []
    for j, u in uniform.columns():
        if len(u) < FEWEST_ROWS:
            continue
        bins = int(min(2 * len(u) ** 0.4, len(u) / 5))
        if uniform.density.columns[j].has_cells:
            findings.append(_shares(uniform, j, u, uniform.edges(j, bins)))
            continue
        counts, edges = np.histogram(u, bins, (0, 1))
        test, k = stats.chisquare(counts), np.abs(counts - len(u) / bins).argmax()
        low, high = (uniform.value(j, edge) for edge in edges[k : k + 2])
        detail = (
            f"In the worst of {bins} bins, {uniform.density.names[j]} from {low:.4g} to {high:.4g}, "
            f"there are {counts[k]:,} rows where {len(u) / bins:,.0f} are expected."
        )
        findings.append(Finding("marginals", detail, float(test.statistic), float(test.pvalue)))
    return (
        worst(findings) if findings else Finding("marginals", f"It needs {FEWEST_ROWS} values in a column.")
    )


def _shares(uniform: Uniform, j: int, u: Array, edges: Array) -> Finding:
    """Bins of any size. Each one's count, given those before it, is binomial, and gives a normal score."""
    column, counts, shares = uniform.density.columns[j], np.histogram(u, edges)[0], np.diff(edges)
    laws = stats.binom(np.cumsum(counts[::-1])[:0:-1], (shares / (1 - edges[:-1]))[:-1].clip(0, 1))
    rarity = np.minimum(laws.cdf(counts[:-1]), laws.sf(counts[:-1] - 1)) - laws.pmf(counts[:-1]) / 2
    statistic = float((special.ndtri(rarity.clip(1e-300, 0.5)) ** 2).sum())
    k = (np.abs(counts - len(u) * shares) / np.sqrt(len(u) * shares + 1)).argmax()
    low, high = (column.text(uniform.value(j, edges[k] + part * shares[k])) for part in (0.01, 0.99))
    detail = (
        f"In the worst of {len(counts)} bins, {column.name} "
        f"{f'= {low}' if low == high else f'from {low} to {high}'}, "
        f"there are {counts[k]:,} rows where {len(u) * shares[k]:,.1f} are expected."
    )
    return Finding("marginals", detail, statistic, float(stats.chi2.sf(statistic, max(len(counts) - 1, 1))))


def tails(uniform: Uniform) -> Finding:
    """Where the outermost √n values of each tail start, and how far they and the very last ones reach."""
    findings = []
    for j, u in uniform.columns():
        column = uniform.density.columns[j]
        if column.periodic or column.kind == "category" or len(u) < FEWEST_ROWS:
            continue
        sides = {"lower tail": u, "upper tail": 1 - u[::-1], "two tails": np.sort(2 * np.minimum(u, 1 - u))}
        for (side, beyond), test in product(sides.items(), (_start, _reach, _last)):
            lighter, ratio, seen = test(beyond, int(np.sqrt(len(u))))
            detail = (
                f"The data is {'heavier' if lighter < 0.5 else 'lighter'} than the density in the {side} of "
                f"{uniform.density.names[j]}: {seen}."
            )
            findings.append(Finding("tails", detail, ratio, 2 * min(lighter, 1 - lighter)))
    if not findings:
        return Finding(
            "tails", f"It needs {FEWEST_ROWS} values in a column that is no category and not periodic."
        )
    return worst(findings)


# Each takes the probabilities beyond the values, rising. It gives the chance of a tail at least as heavy.


def _start(beyond: Array, count: int) -> tuple[float, float, str]:
    expected = len(beyond) * beyond[count - 1]
    seen = f"{count} {'rows lie' if count > 1 else 'row lies'} where {expected:.2g} are expected"
    return float(stats.beta.cdf(beyond[count - 1], count, len(beyond) + 1 - count)), count / expected, seen


def _last(beyond: Array, _: int) -> tuple[float, float, str]:
    return _start(beyond, 1)


def _reach(beyond: Array, count: int) -> tuple[float, float, str]:
    """Hill's statistic: past any order statistic, the log-ratios are standard exponential."""
    total = float(np.log(beyond[count] / beyond[:count]).sum())
    seen = (
        f"the outermost {count} rows spread {total / count:.2g} times as far as expected, in log-probability"
    )
    return float(stats.gamma.sf(total, count)), total / count, seen
