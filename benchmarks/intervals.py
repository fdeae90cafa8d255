"""How often 90% intervals for quantiles cover the truth, and how wide they are, beside two usual ways.

    python benchmarks/intervals.py [RUNS]

Widths are medians over the runs, in interquartile ranges of the law, then geometric means over the laws.
"""

import sys
import warnings

import numpy as np
from laws import print_table
from scipy import special, stats

import entropdf

P = np.array([0.5, 1e-2, 1 - 1e-2, 1e-4, 1 - 1e-4])
NAMES = ("median", "lower 1e-2", "upper 1e-2", "lower 1e-4", "upper 1e-4")
LAWS = {
    "normal": stats.Normal(),
    "lognormal": stats.exp(0.5 * stats.Normal()),
    "Weibull": stats.make_distribution(stats.weibull_min)(c=3),
    "Student's t": stats.make_distribution(stats.t)(df=5),
    "gamma": stats.make_distribution(stats.gamma)(a=2),
    # In no family that the default knows:
    "exponentially modified normal": stats.make_distribution(stats.exponnorm)(K=1.5),
    "inverse Gaussian": stats.make_distribution(stats.invgauss)(mu=0.4),
    "Burr": stats.make_distribution(stats.burr12)(c=4, d=2),
    "flat-topped": stats.make_distribution(stats.gennorm)(beta=3.5),
    "asymmetric Laplace": stats.make_distribution(stats.laplace_asymmetric)(kappa=1.5),
}
RESAMPLES = 99


def ours(x, rng):
    return entropdf.uncertainty(x, rng=rng, replicates=199).interval(lambda density: density.ppf(P))


def bootstrapped_kde(x, rng):
    width = x.std() * len(x) ** -0.2
    grid = np.linspace(x.min() - 5 * width, x.max() + 5 * width, 600)
    counts = rng.multinomial(len(x), np.full(len(x), 1 / len(x)), RESAMPLES)
    cdfs = counts @ special.ndtr((grid - x[:, None]) / width) / len(x)
    return np.quantile([np.interp(P, cdf, grid) for cdf in cdfs], [0.05, 0.95], axis=0)


def pareto_tails(x, rng):
    """Bootstrapped fits to the outer tenths, by probability-weighted moments; the sample's own median."""
    resamples, count = np.sort(rng.choice(x, (RESAMPLES, len(x)))), len(x) // 10
    quantiles = np.tile(np.median(resamples, axis=1), (len(P), 1))
    for index, p in enumerate(P[1:], 1):
        sign = 1 if p > 0.5 else -1
        ordered = sign * resamples[:, ::sign]
        excess = ordered[:, -count:] - ordered[:, -count - 1, None]
        mean, weighted = excess.mean(1), (excess * (1 - (np.arange(count) + 0.65) / count)).mean(1)
        shape, scale = 2 - mean / (mean - 2 * weighted), 2 * mean * weighted / (mean - 2 * weighted)
        quantiles[index] = sign * (
            ordered[:, -count - 1] + stats.genpareto.isf(10 * min(p, 1 - p), shape, 0, scale)
        )
    return np.nanquantile(quantiles, [0.05, 0.95], axis=1)


def main(runs):
    warnings.simplefilter("ignore")
    rows, by_law = [], []
    for n in (100, 500, 5000):
        for label, method in {
            "entropdf": ours,
            "bootstrapped KDE": bootstrapped_kde,
            "Pareto tail": pareto_tails,
        }.items():
            coverage, widths = [], []
            for index, (name, law) in enumerate(LAWS.items()):
                generators = [np.random.default_rng([n, index, run]) for run in range(runs)]
                low, high = np.swapaxes([method(law.sample(n, rng=rng), rng) for rng in generators], 0, 1)
                coverage.append(((low <= law.icdf(P)) & (law.icdf(P) <= high)).mean(0))
                widths.append(np.median(high - low, axis=0) / (law.icdf(0.75) - law.icdf(0.25)))
                if n == 500 and method is ours:
                    by_law.append([name, *cells(coverage[-1], widths[-1])])
            rows.append([n, label, *cells(np.mean(coverage, axis=0), stats.gmean(widths))])
    print_table(["n", "Method", *NAMES], rows)
    print_table(["Law, n = 500", *NAMES], by_law)


def cells(coverage, widths):
    return [f"{share:.0%} ({width:.2g})" for share, width in zip(coverage, widths, strict=True)]


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
