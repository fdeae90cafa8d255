"""The HTML report, and its short form for notebooks."""

import base64
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from entropdf.arrays import Array
from entropdf.assess.answers import Answer, life, quantiles, return_levels
from entropdf.assess.check import Check, check
from entropdf.assess.matching import cell_text, matched_rows
from entropdf.assess.uncertainty import Uncertainty
from entropdf.atomic import atomic_path
from entropdf.data.measurements import Measurements
from entropdf.density.conditional import Conditional
from entropdf.density.density import Density
from entropdf.plots.engineering import contour_figure, paper_figure, return_level_figure, straightest_paper
from entropdf.plots.given import calibration_figure, curves_figure, typical_row
from entropdf.plots.line import diagnostic_figure, line_figure, slots_of
from entropdf.plots.observed import Observed
from entropdf.plots.pairs import joint_figure, pair_figure
from entropdf.plots.style import LEVEL, Picture
from entropdf.progress import progress
from entropdf.text import printable

PROBABILITIES = (0.0001, 0.001, 0.01, 0.05, 0.5, 0.95, 0.99, 0.999, 0.9999)
GIVEN_PROBABILITIES = (0.01, 0.1, 0.5, 0.9, 0.99)
MOST_MARGINS, MOST_CONTEXTS = 12, 8
FIRST_ROWS = 5


@dataclass(frozen=True)
class Margin:
    name: str
    picture: str
    quantiles: list[Answer]  # none for a category
    shares: list[tuple[str, float, Answer]]  # of a category: each level's name, the data's share, the fit's
    has_band: bool


def write_report(
    path: str | PathLike[str],
    density: Density | Conditional,
    data: Any = None,
    *,
    checked: Check | None = None,
    command: str = "",
    per: float = 1,
    period: float = 50,
    **fit_options: Any,
) -> None:
    """Write one self-contained HTML page on a fit. Without data it has no verdict.

    Args:
        path: Where to write it.
        density: A `Density` or a `Conditional`.
        data: As for `fit`, or None.
        checked: The result of `check` on this data, to be shown in place of one with the defaults.
        command: How the fit was made, to be quoted on the page.
        per: How many rows there are in a unit of time. With more than 1, two columns get their contours.
        period: The return period of those contours.
        **fit_options: As for `fit`, such as `weights=` or `right_censored=`.

    Examples:
        >>> entropdf.write_report("fit.html", entropdf.fit(strength), strength)
    """
    with atomic_path(path) as scratch:
        rows = None if data is None else matched_rows(density, data, fit_options)
        rng = fit_options.get("rng", 0)
        if rows is not None and checked is None:
            checked = check(density, rows, rng=rng)
        if isinstance(density, Conditional):
            template, content = "conditional.html", _of_conditional(density, rows, checked, rng)
        else:
            template, content = "density.html", _of_density(density, rows, rng, per, period)
        first_rows = [] if rows is None else _first_rows(rows)
        page = _render(
            template,
            density,
            checked=checked,
            first_rows=first_rows,
            level=f"{LEVEL:.0%}",
            command=command,
            **content,
        )
        scratch.write_text(page, encoding="utf-8")


def notebook_card(density: Density | Conditional) -> str:
    if isinstance(density, Conditional):
        return _render("card.html", density, picture=_embedded(curves_figure(density, None)))
    figure = line_figure(density, None) if density.dim == 1 else pair_figure(density, None, most=4)
    return _render("card.html", density, picture=_embedded(figure))


def _of_density(
    density: Density, rows: Measurements | None, rng: Any, per: float, period: float
) -> dict[str, Any]:
    margins = []
    with progress("Writing the report", count := min(density.dim, MOST_MARGINS)) as advance:
        for j in range(count):
            doubt = None if density.report.derived else Uncertainty.of_column(density, j, rng)
            margins.append(_margin(density, j, rows, doubt))
            advance()
    draw = joint_figure if density.dim == 2 else pair_figure
    pairs = _embedded(draw(density, rows)) if density.dim > 1 else ""
    content: dict[str, Any] = {
        "pairs": pairs,
        "margins": margins,
        "probabilities": PROBABILITIES,
        "design": None,
        "contours": "",
    }
    if density.kinds == ("continuous",) * 2 and per > 1:
        content["contours"] = _embedded(contour_figure(density, rows, period, per))
    if (
        doubt
        and density.kinds == ("continuous",)
        and not density.columns[0].periodic
        and not slots_of(density)
    ):
        content["design"] = _design(doubt, rows, per)
    return content


def _design(doubt: Uncertainty[Density], rows: Measurements | None, per: float) -> dict[str, Any]:
    density, bracket = doubt.density, partial(doubt.interval, level=LEVEL)
    column, span = density.columns[0], np.ceil(np.log10(density.report.rows / per))
    periods = [period for period in 10 ** (span + np.arange(-2, 2)) if period * per > 1]
    ages = density.ppf(np.array([0.1, 0.5, 0.9]) * density.cdf(column.seen[1]))
    ages = np.unique(np.round([*ages, column.seen[1]], 1 - int(np.floor(np.log10(column.scale))))).tolist()
    return {
        "paper": _embedded(paper_figure(density, rows, 0, doubt, straightest_paper(density))),
        "basis": doubt.bound(lambda d: d.ppf([0.01, 0.1])),
        "ages": ages,
        "life": life(density, ages, bracket) if column.seen[0] >= 0 else {},
        "levels": _embedded(return_level_figure(density, rows, 0, doubt, per)),
        "periods": list(zip(periods, return_levels(density, periods, per, bracket), strict=True)),
        "unit": "rows" if per == 1 else f"units of {per:g} rows",
    }


def _of_conditional(
    model: Conditional, rows: Measurements | None, checked: Check | None, rng: Any
) -> dict[str, Any]:
    """Its table is of the first modelled column: along the only given one, or at a typical row."""
    first, x = model.stages[0], typical_row(model)[None]
    if len(first.parents) == 1:
        part = first.covariates.parts[0]
        levels = np.r_[part.knots, part.flagged]
        levels = (
            levels[np.unique(np.linspace(0, len(levels) - 1, MOST_CONTEXTS).round().astype(int))]
            if len(levels)
            else x[0, first.parents]
        )
        x = np.where(np.isnan(x), np.nan, levels[:, None])
    column, contexts = model.columns[first.target], {model.names[j]: x[:, j] for j in first.parents}
    headings, is_category = [f"{p:.0%}" for p in GIVEN_PROBABILITIES], column.kind == "category"
    if is_category:
        headings = [column.text(level) for level in column.atoms[:MOST_CONTEXTS]]

    def statistic(other: Conditional) -> Array:
        laws = other.conditional(contexts, column.name)
        return (
            laws.pdf(np.c_[column.atoms[:MOST_CONTEXTS]].T)
            if is_category
            else laws.ppf(np.c_[GIVEN_PROBABILITIES].T)
        ).T

    ends = statistic(model), *Uncertainty.of(model, rng).interval(statistic, LEVEL)
    table = [
        (
            ", ".join(f"{model.names[j]} = {model.columns[j].text(row[j])}" for j in first.parents),
            [Answer(value, low, high, False) for value, low, high in line],
        )
        for row, line in zip(x, np.stack(ends, -1).tolist(), strict=True)
    ]
    return {
        "curves": _embedded(curves_figure(model, rows)),
        "calibration": _embedded(calibration_figure(checked.calibration))
        if checked is not None and checked.calibration
        else "",
        "subject": f"{'Shares' if is_category else 'Quantiles'} of {column.name}",
        "headings": headings,
        "table": table,
    }


def _margin(
    density: Density, j: int, rows: Measurements | None, doubt: Uncertainty[Density] | None
) -> Margin:
    margin = doubt.density if doubt else density.marginal(j)
    name, observed = density.names[j], Observed.of(rows, j, density.columns[j], margin.cdf)
    picture = _embedded(diagnostic_figure(margin, observed, doubt, density.dim > 1))
    bracket = None if doubt is None else lambda statistic: doubt.interval(statistic, LEVEL)
    if margin.kinds != ("category",) or not (slots := slots_of(margin)):
        return Margin(name, picture, quantiles(margin, PROBABILITIES, False, bracket)[name], [], bool(doubt))
    unknown = np.full(len(slots.names), np.nan)
    low, high = bracket(lambda other: slots.masses(other.cdf)) if bracket else (unknown, unknown)
    answers = [Answer(*ends, False) for ends in zip(slots.masses(margin.cdf), low, high, strict=True)]
    seen = unknown if observed is None else slots.masses(observed.cdf)
    return Margin(name, picture, [], list(zip(slots.names, seen, answers, strict=True)), bool(doubt))


def _first_rows(rows: Measurements) -> list[list[str]]:
    def cell(j: int, low: float, high: float) -> str:
        if np.isinf(low):
            return "missing" if np.isinf(high) else f"< {high:.8g}"
        if low == high:
            return cell_text(rows, j, low)
        return f"> {low:.8g}" if np.isinf(high) else f"{low:g} to {high:g}"

    return [
        list(map(cell, range(len(rows.names)), *ends, strict=True))
        for ends in zip(rows.lower[:FIRST_ROWS], rows.upper[:FIRST_ROWS], strict=True)
    ]


def _embedded(figure: Picture) -> str:
    return "data:image/png;base64," + base64.b64encode(figure._repr_png_()).decode()


def _render(template: str, density: Density | Conditional, **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("entropdf.plots"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["show"] = format
    return printable(
        environment.get_template(template).render(density=density, report=density.report, **content)
    )
