"""Tune the prices and the temperature of the one-column default on random laws, and ablate its candidates.

    python benchmarks/tune.py candidates.npz

The candidates are fitted once, which takes minutes, and kept in that file. They depend a little on the
prices, so after a large change delete it and tune again. The results go in
`methods/auto/constants.py`.
"""

import argparse
from pathlib import Path

import laws
import numpy as np
from scipy import optimize, special

from entropdf.data.declared import Declared
from entropdf.data.prepare import prepare
from entropdf.data.source import open_source
from entropdf.methods.auto.candidates import fit_candidates, merit, traits
from entropdf.methods.auto.constants import AVERAGING, PLANS, PRICES, TAILS, Traits
from entropdf.methods.auto.tails import softened, wide_law
from entropdf.methods.auto.univariate import leaning_right

KINDS = ("smooth", "family", "mixture", "family", "sharp", "smooth", "family", "mixture")
# Rows, and how many samples of them.
SIZES = ((20, 3), (60, 3), (100, 2), (200, 3), (200, 3), (500, 2), (1000, 2), (2000, 1), (8000, 1))
KEPT, NODES = 28, 320
RIDGE = 3e-4  # keeps prices that the data can't tell apart near the present ones


def rule(law):
    """Nodes and their widths, which follow the law's quantiles and go on past its ends."""
    draws = np.sort(law.sample(40_000, np.random.default_rng(0))[:, 0])
    first, median, third = np.quantile(draws, [0.25, 0.5, 0.75])
    low, high = np.arcsinh((draws[[0, -1]] - median) / (third - first))
    past = np.geomspace(1e-3, 2, 12)
    spaced = np.sinh(np.r_[np.linspace(low, high, NODES - 221)[1:-1], low - past, high + past])
    quantiles = np.quantile(draws, np.sin(np.linspace(0, np.pi / 2, 200)) ** 2)
    edges = np.sort(np.r_[quantiles, median + (third - first) * spaced])
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


def shares(log_heights, widths):
    masses = np.nan_to_num(np.exp(log_heights)) * widths
    return (masses / (masses.sum(-1, keepdims=True) + 1e-300)).astype(np.float32)


def candidates(seed):
    """For each sample of one law: what is needed to weigh its candidates, and to score their average."""
    kind, (rows, samples), plan = KINDS[seed % len(KINDS)], SIZES[seed % len(SIZES)], PLANS["normal"]
    law = laws.random_column(kind, seed)
    nodes, widths = rule(law)
    for sample in range(samples):
        x = law.sample(rows, np.random.default_rng([seed, sample]))
        reading = open_source(x, None, Declared(), {}).read()
        data = prepare(reading.held, reading.totals)
        cells, sign = leaning_right(data, plan.resolution)
        fits = sorted(fit_candidates(cells, plan), key=merit, reverse=True)[:KEPT]
        z, blanks = sign * data.columns[0].to_model(nodes), np.arange(KEPT) >= len(fits)
        fits += fits[:1] * blanks.sum()
        inside = (z > cells.edges[0]) & (z < cells.edges[-1])
        doubt = np.float32(np.exp(-rows / TAILS.doubt_rows))
        masses = shares([softened(fit)[0](z) for fit in fits], widths * inside)
        yield {
            "law": seed,
            "kind": kind,
            "rows": rows,
            "truth": shares(law.logpdf(nodes[:, None]), widths),
            "masses": (1 - doubt) * masses + doubt * shares(wide_law(cells)(z), widths * inside),
            "likelihood": np.where(blanks, -1e9, [fit.log_likelihood for fit in fits]),
            "traits": np.array([traits(fit) for fit in fits], float),
            "name": ["mixture" if traits(fit).mixture else fit.model.name for fit in fits],
        }


def errors(cache, settings, left_out=False):
    """For each law, the log of its squared Hellinger error plus 1 / (4 rows), and that value's gradient."""
    merits = cache["likelihood"] - cache["traits"] @ settings[:-1] - 1e6 * left_out
    best = merits.argmax(1)[:, None]
    freedom = np.exp(np.take_along_axis(cache["traits"][..., 0], best, 1))
    temperature = np.exp(settings[-1]) * freedom
    scores = (merits - merits.max(1, keepdims=True)) / temperature
    weights = special.softmax(scores, 1)
    roots = np.sqrt((weights.astype(np.float32)[:, None] @ cache["masses"])[:, 0]) + 1e-12
    ratios = np.sqrt(cache["truth"]) / roots
    losses = ((roots * (1 - ratios)) ** 2).sum(1) / 2 + 0.25 / cache["rows"]
    by_weight = -(cache["masses"] @ ratios[..., None])[..., 0] / 2
    by_score = weights * (by_weight - (weights * by_weight).sum(1, keepdims=True))
    slopes = -np.c_[((by_score / temperature)[:, None] @ cache["traits"])[:, 0], (by_score * scores).sum(1)]
    starts = np.unique(cache["law"], return_index=True)[1]
    totals = np.add.reduceat(losses, starts)
    return np.log(totals), np.add.reduceat(slopes, starts) / totals[:, None]


def tuned(cache, start, used):
    def objective(settings):
        logs, slopes = errors(cache, settings)
        change = settings - start
        loss, slope = logs[used].mean() + RIDGE * change @ change, slopes[used].mean(0) + 2 * RIDGE * change
        return 100 * loss, 100 * slope

    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxfun": 100}).x


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a .npz file, which is made if it is missing")
    parser.add_argument("--laws", type=int, default=1008)
    options = parser.parse_args()
    if not options.cache.exists():
        with np.errstate(all="ignore"):
            samples = [sample for seed in range(options.laws) for sample in candidates(seed)]
        np.savez(options.cache, **{key: [sample[key] for sample in samples] for key in samples[0]})
    cache = dict(np.load(options.cache))
    seeds, starts = np.unique(cache["law"], return_index=True)
    groups = {"all": seeds >= 0} | {kind: cache["kind"][starts] == kind for kind in laws.ONE_COLUMN}

    def row(name, changes):
        return [name, *(f"{np.expm1(changes[group].mean()):+.1%}" for group in groups.values())]

    present, half = np.r_[PRICES, np.log(AVERAGING.temperature)], seeds // 72 % 2 == 0
    crossed = np.where(half, *(errors(cache, tuned(cache, present, used))[0] for used in (~half, half)))
    settings, before = tuned(cache, present, groups["all"]), errors(cache, present)[0]
    print(Traits(*settings[:-1].round(2).tolist()), f"temperature={np.exp(settings[-1]):.2f}\n")
    masks = {name: cache["name"] == name for name in np.unique(cache["name"])}
    masks |= {
        f"{key} networks": cache["traits"][..., Traits._fields.index(key)] for key in ("smooth", "sharp")
    }
    rows = [row(f"without {name}", errors(cache, present, mask)[0] - before) for name, mask in masks.items()]
    laws.print_table(["error", *groups], [row("tuned on the other half", crossed - before), *rows])


if __name__ == "__main__":
    main()
