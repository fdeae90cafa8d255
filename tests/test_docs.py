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


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a page's Python blocks in order, and return what they define."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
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
    page, truth = run("how-to/design-value.md"), stats.weibull_min(12, scale=500)
    assert page["estimate"] == pytest.approx(truth.ppf(0.01), rel=0.06)
    assert 0.8 * truth.ppf(0.01) < page["low"] < truth.ppf(0.01) < page["high"]
    assert page["risk_low"] < truth.cdf(300) < page["risk_high"] < 0.02


def test_failure_probability(run):
    page = run("how-to/failure-probability.md")
    beta = np.log(300 / 200) / np.sqrt(0.1**2 + 0.15**2 - 2 * 0.4 * 0.1 * 0.15)
    assert page["beta"] == pytest.approx(beta, abs=0.15)
    assert page["sampled"] == pytest.approx(stats.norm.sf(beta), rel=0.4)
    assert page["by_form"] == pytest.approx(page["sampled"], rel=0.25)
    # The load takes this share of the gap between the two log-medians.
    share = (0.15**2 - 0.006) / (0.1**2 + 0.15**2 - 0.012)
    assert page["design_point"] == pytest.approx([200 * 1.5**share] * 2, rel=0.05)


def test_sea_state_contour(run):
    page, outside = run("how-to/sea-state-contour.md"), 1 / 2922

    def period(hs):
        return stats.lognorm(0.06 + 0.15 * np.exp(-0.3 * hs), scale=np.exp(1.1 + 0.5 * hs**0.4))

    def logpdf(hs, tz):
        return stats.weibull_min(1.5, scale=2.8).logpdf(hs) + period(hs).logpdf(tz)

    fresh = page["sea_states"](500_000, np.random.default_rng(2))
    assert 0.5 < np.mean(~page["region"].contains(fresh)) / outside < 2
    heights = np.linspace(5, 20, 1000)
    inside = logpdf(heights, period(heights).median()) > np.quantile(logpdf(**fresh), outside)
    assert page["highest"][0] == pytest.approx(heights[inside].max(), rel=0.1)
    assert page["periods"] == pytest.approx(period(8).ppf([0.05, 0.5, 0.95]), rel=0.03)
    assert page["iform"][:, 0].max() == pytest.approx(
        stats.weibull_min(1.5, scale=2.8).isf(outside), rel=0.05
    )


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
