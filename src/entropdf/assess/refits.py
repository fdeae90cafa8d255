"""Fit other rows of the same columns. A part of the data must not infer other kinds, levels or bounds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from entropdf.data.column import Column
from entropdf.data.condense import condense
from entropdf.data.measurements import Measurements
from entropdf.data.prepare import prepare
from entropdf.data.totals import Totals
from entropdf.density.density import Density
from entropdf.errors import DataError
from entropdf.fitting import fit
from entropdf.methods import resolve


def refuse_given(function: str, fit_options: dict[str, Any]) -> None:
    if fit_options.get("given") is not None:
        raise DataError(f"`{function}` takes no given columns. Use `check` and `uncertainty` on such a fit.")


def infers_kinds(method: Any) -> bool:
    return "counts" in resolve(method).honours


def described(rows: Measurements) -> tuple[Column, ...]:
    """The columns as the default method would find them."""
    return prepare(condense(rows) if len(rows.names) == 1 else rows, Totals.of(rows)).columns


def within(columns: Sequence[Column], rows: Measurements) -> Measurements:
    """The rows, declared to have the columns' bounds and periods."""
    limits = [(-np.inf, np.inf) if c.kind == "category" else (c.low, c.high) for c in columns]
    periodic = np.array([column.periodic for column in columns])
    return replace(rows, limits=np.array(limits, float), periodic=periodic, bounded=np.ones_like(periodic))


def refit(columns: Sequence[Column], rows: Measurements, **options: Any) -> Density:
    """`rows` hold the columns' own values and codes. A method that infers nothing is told nothing."""
    if not infers_kinds(options.get("method", "auto")):
        return fit(rows, **options)
    rows, labels = within(columns, rows), [column.labels for column in columns]
    for j, column in enumerate(columns):
        if column.kind == "category" and not column.labels:  # as labels, levels outlast their rows
            labels[j], known = tuple(map(str, column.atoms)), np.isfinite(rows.lower[:, j])
            lower, upper = rows.lower.copy(), rows.upper.copy()
            lower[known, j] = upper[known, j] = np.searchsorted(column.atoms, lower[known, j])
            rows = replace(rows, lower=lower, upper=lower if rows.upper is rows.lower else upper)
    kinds = tuple(column.kind for column in columns)
    density = fit(replace(rows, kinds=kinds, labels=tuple(labels)), **options)
    kept = (
        old if old.kind == "category" else replace(new, inferred=old.inferred)
        for old, new in zip(columns, density.columns, strict=True)
    )
    return replace(density, columns=tuple(kept))
