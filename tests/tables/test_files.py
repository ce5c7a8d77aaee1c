import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.cells import Cells, WindowKey
from monitor.tables.files import inspect, last_rows, read_cells, read_reference, to_cells
from monitor.tables.formats import is_table
from monitor.tables.sampling import sample_wells
from monitor.tables.settings import BadTable, ColumnSettings

DEFAULT = ColumnSettings()
CSV = "Metadata_Well,Area,Mean DNA,label\nA1,10.5,0.25,round\nA1,11,-1.5,\nB2,1200.25,3e-5,flat\n"
X = np.array([[10.5, 0.25], [11, -1.5], [1200.25, 3e-5]], np.float32)
FEATURES = ("Area", "Mean DNA")
HEADER, *ROWS = CSV.splitlines(keepends=True)


@pytest.fixture
def write(tmp_path):
    def write(content, name="cells.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def read(path, features=None, columns=DEFAULT):
    batches = list(read_cells(path, columns, features))
    return Cells.concat([batch.cells for batch in batches]), [r for batch in batches for r in batch.rejected]


SAVED = {
    "plain": CSV,
    "tabs": CSV.replace(",", "\t"),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "byte-order mark": "\ufeff" + CSV,
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no final newline": CSV.rstrip(),
    "empty rows": "\n" + CSV.replace("round\n", "round\n\n,,,\n") + ",,,\n",
    "title": "Plate 7, Tuesday\n\n" + CSV,
    "padded title": "Plate 7,,,\n,,,\n" + CSV,
    "comments": "# one, two, three, four\n" + CSV + "# the end\n",
    "joined files": HEADER + ROWS[0] + HEADER + "".join(ROWS[1:]),
    "spaces": CSV.replace(",", ", "),
    "trailing separator": CSV.replace("\n", ",\n"),
    "minus sign": CSV.replace("-1.5", "\N{MINUS SIGN}1.5"),
    "semicolons in text": HEADER.replace("\n", ",note\n") + "".join(row.replace("\n", ",a;b\n") for row in ROWS),
    "line break in text": HEADER.replace("\n", ",note\n") + "".join(row.replace("\n", ',"a\nb"\n') for row in ROWS),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_ordinary_ways_of_saving_give_the_same_cells(write, text):
    cells, rejected = read(write(text))
    assert (cells.features, cells.x.tolist(), rejected) == (FEATURES, X.tolist(), [])
    assert cells.roles["well"].to_pylist() == ["A01", "A01", "B02"]
    assert cells.roles["label"].to_pylist() == ["round", None, "flat"]
    assert last_rows(write(text), DEFAULT) == {WindowKey(well="A01"): 1, WindowKey(well="B02"): 2}


def test_gzip_and_a_stated_encoding(write):
    assert read(write(gzip.compress(CSV.encode()), "cells.csv.gz"))[0].x.tolist() == X.tolist()
    windows = write(CSV.replace("Area", "Area µm²").encode("cp1252"))
    assert read(windows, columns=ColumnSettings(encoding="cp1252"))[0].features[0] == "Area µm²"
    with pytest.raises(ValueError, match="not a text encoding"):
        ColumnSettings(encoding="klingon")


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "a.csv", "is empty"),
        (HEADER, "a.csv", "no rows"),
        ("".join(ROWS), "a.csv", "no header"),
        (CSV[:-15], "a.csv", "cut off"),
        (CSV + 'B2,1,2,"fl', "a.csv", "cut off"),
        (gzip.compress(CSV.encode())[:-12], "a.csv.gz", "cut off"),
        (b"PAR1" + bytes(100), "a.parquet", "cut off"),
        (CSV.encode("utf-16"), "a.csv", "columns.encoding"),
        (b"PK\3\4 and so on", "a.xlsx", "save the table as CSV"),
        ("name,kind\na,b\n", "a.csv", "no numeric column"),
        (",".join(f"f{i}" for i in range(5001)) + "\n" + "1," * 5000 + "1\n", "a.csv", "limit of 5,000"),
        ("a,b\n" + '"1,234.5",2.5\n' * 9, "a.csv", "a holds '1,234.5'"),
        ("a;b\n" + "1.234;2,5\n" * 9, "a.csv", "decimal mark is a comma"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_gets_one_line_that_names_it_and_the_cause(write, content, name, cause):
    with pytest.raises(BadTable, match=cause) as caught:
        read_reference([write(content, name)], DEFAULT)
    assert name in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(BadTable, match="check the path"):
        inspect(tmp_path / "none.csv", DEFAULT)


def test_missing_values_are_kept_and_stray_text_rejects_its_row(write):
    values = ["1", "nan", "inf", "", "null", "NaN", "NA", "abc", "1e99", "2", "3"]
    path = write("a,b\n" + "".join(f"{row},{value}\n" for row, value in enumerate(values)))
    (batch,) = read_cells(path, DEFAULT)
    assert batch.rejected == [(7, "b holds 'abc', which is not a number")]
    assert batch.rows.tolist() == batch.cells.x[:, 0].tolist() == [0, 1, 2, 3, 4, 5, 6, 8, 9, 10]
    assert np.isfinite(batch.cells.x[:, 1]).tolist() == [True, *[False] * 7, True, True]


def test_ragged_and_summary_rows_are_rejected(write):
    cells, rejected = read(write(HEADER + ROWS[0] + "A1,3\n" + "".join(ROWS[1:]) + "Total,1221.75,-1.25,\n"))
    assert cells.x.tolist() == X.tolist()
    assert rejected == [(1, "it has 2 fields, but the header has 4"), (4, "it is a summary row, not a cell")]
    assert read(write("gene,a\nMYC,1\nMAX,2\nMAX,3\n"))[1] == []


def test_features_are_matched_by_name(write):
    cells, _ = read(write("extra,MEAN dna,Area\nabc,1,2\n7,3,4\n"), FEATURES)
    assert (cells.features, cells.x.tolist()) == (FEATURES, [[2, 1], [4, 3]])
    with pytest.raises(BadTable, match="lacks 1 of the 2 features: Mean DNA"):
        read(write("Area,Mean RNA\n1,2\n"), FEATURES)
    with pytest.raises(BadTable, match="features: Area"):
        read(write("AREA,area,Mean DNA\n1,2,3\n"), FEATURES)


def test_no_features_may_be_asked_for(write):
    cells, _ = read(write(CSV), ())
    assert (cells.x.shape, len(cells.roles["well"])) == ((3, 0), 3)


def test_an_empty_column_is_no_feature_of_a_reference_but_is_missing_in_a_feed(write):
    path = write("a,constant,empty\n1,5,\n2,5,\n")
    assert read_reference([path], DEFAULT).features == ("a", "constant")
    assert inspect(path, DEFAULT).layout.dropped == {"empty": "empty"}
    assert np.isnan(read(path)[0].x[:, 2]).all()


def test_a_large_text_file_streams(write):
    n, note = 90_000, "x" * 100
    lines = [f"W{row % 3},{row},,{note}\n" for row in range(n)]
    lines[-3], lines[-2] = f"W0,abc,,{note}\n", f"W1,{n - 2},0.5,{note}\n"
    path = write("well,a,late,note\n" + "".join(lines))
    batches = list(read_cells(path, DEFAULT))
    assert len(batches) > 1
    assert all(np.array_equal(batch.rows, batch.cells.x[:, 0]) for batch in batches)
    assert ([r.at for r in batches[-1].rejected], batches[-1].end) == ([n - 3], n)
    assert list(last_rows(path, DEFAULT).values()) == [n - 3, n - 2, n - 1]
    assert list(inspect(path, DEFAULT).layout.features) == ["a", "late"]


def test_parquet_of_many_types(tmp_path):
    columns = {
        "a": pa.array([1, None], pa.int16()),
        "a.b": pa.array(["0.5", "7"]),
        "half": pa.array(np.array([1, 2], np.float16)),
        "flag": [True, False],
        "box": [[1, 2], [3, 4]],
        "Metadata_Well": pa.array(["A1", "A2"]).dictionary_encode(),
        "label": [3.0, float("nan")],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    cells, _ = read(tmp_path / "a.parquet")
    np.testing.assert_array_equal(cells.x, [[1, 0.5, 1], [np.nan, 7, 2]])
    assert list(cells.metadata) == ["flag", "Metadata_Well", "label"]
    assert cells.roles["label"].to_pylist() == ["3", None]


@pytest.mark.parametrize("group_rows", [1000, 100_000, 600_000])
def test_parquet_gives_the_same_cells_whatever_the_size_of_its_row_groups(tmp_path, group_rows):
    area = np.arange(600_001, dtype=np.float32)
    table = pa.table({"Metadata_Plate": (area // 7000).astype(int), "Area": area, "Mean.DNA": -area})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=group_rows)
    cells, _ = read(tmp_path / "a.parquet")
    np.testing.assert_array_equal(cells.x, np.column_stack([area, -area]))
    assert cells.metadata["Metadata_Plate"].equals(table["Metadata_Plate"].combine_chunks())


def test_frames():
    frame = pd.DataFrame({"a": [1.5, "2", None], 7: [1, 2, 3], "label": pd.array([1, None, 2], "Int64")})
    cells = to_cells(frame, DEFAULT)
    assert (cells.features, cells.roles["label"].to_pylist()) == (("a", "7"), ["1", None, "2"])
    assert to_cells(frame[:0], DEFAULT, ["7"]).x.shape == (0, 1)
    with pytest.raises(BadTable, match="position 1: a holds 'abc'"):
        to_cells(frame.assign(a=[1, "abc", 3]), DEFAULT)


def test_a_reference_of_several_files_warns_of_what_it_leaves_out(write, caplog):
    first, second = write(CSV), write("mean dna,area,size\n1,2,1.5 µm\n3,abc,2.5 µm\n", "second.csv")
    cells = read_reference([first, second], DEFAULT)
    assert cells.x.tolist() == [*X.tolist(), [2, 1]]
    assert "row 2: area holds 'abc'" in caplog.text
    assert "size hold numbers with a unit" in caplog.text


def test_a_large_reference_is_sampled_by_whole_wells_and_keeps_every_class():
    row = np.arange(20_000)
    table = pa.table({"a": row, "well": row // 100, "label": np.where(row == 15_050, "rare", "common")})
    cells = to_cells(table, DEFAULT)
    parts = [cells.take(slice(start, start + 730)) for start in range(0, len(cells), 730)]
    sample = sample_wells(parts, most_values=3000)
    wells, counts = np.unique(sample.x[:, 0] // 100, return_counts=True)
    assert set(counts) == {100}
    assert 25 <= len(wells) <= 30
    assert wells.min() < 50
    assert 15_050 in sample.x
    assert np.array_equal(sample_wells(parts).x, cells.x)


def test_what_looks_like_a_table(tmp_path):
    assert [is_table(tmp_path / name) for name in ("a.CSV", "a.txt.gz", "a.csv.part", ".a.csv")] == [1, 1, 0, 0]
    assert not is_table(tmp_path)
    (tmp_path / "Run_Nuclei.csv").touch()
    assert is_table(tmp_path)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*',,;\t\n\n"#.1 a', "2.5", "well", "[Data]", "Total", "ImageNumber"]), max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("".join(pieces))
    try:
        batches = list(read_cells(path, DEFAULT))
    except BadTable as error:
        assert "\n" not in str(error)
    else:
        n_rows = sum(len(batch.cells) + len(batch.rejected) for batch in batches)
        assert n_rows == max((batch.end for batch in batches), default=0)
        assert all(row < n_rows for row in last_rows(path, DEFAULT).values())
