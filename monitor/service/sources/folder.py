"""A watched folder as a source. Its files are only ever read."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from monitor.config import BadConfig, FolderSettings
from monitor.events import Rejected
from monitor.service.source import Reading
from monitor.service.sources.files import Reader, Table, printable
from monitor.service.sources.ledger import Ledger, Mark, Stamp, stamp
from monitor.tables.files import last_rows
from monitor.tables.formats import is_table
from monitor.tables.settings import BadTable, ColumnSettings

PATIENCE = 5
"""A file that looks unfinished gets this many times `settle_seconds` before it is taken as it is."""
PAUSE_SECONDS = 0.25


class Folder:
    def __init__(
        self, settings: FolderSettings, columns: ColumnSettings, features: tuple[str, ...], ledger: Ledger
    ) -> None:
        self._settings, self._ledger = settings, ledger
        self._root = Path(settings.path).expanduser()
        if not self._root.is_dir():
            raise BadConfig(f"folder.path is {self._root}, which is not a folder. Create it, or correct the path.")
        self._reader = Reader(columns, features, ledger)
        self._unchanged_since: dict[tuple[Path, Stamp], float] = {}
        self._failed: dict[Path, Stamp] = {}
        self._doubted: dict[Path, Stamp] = {}

    def readings(self) -> Iterator[Reading]:
        """Endless. Files are read oldest first, and one that must wait holds up no other."""
        while True:
            began = time.monotonic()
            due = self._due()
            rest = max(PAUSE_SECONDS, 3 * (time.monotonic() - began))  # a large folder is listed less often
            for n, (path, now, patient) in enumerate(due):
                yield from self._read(path, now, patient, lag=len(due) - n)
            for _ in range(0 if due else round(rest / PAUSE_SECONDS)):
                time.sleep(PAUSE_SECONDS)
                yield Reading(up=self._root.is_dir())

    def _due(self) -> list[tuple[Path, Stamp, bool]]:
        """The files that have settled, each with whether it may yet be half written."""
        seen, clock = {}, time.monotonic()
        for path in self._tables():
            with suppress(OSError):  # it has gone
                now = stamp(path)
                if not self._ledger.is_read(self._name(path), now) and self._failed.get(path) != now:
                    seen[path, now] = self._unchanged_since.get((path, now), clock)
        self._unchanged_since = seen
        ages = {file: (clock - since) / self._settings.settle_seconds for file, since in seen.items()}
        due = [
            (path, now, age < PATIENCE)
            for (path, now), age in ages.items()
            if age >= (PATIENCE if self._doubted.get(path) == now else 1)
        ]
        return sorted(due, key=lambda file: (file[1][1], file[0]))

    def _tables(self) -> Iterator[Path]:
        for place, folders, files in os.walk(self._root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            folder = Path(place)
            tables = [path for name in files if is_table(path := folder / name) and path.is_file()]
            yield from filter(self._wanted, [folder] if self._are_joined(tables) else tables)

    def _are_joined(self, tables: list[Path]) -> bool:
        """Whether these are one CellProfiler export: a table for each object, whose name the features begin with."""
        objects = {path.name.partition(".")[0].rpartition("_")[2] + "_" for path in tables}
        return 1 < len(tables) == len(objects) and self._reader.features[0].startswith(tuple(objects))

    def _read(self, path: Path, now: Stamp, patient: bool, lag: int) -> Iterator[Reading]:
        name = self._name(path)
        self._doubted.pop(path, None)
        try:
            if not path.exists() or stamp(path) != now:
                return
            if patient and _ends_in_mid_line(path):
                raise BadTable("its last line is not finished")
            last = last_rows(path, self._reader.columns, self._reader.features)
            yield from self._reader.read(Table(path, name, last if self._settings.whole_wells else {}), name, lag)
        except (BadTable, OSError) as error:
            (self._doubted if patient else self._failed)[path] = now
            mark, reason = self._ledger.get(name) or Mark(now), printable(str(error).removeprefix(f"{path}: "))
            if not patient and (mark.stamp, mark.error) != (now, reason):
                progress = self._ledger.put(name, replace(mark, stamp=now, done=False, error=reason))
                yield Reading(problems=[Rejected(source=name, reason=reason)], progress=progress, lag=lag)

    def _name(self, path: Path) -> str:
        return printable(path.relative_to(self._root).as_posix())

    def _wanted(self, path: Path) -> bool:
        return fnmatchcase(self._name(path), self._settings.pattern)


def _ends_in_mid_line(path: Path) -> bool:
    if path.is_dir():
        return any(_ends_in_mid_line(file) for file in path.iterdir() if file.is_file())
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2, 0))
        end = file.read()
    return not end.rstrip(b"\0").endswith((b"\n", b"\r"))
