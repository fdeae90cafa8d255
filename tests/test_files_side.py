"""Side columns (weights, flags, groups, limits) give the same from every file and container."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from entropdf.data.files import open_table
from entropdf.data.inputs import as_side_column, as_table

X = np.random.default_rng(0).normal(20, 3, 12).round(2)
DAYS = ["2020-01-02", "2020-01-01", None]
SIDES = {  # three cells, their numbers, their labels
    "limits": ([1.5, np.inf, None], [1.5, np.inf, np.nan], None),
    "spelled limits": (["Inf", "-infinity", "2"], [np.inf, -np.inf, 2], None),
    "booleans": ([True, False, True], [1, 0, 1], None),
    "words for true": (["yes", "No", None], [1, 0, np.nan], None),
    "T and F": (["T", "F", "F"], [1, 0, 0], None),
    "F and S": (["S", "F", None], [1, 0, np.nan], ("F", "S")),
    "F alone": (["F", "F", "F"], [0, 0, 0], ("F",)),
    "batches": (["1", "2", "2b"], [0, 1, 2], ("1", "2", "2b")),
    "dates": (pd.to_datetime(DAYS).date.tolist(), [1, 0, np.nan], (DAYS[1], DAYS[0])),
}


def tables(frame, folder):
    yield as_table(frame, extra=["side"])
    yield as_table(pl.from_pandas(frame), extra=["side"])
    for name, write in (("t.csv", frame.to_csv), ("t.parquet", frame.to_parquet)):
        write(folder / name, index=False)
        yield open_table(folder / name, extra=["side"]).read()


@pytest.mark.parametrize("case", SIDES)
def test_numbers_stay_and_other_text_gives_labels(tmp_path, case):
    cells, numbers, labels = SIDES[case]
    for table in tables(pd.DataFrame({"side": cells * 4, "x": X}), tmp_path):
        assert_array_equal(table.values, np.c_[X, numbers * 4])
        found = table.categories.get("side")
        assert (found and tuple(label[:10] for label in found)) == labels
    values, found = as_side_column(cells, "groups")
    assert_array_equal(values, numbers)
    assert found == labels


def test_any_number_of_labels_and_infinite_measurements(tmp_path):
    names, x = [f"unit {k:04}" for k in range(1200)], np.r_[np.inf, np.sin(np.arange(1199))]
    for table in tables(pd.DataFrame({"side": names, "x": x}), tmp_path):
        assert table.categories == {"side": tuple(names)}
        assert_array_equal(table.values, np.c_[x, np.arange(1200)])


def test_a_run_out_beside_worded_flags_is_no_code(tmp_path):
    frame = pd.DataFrame({"x": np.r_[X, 9999, 9999], "side": ["F"] * 12 + ["S"] * 2})
    assert [len(table.values) for table in tables(frame, tmp_path)] == [14] * 4
