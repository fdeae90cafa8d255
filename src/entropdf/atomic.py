"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path


@contextmanager
def atomic_path(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` if the block succeeds.

    A file that is replaced keeps its permissions, and its new content is private until then.
    """
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; give a file's name.")
    if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
        yield target
        return
    target = target.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Can't write {path}: the folder {target.parent} does not exist.")
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield scratch
        _copy_permissions(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _copy_permissions(source: Path, copy: Path) -> None:
    """As far as they can be: the source may not exist, or be another's, or lie on a disk that has none."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(copy, -1, source.stat().st_gid)
            os.chown(copy, source.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copymode(source, copy)
