"""Workbooks, Parquet, .npy and folders."""

import contextlib
import datetime
import decimal
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from entropdf.data.files import ReadOptions, open_table, workbook
from entropdf.errors import DataError

AB = np.round(np.random.default_rng(0).normal([20, 5], [3, 1], (30, 2)), 3)
A, B = AB.T
ROWS = [["a", "b"], *AB.tolist()]


def save_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_untidy_sheet(tmp_path):
    day = datetime.date(2020, 1, 1)
    rows = [[None, day, a, f"{b:.4f}".replace(".", ","), b > 5] for a, b in AB.tolist()]
    rows[4][2] = "#DIV/0!"
    rows = [[], [None, "Tests"], [], [None, "day", "a", "b", "runout"], *rows, [None, "Total", 1, 2]]
    path = save_book(tmp_path / "book.xlsx", About=[["Version", 2], ["By", "the lab"]], Data=rows)
    table = open_table(path, extra=["runout"]).read()
    assert table.names == ("a", "b", "runout")
    assert_array_equal(table.values, np.c_[np.where(np.arange(30) == 4, np.nan, A), B, B > 5])
    assert next(open_table(path).rows())[0]["day"][0].as_py() == "2020-01-01"
    rows[9][2] = "1O.5"
    with pytest.raises(DataError, match=r"Row 10, column 'a': '1O\.5'"):
        open_table(save_book(path, Data=rows)).read()


def test_several_tables_need_a_choice(tmp_path):
    path = save_book(tmp_path / "book.xlsx", First=ROWS, Second=[["c"], *AB[:, 1:].tolist()], Blank=[])
    with pytest.raises(DataError, match=r"'First', 'Second'.*--sheet"):
        open_table(path)
    assert_array_equal(open_table(path, ["c"]).read().values[:, 0], B)
    assert open_table(path, options=ReadOptions(sheet="First")).names == ("a", "b")
    assert open_table(path, options=ReadOptions(sheet=1)).names == ("c",)
    with pytest.raises(DataError, match="no sheet 'Third'"):
        open_table(path, options=ReadOptions(sheet="Third"))


def test_workbooks_that_would_fill_the_memory(tmp_path, monkeypatch):
    path = save_book(tmp_path / "book.xlsx", Data=ROWS)
    book = openpyxl.load_workbook(path)
    book.active["XFD1000000"] = 1
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(DataError, match="1,000,000 rows and 16,384 columns"):
        open_table(tmp_path / "stray.xlsx")
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", bytes(2**21))
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(DataError, match="unpacks to"):
        open_table(path)


def test_parquet_types(tmp_path):
    columns = {
        "a.1": pa.array(A, mask=A > 22),
        "whole": (B * 1000).astype("int16"),
        "exact": [decimal.Decimal(str(b)) for b in B],
        "written": pa.array([str(b) for b in B]).dictionary_encode(),
        "site": ["north"] * 30,
        "when": np.arange(30).astype("datetime64[s]"),
        "nested": [[1]] * 30,
        "runout": B > 5,
    }
    parquet.write_table(pa.table(columns), path := tmp_path / "table.bin", row_group_size=7)
    table = open_table(path, extra=["runout"])
    assert table.names == ("a.1", "whole", "exact", "written", "runout")
    assert table.estimated_rows == 30
    expected = np.c_[np.where(A > 22, np.nan, A), columns["whole"], B, B, B > 5]
    np.testing.assert_allclose(table.read().values, expected, rtol=1e-15)
    assert next(table.rows())[0].schema.names == list(columns)
    with pytest.raises(DataError, match="'when' holds timestamp"):
        open_table(path, ["when"]).read()


def test_single_precision_codes(tmp_path):
    np.save(path := tmp_path / "a.npy", np.r_[A, -999.9, -999.9].astype("f4"))
    with pytest.raises(DataError, match=r"--missing -999\.9 "):
        open_table(path).read()
    assert np.isnan(open_table(path, options=ReadOptions(missing=(-999.9,))).read().values).sum() == 2


@pytest.mark.parametrize("suffix", [".parquet", ".npy"])
def test_large_files_come_in_batches(tmp_path, suffix):
    values, path = np.random.default_rng(0).random(2_500_000), tmp_path / f"large{suffix}"
    if suffix == ".npy":
        np.save(path, values)
    else:
        parquet.write_table(pa.table({"x": values}), path, row_group_size=len(values))
    batches = list(open_table(path).batches())
    assert max(map(len, batches)) < 1_300_000
    assert_array_equal(np.concatenate(batches)[:, 0], values)


def test_npy(tmp_path):
    path = tmp_path / "array.npy"
    for array, names in [
        (np.asfortranarray(AB, ">f8"), ("x0", "x1")),
        (np.rec.fromarrays([A, B], names="a,b"), ("a", "b")),
    ]:
        np.save(path, array)
        assert open_table(path).names == names
        assert_array_equal(open_table(path).read().values, AB)
        assert next(open_table(path).rows())[0][names[1]].to_pylist() == B.tolist()
    for array, message in [
        (AB.astype(object), "objects"),
        (AB + 1j, "complex"),
        (AB[None], "shape"),
        (A[:0], "no rows"),
    ]:
        np.save(path, array)
        with pytest.raises(DataError, match=message):
            open_table(path, [0]).read()


def test_folder_is_matched_by_name(tmp_path):
    parquet.write_table(pa.table({"a": A[:10], "b": B[:10]}), tmp_path / "1.parquet")
    np.savetxt(tmp_path / "2.csv", AB[10:, ::-1], delimiter=",", header="b,a", comments="")
    (tmp_path / "3.csv").write_text("a,b\n")
    (tmp_path / "_SUCCESS").touch()
    table = open_table(tmp_path)
    assert_array_equal(table.read().values, AB)
    assert [a for batch, _ in table.rows() for a in batch["a"].to_pylist()] == A.tolist()
    (tmp_path / "4.csv").write_text("a,c\n1.5,2.5\n")
    with pytest.raises(DataError, match=r"4\.csv.*'b', 'c'"):
        open_table(tmp_path).read()


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".npy"])
def test_damage_gives_a_table_or_a_data_error(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    if suffix == ".xlsx":
        save_book(path, Data=ROWS)
    elif suffix == ".npy":
        np.save(path, AB)
    else:
        parquet.write_table(pa.table({"a": A, "b": list(map(str, B))}), path)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(DataError, match="no readable"):
        open_table(path).read()
    for _ in range(60):
        data = np.frombuffer(whole, np.uint8).copy()
        data[random.integers(len(data), size=3)] = random.integers(256, size=3)
        path.write_bytes(data.tobytes())
        with contextlib.suppress(DataError):
            assert open_table(path).read().values.dtype == np.float64
