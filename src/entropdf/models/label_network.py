"""Chen's network, which tells the sample from uniform noise by regression on labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.models.network import Network


def sample_share(log_ratio: Any, noise_ratio: Any) -> Any:
    """The share of the points at x that are the sample's, p / (p + q n2/n1), from log(p / q)."""
    xp = log_ratio.__array_namespace__()
    return xp.exp(-xp.logaddexp(xp.log(noise_ratio) - log_ratio, 0))


@dataclass(frozen=True, eq=False)
class LabelNetwork(Network, saved="label-network: layers activation noise_ratio direct"):
    """The last layer gives log(p / q), and a sigmoid after it gives the regression's output f.

    So f always lies between the two labels, where Chen's relation between f and p can be inverted.
    """

    noise_ratio: float  # n2 / n1
    direct: bool  # the labels of sample and noise are (a, 0); otherwise (0, 1)

    def raw_output(self, x: Array, reference_density: Array) -> Array:
        share = sample_share(self(x)[:, 0], np.float64(self.noise_ratio))
        return reference_density * self.noise_ratio * share if self.direct else 1 - share
