"""A law with some of its columns held fixed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from entropdf.arrays import Array, Generator, by_rejection
from entropdf.dual import assigned, namespace
from entropdf.models.law import Law, Part, Solver, is_fixed
from entropdf.models.student_mixture import StudentMixture


@dataclass(frozen=True, eq=False)
class Section(Law, saved="section: joint fixed values support log_normaliser proposal ceiling"):
    """The joint density along a section, renormalised. Draws come by rejection from `proposal`."""

    joint: Law
    fixed: tuple[int, ...]
    values: Array
    support: Array
    log_normaliser: float
    proposal: StudentMixture | None = None  # on the joint law's chart; None where that is standard normal
    ceiling: float = 0.0  # on the log-weights, above all but a trace of the mass

    @property
    def dim(self) -> int:
        return len(self.support)

    @cached_property
    def _free(self) -> Array:
        return np.delete(np.arange(self.joint.dim), self.fixed)

    def _whole(self, x: Array) -> Array:
        rows = assigned(
            namespace(x).zeros((len(x), self.joint.dim)), np.s_[:, np.array(self.fixed)], self.values
        )
        return assigned(rows, np.s_[:, self._free], x)

    def logpdf(self, x: Array) -> Array:
        return self.joint.logpdf(self._whole(x)) - self.log_normaliser

    def within(self, box: Array, solve: Solver) -> Part:
        part = self.joint.within(self._whole(box.T).T, solve)
        return replace(part, log_mass=part.log_mass - self.log_normaliser)

    def sample(self, n: int, rng: Generator) -> Array:
        box, proposal = self._whole(self.support.T).T, self.proposal
        if proposal is None:
            return self.joint.chart(box, rng.standard_normal((n, self.dim)))[0][:, ~is_fixed(box)]

        def propose(wanted: int) -> tuple[Array, Array]:
            y = proposal.sample(int(min(wanted * np.exp(self.ceiling) * 1.2 + 32, 4096)), rng)
            x, log_density = self.joint.chart(box, y)
            return x[:, self._free], log_density - self.log_normaliser - proposal.logpdf(y) - self.ceiling

        return by_rejection(propose, n, np.exp(-self.ceiling), rng)
