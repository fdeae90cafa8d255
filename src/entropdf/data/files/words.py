"""Turn a column of text cells into the codes of a category."""

import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from entropdf.arrays import Array
from entropdf.data.cells import FLAGS, MISSING, NO_LABEL, Kind, column_kind, is_dressed, kind_of
from entropdf.data.files.options import ReadOptions, option
from entropdf.data.labels import BOOLEANS, Labels, are_numbers, check_level_count
from entropdf.errors import DataError


class LabelReader:
    """Reads one column, in every pass and every file of a folder. A new label gets the next code."""

    def __init__(
        self,
        name: str,
        options: ReadOptions,
        order: Labels = (),
        is_fitted: bool = False,
        is_side: bool = False,
    ) -> None:
        """`order` is that of a file's dictionary or, with `is_fitted`, a density's, whose codes are kept."""
        self.name, self._options, self._order = name, options, order
        self._is_side = is_side
        self.fitted = order if is_fitted else ()
        self.found = list(order) if is_fitted or order == BOOLEANS else []  # in the order of their codes
        self._codes: dict[str, float] = {"": np.nan}
        self._blanked: set[str] = set()
        # A text file loses the space around a label, and `sample` puts an apostrophe before a formula.
        for spelling in (str.strip, "'{}".format, str):
            self._codes |= {spelling(str(label)): code for code, label in enumerate(self.found)}

    @property
    def labels(self) -> Labels:
        """Those found so far, in the order that a frame's would have."""
        ranks = {label: rank for rank, label in enumerate(self._order)}
        return tuple(sorted(self.found, key=lambda label: (ranks.get(label, len(ranks)), label)))  # type: ignore[return-value]

    def read(self, cells: list[str], positions: Array, place: Callable[[int], str], has_nulls: bool) -> Array:
        """From the distinct cells, and each row's position among them."""
        for position, cell in enumerate(cells):
            if cell not in self._codes:
                if (code := self._code(cell, has_nulls)) is None:
                    raise DataError(
                        f"{place((positions == position).argmax())}, column {self.name!r}: {cell[:60]!r} is "
                        "neither true nor false. Correct it or, if it means 'missing', pass "
                        f"{option('missing', cell)}."
                    )
                self._codes[cell] = code
        return np.fromiter(map(self._codes.__getitem__, cells), float, len(cells))[positions]

    def _code(self, cell: str, has_nulls: bool) -> float | None:
        if (cell in self._options.missing_words and cell != "none") or cell.isspace():
            return np.nan
        if self._order == BOOLEANS:
            return np.nan if cell in MISSING else as_flag(cell)
        if not has_nulls and (plain := unicodedata.normalize("NFC", cell.replace("\xa0", " "))) != cell:
            return float(self.read([plain], np.zeros(1, int), str, has_nulls)[0])  # the two look the same
        if cell in NO_LABEL and not (has_nulls or self._options.trusts_codes):
            self._blanked.add(cell)
            return np.nan
        if not self._is_side:
            check_level_count(self.name, len(self.found) + 1 - len(self.fitted))
        self.found.append(str(cell))
        return len(self.found) - 1

    def notes(self) -> list[str]:
        first: dict[str, object] = {}
        alike = [(first.setdefault(folded(str(label)).rstrip("."), label), label) for label in self.found]
        return [
            f"Took {word!r} in {self.name!r} as missing. If it is a label, pass {option('missing', 'none')}."
            for word in sorted(self._blanked)
        ] + [f"Took {a!r} and {b!r} in {self.name!r} as different labels." for a, b in alike if a != b][:3]


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def as_flag(cell: str) -> float | None:
    return float(cell) if cell in ("0", "1") else FLAGS.get(cell.casefold())


def are_labels(cells: Sequence[str], options: ReadOptions, is_declared: bool) -> bool:
    """Numbers with typos or units are not, so that the faulty cell is reported; unless they are declared."""
    if is_declared:
        kinds = {kind_of(cell, options.missing_words) for cell in set(cells)}
        return bool(cells) and (kinds - {Kind.MISSING} != {Kind.NUMBER} or any(map(is_dressed, cells)))
    filled = [cell for cell in cells if cell not in MISSING]
    kind = column_kind(filled[:: 1 + len(filled) // 100], options.missing_words)
    return kind is Kind.TEXT and not are_numbers(set(filled))
