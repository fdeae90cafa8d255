"""A mixture of normal laws in one dimension."""

import numpy as np
from scipy import special

from entropdf.arrays import LOG_2PI, Array, logsumexp, softmax
from entropdf.models.families import WEAK
from entropdf.models.parametric import Reference


class NormalMixture(Reference):
    """θ holds log-weights, means, the log-widths' deviations from a shared one, and that shared one.

    Means and widths are measured from `centre` in units of `spread`.
    """

    def __init__(self, parts: int, centre: float, spread: float, equal_widths: bool = False) -> None:
        self.parts, self.centre, self.spread, self.free = parts, centre, spread, not equal_widths
        self.name = f"a mixture of {parts} normal laws"
        self.prior_precision = np.repeat([0.3, WEAK, 1e8 if equal_widths else 1, WEAK], [parts] * 3 + [1])
        self.prior_mean = np.zeros(3 * parts + 1)

    def pack(self, weights: Array, means: Array, widths: Array) -> Array:
        log_weights, log_widths = np.log(weights), np.log(widths / self.spread)
        shared, offsets = (
            log_widths.mean() if self.free else weights @ log_widths,
            (means - self.centre) / self.spread,
        )
        return np.concatenate(
            [log_weights - log_weights.mean(), offsets, (log_widths - shared) * self.free, [shared]]
        )

    def unpack(self, theta: Array) -> tuple[Array, Array, Array]:
        """Weights, means and widths."""
        log_weights, offsets, deviations = theta[:-1].reshape(3, self.parts)
        widths = self.spread * np.exp(deviations + theta[-1])
        return softmax(log_weights), self.centre + self.spread * offsets, widths

    def cdf(self, theta: Array, x: Array) -> Array:
        weights, means, widths = self.unpack(theta)
        return weights @ special.ndtr((x - means[:, None]) / widths[:, None])

    def log_density(self, theta: Array, x: Array) -> Array:
        weights, means, widths = self.unpack(theta)
        u = (x - means[:, None]) / widths[:, None]
        return logsumexp(np.log(weights / widths)[:, None] - 0.5 * (u * u + LOG_2PI))

    def masses(self, theta: Array, edges: Array) -> tuple[Array, Array]:
        weights, means, widths = (values[:, None] for values in self.unpack(theta))
        u = np.minimum(np.maximum((edges - means) / widths, -9), 9)
        rows = np.empty((3 * self.parts + 2, len(edges)))
        parts, bells, by_width = rows[1:-1].reshape(3, self.parts, -1)
        special.ndtr(u, out=parts)
        parts -= np.matmul(weights.T, parts, out=rows[:1])
        parts *= weights
        np.multiply(np.exp(u * u * -0.5), weights / -np.sqrt(2 * np.pi), out=bells)
        np.multiply(bells, u, out=by_width).sum(0, out=rows[-1])
        bells *= self.spread / widths
        changes = rows[:, 1:] - rows[:, :-1]
        return changes[0], changes[1:]

    def landmarks(self, theta: Array) -> Array:
        return self.unpack(theta)[1]
