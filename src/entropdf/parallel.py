"""Independent jobs: on this machine's cores, or on the active Dask cluster if there is one."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cache
from typing import Any

import numpy as np
lazy from threadpoolctl import ThreadpoolController

from entropdf.arrays import Array
from entropdf.progress import progress

MAX_THREADS = 8
_BLAS_LOCK = threading.Lock()


def active_client() -> Any:
    """The `dask.distributed.Client` that the user has opened, or None.

    A task has none: were it to wait for other tasks, it could hold the very thread that they need.
    """
    if (distributed := sys.modules.get("distributed")) is None or _in_task(distributed):
        return None
    try:
        return distributed.default_client()
    except ValueError:
        return None


def _in_task(distributed: Any) -> bool:
    # Not `get_worker`: in some releases it finds any worker of this process, also from the user's thread.
    return hasattr(distributed.worker.thread_state, "execution_state")


def spread[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    """`function` of each item, in order. Items carry their own seeds, so where they run changes nothing."""
    client = active_client()
    futures = client.map(function, items, pure=False) if client else None
    results = []
    with progress(description, len(items)) as advance:
        for index, item in enumerate(items):
            results.append(futures[index].result() if futures else function(item))
            advance()
    return results


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small matrices, on which more threads only wait for each other.

    A library that is on one thread already is left alone. That may be another fit's passing limit, which
    must not be put back after it has been lifted.
    """
    with ExitStack() as limit:
        with _BLAS_LOCK:
            threaded = [library.filepath for library in _blas().lib_controllers if library.num_threads != 1]
            limit.enter_context(_blas().select(filepath=threaded).limit(limits=1))
        yield


def on_all_cores[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], fewest: int = 4
) -> list[Result]:
    """`function` of each item, in order, on threads. It must spend its time in NumPy or JAX."""
    if len(items) < fewest:
        return [function(item) for item in items]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pool = ThreadPoolExecutor(min(cores, MAX_THREADS))
    try:
        with one_blas_thread():
            return list(
                pool.map(lambda job: job[0].run(function, job[1]), [(copy_context(), item) for item in items])
            )
    finally:
        pool.shutdown(cancel_futures=True)


def in_threads(function: Callable[[Array], Array], rows: Array, size: int) -> Array:
    """Apply a row-wise function to blocks of rows, several at once."""
    if len(rows) <= size or not isinstance(rows, np.ndarray):
        return function(rows)
    return np.concatenate(
        on_all_cores(function, [rows[start : start + size] for start in range(0, len(rows), size)])
    )
