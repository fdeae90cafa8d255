"""The model file: a zip archive of one JSON description and plain .npy arrays."""

import io
import json
import pkgutil
import zipfile
from dataclasses import fields
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from entropdf import models
from entropdf.arrays import Array
from entropdf.atomic import atomic_path
from entropdf.errors import DataError
from entropdf.limits import MAX_MODEL_BYTES
from entropdf.record import Record

if TYPE_CHECKING:
    from entropdf.density.density import Density

FORMAT = "entropdf"
VERSION = 1
_MANIFEST = "model.json"


def save(density: "Density", path: str | PathLike[str]) -> None:
    arrays: list[Array] = []
    manifest = {"format": FORMAT, "version": VERSION, "density": _encode(density, arrays)}
    entries = {_MANIFEST: json.dumps(manifest).encode()}
    for index, array in enumerate(arrays):
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        entries[f"{index}.npy"] = buffer.getvalue()
    _check_size(sum(map(len, entries.values())), path)
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # undated, so equal models give equal bytes


def load(path: str | PathLike[str]) -> "Density":
    """Read a model that `Density.save` wrote. A damaged or newer file raises `DataError`."""
    from entropdf.density.density import Density

    if not Path(path).is_file():
        raise DataError(f"There is no model file {path}.")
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
            density = _decode(manifest["density"], archive)
        if not isinstance(density, Density):
            raise ValueError("it holds no density")
        density._verify()
    except DataError:
        raise
    except Exception as error:  # whatever was altered, the user's remedy is the same
        raise DataError(f"{path} is damaged or is not an entropdf model ({error}). Fit it again.") from error
    return density


def _check_size(size: int, path: str | PathLike[str]) -> None:
    if size > MAX_MODEL_BYTES:
        raise DataError(f"{path} takes {size:,} bytes, past the limit of {MAX_MODEL_BYTES:,} for a model.")


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, Record):
        content = {field.name: _encode(getattr(value, field.name), arrays) for field in fields(value)}
        return {"kind": type(value).__name__, "fields": content}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, tuple | list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}  # JSON has no infinity
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    if "array" in value:
        array = np.load(io.BytesIO(archive.read(f"{value['array']}.npy")), allow_pickle=False)
        if np.isnan(array).any():
            raise ValueError("an array holds NaN")
        return array
    content = {name: _decode(item, archive) for name, item in value["fields"].items()}
    return _kind(value["kind"])(**content)


def _kind(name: str) -> type[Record]:
    if name not in Record.kinds:  # classes register themselves when their module is imported
        for module in pkgutil.iter_modules(models.__path__):
            import_module(f"{models.__name__}.{module.name}")
        import_module("entropdf.density.triangular")
    return Record.kinds[name]
