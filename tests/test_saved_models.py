"""Models saved by earlier versions open, and give the numbers that they gave then.

`saved/` holds, for each format version, models that between them use every kind of record, and
`expected.json` their log-densities at the time. Add files to it; never replace one.
"""

import json
import re
import zipfile
from inspect import isabstract
from pathlib import Path

import numpy as np
import pytest

import entropdf
from entropdf.record import Record

SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_model_gives_the_same_numbers(name):
    points, log_densities = EXPECTED[name]
    np.testing.assert_allclose(entropdf.load(SAVED / name).logpdf(points), log_densities, rtol=1e-9)


def test_every_kind_of_model_record_is_covered():
    entropdf.load(SAVED / next(iter(EXPECTED)))
    descriptions = "".join(zipfile.ZipFile(SAVED / name).read("model.json").decode() for name in EXPECTED)
    kinds = {
        name
        for name, kind in Record.kinds.items()
        if kind.__module__.startswith(("entropdf.models", "entropdf.density")) and not isabstract(kind)
    }
    assert kinds <= set(re.findall(r'"kind": "(\w+)"', descriptions))
