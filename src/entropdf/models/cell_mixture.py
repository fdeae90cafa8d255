"""A Student's t mixture for columns that have cells. Each part is a chain of linear links."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from entropdf.arrays import Array, Generator, in_blocks, logsumexp
from entropdf.data.column import Column
from entropdf.models.compound import Margins, Warped, from_scores, to_scores
from entropdf.models.law import Law
from entropdf.models.link import NARROW
from entropdf.models.student_mixture import StudentMixture, log_constant


@dataclass(frozen=True, eq=False)
class CellMixture(Law, saved="cell-mixture: warps columns mixture"):
    """`mixture` is of the warped columns. Those with cells come last in each part's chain, where a value gets
    the mass of its cell, and is read by later links as the cell's middle."""

    warps: Margins
    columns: tuple[Column | None, ...]  # those that have cells
    mixture: StudentMixture

    @property
    def dim(self) -> int:
        return len(self.columns)

    @cached_property
    def _links(self) -> list[int]:
        """The columns in the chains' order. The fewer values one has, the more its middles lose."""
        fewness = [
            0 if c is None else 1 if c.kind == "continuous" else 1 + 1 / len(c.cells[0]) for c in self.columns
        ]
        return np.argsort(fewness, kind="stable").tolist()

    @cached_property
    def _ordered(self) -> StudentMixture:
        return self.mixture.marginal(self._links)

    def explain(self, names: Sequence[str]) -> list[str]:
        return Warped(self.warps, self.mixture).explain(names)

    def _cell(self, j: int, z: Array) -> tuple[Array, Array, Array]:
        """The cell's width, the scores of its ends, and its middle."""
        column, warp = self.columns[j], self.warps[j]
        assert column and warp
        ends = np.array(column.cell_around(z))
        inside = (ends > warp.support[0]) & (ends < warp.support[1])
        scores = np.where(
            inside, warp.normal_scores(np.where(inside, ends, ends.mean(0)))[0], [[-1e100], [1e100]]
        )
        return ends[1] - ends[0], scores, ends.mean(0)

    def logpdf(self, x: Array) -> Array:
        return in_blocks(self._logpdf, x, max(2**18 // self.mixture.means.size, 64))

    def _logpdf(self, x: Array) -> Array:
        x, law = x.copy(), self._ordered
        cells = {j: self._cell(j, x[:, j]) for j, column in enumerate(self.columns) if column}
        for j, (_, _, middles) in cells.items():
            x[:, j] = middles
        z, log_slopes = to_scores(self.warps, x)
        parts, residuals = law.log_parts(z[:, self._links]), law.residuals(z[:, self._links])
        earlier = 1 + np.cumsum(residuals**2, axis=1) - residuals**2
        for place, j in enumerate(self._links):
            if j in cells and len(
                rows := np.flatnonzero((cells[j][0] > 0) & (np.diff(cells[j][1], axis=0)[0] > NARROW))
            ):
                dof = law.dof[:, None] + place
                stretch = np.sqrt(dof / earlier[:, place, rows])
                middle, width = (
                    residuals[:, place, rows] * stretch,
                    (law.roots[:, place, place] * np.sqrt(law.dof))[:, None] / stretch,
                )
                ends = middle + (cells[j][1][:, None, rows] - z[rows, j]) / width
                masses = np.abs(
                    np.diff(special.stdtr(dof, ends * np.where(ends.sum(0) > 0, -1, 1)), axis=0)[0]
                )
                density = log_constant(dof, 1) - (dof + 1) / 2 * np.log1p(middle**2 / dof) - np.log(width)
                parts[:, rows] += np.log(masses + 1e-300) - density
                log_slopes[rows, j] = -np.log(cells[j][0][rows])
        return logsumexp(parts) + log_slopes.sum(1)

    def sample(self, n: int, rng: Generator) -> Array:
        law, z = self._ordered, np.empty((n, self.dim))
        parts, residuals, earlier = (
            rng.choice(len(law.weights), n, p=law.weights),
            np.zeros((n, self.dim)),
            np.ones(n),
        )
        for place, j in enumerate(self._links):
            dof, row = law.dof[parts], law.roots[parts, place] * np.sqrt(law.dof[parts])[:, None]
            centre = law.means[parts, place] + np.einsum("nk,nk->n", row, residuals)
            z[:, j] = read = centre + row[:, place] * rng.standard_t(dof + place) * np.sqrt(
                earlier / (dof + place)
            )
            if self.columns[j] and (warp := self.warps[j]):
                read = warp.normal_scores(self._cell(j, warp.from_scores(read))[2])[0]
            residuals[:, place] = (read - centre) / row[:, place]
            earlier += residuals[:, place] ** 2
        return from_scores(self.warps, z)


def warped_mixture(warps: Margins, columns: tuple[Column | None, ...], mixture: StudentMixture) -> Law:
    return CellMixture(warps, columns, mixture) if any(columns) else Warped.around(warps, mixture)
