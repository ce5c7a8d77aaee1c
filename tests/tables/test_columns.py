import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from monitor.cells import WindowKey
from monitor.tables.files import inspect, read_reference, to_cells
from monitor.tables.roles import window_keys
from monitor.tables.settings import BadTable, ColumnSettings, Controls

DEFAULT = ColumnSettings()


def cells_of(columns, **overrules):
    n = len(next(iter(columns.values())))
    return to_cells(pa.table({"Area": [1.5] * n, **columns}), ColumnSettings(**overrules))


def role(name, columns, **overrules):
    return cells_of(columns, **overrules).roles[name].to_pylist()


MEASUREMENTS = [
    *("AreaShape_BoundingBoxArea", "AreaShape_EulerNumber", "Neighbors_NumberOfNeighbors_5", "Children_Spots_Count"),
    *("Row Entropy", "Time in mitosis", "Width", "Max Intensity", "Lipid", "Id2", "CDX", "x1", "T", "Mean", "Y2"),
    *("Intensity_MassDisplacement_DNA", "Platelet", "Class II", "Wellness", "Number of nuclei", "Centrosome_X1"),
]
OTHERS = [
    *("ImageNumber", "Nuclei_Number_Object_Number", "Parent_Nuclei", "Location_Center_X", "Metadata_Dose", "CellID"),
    *("Cells_AreaShape_BoundingBoxMinimum_Y", "Image_Count_Cells", "Probability of Label 2", "Centroid X µm", "Time"),
    *("Concentration [µM]", "__index_level_0__", "Unnamed: 0", "X_centroid", "centroid-0", "bbox-3", "#"),
]


def test_measurements_are_told_from_ids_and_positions():
    assert cells_of({name: [1, 2] for name in MEASUREMENTS + OTHERS}).features == ("Area", *MEASUREMENTS)


def test_wells_have_one_spelling():
    assert role("well", {"Metadata_Well": ["A1", "A01", " a1", "C - 3", "AF48"]}) == [*["A01"] * 3, "C03", "AF48"]
    assert role("well", {"Row": [1, 3, 0], "Column": [1.0, 12.0, 1.0]}) == ["A01", "C12", None]
    assert role("well", {"Metadata_Row": ["b"], "Metadata_Col": ["02"]}) == ["B02"]
    names = ["W0001", "W001", "P1:A01", "001", "1", "s1", "s2", "s01", "A00", "A99"]
    assert role("well", {"Metadata_Well": names}) == names


def test_a_sample_stands_for_a_well_only_where_none_is_named():
    assert role("well", {"Metadata_Sample": ["S1", "S01"]}) == ["S1", "S01"]
    assert role("well", {"Metadata_Sample": ["S1"], "Metadata_Well": ["B2"]}) == ["B02"]


def test_an_accent_has_one_spelling():
    assert role("label", {"label": ["é", "e\N{COMBINING ACUTE ACCENT}", " ", None]}) == ["é", "é", None, None]


def test_window_keys():
    keys, index = window_keys(cells_of({"plate": [2, 1, 2, 1, 2], "well": ["A1", "A1", "A01", None, None]}))
    assert keys == [WindowKey(plate="2", well="A01"), WindowKey(plate="1", well="A01"), WindowKey()]
    assert index.tolist() == [0, 1, 0, 2, 2]


def test_overrules():
    columns = {"X": [1], "b [µm]": [2], "c1": [3], "c2": [4], "Dish": [7], "well": ["A1"], "label": [5]}
    assert cells_of(columns, features=("x", "b [µm]")).features == ("X", "b [µm]")
    cells = cells_of(columns, extra_features=("X",), metadata=("c*",), drop=("b *",), well="dish", label="")
    assert cells.features == ("Area", "X")
    assert list(cells.metadata) == ["c1", "c2", "Dish", "well", "label"]
    assert {name: column.to_pylist() for name, column in cells.roles.items()} == {"well": ["7"]}
    for overrule in ({"well": "Dsih"}, {"label": "Dsih"}, {"features": ("Dsih",)}):
        with pytest.raises(BadTable, match="Dsih"):
            cells_of(columns, **overrule)


def test_only_the_configuration_makes_a_control():
    columns = {"well": ["A1", "A2", "A3"], "treatment": ["x", "dmso", None], "Metadata_Control": [True] * 3}
    assert "control" not in cells_of(columns).roles
    assert role("control", columns, controls=Controls(wells=("A1",), treatments=("DMSO",))) == [True, True, False]


def test_plate_map(tmp_path):
    path = tmp_path / "map.csv"
    path.write_text("Plate,Well,Compound,Dose,Control\n1,A1,DMSO,0,yes\n1,a02,taxol,10,\n2,A1,water,0,no\n")
    columns = {"Metadata_Plate": [1, 1, 2, 2], "Row": [1, 1, 1, 1], "Column": [1, 2, 1, 2]}
    cells = cells_of(columns, plate_map=str(path), controls=Controls(treatments=("water",)))
    assert cells.features == ("Area",)
    assert cells.roles["treatment"].to_pylist() == ["DMSO", "taxol", "water", None]
    assert cells.roles["control"].to_pylist() == [True, False, True, False]
    assert cells.metadata["Dose"].to_pylist() == ["0", "10", "0", None]


def test_label_file(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("Well,ImageNumber,ObjectNumber,label\nA1,1,2,mitotic\nA2,1,1,dead\n")
    columns = {"Metadata_Well": ["A01", "A01", "A02"], "ImageNumber": [1, 1, 1], "ObjectNumber": [1, 2, 1]}
    assert role("label", columns, label_file=str(path)) == [None, "mitotic", "dead"]
    with pytest.raises(BadTable, match="names no cell"):
        cells_of(columns | {"ImageNumber": [9, 9, 9]}, label_file=str(path))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("well,treatment\nA1,x\nA01,y\n", "rows for A01 that disagree"),
        ("well,control\nA1,perhaps\n", "holds 'perhaps'"),
        (",1,2,3\nA,x,y,z\n", "with the columns `well`"),
        ("well,treatment\n", "no rows"),
    ],
)
def test_a_bad_plate_map(tmp_path, text, cause):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(BadTable, match=cause):
        cells_of({"well": ["A1"]}, plate_map=str(tmp_path / "map.csv"))


def test_two_header_rows_and_repeated_names(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("Image,Image,Image,Cells,Nuclei\nImageNumber,Metadata_Well,Count_Cells,Area,Area\n1,A1,9,2,3\n")
    layout = inspect(path, DEFAULT).layout
    assert (list(layout.features), layout.roles["well"]) == (["Cells_Area", "Nuclei_Area"], "Metadata_Well")
    path.write_text("ImageNumber,ImageNumber,Area,Area\n1,1,2,3\n")
    layout = inspect(path, DEFAULT).layout
    assert (list(layout.features), list(layout.dropped)) == (["Area", "Area (2)"], ["ImageNumber (2)"])


def test_what_stands_beside_harmonys_measurements_is_its_plate_layout(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("Plate Name\tP9\n\n[Data]\nRow\tColumn\tObject No\tHours\tNuclei - Area\t\n2\t3\t1\t24\t80.5\t\n")
    cells = read_reference([path], DEFAULT)
    assert (cells.features, window_keys(cells)[0]) == (("Nuclei - Area",), [WindowKey(plate="P9", well="B03")])


EXPORTS = {  # cells, features, wells
    "cellprofiler_example_human": (289, 238, 0),
    "cellprofiler_two_header_rows.csv": (20, 792, 0),
    "cellprofiler_cell_painting.csv": (12, 1871, 0),
    "cellprofiler_repeated_column.csv": (615, 1, 6),
    "cytotable.parquet": (289, 238, 0),
    "harmony *": (5262, 8, 10),
    "columbus *": (1239, 13, 1),
    "qupath.tsv": (289, 21, 0),
    "imagej.csv": (45, 15, 0),
    "incarta.csv": (144, 135, 12),
    "ilastik.csv": (127, 171, 0),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_real_exports(shared, name):
    (path,) = (shared / "exports").glob(name)
    seen = inspect(path, DEFAULT)
    assert (seen.n_cells, len(seen.layout.features), seen.n_wells) == EXPORTS[name]
    assert seen.n_rejected == seen.n_labelled == 0
    suspect = r"Object.?N|ID$|_o?id$|Parent|Location|Center|Position|border|Probab|Label|Time|M..imum_[XY01]$|\b[XY]\b"
    assert [name for name in seen.layout.features if re.search(suspect, name)] == []


def test_real_data_loses_no_measurement(shared):
    paths = sorted((shared / "data").glob("*.parquet"))
    assert paths
    for path in paths:
        expected = [name for name in pq.read_schema(path).names if name != "label" and not name.startswith("Metadata_")]
        assert list(inspect(path, DEFAULT).layout.features) == expected
