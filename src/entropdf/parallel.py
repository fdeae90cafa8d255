"""Independent jobs, on the active Dask cluster if there is one."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from entropdf.progress import progress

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
