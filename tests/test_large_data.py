"""Streamed files, checkpoints, and a real Dask cluster on loopback."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_task_stream
from scipy import stats

import entropdf
from entropdf import DataError, limits
from entropdf.data import parts, source
from entropdf.data.declared import Declared
from entropdf.methods.auto import multivariate, race, refinement
from entropdf.methods.auto.chains import fit_chain
from entropdf.methods.auto.constants import JOINT_PLANS
from entropdf.methods.auto.link_networks import with_heads
from entropdf.methods.auto.long_training import chunks_of, trained_on
from entropdf.methods.auto.margins import Margin
from entropdf.methods.auto.refinement import Refinement
from entropdf.methods.given import refinement as given_refinement

TRUTH = stats.multivariate_normal([5, 0, 0], [[1, 0.5, 0.2], [0.5, 1, 0.5], [0.2, 0.5, 1]])
FRESH = TRUTH.rvs(100_000, random_state=1)


def excess_loss(density):
    return np.mean(np.expm1((density.logpdf(FRESH) - TRUTH.logpdf(FRESH)) / 2) ** 2) * 2


@pytest.fixture
def small_limits(monkeypatch):
    """Makes a small file count as one that memory can't hold."""
    monkeypatch.setattr(source, "STREAM_ABOVE_CELLS", 1000)
    monkeypatch.setattr(source, "SAMPLE_ROWS", 20_000)
    monkeypatch.setattr(source, "BUCKET_CELLS", 150_000)


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(TRUTH.rvs(200_000, random_state=0), columns=list("abc")).sort_values(
        "a", ignore_index=True
    )


@pytest.fixture(scope="module")
def sorted_file(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "sorted.parquet"
    frame.to_parquet(path)
    return path


def test_a_sorted_folder_streams_to_the_fit_in_memory(small_limits, tmp_path):
    x = np.sort(np.random.default_rng(0).gamma(3, size=1_500_000))
    for index, part in enumerate(np.array_split(x, 3)):
        pd.DataFrame({"load": part}).to_parquet(tmp_path / f"{index}.parquet")
    streamed, p = entropdf.fit(tmp_path), np.array([1e-5, 0.01, 0.5, 0.99, 1 - 1e-5])
    assert streamed.report.rows == len(x)
    assert streamed.report.columns[0].mean == pytest.approx(x.mean())
    assert streamed.columns[0].seen == (x[0], x[-1])
    np.testing.assert_allclose(streamed.ppf(p), entropdf.fit(x).ppf(p), rtol=0.01)
    np.testing.assert_allclose(streamed.ppf(p), stats.gamma(3).ppf(p), rtol=0.03, atol=0.005)


def test_condensing_keeps_censoring_rounding_and_weights():
    r = np.random.default_rng(0)
    t, limit = r.gamma(3, size=400_000), r.uniform(1, 9, 400_000)
    density = entropdf.fit(
        np.round(np.minimum(t, limit), 2), right_censored=t > limit, weights=r.random(len(t))
    )
    grid = np.linspace(0.5, 8, 16)
    np.testing.assert_allclose(density.cdf(grid), stats.gamma(3).cdf(grid), atol=0.004)


def test_streaming_learns_from_rows_outside_the_sample(small_limits, sorted_file):
    density = entropdf.fit(sorted_file, effort="fast")
    assert density.report.rows == 200_000
    assert excess_loss(density) < 2e-4  # the 20,000 rows of the sample alone give 2.3e-4 at best


def test_networks_learn_from_all_rows(small_limits, tmp_path, monkeypatch):
    monkeypatch.setitem(JOINT_PLANS, "normal", replace(JOINT_PLANS["normal"], rows=200, rotated=0))
    r = np.random.default_rng(0)
    a = r.normal(size=400_000)
    b = r.normal(np.sin(3 * a) * r.choice([-1, 1], len(a)), 0.2)
    pd.DataFrame({"a": a, "b": b}).to_parquet(tmp_path / "waves.parquet")
    truth = stats.norm.logpdf(a) + np.log(stats.norm.pdf(b, [np.sin(3 * a), -np.sin(3 * a)], 0.2).mean(0))
    monkeypatch.setattr(refinement, "absorb", lambda mixture, *rows: mixture)  # leave it to the networks
    density = entropdf.fit(tmp_path / "waves.parquet")
    assert np.mean((truth - density.logpdf(np.c_[a, b]))[:20_000]) < 0.03
    assert "networks trained on all rows" in density.report.summary


def test_links_in_one_program_learn_what_each_would_alone():
    r, x = np.random.default_rng(0), FRESH[:12_000] ** 2
    margins = [Margin.of_values(values, np.ones(300), "fast", r) for values in x[:300].T]
    chain = fit_chain(x[:300], np.ones(300), [0, 1, 2], margins, 1, "fast", r).chain
    (chunk,) = chunks_of(chain, x, np.ones(len(x)), (0, 1), r)
    together, alone = trained_on(chunk, {1: None, 2: None}, 0)[2], trained_on(chunk, {2: None}, 0)[2]
    np.testing.assert_allclose(together.layers[-1][0], alone.layers[-1][0], atol=1e-4)
    assert with_heads(chain, {2: together}).logpdf(x).mean() > chain.logpdf(x).mean() + 0.01


def test_slices_of_buckets_hold_every_row_once(small_limits, sorted_file, frame, monkeypatch):
    monkeypatch.setattr(source, "SLICE_CELLS", 50_000)
    reading = source.open_source(sorted_file, None, Declared(), {}).read()
    slices = [one(lambda rows: rows.lower[:, 0]) for one in reading.rest]
    np.testing.assert_array_equal(np.sort(np.concatenate([reading.held.lower[:, 0], *slices])), frame["a"])
    assert len(slices) == 12 and all(abs(one.mean() - 5) < 0.04 for one in slices)


def test_an_interrupted_fit_resumes(small_limits, sorted_file, tmp_path, monkeypatch):
    expected, learn, calls = entropdf.fit(sorted_file, effort="fast"), Refinement.lesson, []

    def interrupted(self, index, *arguments):
        calls.append(index)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return learn(self, index, *arguments)

    monkeypatch.setattr(Refinement, "lesson", interrupted)
    with pytest.raises(KeyboardInterrupt):
        entropdf.fit(sorted_file, effort="fast", checkpoint=tmp_path / "progress")
    resumed = entropdf.fit(sorted_file, effort="fast", checkpoint=tmp_path / "progress")
    assert calls == [0, 1, 2, 2, 3, 4]
    np.testing.assert_array_equal(resumed.logpdf(FRESH[:99]), expected.logpdf(FRESH[:99]))
    with pytest.raises(DataError, match="other data or settings"):
        entropdf.fit(sorted_file, effort="fast", rng=1, checkpoint=tmp_path / "progress")


def test_given_columns_stream_and_resume(small_limits, frame, tmp_path, monkeypatch):
    def loss(model):
        rows = bent(pd.DataFrame(FRESH, columns=list("abc")))
        return np.mean(TRUTH.logpdf(FRESH) - TRUTH.marginal([0, 1]).logpdf(FRESH[:, :2]) - model.logpdf(rows))

    def bent(rows):
        return rows.assign(c=rows["c"] + np.sin(rows["a"] * rows["b"] / 2))

    monkeypatch.setattr(source, "SAMPLE_ROWS", 2000)
    monkeypatch.setattr(given_refinement, "ENOUGH_ROWS", 0)
    bent(frame).to_parquet(path := tmp_path / "bent.parquet")
    options = {"given": ["a", "b"], "effort": "fast"}
    streamed = entropdf.fit(path, checkpoint=tmp_path / "progress", **options)
    assert loss(streamed) < 0.4 * loss(entropdf.fit(bent(frame).sample(2000, random_state=0), **options))
    monkeypatch.setattr(given_refinement, "_learned", None)
    assert loss(entropdf.fit(path, checkpoint=tmp_path / "progress", **options)) == loss(streamed)


def test_given_columns_on_dask(small_limits, frame, monkeypatch):
    monkeypatch.setattr(source, "SAMPLE_ROWS", 100)
    model = entropdf.fit(dd.from_pandas(frame, 4), given="b", columns="c")
    laws = model.conditional({"b": [-2, 2]})
    np.testing.assert_allclose([laws.mean(), laws.std()], [[-1, 1], [np.sqrt(0.75)] * 2], atol=0.012)
    np.testing.assert_allclose(model.logpdf(dd.from_pandas(frame[:9], 2)).compute(), model.logpdf(frame[:9]))


def test_dask_needs_no_cluster(frame):
    few = frame.sample(3000, random_state=0).reset_index(drop=True)
    local = entropdf.fit(few, effort="fast")
    for lazy in (dd.from_pandas(few, npartitions=3), da.from_array(few.to_numpy(), chunks=(700, 2))):
        density = entropdf.fit(lazy, effort="fast")
        np.testing.assert_allclose(density.logpdf(lazy).compute(), local.logpdf(few), atol=1e-6)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    shared = ["--scheduler-file", str(folder / "scheduler.json"), "--host", "127.0.0.1", "--no-dashboard"]
    commands = [["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"]]
    commands += [["worker", "--no-nanny", "--nthreads", "1", "--name", name] for name in "01"]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *shared], cwd=folder, stderr=subprocess.DEVNULL
        )
        for command in commands
    ]
    try:
        with Client(scheduler_file=str(folder / "scheduler.json"), timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_fits_spread_over_a_cluster(cluster, tmp_path):
    client, _ = cluster
    x = np.random.default_rng(0).gamma(2, size=(300, 2))
    remote = entropdf.study(x, runs=2, vary="sample", effort="fast").reproducibility.pdf([[1, 1]]).ravel()
    assert all(client.run(lambda: "entropdf.fitting" in sys.modules).values())
    np.savetxt(tmp_path / "x.csv", x, delimiter=",", header="a,b", comments="")
    script = "from entropdf import study\n"
    script += "fits = study('x.csv', runs=2, vary='sample', effort='fast').reproducibility\n"
    script += "print(*fits.pdf([[1, 1]]).flat)"
    local = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    np.testing.assert_allclose(remote, np.array(local.stdout.split(), float))
    command = ["fit", "x.csv", "-c", "a", "--json", "--scheduler", client.scheduler.address]
    done = subprocess.run(
        [sys.executable, "-m", "entropdf", *command], cwd=tmp_path, capture_output=True, check=True
    )
    assert json.loads(done.stdout)["rows"] == 300


def test_networks_learn_on_the_workers_what_they_would_here(cluster, small_limits, tmp_path, monkeypatch):
    client, _ = cluster
    monkeypatch.setitem(JOINT_PLANS, "normal", replace(JOINT_PLANS["normal"], rows=200, rotated=0, tilted=0))
    monkeypatch.setattr(multivariate, "ENOUGH_ROWS", 0)
    r = np.random.default_rng(0)
    a = r.normal(size=200_000)
    x = np.c_[a, r.normal(np.sin(3 * a) * r.choice([-1, 1], len(a)), 0.2), r.normal(a, np.exp(a / 3))]
    with get_task_stream(client) as stream:
        remote = entropdf.fit(da.from_array(x, chunks=(50_000, 3)))
    assert len({task["worker"] for task in stream.data if task["key"][:6] == "taught"}) == 2
    assert "networks trained on all rows" in remote.report.summary
    monkeypatch.setattr(parts, "active_client", lambda: None)
    with dask.config.set(scheduler="synchronous"):
        local = entropdf.fit(da.from_array(x, chunks=(50_000, 3)))
    np.testing.assert_allclose(remote.logpdf(x[:999]), local.logpdf(x[:999]), atol=1e-6)


@pytest.mark.parametrize("name", ["groups.parquet", "folder"])
def test_workers_read_the_files(cluster, small_limits, frame, tmp_path, monkeypatch, name):
    def written(rows):
        rows.to_parquet(tmp_path / "groups.parquet", row_group_size=7000)
        (tmp_path / "folder").mkdir(exist_ok=True)
        for index in range(4):
            rows[index * 10_000 :][:10_000].to_csv(tmp_path / "folder" / f"{index}.csv", index=False)
        return name

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(limits, "BUCKET_CELLS", 10_000)
    rows = frame[::5].reset_index(drop=True).assign(side=lambda f: np.where(f["a"] > 6, "high", "low"))
    rows = rows[["a", "side"]]
    with monkeypatch.context() as patch:
        patch.setattr(parts.FileParts, "_parts", None)
        density = entropdf.fit(written(rows), effort="fast", columns=["a", "side"])
        assert (density.report.rows, density.levels) == (40_000, {"side": ("high", "low")})
        assert density.probability({"side": "high"}, {"side": "high"}).value == pytest.approx(
            0.159, abs=0.005
        )
        rows.loc[[5, 39_000], "a"] = -99  # once in each of two pieces, which neither would notice
        with pytest.raises(DataError, match=r"-99 in 'a' \(2 of the cells"):
            entropdf.fit(written(rows))
    for index in range(4, 9):  # enough for a piece without rows
        (tmp_path / "folder" / f"{index}.csv").write_text("a,side\n")
    clean = entropdf.fit(written(rows.replace(-99, 5)), effort="fast", columns=["a", "side"])
    assert clean.report.rows == 40_000
    for index in range(4, 9):
        (tmp_path / "folder" / f"{index}.csv").unlink()
    with pytest.raises(DataError, match="first in row 39000"):
        entropdf.fit(written(rows.replace(-99, 5).assign(w=1 - 2 * (rows.index == 39_000))), weights="w")


def test_a_cluster_agrees_and_survives_losing_a_worker(cluster, frame, small_limits, tmp_path, monkeypatch):
    client, workers = cluster
    for index, rows in enumerate(np.array_split(np.arange(len(frame)), 6)):
        frame.iloc[rows].to_parquet(tmp_path / f"{index}.parquet")
    lazy = dd.read_parquet(tmp_path)
    np.testing.assert_allclose(
        entropdf.fit(lazy["a"]).pdf([4, 5, 7]), entropdf.fit(frame["a"]).pdf([4, 5, 7]), rtol=2e-3
    )
    whole, begin = entropdf.fit(lazy, effort="fast"), race.Race.refinement

    def kill_a_worker_first(self):  # by now the dealt rows are held on both workers
        workers[0].kill()
        while len(client.nthreads()) > 1:
            time.sleep(0.05)
        return begin(self)

    monkeypatch.setattr(race.Race, "refinement", kill_a_worker_first)
    survivor = entropdf.fit(lazy, effort="fast")
    assert len(client.nthreads()) == 1
    np.testing.assert_allclose(survivor.logpdf(FRESH[:99]), whole.logpdf(FRESH[:99]))
    assert excess_loss(survivor) < 2e-4
    np.testing.assert_allclose(survivor.logpdf(lazy).compute()[:99], survivor.logpdf(frame[:99]))
