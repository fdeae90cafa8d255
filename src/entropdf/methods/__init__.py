"""Estimation methods, one to a file. Each is imported when it is asked for, since most need JAX."""

from importlib import import_module

from entropdf.errors import DataError
from entropdf.methods.base import Method
from entropdf.models.textbook import FAMILIES
lazy from entropdf.methods.family import Family

METHODS = {
    "auto": ("auto", "Auto"),
    "maxent": ("maxent", "NeuralMaxEnt"),
    "direct-regression": ("regression", "DirectRegression"),
    "ratio-regression": ("regression", "RatioRegression"),
    "fractional-moments": ("fractional_moments", "FractionalMoments"),
    "sliced-normal": ("sliced_normal", "SlicedNormal"),
}


def resolve(method: str | Method) -> Method:
    if isinstance(method, Method):
        return method
    if not isinstance(method, str) or method not in METHODS | FAMILIES:
        raise DataError(f"There is no method {method!r}. Choose one of: {', '.join(METHODS | FAMILIES)}.")
    if method in FAMILIES:
        return Family(method)
    module, name = METHODS[method]
    return getattr(import_module(f"{__name__}.{module}"), name)()
