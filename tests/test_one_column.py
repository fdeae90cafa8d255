"""The default in one column: its symmetry, its tails, its formula and its λ0."""

import numpy as np
import pytest
from scipy import integrate, stats

import entropdf
from entropdf.methods.auto import univariate
from entropdf.models.tabulate import quadrature_error, tabulate


@pytest.fixture
def r():
    return np.random.default_rng(0)


def two_humps(r, n):
    return np.where(r.random(n) < 0.7, r.gamma(4, size=n), r.uniform(5, 7, n))


@pytest.mark.parametrize(
    ("offset", "bounds"), [(0, None), (0, (None, None)), (-3, None), (500, (None, None))]
)
@pytest.mark.parametrize(
    "draw",
    [
        lambda r: r.lognormal(0, 1.5, 500),
        lambda r: two_humps(r, 2000),
        lambda r: np.round(r.gumbel(9, 2, 900), 1),
        lambda r: np.r_[r.gamma(2, size=300), np.zeros(90), 4e4],
    ],
    ids=["lognormal", "tilted", "rounded", "mass and stray"],
)
def test_mirrored_data_give_the_mirrored_fit(draw, offset, bounds):
    x, p = draw(np.random.default_rng(1)) + offset, np.array([1e-6, 1e-3, 0.1, 0.5, 0.9, 0.999, 1 - 1e-6])
    density, mirrored = (entropdf.fit(sign * x, bounds=bounds) for sign in (1, -1))
    np.testing.assert_allclose(density.ppf(p), -mirrored.isf(p), rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(density.logpdf(x), mirrored.logpdf(-x), atol=1e-5)


def test_a_mirrored_family_is_named_so(r):
    x = 5 + r.exponential(size=5000)
    assert entropdf.fit(x).report.summary.startswith("exponential with a soft lower edge near 5")
    assert entropdf.fit(-x).report.summary.startswith("mirrored exponential with a soft upper edge near -5")


def test_a_far_bound_costs_nothing(r):
    x = r.normal(100, 5, 300)
    bounded, free = entropdf.fit(x), entropdf.fit(x, bounds=(None, None))
    assert bounded.support[0, 0] == 0
    assert np.abs(bounded.logpdf(x) - free.logpdf(x)).mean() < 0.01


def test_censoring_that_turns_the_skew_keeps_the_family(r):
    life = r.lognormal(0, 1, 20_000)
    density = entropdf.fit(np.minimum(life, 0.8), right_censored=life > 0.8)
    assert density.report.summary.startswith("lognormal")
    assert density.sf(3) == pytest.approx(stats.lognorm(1).sf(3), rel=0.25)


def test_lumps_in_no_family_are_followed_nearly_as_well_as_by_the_best_kernel(r):
    grid, errors = np.linspace(-6, 6, 600), []
    for _ in range(12):
        means = r.normal(size=12)
        x, truth = r.normal(r.choice(means, 200), 0.25), stats.norm(means, 0.25).pdf(grid[:, None]).mean(1)
        fits = [entropdf.fit(x).pdf, *(stats.gaussian_kde(x, width) for width in (0.1, 0.15, 0.22, 0.33))]
        errors.append([((np.sqrt(pdf(grid)) - np.sqrt(truth)) ** 2).sum() for pdf in fits])
    ours, *kernels = np.mean(errors, 0)
    assert ours < 1.25 * min(kernels)


def test_a_bound_at_zero_hides_no_edge(r):
    density = entropdf.fit(r.uniform(3, 7, 1000))
    assert density.support[0, 0] == 0
    np.testing.assert_allclose(density.pdf([2.9, 3.05, 6.95, 7.1]), [0, 0.25, 0.25, 0], atol=0.02)


@pytest.mark.parametrize("law", [stats.lognorm(0.7), stats.expon(7), stats.t(5), stats.beta(0.7, 3)])
def test_tame_data_have_tame_moments_and_draws(law):
    samples = [law.rvs(60, random_state=seed) for seed in range(10)]
    tame = [x for x in samples if np.abs(x - np.median(x)).max() < 8 * np.abs(x - np.median(x)).mean()]
    assert len(tame) >= 5
    for x in tame:
        density = entropdf.fit(x)
        assert density.mean() == pytest.approx(x.mean(), abs=0.2 * x.std())
        assert density.std() == pytest.approx(x.std(), rel=0.5)
        assert np.ptp(density.ppf([1e-6, 1 - 1e-6])) < 20 * np.ptp(x)


@pytest.mark.parametrize("law", [stats.pareto(1.2), stats.cauchy(), stats.t(2), stats.lognorm(2)])
def test_heavy_tails_stay_heavy(law):
    ratios = [entropdf.fit(law.rvs(1000, random_state=s)).isf(1e-6) / law.isf(1e-6) for s in range(5)]
    assert 0.4 < np.median(ratios) < 2.5


def test_a_minor_heavy_candidate_does_not_take_the_variance():
    law = stats.lognorm(1)
    spreads = [entropdf.fit(law.rvs(300, random_state=seed)).std() for seed in range(10)]
    assert np.mean(np.abs(np.log(spreads / law.std())) < 0.5) >= 0.8


def test_a_trough_between_modes_is_no_heavy_tail():
    peaks = np.array([[0.0], [60.0]])
    curve, _ = tabulate(
        lambda x: np.logaddexp(*(stats.norm.logpdf(x, peaks) - peaks / 30)), np.linspace(-3, 63, 80)
    )
    assert curve.right.shape < 0.1


KINDS = {
    "plain": lambda r: (r.normal(size=5000), {}),
    "tilted": lambda r: (two_humps(r, 3000), {}),
    "stray": lambda r: (np.r_[two_humps(r, 3000), 1e5], {}),
    "periodic": lambda r: (two_humps(r, 3000) % 9, {"periodic": (0, 9)}),
    "point masses": lambda r: (np.r_[two_humps(r, 3000), [0, 2.5] * 200], {}),
    "levels": lambda r: (r.choice([0.1, 0.4, 3], 300), {}),
    "count": lambda r: (np.r_[np.floor(9 * two_humps(r, 3000)), [0, 20] * 200], {}),
    "flag": lambda r: (r.integers(0, 2, 100), {}),
    "category": lambda r: (r.choice(["a", "b", "c"], 300, p=[0.7, 0.2, 0.1]), {}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_formula_is_the_density(r, kind, tmp_path):
    x, options = KINDS[kind](r)
    entropdf.fit(x, **options).save(tmp_path / "model")
    density = entropdf.load(tmp_path / "model")
    x, formula = x if kind == "category" else np.r_[x, -1, 0.5, 1e4], density.formula
    tilt = formula.log_normaliser + formula.constraints(x) @ formula.multipliers
    np.testing.assert_allclose(formula.log_reference(x) - tilt, density.logpdf(x), atol=1e-9)
    assert ("networks, as a table" in repr(formula)) >= (kind in ("tilted", "stray", "point masses"))
    assert ("1 where x is b" in repr(formula)) == (kind == "category")


def test_the_reference_lacks_what_the_networks_found(r):
    x = stats.norm.rvs(size=40_000, random_state=r)
    density = entropdf.fit(x[(np.abs(x - 0.5) > 0.1) | (r.random(len(x)) < 0.3)])
    formula, grid = density.formula, np.linspace(-7, 7, 20_001)
    assert integrate.trapezoid(np.exp(formula.log_reference(grid)), grid) == pytest.approx(1, abs=1e-4)
    assert np.exp(formula.log_reference(0.5)) == pytest.approx(stats.norm.pdf(0.5), rel=0.1)
    assert density.pdf(0.5) < 0.5 * stats.norm.pdf(0.5)
    g = formula.constraints(density.sample(100_000, rng=0))
    assert (g.mean(), g.std()) == pytest.approx((0, 1), abs=0.05)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-4])
def test_the_error_of_a_table_is_measured(tolerance):
    def log_density(x):
        return np.sin(3 * x) - x * x / 2

    curve, log_mass = tabulate(log_density, np.linspace(-2, 2, 9), tolerance=tolerance)
    exact = np.log(integrate.quad(lambda x: np.exp(log_density(x)), -12, 12, epsabs=1e-12)[0])
    error = quadrature_error(lambda x: log_density(x) - log_mass, curve)
    assert error == pytest.approx(abs(log_mass - exact), rel=0.05)


@pytest.mark.parametrize("effort", ["fast", "normal"])
def test_the_reported_error_is_that_of_the_integral(r, effort, monkeypatch):
    calls = []
    monkeypatch.setattr(univariate, "quadrature_error", lambda *a: calls.append(a) or quadrature_error(*a))
    error = entropdf.fit(r.normal(size=500), effort=effort).report.normaliser_error
    grid = np.linspace(-30.1, 30, 600_001)
    with np.errstate(all="ignore"):
        mass = integrate.simpson(np.exp(calls[0][0](grid)), x=grid)
    assert 1e-7 < error == pytest.approx(abs(np.log(mass)), rel=0.1)
