"""The default method, which needs no tuning."""

from dataclasses import dataclass

from entropdf.arrays import Generator
from entropdf.data.observations import Observations
from entropdf.methods.auto.univariate import fit_univariate
from entropdf.methods.base import Effort, Fit, Method
lazy from entropdf.methods.auto.multivariate import fit_multivariate


@dataclass(frozen=True)
class Auto(Method):
    """Fitted references, tilted by networks, and combined by how well they predict.

    Examples:
        >>> entropdf.fit(strength, entropdf.Auto()).report.method  # the same as fit(strength)
        'auto'
    """

    name = "auto"
    honours = Method.honours | {
        "periodic columns",
        "censoring",
        "truncation",
        "missing cells",
        "counts",
        "categories",
        "streaming",
        "given columns",
    }

    def fit(self, data: Observations, effort: Effort, rng: Generator) -> Fit:
        if data.dim == 1:
            return fit_univariate(data, effort, rng, explain=True)
        return fit_multivariate(data, effort, rng)
