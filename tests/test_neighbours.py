"""What the library shares with the program around it: threads, clusters, JAX's settings and files."""

import os
import re
import signal
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError

import numpy as np
import pytest

import entropdf
from entropdf.atomic import atomic_path
from entropdf.parallel import on_all_cores, side_by_side, stop_if_abandoned

VALUES = np.random.default_rng(0).normal(size=60)
posix = pytest.mark.skipif(os.name != "posix", reason="needs file modes and signals")


def test_blas_is_restored_when_the_first_of_two_fits_ends_first():
    script = """
import os
if hasattr(os, "sched_setaffinity"):  # the tests' process has one core, and BLAS starts a thread for each
    os.sched_setaffinity(0, range(os.cpu_count()))
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from entropdf.parallel import one_blas_thread

before, fits = threadpool_info(), [(ThreadPoolExecutor(1), one_blas_thread()) for _ in range(2)]
assert {library["num_threads"] for library in before} == {2}
for thread, limit in fits:
    thread.submit(limit.__enter__).result()
assert {library["num_threads"] for library in threadpool_info()} == {1}
for thread, limit in fits:
    thread.submit(limit.__exit__, None, None, None).result()
assert threadpool_info() == before
"""
    subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"},
        check=True,
    )


def test_answers_do_not_depend_on_the_number_of_cores(monkeypatch):
    rows, answers = np.random.default_rng(0).gamma(3, size=(500, 2)).cumsum(1), []
    for cores in (1, 4):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, n=cores: range(n), raising=False)
        density = entropdf.fit(rows, effort="fast")
        answers.append([*density.logpdf(density.sample(50_000, rng=0)), density.probability([3, 7]).value])
    assert answers[0] == answers[1]


def test_threads_nest_and_stop_when_their_caller_fails(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 3)
    table = on_all_cores(lambda i: on_all_cores(lambda j: (i, j), range(20)), range(20))
    assert table == [[(i, j) for j in range(20)] for i in range(20)]
    with pytest.raises(ZeroDivisionError):
        on_all_cores(lambda i: 1 / (i - 13), range(20))
    started, stopped = threading.Event(), threading.Event()

    def interrupted():
        started.wait(30)
        raise KeyboardInterrupt

    def endless():
        started.set()
        with pytest.raises(CancelledError):
            for _ in range(3000):
                stop_if_abandoned()
                time.sleep(0.01)
        stopped.set()

    with pytest.raises(KeyboardInterrupt):
        side_by_side(interrupted, endless)
    assert stopped.wait(30)


def test_compare_inside_the_only_thread_of_a_cluster():
    from distributed import Client

    def loss():
        return str(entropdf.compare(VALUES, [entropdf.SlicedNormal(1)], bounds=(-4, 4), folds=2))

    alone = loss()
    with Client(n_workers=1, threads_per_worker=1, processes=False, dashboard_address=None) as client:
        assert client.submit(loss).result(timeout=120) == alone


def test_losses_and_gradients_ask_for_full_precision():
    import jax

    from entropdf.training.loop import losses_on

    def objective(weights, rows, _):
        return ((rows @ weights) ** 2).sum()

    before, square = jax.config.values.copy(), np.ones((2, 2), np.float32)
    gradient = jax.jit(jax.value_and_grad(lambda weights: losses_on(objective, weights, square, ())))
    products = re.findall(r"dot_general.*", gradient.lower(square).as_text())
    assert len(products) == 2 and all("HIGHEST" in product for product in products)
    assert jax.config.values == before and before["jax_default_matmul_precision"] is None


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "model").touch()
    usual = path.stat().st_mode
    path.chmod(mode)
    with atomic_path(path) as scratch:
        assert stat.S_IMODE(scratch.stat().st_mode) & ~mode == 0
    for target in (path, tmp_path / "new"):
        entropdf.fit(VALUES, entropdf.SlicedNormal(1)).save(target)
    assert stat.S_IMODE(path.stat().st_mode) == mode and (tmp_path / "new").stat().st_mode == usual


@posix
def test_a_terminated_command_leaves_no_file(tmp_path):
    entropdf.fit(VALUES, entropdf.SlicedNormal(1)).save(tmp_path / "model")
    process = subprocess.Popen(
        [sys.executable, "-m", "entropdf", "sample", "model", "-n", "100000000", "-o", "rows.csv"],
        cwd=tmp_path,
        env={**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")},
        stderr=subprocess.PIPE,
    )
    while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*.csv")):
        time.sleep(0.02)
    process.terminate()
    assert (process.communicate()[1].strip(), process.returncode) == (b"", 128 + signal.SIGTERM)
    assert not list(tmp_path.glob("*.csv"))
