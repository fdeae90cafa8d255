"""What every method promises, in one dimension and in two."""

import numpy as np
import pytest
from scipy import stats

import entropdf
from entropdf.methods import METHODS

CASES = [(name, dim) for name in METHODS for dim in (1, 2) if (name, dim) != ("fractional-moments", 2)]
DRAWS = 40_000


def fitted(data, method, **options):
    return entropdf.fit(data, method, effort="fast", **options)


@pytest.fixture(scope="module", params=CASES, ids=lambda case: f"{case[0]}-{case[1]}d")
def case(request):
    """A method, its data (positive, skewed, and curved in two dimensions), and its density."""
    method, dim = request.param
    rng = np.random.default_rng(0)
    first = rng.gamma(5, 3, 600)
    data = first if dim == 1 else np.column_stack([first, rng.normal(np.log(first), 0.3)])
    return method, data, fitted(data, method)


@pytest.fixture(scope="module")
def cells(case):
    """The edges of a grid over the support, and each cell's mass by the midpoint rule on `pdf`."""
    _, data, density = case
    edges = []
    for values, (low, high) in zip(data.reshape(len(data), -1).T, density.support, strict=True):
        centre, spread = values.mean(), values.std()
        reach = np.arcsinh(np.clip((np.array([low, high]) - centre) / spread, -200, 200))
        edges.append(centre + spread * np.sinh(np.linspace(*reach, 36_001 if density.dim == 1 else 601)))
    middles = np.stack(np.meshgrid(*[(side[1:] + side[:-1]) / 2 for side in edges], indexing="ij"), -1)
    volumes = np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0)
    return edges, density.pdf(middles.squeeze()) * volumes


def test_mass_is_one(cells):
    assert cells[1].sum() == pytest.approx(1, abs=1e-3)


def test_draws_agree_with_the_density(case, cells):
    density, (edges, masses) = case[2], cells
    stride = len(masses) // (100 if density.dim == 1 else 30)
    for axis in range(density.dim):
        masses = np.add.reduceat(masses, np.arange(0, masses.shape[axis], stride), axis)
    counts = np.histogramdd(density.sample(DRAWS, rng=1), [side[::stride] for side in edges])[0]
    common = masses * DRAWS > 10
    observed, expected = counts[common], masses[common] * DRAWS
    assert stats.chi2.sf(((observed - expected) ** 2 / expected).sum(), common.sum()) > 1e-3


def test_it_fits_the_data(case):
    _, data, density = case
    normal = stats.multivariate_normal(data.mean(0), np.cov(data.T))
    assert density.logpdf(data).mean() > normal.logpdf(data).mean() - 0.01
    assert density.report.rows == len(data)


def test_save_and_load(case, tmp_path):
    _, data, density = case
    density.save(tmp_path / "model")
    loaded = entropdf.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.logpdf(data), density.logpdf(data))
    np.testing.assert_array_equal(loaded.sample(50, rng=2), density.sample(50, rng=2))
    assert loaded.report == density.report


def test_change_of_units(case):
    method, data, density = case
    scale = np.array([3.7e9, 1.3e-7])[: density.dim]
    offset = 0 if method in ("auto", "fractional-moments") else -41.3 * scale  # zero has a meaning there
    converted = data * scale + offset
    np.testing.assert_allclose(
        fitted(converted, method).logpdf(converted) + np.log(scale).sum(), density.logpdf(data), atol=1e-4
    )
