"""`compare` and `study`, against laws whose scores and spreads are known."""

import json

import numpy as np
import pytest
from scipy import stats

import entropdf
from entropdf import DataError, compare, study


def test_compare_estimates_the_entropy_and_pairs_its_errors():
    law = stats.gamma(2, loc=-1)
    x = law.rvs(1000, random_state=0)
    result = compare(x, ["auto", "sliced-normal", "fractional-moments"], effort="fast")
    auto, normal = result["auto"], result["normal"]
    assert result.best == "auto"
    assert auto.log_likelihood == pytest.approx(law.logpdf(x).mean(), abs=0.02)
    assert auto.error == pytest.approx(law.logpdf(x).std() / np.sqrt(1000), rel=0.15)
    gain = stats.norm(1, np.sqrt(2)).logpdf(x) - law.logpdf(x)
    assert normal.difference == pytest.approx(gain.mean(), abs=0.03)
    assert normal.difference_error == pytest.approx(gain.std() / np.sqrt(1000), rel=0.3)
    assert "positive" in result.to_dict()["skipped"]["fractional-moments"]
    # The least and the greatest row can't be inside the box of a fit that has not seen them.
    assert result["sliced-normal"].impossible_rows >= 2 and result.rows <= 998
    assert "outside a method's box" in " ".join(str(result).split())
    json.dumps(result.to_dict(), allow_nan=False)


def test_compare_with_bounds_and_weights():
    x = np.random.default_rng(1).random(2000)
    result = compare(x, ["auto", entropdf.SlicedNormal(degree=2)], bounds=(0, 1), weights=x)
    assert result.rows == 2000
    assert result["auto"].log_likelihood == pytest.approx(-stats.beta(2, 1).entropy(), abs=0.03)


def test_compare_scores_censored_values_by_their_probability():
    x = np.random.default_rng(2).exponential(size=1000)
    result = compare(np.minimum(x, 1), right_censored=x > 1, bounds=(0, None))
    families = ["gamma", "gev", "gumbel", "lognormal", "normal", "weibull"]
    assert sorted(score.method for score in result.scores) == ["auto", *families]
    assert "weibull" in result.enough and len(result.skipped) == 5
    assert result["auto"].log_likelihood == pytest.approx(-np.minimum(x, 1).mean(), abs=0.02)


def test_compare_does_not_depend_on_units_at_a_point_mass():
    x = np.maximum(np.random.default_rng(3).normal(size=400), 0)
    metres, millimetres = (
        compare(x * unit, "auto", bounds=(0, None))["KDE"].difference for unit in (1, 1000)
    )
    assert metres == pytest.approx(millimetres, abs=0.02) and metres < 0


def test_compare_scores_part_of_a_large_sample():
    law = stats.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]])
    result = compare(law.rvs(60_000, random_state=0), "auto", effort="fast")
    assert result.rows == 10_000
    assert result["auto"].log_likelihood == pytest.approx(-law.entropy(), abs=0.04)


def test_study_of_a_law_matches_sampling_theory():
    result = study(stats.norm(), rows=400, runs=30, effort="fast")
    spread = result.reproducibility.table["median of x"]["std"]
    assert 0.7 < spread * np.sqrt(400) < 1.6  # between the mean's 1 and the sample median's 1.25
    assert result.repeatability.table["median of x"]["std"] < spread / 10
    x = np.linspace(-8, 8, 4001)
    errors = np.trapezoid(np.abs(result.reproducibility.pdf(x) - stats.norm.pdf(x)), x)
    np.testing.assert_allclose(result.reproducibility.statistics["L1 error"], errors, atol=0.003)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["repeatability"]["runs"] == 30


def test_halves_of_data_vary_as_the_whole_does():
    result = study(np.random.default_rng(4).normal(size=400), runs=30, vary="sample", effort="fast")
    assert result.repeatability is None and "L1 error" not in str(result)
    assert 0.7 < result.reproducibility.table["median of x"]["std"] * np.sqrt(400) < 1.6


def test_study_varies_the_seed_on_one_sample():
    def sampler(n, rng):
        return {"load": rng.gamma(3, size=n)}

    bundle = study(sampler, rows=200, runs=3, vary="seed", method="maxent", effort="fast").repeatability
    assert len({density.report.data_hash for density in bundle.densities}) == 1
    assert bundle.table["L1 between fits"]["min"] > 0
    again = study(bundle.densities[0], rows=200, runs=2, vary="sample").reproducibility
    assert again.densities[0].names == ("load",) and again.table["L1 error"]["max"] < 0.4


@pytest.mark.parametrize(
    ("tool", "options"),
    [
        (compare, {"folds": 1}),
        (compare, {"folds": 30}),
        (compare, {"methods": ["kde"]}),
        (compare, {"effort": "utmost"}),
        (study, {"runs": 1}),
        (study, {"rows": 10}),
        (study, {"vary": "both ways"}),
    ],
)
def test_bad_arguments(tool, options):
    with pytest.raises(DataError):
        tool(np.random.default_rng(0).normal(size=50), **options)
