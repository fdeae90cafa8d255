"""Hand-written derivatives and closed forms, against independent routes."""

import numpy as np
import pytest
from scipy import integrate, stats

from entropdf.methods.auto.mixtures import grow_mixtures
from entropdf.models import families
from entropdf.models.lookup import Lookup
from entropdf.models.normal_mixture import NormalMixture
from entropdf.models.student_mixture import NORMAL_DOF, StudentMixture
from entropdf.models.unit_tilt import Axis, TrainedTilt, Units
from entropdf.training.em import Expectation, Mixtures, Shrinkage

EDGES = np.r_[-np.inf, np.linspace(0, 4, 200), np.inf]
QUARTILES = np.array([1.0, 1.7, 2.6])
LOW, HIGH = families.Edge(0.0, 0.1, 1), families.Edge(4.0, 0.1, -1)
AXIS = Axis(EDGES[1:-1], EDGES[1:-1], np.r_[0, (EDGES[1:-2] + EDGES[2:-1]) / 2, 4], np.full(201, 0.01))
MODELS = [
    *(families.OpenFamily(form, 1.7, 1.2) for form in families.OPEN_FORMS),
    *(families.EdgedFamily(form, edge, QUARTILES) for form in families.EDGED_FORMS for edge in (LOW, HIGH)),
    *(families.BoxedFamily(form, LOW, HIGH) for form in families.BOXED_FORMS),
    NormalMixture(3, 1.7, 1.2),
    TrainedTilt(
        NormalMixture(2, 1.7, 1.2),
        AXIS,
        Units(np.arange(5) % 3, np.linspace(0.5, 3, 5), np.full(5, 0.8)),
        1.0,
    ),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_masses_match_the_density_and_their_derivatives(model):
    theta = model.prior_mean + 0.2 * np.random.default_rng(0).normal(size=len(model.prior_mean))
    with np.errstate(all="ignore"):
        masses, derivatives = model.masses(theta, EDGES)
        for cell in (20, 100, 170):
            exact = integrate.quad(
                lambda x: np.exp(model.log_density(theta, np.array([x])))[0], *EDGES[cell : cell + 2]
            )
            assert masses[cell] == pytest.approx(exact[0], rel=1e-3, abs=1e-12)
        steps = 1e-6 * np.eye(len(theta))
        expected = [
            (model.masses(theta + step, EDGES)[0] - model.masses(theta - step, EDGES)[0]) / 2e-6
            for step in steps
        ]
    np.testing.assert_allclose(derivatives, expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("dof", [3.0, 1e8])
def test_student_mixtures_match_scipy(dof):
    r = np.random.default_rng(0)
    roots = r.normal(size=(4, 3, 5))
    law = StudentMixture(
        np.array([0.1, 0.2, 0.3, 0.4]), r.normal(size=(4, 3)), roots @ roots.mT, np.full(4, dof)
    )
    x = r.normal(size=(50, 3)) * np.geomspace(1, 30, 50)[:, None]
    parts = [
        stats.multivariate_t(mean, shape, dof).logpdf(x)
        for mean, shape in zip(law.means, law.shapes, strict=True)
    ]
    np.testing.assert_allclose(
        law.logpdf(x), np.logaddexp.reduce(np.log(law.weights)[:, None] + parts), rtol=1e-4
    )
    x[:, 1] = 0.7
    expected = law.logpdf(x[:20]) - law.marginal([1]).logpdf(x[:1, [1]])
    np.testing.assert_allclose(law.given([1], x[0, [1]]).logpdf(x[:20, [0, 2]]), expected, rtol=1e-5)


@pytest.mark.parametrize("dof", [4.0, NORMAL_DOF])
@pytest.mark.parametrize("width", [0.5, 1e-4])
def test_a_step_of_em_in_either_precision(dof, width):
    r = np.random.default_rng(0)
    means, shapes = np.array([[0.0, 0], [3, 4]]), np.array([np.eye(2), width**2 * np.eye(2)])
    x = np.r_[r.normal(size=(30_000, 2)), r.normal(means[1], width, (30_000, 2))]
    state, rows = Mixtures(np.full((1, 2), 0.5), means[None], shapes[None], dof), Expectation(x, False)
    parts = np.array(
        [stats.multivariate_t(*part, df=dof).pdf(x) / 2 for part in zip(means, shapes, strict=True)]
    )
    np.testing.assert_allclose(rows.log_densities(state)[0], np.log(parts.sum(0)), atol=1e-3)
    pulls = parts[1] / parts.sum(0) / (dof + ((x - means[1]) ** 2).sum(1) / width**2)
    stepped = rows.run(state, np.ones((1, len(x))), Shrinkage(0, 0), 1)
    np.testing.assert_allclose(stepped.means[0, 1], np.average(x, 0, pulls), atol=1e-4 * width)


def test_many_rows_in_folds_choose_the_degrees_of_freedom():
    r = np.random.default_rng(0)
    x = stats.multivariate_t(np.zeros(3), df=5).rvs(40_000, r)
    assert next(grow_mixtures(x, np.ones(len(x)), 3, r)).state.dof == 5


def test_a_look_up_is_a_binary_search():
    r = np.random.default_rng(0)
    knots = np.sort(np.r_[r.random(3000) ** 4, [0.5] * 3])
    x = np.r_[r.random(50_000), knots, np.nextafter(knots, 0), 0, 1]
    np.testing.assert_array_equal(Lookup(knots, lambda p: p)(x), knots.searchsorted(x, "right"))
