"""Input that can be read twice, and output paths that are checked before the work starts."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from entropdf import DataError
lazy from entropdf.data.files.source import on_disk

IMAGE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".eps")


@contextmanager
def rereadable(source: str) -> Iterator[str]:
    """The source itself, or a temporary copy of a pipe, whose errors name the pipe."""
    with on_disk(source) as copy:
        try:
            yield str(copy)
        except DataError as error:
            name = "Standard input" if source == "-" else source
            raise DataError(str(error).replace(f"{copy}: ", f"{name}: ", 1)) from None


def check_outputs(
    inputs: Sequence[str | Path | None], *outputs: Path | None, image: Path | None = None
) -> None:
    if image and image.suffix.lower() not in IMAGE_SUFFIXES:
        raise DataError(f"Can't draw {image}: end its name in one of {', '.join(IMAGE_SUFFIXES)}.")
    paths = [path for path in (*outputs, image) if path]
    targets = [Path(os.path.realpath(path)) for path in paths]
    for path, target in zip(paths, targets, strict=True):
        is_device = path.exists() and not path.is_file() and not path.is_dir()
        faults = {
            "give a file's name": path.is_dir() or str(path) == "-",
            f"the folder {target.parent} does not exist": not target.parent.is_dir(),
            "permission denied": not os.access(target.parent, os.W_OK)
            or (path.exists() and not os.access(path, os.W_OK)),
            "it is named for two outputs": targets.count(target) > 1,
            "it would overwrite the input": any(_holds(source, target) for source in inputs if source),
        }
        if not is_device and (found := [fault for fault, is_present in faults.items() if is_present]):
            raise DataError(f"Can't write {path}: {found[0]}.")


def _holds(source: str | Path, target: Path) -> bool:
    with suppress(OSError):
        if source == "-":
            return os.path.samestat(os.fstat(0), target.stat())
        path = Path(source).resolve()
        is_part = target.suffix.lower() in (".csv", ".tsv", ".parquet", ".pq") and path in target.parents
        return target.samefile(path) or is_part
    return False
