"""Life, named families and extremes, against SciPy and closed forms."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from test_cli import run, run_json, run_table

import entropdf
from entropdf import DataError
from entropdf.models.textbook import FAMILIES

LIFE = stats.weibull_min(2, scale=1000)


@pytest.fixture(scope="module")
def life():
    return entropdf.fit(LIFE.rvs(5000, random_state=0))


def test_hazards_and_the_restricted_mean(life):
    ages = np.array([300, 800, 1500])
    np.testing.assert_allclose(life.hazard(ages), 2 * ages / 1000**2, rtol=0.06)
    np.testing.assert_allclose(life.cumulative_hazard(ages), (ages / 1000) ** 2, rtol=0.06)
    np.testing.assert_allclose(
        life.restricted_mean(ages), [integrate.quad(life.sf, 0, age)[0] for age in ages], rtol=1e-6
    )
    assert life.restricted_mean(np.inf) == life.mean() and life.restricted_mean(-1) == pytest.approx(-1)
    assert life.hazard(-1) < 1e-20 and np.isnan(life.hazard(np.nan))


def test_the_hazard_of_a_count_is_a_chance():
    tries = entropdf.fit(stats.geom(0.3).rvs(20_000, random_state=0))
    np.testing.assert_allclose(tries.hazard([1, 2, 5]), 0.3, atol=0.02)
    assert tries.restricted_mean(3) == pytest.approx(1 + 0.7 + 0.49, abs=0.02)


@pytest.mark.parametrize("censored", [False, True])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_agrees_with_scipy(name, censored):
    family, power = getattr(stats, FAMILIES[name][0]), FAMILIES[name][1]
    x = stats.gamma(6, scale=2).rvs(300, random_state=1).round()
    data = stats.CensoredData.right_censored(np.minimum(x, 15), x > 15) if censored else x
    density = entropdf.fit(data, name)
    own = list(density.report.estimates.values())
    start = {"loc": 10, "scale": 4} if power is None else {"floc": 0, "scale": 10}
    expected = family.fit(data, *[0.1] * (name == "gev"), **start)
    np.testing.assert_allclose(own, expected, rtol=0.002, atol=2e-4)
    p = [1e-4, 0.5, 0.999]
    np.testing.assert_allclose(family(**density.report.estimates).cdf(density.ppf(p)), p, rtol=1e-4)


def test_a_family_under_truncation_and_counts(tmp_path):
    ages, entries = LIFE.rvs((2, 4000), random_state=0)
    lots, counts = np.unique(
        np.c_[entries.round(-2), np.floor(ages / 100) * 100][ages > entries.round(-2)],
        axis=0,
        return_counts=True,
    )
    density = entropdf.fit(
        lots[:, 1], "weibull", interval_end=lots[:, 1] + 100, truncated_below=lots[:, 0], counts=counts
    )
    density.save(tmp_path / "model")
    intervals = entropdf.load(tmp_path / "model").report.intervals
    assert 1.8 < intervals["c"][0] < 2 < intervals["c"][1] < 2.2 and intervals["scale"] == pytest.approx(
        (1000, 1000), rel=0.06
    )
    with pytest.raises(DataError, match="needs positive values"):
        entropdf.fit([0, 1, 2, 3], "lognormal")


def test_a_normal_family_has_the_textbook_intervals():
    x = stats.norm(500, 30).rvs(15, random_state=0)
    doubt = entropdf.uncertainty(x, method="normal")
    low, high = stats.t(14, x.mean(), stats.sem(x)).interval(0.9)
    assert doubt.density.report.intervals["loc"] == pytest.approx((low, high), abs=0.05 * (high - low))
    factor = stats.nct.ppf(0.95, 14, special.ndtri(0.99) * np.sqrt(15)) / np.sqrt(15)
    assert doubt.bound(lambda d: d.ppf(0.01)) == pytest.approx(x.mean() - factor * x.std(ddof=1), rel=0.02)
    assert doubt.bound(lambda d: d.report.estimates["loc"], side="upper") == pytest.approx(high, rel=0.005)


def test_compare_says_when_a_family_is_enough():
    modes = np.random.default_rng(0).normal(
        np.repeat([10, 16], 150)[np.random.default_rng(1).permutation(300)]
    )
    assert not entropdf.compare(modes, ["auto", "normal"]).enough
    assert entropdf.compare(LIFE.rvs(300, random_state=0), ["auto", "weibull", "lognormal"]).enough == (
        "weibull",
    )


def test_a_basis_values_are_safe_and_of_use():
    for law in (stats.weibull_min(12, scale=500), stats.norm(500, 35), stats.lognorm(0.08, scale=500)):
        doubts = (entropdf.uncertainty(law.rvs(35, random_state=seed), replicates=99) for seed in range(8))
        ratios = np.array([doubt.bound(lambda d: d.ppf(0.01)) for doubt in doubts]) / law.ppf(0.01)
        assert np.median(ratios) > 0.8 and (ratios < 1).sum() >= 7


def test_a_storm_counts_once(life):
    decay = np.log(0.8) * np.arange(20_000)  # Gumbel margins, with an extremal index of 0.2
    series = np.maximum.accumulate(np.random.default_rng(0).gumbel(size=20_000) + np.log(0.2) - decay) + decay
    density = entropdf.fit(series)
    assert density.return_level(2, per=365) == pytest.approx(np.log(730 * 0.2), abs=0.35)
    assert 0.15 < 1 / 730 / density.sf(density.return_level(2, per=365)) < 0.3
    assert life.return_level(10, per=12) == life.isf(1 / 120)
    with pytest.raises(DataError, match="more than one row"):
        life.return_level(0.5)


def test_a_run_of_equal_values_is_one_storm():
    highest = np.lib.stride_tricks.sliding_window_view(np.random.default_rng(0).gumbel(size=10_000), 8).max(1)
    density, ordered = entropdf.fit(highest), entropdf.fit(np.sort(highest))
    assert 1 / 500 / density.sf(density.return_level(500)) == pytest.approx(1 / 8, rel=0.3)
    assert ordered.return_level(500) == ordered.isf(1 / 500)


def test_contours_keep_to_an_edge_of_the_data():
    rng = np.random.default_rng(0)
    hs, steepness = rng.lognormal(-0.2, 0.6, 5000), 0.07 * rng.beta(2, 3, 5000)
    density = entropdf.fit({"hs": hs, "tz": np.sqrt(0.64 * hs / steepness)}, effort="fast")
    for kind in ("iform", "highest-density"):
        line = density.contour(20, 8766, kind)
        assert 0.065 < (0.64 * line[:, 0] / line[:, 1] ** 2).max() < 1 / 7
    draws = density.sample(200_000, rng=0)
    assert np.mean(~density.region(0.999).contains(draws)) == pytest.approx(0.001, rel=0.25)
    assert np.mean(draws[:, 1] < density.marginal("tz").ppf(0.01)) == pytest.approx(0.01, rel=0.1)


def test_an_exact_power_law_is_fitted():
    x = np.random.default_rng(0).lognormal(0, 0.5, 2500)
    draws = entropdf.fit(np.c_[x, x**2], effort="fast").sample(1000, rng=0)
    assert np.median(abs(draws[:, 1] / draws[:, 0] ** 2 - 1)) < 0.01


def test_contours_of_a_known_law():
    def period(hs):
        return stats.lognorm(0.06 + 0.15 * np.exp(-0.3 * hs), scale=np.exp(1.1 + 0.5 * hs**0.4))

    rng, height, outside = np.random.default_rng(1), stats.weibull_min(1.5, scale=2.8), 1 / 2922
    hs = height.rvs(330_000, random_state=rng)
    states = np.c_[hs, period(hs).rvs(random_state=rng)]
    density = entropdf.fit(states[:30_000])
    region = density.region(1 - outside)
    assert 0.5 < np.mean(~region.contains(states[30_000:])) / outside < 2
    level = np.quantile(height.logpdf(hs) + period(hs).logpdf(states[:, 1]), outside)
    grid = np.linspace(5, 20, 1000)
    inside = height.logpdf(grid) + period(grid).logpdf(period(grid).median()) > level
    assert region.contours[0][:, 0].max() == pytest.approx(grid[inside].max(), rel=0.1)
    highest = (line := density.contour(1, per=2922))[line[:, 0].argmax()]
    assert highest == pytest.approx([height.isf(outside), period(height.isf(outside)).median()], rel=0.05)
    periods = density.conditional({0: 8.0}).ppf([0.05, 0.5, 0.95])
    assert periods == pytest.approx(period(8).ppf([0.05, 0.5, 0.95]), rel=0.03)


def test_a_design_value_of_a_known_law():
    truth = stats.weibull_min(12, scale=500)
    doubt = entropdf.uncertainty(500 * np.random.default_rng(1).weibull(12, 300), bounds=(0, None))
    low, high = doubt.interval(lambda d: d.ppf(0.01))
    risk_low, risk_high = doubt.interval(lambda d: d.cdf(300))
    assert doubt.density.ppf(0.01) == pytest.approx(truth.ppf(0.01), rel=0.06)
    assert 0.8 * truth.ppf(0.01) < low < truth.ppf(0.01) < high
    assert risk_low < truth.cdf(300) < risk_high < 0.02


def test_the_commands(life, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    life.save("life")
    (age,) = run_json("life", "life", 800)["ages"]
    assert age["hazard"]["low"] < age["hazard"]["value"] == life.hazard(800) < age["hazard"]["high"]
    assert run_json("basis", "life")["B"]["bound"] == entropdf.Uncertainty.of(life).bound(
        lambda d: d.ppf(0.1)
    )
    (level,) = run_json("return-level", "life", 50, "--per", 12)["return_levels"]
    assert level["low"] < LIFE.isf(1 / 600) < level["high"]
    pair = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]])
    entropdf.fit(pair.rvs(1500, random_state=0), effort="fast").save("pair")
    line = run_table("contour", "pair", 10, "--per", 100, "--no-interval").to_numpy()
    radii = np.sqrt(2 * (pair.logpdf([0, 0]) - pair.logpdf(line)))
    np.testing.assert_allclose(radii, special.ndtri(0.999), rtol=0.08)
    assert "Choose one column" in run("life", "pair", 1, status=2).stderr


def test_a_weibull_law_is_straight_on_its_paper():
    x = LIFE.rvs(60, random_state=0)
    options = {"right_censored": x > 1200}
    density = entropdf.fit(x := np.minimum(x, 1200), "weibull", **options)
    (axes,) = entropdf.plot(density, x, kind="weibull", **options).axes
    fit, points, censored = axes.lines
    slopes = np.diff(fit.get_ydata()) / np.diff(np.log(fit.get_xdata()))
    np.testing.assert_allclose(slopes, density.report.estimates["c"], rtol=0.01)
    assert len(points.get_xdata()) == (x < 1200).sum() and list(censored.get_xdata()) == [1200]
    assert axes.collections[0].get_label() == "90% band"
