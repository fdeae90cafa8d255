"""`to_jax`, against the NumPy answers and their differences."""

from pathlib import Path

import jax
import numpy as np
import numpyro
import pytest
from numpyro.infer import MCMC, NUTS

import entropdf

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize(
    "name", ["v1-masses", "v2-count", "v1-periodic", "v1-tilted", "v2-table", "v3-stretched"]
)
def test_values_and_gradients(name):
    density = entropdf.load(SAVED / name)
    x = density.sample(30, rng=0).reshape(30, -1)
    x[25:] *= np.linspace(0.5, 4, 5)[:, None] ** (np.array(density.kinds) == "continuous")
    points = x if density.dim > 1 else x[:, 0]
    with jax.enable_x64():
        heights, slopes = map(np.array, jax.jit(jax.vmap(jax.value_and_grad(density.to_jax())))(points))
    np.testing.assert_allclose(heights, density.logpdf(points), rtol=1e-8, atol=1e-7)
    for j, column in enumerate(density.columns):
        smooth = (
            ~column.at_atom(x[:, j]) & (x[:, j] > column.low) & (x[:, j] < column.high) & np.isfinite(heights)
        )
        step = 1e-7 * column.scale * np.eye(density.dim)[j]
        differences = (density.logpdf(x[smooth] + step) - density.logpdf(x[smooth] - step)).ravel() / 2e-7
        np.testing.assert_allclose(
            slopes.reshape(x.shape)[smooth, j] * column.scale, differences, rtol=1e-4, atol=1e-4
        )


@pytest.mark.filterwarnings("error::UserWarning")
def test_single_precision_under_vmap():
    density = entropdf.load(SAVED / "v1-units-rotated")
    x = density.sample(6, rng=0).astype(np.float32)
    heights = jax.vmap(jax.vmap(density.to_jax()))(x.reshape(2, 3, -1))
    np.testing.assert_array_equal(heights.ravel(), density.logpdf(x.astype(float)).astype(np.float32))


def test_a_second_derivative_is_refused():
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        jax.hessian(entropdf.load(SAVED / "v1-masses").to_jax())(1.0)


def test_a_fit_is_a_prior_in_numpyro():
    rng = np.random.default_rng(0)
    density = entropdf.fit(rng.multivariate_normal([1, 2], [[1, 0.8], [0.8, 1]], 1500), effort="fast")
    log_prior = density.to_jax()

    def model():
        anywhere = numpyro.distributions.ImproperUniform(numpyro.distributions.constraints.real, (), (2,))
        numpyro.factor("prior", log_prior(theta := numpyro.sample("theta", anywhere)))
        numpyro.sample("reading", numpyro.distributions.Normal(theta[0], 1), obs=3.0)

    sampler = MCMC(NUTS(model), num_warmup=200, num_samples=2000, progress_bar=False)
    sampler.run(jax.random.key(0))
    draws = sampler.get_samples()["theta"]
    assert draws.dtype == np.float32 and not jax.config.jax_enable_x64
    np.testing.assert_allclose([draws.mean(0), draws.std(0)], [[2, 2.8], np.sqrt([0.5, 0.68])], atol=0.12)
