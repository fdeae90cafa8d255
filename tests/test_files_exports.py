"""What laboratories, accountants, samplers and other libraries put into their files and objects."""

import bz2
import gzip
import io
from collections import namedtuple
from datetime import time
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet
from typer.testing import CliRunner

import entropdf
from entropdf.cli.app import app
from entropdf.data.column import Column
from entropdf.data.files import ReadOptions, open_table, text
from entropdf.data.inputs import as_numbers, as_table
from entropdf.data.source import read_measurements
from entropdf.density.points import as_points
from entropdf.errors import DataError

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.normal([20, 5], [3, 1], (40, 2)).round(2), columns=["a", "b"])
CSV = FRAME.to_csv(index=False)


@pytest.fixture
def opened(tmp_path):
    def opened(content, *args, **options):
        (path := tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(path, *args, **options)

    return opened


def tables(cells, folder, **options):
    """One column of text, beside another, from each format and container."""
    frame = pd.DataFrame({"v": cells, "w": FRAME.a[: len(cells)]})
    yield as_table(frame, **options)
    yield as_table(pl.from_pandas(frame), **options)
    for name, write in (("csv", frame.to_csv), ("pq", frame.to_parquet), ("xlsx", frame.to_excel)):
        write(folder / f"t.{name}", index=False)
        file = open_table(folder / f"t.{name}", **options)
        yield file.read()
        yield from file.parts()


@pytest.mark.parametrize(
    ("cells", "values", "beyond"),
    [
        ("<0.006|0.02|> 250|≤1|>=2|NA", [0.006, 0.02, 250, 1, 2, np.nan], [-1, 0, 1, -1, 1, 0]),
        ("12%|-0.5 %|<1%|0|(3%)", [12, -0.5, 1, 0, -3], [0, 0, -1, 0, 0]),
        ("$1,234|$2,500|($1,000)|-$7,000", [1234, 2500, -1000, -7000], None),
        ("1.234,50 €|7,25 €|3", [1234.5, 7.25, 3], None),
        ("(0.873)|1.5|2.25-", [-0.873, 1.5, -2.25], None),
        ("<1|-inf|Inf|∞|-∞|2", [1, -np.inf, np.inf, np.inf, -np.inf, 2], [-1, 0, 0, 0, 0, 0]),
    ],
)
def test_limits_and_signs_around_numbers(tmp_path, cells, values, beyond):
    for table in tables(cells.split("|") * 2, tmp_path):
        assert table.names == ("v", "w") and not table.categories
        assert_array_equal(table.values[:, 0], values * 2)
        if beyond is None:
            assert table.beyond is None
        else:
            assert table.beyond.dtype == np.int8
            assert table.beyond.tolist() == [[end, 0] for end in beyond * 2]


@pytest.mark.parametrize(
    ("cells", "kinds"),
    [(["18-65", "<18", ">65"], None), (["<30", ">=30"], None), (["10%", "5%"], {"v": "category"})],
)
def test_classes_stay_labels(tmp_path, cells, kinds):
    for table in tables(cells * 4, tmp_path, columns=["v", "w"], kinds=kinds):
        assert (table.categories, table.beyond) == ({"v": tuple(cells)}, None)


def test_limits_beside_stored_numbers_and_in_side_columns(opened):
    table = as_table(pd.Series([1.234, "<0.5", None, 2], dtype=object))
    assert_array_equal(np.c_[table.values, table.beyond], [[1.234, 0], [0.5, -1], [np.nan, 0], [2, 0]])
    assert opened("g,a\n" + "<5,1.5\n7,2.5\n" * 3, extra=["g"]).read().categories == {"g": ("7", "<5")}


def test_a_late_limit_is_no_code_and_never_a_plain_number(opened, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 200)
    content = CSV + ">999,<1\n" * 3
    for options in (ReadOptions(), ReadOptions(missing=999)):
        table = opened(content, options=options).read()
        assert table.values[-1].tolist() == [999, 1] and table.beyond.sum(axis=0).tolist() == [3, -3]
    assert np.isnan(list(opened(content).rows())[-1][1][-1]).all()
    with pytest.raises(DataError, match="limits"):
        list(opened(content).batches())
    table = opened(content, options=ReadOptions(missing=["<1", ">999"])).read()
    assert np.isnan(table.values[-1]).all() and table.beyond is None
    with pytest.raises(DataError, match=r"Line 42, column 'a': '12%' is in another unit"):
        opened(CSV + "12%,1\n").read()


@pytest.mark.parametrize("header", ["5%,95%", "<10,>10", "a,b\n(1),(2)", "#site,3\na,b"])
def test_rows_above_the_data_that_look_like_numbers(opened, header):
    assert_array_equal(opened(CSV.replace("a,b", header)).read().values, FRAME)


def test_stored_indexes(tmp_path):
    some = FRAME[FRAME.a > 19].sample(frac=1, random_state=0)
    levels = some.set_index([some.index * 0.5, some.index % 3])
    for k, frame in enumerate([some, levels]):
        frame.to_csv(tmp_path / f"{k}.csv")
        frame.to_excel(tmp_path / f"{k}.xlsx", merge_cells=False)
        frame.to_parquet(tmp_path / f"{k}.pq")
    some.rename_axis("lot").to_parquet(tmp_path / "named.pq")
    pd.read_csv(tmp_path / "0.csv").to_csv(tmp_path / "twice.csv")
    dd.from_pandas(some, npartitions=2, sort=False).to_parquet(tmp_path / "dask")
    frames = [as_table(pa.table(some)), as_table(pd.read_csv(tmp_path / "0.csv"))]
    for table in frames + [open_table(path).read() for path in tmp_path.iterdir()]:
        assert_array_equal(table.values, some)
        assert any("a stored index" in note for note in table.notes)
    assert_array_equal(open_table(tmp_path / "named.pq", ["lot"]).read().values[:, 0], some.index)


def test_a_chain_from_stan(opened):
    names, rows = FRAME.assign(lp__=-FRAME.a, divergent__=[0, 1] * 20).to_csv(index=False).split("\n", 1)
    adaptation = "# Adaptation terminated\n# Step size = 0.9\n# 1.02, 0.97\n"
    table = opened(
        f'# model = "m"\n#   thin = 1 (Default)\n{names}\n{adaptation}{rows}# \n#  0.1 seconds\n'
    ).read()
    assert_array_equal(table.values, FRAME)
    assert "Left out 'lp__', 'divergent__': a sampler's diagnostics." in table.notes


@pytest.mark.parametrize(("name", "prefix"), [("sample", "A"), ("id", "")])
def test_ids_that_start_with_a_hash_and_packed_dates(opened, name, prefix):
    ids = [f"{'#' * (k % 3 == 0)}{prefix}{7 * k}" for k in range(40)]
    frame = FRAME.assign(when=RANDOM.choice([20200101, 20191231, 20200229], 40)).set_axis(
        pd.Index(ids, name=name)
    )
    table = opened(frame.to_csv() + "# s9,1,2,3\n").read()
    assert_array_equal(table.values, FRAME)
    assert "Left out 'when': dates or times." in table.notes


def test_decimals_and_single_precision_are_what_was_written(tmp_path):
    written = ["99.99", "0.1", "0.3", "1234.567", "-7e-09", "1e+11"]
    columns = {"exact": [Decimal(cell) for cell in written], "single": np.array(written, "f4")}
    parquet.write_table(pa.table(columns), path := tmp_path / "t.pq")
    expected = np.array([written, written], float).T
    assert_array_equal(as_table(columns).values, expected)
    expected[0] = np.nan
    assert_array_equal(open_table(path, options=ReadOptions(missing=[99.99])).read().values[:2], expected[:2])
    single = np.r_[RANDOM.normal(size=999) * 10.0 ** RANDOM.integers(-40, 37, 999), 0, np.inf, np.nan].astype(
        "f4"
    )
    assert_array_equal(as_numbers(single, "x").astype("f4"), single)


def test_partitions_are_columns(tmp_path):
    frame = FRAME.assign(site=[3.0] * 20 + [7.0] * 19 + [None], town=["New York", "Oslo"] * 20)
    parquet.write_to_dataset(pa.table(frame), tmp_path, partition_cols=["site", "town"])
    assert open_table(tmp_path).names == ("a", "b", "site")
    table, expected = open_table(tmp_path, list(frame)).read(), as_table(frame)
    assert table.categories == expected.categories
    assert_array_equal(
        table.values[np.lexsort(table.values.T)], expected.values[np.lexsort(expected.values.T)]
    )
    assert next(open_table(tmp_path).rows())[0].schema.names == list(frame)
    assert len(open_table(tmp_path, ["site"]).read().values) == 40


def test_spaces_between_thousands(opened):
    assert opened("Peak load\n99 609\n101 020\n98 711\n").read().values.tolist() == [
        [99609],
        [101020],
        [98711],
    ]
    assert opened("run load\n1 609\n2 520\n3 711\n").read().values.tolist() == [[609], [520], [711]]
    with pytest.raises(DataError, match=r"Line 2: '99 609' may be one number or two.*--separator none"):
        opened(content := "Peak load\n99 609\n101 520\n98 711\n")
    assert opened(content, options=ReadOptions(separator="none")).names == ("Peak load",)
    assert opened("Water share\n12 %\n7 %\n9 %\n").names == ("Water share",)


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lambda data: pa.compress(data, "zstd", asbytes=True)]
)
def test_compressed_text(opened, pack):
    assert_array_equal(opened(packed := pack(CSV.encode("utf-16"))).read().values, FRAME)
    assert opened(pack((CSV + CSV[4:] * 99).encode())).estimated_rows == pytest.approx(4000, rel=0.05)
    with pytest.raises(DataError, match="table: "):
        opened(packed[:-30]).read()


def test_formats_that_are_not_read_are_named(opened):
    forms = [
        FRAME.to_json(orient=orient, indent=indent) for orient in ("records", "values") for indent in (0, 2)
    ]
    for content in (*forms, FRAME.to_json(), "[1.5, 2.5]", gzip.compress(forms[0].encode())):
        with pytest.raises(DataError, match="is JSON"):
            opened(content)
    assert opened(CSV.replace("a,b", "[a],[b]")).names == ("[a]", "[b]")


def test_an_accent_far_down_is_intact_or_an_error(opened):
    early = "town,a\n" + "Oslo,1.5\nBern,2.5\n" * 20_000
    for encoding in ("cp1252", "utf-8"):
        batches = [batch for batch, _ in opened(f"{early}Zürich,2\n".encode(encoding)).rows()]
        assert batches[-1]["town"][-1].as_py() == "Zürich"
    with pytest.raises(DataError, match=r"not utf-8 throughout.*Z\\xfcrich.*--encoding"):
        opened(early.replace("town", "café").encode() + b"Z\xfcrich,2\n").read()


def test_labels_that_look_the_same(opened):
    table = opened("v,a\n" + "Zürich,1\nZu\u0308rich,2\nZÜRICH,3\n" * 3, ["v"]).read()
    assert table.categories == {"v": ("ZÜRICH", "Zürich")}
    assert "Took 'Zürich' and 'ZÜRICH' in 'v' as different labels." in table.notes


def test_every_container_is_matched_by_name():
    columns, swapped = [Column("a"), Column("b")], FRAME[["b", "a"]]
    batch, records = pa.RecordBatch.from_pandas(swapped), swapped.to_records(index=False)
    tabular = [
        batch,
        batch.to_struct_array(),
        records,
        swapped.to_dict("records"),
        pl.from_pandas(swapped).to_struct(),
    ]
    for points in (*tabular, pa.table(batch).to_reader(), list(swapped.itertuples())):
        assert_array_equal(as_points(points, columns)[0], FRAME)
    for data in tabular:
        assert_array_equal(as_table(data, ["a", "b"]).values, FRAME)
    for row in (swapped.iloc[0], records[0], namedtuple("Row", "b a")(*records[0])):
        points, shape = as_points(row, columns)
        assert (points.tolist(), shape) == ([FRAME.iloc[0].tolist()], ())
    assert as_points(FRAME[["a"]], columns[:1])[1] == (40,)


def test_integer_labels_are_names():
    frame = pd.DataFrame({1: FRAME.b, 0: FRAME.a})
    assert_array_equal(as_table(frame, [0], [1]).values, FRAME)
    for names in (["0", "1"], ["x0", "x1"]):
        assert_array_equal(as_points(frame, list(map(Column, names)))[0], FRAME)


def test_polars_columns_that_are_not_used_may_hold_anything():
    others = {"list": [[1]] * 40, "struct": [{"k": 1}] * 40, "bytes": [b"\xff"] * 40, "time": [time(1)] * 40}
    frame = pl.from_pandas(FRAME).with_columns(
        *(pl.Series(name, cells) for name, cells in others.items()),
        pl.Series("object", [object()] * 40, dtype=pl.Object),
        wide=pl.lit(1, pl.Int128),
        nothing=None,
    )
    for data in (frame, frame.lazy()):
        assert_array_equal(as_table(data, ["a", "b"]).values, FRAME)
        assert_array_equal(as_points(data, [Column("a"), Column("b")])[0], FRAME)
    for name in ("list", "struct", "bytes", "time", "object"):
        with pytest.raises(DataError):
            as_table(frame, [name])
    assert_array_equal(as_table(frame, ["wide", "nothing"]).values[0], [1, np.nan])


def test_row_labels_without_a_name_above_them(opened):
    some = FRAME[FRAME.a > 19]
    for content in (some.to_string(), some.to_csv(index_label=False), some.to_csv(index_label="...1")):
        assert_array_equal(opened(content).read().values, some)
    assert as_table(pl.read_csv(some.to_csv().encode())).names == ("a", "b")


def test_integer_labels_in_another_order_may_be_data(opened):
    with pytest.raises(DataError, match="names or data"):
        opened(content := CSV.replace("a,b", "1,0"))
    assert_array_equal(
        opened(content, [0, 1], options=ReadOptions(header=1)).read().values, FRAME[["b", "a"]]
    )


def test_points_that_may_group_thousands_between_semicolons(opened):
    with pytest.raises(DataError, match=r"'1\.426' may hold a decimal mark or a thousands"):
        opened(content := "n;v\n3;1.426\n1;2.038\n4;1.877\n").read()
    assert opened(content, options=ReadOptions(decimal=",")).read().values[0].tolist() == [3, 1426]
    assert opened(content + "2;0.951\n").read().values[0].tolist() == [3, 1.426]


def test_a_limit_among_spaces_and_limits_without_a_number(opened):
    table = opened(CSV.replace(",", " ") + "< 0.5 <NA>\n<NA> 3.1\n").read()
    assert_array_equal(np.c_[table.values, table.beyond][-2:], [[0.5, np.nan, -1, 0], [np.nan, 3.1, 0, 0]])
    for word in ("<LOD", "BDL"):
        with pytest.raises(DataError, match=f"Line 42.*'{word}' is a limit") as error:
            opened(f"{CSV}{word},1\n").read()
        assert "missing" not in str(error.value)


def test_a_dask_partition_without_limits_and_declared_classes():
    frame = pd.DataFrame({"v": ["<0.5"] * 40 + FRAME.a.astype(str).tolist()})
    for data in (frame, dd.from_pandas(frame, npartitions=2)):
        rows = read_measurements(data)
        assert np.sort(rows.upper[:, 0]).tolist() == [0.5] * 40 + sorted(FRAME.a)
        assert np.isneginf(rows.lower).sum() == 40
    classes = pd.DataFrame({"v": ["10%", "5%"] * 4})
    for data in (classes, dd.from_pandas(classes, npartitions=2)):
        assert read_measurements(data, kinds="category").labels == (("10%", "5%"),)


def test_eval_keeps_a_limit_that_comes_late(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 200)
    entropdf.fit(FRAME[["a"]], effort="fast").save(model := tmp_path / "model")
    (path := tmp_path / "t.csv").write_text(
        CSV.replace(",", ";").replace(".", ",") + "<0,5;1\n19,5;1\nNA;1\n"
    )
    command = ["eval", str(model), str(path)]
    scored = pd.read_csv(io.StringIO(CliRunner().invoke(app, command).stdout), dtype=str).fillna("")
    assert scored.a[-3:].tolist() == ["<0,5", "19.5", ""]
    assert_array_equal(scored.a[:40].astype(float), FRAME.a)
    refused = CliRunner().invoke(app, [*command, "-o", str(output := tmp_path / "t.parquet")])
    assert "'<0,5'" in refused.stderr and not output.exists()


def test_a_guessed_encoding_is_reported(opened):
    assert "cp1252" in opened(CSV.replace("a,b", "Höhe,b").encode("cp1252")).notes[0]


def test_a_line_with_far_more_cells_than_the_others(opened):
    rows = CSV[4:] * 500
    assert len(opened(CSV + rows + "# " + "x," * 100 + "\n" + rows).read().values) == 40_040
    with pytest.raises(DataError, match="far more than the others"):
        opened(CSV + rows + "," * 19_000 + "\n" + rows).read()


def test_nd_beside_detection_limits_is_no_silent_gap(tmp_path):
    (path := tmp_path / "lead.csv").write_text("lead\n0.02\n<0.006\nND\n0.05\n")
    with pytest.raises(DataError, match=r"Line 4.*not detected"):
        open_table(path).read()
    assert np.isnan(open_table(path, options=ReadOptions(missing=("ND",))).read().values[2, 0])
