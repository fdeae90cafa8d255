"""Whether held-out values fall among a conditional model's quantiles as often as it says."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator, shuffled
from entropdf.assess.finding import Finding, worst
from entropdf.data.column import Column
from entropdf.data.dependence import Dependence
from entropdf.data.measurements import Measurements
from entropdf.data.standardise import standardise
from entropdf.density.conditional import Conditional
from entropdf.methods.given.chain import fit_chain, residual_scores, values_of
from entropdf.progress import progress

FOLDS, ENOUGH_ROWS, MOST_ROWS = 5, 1000, 50_000  # refits end once enough rows are held out
BINS, BIN_ROWS, MOST_LEVELS = 5, 10, 12
# Ranges of the quantiles, outside which values are counted.
BULK = (0.05, 1), (0.25, 1), (0.5, 1), (0, 0.75), (0, 0.95), (0.25, 0.75), (0.05, 0.95)
TAILS = (0.01, 1), (0.001, 1), (1e-5, 1), (0, 0.99), (0, 0.999), (0, 1 - 1e-5)
# No fit is exact, and enough rows would show it. A share may be off by this much, as a share of √(p (1 - p)).
SLACK, LOCAL_SLACK = 0.06, 0.1
FIT_ERRORS = 1.2  # and by so many standard errors of the fit itself


@dataclass(frozen=True)
class Calibration:
    model: Conditional
    x: Array  # the rows' values, `(rows, dim)`
    shares: (
        Array  # `(rows, stages)`: each value's place in its law; at random within its interval, if it has one
    )

    @classmethod
    def of(
        cls, model: Conditional, rows: Measurements, dependence: Dependence, trained: bool, rng: Generator
    ) -> Calibration:
        """If the model was `trained` on the rows, each is placed by a fit to others."""
        weights = rows.each("weights") * (
            model.report.effective_rows * model.doubt[0] / rows.each("weights").sum()
        )
        data = standardise(rows, model.columns, weights * min(len(rows) / weights.sum(), 1))
        blocks = dependence.blocks(len(rows), len(rows)) if rows.groups is None else rows.groups
        order = shuffled(len(rows), blocks, rng)
        folds = np.array_split(order, FOLDS)[: -(-ENOUGH_ROWS * FOLDS // len(rows))] if trained else [order]
        x, shares = [], []
        with progress("Cross-validating", len(folds)) as advance, np.errstate(all="ignore"):
            for fold in filter(len, folds):
                stages = model.stages
                if trained:
                    effort = dict(model.report.settings)["effort"].strip("'")
                    others = replace(data, blocks=blocks).rows(np.setdiff1d(order, fold))
                    stages = tuple(fit.stage for fit in fit_chain(others, effort, rng)[0])  # type: ignore[arg-type]
                # Rows in proportion to their weights, and only as many as they are worth.
                fold = fold[rng.random(len(fold)) * weights.max() * dependence.time <= weights[fold]][
                    :MOST_ROWS
                ]
                if len(fold):
                    scores = residual_scores(stages, some := data.rows(fold), rng)
                    x.append(values_of(some))
                    shares.append(_placed(scores, rng)[:, np.argsort([stage.target for stage in stages])])
                advance()
        return cls(
            model, np.vstack([np.empty((0, model.dim)), *x]), np.vstack([np.empty((0, len(stages))), *shares])
        )

    def findings(self) -> list[Finding]:
        if len(self.x) < BIN_ROWS:
            return [Finding(name, f"It needs {BIN_ROWS} rows.") for name in ("calibration", "tails")]
        whole = [("", np.ones(len(self.x), bool))]
        found = [self._test("calibration", whole, BULK, SLACK), self._test("tails", whole, TAILS, SLACK)]
        for j in self.model.stages[0].parents:
            column = self.model.columns[j]
            if len(parts := [(f"Where {text}: ", rows) for text, _, rows in bins(column, self.x[:, j])]) > 1:
                found.append(self._test(f"along {column.name}", parts, BULK, LOCAL_SLACK))
        return found

    def _test(
        self, name: str, parts: list[tuple[str, Array]], ranges: tuple[tuple[float, float], ...], slack: float
    ) -> Finding:
        error = FIT_ERRORS / np.sqrt(self.model.report.effective_rows)
        findings = [
            (_outside(shares[rows], low, high, np.hypot(slack, error / np.sqrt(rows.mean()))), where, target)
            for target, shares in zip(self.model.modelled, self.shares.T, strict=True)
            for where, rows in parts
            for low, high in ranges
        ]
        findings.sort(key=lambda found: -found[0].statistic)
        return replace(
            worst(
                [
                    replace(one, detail=where + one.detail.replace("{}", target, 1))
                    for one, where, target in findings
                ]
            ),
            name=name,
        )


def _placed(scores: Array, rng: Generator) -> Array:
    """Each value's share of its window."""
    side = np.where(scores[2] > 0, -1, 1)  # a window far out is measured from its own tail
    lower, upper, start, end = special.ndtr(side * scores)
    return np.nan_to_num((lower + rng.random(lower.shape) * (upper - lower) - start) / (end - start), nan=0.5)


def _outside(shares: Array, low: float, high: float, slack: float) -> Finding:
    count, rows = int(((shares < low) | (shares > high)).sum()), len(shares)
    chance = low + 1 - high
    spread = np.sqrt(chance * (1 - chance))
    too_many = special.bdtrc(count - 1, rows, chance + slack * spread)
    too_few = special.bdtr(count, rows, max(chance - slack * spread, 0))
    where = f"outside the central {high - low:.0%}"
    if low == 0 or high == 1:
        where = f"below the {100 * low:g}% quantile" if low else f"above the {100 * high:g}% quantile"
    expected = f"{chance * rows:,.{int(chance * rows < 10)}f}"
    detail = f"{count:,} of {rows:,} values of {{}} lie {where}, against {expected} expected."
    return Finding(
        "", detail, abs(count - chance * rows) / spread / np.sqrt(rows), min(2 * too_many, 2 * too_few, 1.0)
    )


def bins(column: Column, x: Array, most: int = BINS) -> Iterator[tuple[str, float, Array]]:
    """Groups of rows with like values of a column: what they are, a typical value, and their flags."""
    x = column.wrap(x)
    values, counts = np.unique(known := x[~np.isnan(x)], return_counts=True)
    if column.kind == "category" or len(values) <= max(most, MOST_LEVELS // 2):
        for value in np.sort(values[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]):
            yield f"{column.name} is {column.text(value)}", value, x == value
    else:
        count = np.clip(len(known) // BIN_ROWS, 1, most)
        which = np.unique(np.quantile(known, np.arange(1, count) / count, method="lower")).searchsorted(x)
        for index in np.unique(which[~np.isnan(x)]):
            own = x[rows := (which == index) & ~np.isnan(x)]
            yield f"{column.name} is {own.min():.4g} to {own.max():.4g}", np.median(own), rows
    if len(known) < len(x):
        yield f"{column.name} is missing", np.nan, np.isnan(x)
