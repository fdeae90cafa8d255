"""How much fits vary: with the seed (repeatability), and with the sample (reproducibility)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.assess.refits import described, infers_kinds, refit, refuse_given
from entropdf.assess.results import plain, table
from entropdf.data.measurements import Measurements
from entropdf.data.source import read_measurements
from entropdf.density.density import Density
from entropdf.errors import DataError
from entropdf.fitting import fit
from entropdf.parallel import spread

DRAWS = 2**13
QUANTILES = {"1% quantile": 0.01, "median": 0.5, "99% quantile": 0.99}
MOST_LEVELS = 3  # of a category, whose shares are followed
Sampler = Callable[[int, Generator], Any]


@dataclass(frozen=True, repr=False)
class Bundle:
    """Fits of the same thing."""

    densities: tuple[Density, ...]
    description: str
    truth: Any = None  # anything with a `logpdf` or a `logpmf`

    def pdf(self, x: Any) -> Array:
        """Every fit's density at `x`, one fit to a row."""
        return np.array([density.pdf(x) for density in self.densities])

    @cached_property
    def statistics(self) -> dict[str, Array]:
        """Each statistic's value in every run. An L1 distance is ∫|p - q|, between 0 and 2."""
        neighbours = self.densities[1:] + self.densities[:1]
        pairs = zip(self.densities, neighbours, strict=True)
        runs = [_statistics(*pair, self.truth) | _summary(pair[0], self.densities[0]) for pair in pairs]
        return {name: np.array([run[name] for run in runs]) for name in runs[0]}

    @property
    def table(self) -> dict[str, dict[str, float]]:
        """Each statistic's mean, standard deviation and range over the runs."""
        return {
            name: {"mean": runs.mean(), "std": runs.std(ddof=1), "min": runs.min(), "max": runs.max()}
            for name, runs in self.statistics.items()
        }

    def to_dict(self) -> dict[str, Any]:
        return plain({"description": self.description, "runs": len(self.densities), "table": self.table})

    def __repr__(self) -> str:
        lines = [
            (name, *(format(value, ".2g" if key == "std" else ".5g") for key, value in row.items()))
            for name, row in self.table.items()
        ]
        return f"{self.description}\n{table([('', 'mean', 'std', 'min', 'max'), *lines])}"


@dataclass(frozen=True, repr=False)
class Study:
    repeatability: Bundle | None  # one sample, many seeds
    reproducibility: Bundle | None  # many samples

    def to_dict(self) -> dict[str, Any]:
        return {name: bundle and bundle.to_dict() for name, bundle in vars(self).items()}

    def __repr__(self) -> str:
        return "\n\n".join(f"{name.title()}: {bundle}" for name, bundle in vars(self).items() if bundle)


def study(
    data: Any,
    *,
    runs: int = 20,
    rows: int | None = None,
    vary: Literal["seed", "sample", "both"] = "both",
    truth: Any = None,
    **fit_options: Any,
) -> Study:
    """Fit many times, and measure how the fits differ.

    Args:
        data: What `fit` takes, or a law to draw samples from: a `Density`, a frozen SciPy distribution,
            or a function `(n, rng)` that returns n rows.
        runs: How many fits a bundle holds.
        rows: The size of a law's samples, 1000 by default. Data is resampled in random halves, which
            vary about the whole as much as the whole varies about the truth.
        vary: "seed" for repeatability, "sample" for reproducibility, or "both".
        truth: Something with a `logpdf` or `logpmf`, to measure errors against. By default the law.
        **fit_options: As for `fit`. The same `rng` gives the same samples whatever the method.

    Examples:
        >>> len(entropdf.study(strength, runs=3, vary="sample").reproducibility.densities)
        3
    """
    if vary not in ("seed", "sample", "both"):
        raise DataError(f"`vary` must be 'seed', 'sample' or 'both', not {vary!r}.")
    for name, count in (("runs", runs), ("rows", 2 if rows is None else rows)):
        if not isinstance(count, int | np.integer) or count < 2:
            raise DataError(f"`{name}` must be a whole number, 2 or more, not {count!r}.")
    refuse_given("study", fit_options)
    seeds = np.random.default_rng(fit_options.get("rng", 0)).integers(2**32, size=runs).tolist()
    settings: dict[str, Any] = {
        name: fit_options[name] for name in ("method", "effort") if name in fit_options
    }
    fitting: Callable[..., Density] = fit
    if isinstance(data, Density):  # declared, a kind is the same in every sample
        infers = infers_kinds(settings.get("method", "auto"))
        kinds = {c.name: c.kind for c in data.columns if infers or c.kind == "category"}
        fit_options = {"kinds": kinds, **fit_options}
    if sampler := _sampler(data):
        resample = partial(_draw, sampler, rows or 1000, fit_options)
        whole, samples = resample(seeds[0]), f"fresh samples of {rows or 1000:,} rows"
        truth = data if truth is None and _log_law(data) else truth
    elif rows is not None:
        raise DataError("`rows` sets the size of samples from a law. Data is resampled in halves.")
    else:
        whole = read_measurements(data, **fit_options)
        resample, samples = partial(Measurements.random_half, whole), f"random halves of {len(whole):,} rows"
        fitting = partial(refit, described(whole))

    def bundle(sample: Callable[[int], Measurements], description: str) -> Bundle:
        fits = spread(partial(_fit, partial(fitting, **settings), sample), seeds, "Fitting")
        return Bundle(tuple(fits), description, truth)

    return Study(
        None
        if vary == "sample"
        else bundle(lambda _: whole, f"{runs} seeds on the same {len(whole):,} rows"),
        None if vary == "seed" else bundle(resample, f"{runs} {samples}"),
    )


def _sampler(law: Any) -> Sampler | None:
    if isinstance(law, Density):
        return lambda n, rng: _labelled(law, law.sample(n, rng))
    if hasattr(type(law), "rvs"):
        return lambda n, rng: law.rvs(size=n, random_state=rng)
    return law if callable(law) else None


def _draw(sampler: Sampler, rows: int, fit_options: dict[str, Any], seed: int) -> Measurements:
    return read_measurements(sampler(rows, np.random.default_rng([seed, 1])), **fit_options)


def _fit(fitting: Callable[..., Density], sample: Callable[[int], Measurements], seed: int) -> Density:
    return fitting(sample(seed), rng=seed)


def _labelled(density: Density, draws: Array) -> dict[str, Array]:
    """With labels for codes, which differ between fits that saw different levels."""
    pairs = zip(density.columns, draws.reshape(-1, density.dim).T, strict=True)
    return {column.name: column.recorded(x) if column.labels else x for column, x in pairs}


def _log_law(law: Any) -> Any:
    """A frozen SciPy distribution has only the one that suits it."""
    return getattr(law, "logpmf", None) or getattr(law, "logpdf", None)


def _statistics(density: Density, other: Density, truth: Any) -> dict[str, float]:
    draws: Any = (
        density.ppf((np.arange(DRAWS) + 0.5) / DRAWS) if density.dim == 1 else density.sample(DRAWS, 0)
    )
    heights = density.logpdf(draws)
    draws = _labelled(density, draws) if any(column.labels for column in density.columns) else draws
    return {
        name: float(-2 * np.expm1(np.minimum(_log_law(law)(draws) - heights, 0)).mean()) + 0.0
        for name, law in (("L1 error", truth), ("L1 between fits", other))
        if law is not None
    }


def _summary(density: Density, first: Density) -> dict[str, float]:
    """Each column's quantiles or, of a category, the shares of the first levels that `first` has."""
    levels, summary = np.array(list(QUANTILES.values())), {}
    draws = None if density.dim == 1 else density.sample(8 * DRAWS, rng=0)
    for j, column in enumerate(density.columns):
        if column.kind == "category":
            for level in first.levels[column.name][:MOST_LEVELS]:
                code = column.numbers(level, "a level")
                share = density.pdf(code) if draws is None else np.mean(draws[:, j] == code)
                summary[f"share of {column.name} = {level}"] = float(share)
        else:
            values = density.ppf(levels) if draws is None else np.quantile(draws[:, j], levels)
            summary |= {f"{name} of {column.name}": x for name, x in zip(QUANTILES, values, strict=True)}
    return summary
