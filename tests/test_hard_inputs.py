"""Inputs of the kinds that break density estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import integrate, stats

import entropdf
from entropdf import DataError


@pytest.fixture
def r():
    return np.random.default_rng(0)


def modes(values):
    slopes = np.sign(np.diff(values))
    return int((np.diff(slopes[slopes != 0]) < 0).sum())


def test_units_and_offsets_change_only_the_jacobian(r):
    x = r.normal(size=(1000, 2))
    moved = x * [1e-9, 1e9] + [0, 2e11]
    np.testing.assert_allclose(entropdf.fit(moved).logpdf(moved), entropdf.fit(x).logpdf(x), atol=1e-5)


def test_an_unknown_edge_is_sharp_but_soft(r):
    x = r.exponential(size=1000)
    density = entropdf.fit(x)
    assert density.cdf(0) < 0.002
    assert density.pdf(0.01) == pytest.approx(1, abs=0.1)
    assert density.pdf(-1) > 0
    bounded = entropdf.fit(x, bounds=(0, None))
    assert bounded.cdf(0) == 0
    assert bounded.pdf(-1e-300) == 0
    assert bounded.pdf(0) == pytest.approx(1, abs=0.1)


def test_bounds_on_some_columns(r):
    x = np.c_[r.random(1000), r.exponential(size=1000), r.normal(size=1000)]
    x[0, :2] = 1, 0
    density = entropdf.fit(x, bounds={0: (0, 1), "x1": (0, None)})
    draws = density.sample(50_000, rng=1)
    assert ((draws >= density.support[:, 0]) & (draws <= density.support[:, 1])).all()
    on_bounds = density.logpdf([[0, 1, 0], [1, 1, 0], [0.5, 0, 0]])
    np.testing.assert_allclose(on_bounds, stats.norm.logpdf(0) - np.array([1, 1, 0]), atol=2)
    assert density.pdf([1.001, 1, 0]) == 0


def test_a_far_bound_costs_nothing(r):
    truth = stats.multivariate_normal([100, 50], [[4, 3], [3, 4]])
    x, fresh = truth.rvs(2000, random_state=r), truth.rvs(5000, random_state=r)
    density = entropdf.fit(x, bounds={0: (0, None), 1: (0, 1000)})
    assert np.mean(truth.logpdf(fresh) - density.logpdf(fresh)) < 0.01


def test_cauchy_has_no_mean(r):
    density = entropdf.fit(r.standard_cauchy(1000))
    assert density.pdf(0) == pytest.approx(1 / np.pi, rel=0.1)
    assert not np.isfinite(density.mean())
    assert density.std() == np.inf


@pytest.mark.parametrize("outlier", [1e6, -300.0, 1e30])
def test_an_outlier_leaves_the_bulk_alone(r, outlier):
    bulk, grid = r.normal(size=999), np.linspace(-2.5, 2.5, 21)
    density = entropdf.fit(np.r_[bulk, outlier])
    np.testing.assert_allclose(density.pdf(grid), entropdf.fit(bulk).pdf(grid), rtol=0.01)
    assert np.isfinite([density.logpdf(outlier), density.grad_logpdf(outlier)]).all()
    assert "row 999" in str(density.report)


def test_an_outlier_in_several_columns(r):
    bulk = r.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 999)
    density = entropdf.fit(np.r_[bulk, [[1e6, -1e5]]])
    truth = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]])
    assert np.abs(density.logpdf(bulk) - truth.logpdf(bulk)).mean() < 0.08
    assert density.logpdf([1e6, -1e5]) > -50
    assert "row 999" in str(density.report)


def test_groups_far_apart_are_each_resolved(r):
    density = entropdf.fit(np.r_[r.normal(size=500), r.normal(1e6, 0.01, 500)])
    np.testing.assert_allclose(density.pdf([0, 1e6]), [0.2, 20], rtol=0.12)


def test_periodic(r):
    density = entropdf.fit(np.degrees(r.vonmises(0, 4, 1000)) % 360, periodic=(0, 360))
    grid = np.linspace(-150, 150, 301)
    assert modes(density.pdf(grid)) == 1
    assert density.pdf(359.9999) == pytest.approx(density.pdf(0.0001), rel=1e-3)
    assert density.pdf(370) == pytest.approx(density.pdf(10))
    assert integrate.trapezoid(density.pdf(np.arange(361.0))) == pytest.approx(1, abs=1e-3)
    assert density.probability(330, 30).value == pytest.approx(
        2 * stats.vonmises(4).cdf(np.pi / 6) - 1, abs=0.04
    )


def test_periodic_with_another_column(r):
    angle = r.vonmises(0, 1, 2000)
    density = entropdf.fit(
        {"angle": np.degrees(angle) % 360, "y": r.normal(np.cos(angle), 0.3)}, periodic={"angle": (0, 360)}
    )
    assert density.pdf([359.9999, 1]) == pytest.approx(density.pdf([0.0001, 1]), rel=1e-3)
    assert density.pdf([179.9999, -1]) == pytest.approx(density.pdf([180.0001, -1]), rel=1e-3)
    assert density.pdf([0, 1]) == pytest.approx(
        np.radians(stats.vonmises(1).pdf(0)) * stats.norm(0, 0.3).pdf(0), rel=0.2
    )
    grid = np.stack(np.meshgrid(np.arange(1, 360, 2), np.arange(-3, 3, 0.02)), axis=-1)
    assert density.pdf(grid).sum() * 0.04 == pytest.approx(1, abs=3e-3)


@pytest.mark.parametrize(("step", "convert"), [(1, 1), (1, 0.3048), (4, 1)])
def test_rounding_leaves_no_comb(r, step, convert):
    density = entropdf.fit(np.round(r.normal(20, 3, 50_000) / step) * step * convert)
    assert density.report.columns[0].step == pytest.approx(step * convert)
    assert modes(density.pdf(np.linspace(10, 30, 400) * convert)) == 1
    assert density.std() == pytest.approx(3 * convert, rel=0.01)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x, r: np.round((np.round(x * 1.8 + 32) - 32) / 1.8, 1),
        lambda x, r: np.exp(np.round(np.log(x + 10), 2)) - 10,
        lambda x, r: np.where(r.random(len(x)) < 0.4, np.round(x), np.round(x, 1)),
        lambda x, r: np.where(r.random(len(x)) < 0.4, np.round(x), x),
    ],
    ids=["converted", "uneven", "heaped", "partly"],
)
def test_irregular_rounding_leaves_no_comb(r, spoil):
    density = entropdf.fit(spoil(r.normal(20, 3, 20_000), r))
    grid = np.linspace(14, 26, 400)
    np.testing.assert_allclose(density.pdf(grid), stats.norm(20, 3).pdf(grid), rtol=0.08)


def test_rounding_in_several_columns(r):
    covariance = [[1, 0.9], [0.9, 1]]
    density = entropdf.fit(np.round(r.multivariate_normal([0, 0], covariance, 5000)))
    np.testing.assert_allclose(density.cov(), covariance, atol=0.06)


@pytest.mark.parametrize("dim", [1, 2])
def test_copied_rows_are_no_new_evidence(r, dim):
    x = r.gamma(3, size=(300, dim))
    copied, once = (entropdf.fit(rows, effort="fast") for rows in (np.repeat(x, 6, axis=0), x))
    assert (copied.report.rows, copied.report.effective_rows) == (1800, pytest.approx(300))
    assert np.abs(copied.logpdf(x) - once.logpdf(x)).mean() < 0.05
    resampled = entropdf.fit(r.choice(x, 300), effort="fast")
    assert np.abs(resampled.logpdf(x) - once.logpdf(x)).mean() < 0.12 * dim
    assert not resampled.columns[0].atoms


def test_point_mass(r):
    density = entropdf.fit(r.gamma(2, size=1000) * (r.random(1000) < 0.2))
    jump = density.cdf(0) - density.cdf(-1e-9)
    draws = density.sample(20_000, rng=1)
    assert jump == pytest.approx(0.8, abs=0.03)
    assert density.pdf(0) == pytest.approx(jump) == density.probability(0, 0).value
    assert (draws == 0).mean() == pytest.approx(jump, abs=0.01)
    assert stats.kstest(draws[draws != 0], stats.gamma(2).cdf).statistic < 0.08
    assert density.ppf(0.5) == 0
    assert density.mean() == pytest.approx(0.4, abs=0.06)


def test_point_masses_inside_and_at_the_top(r):
    x = np.minimum(r.normal(size=3000), 1.5)
    x[:600] = 0.25
    density = entropdf.fit(x)
    np.testing.assert_allclose(density.pdf([0.25, 1.5]), [0.2, 0.8 * stats.norm.sf(1.5)], atol=0.012)
    np.testing.assert_allclose(density.pdf([0.2, 0.3]), 0.8 * stats.norm.pdf([0.2, 0.3]), rtol=0.08)
    assert density.sf(1.5) < 1e-9


def test_point_mass_with_another_column(r):
    wet = r.random(3000) < 0.3
    density = entropdf.fit({"rain": wet * r.gamma(2, size=3000), "temperature": r.normal(20 - 5 * wet, 2)})
    draws = density.sample(20_000, rng=1)
    assert (draws[:, 0] == 0).mean() == pytest.approx(0.7, abs=0.03)
    assert density.pdf([0, 20]) == pytest.approx(0.7 * stats.norm(0, 2).pdf(0), rel=0.12)
    assert density.conditional({"rain": 0}).mean() == pytest.approx(20, abs=0.3)
    assert density.conditional({"rain": 2}).mean() == pytest.approx(15, abs=0.5)
    assert density.marginal("rain").pdf(0) == pytest.approx(0.7, abs=0.03)
    assert density.conditional({"temperature": 23}).pdf(0) > 0.95


def test_weights(r):
    x = r.normal(size=5000)
    density = entropdf.fit(x, weights=np.exp(x))
    assert (density.mean(), density.std()) == pytest.approx((1, 1), abs=0.06)
    assert density.report.effective_rows == pytest.approx(5000 / np.e, rel=0.15)
    grid = np.linspace(-2, 4, 13)
    np.testing.assert_allclose(
        entropdf.fit(x, weights=1e-200 * np.exp(x)).pdf(grid), density.pdf(grid), rtol=1e-5
    )
    padded = entropdf.fit(np.r_[x, 50, 60], weights=np.r_[np.exp(x), 0, 0])
    np.testing.assert_allclose(padded.pdf(grid), density.pdf(grid))
    assert padded.report.rows == 5000


def test_weights_by_name_in_several_columns(r):
    x = r.normal(size=(4000, 2))
    density = entropdf.fit(pl.DataFrame({"a": x[:, 0], "w": np.exp(x[:, 0] / 2), "b": x.sum(1)}), weights="w")
    assert density.names == ("a", "b")
    np.testing.assert_allclose(density.mean(), [0.5, 0.5], atol=0.07)


@pytest.mark.parametrize(("weights", "message"), [([1, -1, 2, -3, 1], "2 of the 5"), ([0] * 5, "All 5")])
def test_unusable_weights(weights, message):
    with pytest.raises(DataError, match=message):
        entropdf.fit([1.0, 2, 3, 4, 6], weights=weights)


def test_right_censoring(r):
    t = r.weibull(2, 1000)
    density = entropdf.fit(stats.CensoredData.right_censored(np.minimum(t, 1), t > 1))
    assert density.sf(1) == pytest.approx(np.exp(-1), abs=0.04)
    assert "past it is extrapolated" in " ".join(density.report.notes)
    flagged = entropdf.fit({"t": np.minimum(t, 1), "runout": t > 1}, right_censored="runout")
    assert flagged.sf(1.2) == pytest.approx(density.sf(1.2), rel=1e-3)


@pytest.mark.parametrize("kind", ["left", "random", "interval", "current status"])
def test_other_censoring(r, kind):
    truth = stats.gamma(3)
    t, limit = truth.rvs(3000, random_state=r), r.uniform(0.5, 8, 3000)
    data = {
        "left": lambda: stats.CensoredData.left_censored(np.maximum(t, 2), t < 2),
        "random": lambda: stats.CensoredData.right_censored(np.minimum(t, limit), t > limit),
        "interval": lambda: stats.CensoredData.interval_censored(
            np.floor(t + limit) - limit, np.ceil(t + limit) - limit
        ),
        "current status": lambda: stats.CensoredData(left=limit[t < limit], right=limit[t >= limit]),
    }[kind]()
    grid = np.linspace(2, 6, 9)
    np.testing.assert_allclose(entropdf.fit(data).cdf(grid), truth.cdf(grid), atol=0.035)


def test_censoring_in_several_columns(r):
    covariance = [[1, 0.7], [0.7, 1]]
    x = r.multivariate_normal([0, 0], covariance, 3000)
    density = entropdf.fit(np.minimum(x, [np.inf, 0.7]), right_censored={1: x[:, 1] > 0.7})
    np.testing.assert_allclose(density.cov(), covariance, atol=0.12)


def test_partial_rows_are_used(r):
    covariance = 0.6 + 0.4 * np.eye(20)
    truth = stats.multivariate_normal(cov=covariance)
    x, fresh = truth.rvs(1000, random_state=r), truth.rvs(2000, random_state=r)
    x[r.random(x.shape) < 0.1] = np.nan
    before = x.copy()
    density = entropdf.fit(x, effort="fast")
    assert density.report.rows == 1000
    assert np.mean(truth.logpdf(fresh) - density.logpdf(fresh)) < 0.3  # the complete rows alone give 1.2
    np.testing.assert_array_equal(x, before)


def test_cells_missing_because_of_another_column(r):
    x = r.normal(size=3000)
    y = r.normal(x, 0.5)
    y[(x > 0) & (r.random(3000) < 0.7)] = np.nan
    assert entropdf.fit(np.c_[x, y]).mean()[1] == pytest.approx(0, abs=0.07)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda r: r.normal(size=(500, 2)) @ [[1, 0, 2], [0, 1, -1]],
            "'x0', 'x1', 'x2' are linearly dependent",
        ),
        (lambda r: pd.DataFrame({"a": r.random(50), "b": 3.0}), "'b' is constant"),
        (lambda r: r.normal(size=(3, 40)), "swapped"),
        (lambda r: r.normal(size=(1, 4000)), "swapped"),
        (lambda r: [], "empty"),
        (lambda r: [np.nan] * 9, "missing"),
        (lambda r: [1.5], "one value"),
        (lambda r: [1, 2, np.inf, 4], "infinite.*row 2"),
        (lambda r: [1, 2, 3, "four"], "text.*row 3"),
        (lambda r: pd.DataFrame({"a": [1, 2, 4], "b": list("xyz")}), "text in column 'b'.*row 0"),
        (lambda r: np.array([1, 2, 3j]), "complex.*row"),
        (lambda r: [[1, 2], [3]], "differ in length"),
        (lambda r: np.zeros((4, 4, 4)), "shape"),
    ],
)
def test_unusable_data(r, make, message):
    with pytest.raises(DataError, match=message):
        entropdf.fit(make(r))


def test_values_outside_declared_bounds():
    with pytest.raises(DataError, match=r"-1 in row 2"):
        entropdf.fit([1, 2, -1, 3], bounds=(0, None))


def test_a_method_refuses_what_it_cannot_honour(r):
    with pytest.raises(DataError, match="can't honour periodic"):
        entropdf.fit(r.random(100), "sliced-normal", periodic=(0, 1))


@pytest.mark.parametrize("seed", range(8))
def test_fifteen_rows_give_a_modest_density(seed):
    x = np.random.default_rng(seed).normal(size=15)
    density = entropdf.fit(x)
    heights = density.pdf(x.mean() + x.std() * np.linspace(-4, 4, 161))
    assert modes(heights) == 1
    assert np.abs(np.diff(np.log(heights))).max() < 0.5
    assert density.std() > x.std()
    assert "little is known" in str(density.report)


def test_two_modes_give_two_intervals(r):
    region = entropdf.fit(r.choice([-3, 3], 100) + r.normal(size=100)).region(0.8)
    np.testing.assert_allclose(region.intervals, [[-4.28, -1.72], [1.72, 4.28]], atol=0.6)


@pytest.mark.parametrize("dim", [1, 3])
def test_odd_query_points(r, dim):
    density = entropdf.fit(r.lognormal(size=(400, dim)), effort="fast")
    ordinary = np.ones(dim).squeeze()
    x = np.array([ordinary, ordinary * np.nan, ordinary * 1e300, ordinary * -1e300, ordinary * np.inf])
    queries = [density.pdf, density.logpdf, density.grad_logpdf, density.outlier_score]
    queries += [density.cdf, density.sf, density.logcdf, density.logsf] if dim == 1 else []
    for query in queries:
        values = query(x)
        assert np.isnan(values[1]).all()
        assert not np.isnan(np.delete(values, 1, axis=0)).any()
        np.testing.assert_allclose(values[0], query(ordinary), rtol=1e-7)
        assert len(query(x[:0])) == 0
