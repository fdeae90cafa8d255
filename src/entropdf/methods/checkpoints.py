"""Where a long fit keeps its progress."""

from dataclasses import dataclass

from entropdf import archive
from entropdf.data.observations import Observations
from entropdf.errors import DataError
from entropdf.record import Record


@dataclass(frozen=True, eq=False)
class Progress(Record):
    fingerprint: str  # of the data and the settings


def resumed[Kind: Progress](data: Observations, kind: type[Kind]) -> Kind | None:
    if not (path := data.checkpoint) or not path.exists():
        return None
    saved = archive.read(path, kind, "checkpoint")
    if saved.fingerprint != data.fingerprint:
        raise DataError(f"The checkpoint {path} is of other data or settings. Delete it, or name another.")
    return saved
