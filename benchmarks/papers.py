"""Reproduce the three experiments of the two papers, and draw the figures of docs/papers.md.

python benchmarks/papers.py [peak] [ring] [mixture] [--runs N] [--images FOLDER]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import special, stats

import entropdf

TRUE_STYLE = {"color": "black", "linewidth": 1.3, "label": "true"}
BLUE, ORANGE = "#1f6fb4", "#d9700e"
RING_WIDTH, RING_LEAN = 0.15, 0.8
MIXTURE_MEANS, MIXTURE_SHARES = np.array([1, 3, 6, 9]), np.array([0.2, 0.1, 0.3, 0.4])


def peak_sample(n, rng):
    return rng.random(n) ** 2 - rng.random(n) ** 3


def peak_cdf(x):
    """P(U² - V³ ≤ x), which is the mean over V of the root of x + V³, clipped to [0, 1]."""
    cubes = ((np.arange(20_000) + 0.5) / 20_000) ** 3
    return np.array([np.sqrt(np.clip(value + cubes, 0, 1)).mean() for value in x])


def ring_sample(n, rng):
    """A normal radius about 1, and a von Mises angle."""
    radius, angle = rng.normal(1, RING_WIDTH, n), rng.vonmises(0, RING_LEAN, n)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def ring_pdf(x):
    radius = np.hypot(x[..., 0], x[..., 1])
    around = np.exp(RING_LEAN * x[..., 0] / radius) / (2 * np.pi * special.i0(RING_LEAN))
    return stats.norm.pdf(radius, 1, RING_WIDTH) * around / radius


def mixture_sample(n, rng):
    return rng.normal(rng.choice(MIXTURE_MEANS, n, p=MIXTURE_SHARES), 0.5)


def mixture_pdf(x):
    return stats.norm.pdf(x[:, None], MIXTURE_MEANS, 0.5) @ MIXTURE_SHARES


def repeated_fits(draw, rows, method, runs):
    """Fits to fresh samples, each with its sample."""
    fits, seconds = [], []
    for run in range(runs):
        sample, started = draw(rows, np.random.default_rng([run, rows])), time.perf_counter()
        fits.append((entropdf.fit(sample, method, rng=run), sample))
        seconds.append(time.perf_counter() - started)
    print(f"\n{method}, {fits[0][0].report.parameters} parameters, {runs} runs on {rows:,} rows")
    show("seconds to fit (the first compiles)", seconds)
    show("error of λ0, nats", [density.report.normaliser_error for density, _ in fits])
    return fits


def show(label, values, goal=None):
    met = f"  below {goal:g} in {np.sum(np.less(values, goal))} of {len(values)}" if goal else ""
    print(f"  {label:38} median {np.median(values):<9.2g} worst {np.max(values):<9.2g}{met}", flush=True)


def peak(runs=110):
    fits = repeated_fits(peak_sample, 1000, entropdf.NeuralMaxEnt(), runs)
    edges = np.linspace(-1, 1, 2001)
    cdf, x = peak_cdf(edges), (edges[1:] + edges[:-1]) / 2
    truth = np.interp((np.arange(50_000) + 0.5) / 50_000, cdf, edges)
    show("MMD², fit to its sample", [entropdf.mmd2(*fit) for fit in fits], 1e-4)
    show("MMD², fit to the true law", [entropdf.mmd2(density, truth) for density, _ in fits])
    distances = [entropdf.mmd2(sample, truth) for _, sample in fits]
    show(f"MMD², sample to law (mean {np.mean(distances):.1e})", distances)

    figure = Figure((9, 3.2), layout="constrained")
    one, bundle = figure.subplots(1, 2, sharey=True)
    one.hist(fits[0][1], 40, density=True, color="0.85", label="sample")
    one.plot(x, fits[0][0].pdf(x), color=BLUE, label="fitted")
    for density, _ in fits:
        bundle.plot(x, density.pdf(x), color=BLUE, alpha=0.2, linewidth=0.6)
    for axes, title in ((one, "The first run"), (bundle, f"{runs} runs on fresh samples")):
        axes.plot(x, np.diff(cdf) / np.diff(edges), **TRUE_STYLE)
        axes.set(title=title, xlabel="x = u² − v³", xticks=np.linspace(-1, 1, 5), ylim=(0, 2.8))
    one.set_ylabel("density")
    one.legend(frameon=False)
    return figure


def ring(runs=20):
    fits = repeated_fits(ring_sample, 1000, entropdf.NeuralMaxEnt((40, 30, 20, 10, 5), 1, "swish"), runs)
    side = np.linspace(-1.7, 1.7, 200)
    grid = np.stack(np.meshgrid(side, side), -1)
    true, maps = ring_pdf(grid), [density.pdf(grid) for density, _ in fits]
    show("MMD², fit to its sample", [entropdf.mmd2(*fit) for fit in fits], 1e-3)
    show("L1 error", [np.abs(fitted - true).sum() * (side[1] - side[0]) ** 2 for fitted in maps])

    figure = Figure((10, 3.1), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    top, worst = max(true.max(), maps[0].max()), np.abs(maps[0] - true).max()
    for axes, title, values, colours, limits in (
        (panels[0], "True", true, "Blues", (0, top)),
        (panels[1], "Fitted, first run", maps[0], "Blues", (0, top)),
        (panels[2], "Fitted − true", maps[0] - true, "RdBu_r", (-worst, worst)),
    ):
        image = axes.imshow(values, colours, clim=limits, origin="lower", extent=side[[0, -1, 0, -1]])
        figure.colorbar(image, shrink=0.85)
        axes.set(title=title, xlabel="x0")
    panels[0].set_ylabel("x1")
    return figure


def mixture(runs=10):
    x = np.linspace(-2.5, 12.5, 3001)
    true = mixture_pdf(x)
    figure = Figure((9, 3.8), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey="row", height_ratios=(3, 1))
    for method, (top, bottom) in zip(
        (entropdf.DirectRegression(), entropdf.RatioRegression()), panels.T, strict=True
    ):
        densities = [density for density, _ in repeated_fits(mixture_sample, 100_000, method, runs)]
        show("L1 error", [np.trapezoid(np.abs(density.pdf(x) - true), x) for density in densities], 0.04)
        show("|mass - 1| before normalising", [abs(np.expm1(d.formula.log_normaliser)) for d in densities])
        top.plot(x, densities[0].pdf(x), color=ORANGE, linewidth=3, label="fitted")
        top.plot(x, true, **TRUE_STYLE)
        top.set(title=method.name, xlim=(-1.5, 11.5))
        bottom.axhline(0, color="0.7", linewidth=0.8)
        bottom.plot(x, densities[0].pdf(x) - true, color=ORANGE)
        bottom.set_xlabel("x")
    panels[0, 0].set_ylabel("density")
    panels[0, 0].legend(frameon=False)
    panels[1, 0].set_ylabel("fitted − true")
    return figure


def main():
    experiments = {experiment.__name__: experiment for experiment in (peak, ring, mixture)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"out of {', '.join(experiments)}; by default all")
    parser.add_argument("--runs", type=int, help="by default 110, 20 and 10")
    parser.add_argument("--images", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(experiments):
        parser.error(f"there is no experiment {unknown.pop()!r}")
    arguments.images.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts or experiments:
        figure = experiments[name](arguments.runs) if arguments.runs else experiments[name]()
        figure.savefig(arguments.images / f"papers-{name}.png", dpi=90)


if __name__ == "__main__":
    main()
