import numpy as np
import pytest

from monitor.outputs.report import plates, timeline
from monitor.outputs.report.projection import project
from monitor.outputs.report.wells import Well
from tests.report.samples import report_of, window


def wells_of(events):
    wells = [Well.of(event) for event in events]
    for well, event in zip(wells, events, strict=True):
        well.add(event, {})
    return wells


@pytest.mark.parametrize(
    ("names", "shape", "last"),
    [
        (["A01", "H12"], (8, 12), (7, 11)),
        (["A01", "B13"], (16, 24), (1, 12)),
        (["A01", "P24"], (16, 24), (15, 23)),
        (["A01", "AF48"], (32, 48), (31, 47)),
        ([f"W{n}" for n in range(14, 0, -1)], (2, 12), (1, 1)),
    ],
)
def test_wells_lie_in_their_places_on_the_smallest_plate_that_has_them(names, shape, last):
    (plate,), _ = plates.lay_out(wells_of([window(name) for name in names]), 0.01)
    (spot,) = (spot for spot in plate.spots if spot.well.name == max(names, key=plates.natural))
    assert ((plate.n_rows, plate.n_columns), spot[:2]) == (shape, last)


def test_of_too_many_plates_the_latest_and_those_with_findings_are_drawn():
    events = [window(plate=f"P{n}", findings=["mix"] if n == 3 else []) for n in range(200)]
    drawn, n_others = plates.lay_out(wells_of(events), 0.01)
    assert {"P3", "P199"} <= {plate.name for plate in drawn}
    assert len(drawn) + n_others == 200
    assert len(drawn) == plates.MOST_PLATES


def test_a_long_timeline_keeps_every_cell_and_the_one_window_that_fired():
    line = timeline.Timeline()
    for n in range(5000):
        line.add(window(n_new=50 if n == 1234 else 1), {"c1": 100})
    assert len(line.steps) <= timeline.MOST_STEPS
    assert (line.n_windows, sum(step.cells["c1"] for step in line.steps)) == (5000, 500_000)
    assert [i for i, step in enumerate(line.steps) if step.peak.n_new == 50] == [1234 // line.windows_a_step]


@pytest.mark.parametrize("gap", [0, 8])
def test_the_map_shows_the_gap_that_there_is_and_invents_none(gap):
    rng = np.random.default_rng(0)
    known, new = rng.normal(size=(1000, 200)), rng.normal(size=(20, 200))  # on their own line, these lie 3 SD out
    new[:, 0] += gap
    flat = project(known, np.zeros(1000, int), new, nearest=0)
    assert 0.8 * gap - 1 < flat.new[:, 0].mean() < gap + 1


@pytest.mark.parametrize("named", [True, False])
def test_the_page_stops_growing(tracker, named):
    def size(n_windows):
        wells = ((f"P{n // 96}", f"W{n % 96}") if named else (None, None) for n in range(n_windows))
        events = (window(well, plate=plate, window=str(n)) for n, (plate, well) in enumerate(wells))
        return len(report_of(tracker, events).html())

    assert size(20_000) < 1.1 * size(5000) < 2_000_000
