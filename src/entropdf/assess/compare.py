"""Every method on the same data, cross-validated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from entropdf.assess.held_out import HeldOut
from entropdf.assess.refits import described, infers_kinds, refuse_given
from entropdf.assess.results import paragraphs, plain, table
from entropdf.data.source import read_measurements
from entropdf.errors import DataError
from entropdf.methods import METHODS, resolve
from entropdf.methods.base import Method
from entropdf.models.textbook import FAMILIES

USUAL_FAMILIES = "weibull", "lognormal", "gamma", "normal", "gumbel", "gev"


@dataclass(frozen=True)
class Score:
    method: str
    log_likelihood: float  # held out, in nats a row
    error: float
    difference: float  # from the best method, row by row
    difference_error: float
    impossible_rows: int  # held-out rows at which its density was 0
    baseline: bool


@dataclass(frozen=True, repr=False)
class Comparison:
    scores: tuple[Score, ...]  # the highest first
    best: str  # the highest score among the methods that ruled out the fewest rows
    skipped: tuple[tuple[str, str], ...]  # methods that don't apply, each with the reason
    rows: int  # on which the scores were taken
    notes: tuple[str, ...]
    enough: tuple[str, ...] = ()  # the named families that these rows can't tell from the best method

    def __getitem__(self, method: str) -> Score:
        return {score.method: score for score in self.scores}[method]

    def to_dict(self) -> dict[str, Any]:
        return {**plain(self), "skipped": dict(self.skipped)}

    def __repr__(self) -> str:
        lines = [
            (
                score.method + " (baseline)" * score.baseline,
                f"{score.log_likelihood:.3f} ± {score.error:.3f}",
                ""
                if score.method == self.best
                else f"{score.difference:+.3f} ± {score.difference_error:.3f}",
                str(score.impossible_rows or ""),
            )
            for score in self.scores
        ]
        heading = f"Held-out log-likelihood on {self.rows:,} rows, in nats a row, ± one standard error."
        columns = ("method", "higher is better", f"less {self.best}", "rows at density 0")
        enough = f"Enough for these rows, within two standard errors of the best: {', '.join(self.enough)}."
        verdicts = [
            f"{enough} That says nothing of tails past the data."
            if self.enough
            else "No named family is enough."
        ]
        verdicts *= any(score.method in FAMILIES and not score.baseline for score in self.scores)
        skipped = [f"Not fitted, {method}: {reason}" for method, reason in self.skipped]
        return "\n".join(
            [heading, "", table([columns, *lines]), "", *paragraphs([*verdicts, *self.notes, *skipped])]
        ).strip()


def compare(
    data: Any, methods: Sequence[str | Method] | None = None, *, folds: int = 5, **fit_options: Any
) -> Comparison:
    """Cross-validate methods on `data`, beside a normal law and SciPy's KDE.

    Args:
        data: As for `fit`.
        methods: Names or objects. By default every method and, for one column, six named families.
        folds: How many parts the rows are split into.
        **fit_options: As for `fit`.

    Examples:
        >>> entropdf.compare(strength, ["auto", "weibull", "lognormal"]).enough
        ('weibull',)
    """
    refuse_given("compare", fit_options)
    if "method" in fit_options:
        raise DataError("`compare` takes a list of methods: methods=['auto', 'maxent'].")
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise DataError(f"`folds` must be a whole number, 2 or more, not {folds!r}.")
    listed = [methods] if isinstance(methods, str | Method) else methods or ()
    chosen = {method if isinstance(method, str) else repr(method): resolve(method) for method in listed}
    rng = np.random.default_rng(fit_options.get("rng", 0))
    rows = read_measurements(data, **fit_options)
    usual = [*METHODS, *USUAL_FAMILIES * (len(rows.names) == 1)]
    chosen = chosen or {name: resolve(name) for name in usual}
    held = HeldOut.of(rows, described(rows), folds, rng)
    shared = {"effort": fit_options.get("effort", "normal"), "rng": int(rng.integers(2**32))}
    results = held.refit_scores([{"method": method, **shared} for method in chosen.values()])
    outcomes = dict(zip(chosen, results, strict=True))
    skipped = tuple((name, outcome) for name, outcome in outcomes.items() if isinstance(outcome, str))
    fitted = {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, str)}
    if not fitted:
        raise DataError(f"No method could be fitted. {skipped[0][1]}")

    everything = held.baseline_scores() | fitted
    common = np.isfinite(list(everything.values())).all(0)
    if common.sum() < 2:
        raise DataError("Nearly every held-out row lies outside a method's box. Declare `bounds`.")
    weights = held.weights[common]
    best = max(fitted, key=lambda name: (np.isfinite(fitted[name]).sum(), weights @ fitted[name][common]))
    scores = [
        Score(
            name,
            *held.mean_and_error(values[common], common),
            *held.mean_and_error(values[common] - fitted[best][common], common),
            int((~np.isfinite(values)).sum()),
            name not in fitted,
        )
        for name, values in everything.items()
    ]
    scores.sort(key=lambda score: -score.log_likelihood)
    notes = _notes(held, int((~common).sum()), [name for name in fitted if not infers_kinds(chosen[name])])
    enough = tuple(
        score.method
        for score in scores
        if not score.baseline
        and chosen[score.method].name in FAMILIES
        and score.impossible_rows == 0
        and score.difference >= -2 * score.difference_error
    )
    return Comparison(tuple(scores), best, skipped, int(common.sum()), notes, enough)


def _notes(held: HeldOut, impossible: int, continuous_methods: list[str]) -> tuple[str, ...]:
    notes, counts = [], [column.name for column in held.columns if column.kind == "count"]
    if counts and continuous_methods:
        notes.append(
            f"The counts ({', '.join(counts)}) are rounded measurements to {', '.join(continuous_methods)}. "
            "There, a count scores the probability of lying within 0.5 of it."
        )
    if any(column.kind == "category" for column in held.columns):
        notes.append("The baselines give each category its shares, independently of the other columns.")
    if impossible:
        notes.append(
            f"{impossible:,} held-out rows fell outside a method's box, where its density is 0 and its true "
            "score is minus infinity. They are left out of every score, which flatters that method. "
            "`bounds` sets the box."
        )
    if len(held.scored) < len(held.rows):
        notes.append(
            f"{len(held.scored):,} complete rows of the {len(held.rows):,} were held out and scored."
        )
    return tuple(notes)
