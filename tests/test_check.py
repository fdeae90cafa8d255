"""`check` passes what is true, rejects what is wrong, and says what it did."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import entropdf
from entropdf import DataError, check
from entropdf.assess import held_out


def correlated(n, rng, correlation=0.6):
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n)


@cache
def model(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    data, options = {
        "normal": (x, {}),
        "rain": (np.maximum(x, 0), {"bounds": (0, None)}),
        "wind": (np.degrees(rng.vonmises(0, 1, 5000)) % 360, {"periodic": (0, 360)}),
        "pair": (pd.DataFrame(correlated(5000, rng) * [1, 10], columns=["a", "b"]), {}),
    }[name]
    return entropdf.fit(data, effort="fast", **options)


def failures(result):
    return {finding.name for finding in result.checks if not finding.passed}


def censored(x, rng):
    limits = rng.normal(0.5, 1, len(x))
    return np.minimum(x, limits), {"right_censored": x > limits}


def weighted(x, rng):
    kept = rng.random(len(x)) < (chance := 0.2 + 0.8 * special.ndtr(2 * x))
    return x[kept], {"weights": 1 / chance[kept]}


KINDS = {
    "plain": ("normal", lambda x, rng: (x, {})),
    "rounded": ("normal", lambda x, rng: (x.round(), {})),
    "censored": ("normal", censored),
    "weighted": ("normal", weighted),
    "point mass": ("rain", lambda x, rng: (x, {})),
    "periodic and rounded": ("wind", lambda x, rng: ((x / 30).round() * 30 % 360, {})),
    "rounded pair": ("pair", lambda x, rng: (x.round(), {})),
    "missing": ("pair", lambda x, rng: (np.where(rng.random(x.shape) < 0.2, np.nan, x), {})),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_data_passes_when_true_and_fails_when_not(kind):
    name, record = KINDS[kind]
    density, rng = model(name), np.random.default_rng(1)

    def passes(x):
        data, options = record(x, rng)
        return check(density, data, rng=rng, **options).passed

    assert sum(passes(density.sample(1000, rng)) for _ in range(8)) >= 6
    assert not passes(1.5 * density.sample(1000, rng))


def test_p_values_are_calibrated():
    density, rng = model("normal"), np.random.default_rng(2)
    results = [check(density, density.sample(100, rng), rng=rng) for _ in range(120)]
    assert 0.88 < np.mean([result.passed for result in results]) < 1
    for name in ("cdf band", "mmd"):
        assert stats.kstest([result[name].p_value for result in results], "uniform").pvalue > 0.005


def test_statistics_match_independent_values():
    density, x = model("normal"), np.random.default_rng(3).normal(0.7, 1, 1000)
    result = check(density, x)
    assert result["cdf band"].statistic == pytest.approx(stats.kstest(x, density.cdf).statistic)
    assert result["likelihood"].statistic == pytest.approx(stats.norm.logpdf(x).mean(), abs=0.02)
    # Between unit normals a shift apart, under a Gaussian kernel of width 0.5.
    assert result["mmd"].statistic == pytest.approx(2 / 3 * (1 - np.exp(-(0.7**2) / 4.5)), rel=0.3)
    assert check(density, x, kernel="laplace")["mmd"].statistic != result["mmd"].statistic


def test_faults_are_named():
    rng = np.random.default_rng(4)
    assert "tails" in failures(check(model("normal"), rng.standard_t(4, 500) / np.sqrt(2)))
    assert "marginals" in failures(
        check(model("normal"), np.r_[rng.normal(size=440), rng.normal(1, 0.05, 60)])
    )
    loose = check(model("pair"), correlated(500, rng, 0.3) * [1, 10])
    assert "dependence" in failures(loose) and not failures(loose) & {"marginals", "cdf band", "tails"}
    assert "dependence" in loose.verdict and not loose
    off_axis = np.r_[correlated(480, rng), rng.normal([1.7, -1.7], 0.1, (20, 2))] * [1, 10]
    assert "thin regions" in failures(check(model("pair"), off_axis))
    impossible = check(model("rain"), np.r_[model("rain").sample(200, rng), -0.5])
    assert "support" in failures(impossible) and "row 200" in impossible["support"].detail


def test_training_data_is_recognised_and_can_fail():
    rng = np.random.default_rng(5)
    x = rng.normal(rng.choice([-2, 2], 500))
    good = entropdf.fit(x)
    assert check(good, x).passed and check(good, np.sort(x)).trained and not check(good, x[1:]).trained
    assert {"likelihood", "marginals"} <= failures(check(entropdf.fit(x, entropdf.SlicedNormal(degree=1)), x))


def test_training_rows_are_scored_by_refits():
    x = np.random.default_rng(6).normal(size=60)
    overfitted = entropdf.fit(x, entropdf.NeuralMaxEnt((16, 8), weight_decay=0), effort="fast")
    own, honest = (check(overfitted, x, trained=flag)["likelihood"].statistic for flag in (False, None))
    assert own > stats.norm.logpdf(x).mean() > honest + 0.2


def test_several_columns_are_scored_by_the_folds_of_their_fit(monkeypatch, tmp_path):
    r = np.random.default_rng(6)
    x = r.normal(size=(20_300, 8)) + r.integers(3, size=(20_300, 1)) * r.normal(size=8) * 2
    entropdf.fit(x[:300], effort="fast").save(tmp_path / "model")
    density = entropdf.load(tmp_path / "model")
    monkeypatch.setattr(held_out, "refit", None)
    fresh, own = density.logpdf(x[300:]).mean(), density.logpdf(x[:300])
    found = check(density, x[:300])["likelihood"].statistic
    assert own.mean() - found > 0.15
    assert found == pytest.approx(fresh, abs=2 * own.std() / np.sqrt(300))


def test_a_box_is_not_failed_by_the_rows_that_set_it():
    x = np.random.default_rng(6).random(300)
    result = check(entropdf.fit(x, entropdf.SlicedNormal(degree=2)), x)
    assert result["tails"].passed and "ends where these rows do" in " ".join(result.notes)


def test_columns_are_matched_by_name(tmp_path):
    density = model("pair")
    frame = pd.DataFrame(density.sample(300, rng=7), columns=["a", "b"])
    frame.assign(other=1.0)[["b", "other", "a"]].to_csv(tmp_path / "rows.csv", index=False)
    results = [
        check(density, data) for data in (frame, frame[["b", "a"]], frame.to_numpy(), tmp_path / "rows.csv")
    ]
    assert len({str(result) for result in results}) == 1
    assert json.loads(json.dumps(results[0].to_dict(), allow_nan=False))["rows"] == 300
    with pytest.raises(DataError, match="no column 'b'"):
        check(density, frame.rename(columns={"b": "c"}))
    with pytest.raises(DataError, match="3 columns"):
        check(density, np.ones((50, 3)))


def test_what_is_skipped_is_stated():
    x = model("pair").sample(300, rng=100)
    result = check(model("pair"), x.clip(max=[1, np.inf]), right_censored={0: x[:, 0] > 1})
    assert result.passed and result["likelihood"].status == "skipped" and "likelihood" in result.verdict
    assert "Not checked" in check(model("normal"), [0.3]).verdict
    json.dumps(result.to_dict(), allow_nan=False)


def test_bad_arguments():
    for arguments, options in (
        ((model("normal"), []), {}),
        ((model("normal"), [1.0]), {"kernel": "box"}),
        (([1.0], model("normal")), {}),
    ):
        with pytest.raises(DataError):
            check(*arguments, **options)
