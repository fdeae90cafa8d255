"""Time every feature beside its fastest peer, in one run. Ratios above 1 favour entropdf.

python benchmarks/speed.py [fits] [queries] [processes] [features]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import peers
from laws import BERLINET_DEVROYE, MARRON_WAND, RANDOM, print_table
from scipy import stats

import entropdf

RNG = np.random.default_rng(7)
LINES = [MARRON_WAND[name] for name in ("skewed", "kurtotic", "trimodal", "asymmetric claw")]
LINES += [BERLINET_DEVROYE[name] for name in ("Maxwell", "logarithmic peak", "lognormal", "caliper")]
SPACES = {name: law for name, law in RANDOM.items() if name.split()[-1] in ("2", "5", "10", "50")}


def seconds(work, repeats=1):
    """The least of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def row(work, own, beside="", other=None):
    return [work, f"{own:.3g}", beside, *((f"{other:.3g}", f"{other / own:.2g}") if other else ("", ""))]


def fits():
    entropdf.fit(RNG.normal(size=100))
    for n in (100, 2000):
        samples = [law.sample(n, RNG) for law in LINES]
        own, other = (
            np.mean([seconds(partial(fit, x), 2) for x in samples])
            for fit in (entropdf.fit, peers.best_family)
        )
        yield row(f"fit, d = 1, n = {n}", own, "SciPy's families", other)
    large = np.mean([seconds(partial(entropdf.fit, law.sample(10**7, RNG))) for law in LINES])
    yield row("fit, d = 1, n = 1e7", large, "itself at n = 2000", own)
    for name, law in SPACES.items():
        yield row(f"first fit, {name}, n = 500", seconds(partial(entropdf.fit, law.sample(500, RNG))))
        for n in (1000, 10_000):
            x = law.sample(n, RNG)
            (flow, other), (density, own) = (
                timed(partial(peers.standardised(peers.spline_flow), x)),
                timed(partial(entropdf.fit, x)),
            )
            yield row(f"fit, {name}, n = {n}", own, "spline flow", other)
        yield row("the same, `fast`", seconds(partial(entropdf.fit, x, effort="fast")), "spline flow", other)
        points, count = law.sample(20_000, RNG), 20_000 if density.dim < 20 else 2000
        yield row("`logpdf`, 20,000 points", *versus(density.logpdf, "spline flow", flow.logpdf, points))
        yield row(
            f"`sample`, {count:,} points",
            *versus(partial(density.sample, rng=0), "spline flow", partial(flow.sample, rng=RNG), count),
        )


def versus(own, name, other, argument, repeats=3):
    return seconds(partial(own, argument), repeats), name, seconds(partial(other, argument), repeats)


def queries():
    x = LINES[3].sample(2000, RNG)
    density, line = entropdf.fit(x), peers.kde1d(x)
    points, p = density.sample(10**6, 0), RNG.random(10**6)
    yield row(
        "`logpdf`, d = 1, 1e6 points", *versus(density.logpdf, "Kde1d", lambda y: np.log(line.pdf(y)), points)
    )
    yield row("`cdf`", *versus(density.cdf, "Kde1d", line.cdf, points))
    yield row("`ppf`", *versus(density.ppf, "Kde1d", line.icdf, p, 2))
    yield row("`sample`", *versus(density.sample, "Kde1d", lambda n: line.icdf(RNG.random(n)), 10**6, 2))
    frozen, adapted = stats.norm(), density.to_scipy()
    for name in ("logpdf", "cdf", "ppf"):
        yield row(
            f"`{name}`, one point",
            *versus(getattr(density, name), "frozen SciPy", getattr(frozen, name), 0.3, 500),
        )
    yield row("`to_scipy().cdf`, 1e6 points", *versus(adapted.cdf, "frozen SciPy", frozen.cdf, points))
    import openturns as ot

    smooth, wrapped, sample = (
        ot.KernelSmoothing().build(ot.Sample(x)),
        density.to_openturns(),
        ot.Sample(points[: 10**5, None]),
    )
    yield row(
        "`to_openturns().computePDF`, 1e5",
        *versus(wrapped.computePDF, "its smoother", smooth.computePDF, sample),
    )
    yield row(
        "`to_openturns().getSample`, 1e5", *versus(wrapped.getSample, "its smoother", smooth.getSample, 10**5)
    )
    from sklearn.neighbors import KernelDensity

    models = entropdf.sklearn.MaxEntDensity(), KernelDensity(bandwidth="silverman")
    own, other = (lambda y, model=model: model.fit(x).score_samples(y) for model in models)
    yield row(
        "`MaxEntDensity`, fit and 1e4 scores", *versus(own, "KernelDensity", other, points[: 10**4, None], 2)
    )


def processes():
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments):
            command = [sys.executable, *arguments]
            return seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True), 3)

        np.savetxt(Path(folder, "small.csv"), LINES[0].sample(500, RNG), header="x", comments="")
        np.savetxt(Path(folder, "large.csv"), LINES[0].sample(10**6, RNG), "%.6f", header="x", comments="")
        imports = run("-c", "import jax, scipy.stats")
        for command in (
            "--help",
            "fit small.csv -o m",
            "fit large.csv",
            "quantile m 0.01",
            "sample m -n 1000000",
            "eval m large.csv",
        ):
            yield row(
                f"`entropdf {command}`",
                run("-m", "entropdf", *command.split()),
                "importing JAX, SciPy",
                imports,
            )
        yield row(
            "`load` and one query",
            run("-c", "import entropdf; entropdf.load('m').cdf(0)"),
            "the same",
            imports,
        )


def features():
    line, x = LINES[0].sample(2000, RNG), RANDOM["rotated graph, d = 3"].sample(2000, RNG)
    curve, fit_time = timed(partial(entropdf.fit, line))
    doubt = seconds(lambda: entropdf.uncertainty(line).interval(lambda density: density.ppf(0.01)))
    yield row("`uncertainty` and an interval, d = 1", doubt, "20 fits", 20 * fit_time)
    density = entropdf.fit(x)
    for name, work in {
        "`check`, d = 1": lambda: entropdf.check(curve, line),
        "`mean`, d = 3, first query": density.mean,
        "`marginal`, one column": lambda: density.marginal(0),
        "`marginal`, two columns": lambda: density.marginal([0, 1]),
        "`conditional`, one left": lambda: density.conditional({0: 0, 1: 0}),
        "`conditional`, two left": lambda: density.conditional({0: 0}),
        "`probability`": lambda: density.probability(np.quantile(x, 0.99, axis=0)),
        "`region(0.95)`": lambda: density.region(0.95),
        "`triangular`": density.triangular,
        "`check`, d = 3": lambda: entropdf.check(density, x),
    }.items():
        yield row(name, seconds(work))
    for method in list(entropdf.methods.METHODS)[1:]:
        work = partial(entropdf.fit, np.exp(line), method)
        yield row(f"`{method}`, d = 1, first fit", seconds(work), "its second", seconds(work))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["fits", "queries", "processes", "features"]:
        print_table(["Work", "Seconds", "Beside", "Seconds", "Ratio"], globals()[part]())
