import numpy as np
import pytest

from monitor.tables.files import inspect, last_rows, read_cells, read_reference
from monitor.tables.settings import BadTable, ColumnSettings

DEFAULT = ColumnSettings()
KEYS = "ImageNumber,ObjectNumber"
TABLES = {
    "Cells": f"{KEYS},Area,Parent_Nuclei\n1,1,10,2\n1,2,20,1\n2,1,30,1\n2,2,40,0\n",
    "Nuclei": f"{KEYS},Area\n1,1,2\n1,2,1\n2,1,3\n",
    "Cytoplasm": f"{KEYS},Area,Parent_Cells\n1,1,18,2\n1,2,9,1\n2,1,27,1\n2,2,40,2\n",
    "Spots": f"{KEYS},Area,Parent_Cells\n1,1,5,1\n1,2,5,1\n",
    "Image": "Count_Cells,ImageNumber,Metadata_Well\n2,1,A1\n2,2,A2\n",
    "Experiment": "Key,Value\nVersion,4\n",
}


def export(folder, tables):
    for name, text in tables.items():
        (folder / f"My_Run_{name}.csv").write_text(text)
    return folder


def test_tables_are_joined_by_parent(tmp_path):
    cells = read_reference([export(tmp_path, TABLES)], DEFAULT)
    assert cells.features == ("Cells_Area", "Cytoplasm_Area", "Nuclei_Area")
    np.testing.assert_array_equal(cells.x, [[10, 9, 1], [20, 18, 2], [30, 27, 3], [40, 40, np.nan]])
    assert cells.roles["well"].to_pylist() == ["A01", "A01", "A02", "A02"]
    assert list(last_rows(tmp_path, DEFAULT).values()) == [1, 3]
    assert set(inspect(tmp_path, DEFAULT).layout.dropped) == {"Spots_*", "Image_*"}


def test_large_tables_are_joined_as_they_stream(tmp_path):
    def table(header, extra):
        return header + "".join(f"{i // 700 + 1},{i % 700 + 1},{i},{extra(i)}\n" for i in range(50_000))

    cells = table(f"{KEYS},Area,Parent_Nuclei,Note\n", lambda i: f"{i % 700 + 1},{'x' * 170}")
    nuclei = table(f"{KEYS},Area,Note\n", lambda i: "x" * 350).replace(",49000,", ",abc,")
    batches = list(read_cells(export(tmp_path, {"Cells": cells, "Nuclei": nuclei}), DEFAULT))
    assert len(batches) > 1
    assert all(np.array_equal(batch.cells.x.T, [batch.rows, batch.rows]) for batch in batches)
    assert [r for batch in batches for r in batch.rejected] == [
        (49_000, "Nuclei_Area holds 'abc', which is not a number")
    ]


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({}, "name the files"),
        ({"A01": TABLES["Nuclei"], "A02": TABLES["Nuclei"]}, "separate tables"),
        ({"A01": TABLES["Cells"], "A02": TABLES["Cells"]}, "separate tables"),
        (TABLES | {"Nuclei": f"{KEYS},Area\n2,1,3\n1,1,2\n"}, "not in the order"),
        (TABLES | {"Nuclei": TABLES["Nuclei"][:-3]}, "cut off"),
        (TABLES | {"Nuclei": TABLES["Nuclei"].lower()}, "must spell its ids"),
        (TABLES | {"Nuclei": ""}, "Nuclei.csv: it is empty"),
    ],
)
def test_a_bad_folder(tmp_path, tables, cause):
    with pytest.raises(BadTable, match=cause):
        read_reference([export(tmp_path, tables)], DEFAULT)


def test_a_real_folder_equals_what_cytotable_made_of_it(shared):
    theirs = read_reference([shared / "exports" / "cytotable.parquet"], DEFAULT)
    (ours,) = read_cells(shared / "exports" / "cellprofiler_example_human", DEFAULT, theirs.features)
    np.testing.assert_array_equal(np.unique(ours.cells.x, axis=0), np.unique(theirs.x, axis=0))
