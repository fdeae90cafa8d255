"""Counts, categories, point masses and natural bounds: what is inferred, and the answers that follow."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import entropdf
from entropdf import DataError
from entropdf.data import source


@pytest.fixture
def r():
    return np.random.default_rng(0)


def shares(values):
    return np.unique(values, return_counts=True)[1] / len(values)


def test_a_rare_count(r):
    density = entropdf.fit(x := r.poisson(0.1, 1000))
    assert density.kinds == ("count",)
    assert density.mean() == pytest.approx(x.mean(), abs=0.01)
    draws = density.sample(20_000, rng=0)
    assert (draws % 1 == 0).all() and draws.min() == 0
    assert "a count" in str(density.report)


def test_a_count_has_probabilities(r):
    density, truth, k = entropdf.fit(r.poisson(3, 2000)), stats.poisson(3), np.arange(12)
    np.testing.assert_allclose(density.cdf(k), truth.cdf(k), atol=0.025)
    np.testing.assert_allclose(density.pdf(k), truth.pmf(k), atol=0.025)
    assert density.probability(3, 3).value == pytest.approx(density.pdf(3))
    assert density.cdf(2.7) == density.cdf(2)
    np.testing.assert_array_equal(density.pdf([-1, 2.5]), 0)
    np.testing.assert_array_equal([density.ppf(density.cdf(k)), density.isf(density.sf(k))], [k, k])
    assert density.entropy() == pytest.approx(truth.entropy(), abs=0.03)
    np.testing.assert_array_equal(density.region(0.8).intervals, [[1, 5]])
    assert density.sample_table(5)["x"].dtype == np.int64


def test_a_few_codes_keep_their_shares(r):
    density = entropdf.fit(x := r.choice(4, 300, p=[0.55, 0.3, 0.12, 0.03]))
    np.testing.assert_allclose(density.pdf(np.arange(4)), shares(x), atol=0.02)


@pytest.mark.parametrize("levels", [(0, 1), (1, 2), (1, 2, 3, 4, 5)])
def test_a_scale_gets_no_value_past_its_ends(r, levels):
    density = entropdf.fit(x := r.choice(levels, 400))
    assert set(density.sample(50_000, rng=0)) == set(levels)
    assert density.mean() == pytest.approx(x.mean(), abs=0.05)


def test_a_poisson_tail_is_seldom_taken_for_an_end(r):
    ends = [entropdf.fit(r.poisson(rate, 200), effort="fast").support[0] for rate in np.linspace(0.5, 9, 80)]
    assert np.mean(np.array(ends) != [0, np.inf], 0).sum() < 0.04


def test_a_rare_flag_keeps_its_share():
    assert entropdf.fit((np.arange(500) < 2).astype(int)).mean() == pytest.approx(0.004, rel=0.15)


def test_spikes_in_a_count_are_kept(r):
    x = np.where(r.random(3000) < 0.3, r.choice([0, 30], 3000), r.poisson(15, 3000))
    density = entropdf.fit(x)
    np.testing.assert_allclose(density.pdf([0, 30, 15]), [np.mean(x == k) for k in (0, 30, 15)], atol=0.01)
    assert density.pdf([1, 29, 31]).max() < 0.002


def test_whole_measurements_stay_rounded(r):
    x = np.round(r.normal(20, 3, 50_000))
    assert entropdf.fit(x).report.columns[0].step == 1
    count = entropdf.fit(x, kinds="count")
    assert count.pdf(20) == pytest.approx(np.mean(x == 20), abs=0.004)
    assert count.pdf(20.5) == 0
    assert entropdf.fit(r.poisson(3, 500), kinds="continuous").pdf(2.5) > 0.1


@pytest.mark.parametrize(
    "levels", [(0.1, 0.2, 0.4, 0.8, 1.5, 1.6093, 3, 10, 42.195), (300, 350, 400, 450, 500), (-1, 1)]
)
def test_a_few_levels_are_point_masses(r, levels):
    density = entropdf.fit(x := r.choice(levels, 2000))
    assert density.report.columns[0].point_masses == levels
    np.testing.assert_allclose(density.pdf(levels), shares(x), rtol=1e-6)
    assert density.mean() == pytest.approx(x.mean())
    assert set(density.sample(20_000, rng=0)) == set(levels)


def test_a_value_for_each_group_of_rows(r):
    x = r.normal(size=90)[r.choice(90, 4000, p=r.dirichlet(np.ones(90)))]
    np.testing.assert_allclose(entropdf.fit(x).cdf(np.unique(x)), np.cumsum(shares(x)), atol=0.005)


def test_zeros_beside_values_that_repeat(r):
    x = 1959.2 * np.where(r.random(2500) < 0.6, np.round(r.gamma(4, 2.5, 2500), 1), r.gamma(4, 2.5, 2500))
    x[:320] = 0
    assert entropdf.fit(x).cdf(0) == pytest.approx(np.mean(x == 0), abs=1e-6)


@pytest.mark.parametrize(("rows", "streamed"), [(20_000, False), (200_000, False), (3_000_000, True)])
def test_a_small_mass_is_found_at_any_size(r, rows, streamed, tmp_path, monkeypatch):
    data = x = np.where(r.random(rows) < 0.001, 0.25, r.normal(size=rows))
    if streamed:
        monkeypatch.setattr(source, "STREAM_ABOVE_CELLS", 1000)
        np.save(data := tmp_path / "x.npy", x)
    density = entropdf.fit(data)
    assert density.report.columns[0].point_masses == (0.25,)
    assert density.pdf(0.25) == pytest.approx(np.mean(x == 0.25), rel=0.02)


def test_floating_point_noise_and_heaps_are_no_masses(r):
    rain = np.round(r.gamma(0.9, 9, 5000), 1) * (r.random(5000) < 0.75)
    rain = np.where(r.random(5000) < 0.2, np.round(rain), rain)
    before = np.round(30 * r.random(5000), 1) * (r.random(5000) < 0.3) * (rain > 0)
    column = entropdf.fit(before + rain - before).report.columns[0]
    assert column.point_masses == (0,)
    assert column.step == pytest.approx(0.1)


def test_a_table_is_rounded_as_the_data_was(r):
    x = r.normal(57, 2.2, 3000)
    x = np.where(r.random(3000) < 0.8, np.round(x), np.round(x, 1))
    draws = entropdf.fit(x).sample_table(20_000, rng=0)["x"]
    np.testing.assert_array_equal(draws, np.round(draws, 1))
    assert np.mean(draws % 1 == 0) == pytest.approx(np.mean(x % 1 == 0), abs=0.02)
    assert draws.mean() == pytest.approx(x.mean(), abs=0.06)


@pytest.mark.parametrize(
    "draw",
    [
        lambda r, x: np.where(
            r.random(len(x)) < 0.7, np.round(x, -2) + r.choice([95, 99], len(x)), np.round(x)
        ),
        lambda r, x: np.where(r.random(len(x)) < 0.7, np.round(x, -2) / 1.37, x),
        lambda r, x: np.round(np.where(r.random(len(x)) < 0.4, np.round(x, -3) + x % 50, x), -1) + 10,
        lambda r, x: np.round(2000 + np.round(x / 30) / 12, 4),
    ],
    ids=["prices", "deflated", "just past a thousand", "months"],
)
def test_a_table_repeats_what_the_data_repeats(r, draw):
    x, fresh = (draw(r, r.lognormal(7.5, 0.4, n)) for n in (3000, 20_000))
    draws, (values, counts) = (
        entropdf.fit(x).sample_table(20_000, rng=0)["x"],
        np.unique(x, return_counts=True),
    )
    common = values[counts > 4]
    gaps = np.mean(draws == common[:, None], 1) - np.mean(fresh == common[:, None], 1)
    assert np.abs(gaps).sum() < 0.18
    assert stats.ks_2samp(draws, x).statistic < 0.02


def test_a_value_seen_once_is_not_copied(r):
    x = np.r_[r.normal(size=500), np.round(r.normal(size=500), 1)]
    assert not np.isin(entropdf.fit(x).sample_table(20_000, rng=0)["x"], x[:500]).any()


@pytest.mark.parametrize("dim", [1, 2])
def test_outlier_scores_have_no_units(r, dim):
    x = np.c_[r.gamma(2, size=1000) * (r.random(1000) < 0.7), r.normal(size=1000)][:, :dim]
    points = np.array([[0, 0], [1, 0], [0, 3.0]])[:, :dim]
    scores = [entropdf.fit(x * unit, effort="fast").outlier_score(points * unit) for unit in (1, 1e-3)]
    np.testing.assert_allclose(*scores, atol=0.005)
    assert scores[0][0] < 0.5


@pytest.mark.parametrize("sign", [1, -1])
def test_values_keep_their_sign(r, sign):
    x = sign * np.abs(r.normal(1, 1, 200))
    density = entropdf.fit(x)
    assert (sign * density.ppf([0, 1e-15, 1 - 1e-15, 1]) >= 0).all()
    assert -200 < density.logpdf(-sign) < -50
    assert "never to lie" in str(density.report)
    assert entropdf.fit(x, bounds=(None, None)).logpdf(-0.01 * sign) > -10


@pytest.mark.parametrize("limit", [1, 100])
def test_shares_stay_below_their_limit(r, limit):
    assert entropdf.fit(limit * r.beta(5, 1.5, 300)).sf(limit) == 0
    life = r.exponential(size=300)
    assert entropdf.fit(0.97 * limit * life / life.max()).sf(limit) > 1e-4


WORDS = ["red", "green", "blue", "green", "green", None, "red", "green"]


@pytest.mark.parametrize(
    "data",
    [WORDS, pd.Series(WORDS), pd.Series(WORDS, dtype="string"), pl.Series(WORDS, dtype=pl.Categorical)],
    ids=["list", "object", "string", "polars"],
)
def test_text_is_a_category(data):
    density = entropdf.fit(data)
    assert density.kinds == ("category",)
    assert set(density.levels["x"]) == {"red", "green", "blue"}
    np.testing.assert_allclose(density.pdf(["green", "blue", "mauve", None]), [4 / 7, 1 / 7, 0, np.nan])
    assert set(density.sample_table(200, rng=0)["x"]) == {"red", "green", "blue"}


def test_a_categorical_dtype_keeps_its_order_and_its_numbers():
    sizes = pd.Categorical(list("MSLMS"), list("SMLX"), ordered=True)
    assert entropdf.fit(pd.Series(sizes)).levels == {"x": ("S", "M", "L")}
    density = entropdf.fit({"cylinders": pd.Series([4, 8, 6, 4, 4], dtype="category")})
    assert (density.kinds, density.pdf(4), density.mean()) == (
        ("category",),
        pytest.approx(0.6),
        pytest.approx(5.2),
    )


def test_booleans(r):
    density = entropdf.fit(flags := r.random(500) < 0.02)
    assert density.mean() == pytest.approx(flags.mean()) == density.pdf(True)
    assert density.sample_table(3)["x"].dtype == bool


def test_labels_that_only_some_partitions_have(r):
    frame = pd.DataFrame({"site": np.repeat(["c", "a", "b"], 200), "y": r.normal(np.repeat([9, 0, 5], 200))})
    lazy = dd.from_pandas(frame, npartitions=4)
    np.testing.assert_allclose(entropdf.fit(lazy["site"]).pdf(["a", "c"]), 1 / 3)
    assert entropdf.fit(lazy, effort="fast").conditional({"site": "c"}).mean() == pytest.approx(9, abs=0.25)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"id": [f"u{k}" for k in range(99)]}, {}, "'id'.*ids or free text"),
        ({"v": [f"{k // 3}.5" for k in range(99)]}, {}, "'v'.*stored as text"),
        ({"town": [f"t{k % 1001}" for k in range(5000)]}, {}, "'town' has 1,001.*at most 1,000"),
        (np.arange(5000) % 1001, {"kinds": "category"}, "at most 1,000"),
        ([0, 1, 2.5, 3], {"kinds": "count"}, "2.5 in row 2"),
        ([0, 1, -2, 3], {"kinds": "count"}, "-2 in row 2"),
        ([0, 1, 2, 3], {"kinds": "integer"}, "no kind 'integer'"),
        (list("abab"), {"kinds": "count"}, "holds text"),
        (list("abab"), {"right_censored": [0, 1, 0, 0]}, "category.*can't be censored"),
        (list("aaaa"), {}, "only one value, 'a'"),
        (list("abab"), {"method": "maxent"}, "can't honour categories"),
    ],
)
def test_what_is_refused(data, options, message):
    with pytest.raises(DataError, match=message):
        entropdf.fit(data, **options)
