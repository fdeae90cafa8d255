"""The adapters, inside the libraries that they are for."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import openturns as ot
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.stats import sampling
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import entropdf
from entropdf.sklearn import MaxEntDensity

GAMMA = stats.gamma(4)
NORMAL = stats.multivariate_normal([1, -2], [[1, 1.2], [1.2, 4]])


@pytest.fixture(scope="module")
def line():
    return entropdf.fit({"load": GAMMA.rvs(20_000, random_state=0)}, bounds=(0, None))


@pytest.fixture(scope="module")
def plane():
    return entropdf.fit(pd.DataFrame(NORMAL.rvs(4000, random_state=0), columns=["a", "b"]), effort="fast")


def test_scipy_tests_and_samplers_take_the_frozen_law(line):
    frozen, fresh = pickle.loads(pickle.dumps(line.to_scipy())), GAMMA.rvs(500, random_state=1)
    assert isinstance(frozen.dist, stats.rv_continuous)
    assert frozen.support() == (0, np.inf)
    assert stats.kstest(fresh, frozen.cdf).pvalue > 0.01 > stats.kstest(1.2 * fresh, frozen.cdf).pvalue
    slope, _, correlation = stats.probplot(fresh, dist=frozen)[1]
    assert slope == pytest.approx(1, abs=0.1) and correlation > 0.99
    domain = frozen.ppf(1e-12), frozen.isf(1e-12)
    for sampler in (
        sampling.NumericalInversePolynomial(frozen, center=frozen.median(), domain=domain),
        sampling.NumericalInverseHermite(frozen, u_resolution=1e-8),
    ):
        assert sampler.ppf(0.9) == pytest.approx(GAMMA.ppf(0.9), rel=0.02)
    for seed in (3, np.random.RandomState(3), np.random.default_rng(3)):
        draws = frozen.rvs((20, 50), random_state=seed)
        assert draws.shape == (20, 50) and stats.kstest(draws.ravel(), GAMMA.cdf).pvalue > 0.001
    assert np.ndim(frozen.rvs()) == 0 and frozen.rvs(random_state=1) == frozen.rvs(random_state=1)


def test_scipy_keeps_far_tails_and_moments(line):
    frozen = line.to_scipy()
    assert frozen.sf(frozen.isf(1e-18)) == pytest.approx(1e-18, rel=1e-5, abs=0)
    assert frozen.logsf(frozen.isf(1e-18)) == pytest.approx(np.log(1e-18))
    assert frozen.logcdf(frozen.ppf(1e-12)) == pytest.approx(np.log(1e-12))
    np.testing.assert_allclose(frozen.stats("mvsk"), GAMMA.stats("mvsk"), rtol=0.15)
    assert frozen.moment(5) == pytest.approx(GAMMA.moment(5), rel=0.15)
    assert frozen.entropy() == pytest.approx(GAMMA.entropy(), abs=0.02)


def test_scipy_reports_no_moment_that_does_not_exist():
    frozen = entropdf.fit(stats.t(3).rvs(20_000, random_state=0)).to_scipy()
    assert np.isnan(frozen.stats("s")) and frozen.stats("k") == np.inf


def test_scipy_counts_a_point_mass_at_the_bound():
    rain = np.maximum(np.random.default_rng(0).normal(size=2000), 0)
    assert entropdf.fit(rain, bounds=(0, None)).to_scipy().cdf(0) == pytest.approx(0.5, abs=0.04)


def test_scipy_in_several_dimensions(plane):
    frozen, points = pickle.loads(pickle.dumps(plane.to_scipy())), np.array([[1, -2], [2, 0.0]])
    for size in (1, 5, (3, 4)):
        assert frozen.rvs(size, random_state=0).shape == NORMAL.rvs(size).shape
    np.testing.assert_allclose(frozen.logpdf(points), NORMAL.logpdf(points), atol=0.1)
    np.testing.assert_allclose(frozen.cdf(points), NORMAL.cdf(points), atol=0.02)
    np.testing.assert_allclose(frozen.mean, NORMAL.mean, atol=0.1)
    np.testing.assert_allclose(frozen.cov, NORMAL.cov, rtol=0.1)


def test_scipy_takes_a_lower_limit_for_each_row(plane):
    upper, lower = np.array([[2, 0], [0.5, 0.0]]), np.array([[0, -3], [1.5, -3.0]])  # one side runs backwards
    truth = NORMAL.cdf(upper, lower_limit=lower)
    np.testing.assert_allclose(plane.to_scipy().cdf(upper, lower_limit=lower), truth, atol=0.02)


@pytest.mark.parametrize("truth", [GAMMA, stats.poisson(3), stats.bernoulli(0.3)])
def test_scipy_fits_and_modernises_the_law(truth):
    data = truth.rvs(2000, random_state=0)
    frozen = entropdf.fit(data.astype(bool) if data.max() == 1 else data, effort="fast").to_scipy()
    for law in (frozen, frozen.dist):
        variable = stats.make_distribution(law)()
        assert variable.cdf(truth.median()) == pytest.approx(truth.cdf(truth.median()), abs=0.03)
        assert variable.variance() == pytest.approx(truth.var(), rel=0.1)
    quick = partial(optimize.differential_evolution, rng=0, polish=False)
    found = stats.fit(frozen, data[:200] + 2, {"loc": (0, 4)}, optimizer=quick)
    assert found.params.loc == pytest.approx(2, abs=0.2)
    assert frozen(loc=2).mean() == pytest.approx(truth.mean() + 2, abs=0.1)


def test_openturns_moments_are_the_laws_own(line):
    law = line.to_openturns()
    assert law.getCovariance()[0, 0] == pytest.approx(4, rel=0.03)
    assert (law.getSkewness()[0], law.getKurtosis()[0]) == pytest.approx((1, 4.5), rel=0.1)
    assert law.getMoment(3)[0] == pytest.approx(GAMMA.moment(3), rel=0.03)
    assert law.computeProbability(ot.Interval(5, 2)) == 0
    heavy = entropdf.fit(stats.cauchy.rvs(size=500, random_state=0), effort="fast").to_openturns()
    assert heavy.getMoment(2)[0] == np.inf and np.isnan(heavy.getSkewness()[0])


def test_openturns_in_several_dimensions(plane):
    law = copy.deepcopy(pickle.loads(pickle.dumps(plane.to_openturns())))
    truth = ot.Normal(NORMAL.mean, ot.CovarianceMatrix(NORMAL.cov))
    matrices = "Covariance Cholesky InverseCholesky Correlation SpearmanCorrelation KendallTau"
    for name in [*matrices.split(), "Skewness", "Kurtosis"]:
        found, expected = (np.array(getattr(one, f"get{name}")()) for one in (law, truth))
        np.testing.assert_allclose(found, expected, rtol=0.07, atol=0.06, err_msg=name)
    assert law.computeEntropy() == pytest.approx(truth.computeEntropy(), abs=0.05)
    point = ot.Sample([[1.5, -2]])
    assert law.computeSurvivalFunction(point)[0, 0] == pytest.approx(NORMAL.cdf([0.5, -2]), abs=0.02)
    swapped = law.getMarginal([1, 0])
    assert list(swapped.getDescription()) == ["b", "a"]
    assert swapped.computeSurvivalFunction([0, 0]) == pytest.approx(NORMAL.cdf([2, -4]), abs=0.02)


def test_openturns_in_one_dimension(line):
    law = line.to_openturns()
    assert list(law.getDescription()) == ["load"] and law.isContinuous()
    assert law.computePDF(3.0) == pytest.approx(GAMMA.pdf(3), rel=0.03)
    assert law.computeDDF([6.0])[0] == pytest.approx(-0.5 * GAMMA.pdf(6), rel=0.1)
    assert law.computeProbability(ot.Interval(2, 5)) == pytest.approx(GAMMA.cdf(5) - GAMMA.cdf(2), abs=0.01)
    assert law.computeComplementaryCDF(law.computeQuantile(1e-13, True)) == pytest.approx(1e-13, 1e-5, 0)
    assert (law.getMean()[0], law.getStandardDeviation()[0]) == pytest.approx((4, 2), rel=0.02)
    # As a margin of OpenTURNS' own joint law, which uses its quantiles.
    design = ot.LHSExperiment(ot.JointDistribution([law, ot.Normal()]), 200).generate()
    assert stats.kstest(np.array(design)[:, 0], GAMMA.cdf).statistic < 0.02


def test_openturns_monte_carlo(plane):
    law = plane.to_openturns()
    total = ot.CompositeRandomVector(ot.SymbolicFunction(["a", "b"], ["a + b"]), ot.RandomVector(law))

    def estimate():
        ot.RandomGenerator.SetSeed(1)
        event = ot.ThresholdEvent(total, ot.Greater(), 3.0)
        algorithm = ot.ProbabilitySimulationAlgorithm(event, ot.MonteCarloExperiment())
        algorithm.setBlockSize(10_000)
        algorithm.setMaximumOuterSampling(5)
        algorithm.setMaximumCoefficientOfVariation(0)
        algorithm.run()
        return algorithm.getResult().getProbabilityEstimate()

    assert estimate() == estimate() == pytest.approx(stats.norm(-1, 7.4**0.5).sf(3), rel=0.15)
    assert law.getRealization() != law.getRealization()
    assert law.computeCDF([2, 0]) == pytest.approx(NORMAL.cdf([2, 0]), abs=0.02)
    assert law.getMarginal(1).computeQuantile(0.5)[0] == pytest.approx(-2, abs=0.1)


def test_a_region_takes_a_frame_of_one_column(line):
    assert line.region(0.9).contains(pd.DataFrame({"load": [3.0, 30, 4]})).tolist() == [True, False, True]


def test_a_missing_extra_is_named():
    script = """
import sys
sys.modules["openturns"] = sys.modules["sklearn"] = None
import entropdf
for use in (entropdf.fit([1.0, 2.5, 3, 7, 4]).to_openturns, lambda: entropdf.sklearn):
    try:
        use()
    except ImportError as error:
        print(error)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "entropdf[openturns]" in printed and "entropdf[sklearn]" in printed


def test_scikit_learn_estimator_checks():
    check_estimator(MaxEntDensity(effort="fast"), on_skip=None)


def test_scikit_learn_counts_and_wide_data():
    rng = np.random.default_rng(0)
    rows, counts = np.round(rng.normal(20, 3, (40, 1))), rng.integers(0, 5, 40)
    counted = MaxEntDensity().fit(rows, sample_weight=counts)
    repeated = MaxEntDensity().fit(rng.permutation(rows.repeat(counts, 0)))
    assert counted.score(rows) == pytest.approx(repeated.score(rows), rel=1e-3)
    wide = rng.normal(size=(5, 6))
    with pytest.warns(UserWarning, match="independent"):
        joint = MaxEntDensity(effort="fast").fit(wide)
    alone = [entropdf.fit(values, effort="fast").logpdf(values) for values in wide.T]
    assert joint.score_samples(wide) == pytest.approx(np.sum(alone, 0))


def test_scikit_learn_pipeline_search_and_pickle():
    rng = np.random.default_rng(0)
    rows = rng.normal(rng.choice([-3, 3], (600, 1)))
    search = GridSearchCV(
        make_pipeline(StandardScaler(), MaxEntDensity(bounds=(-3, 3))),
        {"maxentdensity__method": [entropdf.SlicedNormal(degree=1), "auto"]},
        cv=3,
    ).fit(rows)
    assert search.best_params_ == {"maxentdensity__method": "auto"}
    scores = pickle.loads(pickle.dumps(search)).score_samples([[3.0]]) - np.log(rows.std())
    assert scores == pytest.approx([np.log(stats.norm.pdf(0) / 2)], abs=0.2)


def test_scikit_learn_keeps_names_and_weights():
    x = np.random.default_rng(0).normal(size=3000)
    model = MaxEntDensity(bounds={"x1": (-9, 9)}).fit(pd.DataFrame({"x1": x}), weights=np.exp(x / 2))
    assert model.density_.names == ("x1",)
    draws = model.sample(5000, random_state=0)
    assert draws.shape == (5000, 1) and draws.mean() == pytest.approx(0.5, abs=0.1)


def test_a_count_is_a_discrete_law_in_both_libraries():
    density, k = entropdf.fit(np.random.default_rng(0).poisson(3, 2000), effort="fast"), np.arange(8)
    frozen = pickle.loads(pickle.dumps(density.to_scipy()))
    assert isinstance(frozen.dist, stats.rv_discrete) and frozen.support() == (0, np.inf)
    np.testing.assert_allclose(frozen.pmf(k), stats.poisson(3).pmf(k), atol=0.025)
    np.testing.assert_array_equal([frozen.ppf(frozen.cdf(k)), frozen.isf(frozen.sf(k))], [k, k])
    assert frozen.rvs(3, random_state=0).dtype == np.int64 and frozen.pmf(2.5) == 0
    assert frozen.expect() == pytest.approx(frozen.mean(), rel=1e-4) == density.mean()
    law = density.to_openturns()
    assert law.isDiscrete() and law.isIntegral() and not law.isContinuous()
    assert list(law.getSupport(ot.Interval(0.5, 3.0)).asPoint()) == [1, 2, 3]
    assert law.computeProbability(ot.Interval(2.0, 3.0)) == pytest.approx(frozen.pmf([2, 3]).sum())
    assert ot.JointDistribution([law, ot.Normal()]).computeCDF([2, 0]) == pytest.approx(frozen.cdf(2) / 2)


@pytest.mark.parametrize(("data", "values"), [(list("bacb"), [0, 1, 2]), ([1.5, 0.5, 4, 1.5], [0.5, 1.5, 4])])
def test_a_category_is_a_table_in_both_libraries(data, values):
    density = entropdf.fit(data, kinds="category")
    frozen, law = density.to_scipy(), density.to_openturns()
    np.testing.assert_allclose(frozen.pmf(values), [0.25, 0.5, 0.25])
    assert set(frozen.rvs(99, random_state=0)) == set(values) == set(law.getSupport().asPoint())
    assert law.isDiscrete() and law.computePDF([values[1]]) == pytest.approx(0.5)


def test_scikit_learn_takes_kinds_and_labels():
    counts = np.random.default_rng(0).poisson(30, (300, 1))
    model = MaxEntDensity(kinds="count", effort="fast").fit(counts)
    assert np.exp(model.score_samples(np.arange(200)[:, None])).sum() == pytest.approx(1, abs=1e-4)
    model = MaxEntDensity().fit(pd.DataFrame({"g": list("abbb")}))
    np.testing.assert_allclose(np.exp(model.score_samples(pd.DataFrame({"g": ["b", "z"]}))), [0.75, 0])
    with pytest.raises(ValueError, match="NaN"):
        model.score_samples(pd.DataFrame({"g": ["b", None]}))
