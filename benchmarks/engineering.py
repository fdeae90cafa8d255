"""How safe and how useful basis values and return levels are.

python benchmarks/engineering.py basis|extremes [RUNS]
"""

import sys

import numpy as np
import pandas as pd
from laws import print_table
from scipy import signal, stats

import entropdf

STRENGTHS = {
    "Weibull, modulus 10": stats.weibull_min(10, scale=500),
    "Weibull, modulus 25": stats.weibull_min(25, scale=500),
    "normal, CV 8%": stats.norm(500, 40),
    "lognormal, CV 10%": stats.lognorm(0.1, scale=500),
    "lognormal, CV 20%": stats.lognorm(0.2, scale=500),
    "logistic, CV 8%": stats.logistic(500, 22),
    "Weibull from 300 up": stats.weibull_min(3, 300, 200),
    "Student's t, 5 degrees": stats.t(5, 500, 30),
}


def basis(runs=200):
    def lines():
        for name, law in STRENGTHS.items():
            samples = (law.rvs(30 + run % 11, random_state=50_000 + run) for run in range(runs))
            bounds = [entropdf.uncertainty(x).bound(lambda d: d.ppf([0.01, 0.1])) for x in samples]
            ratios = bounds / law.ppf([0.01, 0.1])
            yield [name, *(f"{np.mean(one < 1):.0%} ({np.median(one):.0%})" for one in ratios.T)]

    print_table(["Strengths, 30 to 40", "A-basis", "B-basis"], lines())


def moving_maximum(rng, rows):
    """Gumbel margins, and an extremal index of 1/8."""
    return np.lib.stride_tricks.sliding_window_view(rng.gumbel(size=rows + 7), 8).max(1) - np.log(8)


def max_autoregression(rng, rows):
    """Gumbel margins, and an extremal index of 0.3."""
    decay = np.log(0.7) * np.arange(rows + 50)
    return (np.maximum.accumulate(rng.gumbel(size=rows + 50) + np.log(0.3) - decay) + decay)[50:]


def autoregression(rng, rows):
    """Normal, with ρ = 0.9. Its storms shorten as the level rises."""
    return signal.lfilter([np.sqrt(0.19)], [1, -0.9], rng.normal(size=rows + 99))[99:]


def peaks_over_threshold(x, years):
    from pyextremes import EVA

    model = EVA(pd.Series(x, pd.date_range("1970", periods=len(x), freq="D")))
    model.get_extremes("POT", threshold=np.quantile(x, 0.97), r="10D")
    model.fit_model()
    return model.get_return_value(years)[0]


def extremes(runs=40, years=100, per=365.2425):
    def lines():
        for series in (moving_maximum, max_autoregression, autoregression):
            long = series(np.random.default_rng(0), int(1000 * years * per))
            truth = np.sort(long[: len(long) // 365 * 365].reshape(-1, 365).max(1))[-1000]
            found = []
            for run in range(runs):
                doubt = entropdf.uncertainty(
                    x := series(np.random.default_rng(run + 1), int(30 * per)), replicates=199
                )
                low, high = doubt.interval(lambda d: d.return_level(years, per))
                levels = (
                    doubt.density.return_level(years, per),
                    doubt.density.isf(1 / years / per),
                    peaks_over_threshold(x, years),
                )
                found.append([*((np.array(levels) - truth) / long[: 10**6].std()), low < truth < high])
            *errors, covered = np.transpose(found)
            cells = (f"{one.mean():+.2f} ± {one.std():.2f}" for one in errors)
            yield [series.__name__.replace("_", " "), *cells, f"{covered.mean():.0%}"]

    print_table(["Series", "`return_level`", "Every row counted", "pyextremes", "90% covers"], lines())


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
