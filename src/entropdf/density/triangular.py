"""The Rosenblatt map to and from standard normal space."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import special

from entropdf.arrays import Array, in_blocks
from entropdf.data.inputs import as_numbers
from entropdf.data.table import ColumnKey
from entropdf.density import points
from entropdf.density.density import Density
from entropdf.errors import DataError


@dataclass(frozen=True, eq=False, repr=False)
class Triangular(Density, saved="triangular: columns law report tilted cells order distance"):
    """A density with an exact Rosenblatt map, which stands in for another.

    Points in both spaces keep the density's own column order: `u[..., j]` belongs to column j, and
    depends on that column and on those before it in `order`.
    """

    order: tuple[str, ...] = ()
    distance: float = 0.0  # the squared Hellinger distance from the density that this stands for

    @classmethod
    def of(cls, density: Density, order: Sequence[ColumnKey] | None) -> "Triangular":
        from entropdf.density.derived import positions
        from entropdf.density.distil import distil, easiest_order

        chosen = list(range(density.dim))
        if isinstance(order, str) and order == "best":
            chosen = easiest_order(density) if density.dim > 1 else chosen
        elif order is not None:
            chosen = positions(density, order)
        if len(chosen) < density.dim:
            raise DataError(f"The order must name every column once: {', '.join(density.names)}.")
        names = tuple(density.names[j] for j in chosen)
        if isinstance(density, Triangular) and density.order == names:
            return density
        if density.dim == 1:
            return cls(density.columns, density.law, density.report, cells=density.cells, order=names)
        law, distance = distil(density, chosen)
        report = replace(
            density.report,
            summary=f"a chain in the order {', '.join(names)}, standing for {density.report.summary}",
            notes=(
                *density.report.notes,
                f"Its squared Hellinger distance from that density is {distance:.1g}.",
            ),
            normaliser_error=0.0,
            derived=True,
        )
        return cls(density.columns, law, report, order=names, distance=distance)

    def to_normal(self, x: Any) -> Array:
        """Independent standard normal variables, in the shape of `x`."""
        rows, shape = points.as_points(x, self.columns)
        return self._mapped(
            lambda block: self.law.to_normal(points.to_model(self.columns, block)), rows, shape
        )

    def from_normal(self, u: Any) -> Array:
        """The inverse of `to_normal`."""
        rows, shape = points.as_points(as_numbers(u, "the points"), self.columns)
        return self._mapped(
            lambda block: points.to_user(self.columns, self.law.from_normal(block.clip(-37, 37))),
            rows,
            shape,
        )

    def design(self, n: int, kind: Literal["sobol", "lhs"] = "sobol", rng: Any = None) -> Array:
        """`n` points that cover the density evenly: scrambled Sobol' points, or a Latin hypercube."""
        from scipy.stats import qmc

        engines = {"sobol": qmc.Sobol, "lhs": qmc.LatinHypercube}
        if kind not in engines:
            raise DataError(f"There is no design {kind!r}. Choose 'sobol' or 'lhs'.")
        cube = engines[kind](self.dim, rng=np.random.default_rng(rng)).random(n).clip(1e-12, 1 - 1e-12)
        return self.from_normal(special.ndtri(cube[:, 0] if self.dim == 1 else cube))

    def _mapped(self, function: Callable[[Array], Array], rows: Array, shape: tuple[int, ...]) -> Array:
        result, known = np.full(rows.shape, np.nan), ~np.isnan(rows).any(1)
        if known.any():
            result[known] = in_blocks(function, rows[known], 2048)
        return result.reshape(shape if self.dim == 1 else (*shape, self.dim))[()]
