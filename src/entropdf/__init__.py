"""Turn samples into a probability density without being told its form."""

from importlib import import_module

from entropdf import hooks
from entropdf.errors import DataError, FitError
from entropdf.version import __version__ as __version__

# These load on first use, so that `--help` and `load` never wait for JAX or Matplotlib.
lazy from entropdf.assess.check import check
lazy from entropdf.assess.compare import compare
lazy from entropdf.assess.mmd import mmd2
lazy from entropdf.assess.study import study
lazy from entropdf.assess.uncertainty import Uncertainty, uncertainty
lazy from entropdf.density.conditional import Conditional
lazy from entropdf.density.density import Density
lazy from entropdf.density.laws import Laws
lazy from entropdf.density.storage import load
lazy from entropdf.fitting import fit
lazy from entropdf.methods.auto import Auto
lazy from entropdf.methods.family import Family
lazy from entropdf.methods.fractional_moments import FractionalMoments
lazy from entropdf.methods.maxent import NeuralMaxEnt
lazy from entropdf.methods.regression import DirectRegression, RatioRegression
lazy from entropdf.methods.sliced_normal import SlicedNormal
lazy from entropdf.plots import plot
lazy from entropdf.plots.page import notebook_card as _notebook_card
lazy from entropdf.plots.page import write_report

__all__ = [
    "Auto",
    "Conditional",
    "DataError",
    "Density",
    "DirectRegression",
    "Family",
    "FitError",
    "FractionalMoments",
    "Laws",
    "NeuralMaxEnt",
    "RatioRegression",
    "SlicedNormal",
    "Uncertainty",
    "check",
    "compare",
    "fit",
    "load",
    "mmd2",
    "plot",
    "study",
    "uncertainty",
    "write_report",
]
hooks.stand_in = lambda density, given: Conditional.of_density(density, given)
hooks.notebook_card = lambda density: _notebook_card(density)


def __getattr__(name: str) -> object:
    if name == "sklearn":  # only where it is asked for, as scikit-learn may not be installed
        return import_module(f"{__name__}.sklearn")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
