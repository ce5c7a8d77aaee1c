"""Each cell's one feature is its position, so a window shows exactly which cells it got."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.cells import Cells, WindowKey
from monitor.config import WindowSettings
from monitor.detection.context import Context
from monitor.service.source import Chunk
from monitor.service.windows import Bookmark, Windower
from monitor.state.codec import decode, encode


def chunk(wells, start=0, feed=None):
    """A letter is a cell of that well, "." a cell with no well, and a lower-case letter the end of its well."""
    cells = [(start + n, well) for n, well in enumerate(wells) if not well.islower()]
    ends = [(start + n + 1, WindowKey(feed, well=well.upper())) for n, well in enumerate(wells) if well.islower()]
    positions = np.array([position for position, _ in cells], int)
    roles = {"well": pa.array([well.strip(".") or None for _, well in cells], pa.string())}
    roles["feed"] = pa.array([feed] * len(cells), pa.string())
    x = positions.astype(np.float32)[:, None]
    return Chunk("s", Cells(("f",), x, roles), positions, start + len(wells), ends)


def windower(bookmark=None, **limits):
    return Windower(WindowSettings(**limits), default_size=3, bookmark=bookmark)


def drain(windower):
    windows = [pending.window for pending in iter(lambda: windower.pop(Context()), None)]
    return [(window.id, window.cells.x[:, 0].astype(int).tolist(), window.whole) for window in windows]


def test_a_well_stays_open_while_others_come_and_go():
    w = windower()
    w.add(chunk("ABBbACA"))
    assert drain(w) == [("B@s:1", [1, 2], True)]
    w.add(chunk("Aa", 7))
    assert drain(w) == [("A@s:0", [0, 4, 6, 7], True)]


def test_cells_after_the_end_marker_are_a_continuation():
    w = windower()
    w.add(chunk("AAaAa"))
    assert drain(w) == [("A@s:0", [0, 1], True), ("A@s:3", [3], False)]


def test_an_end_that_is_certain_leaves_the_name_free_for_another_well():
    w = windower()
    w.add(replace(chunk("AaAa"), certain=True))
    assert [whole for *_, whole in drain(w)] == [True, True]


def test_only_a_well_over_the_size_limit_is_cut():
    w = windower(max_cells=2)
    w.add(chunk("AAaBBBb"))
    assert drain(w) == [("A@s:0", [0, 1], True), ("B@s:3", [3, 4], False), ("B@s:5", [5], False)]


def test_one_cell_more_than_a_window_is_carried_over_and_closed_by_silence():
    w = windower(silence_seconds=10)
    w.add(chunk("...."))
    assert drain(w) == [("s:0", [0, 1, 2], True)]
    w.now = 9
    w.expire()
    assert drain(w) == []
    w.now = 10
    w.expire()
    assert drain(w) == [("s:3", [3], False)]


def test_each_well_has_its_own_silence():
    w = windower(silence_seconds=10)
    w.add(chunk("AB"))
    w.now = 8
    w.add(chunk("A", 2))
    w.now = 12
    w.expire()
    assert drain(w) == [("B@s:1", [1], True)]


def test_feeds_never_share_a_window():
    w = windower()
    w.add(chunk("A..", feed="x"))
    w.add(chunk("A..", 3, feed="y"))
    w.finish()
    assert [cells for _, cells, _ in drain(w)] == [[0], [1, 2], [3], [4, 5]]


def test_past_the_limit_the_longest_silent_window_closes():
    w = windower(max_open=2)
    w.add(chunk("AB"))
    w.add(chunk("AC", 2))
    assert drain(w) == [("B@s:1", [1], False)]
    assert (w.n_open, w.n_cut_short) == (2, 1)


def test_memory_stays_within_its_limit():
    w = windower(max_memory_mb=1)
    for n, well in enumerate("ABCDEFGH"):
        small = chunk(well * 100, 100 * n)
        w.add(replace(small, cells=replace(small.cells, x=np.zeros((100, 1000), np.float32))))
        drain(w)
    assert w.n_open == 2


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("AAABBC..abc", min_size=1, max_size=40), st.integers(0, 40), st.integers(0, 3))
def test_a_takeover_at_any_point_gives_the_same_windows(feed, cut, n_judged):
    undisturbed = windower(max_cells=4)
    undisturbed.add(chunk(feed))
    undisturbed.finish()
    expected = drain(undisturbed)
    assert sorted(cell for _, cells, _ in expected for cell in cells) == chunk(feed).positions.tolist()

    first = windower(max_cells=4)
    first.add(chunk(feed[:cut]))
    judged = {pending.span.id for _ in range(n_judged) if (pending := first.pop(Context()))}
    second = windower(decode(encode(first.bookmark()), Bookmark), max_cells=4)
    second.refill(chunk(feed[:cut]))
    second.add(chunk(feed[cut:], cut))
    second.finish()
    assert sorted(drain(second)) == sorted(window for window in expected if window[0] not in judged)
