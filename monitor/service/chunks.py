"""What a source hands to the pipeline."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Protocol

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


class Source(Protocol):
    def poll(self) -> Reading:
        """Waits briefly if there is nothing to read. Input is only read when asked for, which is the back-pressure."""

    def acknowledge(self) -> None:
        """Says that all readings so far are stored."""

    def close(self) -> None: ...
