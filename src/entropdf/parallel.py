"""Independent jobs: on this machine's cores, or on the active Dask cluster if there is one."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

import numpy as np

from entropdf.arrays import Array
from entropdf.progress import progress

MAX_THREADS = 8
Item = TypeVar("Item")
Result = TypeVar("Result")


def active_client() -> Any:
    """The `dask.distributed.Client` that the user has opened, or None."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def spread(function: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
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
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> AbstractContextManager[Any]:
    """For small matrices, on which more threads only wait for each other."""
    return _blas().limit(limits=1)


def on_all_cores(function: Callable[[Item], Result], items: Sequence[Item], fewest: int = 4) -> list[Result]:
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
    if len(rows) <= size:
        return function(rows)
    return np.concatenate(
        on_all_cores(function, [rows[start : start + size] for start in range(0, len(rows), size)])
    )
