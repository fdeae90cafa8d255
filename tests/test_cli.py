"""The commands, run in this process."""

import csv
import io
import json
import socket

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import entropdf
from entropdf.cli.app import app


def run(*arguments, stdin=None, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout, parse_constant=pytest.fail)


def run_table(*arguments, **options):
    return pd.read_csv(io.StringIO(run(*arguments, **options).stdout))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Files and models: `one` is N(-5, 1), and `two` a normal pair with correlation 0.8."""
    folder, rng = tmp_path_factory.mktemp("cli"), np.random.default_rng(0)
    a, b = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 400).T
    pd.DataFrame({"part": [f"p{i}" for i in range(400)], "load": a - 5}).to_csv(
        folder / "one.csv", index=False
    )
    pd.DataFrame({"a": a, "b": b}).to_csv(folder / "two.csv", index=False)
    for name in ("one", "two"):
        run("fit", folder / f"{name}.csv", "-o", folder / name, "--effort", "fast")
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_fit_prints_one_object_and_saves_what_python_fits():
    printed = run_json("fit", "one.csv", "-o", "seeded", "--seed", 3)
    assert printed["rows"] == 400
    assert [(c["name"], c["mean"]) for c in printed["columns"]] == [
        ("load", pytest.approx(pd.read_csv("one.csv")["load"].mean()))
    ]
    assert entropdf.load("seeded").logpdf(-4) == entropdf.fit("one.csv", rng=3).logpdf(-4)
    assert run_json("show", "seeded") == printed


def test_fit_passes_on_what_is_declared():
    life = np.random.default_rng(1).weibull(2, 300)
    rows = [f"{min(t, 1) - 2:.6f};{int(t > 1)};{1 + i % 2}".replace(".", ",") for i, t in enumerate(life)]
    text = "\n".join(["t;runout;w", "-200;0;1", *rows])
    options = "--bounds -2: --right-censored runout --weights w --missing -200 --decimal , -o declared"
    printed = run_json("fit", "-", *options.split(), stdin=text)
    assert (printed["rows"], printed["columns"][0]["censored"]) == (300, (life > 1).sum())
    assert printed["effective_rows"] == pytest.approx(270)
    assert entropdf.load("declared").support.tolist() == [[-2, np.inf]]


def test_standard_input_serves_both_fit_and_picture(folder):
    run("fit", "-", "--plot", "piped.svg", stdin=(folder / "one.csv").read_text())
    assert "<svg" in (folder / "piped.svg").read_text()
    assert "Error: Standard input: " in run("fit", "-", "--plot", "piped.svg", stdin="", status=2).stderr


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit one.csv -c laod", "'load'"),
        ("fit one.csv --method best", "maxent"),
        ("fit one.csv --bounds 0", "LOW:HIGH"),
        ("fit one.csv --bounds a:b", "not a number"),
        ("fit two.csv --bounds 0:1", "--bounds 'a=...'"),
        ("fit one.csv -o ./one.csv", "overwrite the input"),
        ("fit . -o one.csv", "overwrite the input"),
        ("fit one.csv -o early --report no/page.html", "does not exist"),
        ("fit one.csv -o early --plot picture.doc", ".png"),
        ("fit one.csv -o early --report early", "two outputs"),
        ("fit one.csv -o .", "file's name"),
        ("show one.csv", "not an entropdf model"),
        ("sample one -n 5 -o one", "overwrite the input"),
        ("sample one -n 5 -o rows.xlsx", ".parquet"),
        ("sample two -n 5 --given 1", "which column"),
        ("sample two -n 5 --given a=1 --given a=2", "for each column"),
        ("sample two -n 5 --given a=1 -c a", "both chosen and given"),
        ("eval two one.csv", "no column 'a'"),
        ("eval two two.csv --cdf", "one column"),
        ("probability one", "--above"),
        ("probability one --above 1 --below 0", "Swap"),
        ("study two.csv --plot bundles.png", "one column"),
    ],
)
def test_unusable_input_gets_one_message_and_writes_nothing(folder, command, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = run(*command.split(), status=2)
    assert cause in result.stderr and result.stderr.count("Error") == 1 and not result.stdout
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_eval_keeps_the_rows_and_matches_columns_by_name():
    text = 'note;b;a;pdf\n"x, ""y""";0,5;1,25;7\n=1+1;-1,5;NA;-8\n'
    table = run_table("eval", "two", "-", stdin=text)
    assert list(table) == ["note", "b", "a", "pdf", "pdf_2", "logpdf"]
    assert table["note"].tolist() == ['x, "y"', "'=1+1"] and table["pdf"].tolist() == [7, -8]
    np.testing.assert_allclose(table["logpdf"], [entropdf.load("two").logpdf([1.25, 0.5]), np.nan])


def test_eval_of_a_conditional_from_a_renamed_column():
    table = run_table("eval", "two", "-", "--given", "a=-1", "--read", "y", "--cdf", stdin="y\n-0.8\n0.4\n")
    np.testing.assert_allclose(table["cdf"], [0.5, 0.977], atol=0.06)


def test_eval_that_fails_late_leaves_the_old_output(folder):
    (folder / "kept.csv").write_text("old")
    run("eval", "one", "-", "-o", "kept.csv", stdin="load\n" + "-5.25\n" * 20_000 + "1x\n-5\n", status=2)
    assert (folder / "kept.csv").read_text() == "old" and not list(folder.glob(".*"))


def test_sample_gives_the_rows_that_python_draws():
    run("sample", "two", "-n", 140_000, "--seed", 5, "-o", "draws.parquet")
    np.testing.assert_array_equal(pd.read_parquet("draws.parquet"), entropdf.load("two").sample(140_000, 5))
    drawn = run_table("sample", "one", "-n", 9, "--seed", 5)["load"]
    np.testing.assert_allclose(drawn, entropdf.load("one").sample(9, 5), rtol=1e-14)
    assert run("sample", "two", "-n", 0).stdout == "a,b\n"


def test_names_stay_text_and_samples_read_back():
    names = ["=SUM(A1)", "\x1b[31m[bold]b"]
    entropdf.fit(pd.read_csv("two.csv").set_axis(names, axis=1), effort="fast").save("named")
    drawn = run("sample", "named", "-n", 30, "--given", "1=-3").stdout
    assert drawn.startswith("'=SUM(A1)\n") and "\n-" in drawn and "'-" not in drawn
    scored = run("eval", "named", "-", stdin=run("sample", "named", "-n", 30).stdout).stdout
    assert next(csv.reader(io.StringIO(scored))) == ["'=SUM(A1)", r"\x1b[31m[bold]b", "pdf", "logpdf"]
    assert r"\x1b[31m[bold]b" in run("show", "named").stdout
    assert run_json("show", "named")["columns"][1]["name"] == names[1]


def test_quantiles_have_intervals_and_say_when_they_pass_the_data():
    usual, rare, end = run_json("quantile", "one", 0.1, 1e-20, 0, "--upper")["quantiles"]
    assert usual["low"] < -5 + 1.2816 < usual["high"] < usual["low"] + 0.5 and not usual["beyond_data"]
    assert rare["value"] == entropdf.load("one").isf(1e-20) and rare["beyond_data"]
    assert end["value"] == 0  # every load is negative
    run("fit", "one.csv", "--bounds", ":", "-o", "open", "--effort", "fast")
    assert run_json("quantile", "open", 0, "--upper", "--no-interval")["quantiles"][0]["value"] is None
    assert "beyond the data" in run("quantile", "one", 1e-5).stderr
    assert not run("quantile", "one", 0.5, "--level", 0.999).stderr


def test_probability_of_negative_limits_and_of_a_box():
    answer = run_json("probability", "one", "--above", -6, "--below", "load=-4")
    assert answer["low"] < 0.683 < answer["high"] < answer["low"] + 0.12
    box = run_json("probability", "two", "--above", "a=0", "--above", "b=0", "--no-interval")
    assert box["value"] == pytest.approx(0.25 + np.arcsin(0.8) / (2 * np.pi), abs=0.05) and box["low"] is None


def test_a_point_mass_counts_as_below_and_not_as_above():
    rng = np.random.default_rng(0)
    entropdf.fit(rng.gamma(2, size=500) * (rng.random(500) < 0.2)).save("rain")
    wet, dry = (
        run_json("probability", "rain", end, 0, "--no-interval")["value"] for end in ("--above", "--below")
    )
    assert (wet, dry) == pytest.approx((0.2, 0.8), abs=0.05)


def test_conditional_quantile_has_an_interval_and_warns_far_from_the_data():
    (median,) = run_json("quantile", "two", 0.5, "--given", "a=1")["quantiles"]
    assert median["column"] == "b" and 0.5 < median["low"] < median["value"] < median["high"] < 1.1
    assert "extrapolates" in run("quantile", "two", 0.5, "--given", "a=9", "--no-interval").stderr


def test_check_passes_its_data_and_fails_other_data(folder):
    assert run_json("check", "one", "-", "--strict", stdin=(folder / "one.csv").read_text())["passed"]
    assert "Failed" in run("check", "one", "two.csv", "--read", "a", "--strict", status=1).stdout


def test_compare_and_study(folder):
    assert (
        run_json("compare", "one.csv", "--method", "auto", "--folds", 2, "--effort", "fast")["best"] == "auto"
    )
    studied = run_json("study", "two.csv", "-c", "b", "--runs", 3, "--vary", "sample", "--plot", "runs.png")
    assert studied["reproducibility"]["runs"] == 3 and studied["repeatability"] is None
    assert (folder / "runs.png").read_bytes().startswith(b"\x89PNG")


def test_scheduler_gets_the_work_and_changes_no_result():
    distributed = pytest.importorskip("dask.distributed")
    command = ("study", "one.csv", "--runs", 2, "--vary", "seed", "--effort", "fast")
    local = run_json(*command)
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=None,
    ) as cluster:
        assert run_json(*command, "--scheduler", cluster.scheduler_address) == local
        assert cluster.workers[0].state.executed_count >= 2


def test_unreachable_scheduler():
    dask = pytest.importorskip("dask")
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "100ms"}):
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "Can't reach" in run("fit", "one.csv", "--scheduler", address, status=2).stderr


def test_demo_writes_its_files_and_comes_near_the_truth(tmp_path):
    median = next(
        line for line in run("demo", "-o", tmp_path).stdout.splitlines() if "Median" in line
    ).split()
    assert float(median[3]) == pytest.approx(float(median[-1]), rel=0.02)
    assert {path.suffix for path in tmp_path.glob("entropdf-demo*")} == {".csv", ".model", ".png", ".html"}
