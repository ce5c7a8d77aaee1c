"""A source of cells, and what it hands to the pipeline."""

from collections.abc import Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial

from monitor.arrays import Ints
from monitor.cells import Cells, WindowKey
from monitor.events import Notice, Rejected


@dataclass(frozen=True)
class Chunk:
    """Consecutive cells of one stream, which is a file or a Kafka partition."""

    stream: str
    cells: Cells
    positions: Ints
    """Each cell's place in the stream, ascending: its offset times `stride`, plus its row within the message."""
    until: int
    """Every position below this has now been read."""
    ends: Sequence[tuple[int, WindowKey]] = ()
    """Windows to close, in order, each once it has its cells from below the position."""
    certain: bool = False
    """Whether those ends are known to be final, so that the same key later on is another well and not late cells."""
    continued: Container[WindowKey] = ()
    """Wells of which the source knows that earlier cells were judged."""
    stride: int = 1

    def place(self, position: int) -> str:
        offset, row = divmod(position, self.stride)
        return f"{self.stream}:{offset}+{row}" if row else f"{self.stream}:{offset}"


@dataclass(frozen=True)
class Reading:
    """The result of one look at a source."""

    chunks: Sequence[Chunk] = ()
    problems: Sequence[Rejected | Notice] = ()
    progress: dict[str, object] = field(default_factory=dict)
    """What to store, by key, so that the source resumes after this reading."""
    messages: int = 0
    lag: int = 0
    """Messages or files still to read. Only at 0 can a window be said to be silent."""
    up: bool = True
    finished: bool = False


class Source:
    """Readings, of which a thread prepares the next while the last is judged.

    It never reads further ahead than that, which is the back-pressure: a backlog stays in Kafka or in its files.
    """

    def __init__(self, readings: Iterator[Reading]) -> None:
        self._thread = ThreadPoolExecutor(1, "reader")
        self._begin = partial(self._thread.submit, next, readings, Reading(finished=True))
        self._next, self._up = self._begin(), True

    def poll(self) -> Reading:
        """Gives an empty reading rather than wait long, so that the loop keeps turning."""
        if not wait([self._next], timeout=1).done:
            return Reading(lag=1, up=self._up)
        reading = self._next.result()
        self._next, self._up = self._begin(), reading.up
        return reading

    def acknowledge(self, progress: Mapping[str, object]) -> None:
        """Says that this progress is stored."""

    def close(self) -> None:
        self._thread.shutdown()
