"""The command line. Commands import the library only when they run, so that `--help` is instant."""

import io
import os
import signal
import sys
import warnings
from contextlib import suppress
from pathlib import Path


def main() -> None:
    _cache_compiled_programs()
    _unwind_when_terminated()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # not every console has a λ
    try:
        from entropdf.cli.app import app
        from entropdf.cli.output import note

        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        app(prog_name="entropdf")
    except KeyboardInterrupt:
        sys.exit(130)


def _unwind_when_terminated() -> None:
    """By default these signals end a process on the spot, which would leave its scratch files behind."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` must go on ignoring its own
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def _cache_compiled_programs() -> None:
    """Every command is a new process, and JAX would compile the same programs in each."""
    with suppress(RuntimeError, OSError):  # without a home to write to, go without
        cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
        folder = Path(cache, "entropdf")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
