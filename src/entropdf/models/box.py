"""The flat reference of the papers' methods."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array, Generator
from entropdf.dual import namespace
from entropdf.models.law import Law


@dataclass(frozen=True, eq=False)
class Box(Law, saved="box: ends"):
    """The uniform density on a box. With an open side, as on the half line, it is the constant 1."""

    ends: Array  # (dim, 2)

    @property
    def dim(self) -> int:
        return len(self.ends)

    @property
    def log_volume(self) -> float:
        return float(np.log(np.diff(self.ends)).sum()) if np.isfinite(self.ends).all() else 0.0

    def logpdf(self, x: Array) -> Array:
        inside = ((x >= self.ends[:, 0]) & (x <= self.ends[:, 1])).all(1)
        return namespace(x).where(inside, -self.log_volume, -np.inf)

    def sample(self, n: int, rng: Generator) -> Array:
        return rng.uniform(self.ends[:, 0], self.ends[:, 1], (n, self.dim))
