"""What one process is doing, in a word: the answer to liveness and readiness checks."""

import time
from collections.abc import Callable
from typing import Literal, get_args

from monitor.outputs.instruments import Instruments

State = Literal["starting", "working", "idle", "rejecting", "source_down", "stuck"]
STATES: tuple[State, ...] = get_args(State)

IDLE_AFTER_SECONDS = 60
REJECTING_AFTER = 10
"""Rejections in a row, with no cell accepted between them."""


class Health:
    """The loop reports to it, and any thread may ask for the `state`."""

    def __init__(self, make: Instruments, stuck_after: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._stuck_after = stuck_after
        self._clock = clock
        self._turned_at = clock()
        self._read_at = float("-inf")
        self._waiting_since: float | None = None
        self._source_up: bool | None = None
        self._rejected_in_a_row = 0

        self._messages = make.counter("messages", "Messages, or batches of a file, that this process read.")
        self._accepted = make.counter("accepted_cells", "Cells that this process read and accepted.")
        self._rejected = make.counter("rejected", "Messages, rows and files that this process set aside.")
        self._lag = make.gauge("lag_messages", "Messages in this process's partitions, or files, not yet read.")
        self._last_read = make.gauge("last_read_timestamp_seconds", "When input was last read; 0 if never.")
        make.gauge("source_up", "1 while the source can be reached.").set_function(lambda: bool(self._source_up))
        states = make.gauge("state", "1 for what the process is doing now.", state=STATES)
        for state in STATES:
            states.labels(state).set_function(self._indicator(state))

    def beat(self) -> None:
        """To be called on every turn of the loop, also with no input or no broker."""
        self._turned_at = self._clock()

    def set_source(self, up: bool) -> None:
        self._source_up = up
        if not up:
            self._waiting_since = None

    def set_lag(self, messages: int) -> None:
        self._lag.set(messages)
        if not messages or not self._source_up:
            self._waiting_since = None
        elif self._waiting_since is None:
            self._waiting_since = self._clock()

    def read(self, *, messages: int, cells: int, rejected: int) -> None:
        """Counts a batch of input: its accepted cells and what was set aside. An empty batch changes nothing."""
        if not (messages or cells or rejected):
            return
        self._messages.inc(messages)
        self._accepted.inc(cells)
        self._rejected.inc(rejected)
        self._last_read.set_to_current_time()
        self._read_at = self._clock()
        self._waiting_since = None
        self._rejected_in_a_row = 0 if cells else self._rejected_in_a_row + rejected

    def state(self) -> State:
        now, waiting_since = self._clock(), self._waiting_since
        stalled_since = self._turned_at if waiting_since is None else min(self._turned_at, waiting_since)
        if now - stalled_since > self._stuck_after:
            return "stuck"
        if self._source_up is None:
            return "starting"
        if not self._source_up:
            return "source_down"
        if self._rejected_in_a_row >= REJECTING_AFTER:
            return "rejecting"
        return "working" if now - self._read_at < IDLE_AFTER_SECONDS else "idle"

    def _indicator(self, state: State) -> Callable[[], float]:
        return lambda: self.state() == state
