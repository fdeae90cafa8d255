"""The code in the docs runs, and the how-to pages reach the known answers."""

import doctest
import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import entropdf

DOCS = Path(__file__).parents[1] / "docs"


def blocks_of(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a page's Python blocks in order, and return what they define."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        blocks = blocks_of(page)
        assert blocks
        exec(compile("\n".join(blocks), page, "exec"), names := {})
        return names

    return run


@pytest.mark.parametrize(
    "page",
    [
        "adapters.md",
        "checking.md",
        "data.md",
        "conditionals.md",
        "designs.md",
        "queries.md",
        "uncertainty.md",
        "../README.md",
    ],
)
def test_reference_pages_run(run, page):
    run(page)


def test_design_value(run):
    page = run("how-to/design-value.md")
    assert [page["estimate"], page["a_basis"], page["b_basis"]] == pytest.approx([54.2, 46, 53], abs=1)
    assert page["risk"][0] < 1 / 60 < page["risk"][1] < 0.1  # none of the 60 failed


def test_failure_probability(run):
    page = run("how-to/failure-probability.md")
    seen = stats.binomtest(int(np.sum(page["margin"](page["sea"].to_numpy()) < 0)), 2894).proportion_ci(0.9)
    assert seen.low < page["sampled"] < seen.high
    assert page["by_form"] == pytest.approx(page["sampled"], rel=0.25)
    assert page["margin"](page["design_point"][None]) == pytest.approx(0, abs=0.01)


def test_the_form_recipe_on_a_known_law():
    covariance = [[0.1**2, 0.006], [0.006, 0.15**2]]
    rows = np.exp(np.random.default_rng(1).multivariate_normal(np.log([300, 200]), covariance, 5000))
    density = entropdf.fit({"resistance": rows[:, 0], "load": rows[:, 1]})
    page = {"density": density, "margin": lambda x: x[:, 0] - x[:, 1]}
    exec(blocks_of("how-to/failure-probability.md")[-1], page)
    sampled = np.mean(page["margin"](density.sample(1_000_000, rng=0)) < 0)
    beta = np.log(300 / 200) / np.sqrt(0.1**2 + 0.15**2 - 2 * 0.4 * 0.1 * 0.15)
    assert page["beta"] == pytest.approx(beta, abs=0.15)
    assert sampled == pytest.approx(stats.norm.sf(beta), rel=0.4)
    assert page["by_form"] == pytest.approx(sampled, rel=0.25)
    # The load takes this share of the gap between the two log-medians.
    share = (0.15**2 - 0.006) / (0.1**2 + 0.15**2 - 0.012)
    assert page["design_point"] == pytest.approx([200 * 1.5**share] * 2, rel=0.05)


def test_sea_state_contour(run):
    page = run("how-to/sea-state-contour.md")
    sea = page["sea"]
    assert page["iform"][:, 0].max() == pytest.approx(sea["wave"].quantile(0.999), rel=0.05)
    assert 1 <= page["outside"] <= 6
    assert page["surges"][1] == pytest.approx(sea["surge"][(sea["wave"] - 8).abs() < 0.7].median(), abs=0.08)


def test_sn_curve(run):
    page = run("how-to/sn-curve.md")
    assert page["b10"] == pytest.approx([7400, 75, 15, 2.5], rel=0.05)
    assert page["lower"] == pytest.approx([5600, 63, 12, 1.5], rel=0.1)


def test_warranty(run):
    page = run("how-to/warranty.md")
    assert page["claims"] == pytest.approx(0.24, abs=0.01) and page["claims"] < page["most"] < 0.35
    assert page["ageing"][0] < 1 < page["ageing"][1] and page["service"] == pytest.approx(7000, rel=0.01)
    assert page["weibull"].report.estimates == pytest.approx(
        {"c": 1.05845, "loc": 0, "scale": 26296.8}, rel=1e-4
    )


def test_return_level(run):
    page = run("how-to/return-level.md")
    assert page["levels"] == pytest.approx([60, 80], abs=1)
    assert (page["low"] < [66, 107]).all() and (page["high"] > [66, 107]).all()


@pytest.mark.parametrize("name", [*entropdf.__all__, "sklearn.MaxEntDensity", "sklearn.MaxEntRegressor"])
def test_a_public_name_is_documented_and_its_example_runs(run, name):
    public = getattr(entropdf.sklearn if "." in name else entropdf, name.split(".")[-1])
    assert f"::: entropdf.{name}\n" in (DOCS / "reference.md").read_text(encoding="utf-8")
    if inspect.isfunction(public):
        assert all(f"{argument}:" in public.__doc__ for argument in inspect.signature(public).parameters)
    example = doctest.DocTestParser().get_doctest(public.__doc__, run("reference.md"), name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed
