"""Does a density agree with data?"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.assess import design_tests, joint_tests, margin_tests
from entropdf.assess.baselines import likelihood
from entropdf.assess.calibration import Calibration
from entropdf.assess.finding import Finding
from entropdf.assess.held_out import rounding
from entropdf.assess.matching import cell_text, foreign_cells, matched_rows, without_foreign
from entropdf.assess.mmd import kernel_matrix
from entropdf.assess.results import paragraphs, plain, table
from entropdf.assess.uniform import Uniform
from entropdf.data.dependence import Dependence
from entropdf.data.measurements import Measurements
from entropdf.data.totals import Totals
from entropdf.density.conditional import Conditional
from entropdf.density.density import Density
from entropdf.density.points import by_column
from entropdf.errors import DataError
from entropdf.methods.given import residual_dependence

FALSE_ALARMS = 0.05  # of all the tests together
MAX_ROWS = 1_000_000
APART = 2, 4  # how many times as far apart as they depend on each other: rows of a series, and of a group
MAX_JOINT_ROWS = 5000  # in several dimensions, where draws stand in for the margins


@dataclass(frozen=True, repr=False)
class Check:
    passed: bool
    verdict: str
    checks: tuple[Finding, ...]
    threshold: float  # a test fails at this p-value or below
    rows: int
    trained: bool  # whether the density was fitted to these rows
    notes: tuple[str, ...]
    calibration: Calibration | None = None  # of a conditional model

    def __getitem__(self, name: str) -> Finding:
        return {finding.name: finding for finding in self.checks}[name]

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {
            key: value for key, value in plain(replace(self, calibration=None)).items() if value is not None
        }

    def __repr__(self) -> str:
        lines = [
            (f.name, f.status.replace("failed", "FAILED"), f"{f.p_value:.2g}".replace("nan", ""), f.detail)
            for f in self.checks
        ]
        listing = table([("check", "result", "p", "the largest departure"), *lines])
        return "\n".join([*paragraphs([self.verdict]), "", listing, "", *paragraphs(self.notes)]).strip()


def check(
    density: Density | Conditional,
    data: Any,
    *,
    trained: bool | None = None,
    kernel: str = "gaussian",
    sigma: float | None = None,
    **fit_options: Any,
) -> Check:
    """Test `density` against `data`. Data that was drawn from it passes about 95% of the time.

    Args:
        density: A `Density` or a `Conditional`.
        data: As for `fit`. Columns are matched by name, or by position where they have none.
        trained: Whether the density was fitted to these rows. By default that is recognised.
        kernel: Of the MMD test, as for `mmd2`.
        sigma: Its width, in normal scores. By default half the root of the number of columns.
        **fit_options: As for `fit`.

    Examples:
        >>> entropdf.check(entropdf.fit(strength[:300]), strength[300:]).passed
        True
    """
    if not isinstance(density, Density | Conditional):
        raise DataError(f"`check` takes a fitted density and then the data, not a {type(density).__name__}.")
    sigma = np.sqrt(density.dim) / 2 if sigma is None else sigma
    kernel_matrix(np.zeros((1, 1)), np.zeros((1, 1)), sigma, kernel)  # refuse a bad one before any work
    # A stream of its own: the data may have been drawn from the density with the same seed.
    rng = np.random.default_rng(np.random.default_rng(fit_options.get("rng", 0)).integers(2**63))
    rows = matched_rows(density, data, fit_options)
    totals = Totals.of(rows)
    trained = _is_training_data(density, rows, totals) if trained is None else trained
    support, given, rows = _support(density, rows), len(rows), without_foreign(density, rows)
    if not len(rows):
        only = (support.judged(FALSE_ALARMS),)
        return Check(False, _verdict(only, given, False), only, FALSE_ALARMS, given, False, ())
    if isinstance(density, Conditional):
        return _of_conditional(density, rows, support, trained, rng)
    # A method's box ends at its own extreme rows, which are therefore no evidence about it.
    on_box = _on_box(density, rows) & trained
    dependence = Dependence.of(totals.trace, totals.effective_rows)
    sample = _plain_sample(rows.rows(~on_box), dependence.times.max(), rng)
    uniform = Uniform.of(density, sample, rng)
    tests = [test(uniform) for test in (margin_tests.cdf_band, margin_tests.marginals, margin_tests.tails)]
    tests += _joint(uniform, kernel, sigma, rng) + design_tests.failures(density, sample)
    # The other three all but never fail a true density, so they take no share of the false alarms.
    threshold = _threshold(tests)
    order = design_tests.order(density, dependence, totals.effective_rows, trained)
    tests = [support, order, likelihood(density, rows, trained, rng), *tests]
    findings = tuple(test.judged(threshold) for test in tests)
    passed = all(finding.passed for finding in findings)
    notes = _notes(density, rows, len(sample), int(on_box.sum()), trained, passed)
    return Check(passed, _verdict(findings, given, trained), findings, threshold, given, trained, notes)


def _threshold(tests: list[Finding]) -> float:
    return 1 - (1 - FALSE_ALARMS) ** (1 / max(sum(not np.isnan(test.p_value) for test in tests), 1))


def _of_conditional(
    model: Conditional, rows: Measurements, support: Finding, trained: bool, rng: Generator
) -> Check:
    given, usable = len(rows), model._usable(rows.values)
    if not usable.any():
        raise DataError("Every row lacks a given value that the model needs, so none can be checked.")
    totals = Totals.of(rows := rows.rows(usable))
    dependence = residual_dependence(model.columns, model.stages, totals, rng)
    calibration = Calibration.of(model, rows, dependence, trained, rng)
    threshold = _threshold(tests := calibration.findings())
    order = design_tests.order(model, dependence, totals.effective_rows, trained)
    findings = tuple(test.judged(threshold) for test in (support, order, *tests))
    notes = ["A share may be off by a few points, as it is in any fit, before it counts against the model."]
    if trained:
        notes.append("The model was fitted to these rows, so each is judged by a fit to others.")
    if len(calibration.x) < given:
        notes.append(f"The calibration is of {len(calibration.x):,} of the rows.")
    passed, notes = all(finding.passed for finding in findings), notes + _undeclared(model, rows)
    return Check(
        passed,
        _verdict(findings, given, trained),
        findings,
        threshold,
        given,
        trained,
        tuple(notes),
        calibration,
    )


def _is_training_data(density: Density | Conditional, rows: Measurements, totals: Totals) -> bool:
    """By the hash; or by the count, means and extremes, which survive sorting, streaming and `marginal`."""
    report = density.report
    if totals.digest == report.data_hash:
        return True
    if totals.rows != report.rows or np.isnan(rows.values).all(0).any():
        return False
    if density.kinds == ("category",):  # its fit is the shares of its rows
        levels, which = np.unique(rows.values[:, 0], return_inverse=True)
        return np.allclose(
            density.pdf(levels), np.bincount(which, rows.counts) / totals.rows, rtol=1e-9, atol=0
        )
    numeric = [
        abs(mean - summary.mean) <= 1e-9 * column.scale + 1e-13 * abs(mean)
        and np.nanmax(column.wrap(values)) == summary.maximum
        for column, summary, mean, values in zip(
            density.columns, report.columns, totals.means, rows.values.T, strict=True
        )
        if summary.mean is not None
    ]
    return bool(numeric) and all(numeric)


def _on_box(density: Density, rows: Measurements) -> Array:
    """The rows that lie, alone, exactly at an end of the support."""
    smooth = by_column(density.columns, lambda column, x: column.at_atom(x), rows.lower) == 0
    at_ends = (rows.lower == density.support.T[:, None]) & smooth
    on_box = (at_ends & (at_ends.sum(1, keepdims=True) == 1)).any((0, 2))
    return on_box & ~on_box.all()


def _plain_sample(rows: Measurements, time: float, rng: Generator) -> Measurements:
    """Unweighted and independent rows, in random order.

    Keeping each in proportion to its weight gives the weighted law. `time` of them are worth one.
    """
    order = np.argsort(rows.each("groups"), kind="stable")
    stride = min(
        1 + APART[rows.groups is not None] * (time - 1), max(len(rows) / margin_tests.FEWEST_ROWS, 1)
    )
    order = rng.permutation(order[np.arange(0, len(rows), stride).astype(int).clip(max=len(rows) - 1)])
    if rows.weights is not None:
        order = order[rng.random(len(order)) * rows.weights.max() <= rows.weights[order]]
    return rows.rows(order[: MAX_ROWS if len(rows.names) == 1 else MAX_JOINT_ROWS])


def _support(density: Density | Conditional, rows: Measurements) -> Finding:
    low, high = np.transpose(
        [
            (-np.inf, np.inf) if c.periodic or j in rows.given else (c.low, c.high)
            for j, c in enumerate(density.columns)
        ]
    )
    excess = np.maximum(low - rows.upper, rows.lower - high)
    outside = foreign_cells(density.columns, rows)
    if (excess > 0).any():
        outside |= excess > rounding(rows, density.columns)[1] / 2
    if outside.any():
        row, j = np.argwhere(outside)[0]
        column, count = density.columns[j], int(outside.any(1).sum())
        cause = f"is outside {low[j]:.6g} to {high[j]:.6g}" + ", its inferred range" * any(column.inferred)
        if column.kind == "category" or not excess[row, j] > 0:
            cause = f"is impossible, as {column.range_text()}"
        detail = (
            f"The density is 0 at {count:,} of the rows, first at row {rows.row_number(row)}: "
            f"{rows.names[j]} = {cell_text(rows, j, rows.values[row, j])} {cause}."
        )
        return Finding("support", detail, count, 0.0)
    return Finding("support", "Every row lies where the density is positive.", 0, 1.0)


def _joint(uniform: Uniform, kernel: str, sigma: float, rng: Generator) -> list[Finding]:
    several = uniform.density.dim > 1
    names = ("mmd", "dependence", "thin regions") if several else ("mmd",)
    if uniform.density.kinds == ("category",):
        return [Finding("mmd", "The levels of a category have no distances.")]
    if len(uniform.rows) < margin_tests.FEWEST_ROWS:
        return [Finding(name, f"It needs {margin_tests.FEWEST_ROWS} rows.") for name in names]
    findings = [joint_tests.mmd(joint_tests.Pool.of(uniform, joint_tests.MMD_SIZES, rng), kernel, sigma)]
    if several:
        pool = joint_tests.Pool.of(uniform, joint_tests.FEATURE_SIZES, rng)
        findings += [joint_tests.dependence(pool, uniform), joint_tests.thin_regions(pool, uniform)]
    return findings


def _verdict(findings: tuple[Finding, ...], rows: int, trained: bool) -> str:
    data = f"the {rows:,} rows it was fitted to" if trained else f"these {rows:,} rows"
    failed, skipped = ([f for f in findings if f.status == status] for status in ("failed", "skipped"))
    if failed:
        clearest = min(failed, key=lambda finding: finding.p_value)
        names = ", ".join(finding.name for finding in failed)
        return f"Failed: the density disagrees with {data} ({names}). {clearest.detail}"
    unchecked = f" Not checked: {', '.join(f.name for f in skipped)}." if skipped else ""
    return (
        f"Passed: no test tells the density from {data}. That says nothing of tails beyond them.{unchecked}"
    )


def _notes(
    density: Density, rows: Measurements, used: int, on_box: int, trained: bool, passed: bool
) -> tuple[str, ...]:
    fitted, notes = density.report.effective_rows, []
    if trained:
        notes.append(
            "A fit lies closer to its own rows than the truth does. So the likelihood comes from folds, and "
            "the other tests are lenient: a failure is real, and a pass says less than on new rows."
        )
    if on_box:
        notes.append("The density ends where these rows do, which they can't test. New ones may lie outside.")
    if not (trained or passed) and 4 * used > fitted:
        notes.append(
            f"The density was fitted to {fitted:,.0f} rows, and {used:,} new ones can resolve the sampling "
            "error of such a fit. Judge by the size of the departure too."
        )
    if used < len(rows) - on_box:
        how = "" if rows.weights is None else ", chosen in proportion to their weights"
        notes.append(f"Tests other than support and likelihood use {used:,} of the rows{how}.")
    if density.dim > 1 and (rows.lower < rows.upper).any():
        notes.append(
            "Missing and censored cells are drawn from the density itself, and so never count against it."
        )
    return (*notes, *_undeclared(density, rows))


def _undeclared(density: Density | Conditional, rows: Measurements) -> list[str]:
    declared, notes = dict(density.report.settings), []
    if "weights" in declared and rows.weights is None and not rows.tally:
        notes.append("The density was fitted with weights, and none were given here.")
    if "counts" in declared and not rows.tally:
        notes.append("The density was fitted with counts, and none were given here.")
    if {"truncated_below", "truncated_above"} & set(declared) and rows.windows is None:
        notes.append("The density was fitted to truncated rows, and no limits were given here.")
    if any(column.censored for column in density.report.columns) and not rows.censored.any():
        notes.append("The density was fitted to censored values, and none were flagged here.")
    return notes
