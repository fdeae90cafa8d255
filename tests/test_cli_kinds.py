"""The commands, on counts and categories."""

import numpy as np
import pandas as pd
import pytest
from test_cli import run, run_json, run_table

import entropdf

r = np.random.default_rng(0)
GROUP = r.choice(3, 600, p=[0.5, 0.3, 0.2])
FRAME = pd.DataFrame(
    {
        "pay": np.take(["<=50K", "=1+1", "007"], GROUP),
        "ok": r.random(600) < 0.3,
        "visits": r.poisson(2, 600),
        "load": r.normal(20 + 5 * GROUP).round(2),
    }
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    FRAME.to_csv((folder := tmp_path_factory.mktemp("kinds")) / "rows.csv", index=False)
    for name, columns in {"all": FRAME, "pay": ["pay"], "visits": ["visits"]}.items():
        run("fit", folder / "rows.csv", *(f"-c{c}" for c in columns), "-o", folder / name, "--effort", "fast")
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_kinds_are_shown_and_can_be_declared():
    columns = run_json("show", "all")["columns"]
    assert [column["kind"] for column in columns] == ["category", "category", "count", "continuous"]
    assert columns[0]["levels"] == ["007", "<=50K", "=1+1"] and columns[0]["mean"] is None
    declared = run_json("fit", "rows.csv", "-c", "visits", "--kinds", "visits=category")["columns"][0]
    assert declared["levels"] == sorted(set(FRAME["visits"]))


def test_draws_are_like_the_data_and_can_be_read_back():
    expected = pd.DataFrame((density := entropdf.load("all")).sample_table(200, rng=1))
    for name in ("draws.parquet", "draws.csv"):
        run("sample", "all", "-n", 200, "--seed", 1, "-o", name)
        scored = run_table("eval", "all", name)
        np.testing.assert_allclose(scored["logpdf"], density.logpdf(expected))
        assert set(scored["pay"]) == {"<=50K", "'=1+1", "007"}
    pd.testing.assert_frame_equal(drawn := pd.read_parquet("draws.parquet"), expected)
    assert list(drawn.dtypes) == list(FRAME.dtypes)
    exact = run_table("sample", "all", "-n", 200, "--seed", 1, "--unrounded")["load"]
    np.testing.assert_allclose(exact, density.sample(200, rng=1)[:, 3])
    assert drawn["load"].equals(drawn["load"].round(2))


def test_eval_and_check_name_an_unseen_label():
    result = run("eval", "pay", "-", stdin="pay,n\n007,1\n008,2\n007,3\n")
    assert [line.split(",")[:3:2] for line in result.stdout.split()][2] == ["008", "0"]
    assert "never saw: '008'" in result.stderr
    assert "pay = 008 is impossible" in run_json("check", "pay", "-", stdin="pay\n007\n008\n007\n")["verdict"]


def test_given_labels():
    draws = run_table("sample", "all", "-n", 500, "--seed", 0, "--given", "pay==1+1", "--given", "ok=yes")
    assert draws["load"].mean() == pytest.approx(25, abs=0.4)
    assert "its levels are 007" in run("sample", "all", "-n", 1, "--given", "pay=7", status=2).stderr


def test_probabilities_of_levels_and_counts():
    level = run_json("probability", "pay", "--equal", "<=50K")
    assert level["value"] == pytest.approx(np.mean(GROUP == 0))
    assert level["high"] - level["low"] == pytest.approx(2 * 1.645 * 0.5 / 600**0.5, rel=0.15)
    count = entropdf.load("visits")
    for limits, expected in [
        ("--above 2", count.sf(2)),
        ("--equal 2", count.pdf(2)),
        ("--above 1 --below 2", count.pdf(2)),
        ("--above 2 --below 2", 0),
    ]:
        assert run_json("probability", "visits", "--no-interval", *limits.split())["value"] == pytest.approx(
            expected
        )


def test_words_have_no_order():
    result = run("quantile", "all", 0.5, "--no-interval")
    assert "left out 'pay', 'ok'" in result.stderr and "visits with 0.5 below  2\n" in result.stdout
    for command in ("quantile pay", "probability pay --above 007", "eval pay rows.csv --cdf"):
        assert "'pay' is a category" in run(*command.split(), status=2).stderr
    assert "no point mass" in run("probability", "all", "--equal", "load=20", status=2).stderr


def test_impute_fills_the_gaps_and_keeps_the_rest():
    rows = FRAME[:200].assign(note="kept")
    rows.assign(pay=rows["pay"].where(rows.index % 2 == 0), visits=None).to_csv("gaps.csv", index=False)
    run("impute", "all", "gaps.csv", "-o", "filled.parquet")
    filled = pd.read_parquet("filled.parquet")
    assert list(filled) == list(rows)
    assert filled[["ok", "load", "note"]].to_dict("list") == rows[["ok", "load", "note"]].to_dict("list")
    assert (filled["pay"] == rows["pay"]).mean() > 0.97
    assert filled["visits"].dtype.kind == "i"
    assert filled["visits"].mean() == pytest.approx(2, abs=0.4)


def test_the_flags_for_life_data_give_the_same_fit():
    r = np.random.default_rng(1)
    life, entry = np.round(10 * r.weibull(2, 200), 2), np.round(r.uniform(0, 5, 200), 2)
    table = pd.DataFrame({"age": life.clip(max=12), "state": np.where(life < 12, "failed", "running")})
    table = table.assign(entry=entry, n=r.integers(1, 4, 200), lot=r.choice(list("abcdefgh"), 200))[
        life > entry
    ]
    table.to_csv("fleet.csv", index=False)
    options = {
        "observed": "state",
        "truncated_below": "entry",
        "truncated_above": 99,
        "counts": "n",
        "groups": "lot",
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert run_json("fit", "fleet.csv", *flags, "-o", "fleet")["rows"] == table["n"].sum()
    assert entropdf.load("fleet").cdf(5) == pytest.approx(entropdf.fit(table, **options).cdf(5), rel=1e-9)
