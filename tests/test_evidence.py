"""Life data, tables of counts, truncation and dependent rows: one column."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import entropdf
from entropdf import DataError

LIFE = {"bounds": (0, None)}


@pytest.fixture
def r():
    return np.random.default_rng(0)


def run_outs(lives, limits):
    return {"data": np.minimum(lives, limits), "right_censored": lives > limits, **LIFE}


def autoregression(rho, n, r):
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], r.normal(size=n + 500))[500:]


def notes(density):
    return " ".join(density.report.notes)


def test_a_few_failures_among_many_units_give_a_wide_interval_that_covers():
    limits = []
    for r in np.random.default_rng(0).spawn(12):
        data = run_outs(1e4 * r.weibull(2, 2000), r.uniform(100, 1500, 2000))
        limits.append(entropdf.uncertainty(**data, replicates=99).interval(lambda d: d.ppf(0.1)))
    low, high = np.transpose(limits)
    assert ((low < 3246) & (high > 3246)).sum() >= 9
    assert (high / low > 1.5).all()


def test_a_life_table(r):
    lives, ends = np.ceil(400 * r.weibull(1.5, 2000)), r.choice([12, 24, 36, 48, 60], 2000)
    rows = pd.DataFrame({"age": np.minimum(lives, ends), "running": lives > ends})
    table = rows.value_counts().reset_index()
    counted = entropdf.fit(table, right_censored="running", counts="count", **LIFE)
    assert counted.cdf(48) == pytest.approx(0.041, abs=0.015)
    assert counted.report.rows == 2000
    shares = table.assign(count=table["count"] / 2000)
    weighted = entropdf.fit(shares, right_censored="running", weights="count", **LIFE)
    assert weighted.cdf(48) == pytest.approx(0.041, abs=0.025)
    assert entropdf.check(counted, table, right_censored="running", counts="count").passed


def test_a_histogram_is_its_repeated_rows(r):
    tallies, edges = np.histogram(np.r_[r.normal(6, 0.15, 1500), r.uniform(0, 10, 8000)], 100, (0, 10))
    centres, peak = edges[1:] - 0.05, np.array([5.7, 6.3])
    repeated = entropdf.fit(r.permutation(np.repeat(centres, tallies)))
    assert entropdf.fit(centres, counts=tallies).pdf(centres) == pytest.approx(
        repeated.pdf(centres), rel=1e-3
    )
    weighted = entropdf.fit(centres, weights=tallies / tallies.sum())
    assert np.ptp(weighted.cdf(peak)) == pytest.approx(tallies[57:63].sum() / tallies.sum(), abs=0.01)


def test_huge_counts_cost_no_more_than_their_rows():
    values = np.arange(-40, 41) / 10
    density = entropdf.fit(values, counts=np.round(1e11 * stats.norm.pdf(values)))
    assert density.cdf([-2.05, 0.05, 1.05]) == pytest.approx(stats.norm.cdf([-2.05, 0.05, 1.05]), abs=1e-3)


def test_failures_found_at_inspections(r):
    lives, visits = 50 * r.weibull(1.4, 200), np.array([2, 8, 9, 20, 20])
    density = entropdf.fit(visits[visits[:-1].searchsorted(lives)], right_censored=lives > 20, **LIFE)
    assert density.cdf(20.5) == pytest.approx(0.25, abs=0.08)


def test_wide_intervals_are_no_outliers(r):
    lives, first = 120 * r.weibull(2, 200), r.normal(60, 2, 200)
    visits = np.c_[np.zeros(200), first, first + r.normal(100, 2, 200), np.full(200, np.inf)]
    passed = (visits < lives[:, None]).sum(1)
    doubt = entropdf.uncertainty(
        visits[range(200), passed - 1], interval_end=visits[range(200), passed], **LIFE
    )
    low, high = doubt.interval(lambda d: d.ppf(0.1))
    assert 15 < low < 39 < high < 60
    assert "outliers" not in notes(doubt.density)


def test_a_share_that_never_fails(r):
    lives = np.where(r.random(1000) < 0.3, 10 * r.weibull(2, 1000), np.inf)
    doubt = entropdf.uncertainty(**run_outs(lives, r.uniform(5, 60, 1000)))
    low, high = doubt.interval(lambda d: d.cdf(120))
    assert doubt.density.cdf(120) == pytest.approx(0.3, abs=0.1)
    assert low < 0.3 < high


def test_run_outs_agree_with_kaplan_and_meier(r):
    lives = np.where(r.random(1500) < 0.3, r.exponential(0.3, 1500), 3 + r.weibull(2, 1500))
    data, grid = run_outs(lives, r.uniform(0, 7, 1500)), np.linspace(0.1, 4.5, 30)
    estimate = stats.ecdf(stats.CensoredData.right_censored(data["data"], data["right_censored"]))
    assert entropdf.fit(**data).cdf(grid) == pytest.approx(estimate.cdf.evaluate(grid), abs=0.025)


@pytest.mark.parametrize("sign", [1, -1])
def test_late_entry_and_its_mirror_image(r, sign):
    lives, entries = 10 * r.weibull(2, 1000), r.uniform(0, 10, 1000)
    lives, entries = sign * lives[lives > entries], sign * entries[lives > entries]
    window = {"truncated_below" if sign > 0 else "truncated_above": entries}
    density = entropdf.fit(lives, **window)
    assert sign * density.ppf(0.5) == pytest.approx(8.33, rel=0.05)
    assert entropdf.check(density, lives, **window).passed
    assert not entropdf.check(entropdf.fit(lives), lives, **window).passed


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("right_censored", ("F", "S")),
        ("right_censored", ("failed", "Suspended")),
        ("right_censored", ("no", "YES")),
        ("observed", (1, 0)),
    ],
)
def test_flags_as_people_type_them(r, option, words):
    data = run_outs(r.weibull(2, 60), 1)
    frame = {"life": data["data"], "state": np.take(words, data["right_censored"].astype(int))}
    assert entropdf.fit(frame, **{option: "state"}, **LIFE).cdf(0.9) == entropdf.fit(**data).cdf(0.9)


VALUES = np.linspace(1, 2, 40) ** 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"counts": np.where(np.arange(40) == 7, -1, 2)}, "negative, first in row 7"),
        ({"counts": np.where(np.arange(40) == 7, 0.5, 2)}, "row 7.*Pass shares as weights"),
        ({"truncated_below": np.where(np.arange(40) == 7, 9, 0)}, "outside the window.*row 7"),
        ({"truncated_above": 3.9}, "outside the window.*row 39"),
        ({"right_censored": np.ones(40, bool)}, "no failure"),
        ({"groups": np.zeros(40)}, "one group"),
        ({"right_censored": np.resize(["F", "?!"], 40)}, "row 1"),
    ],
)
def test_bad_evidence_names_its_row(options, message):
    with pytest.raises(DataError, match=message):
        entropdf.fit(VALUES, **options)


def test_a_series_is_worth_fewer_rows():
    hits, worths = [], []
    for r in np.random.default_rng(0).spawn(20):
        doubt = entropdf.uncertainty(autoregression(0.9, 7300, r), replicates=99, effort="fast")
        low, high = doubt.interval(lambda d: d.ppf(0.5))
        hits.append(low < 0 < high)
        worths.append(doubt.density.report.effective_rows)
    assert sum(hits) >= 16
    assert np.median(worths) == pytest.approx(7300 * 0.1 / 1.9, rel=0.25)
    assert "worth about" in notes(doubt.density)


def test_a_streamed_series_is_worth_as_much(r, tmp_path, monkeypatch):
    monkeypatch.setattr("entropdf.data.source.STREAM_ABOVE_CELLS", 1000)
    np.save(tmp_path / "series.npy", autoregression(0.95, 200_000, r))
    worth = entropdf.fit(tmp_path / "series.npy", effort="fast").report.effective_rows
    assert 0.5 < worth / (200_000 * 0.05 / 1.95) < 2


def test_sorted_and_listed_rows_are_no_series(r):
    x = np.concatenate([r.normal(centre, 0.3, 700) for centre in (0, 4, 2)])
    shuffled, grid = entropdf.fit(r.permutation(x)), np.linspace(-1, 5, 25)
    for rows in (x, np.sort(x), -np.sort(-x)):
        density = entropdf.fit(rows)
        assert density.report.effective_rows == 2100
        assert density.pdf(grid) == pytest.approx(shuffled.pdf(grid), abs=1e-3)


def test_batches(r):
    labels = np.arange(900) % 30
    x = 0.6 * r.normal(size=30)[labels] + 0.8 * r.normal(size=900)
    density = entropdf.fit(x, groups=labels)
    assert 0.5 < density.report.effective_rows / (900 / (1 + 29 * 0.36)) < 2
    assert entropdf.check(density, x, groups=labels).passed
    assert entropdf.check(entropdf.fit(r.permutation(x)), x, groups=labels)["order"].status == "failed"


def test_a_burn_in_is_named_and_fails(r):
    chain = autoregression(0.9, 5000, r) + 20 * 0.97 ** np.arange(5000)
    density = entropdf.fit(chain)
    assert "Drift" in notes(density)
    assert entropdf.check(density, chain)["order"].status == "failed"


def test_check_allows_for_a_series(r):
    density = entropdf.fit(stats.norm.ppf(r.permutation(20_000) / 20_000 + 2.5e-5))
    assert sum(entropdf.check(density, autoregression(0.95, 5000, r)).passed for _ in range(10)) >= 8
    assert not entropdf.check(density, 0.8 + autoregression(0.95, 5000, r)).passed


def test_check_sees_a_few_failures_among_run_outs(r):
    data = run_outs(1e4 * r.weibull(2, 6000), r.uniform(100, 1500, 6000))
    right, wrong = (entropdf.fit(scale * r.weibull(2, 20_000), effort="fast") for scale in (1e4, 7e3))
    assert entropdf.check(right, **data).passed
    assert entropdf.check(wrong, **data)["failures"].status == "failed"


def test_symmetric_data_give_a_symmetric_fit(r):
    half, grid = r.beta(2, 5, 150), np.linspace(0.02, 0.5, 20)
    density = entropdf.fit(r.permutation(np.r_[half, 1 - half]), bounds=(0, 1))
    assert density.pdf(grid) == pytest.approx(density.pdf(1 - grid), rel=1e-3)
