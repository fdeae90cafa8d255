"""Several columns of mixed kinds, and the tails and edges of a joint fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import entropdf


@pytest.fixture
def r():
    return np.random.default_rng(0)


def test_a_flag_gives_its_group_s_own_mean(r):
    b = r.random(500) < 0.5
    x = r.normal(size=500) + 2 * b
    assert entropdf.fit({"b": b, "x": x}).conditional({"b": 1}).mean() == pytest.approx(x[b].mean(), abs=0.1)


def test_categories_that_interact(r):
    sex, deck = r.choice(["f", "m"], 1500), r.choice(["1st", "2nd", "3rd"], 1500, p=[0.25, 0.2, 0.55])
    chance = np.where(sex == "f", np.where(deck == "3rd", 0.5, 0.95), np.where(deck == "1st", 0.35, 0.15))
    age = np.round(r.gamma(6, np.where(deck == "1st", 6.5, 4.5)))
    frame = pd.DataFrame({"lived": r.random(1500) < chance, "sex": sex, "age": age, "deck": deck})
    frame.loc[r.random(1500) < 0.2, "age"] = np.nan
    density = entropdf.fit(frame)
    assert density.kinds == ("category", "category", "continuous", "category")
    table = pd.DataFrame(density.sample_table(50_000, rng=0))
    shares = (rows.groupby(["sex", "deck"]).lived.mean() for rows in (table, frame))
    np.testing.assert_allclose(*shares, atol=0.04)
    assert np.mean(density.outlier_score(frame.dropna()) > 0.95) == pytest.approx(0.05, abs=0.025)
    assert density.pdf({"lived": True, "sex": "x", "age": 30, "deck": "1st"}) == 0
    with pytest.raises(entropdf.DataError, match="'sex' can't be 'x': its levels are f, m"):
        density.conditional({"sex": "x"})


def test_each_of_many_levels_has_its_own_effect(r):
    effects, level = r.normal(0, 2, 300), r.integers(300, size=4500)
    frame = {"site": np.char.add("s", level.astype(str)), "y": r.normal(effects[level])}
    table = pd.DataFrame(entropdf.fit(frame, effort="fast").sample_table(60_000, rng=0))
    means = table.groupby(table.site.str[1:].astype(int)).y.mean()
    assert np.std(means - effects) < 0.35  # a level's own mean is off by 0.26


def test_a_rare_point_mass_leaves_clusters_to_the_mixtures(r):
    def draw(n):
        return centres[r.integers(4, size=n)] + r.normal(size=(n, 5)) @ root

    centres, root = r.normal(0, 3, (4, 5)), np.eye(5) + r.normal(0, 0.3, (5, 5))
    x, fresh = draw(2000), draw(2000)
    spiked = np.c_[np.where(np.arange(2000) < 20, 0.5, x[:, 0]), x[:, 1:]]
    plain, density = (entropdf.fit(rows, effort="fast") for rows in (x, spiked))
    assert density.report.columns[0].point_masses == (0.5,)
    assert np.mean(plain.logpdf(fresh) - density.logpdf(fresh)) < 0.15


def test_skewed_columns_with_slips_give_draws_like_the_data(r):
    carat = np.round(r.lognormal(-0.4, 0.55, 2500), 2) + 0.1
    length = np.round(6.4 * np.cbrt(carat) * r.lognormal(0, 0.01, 2500), 2)
    depth = np.round(61.7 + r.standard_t(5, 2500), 1)
    height = np.round(length * depth / 100, 2)
    height[:3], length[3] = 0, 1.3 * length[3]
    x = np.c_[carat, depth, np.round(5000 * carat**1.7 * r.lognormal(0, 0.25, 2500)), length, height]
    density = entropdf.fit(x, effort="fast")
    draws = density.sample(200_000, rng=0)
    assert draws.min() >= 0
    assert (draws.max(0) - x.max(0) < 5 * np.ptp(x, axis=0)).all()
    np.testing.assert_allclose(density.mean(), x.mean(0), rtol=0.03)
    np.testing.assert_allclose(density.std(), x.std(0), rtol=0.15)


def test_a_heavy_tail_stays_in_its_own_column(r):
    losses = r.pareto(1.2, 3000) + 1
    x = np.c_[losses, r.standard_cauchy(3000), np.tanh(np.log(losses)) + r.normal(size=3000)]
    density = entropdf.fit(x, effort="fast")
    draws = density.sample(400_000, rng=0)
    ratios = np.quantile(draws[:, :2], 0.9999, axis=0) / [1e4 ** (1 / 1.2), stats.cauchy.ppf(0.9999)]
    assert ((ratios > 0.5) & (ratios < 2)).all()
    np.testing.assert_array_equal(np.isinf(density.std()), [True, True, False])
    assert np.abs(draws[:, 2]).max() < 3 * np.ptp(x[:, 2])


def test_the_density_has_no_jump_at_a_bound(r):
    density = entropdf.fit(np.c_[r.lognormal(size=1000), r.normal(size=1000)], bounds={0: (0, None)})
    heights = density.logpdf([[x, 0] for x in (0, 1e-300, 1e-12, 1e-6)])
    assert np.isfinite(heights).all()
    assert np.ptp(heights) < 0.1


def test_counts_may_follow_from_each_other(r):
    boys, girls = r.poisson(1, (2, 1500))
    table = entropdf.fit({"boys": boys, "girls": girls, "all": boys + girls}).sample_table(5000, rng=0)
    assert np.mean(table["boys"] + table["girls"] == table["all"]) > 0.95


def test_the_rosenblatt_map_of_a_count(r):
    x = r.normal(size=1000)
    density = entropdf.fit({"flag": r.random(1000) < special.expit(x), "k": r.poisson(np.exp(x / 2))})
    chain = density.triangular()
    draws = chain.sample(500, rng=0)
    np.testing.assert_array_equal(chain.from_normal(chain.to_normal(draws)), draws)
    np.testing.assert_allclose(chain.design(4096, rng=0).mean(0), density.mean(), atol=0.02)
