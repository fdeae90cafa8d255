"""Say, in sentences, what was inferred about the data and what was left out."""

import numpy as np

from entropdf.data.column import Column
from entropdf.data.dependence import Dependence
from entropdf.data.measurements import Measurements
from entropdf.data.observations import Observations
from entropdf.data.totals import Totals
from entropdf.text import listed

FEW_ROWS = 50
FEW_ATOMS = 3
_CELL_KINDS = ("missing", "left-censored", "right-censored", "known only as intervals")


def data_notes(
    data: Observations, totals: Totals, source: Measurements | None, dependence: Dependence
) -> list[str]:
    """`source`, where all rows are at hand, lets outliers be named by row."""
    notes = []
    if totals.empty_rows:
        what = "every value" + " to be modelled" * bool(data.given)
        notes.append(f"{totals.empty_rows:,} rows were left out: {what} in them is missing.")
    if totals.weightless_rows:
        notes.append(f"{totals.weightless_rows:,} rows were left out: their weight is 0.")
    if totals.effective_rows < totals.rows - 0.5:
        notes.append(f"The rows are weighted, and count as {totals.effective_rows:,.0f} equal ones.")
    if totals.trace.close.tally == "weights":
        notes.append(
            f"The rows form a table, so their weights are read as its tallies: {totals.rows:,} observations. "
            "If there were more or fewer, give `counts`."
        )
    if dependence.drift:
        notes.append(
            f"Drift: {dependence.drift}. If the rows are in the order of time, no one density holds for all "
            "of them: leave out those that do not belong."
        )
    if dependence.note:
        notes.append(dependence.note)
    if data.copies and dependence.time == 1:
        notes.append(
            f"Many rows are exact copies of others. They add weight, but count as {data.size:,.0f} rows."
        )
    if totals.effective_rows < max(FEW_ROWS, 10 * data.dim):
        notes.append(
            f"With only {totals.effective_rows:.0f} rows little is known: the shape is kept simple and wide, "
            "and the tails are a guess. See `uncertainty` before relying on a quantile."
        )
    for j, column in enumerate(data.columns):
        said = [
            *_kind(column),
            *_bounds(column),
            *_ties(data, j),
            *_partial(data, totals, j),
            *_outliers(data, source, j),
        ]
        said = _given(totals, j) if j in data.given else said
        notes += [f"{column.name}: {sentence}" for sentence in said]
    return notes


def _given(totals: Totals, j: int) -> list[str]:
    missing, censored = totals.cells[0, j], totals.cells[1:, j].sum()
    facts = {
        "constant, so nothing shows its effect.": totals.extremes[0, j] == totals.extremes[1, j],
        f"{missing:,.0f} values are missing; being missing is a context of its own.": missing,
        f"{censored:,.0f} values are censored, and are taken at their limits.": censored,
    }
    return [fact for fact, holds in facts.items() if holds]


def _kind(column: Column) -> list[str]:
    if column.kind == "category":
        return [f"a category, so pdf is a probability; {column.range_text()}."]
    if column.kind == "count":
        return ["a count; pdf is a probability. For a rounded measurement, declare the kind 'continuous'."]
    return []


def _bounds(column: Column) -> list[str]:
    if column.periodic:
        return [f"declared periodic, from {column.low:g} to {column.high:g}."]
    if any(column.inferred):
        sides = zip(("below", "above"), (column.low, column.high), column.inferred, strict=True)
        where = " or ".join(f"{word} {end:g}" for word, end, inferred in sides if inferred)
        return [f"taken never to lie {where}, as no value does. If it can, declare its bounds as open."]
    if column.kind == "continuous" and np.isfinite([column.low, column.high]).any():
        return [f"declared to lie between {column.low:g} and {column.high:g}."]
    return []


def _ties(data: Observations, j: int) -> list[str]:
    column, said = data.columns[j], []
    if column.name in data.inspected:
        said.append("the failures share a few times, read as inspections: each lies since the one before.")
    elif (widest := 2 * data.blur[:, j].max() * column.scale) > 0:
        steps = f"a step of {column.step:.6g}"
        if widest > 1.5 * column.step:
            steps = f"steps of up to {widest:.3g}"
        said.append(f"rounded to {steps}; the law beneath the rounding is fitted.")
    if column.kind != "continuous" or not column.atoms:
        return said
    known = np.isfinite(data.lower[:, j]) | np.isfinite(data.upper[:, j])
    values = np.where(data.exact[:, j], column.to_user(data.lower[:, j]), np.nan)
    shares = (
        np.array([data.weights[values == atom].sum() for atom in column.atoms]) / data.weights[known].sum()
    )
    if len(shares) > FEW_ATOMS:
        largest = listed([f"{column.atoms[k]:g} ({shares[k]:.1%})" for k in np.argsort(-shares)], 5)
        held = [f"{len(shares)} point masses hold {shares.sum():.1%} of the values: {largest}"]
    else:
        held = [
            f"a point mass at {atom:g} holds {share:.1%} of the values"
            for atom, share in zip(column.atoms, shares, strict=True)
        ]
    return said + [f"{text}; pdf there is a probability." for text in held]


def _partial(data: Observations, totals: Totals, j: int) -> list[str]:
    column = data.columns[j]
    said = [
        f"{count:,.0f} values are {kind}; their rows are used."
        for count, kind in zip(totals.cells[:, j], _CELL_KINDS, strict=True)
        if count
    ]
    lower, upper = data.lower[:, j], data.upper[:, j]
    windows = np.array([[-np.inf, np.inf]]) if data.windows is None else data.windows[..., j]
    if np.isfinite(windows).any():
        said.append("truncated; the density is that of all values, seen or not.")
    for sign, word, near, far in ((1, "past", lower, upper), (-1, "below", -upper, -lower)):
        limits, last = near[np.isinf(far) & np.isfinite(near)], (sign * windows[:, int(sign > 0)]).max()
        if len(limits) and limits.max() >= far[np.isfinite(far)].max(initial=-np.inf):
            last = limits.max()
        if last < sign * column.support[sign > 0]:
            edge = column.to_user(np.array([sign * last]))[0]
            said.append(f"nothing was observed {word} {edge:g}, so the shape {word} it is extrapolated.")
    return said


def _outliers(data: Observations, source: Measurements | None, j: int) -> list[str]:
    column, (low, high) = data.columns[j], data.fences[j]
    if np.isinf([low, high]).all():
        return []
    values = column.to_user(data.lower[:, j]) if source is None else source.values[:, j]
    z = column.middle(values)
    rows = np.flatnonzero(((z < low) | (z > high)) & np.isfinite(z))
    named = ", ".join(
        f"{values[row]:g}" + ("" if source is None else f" (row {source.row_number(row)})")
        for row in rows[:20]
    )
    counting = "" if source is None else " Rows count from 0."
    return [f"outliers far from the other values: {named}. They are kept; check them.{counting}"]
