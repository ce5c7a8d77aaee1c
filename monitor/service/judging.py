"""The judging half: readings go in, and judged windows come out. It is the same for `scan`, a run and a replica."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from monitor.detection.context import Context
from monitor.detection.judge import judge
from monitor.detection.model import Model
from monitor.detection.verdict import Judgement
from monitor.events import Notice
from monitor.service.source import Reading
from monitor.service.windows import Pending, Windower

LONGEST_TICK = 2.0


class Knowledge(Protocol):
    """What windows are judged with. It may change between any two."""

    @property
    def model(self) -> Model: ...

    @property
    def context(self) -> Context: ...


class Judging:
    def __init__(self, windower: Windower, timer: Callable[[], AbstractContextManager[object]] = nullcontext) -> None:
        self.windower = windower
        self._timer = timer
        self._listened_at = time.monotonic()
        self._warned = False

    def take(self, reading: Reading) -> None:
        """Only time spent listening counts as silence: not an outage, a backlog or a pause of this process."""
        previous, self._listened_at = self._listened_at, time.monotonic()
        if reading.up:
            self.windower.now += min(self._listened_at - previous, LONGEST_TICK)
        for chunk in reading.chunks:
            self.windower.add(chunk)
        if reading.finished:
            self.windower.finish()
        elif reading.up and not reading.lag:
            self.windower.expire()

    def judged(self, knowledge: Knowledge) -> Iterator[tuple[Pending, Judgement]]:
        """Judges the windows that are ready, each only when it is asked for."""
        while pending := self.windower.pop(knowledge.context):
            with self._timer():
                judgement = judge(pending.window, knowledge.model, knowledge.context)
            yield pending, judgement

    def notices(self) -> list[Notice]:
        if self._warned or not self.windower.n_cut_short:
            return []
        self._warned = True
        message = (
            "So many windows are open that the longest silent are closed early, and may be judged in parts. "
            "Mark the ends of wells, or raise windows.max_memory_mb or windows.max_open."
        )
        return [Notice(kind="crowded", message=message)]
