"""A fitted density's formula, read in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from entropdf.arrays import Array, in_blocks
from entropdf.data.column import Column
from entropdf.density import points
from entropdf.errors import DataError
from entropdf.models.label_network import LabelNetwork
from entropdf.models.law import Law
from entropdf.models.moments import Powers, SlicedForm
from entropdf.models.tables import Indicators, LogRatios
from entropdf.models.tilted import Constraints, Tilted


@dataclass(frozen=True, eq=False)
class _LinksTilt(Constraints):
    """All that the networks of a joint law do to its reference, as one constraint."""

    law: Law
    reference: Law

    def __call__(self, x: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(self.reference.logpdf(x) - self.law.logpdf(x))[:, None]


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """log p(x) = log q(x) - λ0 - Σ λi gi(x). Its functions take points as `Density.pdf` does."""

    columns: tuple[Column, ...]
    model: Tilted

    @classmethod
    def of_links(cls, columns: tuple[Column, ...], law: Law) -> Formula:
        return cls(columns, Tilted(reference := law.untilted(), _LinksTilt(law, reference), np.ones(1), 0.0))

    @property
    def multipliers(self) -> Array:
        """The λi."""
        return self.model.multipliers

    @property
    def log_normaliser(self) -> float:
        """λ0."""
        return self.model.log_normaliser

    def constraints(self, x: Any) -> Array:
        """The gi, along a new last axis."""
        return self._at(lambda rows: self.model.constraints(points.to_model(self.columns, rows)), x)

    def log_reference(self, x: Any) -> Array:
        """log q."""
        return self._at(self._log_reference, x)

    def raw_output(self, x: Any) -> Array:
        """What Chen's network returns, f(x), before it is turned into a density and normalised."""
        network = self.model.constraints
        if not isinstance(network, LabelNetwork):
            raise DataError("Only methods 'direct-regression' and 'ratio-regression' have a raw output.")

        def output(rows: Array) -> Array:
            return network.raw_output(points.to_model(self.columns, rows), np.exp(self._log_reference(rows)))

        return self._at(output, x)

    def __repr__(self) -> str:
        if isinstance(tilt := self.model.constraints, _LinksTilt):
            return "\n".join(["p(x) is made of", *tilt.law.explain([column.name for column in self.columns])])
        lines = ["log p(x) = log q(x) - λ0 - Σ λi gi(x)", f"λ0 = {self.log_normaliser:.15g}"]
        if isinstance(self.model.constraints, Indicators | LogRatios):
            lines.insert(1, f"q(x) = {self._reference()}")
        for i, (multiplier, term) in enumerate(zip(self.multipliers, self._terms(), strict=True), 1):
            lines.append(f"λ{i} = {multiplier:<22.15g} g{i}(x) = {term}")
        return "\n".join(lines)

    def _reference(self) -> str:
        column, smooth = self.columns[0], "the average of the fitted references without any network"
        if column.kind == "category":
            return "the same for every level"
        if column.kind == "count":
            return f"{smooth}, summed over each count"
        return smooth + ", and the point masses at their shares" * bool(column.atoms)

    def _terms(self) -> list[str]:
        constraints, column = self.model.constraints, self.columns[0]
        if isinstance(constraints, Indicators):
            return [f"1 where x is {column.text(level)}, else 0" for level in column.atoms]
        if isinstance(constraints, LogRatios):
            return [f"{meaning} (mean 0, variance 1)" for meaning in constraints.meanings]
        if isinstance(constraints, Powers):
            unit = constraints.unit * self.columns[0].scale
            return [f"(x / {unit:.15g})^{exponent:g}" for exponent in constraints.exponents]
        if isinstance(constraints, SlicedForm):
            return [
                f"half the squared Mahalanobis distance of the monomials up to degree {constraints.degree}"
            ]
        return [f"output {i + 1} of {constraints}" for i in range(len(self.multipliers))]

    def _log_reference(self, rows: Array) -> Array:
        return points.log_density(self.columns, self.model.reference, rows)

    def _at(self, function: Callable[[Array], Array], x: Any) -> Array:
        rows, shape = points.as_points(x, self.columns)
        values = in_blocks(function, rows)
        return values.reshape(shape + values.shape[1:])[()]
