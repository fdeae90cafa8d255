"""Open a file by what it holds, whatever its extension, or a folder of files as one table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from entropdf.arrays import Array
from entropdf.data.cells import Kind
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import Block, NoRowsError, Request, Source, damage_as_error
from entropdf.data.labels import Labels
from entropdf.errors import DataError

_PART_SUFFIXES = (".parquet", ".pq", ".parq", ".csv", ".tsv")


def open_file(path: Path, options: ReadOptions, wanted: Sequence[str] = ()) -> Source:
    """Each format is imported when it is met: most runs need one, and start-up time counts."""
    with path.open("rb") as stream:
        magic = stream.read(8)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from entropdf.data.files.workbook import open_sheet

        return open_sheet(path, options, wanted)
    if magic.startswith(b"PAR1\x15") or (magic.startswith(b"PAR1") and path.suffix in _PART_SUFFIXES[:3]):
        from entropdf.data.files.parquet import ParquetFile

        return ParquetFile(path, options)
    if magic.startswith(b"\x93NUMPY"):
        from entropdf.data.files.npy import NpyFile

        return NpyFile(path)
    from entropdf.data.files.text import TextFile

    return TextFile(path, options)


@contextmanager
def naming_file(label: str) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{label}: {error}") from error.__cause__
    except (OSError, UnicodeError) as error:
        raise DataError(f"{label}: {getattr(error, 'strerror', None) or error}.") from None


class Folder:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._root, self._options = path, options
        self._paths = sorted(
            part
            for part in path.rglob("*")
            if part.suffix.lower() in _PART_SUFFIXES
            and not any(name.startswith((".", "_")) for name in part.relative_to(path).parts)
            and part.is_file()
        )
        first = next(self._parts(), None)
        if first is None:
            raise DataError("The folder holds no Parquet or CSV file with rows.")
        self._first_path, self._first = first
        self.names, self.notes = self._first.names, [f"Read {len(self._paths):,} files as one table."]
        share = self._first_path.stat().st_size / sum(part.stat().st_size for part in self._paths)
        self.estimated_rows = round(self._first.estimated_rows / share)

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return self._first.kinds

    @property
    def categories(self) -> dict[str, Labels]:
        return self._first.categories

    def words(self, name: str) -> Sequence[str]:
        return self._first.words(name)

    def head(self, names: tuple[str, ...]) -> Array:
        return self._first.head(names)

    def blocks(self, request: Request) -> Iterator[Block]:
        schema = None
        for path, part in self._parts():
            with naming_file(self._label(path)):
                if odd := sorted(set(part.names) ^ set(self.names)):
                    raise DataError(
                        f"Its columns differ from those of {self._label(self._first_path)} in "
                        f"{', '.join(map(repr, odd[:10]))}. All files in a folder need the same names."
                    )
                for originals, values in part.blocks(request):
                    if originals is not None:
                        schema = schema or originals.select(self.names).schema
                        with damage_as_error("part of this table, as the types of its columns differ"):
                            originals = originals.select(self.names).cast(schema)
                    yield originals, values
            self.notes += [f"{self._label(path)}: {note}" for note in part.notes if len(self.notes) < 20]

    def _label(self, path: Path) -> str:
        return str(path.relative_to(self._root))

    def _parts(self) -> Iterator[tuple[Path, Source]]:
        for path in self._paths:
            part = None
            with suppress(NoRowsError), naming_file(self._label(path)):
                part = open_file(path, self._options)
            if part and part.estimated_rows:
                yield path, part
