"""Queries on densities whose laws are set by hand, against closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import entropdf
from entropdf.data.column import Column
from entropdf.density.pairs import Pairs
from entropdf.methods.auto.chains import fit_chain
from entropdf.methods.auto.margins import Margin
from entropdf.models.compound import Stack, Warped
from entropdf.models.law import Law
from entropdf.models.student_mixture import NORMAL_DOF, StudentMixture
from entropdf.models.tabulate import tabulate

COVARIANCE = np.array([[1.0, 0.6, 0.3], [0.6, 2.0, -0.5], [0.3, -0.5, 1.5]])
MEAN, SCALES = np.array([10.0, -5.0, 0.0]), np.array([2.0, 1.0, 0.5])
TRUTH = stats.multivariate_normal(MEAN, COVARIANCE * np.outer(SCALES, SCALES))


class Opaque(Law):
    """Hides a law's closed forms, so that queries take their general routes."""

    def __init__(self, dim, logpdf, sample):
        self._dim, self._logpdf, self._sample = dim, logpdf, sample

    dim = property(lambda self: self._dim)

    def logpdf(self, x):
        return self._logpdf(x)

    def sample(self, n, rng):
        return self._sample(n, rng)


def density_of(law, columns=None):
    fitted = entropdf.fit(np.random.default_rng(0).normal(size=50))
    columns = columns or [Column(name, seen=(-4, 4)) for name in "abcdefghijklmnopqrst"[: law.dim]]
    report = replace(fitted.report, columns=fitted.report.columns * law.dim, effective_rows=1000)
    return entropdf.Density(tuple(columns), law, report)


def normal_law(covariance):
    return StudentMixture(
        np.ones(1), np.zeros((1, len(covariance))), covariance[None], np.array([NORMAL_DOF])
    )


def hidden(law):
    return Opaque(law.dim, law.logpdf, law.sample)


def tabulated(frozen):
    low, high = frozen.support()
    curve, _ = tabulate(frozen.logpdf, frozen.ppf(np.linspace(0.01, 0.99, 30)), (low, high))
    return density_of(curve, [Column("x", low=low, high=high)])


@pytest.fixture(scope="module", params=["closed", "general"])
def normal(request):
    law = normal_law(COVARIANCE)
    columns = [
        Column(name, m, s, seen=(m - 4 * s, m + 4 * s))
        for name, m, s in zip("abc", MEAN, SCALES, strict=True)
    ]
    return density_of(law if request.param == "closed" else hidden(law), columns)


@pytest.fixture(scope="module")
def banana():
    def sample(n, rng):
        a = rng.normal(size=n)
        return np.c_[a, rng.normal(a**2, 0.5)]

    return density_of(
        Opaque(
            2, lambda x: stats.norm.logpdf(x[:, 0]) + stats.norm.logpdf(x[:, 1], x[:, 0] ** 2, 0.5), sample
        )
    )


LAWS = [stats.norm(), stats.t(4), stats.gamma(0.5), stats.lognorm(0.8), stats.beta(2, 3), stats.laplace()]


@pytest.mark.parametrize("frozen", LAWS, ids=lambda frozen: frozen.dist.name)
def test_one_dimension_matches_scipy(frozen):
    density, p = tabulated(frozen), np.logspace(-12, -0.4, 25)
    x = np.r_[frozen.ppf(p), frozen.isf(p)]
    for name in ("pdf", "cdf", "sf"):
        np.testing.assert_allclose(getattr(density, name)(x), getattr(frozen, name)(x), rtol=0.01)
    for name in ("logcdf", "logsf"):
        np.testing.assert_allclose(getattr(density, name)(x), getattr(frozen, name)(x), rtol=0.01)
    moments = density.mean(), density.cov(), density.std(), density.entropy()
    assert moments == pytest.approx((frozen.mean(), frozen.var(), frozen.std(), frozen.entropy()), abs=5e-4)
    x = frozen.ppf([0.2, 0.7])
    slopes = (frozen.logpdf(x + 1e-7) - frozen.logpdf(x - 1e-7)) / 2e-7
    np.testing.assert_allclose(density.grad_logpdf(x), slopes, rtol=0.04, atol=0.02)
    assert density.probability(*x).value == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(
    "frozen",
    [stats.lognorm(1), stats.norm(5e9, 1e8), stats.t(2), stats.uniform()],
    ids=lambda law: law.dist.name,
)
def test_fitted_tails_invert(frozen):
    density, p = (
        entropdf.fit(frozen.rvs(500, random_state=0), bounds=(None, None)),
        np.logspace(-14, -0.1, 60),
    )
    np.testing.assert_allclose(density.cdf(density.ppf(p)), p, rtol=1e-6)
    np.testing.assert_allclose(density.sf(density.isf(p)), p, rtol=1e-6)
    np.testing.assert_allclose(density.logsf(density.isf(p)), np.log(p), rtol=1e-6)
    np.testing.assert_array_equal(density.ppf([0, 1, 1.5, -1]), [-np.inf, np.inf, np.nan, np.nan])


def test_long_and_short_queries_agree():
    density = entropdf.fit(stats.t(3).rvs(500, random_state=0))
    x = density.sample(40_000, rng=0)
    for query, values in ((density.logpdf, x), (density.sf, x), (density.ppf, density.cdf(x))):
        np.testing.assert_array_equal(query(values)[::997], query(values[::997]))


def test_moments_that_do_not_exist():
    assert np.isnan(tabulated(stats.cauchy()).mean())
    assert tabulated(stats.lomax(0.9)).mean() == np.inf
    density = tabulated(stats.t(1.8))
    assert (density.mean(), density.std()) == pytest.approx((0, np.inf), abs=1e-3)
    heavy = density_of(replace(normal_law(np.eye(2)), dof=np.array([1.5])))
    assert (heavy.std() == np.inf).all()


def test_shapes_and_frames(normal):
    x = TRUTH.rvs((4, 5), random_state=0)
    np.testing.assert_allclose(normal.logpdf(x), TRUTH.logpdf(x), atol=1e-4)
    frame = pd.DataFrame({"c": x[0, :, 2], "other": "text", "a": x[0, :, 0], "b": x[0, :, 1]})
    np.testing.assert_array_equal(normal.logpdf(frame), normal.logpdf(x[0]))
    with pytest.raises(ValueError, match=r"probability.*marginal"):
        normal.cdf(x)
    with pytest.raises(ValueError, match="3 columns"):
        normal.pdf(x[..., :2])


def test_moments_and_gradient(normal):
    np.testing.assert_allclose(normal.mean(), MEAN, atol=0.02)
    np.testing.assert_allclose(normal.cov(), TRUTH.cov, atol=0.04)
    assert normal.entropy() == pytest.approx(TRUTH.entropy(), abs=0.015)
    x = TRUTH.rvs(5, random_state=0)
    np.testing.assert_allclose(normal.grad_logpdf(x), (MEAN - x) @ np.linalg.inv(TRUTH.cov), atol=1e-4)


def test_marginals(normal):
    one, truth = normal.marginal("b"), stats.norm(MEAN[1], np.sqrt(TRUTH.cov[1, 1]))
    p = np.array([0.3, 1e-2, 1e-6])
    np.testing.assert_allclose(one.sf(truth.isf(p)), p, rtol=0.05)
    two = normal.marginal(["c", 0])
    x = TRUTH.rvs(500, random_state=0)[:, [2, 0]]
    expected = stats.multivariate_normal(MEAN[[2, 0]], TRUTH.cov[np.ix_([2, 0], [2, 0])]).logpdf(x)
    assert two.names == ("c", "a")
    assert np.abs(two.logpdf(x) - expected).mean() < 0.02
    np.testing.assert_allclose(
        normal.marginal([2, 0, 1]).logpdf(MEAN[[2, 0, 1]] + [1, 2, 3]),
        normal.logpdf(MEAN + np.array([2, 3, 1])),
    )


@pytest.mark.parametrize("given", [{"a": 13.0}, {"c": 0.4, "a": 9.0}, {"a": 60.0}])
def test_conditionals(normal, given):
    fixed = ["abc".index(name) for name in given]
    free = [j for j in range(3) if j not in fixed]
    slopes = TRUTH.cov[np.ix_(free, fixed)] @ np.linalg.inv(TRUTH.cov[np.ix_(fixed, fixed)])
    mean = MEAN[free] + slopes @ (list(given.values()) - MEAN[fixed])
    truth = stats.multivariate_normal(
        mean, TRUTH.cov[np.ix_(free, free)] - slopes @ TRUTH.cov[np.ix_(fixed, free)]
    )
    conditional, x = normal.conditional(given), truth.rvs(50, random_state=0)
    np.testing.assert_allclose(conditional.logpdf(x), truth.logpdf(x), atol=0.01)
    np.testing.assert_allclose(conditional.sample(20_000, rng=0).mean(0), mean, atol=0.04)
    assert ("extrapolates" in str(conditional.report)) == (given["a"] == 60)


def test_a_conditional_with_two_modes(banana):
    conditional = banana.conditional({"b": 4.0})
    mass = integrate.quad(lambda a: banana.pdf([a, 4.0]), -5, 5, points=[-2, 2])[0]
    assert conditional.pdf(2.0) == pytest.approx(banana.pdf([2.0, 4.0]) / mass, rel=1e-3)
    assert len(conditional.region(0.9).intervals) == 2


def equicorrelated_orthant(dim, limit, correlation=0.5):
    def given_factor(t):
        return (
            stats.norm.pdf(t)
            * stats.norm.sf((limit - np.sqrt(correlation) * t) / np.sqrt(1 - correlation)) ** dim
        )

    return integrate.quad(given_factor, -10, 12, points=[0, 3, 5], epsabs=0)[0]


@pytest.mark.parametrize(("dim", "limited", "limit"), [(2, 2, 0.5), (2, 2, 3.9), (5, 5, 3.2), (12, 2, 3.9)])
def test_box_probabilities(dim, limited, limit):
    density = density_of(hidden(normal_law(0.5 + 0.5 * np.eye(dim))))
    result, truth = (
        density.probability(dict.fromkeys(range(limited), limit)),
        equicorrelated_orthant(limited, limit),
    )
    assert abs(result.value - truth) < result.error + 3e-4 * truth
    assert result.error < 0.05 * truth


def test_a_rare_box_that_is_reached_in_two_ways(banana):
    truth = 2 * integrate.quad(lambda a: stats.norm.pdf(a) * stats.norm.sf(24, a * a, 0.5), 4, 9, epsabs=0)[0]
    result = banana.probability([None, 24], None)
    assert abs(result.value - truth) < result.error < 0.05 * truth


@pytest.mark.parametrize("mass", [0.5, 0.95, 1 - 1e-5])
def test_regions(normal, mass):
    peak = TRUTH.logpdf(MEAN)
    region = normal.region(mass)
    assert stats.chi2(3).sf(2 * (peak - np.log(region.level))) == pytest.approx(1 - mass, rel=0.05)
    assert region.contains([MEAN, MEAN + 30]).tolist() == [True, False]


def test_contours_and_outlier_scores():
    density = density_of(normal_law(np.eye(2)))
    (line,) = density.region(1 - 1e-4).contours
    np.testing.assert_allclose(np.hypot(*line.T), np.sqrt(stats.chi2(2).isf(1e-4)), rtol=0.005)
    np.testing.assert_array_equal(line[0], line[-1])
    np.testing.assert_allclose(density.outlier_score([[1, 0], [0, 2]]), stats.chi2(2).cdf([1, 4]), atol=0.005)
    np.testing.assert_allclose(tabulated(stats.norm()).region(0.95).intervals, [[-1.96, 1.96]], atol=0.002)


def test_the_rosenblatt_map_of_a_normal_law(normal):
    order = [2, 0, 1]
    chain, x = normal.triangular(["c", "a", "b"]), TRUTH.rvs(200, random_state=0)
    expected = np.linalg.solve(np.linalg.cholesky(TRUTH.cov[np.ix_(order, order)]), (x - MEAN)[:, order].T).T
    np.testing.assert_allclose(chain.to_normal(x)[:, order], expected, atol=0.07)
    assert chain.distance < 5e-4
    design = chain.design(256, rng=0)
    np.testing.assert_allclose(design.mean(0), MEAN, atol=0.04)
    strata = np.floor(stats.norm.cdf(chain.to_normal(chain.design(50, "lhs", rng=0))) * 50)
    np.testing.assert_array_equal(np.sort(strata, axis=0).T, [np.arange(50)] * 3)


@pytest.mark.parametrize("source", ["two modes", "bounded"])
def test_the_map_round_trips_and_matches_its_density(banana, source, tmp_path):
    r = np.random.default_rng(0)
    height = r.weibull(1.5, 1500)
    fitted = entropdf.fit(
        np.c_[height, r.lognormal(np.sqrt(height), 0.2)], bounds={0: (0, None)}, effort="fast"
    )
    density = banana if source == "two modes" else fitted
    chain = density.triangular([1, 0])
    u = r.uniform(-7, 7, (2000, 2))
    np.testing.assert_allclose(chain.to_normal(chain.from_normal(u)), u, atol=1e-5)
    u = r.normal(size=(200, 2))
    jacobians = (
        np.stack([chain.from_normal(u + step) - chain.from_normal(u - step) for step in 1e-6 * np.eye(2)], -1)
        / 2e-6
    )
    expected = stats.norm.logpdf(u).sum(1) - np.linalg.slogdet(jacobians)[1]
    np.testing.assert_allclose(chain.logpdf(chain.from_normal(u)), expected, atol=1e-4)
    draws = density.sample(20_000, rng=1)
    measured = np.mean(np.expm1((chain.logpdf(draws) - density.logpdf(draws)) / 2) ** 2) / 2
    assert chain.distance < 0.01
    assert measured < 3 * chain.distance + 1e-4
    chain.save(tmp_path / "chain")
    np.testing.assert_array_equal(entropdf.load(tmp_path / "chain").from_normal(u), chain.from_normal(u))


def test_queries_follow_the_structure_of_a_blend():
    """Six columns: enough for a chain and a mixture to be integrated each in its own way."""
    r, covariance = np.random.default_rng(0), 0.5 + 0.5 * np.eye(6)
    x = r.multivariate_normal(np.zeros(6), covariance, 2000)
    alone = [Margin.of_values(values, np.ones(2000), "fast", r) for values in x.T]
    chain = fit_chain(x, np.ones(2000), [3, 0, 5, 1, 4, 2], alone, 2, "fast", r).chain
    margins = (tabulated(stats.norm(0, 1.1)).law, *[None] * 5)
    law = Warped(margins, Stack(np.array([0.6, 0.4]), (chain, normal_law(covariance))))
    structured, general = density_of(law), density_of(hidden(law))
    first, second = (density.probability({0: 3.8, 1: 3.8}) for density in (structured, general))
    assert abs(first.value - second.value) < first.error + second.error < 0.05 * first.value < 1e-6
    first, second = (density.conditional({0: 2.0, 4: 1.0}) for density in (structured, general))
    np.testing.assert_allclose(first.logpdf(x[:20, :4]), second.logpdf(x[:20, :4]), atol=0.01)
    np.testing.assert_allclose(first.sample(20_000, 0).mean(0), second.sample(20_000, 0).mean(0), atol=0.03)


def test_the_best_order_puts_a_cause_first(banana):
    chain = banana.marginal(["b", "a"]).triangular("best")
    assert chain.order == ("a", "b")
    assert chain.distance < 1e-3


def test_a_pair_out_of_more_columns():
    def sample(n, rng, noise=0.4):
        a = rng.gamma(5, size=n)
        return np.c_[rng.normal(size=n), a, rng.normal(np.sin(a), noise)]

    def pair(x):
        return stats.gamma(5).logpdf(x[:, 0]) + stats.norm.logpdf(x[:, 1], np.sin(x[:, 0]), 0.4)

    columns = [Column("a", seen=(-4, 4)), Column("b", low=0, seen=(0.5, 15)), Column("c", seen=(-2, 2))]
    law, r = (
        Opaque(3, lambda x: stats.norm.logpdf(x[:, 0]) + pair(x[:, 1:]), sample),
        np.random.default_rng(1),
    )
    marginal, fresh = density_of(law, columns).marginal([1, 2]), sample(50_000, r)[:, 1:]
    assert "131,072" in marginal.report.notes[-1]
    assert np.mean(1 - 1 / np.cosh((pair(fresh) - marginal.logpdf(fresh)) / 2)) < 7e-4
    assert marginal.region(0.9).contains(fresh).mean() == pytest.approx(0.9, abs=0.01)
    assert Pairs(columns, sample(2**17, r, 0.003))([1, 2], r) is None  # a ridge is left to a whole fit
