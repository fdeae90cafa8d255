"""The law of one column given others: what a conditional model is a chain of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.data.column import Column
from entropdf.dual import assigned, namespace
from entropdf.models.batches import LinkMixtures
from entropdf.models.covariates import Covariates, GivenContext
from entropdf.models.law import Law
from entropdf.models.link import Link, LinkLaws
from entropdf.record import Record


@dataclass(frozen=True, eq=False)
class Rival(Record, saved="rival: weight link location scale root"):
    """A link that the data also allow, with the doubt about its coefficients."""

    weight: float
    link: Link
    location: Array  # with the next, which of the terms it has
    scale: Array
    root: Array  # of the covariance of those coefficients


@dataclass(frozen=True, eq=False)
class Stage(Record, saved="stage: target parents covariates weights links rivals"):
    """Its methods take rows of all of a model's columns, in the user's values."""

    target: int
    parents: tuple[int, ...]
    covariates: Covariates
    weights: Array
    links: tuple[Link, ...]
    rivals: tuple[Rival, ...] = ()

    def at(self, x: Array) -> LinkMixtures:
        context = GivenContext(self.covariates, x[:, np.array(self.parents)])
        return LinkMixtures(
            self.weights, tuple(LinkLaws(link, context).take(slice(None)) for link in self.links)
        )


def draw_rows(
    columns: Sequence[Column], stages: Sequence[Stage], x: Array, rng: Generator
) -> tuple[Array, Array]:
    """The rows with their modelled columns drawn, and those draws in model coordinates."""
    x, z = x.copy(), np.empty(x.shape)
    for stage in stages:
        z[:, stage.target] = stage.at(x).draw(rng.standard_normal(len(x)), rng)
        x[:, stage.target] = columns[stage.target].to_user(z[:, stage.target])
    return x, z[:, sorted(stage.target for stage in stages)]


@dataclass(frozen=True, eq=False)
class Staged(Law, saved="staged: columns stages row"):
    """The law of a model's columns at one value of its context."""

    columns: tuple[Column, ...]
    stages: tuple[Stage, ...]
    row: tuple[float | None, ...]  # of all the columns

    @property
    def dim(self) -> int:
        return len(self.stages)

    def _rank(self, stage: Stage) -> int:
        return sum(other.target < stage.target for other in self.stages)

    def logpdf(self, x: Array) -> Array:
        xp = namespace(x)
        rows, total = xp.tile(np.array(self.row, float), (len(x), 1)), xp.zeros(len(x))
        for stage in self.stages:
            total += stage.at(rows).log_density(z := x[:, self._rank(stage)])
            rows = assigned(rows, np.s_[:, stage.target], self.columns[stage.target].to_user(z))
        return total

    def sample(self, n: int, rng: Generator) -> Array:
        return draw_rows(self.columns, self.stages, np.tile(np.array(self.row, float), (n, 1)), rng)[1]

    def marginal(self, columns: Sequence[int]) -> Law | None:
        first = self.stages[: len(columns)]
        is_first = list(columns) == sorted(map(self._rank, first))
        return Staged(self.columns, first, self.row) if is_first else None
