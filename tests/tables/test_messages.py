import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.cells import WindowKey
from monitor.simulation import Screen
from monitor.tables.convert import Unreadable
from monitor.tables.files import read_reference
from monitor.tables.messages import Decoder
from monitor.tables.publishing import encode_file
from monitor.tables.settings import MAX_MESSAGE_BYTES, BadTable, ColumnSettings, Controls

DEFAULT = ColumnSettings()
GOOD = b'{"a": 1, "b": 2.5, "Metadata_Well": "A1"}'
TABLE = pa.table({"b": [2.5, None], "Metadata_Well": ["A1", "B1"], "a": pa.array([1, 3], pa.int32()), "box": [[1], []]})
quick = settings(max_examples=300, derandomize=True, deadline=None)


def ipc(table, new=pa.ipc.new_stream, compression=None):
    sink = pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def with_wells(column):
    return TABLE.set_column(1, "Metadata_Well", column)


ARROW = [
    ipc(TABLE),
    ipc(TABLE, new=pa.ipc.new_file),
    ipc(TABLE, compression="zstd"),
    ipc(with_wells(pa.array(["A1", "B1"]).dictionary_encode()), compression="lz4"),
    ipc(with_wells(pa.array(["A1", "B1"], pa.string_view()))),
]


def decode(payloads):
    return Decoder(DEFAULT, ["a", "b"]).decode(payloads)


@pytest.mark.parametrize("arrow", ARROW, ids=range(len(ARROW)))
def test_the_formats_mix(arrow):
    end = b'{"end_of_well": true, "Metadata_Well": "A1"}'
    decoded = decode([GOOD, arrow, arrow, b"[" + GOOD + b', {"B": 7, "A": "6", "extra": [1]}]', end, b"[]"])
    np.testing.assert_array_equal(decoded.cells.x, [[1, 2.5], *[[1, 2.5], [3, np.nan]] * 2, [1, 2.5], [6, 7]])
    assert decoded.cells.roles["well"].to_pylist() == ["A01", "A01", "B01", "A01", "B01", "A01", None]
    assert decoded.messages.tolist() == [0, 1, 1, 2, 2, 3, 3]
    assert (decoded.ends, decoded.rejected) == ([(4, WindowKey(well="A01"))], [])


@pytest.mark.parametrize("value", ["NaN", "null", "Infinity", '"nan"', '"inf"', '""', "1e999", "9" * 400])
def test_missing_values(value):
    payload = GOOD.replace(b"2.5", value.encode())
    decoded = decode([payload, payload])  # the first teaches the decoder the shape of the second
    assert np.isfinite(decoded.cells.x).tolist() == [[True, False]] * 2


def test_nan_within_a_name_is_left_alone():
    cell = b'{"a": NaN, "b": 1, "treatment": "NaN3"}'
    assert decode([cell, cell]).cells.roles["treatment"].to_pylist() == ["NaN3", "NaN3"]


def test_a_cell_is_never_taken_for_a_marker():
    assert len(decode([b'{"a": 1, "b": 2, "end_of_well": true}']).cells) == 1


BAD = {
    "not whole, valid JSON": GOOD[:-5],
    "no value": None,
    "can't decode": GOOD.replace(b"A1", b"\xff"),
    "must be a JSON object": b"7",
    "b holds 'abc'": GOOD.replace(b"2.5", b'"abc"'),
    "b holds 'true'": GOOD.replace(b"2.5", b"true"),
    "features: b": GOOD.replace(b'"b"', b'"c"'),
    "features: a": ipc(TABLE.drop_columns("a")),
    "b holds list": ipc(TABLE.set_column(0, "b", TABLE["box"])),
    "over 200 characters": GOOD.replace(b"A1", b"A" * 201),
    "recursion": b"[" * 100_000,
    "Arrow IPC": ARROW[0][:-30],
    "over the limit": bytes(MAX_MESSAGE_BYTES + 1),
    "100,000 cells": ipc(pa.table({"a": pa.nulls(100_001), "b": pa.nulls(100_001)})),
    "different lists of keys": json.dumps([{"a": 1, "b": 2, f"c{i}": 3} for i in range(100)]).encode(),
}


@pytest.mark.parametrize("reason", BAD)
def test_a_bad_message_is_set_aside_and_its_neighbours_count(reason):
    decoded = decode([GOOD, BAD[reason], GOOD])
    assert decoded.messages.tolist() == [0, 2]
    assert [(at, reason in text) for at, text in decoded.rejected] == [(1, True)]


def test_a_bad_cell_does_not_spoil_its_batch():
    arrow = ipc(pa.table({"a": [1, 2], "b": ["abc", "4"]}))
    decoded = decode([arrow, arrow, b'[{"a": 1, "b": "abc"}, {"a": 2, "b": 4}]'])
    assert decoded.cells.x.tolist() == [[2, 4]] * 3
    assert decoded.rejected == [(at, "b holds 'abc', which is not a number") for at in range(3)]


def test_a_short_message_cannot_unpack_to_a_huge_one():
    repeated = pa.DictionaryArray.from_arrays(np.zeros(5000, np.int8), ["x" * 100_000])
    coded = ipc(pa.table({"a": np.ones(5000), "b": np.ones(5000), "note": repeated}))
    packed = ipc(pa.table({"a": [1], "b": [1], "note": ["x" * (2**27 + 1)]}), compression="zstd")
    assert ["unpacks to more" in reason for _, reason in decode([coded, packed]).rejected] == [True, True]


def check_accepted_or_set_aside(payload):
    decoded = decode([GOOD, payload, ARROW[0]])
    assert decoded.cells.x.shape == (len(decoded.messages), 2)
    assert decoded.messages[decoded.messages != 1].tolist() == [0, 2, 2]
    assert all(at == 1 and reason.encode() and "\n" not in reason for at, reason in decoded.rejected)
    for column in (*decoded.cells.roles.values(), *decoded.cells.metadata.values()):
        column.validate(full=True)
        assert len(column) == len(decoded.cells)
    return decoded


@quick
@given(st.sampled_from([b"", b"{", b"\xff\xff\xff\xff", b"ARROW1\0\0"]), st.binary())
def test_arbitrary_bytes(start, rest):
    check_accepted_or_set_aside(start + rest)


texts = st.text(st.characters(exclude_categories=[]), max_size=8)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=4)
keys = st.sampled_from(["a", "b", "A", "Metadata_Well", "Row", "Column", "X", "label", "end_of_well", ""]) | texts
cells = st.builds(dict.__or__, st.sampled_from([{}, {"a": 1, "b": 2}]), st.dictionaries(keys, values, max_size=4))


@quick
@given(values | cells | st.lists(cells | values, max_size=4))
def test_arbitrary_json(value):
    decoded = check_accepted_or_set_aside(json.dumps(value).encode())
    n_given = len(value) if isinstance(value, list) else 1
    assert len(decoded.cells) - 3 + len(decoded.rejected) + len(decoded.ends) == n_given


@quick
@given(st.sampled_from(ARROW), st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), min_size=1, max_size=4))
def test_mutated_arrow(payload, changes):
    mutated = bytearray(payload)
    for place, byte in changes:
        mutated[place % len(mutated)] = byte
    check_accepted_or_set_aside(bytes(mutated))


def test_every_route_gives_the_same_bits_and_roles(tmp_path):
    table = Screen(seed=1).reference(n_wells=4, n_cells=50)
    odd = np.resize([np.nan, np.inf, -np.inf, 1e-42, 0.1, 1 / 3, -0.0, 2.0**24 + 1], len(table))
    table = table.append_column("odd", pa.array(odd)).append_column(
        "count", pa.array(np.arange(len(table)) * 2**22 + 1)
    )
    table = table.append_column("Metadata_Timepoint", pa.array(np.full(len(table), 0.1, np.float32)))
    pq.write_table(table, tmp_path / "a.parquet")
    pyarrow.csv.write_csv(table, tmp_path / "a.csv")
    columns = ColumnSettings(controls=Controls(treatments=("DMSO",)))
    expected = read_reference([tmp_path / "a.parquet"], columns)
    routes = [read_reference([tmp_path / "a.csv"], columns)]
    for name in ("a.parquet", "a.csv"):
        for form in ("arrow", "json"):
            payloads = [message.payload for message in encode_file(tmp_path / name, columns, form)]
            routes.append(Decoder(columns, expected.features).decode(payloads).cells)
    for cells in routes:
        assert cells.x.tobytes() == expected.x.tobytes()
        assert cells.roles == expected.roles


@pytest.mark.parametrize("form", ["arrow", "json"])
def test_a_wide_well_is_split_under_a_megabyte(tmp_path, form):
    screen = Screen(n_features=1500)
    pq.write_table(screen.well("P1", "A01", 200), tmp_path / "a.parquet")
    messages = list(encode_file(tmp_path / "a.parquet", DEFAULT, form))
    assert max(len(message.payload) for message in messages) < 1_000_000
    decoded = Decoder(DEFAULT, screen.features).decode([message.payload for message in messages])
    assert (len(decoded.cells), decoded.ends) == (200, [(len(messages) - 1, WindowKey(plate="P1", well="A01"))])
    with pytest.raises(BadTable, match="one cell takes"):
        list(encode_file(tmp_path / "a.parquet", DEFAULT, form, max_bytes=1000))


def test_each_end_marker_follows_its_wells_last_cell(tmp_path):
    n = 70_000  # more than one batch
    wells, a = np.resize(["A1", "A2", "A3"], n), np.arange(n).astype(str)
    wells[:10], wells[-1], a[-1] = "B1", "B1", "abc"
    pq.write_table(pa.table({"a": a, "b": np.ones(n), "well": wells}), tmp_path / "a.parquet")
    items = list(encode_file(tmp_path / "a.parquet", DEFAULT))
    messages = [item for item in items if not isinstance(item, Unreadable)]
    assert [item.at for item in items if isinstance(item, Unreadable)] == [n - 1]
    decoded = decode([message.payload for message in messages])
    assert (len(decoded.cells), len(decoded.ends)) == (n - 1, 4)
    for at, key in decoded.ends:
        sent = decoded.messages[np.array(decoded.cells.roles["well"]) == key.well]
        assert sent.max() < at
        assert {messages[i].key for i in sent} == {messages[at].key}
