"""Turn samples into a probability density without being told its form."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from entropdf import hooks
from entropdf.errors import DataError, FitError

if TYPE_CHECKING:
    from entropdf.density.density import Density
    from entropdf.density.storage import load
    from entropdf.fitting import fit

__version__ = "0.2.0"

# Names load on first use, so that `--help` and `load` never wait for JAX or Matplotlib.
_HOMES = {
    "fit": "fitting",
    "load": "density.storage",
    "Density": "density.density",
    "Auto": "methods.auto",
    "NeuralMaxEnt": "methods.maxent",
    "DirectRegression": "methods.regression",
    "RatioRegression": "methods.regression",
    "FractionalMoments": "methods.fractional_moments",
    "SlicedNormal": "methods.sliced_normal",
    "mmd2": "assess.mmd",
    "check": "assess.check",
    "uncertainty": "assess.uncertainty",
    "compare": "assess.compare",
    "study": "assess.study",
    "plot": "plots",
    "write_report": "plots.page",
}
__all__ = ["DataError", "Density", "FitError", "fit", "load"]
hooks.notebook_card = lambda density: import_module(f"{__name__}.plots.page").notebook_card(density)


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module(f"{__name__}.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
