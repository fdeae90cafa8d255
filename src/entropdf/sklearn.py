"""`fit` as a scikit-learn estimator."""

from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.inputs import as_numbers, as_table
from entropdf.fitting import fit
from entropdf.methods.base import Effort, Method

try:
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.utils import check_array, check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("`entropdf.sklearn` needs scikit-learn: pip install 'entropdf[sklearn]'.") from error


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
        self.density_ = fit(
            self._validated(X, reset=True),
            self.method,
            weights=weights,
            counts=counts,
            kinds=self.kinds,
            bounds=self.bounds,
            periodic=self.periodic,
            effort=self.effort,
            rng=_seed(self.random_state),
        )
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


def _seed(random_state: Any) -> Any:
    """An integer stays as it is, so that it gives what the same `rng` gives."""
    if isinstance(random_state, int | np.integer | np.random.Generator):
        return random_state
    return int(check_random_state(random_state).randint(2**31))
