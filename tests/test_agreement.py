"""The default's contract on every kind of column: density, draws, marginals, conditionals and boxes agree.

Each model is of one discrete or part-discrete column `a`, a continuous `y` that depends on it, and a flag.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import entropdf
from entropdf.density.points import to_model
from entropdf.models.cell_mixture import CellMixture
from entropdf.models.stretch import Stretch
from entropdf.models.student_mixture import StudentMixture

DRAWS = 200_000
COLUMNS = {
    "continuous": lambda u, r: u,
    "bounded": lambda u, r: np.exp(u / 2),
    "point masses": lambda u, r: u.clip(-0.3, 1.2),
    "levels": lambda u, r: np.array([-2, 0.5, 0.7, 9])[np.digitize(u, [-1, 0, 0.5])],
    "count": lambda u, r: r.poisson(np.exp(u / 2)),
    "category": lambda u, r: np.array(["b", "c", "a"])[np.digitize(u, [-0.5, 0.7])],
}


def chain_of(density):
    law = density.law.inner
    law = law.inner if any(isinstance(warp, Stretch) for warp in getattr(law, "margins", ())) else law
    return next(member for member in getattr(law, "members", [law]) if member.order)


def as_mixture(density):
    """The same columns under a mixture that is set by hand, since a chain may win every race."""
    chain = chain_of(density)
    links = [chain.links[chain.order.index(j)] for j in range(3)]
    warps = tuple(link.warp or link.residual for link in links)
    shapes = np.array([0.3 + 0.4 * np.eye(3), 0.8 * np.eye(3) - 0.1])
    mixture = StudentMixture(
        np.array([0.6, 0.4]), np.array([[0.4] * 3, [-0.6] * 3]), shapes, np.full(2, 30.0)
    )
    return replace(density, law=CellMixture(warps, tuple(link.encoding.column for link in links), mixture))


@pytest.fixture(scope="module", params=[*COLUMNS, "point masses, mixture", "count, mixture"])
def case(request):
    r = np.random.default_rng(0)
    u = r.normal(size=1500)
    y, flag = r.normal(np.sin(2 * u) + u, 0.5), r.random(1500) < special.expit(2 * u * u - 2)
    density = entropdf.fit(
        {"a": COLUMNS[request.param.split(",")[0]](u, r), "y": y, "flag": flag}, effort="fast"
    )
    density = as_mixture(density) if "mixture" in request.param else density
    return density, density.sample(DRAWS, rng=1)


def rule(column, draws):
    """Nodes and weights that sum over a column's cells and integrate between them."""
    atoms = np.arange(60.0) if column.kind == "count" else np.array(column.atoms)
    others = draws[~column.at_atom(draws)]
    if not len(others):
        return atoms, np.ones(len(atoms))
    edges = np.unique(np.r_[np.quantile(others, special.ndtr(np.linspace(-4.5, 4.5, 240))), atoms])
    return np.r_[atoms, (edges[1:] + edges[:-1]) / 2], np.r_[np.ones(len(atoms)), np.diff(edges)]


def close(share, expected, rows):
    return abs(share - expected) < 4 * np.sqrt(expected * (1 - expected) / rows) + 0.002


def test_the_density_sums_to_one_and_is_that_of_the_draws(case):
    density, draws = case
    nodes, weights = zip(*map(rule, density.columns, draws.T, strict=True), strict=True)
    grid = np.stack(np.meshgrid(*nodes, indexing="ij"), -1).reshape(-1, 3)
    masses = density.pdf(grid) * np.einsum("i,j,k->ijk", *weights).ravel()
    assert masses.sum() == pytest.approx(1, abs=2e-3)
    for function in (lambda x: x[:, 2] * np.tanh(x[:, 0] - 0.5), lambda x: np.cos(x[:, 0] - x[:, 1])):
        assert masses @ function(grid) == pytest.approx(function(draws).mean(), abs=0.008)


def test_boxes_hold_their_share_of_the_draws(case):
    density, draws = case
    middle = np.quantile(draws[:, 0], 0.5, method="lower")
    for lower, upper in (([middle, 0, 1], [np.inf, 1.5, 1]), ([-np.inf] * 3, [middle, np.inf, 0])):
        mass = density.probability(lower, upper)
        assert close(((draws >= lower) & (draws <= upper)).all(1).mean(), mass.value, DRAWS)
        assert mass.error < 0.01 * mass.value + 1e-3  # finer than a count of draws would be


def test_marginals_are_those_of_the_draws(case):
    density, draws = case
    for j in (0, 1):
        at = np.quantile(draws[:, j], [0.05, 0.4, 0.8], method="lower")
        np.testing.assert_allclose(density.marginal(j).cdf(at), np.mean(draws[:, [j]] <= at, 0), atol=0.007)


def test_conditionals_are_those_of_the_draws(case):
    density, draws = case
    flagged = draws[draws[:, 2] == 1]
    two = density.conditional({"flag": True})
    np.testing.assert_allclose(
        two.sample(40_000, rng=0).mean(0), flagged[:, :2].mean(0), atol=0.03 * draws.std()
    )
    share = density.probability({"flag": 1}).value
    np.testing.assert_allclose(two.pdf(flagged[:50, :2]) * share, density.pdf(flagged[:50]), rtol=0.01)
    values, counts = np.unique(flagged[:, 0], return_counts=True)
    if counts.max() > 1:
        rows = flagged[flagged[:, 0] == values[counts.argmax()], 1]
        given = density.conditional({"a": values[counts.argmax()], "flag": 1})
        assert stats.kstest(rows, given.cdf).pvalue > 1e-3
    near = draws[np.abs(draws[:, 1] - 0.5) < 0.03]
    given = density.conditional({"y": 0.5})
    assert close(near[:, 2].mean(), given.probability({"flag": 1}).value, len(near))


def test_a_discrete_column_that_is_left_over(case):
    density, _ = case
    a = density.sample(1, rng=3)[0, 0]
    heights = density.pdf([[a, 0.2, 0], [a, 0.2, 1]])
    np.testing.assert_allclose(
        density.conditional({"a": a, "y": 0.2}).pdf([0, 1]), heights / heights.sum(), rtol=1e-6
    )


def test_it_is_saved_whole_and_has_a_formula(case, tmp_path):
    density, draws = case
    density.save(tmp_path / "model")
    loaded, x = entropdf.load(tmp_path / "model"), draws[:200]
    np.testing.assert_array_equal(
        loaded.logpdf(loaded.sample_table(9, rng=0)), density.logpdf(density.sample_table(9, rng=0))
    )
    formula = loaded.formula
    tilt = formula.log_normaliser + formula.constraints(x) @ formula.multipliers
    np.testing.assert_allclose(formula.log_reference(x) - tilt, density.logpdf(x), atol=1e-9)
    assert "links" in repr(formula)


def test_a_link_answers_for_a_batch_of_contexts():
    r = np.random.default_rng(0)
    x = r.normal(size=2000)
    k = np.where(r.random(2000) < special.expit(3 * x), 4, r.poisson(2 + np.abs(x)))
    density = entropdf.fit(
        {"group": np.digitize(x, [-1, 0, 1]) * 1.5, "k": k}, kinds={"group": "category"}, effort="fast"
    )
    chain = chain_of(density)
    rows = np.array(list(product([0, 1.5, 4.5], range(8))))
    laws, z = list(chain.along(to_model(density.columns, rows)))[1]
    assert laws.link.head.pieces > 5
    lower, upper = density.columns[1].box(rows[:, 1])
    masses = np.exp(laws.logpdf(z)) * (upper - lower)
    np.testing.assert_allclose(np.exp(laws.log_mass(lower, upper)), masses, rtol=1e-6)
    np.testing.assert_allclose(laws.cdf(upper), masses.reshape(3, 8).cumsum(1).ravel(), rtol=1e-6)
    np.testing.assert_allclose(laws.cdf(z) + laws.sf(z), 1)
    np.testing.assert_allclose(laws.ppf(laws.cdf(z)), z, atol=1e-6)
    assert masses[20] == pytest.approx(np.mean(k[x > 1] == 4), abs=0.04)
    assert masses[4] == pytest.approx(np.mean(k[x < -1] == 4), abs=0.06)
