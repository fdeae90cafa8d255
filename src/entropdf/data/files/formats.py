"""Open a file by what it holds, whatever its extension."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from entropdf.data.files.cell_file import CellFile
from entropdf.data.files.options import ReadOptions
from entropdf.errors import DataError
lazy from entropdf.data.files.npy import NpyFile
lazy from entropdf.data.files.parquet import ParquetFile
lazy from entropdf.data.files.text import TextFile
lazy from entropdf.data.files.workbook import open_sheet

_CODECS = {rb"\x1f\x8b": "gzip", rb"BZh\d1AY": "bz2", rb"\x28\xb5\x2f\xfd": "zstd"}
_NOT_READ = {
    rb'(\xef\xbb\xbf)?\s*((\[\s*)?\{\s*"|\[\s*(\[|[-+.\deE]+\s*,))': "JSON",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "XML or HTML",
    rb"\x89HDF|CDF[\x01\x02\x05]": "HDF5 or NetCDF",
    rb"ARROW1\0": "Feather",
    rb"\xfd7zXZ|7z\xbc\xaf|(?s:.{257})ustar": "an archive",
}


def open_file(path: Path, options: ReadOptions, wanted: Sequence[str] = ()) -> CellFile:
    """Each format is imported when it is met: most runs need one, and start-up time counts."""
    with path.open("rb") as stream:
        magic = stream.read(8)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_sheet(path, options, wanted)
    if magic.startswith(b"PAR1\x15" if path.suffix not in (".parquet", ".pq") else b"PAR1"):
        return ParquetFile(path, options)
    if magic.startswith(b"\x93NUMPY"):
        return NpyFile(path, options)
    codec = _matched(_CODECS, magic)

    def open_bytes() -> BinaryIO:
        return pa.input_stream(path.open("rb"), codec) if codec else path.open("rb")

    with open_bytes() as unpacked:
        if other := _matched(_NOT_READ, unpacked.read(300)):
            raise DataError(f"The file is {other}, which is not read. Save the table as CSV or Parquet.")
    return TextFile(open_bytes, options)


def _matched(patterns: dict[bytes, str], start: bytes) -> str | None:
    return next((name for pattern, name in patterns.items() if re.match(pattern, start)), None)
