"""What was read, assumed and chosen, and how the fit went."""

import textwrap
from dataclasses import asdict, dataclass
from typing import Any

from entropdf.record import Record


@dataclass(frozen=True)
class ColumnSummary(
    Record, saved="column-summary: name mean minimum maximum missing censored step point_masses kind levels"
):
    name: str
    mean: float | None  # of the values read, unweighted; text has none
    minimum: float
    maximum: float
    missing: int = 0
    censored: int = 0
    step: float = 0.0  # of rounding
    point_masses: tuple[float, ...] = ()
    kind: str = "continuous"
    levels: tuple[str | bool | float, ...] = ()  # of a category, in the order of their codes


@dataclass(frozen=True, repr=False)
class Report(
    Record,
    saved="report: method summary rows effective_rows parameters normaliser_error columns notes settings "
    "data_hash version derived given estimates optimism",
):
    method: str
    summary: str  # what was chosen, in plain words
    rows: int  # used
    effective_rows: float  # fewer than `rows` when they are weighted, or depend on each other
    parameters: int
    normaliser_error: float  # of λ0, in nats
    columns: tuple[ColumnSummary, ...]
    notes: tuple[str, ...]
    settings: tuple[tuple[str, str], ...]  # with the data, these reproduce the fit
    data_hash: str  # SHA-256 of the numbers that were fitted
    version: str
    derived: bool = False  # from another density, not fitted to the data itself
    given: tuple[str, ...] = ()  # the columns that are context
    parameter_table: tuple[tuple[str, float, float, float], ...] = ()  # each name, value and 90% interval
    # Nats a row by which the fit scores its own rows above new ones, where its folds have shown that.
    optimism: float | None = None

    def to_dict(self) -> dict[str, Any]:
        plain = {
            key: value for key, value in asdict(self).items() if key not in ("parameter_table", "optimism")
        }
        return {
            **plain,
            "settings": dict(self.settings),
            "estimates": self.estimates,
            "intervals": self.intervals,
        }

    @property
    def estimates(self) -> dict[str, float]:
        """A named family's parameters, as SciPy's distribution takes them. Other methods have none."""
        return {name: value for name, value, _, _ in self.parameter_table}

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 90% intervals of the `estimates`."""
        return {name: (low, high) for name, _, low, high in self.parameter_table}

    @property
    def subject(self) -> str:
        """Such as "life given stress, temperature"."""
        modelled = ", ".join(column.name for column in self.columns if column.name not in self.given)
        return f"{modelled} given {', '.join(self.given)}" if self.given else modelled

    def __repr__(self) -> str:
        facts = {
            "Data": f"{self.rows:,} rows of {self.subject}",
            "Method": f"{self.method}, {self.parameters:,} parameters",
            "Chosen": self.summary,
            "λ0 error": f"{self.normaliser_error:.1g} nats",
        }
        estimates = [
            (name, f"{value:.6g}" + f", 90% interval {low:.6g} to {high:.6g}" * (low < high))
            for name, value, low, high in self.parameter_table
        ]
        lines = [*facts.items(), *estimates, *(("Note", note) for note in self.notes)]
        return "\n".join(
            textwrap.fill(text, 100, initial_indent=f"{label:10}", subsequent_indent=" " * 10)
            for label, text in lines
        )
