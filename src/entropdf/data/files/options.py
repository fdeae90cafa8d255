"""What a user can say to settle an ambiguous file."""

import shlex
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entropdf.data.cells import parse_number
from entropdf.errors import DataError

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "none": ""}


@dataclass(frozen=True)
class ReadOptions:
    missing: tuple[str | float, ...] | str | float | None = None  # () or "none": suspicious codes are real
    decimal: str | None = None  # "." or ","
    separator: str | None = None  # one character, "tab", "space", or "none" for a single column
    header: int | str | None = None  # the line of the names, counted from 1, or "none"
    encoding: str | None = None
    sheet: str | int | None = None  # a name, or a position counted from 0

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.delimiter is not None and (len(self.delimiter) > 1 or self.delimiter in ('"', "\n", "\r")):
            raise DataError(
                f"A separator is one character, 'tab', 'space' or 'none', not {self.separator!r}."
            )
        if self.header not in (None, "none") and not (str(self.header).isdecimal() and self.header_line):
            raise DataError(f"The header is a line number, counted from 1, or 'none', not {self.header!r}.")

    @property
    def delimiter(self) -> str | None:
        return None if self.separator is None else SEPARATOR_NAMES.get(self.separator, self.separator)

    @property
    def header_line(self) -> int | None:
        """0 where there is no header, None where it is to be found."""
        return None if self.header is None else 0 if self.header == "none" else int(self.header)

    @cached_property
    def missing_words(self) -> frozenset[str]:
        codes = () if self.missing is None else np.array(self.missing, dtype=object).ravel()
        return frozenset(str(code).strip() for code in codes)

    @cached_property
    def missing_codes(self) -> list[float]:
        """Also as they come out of single precision."""
        codes = [parse_number(word, "," if "," in word else ".") for word in self.missing_words]
        exact = [code for code in codes if code is not None and not np.isnan(code)]
        return exact + [float(np.float32(code)) for code in exact if 1e-30 < abs(code) < 3.4028236e38]

    @property
    def trusts_codes(self) -> bool:
        return self.missing is not None and (not self.missing_words or "none" in self.missing_words)


def option(name: str, value: object) -> str:
    """An option as a message names it, for both the command line and Python."""
    return f"--{name} {shlex.quote(str(value))} ({name}={value!r} in Python)"
