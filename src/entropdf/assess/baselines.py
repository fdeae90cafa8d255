"""A density's held-out likelihood, beside that of simple baselines."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from entropdf.arrays import Generator
from entropdf.assess.finding import Finding, worst
from entropdf.assess.held_out import HeldOut
from entropdf.assess.refits import within
from entropdf.data.measurements import Measurements
from entropdf.density.density import Density
from entropdf.density.report import Report
from entropdf.errors import DataError
from entropdf.methods import resolve

FOLDS = 5
TOLERANCE = 0.01  # nats a row: a baseline that happens to be the true family may lead by a hair


def likelihood(density: Density, rows: Measurements, trained: bool, rng: Generator) -> Finding:
    """It fails where a baseline predicts clearly better.

    Training rows are scored less the optimism that the fit's own folds showed, or else by refits.
    """
    if trained and density.report.derived:
        return Finding("likelihood", "A derived density can't be refitted without some of its training rows.")
    try:
        held = HeldOut.of(within(density.columns, rows), density.columns, FOLDS, rng)
        optimism = density.report.optimism if trained else 0.0
        if optimism is None:
            scores = held.refit_scores([_fit_options(density.report)])[0]
        else:
            scores = held.scores(density) - optimism
    except DataError as error:
        scores = str(error)
    if isinstance(scores, str):
        return Finding("likelihood", scores)
    possible = np.isfinite(scores)  # the others fail the test of the support
    if possible.sum() < 2:
        return Finding("likelihood", "The density is 0 at these rows.")
    mean, _ = held.mean_and_error(scores := scores[possible], possible)
    detail, findings = f"{'Cross-validated' if trained else 'Held out'}, {mean:.3f} nats a row", []
    for name, baseline in held.baseline_scores().items():
        lead, spread = held.mean_and_error(scores - baseline[possible], possible)
        detail += f"; {lead:+.3f} ± {spread:.3f} against a {name}"
        findings.append(
            Finding("likelihood", "", mean, stats.norm.cdf((lead + TOLERANCE) / (spread + 1e-12)))
        )
    if not findings:
        return Finding("likelihood", f"{detail}. The baselines need more rows, and a fair sample.", mean)
    return replace(worst(findings), detail=f"{detail}.")


def _fit_options(report: Report) -> dict[str, Any]:
    """The method and effort that a report records."""
    settings = dict(report.settings)
    method: Any = resolve(report.method)
    try:
        call: Any = ast.parse(settings["method"], mode="eval").body
        method = replace(method, **{word.arg: ast.literal_eval(word.value) for word in call.keywords})
    except SyntaxError, ValueError:
        raise DataError(f"{settings['method']} can't be rebuilt from the report, to refit it.") from None
    return {"method": method, "effort": ast.literal_eval(settings["effort"])}
