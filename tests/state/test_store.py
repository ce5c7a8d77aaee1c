import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from msgspec import Struct

from monitor.arrays import Floats
from monitor.errors import MonitorError
from monitor.events import Alert, Evidence
from monitor.state import outbox
from monitor.state.codec import Damaged, decode, encode
from monitor.state.store import FILE, NoModel, StateInUse, Store


class Holder(Struct):
    x: Floats


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, create=True) as store:
        yield store


@settings(derandomize=True, max_examples=50, deadline=None)
@given(arrays.arrays(arrays.floating_dtypes() | arrays.integer_dtypes(), arrays.array_shapes(min_side=0)))
def test_an_array_comes_back_with_its_type_and_memory_order(array):
    for original in (array, array.T, array[::2]):
        copy = decode(encode(Holder(original)), Holder).x
        assert (copy.dtype, copy.shape, copy.tobytes()) == (original.dtype, original.shape, original.tobytes())
        assert np.isfortran(copy) == np.isfortran(original)


def test_a_changed_bit_is_noticed():
    data = bytearray(encode(Holder(np.ones(100))))
    data[200] ^= 1
    with pytest.raises(Damaged):
        decode(bytes(data), Holder)


def test_a_prefix_selects_its_keys_alone(store):
    store.apply({key: encode(key) for key in ("a", "a/1", "a/é", "a/\U0001f9eb", "a0", "b/1")})
    assert dict(store.items("a/", str)) == {"1": "a/1", "é": "a/é", "\U0001f9eb": "a/\U0001f9eb"}
    assert len(store.keys("")) == 6


def test_a_change_that_fails_half_way_changes_nothing(store):
    store.apply({"old": encode(1)})
    with pytest.raises(MonitorError):
        store.apply({"old": None, "new": encode(2), "bad": object()})
    assert store.keys("") == ["old"]


def test_a_reader_sees_one_moment_and_holds_up_no_writer(store, tmp_path):
    store.apply({"n": encode(1)})
    with Store(tmp_path) as reader:
        with reader.transaction():
            assert reader.get("n", int) == 1
            store.apply({"n": encode(2)})
            assert reader.get("n", int) == 1
        assert reader.get("n", int) == 2


def test_a_folder_has_one_owner(store, tmp_path):
    with store.owned(), Store(tmp_path) as other, pytest.raises(StateInUse), other.owned():
        pass


def test_reading_a_missing_folder_creates_nothing(tmp_path):
    with pytest.raises(NoModel, match="cluster-monitor fit"):
        Store(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_another_format_is_refused(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as raw:
        raw.execute("PRAGMA user_version = 99")
    with pytest.raises(MonitorError, match="format 99"):
        Store(tmp_path)


def test_a_file_that_is_no_database_is_left_as_it_is(tmp_path):
    (tmp_path / FILE).write_text("notes " * 100)
    with pytest.raises(Damaged):
        Store(tmp_path, create=True)
    assert (tmp_path / FILE).read_text() == "notes " * 100


def test_each_hook_keeps_its_letters_until_it_acknowledges_them(store, tmp_path):
    evidence = Evidence(cells=1, share=0.1, windows=1, first_seen="w")
    first, second = (Alert(id=n, kind="mix", status="firing", window="w", summary="", evidence=evidence) for n in "ab")
    store.apply(outbox.post(first, 9, ["chat", "chat-2"]) | outbox.post(second, 10, ["chat"]))
    with closing(outbox.Outbox(tmp_path)) as box:
        assert [letter.alert for letter in box.pending("chat")] == [first, second]
        box.acknowledge(box.pending("chat-2")[0])
        assert box.hooks() == {"chat"}
        store.apply(outbox.sweep(store))
        assert len(store.keys("")) == len(box.pending("chat")) == 2
