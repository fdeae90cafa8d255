"""Fits of files that memory can't hold: time, peak memory, and whether the error still falls.

    python benchmarks/scale.py [line] [kinds] [space] [cluster] [device] [links]

Files are sorted, and written to the temporary folder: about 2 GB at a time. `cluster` times one and two
Dask workers of one core each, and `device` the CPU and whatever JAX finds. `links` times
the training of networks alone, on the device that `JAX_PLATFORMS` leaves.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pyarrow as pa
from laws import MARRON_WAND, blend, frozen, print_table, random_graph, squared_hellinger
from pyarrow import csv, parquet
from scipy import stats

import entropdf
from entropdf.methods.auto.chains import fit_chain
from entropdf.methods.auto.long_training import chunks_of, teams, trained_on
from entropdf.methods.auto.margins import Margin
from entropdf.parallel import on_all_cores

LINE = blend(
    (3, MARRON_WAND["skewed"]), (1, frozen(stats.nct(5, 2, 1, 0.7))), (1, frozen(stats.rice(1.5, -3)))
)


class Loaded:
    def __init__(self, path):
        self.density = entropdf.load(path)

    def logpdf(self, x):
        return self.density.logpdf(x).reshape(len(x))

    def sample(self, n, rng):
        return self.density.sample(n, rng).reshape(n, -1)


def write(law, rows, path):
    rng = np.random.default_rng(rows)
    x = np.concatenate([law.sample(min(rows, 10**6), rng) for _ in range(max(rows // 10**6, 1))])
    x = np.sort(x, axis=0) if x.shape[1] == 1 else x[np.argsort(x[:, 0])]
    table = pa.table({f"x{j}": column for j, column in enumerate(x.T)})
    (csv.write_csv if path.suffix == ".csv" else parquet.write_table)(table, path)


def command(*arguments, **environment):
    """Seconds and peak gigabytes of one run of the command line."""
    # The child reports its own peak: what the kernel tells a parent includes the parent's at the fork.
    script = (
        "import atexit, sys; from entropdf.cli import main; "
        "peak = lambda: open('/proc/self/status').read().split('VmHWM:')[1].split()[0]; "
        "atexit.register(lambda: print(peak())); main()"
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return f"{time.perf_counter() - start:.1f}", f"{int(done.stdout.split()[-1]) / 2**20:.2f}"


def fitted(law, rows, suffix, folder, **environment):
    path, model = Path(folder, f"data{suffix}"), Path(folder, "model")
    write(law, rows, path)
    cost = command("fit", path, "-o", model, **environment)
    return [*cost, f"{squared_hellinger(law, Loaded(model), 50_000):.1e}"]


def line(folder):
    for rows, suffix in ((10**6, ".parquet"), (10**7, ".parquet"), (10**8, ".csv"), (10**8, ".parquet")):
        yield [f"fit {rows:.0e} rows of 1 column, {suffix}", *fitted(LINE, rows, suffix, folder)]
    model, out = Path(folder, "model"), Path(folder, "out.parquet")
    yield ["eval on those rows", *command("eval", model, Path(folder, "data.parquet"), "-o", out), ""]
    yield ["sample as many", *command("sample", model, "-n", 10**8, "-o", out), ""]


def kinds(folder):
    """A table of a count, a category and two measurements, written a million rows at a time."""
    rng, path, writer = np.random.default_rng(0), Path(folder, "kinds.parquet"), None
    for _ in range(100):
        level, load = rng.integers(4, size=10**6), rng.gamma(3, size=10**6).astype(np.float32)
        table = pa.table(
            {
                "cracks": rng.poisson(load * (1 + level)).astype(np.int16),
                "alloy": pa.DictionaryArray.from_arrays(level.astype(np.int8), list("ABCD")),
                "load": load,
                "life": (rng.weibull(2 + level) * np.exp(-load / 3)).astype(np.float32),
            }
        )
        writer = writer or parquet.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()
    for options in ("-c cracks", "-c alloy", "-c life --given load --given alloy", "-c cracks -c alloy"):
        yield [f"fit 1e+08 rows, `{options}`", *command("fit", path, *options.split()), ""]


def cluster(folder):
    from dask.utils import key_split
    from distributed import Client, get_task_stream

    law, path, model = random_graph(8, 2), Path(folder, "data.parquet"), Path(folder, "model")
    write(law, 10**7, path)
    for count in (1, 2):
        shared = [
            "--scheduler-file",
            str(Path(folder, f"{count}.json")),
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        starts = [["scheduler", "--port", "0"]]
        starts += count * [["worker", "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]]
        processes = [
            subprocess.Popen([sys.executable, "-m", "dask", *start, *shared], stderr=subprocess.DEVNULL)
            for start in starts
        ]
        try:
            for core, worker in enumerate(processes[1:]):
                os.sched_setaffinity(worker.pid, [sorted(os.sched_getaffinity(0))[core]])
            with Client(scheduler_file=shared[1], timeout=60) as client:
                client.wait_for_workers(count)
                with get_task_stream(client) as stream:
                    seconds, _ = command("fit", path, "-o", model, "--scheduler", client.scheduler.address)
        finally:
            for process in processes:
                process.kill()
        error = squared_hellinger(law, Loaded(model), 50_000)
        yield [f"fit 1e+07 rows of 8 columns, {count} of two workers", seconds, "", f"{error:.1e}"]
        spent, sizes = Counter(), Counter()
        for task in stream.data:
            name = key_split(task["key"])
            sizes[name] += task["nbytes"]
            for span in task["startstops"]:
                spent[name if span["action"] == "compute" else span["action"]] += span["stop"] - span["start"]
        for name, seconds in spent.most_common(6):
            yield [f"of which `{name}`, giving {sizes[name] / 1e6:.1f} MB", f"{seconds:.1f}", "", ""]


def space(folder):
    for rows in (2 * 10**4, 2 * 10**6, 2 * 10**7):
        yield [
            f"fit {rows:.0e} rows of 10 columns, .parquet",
            *fitted(random_graph(10, 1), rows, ".parquet", folder),
        ]


def device(folder):
    for dim, rows in ((10, 4 * 10**6), (50, 10**6)):
        for label, environment in (("CPU", {"JAX_PLATFORMS": "cpu"}), ("default device", {})):
            yield [
                f"fit {rows:.0e} rows of {dim} columns, {label}",
                *fitted(random_graph(dim, 1), rows, ".parquet", folder, **environment),
            ]


def links(folder):
    for dim, rows in ((10, 10**6), (50, 200_000)):
        rng = np.random.default_rng(0)
        x = random_graph(dim, 1).sample(rows, rng)
        margins = [Margin.of_values(values, np.ones(1000), "fast", rng) for values in x[:1000].T]
        chain = fit_chain(x[:1000], np.ones(1000), list(range(dim)), margins, 1, "fast", rng).chain
        chunks, times = chunks_of(chain, x, np.ones(rows), (0, 1), rng), []
        for chunk in (chunks[0], *chunks):  # the first compiles
            start = time.perf_counter()
            on_all_cores(partial(trained_on, chunk, seed=0), teams(chain, True), fewest=2)
            times.append(time.perf_counter() - start)
        yield [
            f"the links of {dim} columns on {rows:.0e} rows, {jax.default_backend()}",
            f"{sum(times[1:]):.2f}",
            "",
            "",
        ]


if __name__ == "__main__":
    for part in sys.argv[1:] or ["line", "space"]:
        with tempfile.TemporaryDirectory() as scratch:
            print_table(["Work", "Seconds", "Peak GB", "Squared Hellinger"], globals()[part](scratch))
