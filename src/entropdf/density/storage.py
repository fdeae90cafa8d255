"""Load a saved density."""

import pkgutil
from importlib import import_module
from os import PathLike

import numpy as np

from entropdf import archive, models
from entropdf.density.density import Density, Triangular


def load(path: str | PathLike[str]) -> Density:
    """Read a model that `Density.save` wrote. A damaged or newer file raises `DataError`."""
    for module in pkgutil.iter_modules(models.__path__):  # classes register when their module is imported
        import_module(f"{models.__name__}.{module.name}")
    return archive.read(path, Density, "model", _verify)


def _verify(density: Density) -> None:
    """The archive's checksums catch accidents. This catches a file whose parts were edited."""
    str(density.report)
    with np.errstate(all="ignore"):
        draws = density.sample(8, rng=0)
        sound = density.law.dim == density.dim and np.isfinite(density.logpdf(draws)).all()
        if isinstance(density, Triangular):
            sound = sound and np.isfinite(density.to_normal(draws)).all()
        if not sound or (density.dim == 1 and not density.curve.is_valid):
            raise ValueError("its numbers do not form a density")
