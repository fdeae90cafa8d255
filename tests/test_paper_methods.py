"""The papers' methods against laws and formulas that are known."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import entropdf
from entropdf import DataError, FitError
from entropdf.models.box import Box
from entropdf.models.network import Network
from entropdf.models.tilted import Tilted
from entropdf.training.normaliser import by_sobol

BOXED = ["maxent", "direct-regression", "ratio-regression", "sliced-normal"]
ALL = [*BOXED, "fractional-moments"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def l1_error(density, pdf, low, high):
    x = np.linspace(low, high, 4001)
    return np.trapezoid(np.abs(density.pdf(x) - pdf(x)), x)


def test_levillains_first_example(rng):
    data = rng.random(1000) ** 2 - rng.random(1000) ** 3
    density = entropdf.fit(data, "maxent")
    assert density.report.parameters == 57
    assert entropdf.mmd2(density, data) < 1e-4
    assert density.support.tolist() == [[data.min(), data.max()]]
    assert density.pdf(data.max() + 1e-6) == 0
    assert any("0 outside its box" in note for note in density.report.notes)


def test_levillains_second_network_finds_a_ring(rng):
    angle = rng.uniform(0, 2 * np.pi, 1000)
    data = rng.normal(1, 0.15, (1000, 1)) * np.column_stack([np.cos(angle), np.sin(angle)])
    density = entropdf.fit(data, entropdf.NeuralMaxEnt((40, 30, 20, 10, 5), activation="swish"))
    assert density.report.parameters == 2241
    assert entropdf.mmd2(density, data) < 1e-3
    assert density.pdf([0, 0]) < 0.01 * density.pdf([0, 1])


@pytest.mark.parametrize("method", ["direct-regression", "ratio-regression"])
def test_chens_example(method, rng):
    means, shares = np.array([1, 3, 6, 9]), np.array([0.2, 0.1, 0.3, 0.4])
    density = entropdf.fit(rng.normal(rng.choice(means, 100_000, p=shares), 0.5), method)
    assert l1_error(density, lambda x: stats.norm.pdf(x[:, None], means, 0.5) @ shares, -3, 13) < 0.04


def test_raw_outputs_follow_chens_relations(rng):
    law, x, uniform = stats.beta(3, 3, scale=50), np.linspace(10, 40, 7), 1 / 50
    data, p = law.rvs(50_000, rng), law.pdf(x)
    direct = entropdf.fit(data, entropdf.DirectRegression(noise_ratio=3), bounds=(0, 50))
    ratio = entropdf.fit(data, "ratio-regression", bounds=(0, 50))
    np.testing.assert_allclose(direct.formula.raw_output(x), p / (1 + p / (3 * uniform)), rtol=0.05)
    np.testing.assert_allclose(direct.pdf(x), p, rtol=0.05)  # the raw output is up to 38% too low
    np.testing.assert_allclose(ratio.formula.raw_output(x), uniform / (p + uniform), rtol=0.05)


@pytest.mark.parametrize(
    ("method", "dim"),
    [*((name, 1) for name in ALL), ("sliced-normal", 2), (entropdf.NeuralMaxEnt(constraints=3), 2)],
)
def test_the_formula_is_the_density(method, dim, rng, tmp_path):
    data = rng.gamma(6, 40, (500, dim)).squeeze()
    density = entropdf.fit(data, method, effort="fast")
    density.save(tmp_path / "model")
    formula, x = entropdf.load(tmp_path / "model").formula, density.sample(2000, rng)
    assert formula.constraints(x).shape == (2000, getattr(method, "constraints", len(formula.multipliers)))
    value = formula.log_reference(x) - formula.log_normaliser - formula.constraints(x) @ formula.multipliers
    np.testing.assert_allclose(value, density.logpdf(x), atol=1e-4)
    assert "g1(x) = " in repr(formula)


def test_missing_formulas_are_explained(rng):
    density = entropdf.fit(rng.normal(size=100), "sliced-normal")
    with pytest.raises(DataError, match="raw output"):
        density.formula.raw_output(0.0)
    with pytest.raises(DataError, match="no formula"):
        _ = replace(density, tilted=None).formula


@pytest.mark.parametrize("method", ALL)
def test_weights_and_bounds(method, rng):
    data = rng.uniform(1, 9, 20_000)
    law = stats.truncnorm(-3, 5, loc=4)
    density = entropdf.fit(data, method, weights=law.pdf(data), bounds=(1, 9))
    assert density.support.tolist() == [[1, 9]]
    assert l1_error(density, law.pdf, 0, 10) < 0.08


def test_one_declared_bound_leaves_the_other_side_to_the_data(rng):
    data = rng.gamma(9, size=(300, 2))
    density = entropdf.fit(data, "sliced-normal", bounds={1: (0, None)})
    assert density.support.tolist() == [[data[:, 0].min(), data[:, 0].max()], [0, data[:, 1].max()]]
    assert density.pdf([9, 0.01]) > 0


def test_fractional_moments_find_the_exponent(rng):
    law = stats.halfgennorm(1.5, scale=20)  # exp(-(x / 20)^1.5)
    density = entropdf.fit(law.rvs(20_000, rng), "fractional-moments")
    assert density.tilted.constraints.exponents.tolist() == [1.5]
    assert density.support.tolist() == [[0, np.inf]]
    assert density.isf(1e-6) == pytest.approx(law.isf(1e-6), rel=0.02)


def test_fractional_moments_equal_the_samples(rng):
    data = 7 * rng.weibull(3, 2000)
    density = entropdf.fit(data, "fractional-moments")
    constraints, x = density.formula.constraints, np.linspace(0, 30, 20_001)
    moments = integrate.simpson(constraints(x).T * density.pdf(x), x=x)
    assert len(moments) > 1
    np.testing.assert_allclose(moments, constraints(data).mean(0), rtol=1e-5)


def test_high_powers_cant_hide_mass_between_the_nodes(rng):
    density = entropdf.fit(rng.lognormal(size=800), "fractional-moments")  # they do here, if let
    assert l1_error(density, stats.lognorm(1).pdf, 0, 40) < 0.1


def test_a_sliced_normal_of_degree_one_is_the_normal(rng):
    data = rng.multivariate_normal([5, -300], [[1, 12], [12, 400]], 2000)
    density = entropdf.fit(data, entropdf.SlicedNormal(1), bounds={0: (-3, 13), 1: (-460, -140)})
    normal = stats.multivariate_normal(data.mean(0), np.cov(data.T, bias=True))
    np.testing.assert_allclose(density.logpdf(data), normal.logpdf(data), atol=0.02)


def test_evidence_raises_the_degree_only_when_it_helps(rng):
    noise = rng.normal(size=2000)
    assert entropdf.fit(noise, "sliced-normal").tilted.constraints.degree == 1
    two_modes = entropdf.fit(noise + rng.choice([-3, 3], 2000), "sliced-normal")
    assert two_modes.pdf(0) < two_modes.pdf([-3, 3]).min()


def test_a_full_sliced_normal_is_the_likelihoods_maximum(rng):
    data = stats.truncnorm(0.5, 3, loc=-1, scale=2).rvs(5000, rng)

    def law(theta):
        return stats.truncnorm(-theta[0] / theta[1], (5 - theta[0]) / theta[1], *theta)

    best = optimize.minimize(lambda theta: -law(theta).logpdf(data).mean(), [-1, 2], method="Nelder-Mead")
    full, scaled = (
        entropdf.fit(data, entropdf.SlicedNormal(1, full), bounds=(0, 5)) for full in (True, False)
    )
    assert l1_error(full, law(best.x).pdf, 0, 5) < 0.005 < 0.1 < l1_error(scaled, law(best.x).pdf, 0, 5)


def test_a_sliced_normal_finds_a_ring(rng, tmp_path):
    radius, angle = stats.gamma(60, scale=1 / 60), stats.vonmises(1.0)
    r, t = radius.rvs(12_000, rng), angle.rvs(12_000, rng)
    x, truth = np.c_[r * np.cos(t), r * np.sin(t)], radius.logpdf(r) + angle.logpdf(t) - np.log(r)
    entropdf.fit(x[:2000], "sliced-normal", bounds={0: (-2, 2), 1: (-2, 2)}, effort="fast").save(
        tmp_path / "model"
    )
    assert 0 < np.mean((truth - entropdf.load(tmp_path / "model").logpdf(x))[2000:]) < 0.06


def test_a_full_fit_that_its_nodes_cant_resolve_is_not_used(rng):
    data = rng.normal(size=(300, 1)) + rng.normal(0, 0.004, (300, 2))
    with pytest.raises(FitError, match="too narrow"):
        entropdf.fit(data, entropdf.SlicedNormal(1, full=True))
    normal = stats.multivariate_normal(data.mean(0), np.cov(data.T))
    density = entropdf.fit(data, entropdf.SlicedNormal(1))
    assert density.logpdf(data).mean() == pytest.approx(normal.logpdf(data).mean(), abs=0.1)


@pytest.mark.parametrize("full", [True, False])
@pytest.mark.parametrize("decimals", [1, 12])
def test_symmetric_data_gives_a_symmetric_sliced_normal(full, decimals, rng):
    half, x = rng.beta(9, 4, 100).round(decimals), np.linspace(0, 1, 41)
    density = entropdf.fit(
        np.r_[half, 1 - half].round(decimals), entropdf.SlicedNormal(full=full), bounds=(0, 1)
    )
    np.testing.assert_allclose(density.pdf(x), density.pdf(1 - x), atol=1e-5)


def corner_spike(slope, height):
    """A log-density on the unit square that is 0 but for a ramp up to `height` at the origin."""
    hidden = np.full((2, 1), -float(slope)), np.full((1, 1), float(height))
    network = Network((hidden, (np.ones((1, 1)), np.zeros((1, 1)))), "relu")
    return Tilted(Box(np.array([[0.0, 1.0], [0.0, 1.0]])), network, np.array([-1.0]), 0.0)


def test_the_normaliser_finds_mass_between_the_training_points(rng):
    model = corner_spike(200, 8)
    fitted, error = by_sobol(model, rng.random((1000, 2)), model.reference.ends, rng)
    exact = np.log1p((np.exp(8) - 1 - 8 - 8**2 / 2) / 200**2)
    assert abs(fitted.log_normaliser - exact) < 4 * error < 0.1 * exact
    assert 8 <= fitted.ceiling < 8.1


def test_a_spike_that_no_point_sees_is_refused(rng):
    model = corner_spike(1e6, 30)
    with pytest.raises(FitError, match="auto"):
        by_sobol(model, rng.random((1000, 2)), model.reference.ends, rng)


@pytest.mark.parametrize("log_normaliser", [0.0, 50.0])
def test_sampling_gives_up_on_an_unsound_model(log_normaliser, rng):
    with pytest.raises(FitError, match="sampled"):
        replace(corner_spike(1, 1), log_normaliser=log_normaliser, ceiling=50.0).sample(10, rng)


@pytest.mark.parametrize(
    ("method", "shape", "offset", "cause"),
    [
        *((name, (50, 9), 0, "at most 8 columns") for name in BOXED),
        (entropdf.SlicedNormal(6), (500, 5), 0, "461 monomials"),
        (entropdf.SlicedNormal(3, full=True), (500, 5), 0, "limit of 35 for a full fit"),
        (entropdf.SlicedNormal(6), 5, 0, "linearly dependent"),
        ("fractional-moments", (50, 2), 9, "one column"),
        ("fractional-moments", 50, 0, "positive"),
        ("fractional-moments", 50, 1e9, "offset"),
    ],
)
def test_unsuitable_data_is_refused(method, shape, offset, cause, rng):
    with pytest.raises(DataError, match=cause):
        entropdf.fit(rng.normal(offset, 1, shape), method)


@pytest.mark.parametrize(
    ("method", "argument", "value"),
    [
        (entropdf.NeuralMaxEnt, "hidden", ()),
        (entropdf.NeuralMaxEnt, "hidden", (8, 0)),
        (entropdf.NeuralMaxEnt, "constraints", 1.5),
        (entropdf.NeuralMaxEnt, "activation", "ReLU6"),
        (entropdf.NeuralMaxEnt, "weight_decay", -1),
        (entropdf.DirectRegression, "noise_ratio", float("nan")),
        (entropdf.RatioRegression, "hidden", "wide"),
        (entropdf.FractionalMoments, "max_moments", 0),
        (entropdf.SlicedNormal, "degree", True),
        (entropdf.SlicedNormal, "full", "yes"),
    ],
)
def test_bad_arguments_are_named(method, argument, value):
    with pytest.raises(DataError, match=argument):
        method(**{argument: value})


def test_fixed_constraints_need_no_jax():
    script = (
        "import sys, entropdf\n"
        "for method in 'sliced-normal', 'fractional-moments':\n"
        "    entropdf.fit([1.2, 2.31, 2.9, 4.456, 7.0], method).formula\n"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
