"""Maximum entropy under fractional moments."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from entropdf.arrays import Array, Generator, logsumexp
from entropdf.data.observations import Observations
from entropdf.errors import DataError, FitError
from entropdf.methods.base import Effort, Fit, Method
from entropdf.methods.boxed import finish, whole_number
from entropdf.models.moments import Powers
from entropdf.progress import progress
from entropdf.training.newton import best_multipliers
from entropdf.training.nodes import resample

# On a fixed ladder the search can't amplify rounding errors, and the formula is easy to write down.
EXPONENTS = np.array([float(f"{exponent:.2g}") for exponent in 2 ** np.arange(-5, 5.01, 1 / 8)])
STRIDES = {"fast": 16, "normal": 8, "thorough": 2}  # between the exponents that are tried as a new one
MAX_MOMENTS = 10
MIN_VARIATION = 1e-4  # the least coefficient of variation
MAX_CANCELLATION = 1e8  # between the terms λi gi
NODES = 512


@dataclass(frozen=True)
class FractionalMoments(Method):
    """p(x) = exp(-λ0 - Σ λi x^αi) for x > 0, in one dimension.

    Novi Inverardi and Tagliani, "Maximum Entropy Density Estimation from Fractional Moments". The λi and
    the exponents αi maximise the likelihood, and their count minimises the BIC. Zero has a meaning here,
    so the result depends on the data's offset, though not on its unit.

    Args:
        max_moments: The most moments that are tried.

    Examples:
        >>> entropdf.fit(strength, entropdf.FractionalMoments(max_moments=2)).report.method
        'fractional-moments'
    """

    name = "fractional-moments"
    max_moments: int = 5

    def __post_init__(self) -> None:
        whole_number("max_moments", self.max_moments, MAX_MOMENTS)

    def fit(self, data: Observations, effort: Effort, rng: Generator) -> Fit:
        _check_applies(data)
        column, pool = data.columns[0], resample(data, rng)
        zero = float(column.to_model(np.zeros(1))[0])
        ends = np.maximum(data.support, zero)
        values = np.abs(data.points(rng)[:, 0] - zero)  # a rounding cell may reach past 0
        unit = float(np.average(values, weights=data.weights))
        search = _Search(values / unit, data.weights / data.size, (ends[0] - zero) / unit)
        chosen: tuple[int, ...] = ()
        candidates = []
        with progress("Choosing exponents", self.max_moments) as advance:
            for _ in range(self.max_moments):
                candidates.append(chosen := search.extend(chosen, STRIDES[effort]))
                advance()
        parameter_cost = np.log(data.size) / (2 * data.size)
        chosen = min(candidates, key=lambda rungs: search.loss(rungs) + 2 * len(rungs) * parameter_cost)
        if search.loss(chosen) == np.inf:
            raise FitError(f"No fractional moments of {column.name!r} give a density. Use method 'auto'.")
        powers = Powers(EXPONENTS[list(chosen)], zero, unit)
        listed = ", ".join(f"{exponent:g}" for exponent in powers.exponents)
        summary = f"maximum entropy under the moments of order {listed} (chosen by BIC)"
        return finish(data, pool, ends, powers, search.solve(chosen)[0], summary, 2 * len(chosen), rng)


def _check_applies(data: Observations) -> None:
    column, way_out = data.columns[0], "Use method 'auto'"
    least, greatest = column.seen
    if data.dim > 1:
        raise DataError(f"Fractional moments fit one column, and the data has {data.dim}. {way_out}.")
    if least <= 0:
        raise DataError(
            f"Fractional moments need positive values, and column {column.name!r} holds {least:g}. "
            f"{way_out}, or shift the data."
        )
    if greatest - least < MIN_VARIATION * greatest:
        raise DataError(
            f"Column {column.name!r} lies so far from 0, beside its spread, that its powers can't be told "
            f"apart. {way_out}, or subtract an offset."
        )


def _log_rule(centre: float, spread: float, reach: Array, count: int) -> tuple[Array, Array]:
    """Log-nodes and log-weights of the midpoint rule in t, where log x = centre + spread sinh t."""
    first, last = np.arcsinh((reach - centre) / spread)
    step = (last - first) / count
    t = first + step * (np.arange(count) + 0.5)
    nodes = centre + spread * np.sinh(t)
    return nodes, nodes + np.log(spread * np.cosh(t) * step)


class _Search:
    """The likelihood of sets of exponents, each given as rising positions in `EXPONENTS`."""

    def __init__(self, values: Array, shares: Array, ends: Array) -> None:
        logs = np.log(values)
        centre = float(shares @ logs)
        spread = float(np.sqrt(shares @ (logs - centre) ** 2))
        self.open = ends[1] == np.inf
        with np.errstate(divide="ignore"):
            reach = np.clip(np.log(ends), logs.min() - 30, logs.max() + 5 + 5 * spread)
        self.nodes, self.log_weights = _log_rule(centre, spread, reach, NODES)
        self.fresh_rule = _log_rule(centre, spread, reach, 4 * NODES)
        self.near = self.nodes < logs.max() + spread
        self.exponents = EXPONENTS[EXPONENTS * reach[1] < 300]
        self.moments = np.array([shares @ np.expm1(exponent * logs) for exponent in self.exponents])
        self.solve = cache(self._solve)

    def loss(self, rungs: tuple[int, ...]) -> float:
        valid = len(set(rungs)) == len(rungs) and 0 <= rungs[0] <= rungs[-1] < len(self.exponents)
        return self.solve(rungs)[1] if valid else np.inf

    def extend(self, rungs: tuple[int, ...], stride: int) -> tuple[int, ...]:
        """Add the best exponent, then move one, or two neighbours, for as long as that helps."""
        added = (tuple(sorted((*rungs, new))) for new in range(0, len(EXPONENTS), stride))
        best = min(added, key=self.loss)
        single = np.eye(len(best), dtype=int)
        moves = np.r_[single, single[1:] + single[:-1], single[1:] - single[:-1]]
        for size in (8, 4, 2, 1):
            while True:
                moved = (tuple(sorted(row)) for row in (best + size * np.r_[moves, -moves]).tolist())
                trial = min(moved, key=self.loss)
                if not self.loss(trial) < self.loss(best) - 1e-6:
                    break
                best = trial
        return best

    def _solve(self, rungs: tuple[int, ...]) -> tuple[Array, float]:
        """The multipliers and the mean negative log-likelihood; infinite if they give no density."""
        exponents, moments = self.exponents[list(rungs)], self.moments[list(rungs)]
        excess = np.expm1(np.outer(self.nodes, exponents)) - moments
        if len(rungs) == 1:  # exact on the half line
            multipliers = 1 / (exponents * (1 + moments))
        else:  # far nodes make the problem stiff, so they join once the solution is close
            multipliers, _ = best_multipliers(excess[self.near], self.log_weights[self.near], 0 * moments)
        if self._usable(exponents, multipliers, moments):
            multipliers, loss = best_multipliers(excess, self.log_weights, multipliers)
            if self._usable(exponents, multipliers, moments) and self._resolved(
                exponents, multipliers, moments, loss
            ):
                return multipliers, loss
        return multipliers, np.inf

    @np.errstate(all="ignore")
    def _usable(self, exponents: Array, multipliers: Array, moments: Array) -> bool:
        """Whether the terms keep their digits, and no hump of mass hides past the last node."""
        logs = np.geomspace(self.nodes[-1], 600 / exponents[-1], 64)
        slopes = np.exp(np.outer(logs, exponents)) @ (exponents * multipliers)
        decays = not self.open or (multipliers[-1] > 0 and slopes.min() > 2)
        return bool(decays and np.abs(multipliers) @ (1 + moments) < MAX_CANCELLATION)

    def _resolved(self, exponents: Array, multipliers: Array, moments: Array, loss: float) -> bool:
        """Whether denser nodes confirm the loss, and see no sharp peak. The search would exploit either."""
        nodes, log_weights = self.fresh_rule
        logs = log_weights - (np.expm1(np.outer(nodes, exponents)) - moments) @ multipliers
        rises = np.diff(logs)
        sharp = (rises[:-1] > 0) & (rises[1:] < 0) & (np.diff(rises) < -1)
        return bool(abs(logsumexp(logs) - loss) < 1e-3 and not sharp.any())
