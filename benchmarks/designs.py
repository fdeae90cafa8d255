"""How often 90% intervals cover the truth under each way of collecting data, and how wide they are.

    python benchmarks/designs.py [RUNS] [DESIGN]...

The runs of a design take the laws in turn. Widths are log(high / low). They are medians over the runs where
the Weibull law is true, as multiples of the width of lifelines' Weibull fit, which is told the family.
"""

import sys
import warnings
from functools import cache, partial

import numpy as np
from laws import print_table
from lifelines import KaplanMeierFitter, WeibullFitter
from scipy import signal, special, stats

import entropdf

P = np.array([0.5, 0.1, 0.01])
_AGES = np.geomspace(1e-9, 10, 5000)
LAWS = {  # by their quantile functions
    "Weibull": stats.weibull_min(2).ppf,
    "lognormal": stats.lognorm(0.6).ppf,
    "gamma": stats.gamma(3).ppf,
    # In no family that the default knows:
    "Burr": stats.burr12(3, 2).ppf,
    "inverse Gaussian": stats.invgauss(0.4).ppf,
    "bathtub": lambda u: np.interp(-np.log1p(-u), 0.1 * _AGES**0.7 + _AGES**4, _AGES),
}
JOINT_RUNS = 60  # also ask about two columns at once, which is slower
NEVER = 0.3  # the cured share


def run_outs(lives, limits):
    return {"data": np.minimum(lives, limits), "right_censored": lives > limits}


def light(ppf, rng):
    return run_outs(ppf(rng.random(200)), ppf(rng.random(200) ** 0.25))


def heavy(ppf, rng):
    return run_outs(ppf(rng.random(2000)), ppf(0.01))


def heavy_staggered(ppf, rng):
    return run_outs(ppf(rng.random(2000)), ppf(rng.uniform(0, 0.02, 2000)))


def staggered(ppf, rng):
    return run_outs(ppf(rng.random(500)), ppf(0.7) * rng.random(500))


def few(ppf, rng):
    return run_outs(ppf(rng.random(30)), ppf(0.5))


def intervals(ppf, rng):
    visits = np.cumsum(np.c_[np.zeros(300), ppf(0.8) / 4 * rng.uniform(0.5, 1.5, (300, 4))], 1)
    passed = (visits < ppf(rng.random((300, 1)))).sum(1)
    visits = np.c_[visits, np.full(300, np.inf)]
    return {"data": visits[range(300), passed - 1], "interval_end": visits[range(300), passed]}


def cured(ppf, rng):
    lives = np.where(rng.random(500) < NEVER, np.inf, ppf(rng.random(500)))
    return run_outs(lives, ppf(0.99) * rng.uniform(0.2, 3, 500))


def late_entry(ppf, rng):
    lives, entries = ppf(rng.random(700)), ppf(0.7) * rng.uniform(-0.2, 1, 700).clip(0)
    seen = lives > entries
    return run_outs(lives[seen], entries[seen] + ppf(0.7)) | {"truncated_below": entries[seen]}


def counts(ppf, rng):
    step = ppf(0.8) / 20
    starts, tallies = np.unique(np.floor(ppf(rng.random(5000)) / step).clip(max=20), return_counts=True)
    ends = np.where(starts < 20, starts + 1, np.inf)
    return {"data": starts * step, "interval_end": ends * step, "counts": tallies}


def series(rho, ppf, rng):
    scores = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=6000))[1000:]
    return {"data": ppf(special.ndtr(scores))}


def batches(count, ppf, rng):
    labels = np.arange(600) % count
    scores = 0.6 * rng.normal(size=count)[labels] + 0.8 * rng.normal(size=600)
    return {"data": ppf(special.ndtr(scores)), "groups": labels}


def scores_of(dim, rng, rows):
    """Standard normal columns, each tied to the first, the second by a bend."""
    scores = rng.normal(size=(rows, dim))
    bend = special.ndtri(special.erf(np.abs(scores[:, 0]) / np.sqrt(2)))
    scores[:, 2:] = 0.6 * scores[:, :1] + 0.8 * scores[:, 2:]
    scores[:, 1] = 0.6 * bend + 0.8 * scores[:, 1]
    return scores


def columns(dim, censored, ppf, rng):
    values = ppf(special.ndtr(scores_of(dim, rng, 500)))
    if not censored:
        return {"data": values, "effort": "fast"}
    limits = ppf(0.9) * rng.uniform(0.3, 1, 500)
    flags, values[:, 0] = values[:, 0] > limits, np.minimum(values[:, 0], limits)
    values[rng.random(500) < 0.2, 1] = np.nan
    return {"data": values, "right_censored": {0: flags}, "effort": "fast"}


DESIGNS = {
    "20% censored, n = 200": light,
    "50% censored, n = 30": few,
    "99% censored, n = 2000": heavy,
    "99% staggered, n = 2000": heavy_staggered,
    "staggered, n = 500": staggered,
    "intervals, n = 300": intervals,
    "30% cured, n = 500": cured,
    "late entry, n = 550": late_entry,
    "counts in 21 bins, n = 5000": counts,
    **{f"series, ρ = {rho}, n = 5000": partial(series, rho) for rho in (0.5, 0.9, 0.98)},
    **{f"{count} batches, n = 600": partial(batches, count) for count in (6, 30)},
    "2 columns, n = 500": partial(columns, 2, False),
    "2 columns, censored and missing": partial(columns, 2, True),
    "5 columns, n = 500": partial(columns, 5, False),
}


def by_lifelines(data, right_censored=None, interval_end=None, truncated_below=None, counts=None, **_):
    """The Weibull fit's limits by the delta method, and Kaplan and Meier's where they exist."""
    weibull, events = WeibullFitter(), None if right_censored is None else ~right_censored
    limits = np.full((2, len(P)), np.nan)
    if interval_end is None:
        weibull.fit(data, events, entry=truncated_below)
        band = KaplanMeierFitter(alpha=0.1).fit(data, events, entry=truncated_below).confidence_interval_
        limits = np.array([[band.index[band[c] <= 1 - p].min() for p in P] for c in band])
    else:
        weibull.fit_interval_censoring(np.maximum(data, 1e-9), interval_end, weights=counts)
    scale, shape, levels = weibull.lambda_, weibull.rho_, np.log(-np.log1p(-P))
    slopes = np.array([np.full(len(P), 1 / scale), -levels / shape**2])
    errors = np.sqrt(((weibull.variance_matrix_.to_numpy() @ slopes) * slopes).sum(0))
    return np.exp(np.log(scale) + levels / shape + [[-1.645], [1.645]] * errors), limits


def joint_answers(density, medians):
    """A box's probability, a far corner's, and a conditional quantile."""
    return [
        density.probability(upper={0: medians[0], 1: medians[0]}).value,
        density.probability(upper={0: medians[1], 1: medians[0]}).value,
        density.conditional({0: medians[1]}).marginal(0).ppf(0.1),
    ]


@cache
def true_boxes():
    scores = scores_of(2, np.random.default_rng(0), 4_000_000)
    return [(scores < [special.ndtri(p), 0]).all(1).mean() for p in P[:2]]


def joint_truth(ppf):
    return [*true_boxes(), ppf(special.ndtr(0.6 * special.ndtri(0.8) + 0.8 * special.ndtri(0.1)))]


def covers(limits, truth):
    return (limits[0] <= truth) & (truth <= limits[1])


def measure(index, design, runs):
    hits, peer_hits, joint_hits, widths = [], [], [], []
    for run in range(runs):
        name, rng = list(LAWS)[run % len(LAWS)], np.random.default_rng([index, run])
        ppf = LAWS[name]
        options, truth = design(ppf, rng), ppf(P / (1 - NEVER * (design is cured)))
        doubt = entropdf.uncertainty(**options, rng=run, replicates=199)
        limits = np.array(doubt.interval(lambda density: density.marginal(0).ppf(P)))
        hits.append(covers(limits, truth))
        if options["data"].ndim > 1:
            if run < JOINT_RUNS:
                answers = doubt.interval(partial(joint_answers, medians=ppf(P)))
                joint_hits.append(covers(answers, joint_truth(ppf)))
            flags = options.get("right_censored", {}).get(0)
            options = {"data": options["data"][:, 0], "right_censored": flags}
        peers = by_lifelines(**options)
        peer_hits.append(covers(peers[0], truth))
        if name == "Weibull":
            widths.append([np.log(high / low) for low, high in (limits, *peers)])
    ours, weibull, kaplan_meier = np.median(widths, axis=0)
    worst = min(np.mean(hits[k :: len(LAWS)]) for k in range(len(LAWS)))
    row = [percents(hits), f"{worst:.0%}", percents(peer_hits), ratios(ours / weibull)]
    return [*row, ratios(kaplan_meier / weibull), percents(joint_hits) if joint_hits else ""]


def percents(hits):
    return ", ".join(f"{100 * share:.0f}" for share in np.mean(hits, axis=0))


def ratios(values):
    return ", ".join(f"{value:.1f}".replace("nan", "-") for value in values)


def main(runs, wanted):
    warnings.simplefilter("ignore")
    rows = []
    for index, (name, design) in enumerate(DESIGNS.items()):
        if not wanted or any(word in name for word in wanted):
            rows.append([name, *measure(index, design, runs)])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    header = [
        "Design",
        "Covered, % (median, 10%, 1%)",
        "Worst law",
        "Weibull fit's",
        "Width",
        "Kaplan-Meier's",
    ]
    print_table([*header, "Box, corner, conditional"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 240, sys.argv[2:])
