"""Maximum entropy with constraints that a network learns."""

from dataclasses import dataclass

from entropdf.arrays import Generator
from entropdf.data.observations import Observations
from entropdf.methods.base import Effort, Fit, Method
from entropdf.methods.boxed import MAX_WIDTH, check_range, data_box, finish, hidden_layers, whole_number
from entropdf.models.network import Network
from entropdf.training.networks import train_network
from entropdf.training.nodes import resample
from entropdf.training.objectives import Likelihood


@dataclass(frozen=True)
class NeuralMaxEnt(Method):
    """p(x) = exp(-λ0 - Σ λi gi(x)) on the data's box, where the gi are the outputs of a network.

    Levillain, Beaurepaire and Barra, "Neural Network Based Probability Density Function Identification".
    The defaults are their 1-D network; their 2-D one is `hidden=(40, 30, 20, 10, 5), activation="swish"`.
    Parameters are counted as they count them, without the λi, which only rescale the last layer.

    Args:
        hidden: The widths of the hidden layers.
        constraints: How many functions gi there are.
        activation: "relu", "swish", "cubic-swish", "tanh", "sigmoid", "softplus" or "gelu".
        weight_decay: Decoupled weight decay, which smooths the fit. By default it grows with the
            network and falls with the rows. The paper has none.

    Examples:
        >>> entropdf.fit(strength, entropdf.NeuralMaxEnt(hidden=(8, 4))).report.method
        'maxent'
    """

    name = "maxent"
    hidden: tuple[int, ...] = (8, 4)
    constraints: int = 1
    activation: str = "relu"
    weight_decay: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", hidden_layers(self.hidden, self.activation))
        whole_number("constraints", self.constraints, MAX_WIDTH)
        if self.weight_decay is not None:
            check_range("weight_decay", self.weight_decay, 0, 10)

    def fit(self, data: Observations, effort: Effort, rng: Generator) -> Fit:
        ends, points = data_box(data, self.name), resample(data, rng)
        sizes = (data.dim, *self.hidden, self.constraints)
        layers, multipliers = train_network(
            Likelihood(self.activation), sizes, points, ends, data.size, effort, rng, self.weight_decay
        )
        network = Network(layers, self.activation)
        summary = f"maximum entropy on a box, with constraints from {network}"
        return finish(data, points, ends, network, multipliers, summary, network.parameters, rng)
