"""`fit` as a scikit-learn estimator."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.inputs import as_numbers, as_table
from entropdf.data.measurements import Measurements
from entropdf.data.source import read_measurements
from entropdf.density.density import Density
from entropdf.fitting import fit
from entropdf.methods.base import Effort, Method
from entropdf.models.cell_mixture import warped_mixture
from entropdf.models.student_mixture import NORMAL_DOF, StudentMixture

try:
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.utils import check_array, check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("`entropdf.sklearn` needs scikit-learn: pip install 'entropdf[sklearn]'.") from error

FEW_ROWS = "There are no more distinct rows than columns, so the columns are taken to be independent."


class MaxEntDensity(DensityMixin, BaseEstimator):
    """A density estimator with the calls of `KernelDensity`. The parameters are those of `entropdf.fit`.

    Attributes:
        density_: The fitted `entropdf.Density`.
    """

    def __init__(
        self,
        method: str | Method = "auto",
        *,
        kinds: Any = None,
        bounds: Any = None,
        periodic: Any = None,
        effort: Effort = "normal",
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.kinds = kinds
        self.bounds = bounds
        self.periodic = periodic
        self.effort = effort
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, weights: Any = None, sample_weight: Any = None) -> MaxEntDensity:
        """Only the ratios of `weights` matter. Whole numbers in `sample_weight` count repeats of a row."""
        counts = None if sample_weight is None else as_numbers(sample_weight, "sample_weight")
        if counts is not None and (counts % 1).any():
            counts, weights = None, counts if weights is None else counts * weights
        options = {"kinds": self.kinds, "bounds": self.bounds, "periodic": self.periodic}
        options |= {"weights": weights, "counts": counts}
        settings = {"method": self.method, "effort": self.effort, "rng": _seed(self.random_state)}
        X = self._validated(X, reset=True)
        if len(X) <= 4 * self.n_features_in_ and _is_too_wide(rows := read_measurements(X, **options)):
            warnings.warn(FEW_ROWS, stacklevel=2)
            self.density_ = _independent([fit(rows.select([j]), **settings) for j in range(len(rows.names))])
        else:
            self.density_ = fit(X, **options, **settings)
        return self

    def score_samples(self, X: Any) -> Array:
        """The log-density of each row."""
        check_is_fitted(self)
        return self.density_.logpdf(self._validated(X, reset=False)).ravel()

    def score(self, X: Any, y: Any = None) -> float:
        """The total log-likelihood."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Independent draws, `(n_samples, n_features)`. A label is its position in `density_.levels`."""
        check_is_fitted(self)
        return self.density_.sample(n_samples, _seed(random_state)).reshape(n_samples, self.n_features_in_)

    def _validated(self, X: Any, reset: bool) -> Any:
        """A frame goes on as it is, for its names and its categories."""
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            check_array(as_table(X).values, estimator=self, input_name="X")
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, dtype=np.float64, reset=reset)


def _is_too_wide(rows: Measurements) -> bool:
    return 1 < len(np.unique(rows.lower, axis=0)) <= len(rows.names)


def _independent(margins: list[Density]) -> Density:
    """scikit-learn's estimators take more features than samples, which `entropdf.fit` refuses."""
    columns, dim = tuple(one.columns[0] for one in margins), len(margins)
    normal = StudentMixture(np.ones(1), np.zeros((1, dim)), np.eye(dim)[None], np.full(1, NORMAL_DOF))
    law = warped_mixture(
        tuple(one.curve for one in margins), tuple(c if c.has_cells else None for c in columns), normal
    )
    report = replace(
        margins[0].report,
        summary="independent columns",
        parameters=sum(one.report.parameters for one in margins),
        columns=tuple(one.report.columns[0] for one in margins),
        notes=(FEW_ROWS,),
    )
    return Density(columns, law, report, evidence=tuple(one.evidence[0] for one in margins))


def _seed(random_state: Any) -> Any:
    """An integer stays as it is, so that it gives what the same `rng` gives."""
    if isinstance(random_state, int | np.integer | np.random.Generator):
        return random_state
    return int(check_random_state(random_state).randint(2**31))
