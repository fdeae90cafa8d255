"""Chen's two methods: regress on labels that tell the sample from uniform noise.

Dajun Chen, "Fit probability density function without knowing the form of distribution".
"""

from dataclasses import dataclass, replace

import numpy as np

from entropdf.arrays import Generator
from entropdf.data.observations import Observations
from entropdf.methods.base import Effort, Fit, Method
from entropdf.methods.boxed import check_range, data_box, finish, hidden_layers
from entropdf.models.label_network import LabelNetwork
from entropdf.training.networks import train_network
from entropdf.training.nodes import resample
from entropdf.training.objectives import LeastSquares

HIDDEN = (16, 16)
ACTIVATION = "tanh"
MAX_NOISE_RATIO = 1e9


@dataclass(frozen=True)
class DirectRegression(Method):
    """Method one. The sample is labelled a = q n2/n1 and the noise 0, so the output is f = p / (1 + p/a).

    The density returned is a f / (a - f), normalised. `density.formula.raw_output(x)` gives f.

    Args:
        hidden: The widths of the hidden layers.
        noise_ratio: n2/n1, the number of uniform points for each row. It is a weight, and costs nothing.
        activation: As for `NeuralMaxEnt`.

    Examples:
        >>> entropdf.fit(strength, entropdf.DirectRegression(noise_ratio=100)).report.method
        'direct-regression'
    """

    name = "direct-regression"
    hidden: tuple[int, ...] = HIDDEN
    noise_ratio: float = 1000
    activation: str = ACTIVATION

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", hidden_layers(self.hidden, self.activation))
        check_range("noise_ratio", self.noise_ratio, 1, MAX_NOISE_RATIO)

    def fit(self, data: Observations, effort: Effort, rng: Generator) -> Fit:
        return _regress(self, float(self.noise_ratio), data, effort, rng)


@dataclass(frozen=True)
class RatioRegression(Method):
    """Method two. The sample is labelled 0 and as much noise 1, so the output is f = q / (p + q).

    The density returned is q (1/f - 1), normalised. `density.formula.raw_output(x)` gives f.

    Args:
        hidden: The widths of the hidden layers.
        activation: As for `NeuralMaxEnt`.

    Examples:
        >>> entropdf.fit(strength, entropdf.RatioRegression()).report.method
        'ratio-regression'
    """

    name = "ratio-regression"
    hidden: tuple[int, ...] = HIDDEN
    activation: str = ACTIVATION

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", hidden_layers(self.hidden, self.activation))

    def fit(self, data: Observations, effort: Effort, rng: Generator) -> Fit:
        return _regress(self, 1.0, data, effort, rng)


def _regress(
    method: DirectRegression | RatioRegression,
    noise_ratio: float,
    data: Observations,
    effort: Effort,
    rng: Generator,
) -> Fit:
    ends, points = data_box(data, method.name), resample(data, rng)
    sizes = (data.dim, *method.hidden, 1)
    objective = LeastSquares(method.activation)
    layers, _ = train_network(objective, sizes, points, ends, data.size, effort, rng, shared=noise_ratio)
    network = LabelNetwork(layers, method.activation, noise_ratio, isinstance(method, DirectRegression))
    summary = f"least squares on labels, with a noise ratio of {noise_ratio:g}, by {network}"
    fit = finish(data, points, ends, network, np.array([-1.0]), summary, network.parameters, rng)
    assert fit.formula is not None
    mass = np.exp(fit.formula.log_normaliser)
    doubt = "" if abs(mass - 1) < 0.1 else " So far from 1, the regression fitted poorly: use method 'auto'."
    return replace(fit, notes=(*fit.notes, f"The mass was {mass:.3f} before it was normalised.{doubt}"))
