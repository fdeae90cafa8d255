"""Censored, missing, truncated and dependent rows of several columns."""

import numpy as np
import pytest
from scipy import stats

import entropdf
from entropdf.models.stretch import Stretch
from entropdf.models.student_mixture import NORMAL_DOF, StudentMixture
from entropdf.models.tabulate import tabulate
from entropdf.training.far_tails import FarDraws
from entropdf.training.redraw import redraw

PAIR = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])


def divergence(density):
    x = PAIR.rvs(5000, random_state=99)
    return np.mean(PAIR.logpdf(x) - density.logpdf(x))


def late_entry(x, r):
    entries = r.uniform(-3.5, 1.5, len(x))
    seen = x[:, 1] > entries
    return {"data": x[seen], "truncated_below": {1: entries[seen]}}


def two_thresholds(x, r):
    limits = r.normal(-1, 1, x.shape)
    seen = (x > limits).all(1)
    return {"data": x[seen], "truncated_below": dict(enumerate(limits[seen].T))}


def missing_where_the_other_is_high(x, r):
    x[r.random(len(x)) < 0.85 * stats.norm.cdf(2 * x[:, 0]), 1] = np.nan
    return {"data": x}


def censored_by_the_other(x, r):
    limits = 0.9 * x[:, 0] + r.uniform(-0.6, 1, len(x))
    return {"data": np.c_[x[:, 0], np.minimum(x[:, 1], limits)], "right_censored": {1: x[:, 1] > limits}}


@pytest.mark.parametrize(
    "design", [late_entry, two_thresholds, missing_where_the_other_is_high, censored_by_the_other]
)
def test_the_whole_law_is_recovered(design):
    r = np.random.default_rng(0)
    options = design(PAIR.rvs(1500, random_state=r), r)
    density = entropdf.fit(**options, effort="fast")
    assert divergence(density) < 0.03
    assert entropdf.check(density, **design(PAIR.rvs(300, random_state=r), r)).passed
    naive = entropdf.fit(options["data"][~np.isnan(options["data"]).any(1)], effort="fast")
    assert not entropdf.check(naive, **options, trained=False).passed


def test_missing_cells_do_not_blur_a_wave():
    r = np.random.default_rng(0)
    a = r.uniform(-3, 3, 1000)
    x = np.c_[a, np.sin(3 * a) + 0.1 * r.normal(size=1000)]
    draws = entropdf.fit(np.where(r.random(x.shape) < 0.3, np.nan, x), effort="fast").sample(4000, 0)
    assert np.median(np.abs(draws[:, 1] - np.sin(3 * draws[:, 0]))) < 0.12


def test_redrawn_cells_follow_the_conditional_law():
    r = np.random.default_rng(0)
    law = StudentMixture(np.ones(1), np.zeros((1, 2)), PAIR.cov[None], np.full(1, NORMAL_DOF))
    curve = entropdf.fit(r.logistic(size=300), effort="fast").curve
    x, starts, ends = (np.tile([1.0, value], (4000, 1)) for value in (3, 0.5, np.inf))
    drawn = redraw(law, [curve, curve], x, (starts, ends), starts < ends, r)[:, 1]
    assert stats.kstest(drawn, stats.truncnorm(-0.5, np.inf, 0.8, 0.6).cdf).pvalue > 0.01


def test_a_markov_chain_is_fitted_no_worse_than_by_a_normal_law():
    r, chain = np.random.default_rng(0), [np.zeros(6)]
    for _ in range(10_000):
        here, there = chain[-1], chain[-1] + 0.25 * r.normal(size=6)
        chain.append(there if np.log(r.random()) < (here @ here - there @ there) / 2 else here)
    truth, normal = (
        r.normal(size=(5000, 6)),
        stats.multivariate_normal(np.mean(chain, 0), np.cov(chain, rowvar=False)),
    )
    density = entropdf.fit(np.array(chain))
    assert density.region(0.95).contains(truth).mean() > 0.9
    assert density.logpdf(truth).mean() > normal.logpdf(truth).mean() - 0.03


@pytest.fixture(scope="module")
def doubt():
    return entropdf.uncertainty(PAIR.rvs(1000, random_state=0), effort="fast")


def test_joint_intervals_have_the_classical_widths(doubt):
    def statistics(d):
        correlation = d.cov()[0, 1] / d.std().prod()
        return [d.mean()[0], correlation, d.probability(upper=0).value, d.conditional({0: 1}).mean()]

    corner = PAIR.cdf([0, 0])
    low, high = doubt.interval(statistics)
    errors = np.array([1, 1 - 0.8**2, np.sqrt(corner * (1 - corner)), 0.6 * np.sqrt(2)]) / np.sqrt(1000)
    ratios = (high - low) / (2 * 1.645 * errors)
    assert (ratios > 0.75).all()
    assert (ratios < [1.3, 1.7, 1.4, 2.2]).all()  # the classical ones take the tails and the line on trust


def test_a_column_keeps_the_doubt_about_its_tail(doubt):
    alone = entropdf.uncertainty(PAIR.rvs(1000, random_state=0)[:, 0], effort="fast", replicates=199)
    width = np.ptp(alone.interval(lambda d: d.isf(1e-4)))
    assert np.ptp(doubt.interval(lambda d: d.marginal(0).isf(1e-4))) == pytest.approx(width, rel=0.4)
    low, high = doubt.interval(lambda d: d.probability(lower=3.5).value)
    assert 10 * low < PAIR.cdf([-3.5, -3.5]) < high / 3


def test_a_rare_level_has_the_doubt_of_its_own_rows():
    r = np.random.default_rng(0)
    rare = r.random(1000) < 0.025
    doubt = entropdf.uncertainty({"rare": rare, "x": r.normal(size=1000) + 2 * rare}, effort="fast")
    for level, rows in ((True, rare.sum()), (False, 1000 - rare.sum())):
        width = np.ptp(doubt.interval(lambda d, level=level: d.conditional({"rare": level}).mean()))
        assert 0.7 < width / (2 * 1.645 / np.sqrt(rows)) < 1.5


def test_an_experiment_listed_level_by_level_is_no_series():
    r, stress = np.random.default_rng(0), np.repeat([300.0, 350, 400, 450, 500], 100)
    lives = 3e6 * (stress / 300) ** -8 * r.lognormal(0, 0.5, 500)
    doubt = entropdf.uncertainty(np.c_[stress, np.minimum(lives, 3e6)], right_censored={1: lives > 3e6})
    assert doubt.density.report.effective_rows == 500
    truth = stats.lognorm(0.5, scale=3e6 * (500 / 300) ** -8).ppf(0.1)
    low, high = doubt.interval(lambda d: d.conditional({0: 500}).ppf(0.1)) / truth
    assert 0.7 < low < 1 < high < 1.3


def test_a_far_quantile_is_much_the_same_as_alone():
    r = np.random.default_rng(1)
    x = np.c_[r.gumbel(size=2000), r.standard_t(5, 2000)] + 4 * (r.random((2000, 1)) < 0.4)
    density, alone = (entropdf.fit(rows, effort="fast") for rows in (x, x[:, 1]))
    assert np.quantile(density.sample(1_000_000, 0)[:, 1], 1 - 5e-5) == pytest.approx(
        alone.isf(5e-5), rel=0.1
    )


@pytest.mark.parametrize("gains", [(-0.5, 1.0), (0.7, 0.0)])
def test_a_stretch_is_a_change_of_variable(gains):
    curve = entropdf.fit(np.random.default_rng(0).gumbel(size=300), effort="fast").curve
    stretch, x = Stretch(curve, 1.5, gains), curve.from_normal(np.linspace(-4.5, 4.5, 40))
    inner, log_slopes = stretch.normal_scores(x)
    assert stretch.from_scores(inner) == pytest.approx(x, rel=1e-6)
    slopes = (stretch.normal_scores(x + 1e-6)[0] - stretch.normal_scores(x - 1e-6)[0]) / 2e-6
    assert np.exp(log_slopes) == pytest.approx(slopes, rel=1e-3)


def test_widened_draws_find_quantiles_too_rare_to_be_drawn():
    r = np.random.default_rng(0)
    law = StudentMixture(np.ones(1), np.zeros((1, 2)), PAIR.cov[None], np.full(1, NORMAL_DOF))
    curve = tabulate(stats.norm(0, 1.1).logpdf, np.linspace(-3, 3, 9))[0]
    found = FarDraws.of(law, [curve, curve], law.sample(2**17, r)).quantiles(1, 2e-6)
    assert found == pytest.approx(stats.norm.ppf([2e-6, 1 - 2e-6]), rel=0.03)
