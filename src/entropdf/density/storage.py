"""Load a saved density."""

import pkgutil
from importlib import import_module
from os import PathLike
from typing import Any

import numpy as np

from entropdf import archive, models
from entropdf.density.conditional import Conditional
from entropdf.density.density import Density, Triangular
from entropdf.record import Record


def load(path: str | PathLike[str]) -> Any:
    """Read a `Density` or a `Conditional` that was saved. A damaged or newer file raises `DataError`.

    Args:
        path: The file that `save` wrote.

    Examples:
        >>> entropdf.fit(strength).save("strength.model")
        >>> entropdf.load("strength.model").report.rows
        400
    """
    for module in pkgutil.iter_modules(models.__path__):  # classes register when their module is imported
        import_module(f"{models.__name__}.{module.name}")
    return archive.read(path, Record, "model", _verify)


def _verify(density: Record) -> None:
    """The archive's checksums catch accidents. This catches a file whose parts were edited."""
    if isinstance(density, Conditional):
        context = [np.mean(density.columns[j].seen) for j in density.stages[0].parents]
        density = density.conditional(dict(zip(density.given, context, strict=True)))
    if not isinstance(density, Density):
        raise ValueError(f"it holds a {type(density).__name__}")
    str(density.report)
    with np.errstate(all="ignore"):
        draws = density.sample(8, rng=0)
        sound = density.law.dim == density.dim and np.isfinite(density.logpdf(draws)).all()
        if isinstance(density, Triangular):
            sound = sound and np.isfinite(density.to_normal(draws)).all()
        if not sound or (density.dim == 1 and not density.curve.is_valid):
            raise ValueError("its numbers do not form a density")
