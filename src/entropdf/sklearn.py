"""`fit` as scikit-learn estimators."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.data.inputs import as_numbers, as_table, named_columns
from entropdf.data.measurements import Measurements
from entropdf.data.source import read_measurements
from entropdf.density.density import Density
from entropdf.density.laws import Laws
from entropdf.fitting import fit
from entropdf.methods.base import Effort, Method
from entropdf.models.cell_mixture import warped_mixture
from entropdf.models.student_mixture import NORMAL_DOF, StudentMixture

try:
    from sklearn.base import BaseEstimator, DensityMixin, RegressorMixin
    from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("`entropdf.sklearn` needs scikit-learn: pip install 'entropdf[sklearn]'.") from error

FEW_ROWS = "There are no more distinct rows than columns, so the columns are taken to be independent."


class MaxEntDensity(DensityMixin, BaseEstimator):
    """A density estimator with the calls of `KernelDensity`.

    Args:
        method: As for `fit`.
        kinds: As for `fit`.
        bounds: As for `fit`.
        periodic: As for `fit`.
        effort: As for `fit`.
        random_state: The seed.

    Attributes:
        density_: The fitted `entropdf.Density`.

    Examples:
        >>> entropdf.sklearn.MaxEntDensity().fit(strength[:, None]).score_samples([[500]]).round()
        array([-5.])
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
        options = {"kinds": self.kinds, "bounds": self.bounds, "periodic": self.periodic}
        options |= _amounts(weights, sample_weight)
        settings = {"method": self.method, "effort": self.effort, "rng": _seed(self.random_state)}
        X = _validated(self, X, reset=True)
        if len(X) <= 4 * self.n_features_in_ and _is_too_wide(rows := read_measurements(X, **options)):
            warnings.warn(FEW_ROWS, stacklevel=2)
            self.density_ = _independent([fit(rows.select([j]), **settings) for j in range(len(rows.names))])
        else:
            self.density_ = fit(X, **options, **settings)
        return self

    def score_samples(self, X: Any) -> Array:
        """The log-density of each row."""
        check_is_fitted(self)
        return self.density_.logpdf(_validated(self, X, reset=False)).ravel()

    def score(self, X: Any, y: Any = None) -> float:
        """The total log-likelihood."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Independent draws, `(n_samples, n_features)`. A label is its position in `density_.levels`."""
        check_is_fitted(self)
        return self.density_.sample(n_samples, _seed(random_state)).reshape(n_samples, self.n_features_in_)


class MaxEntRegressor(RegressorMixin, BaseEstimator):
    """A regressor that learns the whole law of y given X, by `entropdf.fit(..., given=...)`.

    X may have gaps and, as a frame, categories.

    Args:
        kind: That of y: "continuous" or "count". By default it is inferred.
        bounds: Those of y.
        effort: As for `fit`.
        random_state: The seed.

    Attributes:
        conditional_: The fitted `entropdf.Conditional`.

    Examples:
        >>> regressor = entropdf.sklearn.MaxEntRegressor().fit(tests["stress"][:, None], tests["cycles"])
        >>> regressor.predict_quantiles([[350], [400]], [0.1, 0.5, 0.9]).shape
        (2, 3)
    """

    def __init__(
        self, *, kind: str | None = None, bounds: Any = None, effort: Effort = "normal", random_state: Any = 0
    ) -> None:
        self.kind = kind
        self.bounds = bounds
        self.effort = effort
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_options: Any) -> MaxEntRegressor:
        """`fit_options` are further ones of `entropdf.fit`, such as `right_censored` or `groups`."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        columns = self._columns(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
        self.conditional_ = fit(
            {**columns, "y" + "_" * max(map(len, columns)) * ("y" in columns): y},
            given=list(columns),
            kinds=self.kind,
            bounds=self.bounds,
            effort=self.effort,
            rng=_seed(self.random_state),
            **_amounts(fit_options.pop("weights", None), sample_weight),
            **fit_options,
        )
        return self

    def predict_laws(self, X: Any) -> Laws:
        """The law of y at each row."""
        check_is_fitted(self)
        return self.conditional_.conditional(self._columns(X, reset=False))

    def predict(self, X: Any) -> Array:
        """The mean of y at each row."""
        return self.predict_laws(X).mean()

    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> Array:
        """`(n_samples, n_quantiles)`, or `(n_samples,)` for a single number."""
        return self.predict_laws(X).ppf(as_numbers(quantiles, "the quantiles")[..., None]).T

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        X = _validated(self, X, reset, ensure_all_finite="allow-nan")
        names = [f"x{j}" for j in range(self.n_features_in_)]
        values = [own for _, own in named] if (named := named_columns(X)) else X.T
        return dict(zip(getattr(self, "feature_names_in_", names), values, strict=True))


def _amounts(weights: Any, sample_weight: Any) -> dict[str, Any]:
    counts = None if sample_weight is None else as_numbers(sample_weight, "sample_weight")
    if counts is not None and (counts % 1).any():
        counts, weights = None, counts if weights is None else counts * weights
    return {"weights": weights, "counts": counts}


def _validated(estimator: BaseEstimator, X: Any, reset: bool, **checks: Any) -> Any:
    """A frame goes on as it is, for its names and its categories."""
    if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
        check_array(as_table(X).values, estimator=estimator, input_name="X", **checks)
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    return validate_data(estimator, X, dtype=np.float64, reset=reset, **checks)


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
