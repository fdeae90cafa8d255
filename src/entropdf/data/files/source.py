"""What passes between a table and its file, of any format, and the errors on the way."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

lazy from pyarrow import RecordBatch

from entropdf import limits
from entropdf.arrays import Array
from entropdf.data.files.words import LabelReader
from entropdf.errors import DataError

BATCH_CELLS = 1_000_000
HEAD_ROWS = 2000  # the layout and the kinds of the columns are judged from these


class NoRowsError(DataError):
    """A file or a sheet without data, which is no fault while others have some."""


class Request(NamedTuple):
    names: tuple[str, ...]
    labelled: Mapping[str, LabelReader] = {}  # those of the names that give codes
    side: tuple[str, ...] = ()  # those of the names that may hold true/false words
    originals: bool = False  # also every column as the file has it
    lenient: bool = False  # what is no number is missing


class Block(NamedTuple):
    values: Array
    beyond: Array  # as in a `Table`
    originals: "RecordBatch | None" = None  # noqa: UP037 (a named tuple would import Arrow to read this)


def check_width(columns: int) -> None:
    if columns > limits.MAX_FILE_COLUMNS:
        raise DataError(
            f"The table has {columns:,} columns, over the limit of {limits.MAX_FILE_COLUMNS:,}. "
            "If each row is a variable, swap rows and columns."
        )


def unique_names(given: Sequence[str], notes: list[str]) -> tuple[str, ...]:
    """Unnamed columns become x, or x0, x1, ...; a second "a" becomes "a_2"."""
    check_width(len(given))
    names: dict[str, None] = {}
    reserved = set(given)
    copies: dict[str, int] = {}
    for position, written in enumerate(given):
        name = stem = written or ("x" if len(given) == 1 else f"x{position}")
        while name in names or (name != written and name in reserved):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}_{copies[stem]}"
        if written and name != written:
            notes.append(f"Column {position} repeats the name {written!r}, and is called {name!r}.")
        names[name] = None
    return tuple(names)


@contextmanager
def on_disk(source: str | os.PathLike[str]) -> Iterator[Path]:
    """The path itself, or a temporary copy of a pipe, which can be read only once."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on "~$book.xlsx")
    if source != "-" and not path.is_fifo():
        yield path
        return
    with TemporaryDirectory(prefix="entropdf-") as folder:
        copy = Path(folder, "input")
        with (
            nullcontext(sys.stdin.buffer) if source == "-" else path.open("rb") as pipe,
            copy.open("wb") as file,
        ):
            shutil.copyfileobj(pipe, file)
        yield copy


@contextmanager
def naming_file(label: str) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{label}: {error}") from error.__cause__
    except (OSError, UnicodeError) as error:
        raise DataError(f"{label}: {getattr(error, 'strerror', None) or error}.") from None


@contextmanager
def damage_as_error(what: str) -> Iterator[None]:
    """The libraries raise all sorts on a damaged file, down to a Rust panic, which is no `Exception`."""
    try:
        yield
    except DataError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    except BaseException as error:
        cause = str(error).strip().rstrip(".")
        raise DataError(f"This is no readable {what}: {cause}. Save it again.") from error
