"""Records on disk: a zip archive of one JSON description and plain .npy arrays. No pickle."""

import io
import json
import zipfile
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.atomic import atomic_path
from entropdf.errors import DataError
from entropdf.limits import MAX_MODEL_BYTES
from entropdf.migration import upgraded
from entropdf.record import Record

FORMAT = "entropdf"
VERSION = 5
_MANIFEST = "model.json"


def write(record: Record, path: str | PathLike[str]) -> None:
    arrays: list[Array] = []
    manifest = {"format": FORMAT, "version": VERSION, "content": _encode(record, arrays)}
    entries = {_MANIFEST: json.dumps(manifest).encode()}
    for index, array in enumerate(arrays):
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        entries[f"{index}.npy"] = buffer.getvalue()
    _check_size(sum(map(len, entries.values())), path)
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # undated, so equal models give equal bytes


def read[Kind: Record](
    path: str | PathLike[str], kind: type[Kind], what: str, verify: Callable[[Kind], None] | None = None
) -> Kind:
    """The classes that the file holds must have been imported."""
    if not Path(path).is_file():
        raise DataError(f"There is no {what} file {path}.")
    _check_size(Path(path).stat().st_size, path)
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(entry.file_size for entry in archive.infolist()), path)
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                raise ValueError("another format")
            if manifest["version"] > VERSION:
                raise DataError(
                    f"{path} has format version {manifest['version']}, and was saved by a newer entropdf. "
                    f"This one reads up to version {VERSION}: upgrade it."
                )
            arrays = [_array(archive.read(f"{index}.npy")) for index in range(len(archive.infolist()) - 1)]
        record = _decode(upgraded(manifest["content"], manifest["version"]), arrays)
        if not isinstance(record, kind):
            raise ValueError(f"it holds a {type(record).__name__}")
        if verify:
            verify(record)
    except DataError:
        raise
    except Exception as error:  # whatever was altered, the user's remedy is the same
        raise DataError(f"{path} is damaged or is not an entropdf {what} ({error}). Fit again.") from error
    return record


def _check_size(size: int, path: str | PathLike[str]) -> None:
    if size > MAX_MODEL_BYTES:
        raise DataError(f"{path} takes {size:,} bytes, past the limit of {MAX_MODEL_BYTES:,} for a model.")


def _array(content: bytes) -> Array:
    array = np.load(io.BytesIO(content), allow_pickle=False)
    if np.isnan(array).any():
        raise ValueError("an array holds NaN")
    return array


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, Record):
        content = {key: _encode(getattr(value, name), arrays) for key, name in value.field_names().items()}
        return {"tag": value.tag, "values": content}
    if isinstance(value, np.ndarray):
        index = next((index for index, array in enumerate(arrays) if array is value), len(arrays))
        arrays[index : index + 1] = [value]
        return {"array": index}
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}  # JSON has no infinity
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    if "array" in value:
        return arrays[value["array"]]
    kind = Record.tagged[value["tag"]]
    names = kind.field_names()
    return kind(**{names[key]: _decode(item, arrays) for key, item in value["values"].items()})
