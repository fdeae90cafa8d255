"""The HTML report and the notebook card."""

import os
import shutil

import numpy as np
import pytest

import entropdf

NAME = "<b>$x$&"
ESCAPED = "&lt;b&gt;$x$&amp;"
QUIET = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    return {NAME: rng.normal(size=300), "y": rng.gamma(4, size=300)}


@pytest.fixture(scope="module")
def line(data):
    return entropdf.fit(data[NAME], effort="fast")


def written(tmp_path, *arguments):
    entropdf.write_report(tmp_path / "page.html", *arguments)
    return (tmp_path / "page.html").read_text(encoding="utf-8")


def test_page_in_a_browser(tmp_path, data):
    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    density = entropdf.fit(data, effort="fast", rng=17)
    written(tmp_path, density, data)
    url, events = (tmp_path / "page.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET.split()).new_page()
        page.set_viewport_size({"width": 700, "height": 900})
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(url)
        assert events == [url]
        assert page.inner_text("h1") == f"Density of {NAME}, y" and not page.locator("b, script").count()
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 500)") == [True] * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 700
        assert page.inner_text(".verdict").startswith("Passed")
        text = page.inner_text("body")
    assert density.report.data_hash in text and "seed (rng)\t17" in text and entropdf.__version__ in text
    rows = {cells[0]: cells[1:] for cells in (row.split("\t") for row in text.splitlines())}
    low, high = map(float, rows["0.5"][3].split(" to "))
    assert low < float(rows["0.5"][2]) < high and low < np.median(data["y"]) < high
    assert rows["0.0001"][0].endswith("*") and not rows["0.05"][0].endswith("*")


def test_a_wrong_density_is_reported_as_failed(tmp_path, line, data):
    page = written(tmp_path, line, data["y"])
    assert 'class="verdict failed">Failed' in page and "other rows than those fitted" in page


def test_without_data_there_is_no_verdict(tmp_path, line):
    page = written(tmp_path, line)
    assert "Not checked" in page and "Passed" not in page


def test_a_failure_keeps_the_old_page(tmp_path, line):
    (tmp_path / "page.html").write_text("old")
    with pytest.raises(entropdf.DataError):
        written(tmp_path, line, np.ones((5, 3)))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_notebook_card(data):
    card = entropdf.fit({NAME: data[NAME]}, effort="fast")._repr_html_()
    assert ESCAPED in card and NAME not in card and "data:image/png" in card
    assert "<style" not in card  # it would restyle the whole notebook


def test_a_category_has_shares_and_its_labels_stay_text(tmp_path):
    labels = [NAME, "b", "b", "b"] * 10
    page = written(tmp_path, entropdf.fit(labels), labels)
    assert f"<th>{ESCAPED}</th><td>0.250</td><td>0.250</td>" in page and f"<td>{ESCAPED}</td>" in page
    assert NAME not in page and "Quantiles" not in page
