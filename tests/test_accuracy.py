"""The default fit finds each kind of structure that it has a part for."""

import jax
import numpy as np
import pytest
from scipy import integrate, stats

import entropdf


def loss(density, x, truth):
    """The Kullback-Leibler divergence, in a form whose terms are all positive."""
    return 2 * np.mean(np.expm1((density.logpdf(x) - truth) / 2) ** 2)


@pytest.mark.parametrize(
    ("law", "name"),
    [(stats.lognorm(0.8), "lognormal"), (stats.norm(), "normal"), (stats.weibull_min(1.6), "Weibull")],
)
def test_a_classical_law_is_left_alone(law, name):
    density = entropdf.fit(law.rvs(20_000, random_state=0))
    assert density.report.summary.startswith(name)
    assert "no further structure found" in density.report.summary
    assert density.isf(1e-6) == pytest.approx(law.isf(1e-6), rel=0.15)


def test_light_tails_stay_light():
    quantiles = np.array(
        [entropdf.fit(stats.norm.rvs(size=1000, random_state=s)).isf(1e-6) for s in range(20)]
    )
    np.testing.assert_allclose(quantiles, stats.norm.isf(1e-6), rtol=0.35)


def test_the_error_keeps_falling_on_a_law_with_a_step():
    parts, grid = (stats.gamma(4), stats.uniform(5, 2)), np.linspace(-2, 30, 200_001)
    truth, errors = 0.7 * parts[0].pdf(grid) + 0.3 * parts[1].pdf(grid), []
    for n in (1000, 30_000, 1_000_000):
        x = np.r_[parts[0].rvs(7 * n // 10, random_state=0), parts[1].rvs(3 * n // 10, random_state=1)]
        errors.append(
            integrate.trapezoid((np.sqrt(entropdf.fit(x).pdf(grid)) - np.sqrt(truth)) ** 2, grid) / 2
        )
    assert errors[0] < 0.006
    assert errors[1] < errors[0] / 5
    assert errors[2] < errors[1] / 3


def shuffled_chain(r, n):
    a = r.normal(size=n)
    b = r.normal(np.sin(2 * a), 0.3)
    c = r.normal(0, np.exp(b))
    log_density = (
        stats.norm.logpdf(a) + stats.norm.logpdf(b, np.sin(2 * a), 0.3) + stats.norm.logpdf(c, 0, np.exp(b))
    )
    return np.c_[c, a, b], log_density


def rotated_curve(r, n):
    a = r.normal(size=n)
    b = r.normal(a**2, 0.3)
    return np.c_[a, b] @ [[0.8, 0.6], [-0.6, 0.8]], stats.norm.logpdf(a) + stats.norm.logpdf(b, a**2, 0.3)


def rotated_chain(r, n):
    a = r.normal(size=n)
    b = r.normal(np.sin(2 * a), 0.3)
    c = r.normal(b**2 + np.abs(a), 0.3)
    noise = stats.norm.logpdf([b - np.sin(2 * a), c - b**2 - np.abs(a)], 0, 0.3).sum(0)
    return np.c_[a, b, c] @ stats.ortho_group.rvs(3, random_state=0), stats.norm.logpdf(a) + noise


def ring(r, n):
    radius, angle = r.normal(1, 0.12, n), r.uniform(0, 2 * np.pi, n)
    points = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return points, stats.norm.logpdf(radius, 1, 0.12) - np.log(2 * np.pi * radius)


def heavy_and_wide(r, n):
    law = stats.multivariate_t(shape=0.5 + 0.5 * np.eye(12), df=4)
    x = law.rvs(n, random_state=r)
    return x, law.logpdf(x)


@pytest.mark.parametrize(
    ("draw", "chosen", "limit"),
    [
        (shuffled_chain, "chain", 0.015),
        (rotated_curve, "rotated", 0.01),
        (rotated_chain, "rotated", 0.025),
        (ring, "tilted", 0.015),
        (heavy_and_wide, "Student's t", 0.04),
    ],
)
def test_structure_in_several_columns(draw, chosen, limit):
    r = np.random.default_rng(0)
    density = entropdf.fit(draw(r, 3000)[0])
    assert chosen in density.report.summary
    assert loss(density, *draw(r, 20_000)) < limit


def test_fifty_columns_are_normalised():
    truth = stats.multivariate_normal(cov=0.8 ** np.abs(np.subtract.outer(np.arange(50), np.arange(50))))
    density = entropdf.fit(truth.rvs(3000, random_state=0), effort="fast")
    x = truth.rvs(40_000, random_state=1)
    assert np.mean(np.exp(density.logpdf(x) - truth.logpdf(x))) == pytest.approx(1, abs=0.03)


def test_a_seed_repeats_and_a_new_size_compiles_nothing(caplog):
    r = np.random.default_rng(0)
    x = ring(r, 500)[0]
    np.testing.assert_array_equal(entropdf.fit(x).logpdf(x), entropdf.fit(x).logpdf(x))
    with jax.log_compiles():
        entropdf.fit(ring(r, 1700)[0]).logpdf(x[:77])
        assert "Compiling" not in caplog.text
        jax.jit(lambda value: value + 1)(np.zeros(7))
        assert "Compiling" in caplog.text
