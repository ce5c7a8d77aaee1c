"""Gathers interleaved cells into windows, and holds each until it can be judged. No I/O and no clock of its own."""

import zlib
from collections import OrderedDict, deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.arrays import Ints
from monitor.cells import Cells, Window, WindowKey
from monitor.config import WindowSettings
from monitor.detection.context import Context
from monitor.service.source import Chunk
from monitor.tables.roles import rows_by_key

REMEMBERED = 2000
"""How many closed wells are remembered, so that their late cells are known to be a continuation."""
PIECE_OVERHEAD = 4096


class Span(Struct):
    """A window without its cells, but with enough to find them again."""

    id: str
    key: WindowKey
    whole: bool
    closed: bool = False
    extent: dict[str, tuple[int, int]] = {}
    """The first and last position in each stream."""


class Bookmark(Struct):
    """The windows that have no verdict yet."""

    spans: list[Span] = []
    recent: list[int] = []


class Piece(NamedTuple):
    cells: Cells
    stream: str
    positions: Ints


@dataclass(eq=False)
class Pending:
    span: Span
    pieces: list[Piece] = field(default_factory=list)
    n_cells: int = 0
    n_bytes: int = 0
    fed_at: float = 0.0
    overdue: bool = False
    """It waits for controls no longer."""

    @cached_property
    def window(self) -> Window:
        """Ask for it only once the span is closed. It is column-major, so that sums round alike from every source."""
        cells = Cells.concat([piece.cells for piece in self.pieces])
        cells = replace(cells, x=np.asfortranarray(cells.x))
        if len({piece.stream for piece in self.pieces}) == 1:  # so that a waiting window holds its cells once
            starts = np.cumsum([0, *(len(piece.cells) for piece in self.pieces)])
            self.pieces = [
                piece._replace(cells=cells.take(slice(start, stop)))
                for piece, start, stop in zip(self.pieces, starts, starts[1:], strict=False)
            ]
        return Window(self.span.id, self.span.key, cells, self.span.whole)


class Windower:
    """A window closes on an end marker, the size limit or a silence, and never because another well appeared.

    After `add`, `expire` or `finish`, call `pop` until it gives None: that is also what keeps memory bounded.
    Made from a bookmark, it needs that bookmark's cells back, through `attach` or `refill`, before anything else.
    """

    def __init__(self, settings: WindowSettings, default_size: int, bookmark: Bookmark | None = None) -> None:
        bookmark = bookmark or Bookmark()
        self.settings = settings
        self.now = 0.0
        """The time that silences are measured in. The owner moves it on."""
        self.n_cut_short = 0
        """How many windows were closed early to stay within the limits."""
        self._size = min(settings.cells or default_size, settings.max_cells)
        self._open = OrderedDict((span.key, Pending(span)) for span in bookmark.spans if not span.closed)
        self._closed = [Pending(span) for span in bookmark.spans if span.closed]
        self._recent = deque(bookmark.recent, REMEMBERED)
        self._n_bytes = 0

    @property
    def n_open(self) -> int:
        return len(self._open)

    @property
    def n_parked(self) -> int:
        return len(self._closed)

    def pending(self) -> list[Pending]:
        return [*self._closed, *self._open.values()]

    def bookmark(self) -> Bookmark:
        """Encode it before the next change: it shares the spans."""
        return Bookmark([pending.span for pending in self.pending()], list(self._recent))

    def add(self, chunk: Chunk) -> None:
        waiting = rows_by_key(chunk.cells)
        for position, key in chunk.ends:
            if key in waiting:
                rows = waiting[key]
                split = np.searchsorted(chunk.positions[rows], position)
                self._feed(chunk, key, rows[:split], lasting=False)
                waiting[key] = rows[split:]
            if key in self._open:
                self._close(key, whole=key.well is not None, remember=not chunk.certain)
        for key, rows in waiting.items():
            self._feed(chunk, key, rows, lasting=True)

    def expire(self) -> None:
        """Acts on silences. Call it only when all input up to `now` has been added."""
        for key, pending in list(self._open.items()):
            if self.now - pending.fed_at < self.settings.silence_seconds:
                break
            self._close(key, whole=key.well is not None)
        heard: dict[str | None, float] = {}
        for pending in self.pending() if self._closed else ():
            plate = pending.span.key.plate
            heard[plate] = max(heard.get(plate, 0.0), pending.fed_at)
        for pending in self._closed:
            pending.overdue |= self.now - heard[pending.span.key.plate] >= self.settings.controls_seconds

    def finish(self) -> None:
        """The input has ended."""
        for key in list(self._open):
            self._close(key, whole=key.well is not None, remember=False)
        for pending in self._closed:
            pending.overdue = True

    def pop(self, context: Context) -> Pending | None:
        """The next window to judge. One that awaits its plate's controls stays until it is overdue or room runs out."""
        while True:
            full = self._n_bytes > self.settings.max_memory_mb * 2**20
            crowded = full or len(self._closed) > self.settings.max_open
            found = next((pending for pending in self._closed if not context.awaits_controls(pending.window)), None)
            found = found or next((pending for pending in self._closed if crowded or pending.overdue), None)
            if found:
                self._closed.remove(found)
                self._n_bytes -= found.n_bytes
                return found
            if not (full or len(self._open) > self.settings.max_open):
                return None
            self.n_cut_short += 1
            self._close(next(iter(self._open)), whole=False)

    def attach(self, pending: Pending, piece: Piece) -> None:
        n_bytes = piece.cells.x.nbytes + 64 * len(piece.cells) + PIECE_OVERHEAD
        pending.pieces.append(piece)
        pending.n_cells += len(piece.cells)
        pending.n_bytes += n_bytes
        pending.fed_at = self.now
        self._n_bytes += n_bytes

    def refill(self, chunk: Chunk) -> None:
        """Takes from a chunk that is read for the second time the cells of the bookmark's windows, and no others."""
        by_key = rows_by_key(chunk.cells)
        for pending in self.pending():
            if pending.span.key in by_key:
                rows, (first, last) = by_key[pending.span.key], pending.span.extent[chunk.stream]
                rows = rows[(chunk.positions[rows] >= first) & (chunk.positions[rows] <= last)]
                if len(rows):
                    self.attach(pending, _piece(chunk, rows, lasting=True))

    def forget_empty(self) -> None:
        """Drops the bookmark's windows whose cells could not be read again."""
        self._open = OrderedDict((key, pending) for key, pending in self._open.items() if pending.pieces)
        self._closed = [pending for pending in self._closed if pending.pieces]

    def _feed(self, chunk: Chunk, key: WindowKey, rows: Ints, lasting: bool) -> None:
        limit = self._size if key.well is None else self.settings.max_cells
        while len(rows):
            first = int(chunk.positions[rows[0]])
            cut = key in self._open and self._open[key].n_cells >= limit
            if cut:
                self._close(key, whole=False, remember=False)
            if key not in self._open:
                whole = not (cut or key in chunk.continued or _digest(key) in self._recent)
                self._open[key] = Pending(Span(_name(key) + chunk.place(first), key, whole))
            pending = self._open[key]
            self._open.move_to_end(key)
            room = limit - pending.n_cells
            taken, rows = rows[:room], rows[room:]
            self.attach(pending, _piece(chunk, taken, lasting and len(taken) < room))
            first = pending.span.extent.get(chunk.stream, (first,))[0]
            pending.span.extent[chunk.stream] = first, int(chunk.positions[taken[-1]])
            if key.well is None and pending.n_cells == limit:
                self._close(key, whole=True)

    def _close(self, key: WindowKey, whole: bool, remember: bool = True) -> None:
        pending = self._open.pop(key)
        pending.span.closed = True
        pending.span.whole &= whole
        self._closed.append(pending)
        if remember and key.well is not None:
            self._recent.append(_digest(key))


def _piece(chunk: Chunk, rows: Ints, lasting: bool) -> Piece:
    """A piece that will outlast its chunk is a copy, lest a few cells keep a large array alive."""
    cells = Cells(chunk.cells.features, chunk.cells.x, chunk.cells.roles)
    if rows[-1] - rows[0] + 1 > len(rows):
        cells = cells.take(rows)
    else:
        cells = cells.take(slice(rows[0], rows[-1] + 1))
        if lasting and 4 * len(rows) < len(chunk.cells):
            cells = Cells(cells.features, cells.x.copy("K"), cells.roles)
    return Piece(cells, chunk.stream, chunk.positions[rows])


def _name(key: WindowKey) -> str:
    parts = [part for part in (key.feed, key.plate, key.well, key.timepoint) if part is not None]
    return "/".join(parts) + "@" if parts else ""


def _digest(key: WindowKey) -> int:
    return zlib.crc32(repr(key).encode())
