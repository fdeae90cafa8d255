"""How often `check` passes a true density, and how often it rejects a wrong one.

python benchmarks/checks.py [true] [wrong] [fitted] [--runs N]
"""

import argparse
from collections import Counter
from functools import cache

import numpy as np
from scipy import signal, special, stats

import entropdf

ROWS = 500


def correlated(n, rng, dim=2, correlation=0.6):
    covariance = correlation ** np.abs(np.subtract.outer(range(dim), range(dim)))
    return rng.multivariate_normal(np.zeros(dim), covariance, n)


def student_copula(n, rng, freedom=3):
    """Normal margins, and the correlation of `correlated`, but joint extremes."""
    return special.ndtri(
        stats.t.cdf(correlated(n, rng) / np.sqrt(rng.chisquare(freedom, (n, 1)) / freedom), freedom)
    )


def clayton_copula(n, rng, theta=1.4):
    """Normal margins, and the Kendall's τ of `correlated`, but only the low values go together."""
    return special.ndtri(
        (1 + rng.exponential(size=(n, 2)) / rng.gamma(1 / theta, size=(n, 1))) ** (-1 / theta)
    )


def one_pair_loosened(n, rng):
    x = correlated(n, rng, 10)
    x[:, 0] = 0.3 * x[:, 1] + np.sqrt(1 - 0.3**2) * rng.normal(size=n)
    return x


def with_mode(x, rng, share, centre, width):
    return np.where(rng.random((len(x), 1)) < share, rng.normal(centre, width, x.shape), x)


LAWS = {
    "normal": (lambda n, rng: rng.normal(size=(n, 1)), {}),
    "gamma": (lambda n, rng: rng.gamma(3, size=n), {}),
    "two modes": (lambda n, rng: rng.normal(rng.choice([-2, 2], n)), {}),
    "Student": (lambda n, rng: rng.standard_t(5, n) * np.sqrt(3 / 5), {}),
    "point mass": (lambda n, rng: np.maximum(rng.normal(0.5, 1, n), 0), {"bounds": (0, None)}),
    "periodic": (lambda n, rng: np.degrees(rng.vonmises(0, 1, n)) % 360, {"periodic": (0, 360)}),
    "2-D": (correlated, {}),
    "10-D": (lambda n, rng: correlated(n, rng, 10), {}),
}


@cache
def model(law):
    draw, options = LAWS[law]
    return entropdf.fit(draw(20_000, np.random.default_rng(0)), effort="fast", **options)


def censored(x, rng):
    limits = rng.gamma(4, size=len(x))
    return np.minimum(x, limits), {"right_censored": x > limits}


def weighted(x, rng):
    """High values are sampled more often, and weighted down."""
    chance = 0.2 + 0.8 * special.ndtr(x)
    kept = rng.random(len(x)) < chance
    return x[kept], {"weights": 1 / chance[kept]}


def late_entry(x, rng):
    entries = rng.uniform(0, 4, len(x))
    return x[x > entries], {"truncated_below": entries[x > entries]}


def mostly_censored(_, rng):
    x, limits = model("gamma").sample(4 * ROWS, rng), rng.uniform(0, 0.8, 4 * ROWS)
    return np.minimum(x, limits), {"right_censored": x > limits}


def series(_, rng):
    scores = signal.lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.normal(size=6 * ROWS))[ROWS:]
    return model("gamma").ppf(special.ndtr(scores)), {}


def batches(_, rng):
    labels = np.arange(2 * ROWS) % 50
    scores = 0.6 * rng.normal(size=50)[labels] + 0.8 * rng.normal(size=2 * ROWS)
    return model("gamma").ppf(special.ndtr(scores)), {"groups": labels}


def pair_entered_late(x, rng):
    entries = rng.uniform(-3, 1, len(x))
    seen = x[:, 1] > entries
    return x[seen], {"truncated_below": {1: entries[seen]}}


# The model, and what happens to its own draws.
TRUE = {
    **{law: (law, lambda x, rng: (x, {})) for law in ("gamma", "two modes", "point mass", "2-D", "10-D")},
    "periodic, rounded to 10°": ("periodic", lambda x, rng: (x.round(-1) % 360, {})),
    "rounded to 1": ("gamma", lambda x, rng: (x.round(), {})),
    "a third censored": ("gamma", censored),
    "98% censored, 2000 rows": ("gamma", mostly_censored),
    "late entry": ("gamma", late_entry),
    "series, ρ = 0.9, 2500 rows": ("gamma", series),
    "50 batches of 20": ("gamma", batches),
    "2-D, late entry": ("2-D", pair_entered_late),
    "weighted": ("normal", weighted),
    "2-D, 5000 rows": ("2-D", lambda x, rng: (model("2-D").sample(5000, rng), {})),
    "2-D, rounded to 1": ("2-D", lambda x, rng: (x.round(), {})),
    "2-D, a fifth missing": ("2-D", lambda x, rng: (np.where(rng.random(x.shape) < 0.2, np.nan, x), {})),
}
# The model, and the law that the data really follows.
WRONG = {
    "tail: Student t5, same variance": ("normal", LAWS["Student"][0]),
    "tail: Student t3, same variance": ("normal", lambda n, rng: rng.standard_t(3, n) / np.sqrt(3)),
    "tail: normal, model t5": ("Student", LAWS["normal"][0]),
    "tail: lognormal, model gamma": ("gamma", lambda n, rng: rng.lognormal(0.955, 0.536, n)),
    "mode: 2% at 4σ": ("normal", lambda n, rng: with_mode(rng.normal(size=(n, 1)), rng, 0.02, 4, 0.3)),
    "mode: 10% at 1σ": ("normal", lambda n, rng: with_mode(rng.normal(size=(n, 1)), rng, 0.1, 1, 0.1)),
    "mode: 2-D, 3% off the axis": (
        "2-D",
        lambda n, rng: with_mode(correlated(n, rng), rng, 0.03, [1.5, -1.5], 0.2),
    ),
    "dependence: 0.45 for 0.6": ("2-D", lambda n, rng: correlated(n, rng, correlation=0.45)),
    "dependence: Clayton copula": ("2-D", clayton_copula),
    "dependence: t3 copula": ("2-D", student_copula),
    "dependence: 10-D, one link 0.3": ("10-D", one_pair_loosened),
}


def show(label, results):
    failures = Counter(finding.name for result in results for finding in result.checks if not finding.passed)
    causes = ", ".join(f"{name} {count}" for name, count in failures.most_common())
    print(f"  {label:36} passed {sum(map(bool, results)):4} of {len(results):<5} {causes}", flush=True)


def generators(label, runs):
    return [np.random.default_rng([run, *label.encode()]) for run in range(runs)]


def true(runs):
    for label, (law, spoil) in TRUE.items():
        samples = [(*spoil(model(law).sample(ROWS, rng), rng), rng) for rng in generators(label, runs)]
        show(label, [entropdf.check(model(law), x, rng=rng, **options) for x, options, rng in samples])


def wrong(runs):
    for label, (law, draw) in WRONG.items():
        show(
            label,
            [entropdf.check(model(law), draw(ROWS, rng), rng=rng) for rng in generators(label, runs // 4)],
        )


def fitted(runs):
    """Fits to 500 rows, which are close to the truth but not true."""
    for law, method in (
        ("gamma", "auto"),
        ("two modes", "auto"),
        ("two modes", entropdf.SlicedNormal(degree=1)),
    ):
        draw, own, new = LAWS[law][0], [], []
        for rng in generators(law, runs // 5):
            density = entropdf.fit(x := draw(ROWS, rng), method)
            own.append(entropdf.check(density, x, rng=rng))
            new.append(entropdf.check(density, draw(ROWS, rng), rng=rng))
        show(f"{law}, {density.report.method}, own rows", own)
        show(f"{law}, {density.report.method}, new rows", new)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (true, wrong, fitted)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=150)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        print(name)
        parts[name](arguments.runs)
