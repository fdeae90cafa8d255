"""`mmd2` against its definition and against closed forms."""

import tracemalloc

import numpy as np
import pytest

import entropdf
from entropdf.assess import mmd

PROFILES = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "laplace": lambda r: np.exp(-r),
    "inverse-multiquadric": lambda r: (1 + r**2) ** -0.5,
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def by_definition(x, y, sigma, kernel):
    def mean(u, v):
        return PROFILES[kernel](np.linalg.norm(u[:, None] - v, axis=-1) / sigma).mean()

    return mean(x, x) + mean(y, y) - 2 * mean(x, y)


def between_normals(shift, dim, sigma):
    """The Gaussian kernel's MMD² between two standard normal laws that lie `shift` apart."""
    return 2 * (1 + 2 / sigma**2) ** (-dim / 2) * -np.expm1(-(shift**2) / (2 * sigma**2 + 4))


@pytest.mark.parametrize("kernel", PROFILES)
@pytest.mark.parametrize("dim", [1, 3])
def test_every_route_gives_the_definition(kernel, dim, rng):
    x, y = rng.normal(size=(700, dim)), rng.normal(0.4, 1.3, (300, dim))
    expected = by_definition(x, y, 0.8, kernel)
    assert entropdf.mmd2(x, y, 0.8, kernel=kernel) == pytest.approx(expected, rel=1e-10)
    assert entropdf.mmd2(x, x, 0.8, kernel=kernel) < 1e-15
    # Repeating the rows leaves the empirical law as it is, and reaches the routes for large samples.
    assert entropdf.mmd2(x.repeat(60, 0), y, 0.8, kernel=kernel) == pytest.approx(
        expected, rel=1e-3 if dim == 1 else 0.1
    )


@pytest.mark.parametrize(("rows", "dim"), [(1_000_000, 1), (200_000, 2)])
def test_large_samples_take_little_memory(rows, dim, rng):
    x, y = rng.normal(size=(2, rows, dim))
    y[:, 0] += 0.5
    tracemalloc.start()
    value = entropdf.mmd2(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert value == pytest.approx(between_normals(0.5, dim, 0.5), rel=0.05)
    assert peak < 400 * rows


def normal_density(mean, rng):
    """Exactly the standard normal about `mean`, but for a truncation 8 deviations out."""
    data = rng.normal(size=(200, len(mean)))
    data -= data.mean(0)
    data = data @ np.linalg.inv(np.linalg.cholesky(data.T @ data / len(data))).T + mean
    bounds = {j: (centre - 8, centre + 8) for j, centre in enumerate(mean)}
    return entropdf.fit(data, entropdf.SlicedNormal(1), bounds=bounds)


def test_a_one_dimensional_density_adds_no_noise(rng):
    density, x = normal_density([0], rng), rng.normal(size=1000)
    within = np.exp(-2 * (x[:, None] - x) ** 2).mean()
    expected = within + 1 / 3 - 2 * np.mean(np.exp(-(x**2) / 2.5) / np.sqrt(5))
    assert entropdf.mmd2(density, x) == pytest.approx(expected, abs=1e-6)
    assert entropdf.mmd2(normal_density([0.1], rng), density) == pytest.approx(
        between_normals(0.1, 1, 0.5), abs=1e-6
    )


def test_densities_in_two_dimensions(rng, monkeypatch):
    one, other = normal_density([0, 0], rng), normal_density([1, 0], rng)
    assert entropdf.mmd2(one, other) == pytest.approx(between_normals(1, 2, 0.5), rel=0.08)
    monkeypatch.setattr(mmd, "DENSITY_POINTS", 512)  # so few draws lie 3.5e-3 from each other
    assert np.mean([entropdf.mmd2(one, one, rng=seed) for seed in range(30)]) < 1.5e-3


def test_named_columns_are_matched(rng):
    u, v = rng.normal(size=50), rng.normal(5, 1, 50)
    assert entropdf.mmd2({"u": u, "v": v}, {"v": v, "u": u}) < 1e-15


@pytest.mark.parametrize(
    ("other", "options", "cause"),
    [
        ([], {}, "empty"),
        ([1, np.nan], {}, "Row 1"),
        ([[1, 2]], {}, "columns"),
        ([1], {"sigma": 0}, "sigma"),
        ([1], {"kernel": "cubic"}, "laplace"),
    ],
)
def test_unusable_input(other, options, cause):
    with pytest.raises(entropdf.DataError, match=cause):
        entropdf.mmd2([0, 1], other, **options)
