"""What only a process of its own can show: imports, pipes and signals."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import entropdf


@pytest.fixture
def start(tmp_path):
    values = np.random.default_rng(0).normal(size=200)
    np.savetxt(tmp_path / "data.csv", values)
    entropdf.fit(values, effort="fast").save(tmp_path / "model")

    def start(command, python=("-m", "entropdf"), **environment):
        return subprocess.Popen(
            [sys.executable, *python, *command.split()],
            cwd=tmp_path,
            env={**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", {"numpy", "scipy", "rich"}),
        ("fit data.csv -o fitted", {"jax", "matplotlib", "scipy.stats", "pandas"}),
        ("sample model -n 3", {"jax", "matplotlib", "scipy.stats", "pandas"}),
    ],
)
def test_commands_import_only_what_they_need(start, command, unwanted):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import entropdf.__main__"
    process = start(command, ("-c", script))
    imported = set(process.communicate()[0].splitlines()[-1].split())
    assert process.returncode == 0 and "typer" in imported and not unwanted & imported


def test_a_console_without_greek_letters(start):
    assert "0 error" in start("show model", PYTHONIOENCODING="ascii").communicate()[0]


def test_a_closed_pipe_ends_quietly(start):
    with start("sample model -n 1000000000") as process:
        assert process.stdout.readline() == "x\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_leaves_no_file(start, tmp_path):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    process = start("sample model -n 100000000 -o rows.csv")
    signal.signal(signal.SIGINT, previous)
    while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*.csv")):
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1].strip(), process.returncode) == ("", 130)
    assert [path.name for path in tmp_path.glob("*.csv")] == ["data.csv"]


def test_scheduler_without_dask(start):
    script = "import sys; sys.modules['dask'] = None; import entropdf.__main__"
    process = start("fit data.csv --scheduler unused", ("-c", script))
    assert "entropdf[dask]" in process.communicate()[1] and process.returncode == 2
