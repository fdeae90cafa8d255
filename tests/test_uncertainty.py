import numpy as np
import pytest
from scipy import stats

import entropdf
from entropdf import DataError
from entropdf.assess.uncertainty import Uncertainty


def test_intervals_cover_and_are_not_too_wide():
    truth, p = stats.skewnorm(4), np.array([0.01, 0.5, 0.99, 1 - 1e-4])
    intervals = np.array(
        [
            entropdf.uncertainty(truth.rvs(500, random_state=seed), replicates=99).interval(
                lambda d: d.ppf(p)
            )
            for seed in range(60)
        ]
    )
    covered = (intervals[:, 0] <= truth.ppf(p)) & (truth.ppf(p) <= intervals[:, 1])
    assert (covered.mean(0) >= 0.8).all()
    empirical_width = 2 * 1.645 * np.sqrt(p * (1 - p) / 500) / truth.pdf(truth.ppf(p))
    assert (np.median(np.diff(intervals, axis=1)[:, 0], axis=0)[:3] < 1.25 * empirical_width[:3]).all()


def test_a_far_tail_carries_doubt_about_its_form():
    x = np.random.default_rng(0).normal(size=500)
    low, high = entropdf.uncertainty(x).interval(lambda d: d.sf(stats.norm.isf(1e-6)))
    assert low < 1e-7
    assert 1e-5 < high < 3e-3


def test_bands_hold_the_truth_and_a_saved_model_gives_the_same(tmp_path):
    truth, grid = stats.gamma(3), np.linspace(0.5, 8, 60)
    doubt = entropdf.uncertainty(truth.rvs(2000, random_state=0))
    for kind in ("pdf", "cdf"):
        (low, high), exact = doubt.band(grid, kind=kind), getattr(truth, kind)(grid)
        assert np.mean((low <= exact) & (exact <= high)) > 0.7
        assert (high - low).max() < 0.06
    doubt.density.save(tmp_path / "model")
    np.testing.assert_array_equal(
        Uncertainty.of(entropdf.load(tmp_path / "model")).band(grid), doubt.band(grid)
    )


def test_a_point_mass_gets_a_binomial_interval():
    r = np.random.default_rng(0)
    x = r.gamma(2, size=1000) * (r.random(1000) < 0.2)
    expected = stats.binomtest(int((x > 0).sum()), 1000).proportion_ci(0.9)
    np.testing.assert_allclose(entropdf.uncertainty(x).interval(lambda d: d.sf(0)), expected, atol=0.007)


def test_censoring_widens_and_an_outlier_does_not():
    r = np.random.default_rng(0)
    t = r.weibull(2, 1000)
    censored = entropdf.uncertainty(np.minimum(t, 1), right_censored=t > 1)
    assert np.ptp(censored.interval(lambda d: d.sf(1))) == pytest.approx(
        2 * 1.645 * np.sqrt(0.368 * 0.632 / 1000), rel=0.25
    )
    assert np.ptp(censored.interval(lambda d: d.isf(0.01))) > 3 * np.ptp(
        entropdf.uncertainty(t).interval(lambda d: d.isf(0.01))
    )
    assert np.ptp(entropdf.uncertainty(np.r_[r.normal(size=999), 1e6]).interval(lambda d: d.ppf(0.5))) < 0.16


def test_several_columns():
    x = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 400)
    doubt = entropdf.uncertainty(x, effort="fast")
    low, high = doubt.interval(lambda d: d.conditional({0: 1}).mean())
    assert low < 0.5 < high < low + 0.45
    with pytest.raises(DataError, match="replicates=1999"):
        doubt.interval(lambda d: d.pdf([0, 0]), level=0.999)
    with pytest.raises(DataError, match="no sample of its own"):
        Uncertainty.of(doubt.density.marginal(0))
