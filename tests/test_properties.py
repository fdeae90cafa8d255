"""Any finite table gives a valid density or a DataError, and so does any altered model file."""

import json
import zipfile

import numpy as np
import pytest

import entropdf
from entropdf import DataError
from entropdf.archive import VERSION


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
    if r.random() < 0.3 and not {"bounds", "periodic"} & set(options):
        options["kinds"] = {0: (kind := str(r.choice(["count", "category"])))}
        rates = r.lognormal(r.uniform(-2, 9), r.choice([0.1, 2]), n) * (r.random(n) < r.uniform(0.3, 2))
        x[:, 0] = r.poisson(rates) if kind == "count" else r.zipf(1.7, n) % r.integers(2, 900)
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


def causes_to_refuse(x, options):
    """Those that hold for this table, each as words of its message. They are judged generously."""
    known = ~np.isnan(x)
    rows, weights = known.any(1), options.get("weights", np.ones(len(x)))
    columns = [values[seen] for values, seen in zip(x.T, known.T, strict=True)]
    if rows.sum() < max(3, x.shape[1] + 1) or min(map(len, columns)) < 3:
        yield from ("rows", "missing", "one value")
        return
    if weights[rows].sum() ** 2 < 2 * (weights[rows] ** 2).sum():
        yield "One weight dwarfs"
    if options.get("right_censored", {0: ~rows})[0][known[:, 0]].all():
        yield "With no failure"
    if "right_censored" in options and options.get("kinds", {}).get(0) == "category":
        yield "can't be censored"
    if "periodic" in options:
        columns.append(columns[0] % 7 % 7)
        if np.ptp(np.quantile(columns[-1], [0.25, 0.75])) < 1e-8:
            yield "almost none of its period"
    for values in columns:
        if np.abs(values).max() > 1e250:
            yield "past the limit"
        elif np.ptp(values) <= 1e-15 * np.abs(values).max():
            yield from ("is constant", "bounds")
        elif np.ptp(values) > 1e50 * (middle := np.ptp(np.quantile(values, [0.25, 0.75]))) or middle < 1e-250:
            yield "its middle half spans"
    if x.shape[1] > 1 and np.abs(x[known]).max() < 1e250:
        whole = x[known.all(1)] - x[known.all(1)][:1]
        if np.linalg.matrix_rank(whole / (np.abs(whole).max(0, initial=0) + 1e-300), 1e-5) < x.shape[1]:
            yield "linearly dependent"


@pytest.mark.parametrize("seed", range(150))
def test_any_table_gives_a_density_or_a_data_error(seed):
    x, options = odd_case(seed)
    try:
        density = entropdf.fit(x, **options)
    except DataError as error:
        refusal = str(error)
    else:
        assert_valid(density)
        assert np.isfinite(density.logpdf(x[~np.isnan(x).any(1)])).all()
        return
    assert any(cause in refusal for cause in causes_to_refuse(x, options)), refusal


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
        model,
        tmp_path / "newer",
        lambda content: content.replace(b'"version": %d,' % VERSION, b'"version": 99,', 1),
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
