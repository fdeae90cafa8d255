"""Read flags, interval ends and truncation limits as the box and the window of each cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array
from entropdf.data.labels import BOOLEANS, Labels
from entropdf.data.measurements import Measurements
from entropdf.errors import DataError

CENSORING = ("interval_end", "right_censored", "left_censored", "observed")
TRUNCATION = ("truncated_below", "truncated_above")

_EVENTS = "fail failed failure failures event dead died death deceased broken broke observed uncensored"
_MEANINGS = {
    word: meaning
    for meaning, words in {
        "exact": f"{_EVENTS} f e exact complete detect detected =",
        "right": "s r susp suspended suspension right rightcensored runout survived survivor alive running "
        "working operating inservice unfailed notfailed withdrawn > +",
        "left": "l left leftcensored nd nondetect notdetected undetected bdl bql lod below < <lod",
        "censored": "c cens censored",
        "true": "1 1.0 t true y yes",
        "false": "0 0.0 false n no",
    }.items()
    for word in words.split()
}
_SURPRISE = 2.5  # standard errors


@dataclass(frozen=True)
class Side:
    """What an option gives for each row."""

    option: str
    name: str  # of its column, if it has one
    values: Array
    labels: Labels  # what the values are the codes of, if they are text
    first_row: int

    def row(self, flags: Array) -> int:
        return self.first_row + int(flags.argmax())

    def text(self, flags: Array) -> str:
        value = self.values[flags.argmax()]
        if np.isnan(value):
            return "blank"
        return repr(self.labels[int(value)]) if self.labels else f"{value:g}"

    @property
    def numbers(self) -> Array:
        if self.labels and self.labels != BOOLEANS:
            codes = [k for k, label in enumerate(self.labels) if not re.fullmatch(r"[-+.\deE]+", str(label))]
            words = np.isin(self.values, codes or 0)
            raise DataError(
                f"{self.option} must be numbers, but is {self.text(words)} in row {self.row(words)}."
            )
        return self.values


def _plain(text: object) -> str:
    return re.sub(r"[\s_-]+|(?<=[a-z])\.", "", str(text).casefold())


def _flags(side: Side, name: str, known: Array, other_side: bool) -> Array:
    """Which rows are censored on the option's side. With `other_side`, another option reads those."""
    own, inverse = "left" if side.option == "left_censored" else "right", side.option == "observed"
    reading = {"exact": 0, "censored": 1, "true": not inverse, "false": inverse, own: 1}
    if other_side:
        reading["right" if own == "left" else "left"] = 0
    words = [_plain(label) for label in side.labels or (0, 1)]
    meanings = [_MEANINGS.get(word, "") for word in words]
    if "true" in meanings:  # beside T, an F is no failure
        meanings = [
            "false" if word == "f" else meaning for word, meaning in zip(words, meanings, strict=True)
        ]
    codes = np.where(np.isin(side.values, range(len(words))), side.values, -1).astype(np.intp)
    flags = np.array([*(reading.get(meaning, -1) for meaning in meanings), -1])[codes]
    if (wrong := (flags < 0) & known).any():
        raise DataError(
            f"{side.option} of {name!r} must be 0 or 1 (false or true), or a word such as "
            f"{'detected or ND' if own == 'left' else 'failed or suspended'}, but is {side.text(wrong)} in "
            f"row {side.row(wrong)}. Give it as true where the value is "
            f"{'exact' if inverse else 'only a limit'}."
        )
    if {"true", "false"} >= set(meanings) and not inverse and _plain(side.name) in _EVENTS.split():
        raise DataError(
            f"Column {side.name!r} seems to be true where the event was seen, and {side.option} must be true "
            f"where it was not. Use observed={side.name!r}, or rename the column."
        )
    return flags == 1


def _blanks_are_open(side: Side, name: str, starts: Array, flagged: bool) -> bool:
    """Whether a blank end means "later" rather than "exact". Raises where the table does not show it."""
    ends = side.numbers
    blank, closed = np.isnan(ends) & np.isfinite(starts), np.isfinite(ends) & np.isfinite(starts)
    if flagged or not blank.any() or not closed.any() or np.isinf(ends).any():
        return False
    if (ends == starts).any() or (np.isfinite(ends) & ~closed).any():  # then it spells "exact" another way
        return True
    # Exact values lie among the intervals, and not on the inspections that bound them.
    middles, values = np.sort(starts[closed] / 2 + ends[closed] / 2), starts[blank]
    lead = np.mean(middles.searchsorted(values)) / len(middles) - 0.5
    alike = abs(lead) < min(_SURPRISE * np.sqrt((1 / len(middles) + 1 / len(values)) / 12), 0.35)
    if alike and np.isin(values, np.r_[starts[closed], ends[closed]]).mean() < 0.5:
        return False
    raise DataError(
        f"interval_end of {name!r} is blank in {blank.sum():,} rows, first in row {side.row(blank)}. That "
        "could mean an exact value, or one that was never reached. Write the value again where it is exact, "
        "or inf where the interval has no end; or flag such rows with right_censored."
    )


def boxes(
    values: Array, names: Sequence[str], sides: list[tuple[int, Side]], beyond: Array | None, first_row: int
) -> tuple[Array, Array]:
    """The lower and upper ends of the cells. `beyond` marks those that were written as limits."""
    if not sides and beyond is None and np.isfinite(values).all():
        return values, values
    known, options = np.isfinite(values), {(j, side.option) for j, side in sides}
    lower, upper = np.where(known, values, -np.inf), np.where(known, values, np.inf)
    infinite = np.isinf(values)
    if beyond is not None:
        lower[beyond[:, : len(names)] < 0], upper[beyond[:, : len(names)] > 0] = -np.inf, np.inf
    for j, side in sides:
        right = bool({(j, "right_censored"), (j, "observed")} & options)
        if side.option == "interval_end":
            ends = side.numbers
            if (wrong := ends < values[:, j]).any():
                raise DataError(
                    f"interval_end of {names[j]!r} must be at least the value itself, but is "
                    f"{side.text(wrong)} in row {side.row(wrong)}. Where an interval has no end, write inf."
                )
            blank = np.inf if _blanks_are_open(side, names[j], values[:, j], right) else upper[:, j]
            upper[:, j] = np.where(np.isnan(ends), blank, ends)
            infinite[:, j] &= values[:, j] > 0
        elif side.option == "left_censored":
            lower[_flags(side, names[j], known[:, j], right), j] = -np.inf
        else:
            upper[_flags(side, names[j], known[:, j], (j, "left_censored") in options), j] = np.inf
    if infinite.any():
        row, j = np.argwhere(infinite)[0]
        raise DataError(
            f"Column {names[j]!r} holds an infinite value, first in row {first_row + row}. "
            "Replace it with NaN if it is missing, or with the instrument's limit, flagged as censored."
        )
    if (twice := known & np.isinf(lower) & np.isinf(upper)).any():
        row, j = np.argwhere(twice)[0]
        raise DataError(
            f"In row {first_row + row}, {names[j]!r} is censored on both sides. Flag one, or leave it blank."
        )
    return lower, upper


def windows_of(data: Measurements, sides: list[tuple[int, Side]]) -> Array | None:
    """`(rows, 2, dim)`. A blank limit is none."""
    if not sides:
        return None
    windows = np.tile([[-np.inf], [np.inf]], (len(data), 1, len(data.names)))
    for j, side in sides:
        end, name, lower, upper = TRUNCATION.index(side.option), data.names[j], *(data.lower, data.upper)
        if data.periodic[j] or data.kinds[j] == "category":
            raise DataError(
                f"Column {name!r} has no order, so it can't be truncated. Leave {side.option} out."
            )
        windows[:, end, j] = limits = np.where(np.isnan(side.numbers), windows[:, end, j], side.numbers)
        sign = 1 - 2 * end
        near, far = (sign * ends[:, j] for ends in (lower, upper)[::sign])
        last = np.where(np.isinf(far) & np.isfinite(near), near, far)  # a run-out can't end before its entry
        wrong = (last < sign * limits) | ((near < far) & (far == sign * limits))
        if (wrong := (wrong | (windows[:, 0, j] >= windows[:, 1, j])) & (data.each("weights") > 0)).any():
            raise DataError(
                f"{wrong.sum():,} values of {name!r} lie outside the window in which they could be seen, "
                f"first {data.values[wrong.argmax(), j]:g} in row {side.row(wrong)}, where {side.option} is "
                f"{side.text(wrong)}. Correct the limit, or leave such rows out. For values that were seen "
                "but not measured, use censoring."
            )
    return windows
