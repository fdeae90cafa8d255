"""Models saved by earlier versions open, and give the numbers that they gave then.

`saved/` holds, for each format version, models that between them use every kind of record, unit and head.
`answers.json` holds what the version that saved them answered. Add files to it; never replace one.
"""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import entropdf
from entropdf import migration
from entropdf.assess.uncertainty import Uncertainty
from entropdf.models.additive import BUMPS
from entropdf.models.network import ACTIVATIONS
from entropdf.record import Record

SAVED = Path(__file__).parent / "saved"
ANSWERS = json.loads((SAVED / "answers.json").read_text())


def descriptions(pattern):
    return "".join(zipfile.ZipFile(path).read("model.json").decode() for path in SAVED.glob(pattern))


@pytest.mark.parametrize("resaved", [False, True])
@pytest.mark.parametrize("name", ANSWERS)
def test_a_saved_model_gives_the_same_numbers(name, resaved, tmp_path):
    density, expected = entropdf.load(SAVED / name), dict(ANSWERS[name])
    if resaved:
        density.save(tmp_path / "model")
        density = entropdf.load(tmp_path / "model")
    points = expected.pop("points")
    assert str(density.report) == expected.pop("report")
    if table := expected.pop("table", None):
        drawn = {name: values.tolist() for name, values in density.sample_table(12, rng=3).items()}
        assert drawn == {name: pytest.approx(values, abs=1e-9) for name, values in table.items()}
    queries = {
        "draws": lambda: density.sample(3, rng=4),
        "mean": lambda: density.mean(),
        "constraints": lambda: density.formula.constraints(points),
    }
    for query, numbers in expected.items():
        answer = queries[query]() if query in queries else getattr(density, query)(points)
        np.testing.assert_allclose(answer, numbers, rtol=1e-9, atol=1e-12, err_msg=query)


def test_every_kind_of_record_and_unit_is_covered():
    words = set(re.findall(r'"([\w-]+)"', descriptions("v*")))
    assert {"slope", "line", "square", "product", "patch", "levels", *BUMPS, *ACTIVATIONS} <= words
    entropdf.load(SAVED / "v2-table")
    migrated = {"cell-averaged", *(tag for name, tag in migration.TAGS.items() if name in words)}
    tags = {tag for tag, kind in Record.tagged.items() if not kind.__module__.startswith("entropdf.methods")}
    assert tags <= words | migrated


@pytest.mark.parametrize("name", ["v1-censored", "v1-masses-joint", "v2-count", "v3-evidence"])
def test_a_saved_model_has_intervals(name):
    density = entropdf.load(SAVED / name)
    low, high = Uncertainty.of(density, replicates=39).interval(lambda d: d.marginal(0).mean())
    assert 0 < high - low < density.marginal(0).std()


def test_the_format_does_not_depend_on_names_in_the_code():
    class Density(entropdf.Density):
        pass

    assert type(entropdf.load(SAVED / "v2-count")) is entropdf.Density is not Density
    assert not {"Curve", "Chain", "Density", "words"} & set(re.findall(r'"(\w+)"', descriptions("v2-*")))
