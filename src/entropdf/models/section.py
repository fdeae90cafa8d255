"""A law with some of its columns held fixed."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import LOG_2PI, Array, Generator
from entropdf.models.chain import Chain
from entropdf.models.law import Law
from entropdf.models.opened import into_box
from entropdf.models.student_mixture import StudentMixture


def filled(x: Array, fixed: tuple[int, ...], values: Array) -> Array:
    """Whole rows, from the free columns' `x`."""
    rows = np.empty((len(x), x.shape[1] + len(fixed)))
    rows[:, list(fixed)] = values
    rows[:, [j for j in range(rows.shape[1]) if j not in fixed]] = x
    return rows


def chart(joint: Law, fixed: tuple[int, ...], values: Array, support: Array, y: Array) -> tuple[Array, Array]:
    """The free columns at open coordinates `y`, and the log-density of the section in those coordinates.

    A chain's own normal values serve as coordinates: in them, all that the fixed columns don't touch is
    standard normal, which keeps importance sampling sound in many dimensions.
    """
    if isinstance(joint, Chain) and joint.order:
        links = tuple(map(joint.order.index, fixed))
        x, log_density = joint.generate(filled(y, links, values), dict(zip(links, values, strict=True)))
        return np.delete(x, fixed, axis=1), log_density - 0.5 * (y * y + LOG_2PI).sum(1)
    x, log_volume = into_box(y, support)
    return x, joint.logpdf(filled(x, fixed, values)) + log_volume


@dataclass(frozen=True, eq=False)
class Section(Law, saved="section: joint fixed values support log_normaliser proposal ceiling"):
    """The joint density along a section, renormalised. Draws come by rejection from `proposal`."""

    joint: Law
    fixed: tuple[int, ...]
    values: Array
    support: Array
    log_normaliser: float
    proposal: StudentMixture  # in the coordinates of `chart`
    ceiling: float  # on the log-weights, above all but a trace of the mass

    @property
    def dim(self) -> int:
        return len(self.support)

    def logpdf(self, x: Array) -> Array:
        return self.joint.logpdf(filled(x, self.fixed, self.values)) - self.log_normaliser

    def sample(self, n: int, rng: Generator) -> Array:
        kept, count = [], 0
        for _ in range(1000 + n):
            y = self.proposal.sample(int(min((n - count) * np.exp(self.ceiling) * 1.2 + 32, 4096)), rng)
            x, log_density = chart(self.joint, self.fixed, self.values, self.support, y)
            log_weights = log_density - self.log_normaliser - self.proposal.logpdf(y)
            kept.append(x[log_weights - self.ceiling > -rng.exponential(size=len(x))])
            if (count := count + len(kept[-1])) >= n:
                return np.concatenate(kept)[:n]
        raise ValueError("No proposal is accepted, so this conditional density can't be sampled.")
