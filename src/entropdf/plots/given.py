"""Pictures of a conditional model: quantile curves over the data, and calibration."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from entropdf.arrays import Array
from entropdf.assess.calibration import MOST_LEVELS, Calibration, bins
from entropdf.data.column import Column
from entropdf.data.measurements import Measurements
from entropdf.density.conditional import Conditional
from entropdf.models.stage import draw_rows
from entropdf.plots.style import (
    ACCENT,
    BAND,
    BARS,
    FIT,
    NO_MARKUP,
    POINTS,
    Picture,
    label,
    legend_above,
    new_figure,
    shortened,
)

MOST_PANELS, MOST_POINTS, DRAWS = 9, 3000, 30_000
MARGIN = 0.2  # of a given column's range: how far past the data the curves go
QUANTILES = {0.01: ":", 0.1: "--", 0.5: "-", 0.9: "--", 0.99: ":"}
_NAMES = {":": "1% and 99%", "--": "10% and 90%", "-": "Median"}
MOST_SHARES = 6


def typical_row(model: Conditional) -> Array:
    """Of all columns: a given one's median or its first level, and NaN for a modelled one."""
    row, first = np.full(model.dim, np.nan), model.stages[0]
    for j, part in zip(first.parents, first.covariates.parts, strict=True):
        row[j] = part.knots[part.ranks.searchsorted(0.5)] if len(part.knots) else part.column.seen[0]
    return row


def _panels(count: int) -> tuple[Picture, list[Axes]]:
    across = 2 if count == 4 else min(count, 3)
    down = -(-count // across)
    figure = new_figure(7.5 if count == 1 else 9.5, 4.8 if count == 1 else 0.5 + 2.9 * down)
    return figure, [figure.add_subplot(down, across, k + 1) for k in range(count)]


def _is_logarithmic(column: Column) -> bool:
    return column.kind == "continuous" and not column.periodic and 0 < 50 * column.seen[0] < column.seen[1]


def _places(column: Column, x: Array) -> Array:
    return np.searchsorted(column.atoms, x) + 0 * x if column.kind == "category" else column.wrap(x)


def _name_levels(axes: Axes, column: Column) -> None:
    if column.kind == "category":
        shown = np.arange(len(column.atoms))[:: -(-len(column.atoms) // 20)]
        names = [shortened(column.text(column.atoms[k]), 14) for k in shown]
        axes.set_xticks(shown, names, rotation=90 * (sum(map(len, names)) > 25), **NO_MARKUP)
        axes.set_xlim(-0.6, len(column.atoms) - 0.4)
    elif _is_logarithmic(column):
        axes.set_xscale("log")


def curves_figure(model: Conditional, rows: Measurements | None) -> Picture:
    """With several given columns, a curve is of the rows near each value, or else of a typical row."""
    rng, parents = np.random.default_rng(0), model.stages[0].parents
    pairs = [
        (s.target, j)
        for j in parents
        if np.ptp(model.columns[j].seen) or len(parents) == 1
        for s in model.stages
    ]
    figure, panels = _panels(len(pairs := pairs[:MOST_PANELS] or [(model.stages[0].target, parents[0])]))
    draws = None
    if rows is not None:
        rows = rows.rows(rng.permutation(len(rows))[:MOST_POINTS])
        if len(parents) > 1 and len(x := rows.values[model._usable(rows.values)]):
            draws = draw_rows(model.columns, model.stages, np.resize(x, (DRAWS, model.dim)), rng)[0]
    for axes, (target, j) in zip(panels, pairs, strict=True):
        given, column = model.columns[j], model.columns[target]
        at, curves = (
            _exact(model, target, j) if draws is None else _binned(given, column, draws[:, [j, target]])
        )
        if column.kind == "category":
            _draw_shares(
                axes, given, column, at, curves, None if rows is None else rows.values[:, [j, target]]
            )
        else:
            if rows is not None:
                _draw_rows(axes, given, rows, j, target)
            _draw_quantiles(axes, given, column, at, curves)
        if given.kind != "category" and at.max() > given.seen[1] and not given.periodic:
            for ends in ((at.min(), given.seen[0]), (given.seen[1], at.max())):
                axes.axvspan(*ends, color=BARS, alpha=0.45, lw=0, zorder=0, label="Outside the data")
            axes.set_xlim(at.min(), at.max())
        _name_levels(axes, given)
        label(axes, given.name, f"Share of {column.name}" if column.kind == "category" else column.name, 30)
    legend_above(figure, *panels)
    return figure


def _exact(model: Conditional, target: int, j: int) -> tuple[Array, Array]:
    given, column = model.columns[j], model.columns[target]
    if given.kind == "category":
        at = np.array(given.atoms)
    elif given.periodic:
        at = np.linspace(given.low, given.high, 150)
    else:
        forth, back = (np.log, np.exp) if _is_logarithmic(given) else (np.asarray, np.asarray)
        low, high = forth(given.seen)
        at = back(low + (high - low) * np.linspace(-MARGIN, 1 + MARGIN, 150))
        at = at.clip(max(given.low, 0 if given.seen[0] >= 0 else -np.inf), given.high)
    x = np.tile(typical_row(model), (len(at), 1))
    x[:, j] = at
    laws = model.conditional({name: x[:, model.names.index(name)] for name in model.given}, column.name)
    return at, laws.pdf(np.c_[column.atoms].T) if column.kind == "category" else laws.ppf(
        np.c_[list(QUANTILES)]
    )


def _binned(given: Column, column: Column, pairs: Array) -> tuple[Array, Array]:
    groups = [(at, pairs[rows, 1]) for _, at, rows in bins(given, pairs[:, 0], 10) if not np.isnan(at)]
    if column.kind == "category":
        curves = [(values[:, None] == column.atoms).mean(0) for _, values in groups]
    else:
        curves = [np.quantile(values, list(QUANTILES)) for _, values in groups]
    return np.array([at for at, _ in groups]), np.transpose(curves)


def _draw_quantiles(axes: Axes, given: Column, column: Column, at: Array, curves: Array) -> None:
    at = _places(given, at) if given.kind == "category" else at
    for style, values in zip(QUANTILES.values(), curves, strict=True):
        look: dict[str, Any] = {
            "color": FIT,
            "ls": style,
            "lw": 1.8 if style == "-" else 1.1,
            "label": _NAMES[style],
            "zorder": 3,
        }
        if given.kind == "category" or not np.ptp(at):
            axes.hlines(values, at - 0.35, at + 0.35, **look)
        else:
            axes.plot(at, values, **look)
    if _is_logarithmic(column):
        axes.set_yscale("log")


def _draw_rows(axes: Axes, given: Column, rows: Measurements, j: int, target: int) -> None:
    x, lower, upper = _places(given, rows.values[:, j]), rows.lower[:, target], rows.upper[:, target]
    if given.kind == "category":
        x = x + np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
    size, alpha = (16, 0.75) if len(x) <= 600 else (4, 0.35)
    if (exact := lower == upper).any():
        axes.scatter(x[exact], lower[exact], size, POINTS, alpha=alpha, lw=0, label="Data")
    for near, far, marker, name in (
        (lower, upper, "^", "Run-out: lies above"),
        (upper, lower, "v", "Lies below"),
    ):
        if (some := np.isfinite(near) & np.isinf(far)).any():
            axes.scatter(
                x[some],
                near[some],
                30,
                "none",
                marker=marker,
                edgecolors=ACCENT,
                lw=0.9,
                zorder=4,
                label=name,
            )
    if (some := ~exact & np.isfinite(upper - lower)).any():
        axes.vlines(x[some], lower[some], upper[some], POINTS, alpha=alpha / 2, label="Lies within")


def _draw_shares(
    axes: Axes, given: Column, column: Column, at: Array, curves: Array, pairs: Array | None
) -> None:
    at = _places(given, at) if given.kind == "category" else at
    seen = None if pairs is None else _binned(given, column, pairs[~np.isnan(pairs[:, 1])])
    for turn, k in enumerate(np.argsort(-curves.mean(1), kind="stable")[:MOST_SHARES]):
        look: dict[str, Any] = {"marker": "_", "ms": 16, "ls": ""} if given.kind == "category" else {}
        # A legend drops a label that starts with an underscore, and reads dollar signs as mathematics.
        name = " " + shortened(column.text(column.atoms[k]), 20).replace("$", r"\$")
        axes.plot(at, curves[k], color=f"C{turn}", label=name, **look)
        if seen is not None:
            axes.plot(_places(given, seen[0]), seen[1][k], "o", color=f"C{turn}", ms=3.5)
    axes.set_ylim(-0.02, 1.02)


def calibration_figure(calibration: Calibration) -> Picture:
    """The share of values below three quantiles along each given column, and its range by chance."""
    model = calibration.model
    pairs = [(k, j) for j in model.stages[0].parents for k in range(len(model.modelled))][: MOST_PANELS - 1]
    figure, (first, *panels) = _panels(len(pairs) + 1)
    levels, count = np.linspace(0, 1, 101), max(len(calibration.x), 1)
    error = 1.96 * np.sqrt(levels * (1 - levels) / count)
    first.fill_between(levels, levels - error, levels + error, color=BAND, lw=0, label="95% by chance")
    for shares in calibration.shares.T:
        first.plot(levels, np.sort(shares).searchsorted(levels) / count, color=POINTS, label="Held-out rows")
    label(first, "Quantile, over all rows", "Share of values below")
    for axes, (k, j) in zip(panels, pairs, strict=True):
        given = model.columns[j]
        groups = [
            (at, rows)
            for _, at, rows in bins(given, calibration.x[:, j], MOST_LEVELS // 2)
            if not np.isnan(at)
        ]
        at, sizes = (
            _places(given, np.array([at for at, _ in groups])),
            np.array([rows.sum() for _, rows in groups]),
        )
        for level in (0.1, 0.5, 0.9):
            error = 1.96 * np.sqrt(level * (1 - level) / sizes)
            axes.vlines(at, (level - error).clip(0), (level + error).clip(max=1), BAND, lw=7)
            axes.axhline(level, color=FIT, lw=0.8)
            axes.plot(
                at,
                [np.mean(calibration.shares[rows, k] < level) for _, rows in groups],
                "o",
                color=POINTS,
                ms=4,
            )
        _name_levels(axes, given)
        axes.set_ylim(-0.03, 1.03)
        label(axes, given.name, f"Share of {model.modelled[k]} below 10%, 50%, 90%", 24)
    legend_above(figure, first)
    return figure
