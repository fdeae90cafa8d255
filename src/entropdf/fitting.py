"""`fit`: from whatever the user has to a `Density`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np

from entropdf.data.column import Column
from entropdf.data.condense import condense
from entropdf.data.declared import Declared
from entropdf.data.dependence import Dependence
from entropdf.data.labels import BOOLEANS
from entropdf.data.measurements import Measurements
from entropdf.data.notes import data_notes
from entropdf.data.observations import Observations
from entropdf.data.parts import Bucket
from entropdf.data.prepare import on_standardised, prepare
from entropdf.data.source import open_source
from entropdf.data.storms import storms_of
from entropdf.data.table import ColumnKey
from entropdf.data.totals import Totals
from entropdf.density.density import Density
from entropdf.density.evidence import Evidence
from entropdf.density.heaps import with_heaps
from entropdf.density.report import ColumnSummary, Report
from entropdf.errors import DataError
from entropdf.methods import resolve
from entropdf.methods.base import Effort, Fit, Method
from entropdf.models.curve import Curve
from entropdf.version import __version__
lazy from entropdf.density.conditional import Conditional
lazy from entropdf.methods.given import fit_given


def fit(
    data: Any,
    method: str | Method = "auto",
    *,
    weights: Any = None,
    counts: Any = None,
    groups: Any = None,
    kinds: Any = None,
    given: Any = None,
    bounds: Any = None,
    periodic: Any = None,
    effort: Effort = "normal",
    rng: Any = 0,
    columns: ColumnKey | Sequence[ColumnKey] | None = None,
    right_censored: Any = None,
    left_censored: Any = None,
    interval_end: Any = None,
    observed: Any = None,
    truncated_below: Any = None,
    truncated_above: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    **read_options: Any,
) -> Any:
    """Estimate the probability density of `data`: a `Density` or, with `given`, a `Conditional`.

    Options that concern a column are given directly in one dimension, and as `{column: option}` in
    several. Input that can't be used raises `DataError`.

    Args:
        data: `(n,)` or `(n, d)` numbers, a frame or series, `scipy.stats.CensoredData`, the path of a
            file or of a folder of files, or a Dask frame or array. NaN marks a missing cell.
        method: A method's name, or an object such as `NeuralMaxEnt(hidden=(8, 4))`.
        weights: One for each row, or a column's name. Only their ratios matter. On rows that form a
            table, such as a histogram's bins, they are read as its tallies or shares.
        counts: The same: how many independent observations each row stands for.
        groups: The same: rows with one label, such as a batch or a chain, are not independent.
        kinds: "continuous", "count" or "category". Inferred where it is left out.
        given: Columns that are context, and are not modelled. They don't count as further dimensions.
        bounds: `(low, high)`, with None for an open end. The density is 0 outside. Where they are left
            out, values that keep one sign are bounded at 0, and shares at 1 or 100.
        periodic: The ends of one period, such as `(0, 360)`.
        effort: "fast", "normal" or "thorough".
        rng: What `numpy.random.default_rng` takes. The same seed gives the same density.
        columns: The columns to fit. By default all, or a file's measurement columns.
        right_censored: Flags, or the name of a flag column: true where the value is only a lower limit.
        left_censored: The same, where the value is only an upper limit.
        interval_end: Values, or a column's name: the true value lies between the data's and this one.
        observed: The opposite of `right_censored`: true where the event was seen.
        truncated_below: A number, one for each row, or a column's name: a row could be seen only above this.
        truncated_above: The same, only below it.
        checkpoint: A file in which a long fit of several columns keeps its progress, to resume from it.
        **read_options: For files: `missing`, `decimal`, `separator`, `header`, `encoding` and `sheet`.

    Examples:
        >>> density = entropdf.fit(strength, bounds=(0, None))
        >>> print(f"{density.ppf(0.5):.0f}")
        489
    """
    chosen = resolve(method)
    if effort not in get_args(Effort):
        raise DataError(f"There is no effort {effort!r}. Choose one of: {', '.join(get_args(Effort))}.")
    declared = Declared(
        weights=weights,
        bounds=bounds,
        periodic=periodic,
        right_censored=right_censored,
        left_censored=left_censored,
        interval_end=interval_end,
        kinds=kinds,
        observed=observed,
        counts=counts,
        groups=groups,
        truncated_below=truncated_below,
        truncated_above=truncated_above,
        given=given,
    )
    source = open_source(data, columns, declared, read_options)
    reading = source.read()
    totals, settings = reading.totals, _settings(chosen, effort, rng, declared, read_options)
    observations = _observe(reading.held, totals, chosen)
    observations = replace(
        observations,
        rest=tuple(partial(_run_standardised, bucket, observations.columns) for bucket in reading.rest),
        rest_rows=max(totals.lines - len(reading.held), 0) if reading.rest else 0,
        checkpoint=None if checkpoint is None else Path(checkpoint),
        fingerprint=f"{totals.digest} {settings} {__version__}",
    )
    whole, generator = reading.held if len(reading.held) == totals.rows else None, np.random.default_rng(rng)
    rows = observations.size if observations.copies else totals.effective_rows

    def report(data: Observations, dependence: Dependence, summary: str, parameters: float) -> Report:
        notes = (*source.notes(), *data_notes(data, totals, whole, dependence))
        worth = max(min(rows, totals.effective_rows / dependence.time), 1.0)
        columns, context = _summaries(data, totals), tuple(data.columns[j].name for j in data.given)
        return Report(
            chosen.name,
            summary,
            totals.rows,
            worth,
            int(parameters),
            0.0,
            columns,
            notes,
            settings,
            totals.digest,
            __version__,
            given=context,
        )

    if observations.given:
        fits, dependence = fit_given(observations, totals, effort, generator)
        summary = "; ".join(one.describe(observations.columns[one.target].name) for one in fits)
        described = report(observations, dependence, summary, sum(one.parameters for one in fits))
        doubt = max(dependence.time / dependence.fit_time, 1.0), dependence.freedom
        return Conditional(observations.columns, tuple(one.stage for one in fits), described, doubt)
    dependence = Dependence.of(totals.trace, totals.effective_rows).beyond_copies(
        observations, totals.effective_rows
    )
    observations = replace(dependence.applied(observations, totals.effective_rows), gains=dependence.gains)
    result = chosen.fit(observations, effort, generator)
    observations = replace(observations, columns=with_heaps(observations.columns, reading.held, result.law))
    described, fitted = (
        report(observations, dependence, result.summary, result.parameters),
        observations.columns,
    )
    if dependence.is_series or observations.copies or reading.held.groups is not None:
        series = reading.held if len(reading.held) >= totals.lines else totals.trace.close
        fitted = tuple(replace(column, storms=storms_of(series, j)) for j, column in enumerate(fitted))
    notes = [*described.notes, *result.notes]
    if reading.rest and "streaming" not in chosen.honours:
        notes.append(
            f"This method was fitted to a random sample of {len(reading.held):,} rows; 'auto' uses all."
        )
    described = replace(
        described,
        notes=tuple(notes),
        parameter_table=result.estimates,
        optimism=result.optimism,
        normaliser_error=float(result.normaliser_error),
    )
    if result.box is not None:
        fitted = tuple(column.within(side) for column, side in zip(fitted, result.box, strict=True))
    return Density(
        fitted, result.law, described, result.formula, _evidence(observations, totals, dependence, result)
    )


def _evidence(
    data: Observations, totals: Totals, dependence: Dependence, result: Fit
) -> tuple[Evidence, ...]:
    found = []
    for j in range(data.dim):
        law = result.law if isinstance(result.law, Curve) else None
        curve, parameters, own = result.own.get(j) or (law, result.parameters / data.dim, data.column(j))
        rows = totals.effective_rows * own.size / data.size / dependence.gains[j]
        rows = own.size if data.copies and dependence.time == 1 else rows
        if data.rest and data.dim > 1:  # the columns' own curves saw the sample alone
            rows = min(rows, own.size * data.times[0] / dependence.gains[j])
        found.append(
            replace(Evidence.of(own, curve, parameters, dependence, j, rows), posterior=result.posterior)
        )
    return tuple(found)


def _run_standardised(
    bucket: Bucket, columns: tuple[Column, ...], function: Callable[[Observations], Any]
) -> Any:
    return bucket(partial(on_standardised, columns, function))


def _observe(data: Measurements, totals: Totals, method: Method) -> Observations:
    needs = {
        "weights": totals.effective_rows < totals.rows - 1e-3,
        "bounds": np.isfinite(data.limits[~data.periodic]).any(),
        "periodic columns": data.periodic.any(),
        "counts": "count" in data.kinds,
        "categories": "category" in data.kinds,
        "censoring": totals.cells[1:].any(),
        "truncation": data.windows is not None,
        "given columns": bool(data.given),
        "missing cells": totals.cells[0].any(),
    }
    if unmet := [need for need, present in needs.items() if present and need not in method.honours]:
        raise DataError(f"Method {method.name!r} can't honour {' or '.join(unmet)}. Use method 'auto'.")
    return prepare(
        condense(data) if len(data.names) == 1 else data,
        totals,
        "counts" in method.honours,
        "rounding" in method.honours,
    )


def _settings(
    method: Method, effort: Effort, rng: Any, declared: Declared, read_options: dict[str, Any]
) -> tuple[tuple[str, str], ...]:
    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {shown(item)}" for key, item in value.items()) + "}"
        short = isinstance(value, tuple | list) and len(value) <= 20
        return repr(value) if short or np.isscalar(value) else f"<{type(value).__name__}>"

    given = {**vars(declared), **read_options}
    return (
        ("method", repr(method)),
        ("effort", repr(effort)),
        ("rng", "None" if rng is None else shown(rng)),
        *((name, shown(value)) for name, value in given.items() if value is not None),
    )


def _summaries(data: Observations, totals: Totals) -> tuple[ColumnSummary, ...]:
    return tuple(
        ColumnSummary(
            column.name,
            None if column.labels and column.labels != BOOLEANS else float(totals.means[j]),
            *column.seen,
            missing=int(totals.cells[0, j]),
            censored=int(totals.cells[1:, j].sum()),
            step=column.step,
            point_masses=column.atoms if column.kind == "continuous" else (),
            kind=column.kind,
            levels=column.labels or column.atoms if column.kind == "category" else (),
        )
        for j, column in enumerate(data.columns)
    )
