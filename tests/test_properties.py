"""Any finite table gives a valid density or a DataError, and so does any altered model file."""

import json
import zipfile

import numpy as np
import pytest

import entropdf
from entropdf import DataError


def odd_column(r, n):
    makers = [
        lambda: r.normal(size=n),
        lambda: r.standard_cauchy(n) ** 3,
        lambda: r.integers(0, r.integers(2, 12), n),
        lambda: np.exp(r.normal(0, 20, n)),
        lambda: r.gamma(0.03, size=n),
        lambda: r.random(n) * (r.random(n) < r.random()),
        lambda: r.choice(r.normal(size=r.integers(1, 9)), n),
        lambda: np.arange(n),
        lambda: 1 + r.integers(0, 50, n) * 2.0**-52,
        lambda: np.where(r.random(n) < 0.05, 10.0 ** r.uniform(3, 40, n), r.normal(size=n)),
        lambda: np.round(r.lognormal(0, 2, n), 1),
        lambda: r.beta(0.05, 0.05, n),
        lambda: r.choice([-1e308, 1e308, 0, 5e-324], n),
    ]
    with np.errstate(all="ignore"):
        scaled = r.choice(makers)() * r.choice([1, 1, 1, -1, 1e-150, 1e150]) + r.choice([0, 0, 0, 1e9])
    return np.nan_to_num(scaled)


def odd_case(seed):
    r = np.random.default_rng(seed)
    n, dim = r.choice([3, 4, 6, 15, 40, 200, 1500]), r.choice([1, 1, 1, 2, 3])
    x = np.column_stack([odd_column(r, n) for _ in range(dim)])
    options = {"effort": "fast" if dim > 1 else "normal"}
    if r.random() < 0.2:
        options["weights"] = r.lognormal(0, r.choice([0.5, 3]), n)
    if r.random() < 0.2:
        options["bounds"] = {0: (x[:, 0].min(), r.choice([x[:, 0].max(), None]))}
    elif r.random() < 0.15:
        options["right_censored"] = {0: r.random(n) < r.random()}
    elif r.random() < 0.1:
        options["periodic"] = {0: (0, 7)}
    if r.random() < 0.15:
        x[r.random(x.shape) < 0.2] = np.nan
    return x, options


def assert_valid(density):
    draws = density.sample(200, rng=0)
    assert np.isfinite(draws).all()
    assert np.isfinite(density.logpdf(draws)).all()
    if density.dim == 1:
        assert (np.diff(density.cdf(np.sort(draws))) >= -1e-12).all()
        np.testing.assert_allclose(density.cdf(draws) + density.sf(draws), 1, atol=1e-6)


@pytest.mark.parametrize("seed", range(150))
def test_any_table_gives_a_density_or_a_data_error(seed):
    x, options = odd_case(seed)
    try:
        density = entropdf.fit(x, **options)
    except DataError:
        return
    assert_valid(density)
    assert np.isfinite(density.logpdf(x[~np.isnan(x).any(1)])).all()


@pytest.fixture(scope="module", params=[1, 2])
def model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model"
    entropdf.fit(np.random.default_rng(0).gamma(2, size=(300, request.param)), effort="fast").save(path)
    return path


def test_a_truncated_or_flipped_file_is_refused_or_unchanged(model, tmp_path):
    content, r, path = model.read_bytes(), np.random.default_rng(0), tmp_path / "altered"
    expected, refused = entropdf.load(model).sample(5, rng=0), 0
    for trial in range(120):
        altered = bytearray(content[: r.integers(len(content))] if trial % 3 == 0 else content)
        if trial % 3:
            altered[r.integers(len(altered))] ^= 1 << r.integers(8)
        path.write_bytes(altered)
        try:
            np.testing.assert_array_equal(entropdf.load(path).sample(5, rng=0), expected)
        except DataError:
            refused += 1
    assert refused > 100


def rewritten(model, path, change):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, change(content) if name == "model.json" else content)
    return path


def test_an_edited_description_is_refused_or_valid(model, tmp_path):
    r = np.random.default_rng(0)

    def edit(content):
        node = root = json.loads(content)
        while True:
            key = r.choice(list(node)) if isinstance(node, dict) else r.integers(len(node))
            if not (node[key] and isinstance(node[key], dict | list)) or r.random() < 0.1:
                node[key] = [None, -1, 0, 1e300, "os.system", [], {"array": 0}][r.integers(7)]
                return json.dumps(root)
            node = node[key]

    refused = 0
    for _ in range(150):
        try:
            assert_valid(entropdf.load(rewritten(model, tmp_path / "edited", edit)))
        except DataError:
            refused += 1
    assert refused > 100


def test_a_newer_file_says_so(model, tmp_path):
    path = rewritten(
        model, tmp_path / "newer", lambda content: content.replace(b'"version": 1,', b'"version": 99,', 1)
    )
    with pytest.raises(DataError, match="newer entropdf"):
        entropdf.load(path)


def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    density, path = entropdf.load(model), tmp_path / "model"
    path.write_text("old")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupt)
    with pytest.raises(KeyboardInterrupt):
        density.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model", "old")]
