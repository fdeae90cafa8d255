"""Tune how the models of several columns are blended, on random laws, and ablate each family of them.

    python benchmarks/tune_joint.py races.pickle

The races run once, in a few minutes, and are kept in that file. The results go in
`methods/auto/constants.py`.
"""

import argparse
import pickle
from dataclasses import replace
from pathlib import Path
from unittest import mock

import laws
import numpy as np
from scipy import optimize, stats

import entropdf
from entropdf.density.points import log_density
from entropdf.methods.auto import multivariate
from entropdf.methods.auto.blending import blend, weigh
from entropdf.methods.auto.constants import BLENDING

TESTS = 3000
HOPELESS = 60  # nats behind the best


def random_hierarchy(dim, seed):
    """Positive columns of classical families, whose scale and shape drift with earlier columns."""
    rng = np.random.default_rng(seed)
    families = [
        lambda spread, scale: stats.lognorm(spread, scale=scale),
        lambda spread, scale: stats.gamma(spread**-2, scale=scale * spread**2),
        lambda spread, scale: stats.weibull_min(1.2 / spread, scale=scale),
    ]
    links = [
        (
            rng.permutation(j)[:2],
            rng.normal(size=(2, 2)) * [0.6, 0.25],
            rng.uniform(0.15, 0.7),
            rng.choice(families),
        )
        for j in range(dim)
    ]

    def law(x, parents, slopes, spread, family):
        scale, stretch = np.exp(np.log(0.3 + np.abs(x[:, parents])) @ slopes[: len(parents)]).T
        return family(np.minimum(spread * stretch, 1.2), scale)

    def sample(n, rng):
        x = np.zeros((n, dim))
        for j, link in enumerate(links):
            x[:, j] = law(x, *link).rvs(n, random_state=rng)
        return x

    return laws.Law(lambda x: sum(law(x, *link).logpdf(x[:, j]) for j, link in enumerate(links)), sample)


def random_ellipsoids(dim, seed):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(rng.integers(1, 5), dim, dim + 2)) / np.sqrt(dim)
    parts = [
        stats.multivariate_t(rng.normal(0, 1.5, dim), root @ root.T, rng.choice([4, 10, 99]))
        for root in roots
    ]
    return laws.blend(
        *(
            (rng.uniform(1, 4), laws.Law(part.logpdf, lambda n, rng, p=part: p.rvs(n, rng).reshape(n, dim)))
            for part in parts
        )
    )


MAKERS = (
    laws.random_graph,
    random_hierarchy,
    laws.random_clusters,
    laws.random_copula,
    lambda dim, seed: laws.mixed(laws.random_graph(dim, seed), dim, seed),
    random_ellipsoids,
)
SHAPES = (
    (2, 200),
    (3, 1000),
    (5, 300),
    (2, 2000),
    (3, 200),
    (8, 700),
    (2, 600),
    (4, 2500),
    (2, 300),
    (4, 500),
    (2, 1000),
)


def race(law, rows, seed):
    """The candidates, the rows' weights, and each candidate's density over the truth's at its draws."""
    x, tests = (law.sample(n, np.random.default_rng([n, seed])) for n in (rows, TESTS))
    with mock.patch.object(multivariate, "blend", wraps=blend) as blended:
        columns = entropdf.fit(x, rng=seed).columns
    candidates, weights = blended.call_args.args
    tested = ~np.isnan([one.held_out for one in candidates]).any(0)
    scores = np.array([np.maximum(one.expected()[tested], -30).mean() * rows for one in candidates])
    best = [scores[[one.family == other.family for other in candidates]].max() for one in candidates]
    kept = [
        one for one, score, rival in zip(candidates, scores, best, strict=True) if score > rival - HOPELESS
    ]
    ratios = np.exp(
        np.minimum([log_density(columns, one.build(), tests) for one in kept] - law.logpdf(tests), 5)
    )
    return [replace(one, build=None) for one in kept], weights, ratios.astype(np.float32)


def errors(races, constants, left_out=lambda candidate: False):
    """The log of each blend's squared Hellinger error plus 1 / (4 rows), and its number of members."""
    results = []
    for candidates, weights, ratios in races:
        kept = [k for k, one in enumerate(candidates) if not left_out(one)] or [0]
        order, shares = weigh([candidates[k] for k in kept], weights, constants)
        error = np.mean((1 - np.sqrt(shares @ ratios[kept][order])) ** 2) / 2
        results.append((np.log(error + 0.25 / len(weights)), len(order)))
    return np.transpose(results)


def moved(steps):
    """The constants, each moved by a step of about 1."""
    prices = {
        family: BLENDING.prices[family] + 6 * step
        for family, step in zip(("chain", "networks", "tilt"), steps, strict=False)
    }
    averaging = {
        family: BLENDING.averaging[family] + 0.3 * step
        for family, step in zip(BLENDING.averaging, steps[3:], strict=False)
    }
    scaled = {
        name: getattr(BLENDING, name) * np.exp(step)
        for name, step in zip(("parameter_price", "temperature", "warming", "pull"), steps[6:], strict=True)
    }
    return replace(BLENDING, prices={**BLENDING.prices, **prices}, averaging=averaging, **scaled)


def tuned(races):
    def objective(steps):
        return errors(races, moved(steps))[0].mean() + 0.003 * steps @ steps

    simplex = np.vstack([np.zeros(10), 0.8 * np.eye(10)])
    return moved(
        optimize.minimize(
            objective, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex, "maxfev": 120}
        ).x
    )


ABLATIONS = {
    "mixtures of the columns": lambda one: one.family == "mixture" and "scores" not in one.name,
    "mixtures of normal scores": lambda one: one.family == "mixture" and "scores" in one.name,
    "chains": lambda one: "chain" in one.name,
    "rotations": lambda one: "rotated" in one.name,
    "the links' networks": lambda one: one.family == "networks",
    "the tilted normal law": lambda one: one.family == "tilt",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="a file of your own making, which is made if it is missing")
    parser.add_argument("--laws", type=int, default=48)
    parser.add_argument("--tune", action="store_true", help="search for better constants too")
    options = parser.parse_args()
    if not options.cache.exists():
        cases = (
            (MAKERS[seed % len(MAKERS)], *SHAPES[seed % len(SHAPES)], seed) for seed in range(options.laws)
        )
        races = [race(make(dim, 1000 + 7 * seed), rows, seed) for make, dim, rows, seed in cases]
        options.cache.write_bytes(pickle.dumps(races))
    races = pickle.loads(options.cache.read_bytes())
    present = errors(races, BLENDING)[0]
    changes = {
        f"without {name}": errors(races, BLENDING, rule)[0] - present for name, rule in ABLATIONS.items()
    }
    if options.tune:
        print(constants := tuned(races))
        changes["tuned"] = errors(races, constants)[0] - present
    rows = [
        [name, f"{np.expm1(logs.mean()):+.1%}", f"{np.expm1(logs.max()):+.0%}"]
        for name, logs in changes.items()
    ]
    laws.print_table(["error", "geometric mean", "worst law"], rows)


if __name__ == "__main__":
    main()
