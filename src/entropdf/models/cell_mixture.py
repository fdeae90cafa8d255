"""A Student's t mixture for columns that have cells. Each part is a chain of linear links."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from entropdf.arrays import Array, Generator, in_blocks, logsumexp
from entropdf.data.column import Column
from entropdf.dual import amended, assigned, namespace, specials
from entropdf.models.compound import Margins, Warped, from_scores, to_scores
from entropdf.models.law import Law
from entropdf.models.link import NARROW
from entropdf.models.student_mixture import NORMAL_DOF, StudentMixture, log_constant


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
        xp = namespace(z)
        ends = xp.stack(column.cell_around(z))
        inside = (ends > warp.support[0]) & (ends < warp.support[1])
        scores = warp.normal_scores(xp.where(inside, ends, ends.mean(0)))[0]
        scores = xp.where(inside, scores, np.array([[-1e50], [1e50]]))
        return ends[1] - ends[0], scores, ends.mean(0)

    def logpdf(self, x: Array) -> Array:
        def by_links(z: Array) -> Array:
            return in_blocks(self._logpdf, z.T, max(2**16 // self.mixture.means.size, 64))

        if any(column and column.kind != "continuous" for column in self.columns) or namespace(x) is not np:
            return by_links(x.T)
        # Off the point masses it is the plain mixture, which is several times faster.
        on_cell = np.any([np.less(*c.cell_around(z)) for c, z in zip(self.columns, x.T, strict=True) if c], 0)
        z, log_slopes = to_scores(self.warps, x)
        plain = amended(np.zeros(len(x)), ~on_cell, lambda z: self.mixture.logpdf(z.T), z.T)
        return amended(plain + log_slopes.sum(1), on_cell, by_links, x.T)

    def _logpdf(self, x: Array) -> Array:
        x, law = x.copy(), self._ordered
        cells = {j: self._cell(j, x[:, j]) for j, column in enumerate(self.columns) if column}
        for j, (_, _, middles) in cells.items():
            x = assigned(x, np.s_[:, j], middles)
        z, log_slopes = to_scores(self.warps, x)
        residuals = law.residuals(z[:, np.array(self._links)])
        parts, total = law.log_parts_of(residuals), log_slopes.sum(1)
        for place, j in enumerate(self._links):
            if j in cells:
                widths, ends, _ = cells[j]
                arrays = parts, total - log_slopes[:, j], widths, ends - z[:, j], residuals[:, : place + 1]
                is_wide = (widths > 0) & (ends[1] - ends[0] > NARROW)
                parts, total = amended((parts, total), is_wide, partial(self._over_cell, place), *arrays)
        return logsumexp(parts) + total

    def _over_cell(
        self, place: int, parts: Array, total: Array, widths: Array, offsets: Array, residuals: Array
    ) -> tuple[Array, Array]:
        """With the mass between the cell's ends in place of the density at its middle."""
        xp, law = namespace(parts), self._ordered
        dof = law.dof[:, None] + place
        stretch = xp.sqrt(dof / (1 + xp.einsum("kdn,kdn->kn", residuals[:, :-1], residuals[:, :-1])))
        middle, width = (
            residuals[:, -1] * stretch,
            (law.roots[:, place, place] * np.sqrt(law.dof))[:, None] / stretch,
        )
        ends = middle + offsets[:, None] / width
        ends *= xp.where(ends.sum(0) > 0, -1, 1)  # differences are taken in the nearer tail
        below = specials(xp).ndtr(ends) if law.dof.min() == NORMAL_DOF else specials(xp).stdtr(dof, ends)
        density = log_constant(dof, 1) - (dof + 1) / 2 * xp.log1p(middle**2 / dof) - xp.log(width)
        return parts + xp.log(abs(below[1] - below[0]) + 1e-300) - density, total - xp.log(widths)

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
