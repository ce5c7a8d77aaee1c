"""Remembers how much of each file has been read, so that a cell counts once whatever then happens to its file."""

import hashlib
from pathlib import Path

from msgspec import Struct

from monitor.cells import Cells
from monitor.state.store import LOCAL, Store

PREFIX = LOCAL + "file/"
HEAD_CELLS = 20

Stamp = tuple[int, int]
"""The size and the time of the last change."""


class Mark(Struct, frozen=True):
    stamp: Stamp
    digest: bytes = b""
    head: tuple[int, bytes] = (0, b"")
    """A count of the first cells, and their digest."""
    rows: int = 0
    done: bool = False
    late: bool = False
    """Whether the file has grown after its wells were judged."""
    generation: int = 1
    """Counts the different tables that have had this name."""
    error: str | None = None


class Ledger:
    """A file that was renamed or copied is known by its bytes, and one that has grown by its name and first cells."""

    def __init__(self, store: Store) -> None:
        self._marks: dict[str, Mark] = dict(store.items(PREFIX, Mark))
        self._by_digest = {mark.digest: mark for mark in sorted(self._marks.values(), key=lambda mark: mark.rows)}

    def get(self, name: str) -> Mark | None:
        return self._marks.get(name)

    def is_read(self, name: str, now: Stamp) -> bool:
        mark = self._marks.get(name)
        return mark is not None and mark.done and mark.stamp == now

    def begin(self, name: str, path: Path, now: Stamp, first: Cells) -> Mark:
        """Where to begin in the file, whose first cells are `first`."""
        digest, head, earlier = _digest(path), _head(first, HEAD_CELLS), self._marks.get(name)
        generation = earlier.generation if earlier else 1
        if same := self._by_digest.get(digest):
            return Mark(now, digest, head, same.rows, same.done, same.late, generation)
        if not earlier or not earlier.head[0]:
            return Mark(now, digest, head)
        if earlier.head == _head(first, earlier.head[0]):
            return Mark(now, digest, head, earlier.rows, late=earlier.done or earlier.late, generation=generation)
        return Mark(now, digest, head, generation=generation + 1)

    def put(self, name: str, mark: Mark) -> dict[str, object]:
        """Returns the progress to be stored."""
        self._marks[name] = self._by_digest[mark.digest] = mark
        return {PREFIX + name: mark}


def stamp(path: Path) -> Stamp:
    stats = [file.stat() for file in _files(path)]
    return sum(stat.st_size for stat in stats), max((stat.st_mtime_ns for stat in stats), default=0)


def _files(path: Path) -> list[Path]:
    return sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]


def _digest(path: Path) -> bytes:
    digest = hashlib.sha256()
    for file in _files(path):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.digest()[:16]


def _head(cells: Cells, count: int) -> tuple[int, bytes]:
    cells = cells.take(slice(count))
    places = [cells.roles[role].to_pylist() for role in ("plate", "well", "timepoint") if role in cells.roles]
    return len(cells), hashlib.sha256(cells.x.tobytes() + repr(places).encode()).digest()[:16]
