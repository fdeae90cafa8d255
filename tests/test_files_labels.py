"""Categories in files and frames: every route gives the same labels and the same codes."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import entropdf
from entropdf import DataError
from entropdf.data import source
from entropdf.data.files import table_file, text
from entropdf.data.source import read_measurements

r = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "site": r.choice(np.array(["West, upper", "None", "São Paulo", "ND", None]), 90),
        "passed": r.random(90) < 0.4,
        "visits": r.poisson(3, 90),
        "load": r.normal(20, 3, 90).round(2),
    }
)
NAMES = list(FRAME)


def assert_same(rows, expected):
    assert (rows.names, rows.kinds, rows.labels) == (expected.names, expected.kinds, expected.labels)
    assert_array_equal(rows.values, expected.values)


def decoded(rows, j=0):
    return [None if np.isnan(code) else rows.labels[j][int(code)] for code in rows.values[:, j]]


@pytest.fixture
def written(tmp_path):
    def written(content):
        (path := tmp_path / "table.csv").write_text(content, encoding="utf-8")
        return path

    return written


@pytest.mark.parametrize(
    ("ending", "writer"), [("csv", "to_csv"), ("xlsx", "to_excel"), ("pq", "to_parquet")]
)
def test_a_file_is_read_as_its_frame_is(tmp_path, ending, writer):
    getattr(FRAME, writer)(path := tmp_path / f"table.{ending}", index=False)
    assert_same(read_measurements(path, columns=NAMES), read_measurements(FRAME))
    assert read_measurements(path).names == ("passed", "visits", "load")
    assert_same(read_measurements(path, kinds={"site": "category"}), read_measurements(FRAME))


def test_labels_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 600)
    (path := tmp_path / "table.csv").write_text(2 * FRAME.to_csv(index=False), encoding="utf-8")
    for names in (NAMES, ["site"]):
        assert_same(read_measurements(path, columns=names), read_measurements(pd.concat(2 * [FRAME[names]])))


def test_a_dictionary_keeps_its_order_and_needs_no_naming(tmp_path):
    frame = pd.DataFrame({"size": pd.Categorical(["M", "NA", None, "S"] * 20, ["S", "unused", "NA", "M"])})
    frame.assign(id=pd.Categorical([f"u{k}" for k in range(80)]), kept=True).to_parquet(
        path := tmp_path / "t.pq"
    )
    assert_same(rows := read_measurements(path), read_measurements(frame))
    assert rows.labels == (("S", "NA", "M"),)


def test_npy(tmp_path):
    frame = FRAME.dropna()
    np.save(path := tmp_path / "t.npy", frame.to_records(index=False, column_dtypes={"site": "U12"}))
    assert_same(read_measurements(path, columns=NAMES), read_measurements(frame))


@pytest.mark.parametrize("names", [["site"], ["site", "load"]])
def test_a_streamed_folder_whose_parts_have_other_labels(tmp_path, monkeypatch, names):
    frame = FRAME.dropna().sort_values("site", ascending=False)[names]
    frame[:30].to_csv(tmp_path / "a.csv", index=False)
    frame[30:].to_parquet(tmp_path / "b.parquet", index=False)
    monkeypatch.setattr(source, "STREAM_ABOVE_CELLS", 10)
    monkeypatch.setattr(table_file, "BATCH_CELLS", 10)
    assert_same(read_measurements(tmp_path, columns=names), read_measurements(frame))


def test_which_words_are_missing(written):
    path = written("zone,x\n" + "NA,1.5\nEU,2.5\n,3.5\nlost,4\nnone,4.5\n" * 3)
    options = {"columns": ["zone", "x"]}
    assert decoded(read_measurements(path, **options))[:5] == [None, "EU", None, "lost", "none"]
    assert decoded(read_measurements(path, **options, missing="none"))[:5] == [
        "NA",
        "EU",
        None,
        "lost",
        "none",
    ]
    assert decoded(read_measurements(path, **options, missing=["lost", 0]))[:4] == [None, "EU", None, None]
    assert "Took 'NA' in 'zone'" in str(entropdf.fit(path, columns="zone").report)


@pytest.mark.parametrize(
    "labels", [["Group 1", "Group 2"], ["New York", "San Jose"], ["Good", "Poor", "Average", "Fine", "Bad"]]
)
def test_labels_that_look_like_something_else(written, labels):
    cells = np.random.default_rng(1).choice(labels, 60).tolist()
    assert decoded(read_measurements(written("\n".join(["x", *cells])), columns="x")) == cells


def test_subtotals_are_no_level_and_a_hard_space_is_a_space(written):
    path = written("site,x\n" + "a b,1.5\n" * 8 + "a\xa0b,2\nTotal,14\nc,2.5\nc,3.5\nTotal,6\n")
    assert decoded(read_measurements(path, columns=["site", "x"])) == ["a b"] * 9 + ["c"] * 2


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"u{k}" for k in range(99)], "'v'.*ids or free text"),
        ([f"t{k % 1500}" for k in range(9000)], "'v' has 1,001 or more.*at most 1,000"),
        ([f"{k % 30} kg" for k in range(99)], "Line 2.*'0 kg' is not a number"),
        (["1", "2", "3+", "1", "2"], "Line 4.*'3\\+' is not a number.*kinds="),
        (["TRUE", "false"] * 1100 + ["maybe"], "Line 2202.*neither true nor false"),
    ],
)
def test_what_is_refused(written, cells, message):
    with pytest.raises(DataError, match=message):
        read_measurements(
            written("w,v\n" + "".join(f"1.5,{cell}\n" for cell in cells)).as_posix(), columns="v"
        )


def test_a_declared_category_may_mix_numbers_and_words(written):
    path = written("a,b\n" + "1,4\n2,8\n3+,4\n1,6\n" * 3)
    rows = read_measurements(path, kinds="category")
    assert rows.labels == (("1", "2", "3+"), ()) and rows.values[:4].T.tolist() == [
        [0, 1, 2, 0],
        [4, 8, 4, 6],
    ]


@pytest.mark.parametrize(
    "data",
    [
        pa.table({"x": pa.array(["a", None, "b", "a"]).dictionary_encode(), "y": [1, 2, 3, 4]}),
        {"x": ["a", pd.NaT, "b", "a"], "y": [1, 2, 3, 4]},
        {"x": ["a", " ", "b", "a"], "y": [1, 2, 3, 4]},
    ],
    ids=["arrow", "NaT", "blank"],
)
def test_missing_labels_in_frames(data):
    assert decoded(read_measurements(data)) == ["a", None, "b", "a"]


def test_bins_of_pandas_are_labels():
    bins = pd.Series(pd.cut([1, 2, 3, 12], [0, 5, 20]))
    assert entropdf.fit(bins).pdf(bins).tolist() == pytest.approx([0.75, 0.75, 0.75, 0.25])


def test_a_partition_without_any_label():
    frame = pd.DataFrame({"x": [None] * 4 + list("abab"), "y": np.arange(8.0)})
    assert_same(read_measurements(dd.from_pandas(frame, npartitions=2)), read_measurements(frame))
