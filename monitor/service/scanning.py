"""`scan`: the same pipeline with nothing stored or sent, and its results in the order of the input."""

import heapq
from collections.abc import Iterator
from contextlib import closing

from monitor.config import WindowSettings
from monitor.events import Event
from monitor.service.cell_table import CellTable, Place
from monitor.service.judging import Judging
from monitor.service.source import Reading, Source
from monitor.service.windows import Pending, Windower
from monitor.tracking.tracker import Tracker


def scan(
    readings: Iterator[Reading], tracker: Tracker, settings: WindowSettings, cells: CellTable | None = None
) -> Iterator[list[Event]]:
    """The events, some at a time. Windows come in the order of their first rows, whatever order they end in."""
    judging = Judging(Windower(settings, tracker.model.window_size))
    files: dict[str, int] = {}
    held: list[tuple[Place, list[Event]]] = []

    def start(pending: Pending) -> Place:
        return files[pending.pieces[0].stream], int(pending.pieces[0].positions[0])

    with closing(Source(readings)) as source:
        reading = Reading()
        while not reading.finished:
            reading = source.poll()
            for chunk in reading.chunks:
                number = files.setdefault(chunk.stream, len(files))
                if cells:
                    cells.expect(number, chunk)
            judging.take(reading)
            for pending, judgement in judging.judged(tracker):
                heapq.heappush(held, (start(pending), tracker.observe(judgement.verdict)))
                if cells:
                    cells.fill(pending, judgement)
            frontier = min(map(start, judging.windower.pending()), default=(len(files), 0))
            events: list[Event] = [*reading.problems, *judging.notices()]
            while held and held[0][0] < frontier:
                events += heapq.heappop(held)[1]
            if cells:
                cells.write_before(frontier)
            yield events
