"""Independent jobs: on this machine's cores, or on the active Dask cluster if there is one."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
lazy from threadpoolctl import ThreadpoolController

from entropdf.arrays import Array
from entropdf.progress import progress

MAX_THREADS = 8
_BLAS_LOCK = threading.Lock()
_ABANDONED = ContextVar[tuple[threading.Event, ...]]("abandoned", default=())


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


def _is_remote(value: Any) -> bool:
    return (distributed := sys.modules.get("distributed")) is not None and isinstance(
        value, distributed.Future
    )


def finished(value: Any) -> Any:
    """The value itself or, of a task on the cluster, its result."""
    return value.result() if _is_remote(value) else value


def each_with(function: Callable[[Any, Any], Any], items: Sequence[Any], shared: Any) -> list[Any]:
    """`function(item, shared)` of each item. If `shared` is on the cluster, the results stay there too."""
    if _is_remote(shared):
        return [shared.client.submit(function, item, shared, pure=False) for item in items]
    return on_all_cores(lambda item: function(item, shared), list(map(finished, items)), fewest=2)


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


@cache
def _helpers(process: int, count: int) -> ThreadPoolExecutor:
    """Threads that outlive a call, as starting one costs more than a small job. A fork gets its own."""
    return ThreadPoolExecutor(count, "entropdf")


def on_all_cores[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], fewest: int = 4
) -> list[Result]:
    """`function` of each item, in order, on threads. It must spend its time in NumPy or JAX.

    The caller takes the first item, and waits for no helper that has not started, so calls may be nested.
    """
    if len(items) < fewest or (threads := min(os.process_cpu_count() or 1, MAX_THREADS)) == 1:
        return [function(item) for item in items]
    waiting, results, is_abandoned = iter(range(1, len(items))), dict[int, Result](), threading.Event()

    def work(indices: Iterator[int]) -> None:
        for index in indices:
            if is_abandoned.is_set():
                return
            results[index] = function(items[index])

    def help_out() -> None:
        _ABANDONED.set((*_ABANDONED.get(), is_abandoned))
        work(waiting)

    with one_blas_thread():
        pool = _helpers(os.getpid(), threads)
        helpers = [pool.submit(copy_context().run, help_out) for _ in range(min(threads, len(items)) - 1)]
        try:
            work(chain([0], waiting))
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        finally:
            is_abandoned.set()
    return [results[index] for index in range(len(items))]


def stop_if_abandoned() -> None:
    """For long loops: an error or Ctrl-C in the thread that waits for this one ends it too."""
    if any(event.is_set() for event in _ABANDONED.get()):
        raise CancelledError


def side_by_side(*jobs: Callable[[], Any]) -> list[Any]:
    return on_all_cores(lambda job: job(), jobs, fewest=2)


def in_threads(function: Callable[[Array], Array], rows: Array, size: int) -> Array:
    """Apply a row-wise function to blocks of rows, several at once."""
    if len(rows) <= size or not isinstance(rows, np.ndarray):
        return function(rows)
    return np.concatenate(
        on_all_cores(function, [rows[start : start + size] for start in range(0, len(rows), size)], 2)
    )
