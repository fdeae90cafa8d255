"""The outcome of one test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Finding:
    name: str
    detail: str  # what was seen, or why the test was skipped
    statistic: float = np.nan
    p_value: float = np.nan
    status: Literal["passed", "failed", "skipped"] = "skipped"

    @property
    def passed(self) -> bool:
        return self.status != "failed"

    def judged(self, threshold: float) -> Finding:
        if np.isnan(self.p_value):
            return self
        return replace(self, status="failed" if self.p_value <= threshold else "passed")


def worst(findings: Sequence[Finding]) -> Finding:
    """The one with the least p-value, which is corrected for the choice (Šidák)."""
    found = min(findings, key=lambda finding: finding.p_value)
    return replace(found, p_value=float(-np.expm1(len(findings) * np.log1p(-min(found.p_value, 1 - 1e-16)))))
