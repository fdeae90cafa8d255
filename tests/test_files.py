"""Text files as people save them."""

import io
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from entropdf import limits
from entropdf.data.files import ReadOptions, open_table, text
from entropdf.errors import DataError

RANDOM = np.random.default_rng(0)
A, B = np.round(RANDOM.normal(20, 3, 30), 2), np.round(RANDOM.normal(5, 1, 30), 2)
AB = np.c_[A, B]


def lines(pattern, a=A, b=B):
    return "".join(
        pattern.format(i=i, a=x, b=y) + "\n" for i, (x, y) in enumerate(zip(a, b, strict=False), 1)
    )


ONE, TWO, LABELLED = lines("{a}"), lines("{a},{b}"), lines("s{i},{a}")


@pytest.fixture
def opened(tmp_path):
    def opened(content, columns=None, extra=(), **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(path, columns, extra=extra, options=ReadOptions(**options))

    return opened


@pytest.fixture
def read(opened):
    return lambda *args, **options: opened(*args, **options).read()


TWO_COLUMNS = {
    "semicolons and decimal commas": "a;b;;\r\n" + lines("{a};{b};;\r").replace(".", ","),
    "tabs": "a\tb\n" + lines("{a}\t{b}"),
    "uneven tabs": "a\tb\n" + lines("{a}\t{b}").replace("\t", "\t\t", 9),
    "spaces, commented names and units": "#a   b\n#m/s degC\n" + lines("  {a}   {b} "),
    "spaces and decimal commas": "a b\n" + lines("{a} {b}").replace(".", ","),
    "savetxt": "# made on Monday\n# a b\n" + lines("{a:.18e} {b:.18e}"),
    "R": '"a" "b"\n' + lines('"{i}" {a} {b}'),
    "row labels": ",a,b\n" + lines("{i},{a},{b}"),
    "quoted decimal commas": "a,b\n" + lines('"{a}";"{b}"').replace(".", ",").replace(";", ","),
    "declared separator": "sep=;\na;b\n" + lines("{a};{b}"),
    "old Mac lines": ("a,b\n" + TWO).replace("\n", "\r"),
    "titles": "Run 7, bench 2\n\nLatitude,54.3\na,b\n(m),(s)\n" + TWO,
    "dashes": "a,b\n-,-\n" + TWO,
    "logger": "LOG,mast,7,,\nstamp,RECORD,site,a,b\nTS,RN,,m/s,m/s\n,,Smp,Avg,Avg\n"
    + lines("2020-01-01 10:{i:02},{i},mast,{a},{b}"),
    "groups": ",Inlet,\nname,a,b\n" + lines("s{i},{a},{b}"),
    "footer": "a,b\n" + TWO + ",\n\n# end\nSource: lab 3, 2020\n",
    "totals": "name,a,b\n" + lines("s{i},{a},{b}") + "Total,589,158\n\nMean,19.6,5.3\nSD,2.4,0.9\n",
    "bare total": "a,b\n" + TWO + f"{A.sum():.2f},{B.sum():.2f}\n",
    "repeated header": "a,b\n" + lines("{a},{b}", A[:9]) + "\ufeffa,b\n" + lines("{a},{b}", A[9:], B[9:]),
    "awkward text": "name,a,b\n" + lines('"one, ""two""\nthree",{a},{b}'),
    "labels like comments": "name,a,b\n" + lines("#{i},{a},{b}"),
    "labels like statistics": "name,a,b\n" + lines("Total station {i},{a},{b}"),
    "notes beside": "a,b,,\n" + lines("{a},{b},,").replace(",,", ",mean,19.6", 1),
}
ONE_COLUMN = {
    "decimal commas": "a\n" + ONE.replace(".", ","),
    "title and unit": "Bending tests\na\nMPa\n" + ONE,
    "details": "Station,North\nLatitude,54.3\n\nname,a\n" + LABELLED,
    "total": "a\n" + ONE + "Total: 589.01\n",
    "spaces in labels": "name,a\n" + lines("Site {i},{a}"),
}


@pytest.mark.parametrize("form", [*TWO_COLUMNS, *(f"one column, {name}" for name in ONE_COLUMN)])
def test_untidy_forms_give_the_same_table(read, form):
    table = read(TWO_COLUMNS.get(form) or ONE_COLUMN[form.removeprefix("one column, ")])
    width = 2 if form in TWO_COLUMNS else 1
    assert table.names == ("a", "b")[:width]
    assert_array_equal(table.values, AB[:, :width])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    table = read(("Höhe °C,µm²,Ort\n" + lines("{a},{b},Köööln")).encode(encoding))
    assert table.names == ("Höhe °C", "µm²")
    assert_array_equal(table.values, AB)


def test_names(read):
    assert read(ONE).names == ("x",)
    assert_array_equal(read(ONE.replace(".", ",")).values[:, 0], A)
    assert read(TWO).names == ("x0", "x1")
    assert read("a,a\n" + TWO).names == ("a", "a_2")
    assert read("0,1\n" + TWO).names == ("0", "1")
    assert read("Hs (m) Tz (s)\n" + lines("{a} {b}")).names == ("Hs (m)", "Tz (s)")
    assert read("Высота\n".encode("cp1251") + ONE.encode(), encoding="cp1251").names == ("Высота",)
    assert_array_equal(read("a,b\n" + TWO, ["1", "A"]).values, AB[:, ::-1])
    assert_array_equal(read("1,b\n" + TWO, ["1"]).values[:, 0], A)
    with pytest.raises(DataError, match="nearest names: 'height'"):
        read("height,b\n" + TWO, ["hieght"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1,234.5|2,345|12", [1234.5, 2345, 12]),
        ("1.234,5|2.345|1,5e3", [1234.5, 2345, 1500]),
        ("1\u00a0234,5|1'000|,5", [1234.5, 1000, 0.5]),
        ("−1.5|1.5D+02|+3", [-1.5, 150, 3]),
        ("NA|1.5|#DIV/0!|n/a|2.5", [np.nan, 1.5, np.nan, np.nan, 2.5]),
    ],
)
def test_spellings_of_numbers(read, cells, values):
    assert_array_equal(read("name;a\n" + lines("s;{a}", cells.split("|"))).values[:, 0], values)


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        ("a\n1,234\n2,345\n", "Line 2.*'1,234'.*--decimal", {"decimal": ","}, [1.234]),
        ("a\n1,234\n2,345\n", "decimal='.'", {"decimal": "."}, [1234]),
        ("a;b\n1.234;5\n987;7\n2.345;3\n", "Line 2.*'1.234'", {"decimal": ","}, [1234, 5]),
        ("1,5\n7,3\n4,4\n", "Line 1.*one number or two", {"separator": ","}, [1, 5]),
        ("2019,2020\n" + TWO, "names or data.*--header 1", {"header": 1}, AB[0]),
        ("2019,2020\n" + TWO, "--header none", {"header": "none"}, [2019, 2020]),
        ("a\n" + ONE + "lost\n" + ONE, "Line 32.*'lost'.*--missing lost", {"missing": ("lost",)}, A[:1]),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(read, content, message, options, first):
    with pytest.raises(DataError, match=message):
        read(content)
    assert_array_equal(read(content, **options).values[0], first)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\n12.3x\n" + ONE, "Line 2, column 'a': '12.3x'"),
        ("name,a\n" + LABELLED + "s31,broken\n", "Line 32, column 'a': 'broken'"),
        ("a,b\n~0.5,~0.1\n" + TWO, "Line 2, column 'a': '~0.5'"),
        ("a,b\n" + TWO + "1_0,2\n", "'1_0'"),
        ("a,b\n" + TWO.replace(".", ","), "2 names, but line 2 has 4 cells"),
        ("a,b\n" + TWO + "3,4,5\n" + TWO, "Line 32"),
        ("a b\n" + lines("{a} {b}") + "3\n", "Line 32"),
        ("a,b\n" + TWO + "\nc,d\n" + TWO, "Line 33: 'c d'"),
        ("name,a\n" + LABELLED + "\nname,b\n" + LABELLED * 2, "Line 33: 'name b'"),
        ('name,a\n"open,1\n' + LABELLED, "Line 2 opens a quote"),
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\nz,w\n", "No column holds measurements"),
        (RANDOM.bytes(5000), "not text"),
        (("1.5," * 30_000 + "\n") * 2, "columns, over the limit"),
    ],
    ids=lambda value: repr(value)[:25],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_picks_measurements_and_says_what_it_left_out(read):
    rows = lines("{i},2020,7,{i},3,2020-07-01,north,1.5,,{a},{b}", np.sort(A), np.round(B * 3).astype(int))
    table = read("row,YY,MM,DD,hh,date,site,gain,spare,time,count\n" + rows)
    assert table.names == ("time", "count")
    assert set(table.notes) == {
        "Left out 'row': row counter or id.",
        "Left out 'YY', 'MM', 'DD', 'hh': part of a date.",
        "Left out 'date': dates or times.",
        "Left out 'site': text. To fit text as a category, name it (-c, or columns= in Python).",
        "Left out 'gain': constant.",
        "Left out 'spare': empty.",
    }
    assert read("site,n\n" + lines("s,{i}")).names == ("n",)
    assert read("year,month,mm\n" + lines("2020,3,{a}", A.astype(int))).names == ("mm",)


def test_side_columns_come_last_and_take_words(read):
    table = read("runout,w,a\n" + lines("{b},1.5,{a}", b=["yes", "No", "TRUE"] * 10), extra=["w", "runout"])
    assert table.names == ("a", "w", "runout")
    assert_array_equal(table.values, np.c_[A, [1.5] * 30, [1, 0, 1] * 10])


@pytest.mark.parametrize(("code", "count"), [(999, 3), (-200, 2), (99.0, 200), (-9999, 1), (9.96921e36, 2)])
def test_codes_for_missing_stop_the_reading(read, code, count):
    content = "a\n" + ONE + f"{code}\n" * count
    with pytest.raises(DataError, match=r"in 'a'.*--missing .*missing="):
        read(content)
    assert_array_equal(read(content, missing=(code,)).values[:, 0], np.r_[A, [np.nan] * count])
    assert read(content, missing="none").values[-1] == read(content, missing=()).values[-1] == code


def test_point_masses_and_run_outs_are_no_codes(read):
    assert len(read("a\n" + ONE + "0\n" * 90).values) == 120
    assert len(read("a\n" + lines("{a}", A + 974) + "999\n" * 9).values) == 39
    assert len(read("a\n" + ONE + "1e6\n" + ONE).values) == 61
    assert len(read("a,runout\n" + lines("{a},0") + "9999,1\n" * 9, extra=["runout"]).values) == 39


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 1000)
    monkeypatch.setattr(text, "HEAD_ROWS", 40)


@pytest.mark.usefixtures("small_chunks")
def test_the_first_rows_do_not_decide_for_the_rest(read):
    table = read(
        "rain;late;b\n" + lines("0;;{b}") * 20 + lines("{a};{a};{b}").replace(".", ","), ["rain", "late"]
    )
    assert_array_equal(table.values[-30:], np.c_[A, A])
    assert read("rain,late,b\n" + lines("0,,{b}") * 20 + lines("{a},{a},{b}")).names == ("rain", "late", "b")
    with pytest.raises(DataError, match=r"-999 in 'b' \(2 of"):
        read("a,b\n" + (TWO * 20 + "20,-999\n") * 2)


def outcome(read, *args):
    try:
        return read(*args).values.tobytes()
    except DataError as error:
        return str(error)


@pytest.mark.parametrize("separator", [",", ";", "  "])
@pytest.mark.parametrize(
    "odd",
    [
        *["", "||", "Total|1|2", "#s|1|2", "name|a|b", "s|NA|2", "s|−1|2", "s|1.2x|2", "s|1|2|3", "s|1"],
        *["Part two", '"two\nlines"|1|2', '"s|1|2', '5"|1|2', 's|"1,234.5"|2', "s|1e999|2", "s|nan|2"],
    ],
)
def test_an_odd_row_is_read_alike_at_the_top_and_deep_in_a_file(read, request, separator, odd):
    rows = lines("s{i}|{a}|{b}") * 5
    content = f"name|a|b\n{rows}{odd}\n{rows}".replace("|", separator)
    expected = outcome(read, content)
    request.getfixturevalue("small_chunks")
    assert outcome(read, content) == expected


@pytest.mark.usefixtures("small_chunks")
def test_rows_keep_the_original_text(opened):
    table = opened("code,a,b\n" + lines("00{i}, {a},{b}") * 9, ["b"])
    batches, values = zip(*table.rows(), strict=True)
    assert [row for batch in batches for row in batch.to_pylist()] == [
        {"code": f"00{i + 1}", "a": str(A[i]), "b": str(B[i])} for i in range(30)
    ] * 9
    assert_array_equal(np.concatenate(values)[:, 0], np.tile(B, 9))
    assert table.estimated_rows == pytest.approx(270, rel=0.1)


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TWO.encode())))
    table = open_table("-")
    for _ in range(2):
        assert_array_equal(np.concatenate(list(table.batches())), AB)


def test_missing_file_and_memory_limit(read, tmp_path, monkeypatch):
    with pytest.raises(DataError, match=r"absent\.csv: No such file"):
        open_table(tmp_path / "absent.csv")
    monkeypatch.setattr(limits, "MAX_CELLS_IN_MEMORY", 50)
    with pytest.raises(DataError, match="too many to hold"):
        read(TWO)


def test_reading_imports_nothing_heavy(tmp_path):
    (tmp_path / "small.csv").write_text(TWO)
    (tmp_path / "large.csv").write_text(TWO * 1000)
    script = """
import sys
from entropdf.data.files import open_table
assert "pyarrow" not in sys.modules
open_table("small.csv").read()
list(open_table("large.csv").rows())
assert "pyarrow" in sys.modules and not {"pandas", "scipy", "python_calamine"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_any_table_in_any_dialect_comes_back_exactly(read):
    random = np.random.default_rng(1)
    for _ in range(150):
        rows, width = random.integers(12, 40), random.integers(1, 5)
        values = random.normal(size=(rows, width)) * 10.0 ** random.integers(-8, 9, width)
        values[1:][random.random((rows - 1, width)) < 0.1] = np.nan
        separator = random.choice([",", ";", "\t", "|", "   "])
        mark = "." if separator == "," else random.choice([".", ","])
        quote, gap = random.choice(["", '"']), random.choice(["NA", "#N/A", "nan"])
        cells = [[repr(v).replace(".", mark).replace("nan", gap) for v in row] for row in values.tolist()]
        header = [[f"v{column}" for column in range(width)]] * random.integers(2)
        content = random.choice(["", "# exported\n", "Results\n\n"]) + "".join(
            separator.join(quote + cell + quote for cell in row) + random.choice(["\n", "\r\n", "\n\n"])
            for row in header + cells
        )
        assert_array_equal(read(content.encode(random.choice(["utf-8", "utf-16"]))).values, values, content)


def test_altered_text_gives_a_table_or_a_data_error(read):
    random = np.random.default_rng(2)
    for content in list(TWO_COLUMNS.values()) * 8:
        data = bytearray(content.encode()[: random.integers(1, 500)])
        for position in random.integers(len(data), size=random.integers(6)):
            data[position] = random.choice(list(b'\n\n,;"# \t-.e0x\0\xff'))
        assert isinstance(outcome(read, bytes(data)), bytes | str)
