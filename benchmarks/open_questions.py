"""The first paper's open questions, for docs/open-questions.md: what moves the error of `NeuralMaxEnt`?

python benchmarks/open_questions.py [--runs N] [--image FILE]
"""

import argparse
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from scipy import special, stats

import entropdf
from entropdf import NeuralMaxEnt

BLUE, ORANGE = "#1f6fb4", "#d9700e"


class BetaMixture:
    """Products of beta laws on the unit cube, so that the box is known and the truth is in closed form."""

    def __init__(self, shares, a, b, dim=1):
        self.shares, self.a, self.b, self.dim = np.array(shares), np.array(a), np.array(b), dim

    def rvs(self, size, random_state):
        part = random_state.choice(len(self.shares), (size, 1), p=self.shares)
        return random_state.beta(self.a[part], self.b[part], (size, self.dim))

    def logpdf(self, x):
        parts = stats.beta.logpdf(np.reshape(x, (-1, self.dim, 1)), self.a, self.b).sum(1)
        return special.logsumexp(parts, 1, self.shares)


ONE_MODE = BetaMixture([1.0], [2], [5])
THREE_MODES = BetaMixture([0.45, 0.2, 0.35], [5, 100, 30], [20, 100, 8])
QUESTIONS = {
    "rows": {f"{rows:,}": (NeuralMaxEnt(), rows) for rows in (100, 300, 1000, 10_000, 100_000)},
    "network, 10,000 rows": {
        f"{hidden} {name}": (NeuralMaxEnt(hidden, activation=name), 10_000)
        for hidden, name in (((8, 4), "relu"), ((8, 4), "swish"), ((32, 16), "relu"))
    },
    "activation": {
        name: (NeuralMaxEnt(activation=name), 1000) for name in ("relu", "swish", "tanh", "sigmoid")
    },
    "hidden": {
        str(hidden): (NeuralMaxEnt(hidden), 1000) for hidden in ((4,), (32,), (8, 4), (32, 16), (8, 8, 8, 4))
    },
    "weight_decay, hidden, rows": {
        f"{'default' if decay is None else decay}, {hidden}, 200": (
            NeuralMaxEnt(hidden, weight_decay=decay),
            200,
        )
        for hidden in ((8, 4), (32, 16))
        for decay in (0, None, 5)
    },
    "constraints": {str(count): (NeuralMaxEnt(constraints=count), 1000) for count in (1, 2, 8)},
}


@cache
def study(law, method, rows, runs, vary):
    bounds = dict.fromkeys(range(law.dim), (0, 1))
    result = entropdf.study(law, method=method, rows=rows, runs=runs, vary=vary, bounds=bounds)
    return result.reproducibility or result.repeatability


def mean(bundle, statistic="L1 error"):
    row = bundle.table[statistic]
    return f"{row['mean']:.3f} ± {row['std'] / np.sqrt(len(bundle.densities)):.3f}"


def show(*cells, heading=False):
    print("\n" * heading + f"| {' | '.join(cells)} |" + f"\n|{' --- |' * len(cells)}" * heading, flush=True)


def main(runs, image):
    laws = ONE_MODE, THREE_MODES
    show("L1 between fits", "one mode", "three modes", heading=True)
    for vary in ("seed", "sample"):
        bundles = [study(law, NeuralMaxEnt(), 1000, 3 * runs, vary) for law in laws]
        show(f"another {vary}", *(mean(bundle, "L1 between fits") for bundle in bundles))
    for question, settings in QUESTIONS.items():
        show(question, "one mode", "three modes", heading=True)
        for label, (method, rows) in settings.items():
            show(label, *(mean(study(law, method, rows, runs, "sample")) for law in laws))
    methods = NeuralMaxEnt(), NeuralMaxEnt((32, 16), activation="swish")
    show("columns", "(8, 4) relu", "(32, 16) swish", heading=True)
    for dim in (1, 2, 3, 5):
        law = BetaMixture([0.6, 0.4], [3, 8], [8, 3], dim)
        show(str(dim), *(mean(study(law, method, 1000, runs // 2, "sample")) for method in methods))

    figure, x = Figure((9, 2.8), layout="constrained"), np.linspace(0, 1, 500)
    panels = (
        (1000, "seed", "One sample of 1,000"),
        (1000, "sample", "Samples of 1,000"),
        (10_000, "sample", "Samples of 10,000"),
    )
    for axes, (rows, vary, title) in zip(figure.subplots(1, 3, sharey=True), panels, strict=True):
        curves = study(THREE_MODES, NeuralMaxEnt(), rows, 3 * runs if rows == 1000 else runs, vary).pdf(x)
        axes.plot(x, curves[:runs].T, color=BLUE if vary == "sample" else ORANGE, alpha=0.4, linewidth=0.8)
        axes.plot(x, np.exp(THREE_MODES.logpdf(x)), color="black", linewidth=1.3, label="true")
        axes.set(title=f"{title}, {runs} fits", xlabel="x", xlim=(0, 1))
    figure.axes[0].set(ylabel="density", ylim=(0, None))
    figure.axes[-1].legend(frameon=False)
    figure.savefig(image, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--image", default="docs/images/open-questions.png")
    main(**vars(parser.parse_args()))
