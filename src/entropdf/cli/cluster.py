"""`--scheduler`: while a Dask client is open, the library spreads its work by itself."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from entropdf import DataError


def cluster(address: str | None) -> AbstractContextManager[Any]:
    if not address:
        return nullcontext()
    try:
        from dask.distributed import Client
    except ImportError:
        raise DataError("--scheduler needs Dask: pip install 'entropdf[dask]'") from None
    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise DataError(f"Can't reach a Dask scheduler at {address}: {error}") from None
