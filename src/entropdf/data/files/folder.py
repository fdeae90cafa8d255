"""A folder of files as one table."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from entropdf.data.cells import Kind, Native
from entropdf.data.files.arrow import Cells
from entropdf.data.files.cell_file import CellFile
from entropdf.data.files.formats import open_file
from entropdf.data.files.options import ReadOptions
from entropdf.data.files.source import Block, NoRowsError, Request, damage_as_error, naming_file
from entropdf.errors import DataError

_is_part = re.compile(r"(?i).*\.(parquet|pq|parq|[ct]sv(\.gz|\.bz2|\.zst)?)").fullmatch


class Folder(CellFile):
    """Folders below it that are named as in `site=3` add a column."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._root, self.options = path, options
        self._paths = sorted(
            part
            for part in path.rglob("*")
            if _is_part(part.name)
            and not any(name.startswith((".", "_")) for name in part.relative_to(path).parts)
            and part.is_file()
        )
        first = next(self._parts(), None)
        if first is None:
            raise DataError("The folder holds no Parquet or CSV file with rows.")
        self._first_path, self._first = first
        super().__init__([*self._first.names, *self._first.constants], options)
        self.types, self.indexes, self.file_mark = (
            self._first.types,
            self._first.indexes,
            self._first.file_mark,
        )
        self.notes.append(f"Read {len(self._paths):,} files as one table.")
        share = self._first_path.stat().st_size / sum(part.stat().st_size for part in self._paths)
        self.estimated_rows = round(self._first.estimated_rows / share)

    def kind(self, name: str) -> Kind:
        return self._first.kind(name) if name in self._first.names else super().kind(name)

    def first(self, names: tuple[str, ...]) -> dict[str, Cells]:
        own = tuple(name for name in names if name in self._first.names)
        # Each key twice, as it stands for many rows.
        keys = {
            name: 2 * [self._keys(path).get(name, "") for path in self._paths] for name in {*names} - {*own}
        }
        return (self._first.first(own) if own else {}) | keys

    def blocks(self, request: Request) -> Iterator[Block]:
        schema = None
        for path, part in self._parts():
            with naming_file(self._label(path)):
                if odd := sorted({*part.names, *part.constants} ^ set(self.names)):
                    raise DataError(
                        f"Its columns differ from those of {self._label(self._first_path)} in "
                        f"{', '.join(map(repr, odd[:10]))}. All files in a folder need the same names."
                    )
                for block in part.blocks(request):
                    if block.originals is not None:
                        originals = block.originals.select(self.names)
                        schema = schema or originals.schema
                        with damage_as_error("part of this table, as the types of its columns differ"):
                            block = block._replace(originals=originals.cast(schema))
                    yield block
            self.notes += [f"{self._label(path)}: {note}" for note in part.notes if len(self.notes) < 20]

    def _label(self, path: Path) -> str:
        return str(path.relative_to(self._root))

    def _keys(self, path: Path) -> dict[str, str]:
        pairs = (name.split("=", 1) for name in path.parent.relative_to(self._root).parts if "=" in name[1:])
        keys = {
            unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs
        }
        return {
            key: Native(text) if re.fullmatch(r"-?\d+\.\d+", text) else text for key, text in keys.items()
        }

    def _parts(self) -> Iterator[tuple[Path, CellFile]]:
        for path in self._paths:
            part = None
            with suppress(NoRowsError), naming_file(self._label(path)):
                part = open_file(path, self.options)
            if part and part.estimated_rows:
                part.constants = {
                    key: text for key, text in self._keys(path).items() if key not in part.names
                }
                yield path, part
