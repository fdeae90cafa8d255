"""A progress bar on standard error, shown only at a terminal and only once work has run for a while."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import Progress

QUIET_SECONDS = 1.0
_nested = ContextVar("nested", default=False)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1)`. Work inside other tracked work draws no bar of its own."""
    visible = not _nested.get() and sys.stderr is not None and sys.stderr.isatty()
    started, done = time.monotonic(), 0.0
    bar: Any = None

    def advance(amount: float = 1) -> None:
        nonlocal bar, done
        done += amount
        if bar is None and visible and time.monotonic() - started > QUIET_SECONDS:
            bar = cleanup.enter_context(
                Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bar.add_task(description, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as cleanup:
        cleanup.callback(_nested.reset, _nested.set(True))
        yield advance
