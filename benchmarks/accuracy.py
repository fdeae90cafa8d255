"""Accuracy of the default fit beside its peers, and with each of its parts removed.

    python benchmarks/accuracy.py [one] [several] [modes] [gallery]

The error is the squared Hellinger distance to the truth, plus 1 / (4n): that of a correct two-parameter
family, so that luck near the limit counts for little. A gain is another error over ours.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from laws import BERLINET_DEVROYE, MARRON_WAND, RANDOM, TWO_MODES, print_table, squared_hellinger
from matplotlib.figure import Figure
from peers import ours, peers_for
from scipy.stats import gmean

from entropdf.methods.auto.constants import JOINT_PLANS, PLANS

# What to change in the plans for one column, and in those for several. `tune.py` and `tune_joint.py` ablate
# the other parts, on more laws.
ABLATIONS_ONE = {"networks": ({"smooth": 0, "sharp": 0}, {})}
ABLATIONS_SEVERAL = {"the links' networks": ({}, {"networks": False}), "mixtures": ({}, {"parts": 1})}


def without(changes, x):
    one, several = (
        {effort: replace(plan, **change) for effort, plan in plans.items()}
        for plans, change in zip((PLANS, JOINT_PLANS), changes, strict=True)
    )
    with mock.patch.dict(PLANS, one), mock.patch.dict(JOINT_PLANS, several):
        return ours(x)


def errors_on(law, n, repeats, ablations):
    samples = [law.sample(n, np.random.default_rng([n, seed])) for seed in range(repeats)]
    fits = {"ours": ours, **peers_for(samples[0].shape[1])}
    fits |= {("without", name): partial(without, changes) for name, changes in ablations.items()}

    def error(name, x):
        try:
            return squared_hellinger(law, fits[name](x))
        except ValueError, RuntimeError:
            if name == "ours":
                raise
            return 1.0

    return {name: np.mean([error(name, x) for x in samples]) + 0.25 / n for name in fits}


def run(title, laws, sizes, repeats, ablations):
    gains, rows = defaultdict(list), []
    for name, law in laws.items():
        rows.append([name])
        for n in sizes:
            errors = errors_on(law, n, repeats, ablations)
            own = errors.pop("ours")
            best = min((key for key in errors if isinstance(key, str)), key=errors.get)
            for key, error in (*errors.items(), ("best peer in hindsight", errors[best])):
                gains[key].append(error / own)
            rows[-1].append(f"{errors[best] / own:.2f} ({best})")
        print(*rows[-1], file=sys.stderr)
    print(f"## {title}\n")
    print_table(["Law", *(f"n = {n}" for n in sizes)], rows)
    labels = {key: key if isinstance(key, str) else "ours " + " ".join(key) for key in gains}
    summary = [[labels[key], f"{gmean(g):.2f}", f"{min(g):.2f}", f"{max(g):.2f}"] for key, g in gains.items()]
    print_table(["Gain over", "Geometric mean", "Least", "Greatest"], summary)


def gallery(path):
    laws = MARRON_WAND | BERLINET_DEVROYE
    names = ("strongly skewed", "asymmetric claw", "uniform scale mixture", "caliper", "sawtooth")
    fits = {"entropdf": ours} | {name: fit for name, fit in peers_for(1).items() if name != "SciPy KDE"}
    figure = Figure(figsize=(12, 9), layout="constrained")
    axes = figure.subplots(len(names), len(fits), sharex="row", sharey="row")
    for row, name in zip(axes, names, strict=True):
        x = laws[name].sample(2000, np.random.default_rng(0))
        grid = np.linspace(x.min() - 0.06 * np.ptp(x), x.max() + 0.06 * np.ptp(x), 900)[:, None]
        truth = np.exp(laws[name].logpdf(grid))
        for panel, (label, fit) in zip(row, fits.items(), strict=True):
            law = fit(x)
            panel.fill_between(grid[:, 0], truth, color="0.85", linewidth=0)
            panel.plot(grid, np.exp(law.logpdf(grid)), color="C0" if fit is ours else "C1", linewidth=1.2)
            panel.set(ylim=(0, 1.3 * truth.max()), yticks=[])
            panel.set_title(f"{label}: {squared_hellinger(laws[name], law):.4f}", fontsize=10)
        row[0].set_ylabel(name)
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["one", "several", "modes", "gallery"]
    if "one" in parts:
        run("Marron and Wand", MARRON_WAND, (200, 2000), 2, ABLATIONS_ONE)
        run("Berlinet and Devroye", BERLINET_DEVROYE, (200, 2000), 2, ABLATIONS_ONE)
    if "several" in parts:
        run("Random laws", RANDOM, (500, 4000), 1, {})
    if "modes" in parts:
        run("Two modes", TWO_MODES, (4000,), 1, ABLATIONS_SEVERAL)
    if "gallery" in parts:
        gallery(Path(__file__).parents[1] / "docs" / "images" / "gallery.png")
