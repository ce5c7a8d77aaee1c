"""Files as a source. A quick first pass finds where each well ends, so that wells may interleave and still stream."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from monitor.cells import WindowKey
from monitor.events import Notice, Rejected
from monitor.service.source import Chunk, Reading
from monitor.service.sources.ledger import Ledger, Mark, stamp
from monitor.tables.convert import Batch
from monitor.tables.files import last_rows, read_cells
from monitor.tables.roles import window_keys
from monitor.tables.settings import ColumnSettings


@dataclass(frozen=True)
class Table:
    path: Path
    name: str
    """What window ids and rejections call it."""
    ends: Mapping[WindowKey, int]
    """The last row of each well that ends in this file."""
    n_rows: int = 0


@dataclass
class RowCount:
    """How far reading has come, for a progress bar on any thread."""

    rows: int = 0
    total: int | None = None


@dataclass(frozen=True)
class Reader:
    columns: ColumnSettings
    features: Sequence[str]
    ledger: Ledger | None = None
    """With one, what has been read before is left out."""
    count: RowCount = field(default_factory=RowCount)

    def read_all(self, paths: Sequence[Path]) -> Iterator[Reading]:
        """Raises before the first reading if any of the files cannot be read."""
        tables = self._survey(paths)
        self.count.total = sum(table.n_rows for table in tables)
        for n, table in enumerate(tables):
            yield from self.read(table, _entry(table.path), lag=len(tables) - n)

    def read(self, table: Table, entry: str, lag: int) -> Iterator[Reading]:
        """`entry` is the file's name in the ledger."""
        mark = Mark(stamp(table.path))
        ends = sorted(((row + 1, key) for key, row in table.ends.items()), key=lambda end: end[0])
        judged: set[WindowKey] = set()
        start = after_last_cell = 0
        for batch in read_cells(table.path, self.columns, self.features):
            if self.ledger and not start:
                mark = self.ledger.begin(entry, table.path, mark.stamp, batch.cells)
            if mark.done:
                message = f"{table.name} holds what has already been read, and is not counted again."
                yield Reading(problems=[Notice(kind="duplicate_file", message=message)], lag=lag)
                after_last_cell = mark.rows
                break
            after_last_cell = int(batch.rows[-1]) + 1 if len(batch.rows) else after_last_cell
            n_old = int(np.searchsorted(batch.rows, mark.rows))
            if mark.late and n_old:
                judged |= set(window_keys(batch.cells.take(slice(n_old)))[0])
            if batch.end > mark.rows:
                chunk = Chunk(
                    _numbered(table.name, mark.generation),
                    batch.cells.take(slice(n_old, None)),
                    batch.rows[n_old:],
                    batch.end,
                    [(row, key) for row, key in ends if max(start, mark.rows) < row <= batch.end],
                    certain=True,
                    continued=judged,
                )
                rejected = _rejections(batch, chunk.stream, mark.rows)
                mark = replace(mark, rows=batch.end)
                yield Reading([chunk], rejected, self._put(entry, mark), messages=1, lag=lag)
            self.count.rows += batch.end - start
            start = batch.end
        # A last row that was rejected may have been half written, so it is read again if the file grows.
        yield Reading(progress=self._put(entry, replace(mark, rows=after_last_cell, done=True)), lag=lag)

    def _survey(self, paths: Sequence[Path]) -> list[Table]:
        """A well goes on from one file to another only if its plate is named."""
        copies: Counter[str] = Counter()
        found = []
        for path in paths:
            name = printable(path.resolve().name)
            copies[name] += 1
            if not (self.ledger and path.exists() and self.ledger.is_read(_entry(path), stamp(path))):
                found.append((path, _numbered(name, copies[name]), last_rows(path, self.columns, self.features)))
        last_file = {key: n for n, (_, _, last) in enumerate(found) for key in last}
        return [
            Table(
                path,
                name,
                {key: row for key, row in last.items() if key.plate is None or last_file[key] == n},
                max(last.values(), default=-1) + 1,
            )
            for n, (path, name, last) in enumerate(found)
        ]

    def _put(self, entry: str, mark: Mark) -> dict[str, object]:
        return self.ledger.put(entry, mark) if self.ledger else {}


def printable(text: str) -> str:
    """A file's name need not be valid UTF-8, but JSON and the store need that."""
    return text.encode(errors="backslashreplace").decode()


def _entry(path: Path) -> str:
    return printable(str(path.resolve()))


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}#{number}"


def _rejections(batch: Batch, source: str, first: int) -> list[Rejected]:
    """Their rows count from 1, as people do."""
    return [Rejected(source=source, row=row + 1, reason=reason) for row, reason in batch.rejected if row >= first]
