"""A folder of files as one table."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path
from urllib.parse import unquote

from entropdf.data.cells import Kind, Native
from entropdf.data.files.arrow import Cells
from entropdf.data.files.cell_file import CellFile, runs
from entropdf.data.files.formats import open_file
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import Block, NoRowsError, Request, damage_as_error, naming_file
from entropdf.errors import DataError

_is_part = re.compile(r"(?i)(?!(.*/)?[._]).*\.(parquet|pq|parq|[ct]sv(\.gz|\.bz2|\.zst)?)").fullmatch


class Folder(CellFile):
    """Folders below it that are named as in `site=3` add a column."""

    def __init__(self, root: Path, options: ReadOptions) -> None:
        self._root, self.options = root, options
        below = (path.relative_to(root).as_posix() for path in sorted(root.rglob("*")) if path.is_file())
        self._keys = {label: _partition_keys(label) for label in below if _is_part(label)}
        if (found := next(self._parts(), None)) is None:
            raise DataError("The folder holds no Parquet or CSV file with rows.")
        self._first_label, self._first = label, first = found
        super().__init__([*first.names, *first.constants], options)
        self.types, self.indexes, self.file_mark = first.types, first.indexes, first.file_mark
        self.notes.append(f"Read {len(self._keys):,} files as one table.")
        sizes = {label: (root / label).stat().st_size for label in self._keys}
        self._rows = [first.estimated_rows * size / sizes[label] for size in sizes.values()]
        self.estimated_rows = round(sum(self._rows))

    def split(self, rows: int) -> list[CellFile]:
        pieces: list[CellFile] = []
        for run, count in runs(self._rows, rows):
            pieces.append(piece := copy(self))
            piece._keys, piece.estimated_rows = dict(list(self._keys.items())[run]), count
        return pieces

    def kind(self, name: str) -> Kind:
        return self._first.kind(name) if name in self._first.names else super().kind(name)

    def first(self, names: tuple[str, ...]) -> dict[str, Cells]:
        own = self._first.first(tuple(name for name in names if name in self._first.names))
        keys = 2 * list(self._keys.values())  # twice, as each stands for many rows
        return own | {name: [each.get(name, "") for each in keys] for name in names if name not in own}

    def blocks(self, request: Request) -> Iterator[Block]:
        schema = None
        for label, part in self._parts():
            with naming_file(label):
                if odd := sorted({*part.names, *part.constants} ^ set(self.names)):
                    raise DataError(
                        f"Its columns differ from those of {self._first_label} in "
                        f"{', '.join(map(repr, odd[:10]))}. All files in a folder need the same names."
                    )
                for values, beyond, originals in part.blocks(request):
                    if originals is not None:
                        schema = schema or originals.select(self.names).schema
                        with damage_as_error("part of this table, as the types of its columns differ"):
                            originals = originals.select(self.names).cast(schema)
                    yield Block(values, beyond, originals)
            self.notes += [f"{label}: {note}" for note in part.notes if len(self.notes) < 20]

    def _parts(self) -> Iterator[tuple[str, CellFile]]:
        for label, keys in self._keys.items():
            part = None
            with suppress(NoRowsError), naming_file(label):
                part = open_file(self._root / label, self.options)
            if part and part.estimated_rows:
                part.constants = {name: key for name, key in keys.items() if name not in part.names}
                yield label, part


def _partition_keys(label: str) -> dict[str, str]:
    pairs = re.findall(r"([^/=]+)=([^/]*)/", label.replace("__HIVE_DEFAULT_PARTITION__", ""))
    return {
        unquote(name): Native(key) if re.fullmatch(r"-?\d+\.\d+", key) else unquote(key)
        for name, key in pairs
    }
