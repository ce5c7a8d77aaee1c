"""One SQLite file of keys and values. All that must change together changes in one `apply`."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from monitor.errors import MonitorError
from monitor.state.codec import Damaged, decode

FORMAT = 1
FILE = "state.sqlite"
LOCAL = "local/"
"""Begins the keys that concern this folder alone. Replicas share all others."""
Changes = dict[str, bytes | None]
"""Encoded values by key. None deletes the key."""

_UNDER = "key > ?1 AND key < ?1 || x'ff'"


class NoModel(MonitorError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"{folder} holds no model. Make one with: cluster-monitor fit REFERENCE --state {folder}")


class StateInUse(MonitorError):
    def __init__(self, folder: Path) -> None:
        super().__init__(f"Another cluster-monitor is running on {folder}. Stop it, or give this one its own folder.")


class Store:
    """A connection for one thread at a time. Any number may read while one writes, and none sees half a change."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        if create:
            folder.mkdir(parents=True, exist_ok=True)
        elif not (folder / FILE).is_file():
            raise NoModel(folder)
        with self._explained():
            self._db = sqlite3.connect(folder / FILE, timeout=60, isolation_level=None, check_same_thread=False)
            found = self._db.execute("PRAGMA user_version").fetchone()[0]
            if found == 0 and create:
                self._db.executescript(
                    "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;"
                    "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL);"
                    f"PRAGMA user_version = {FORMAT}; COMMIT"
                )
            elif found == 0:
                raise NoModel(folder)
            elif found != FORMAT:
                raise MonitorError(
                    f"{folder} is in format {found} and this cluster-monitor reads format {FORMAT}. "
                    "Use the version that wrote it."
                )
            self._db.executescript("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def get(self, key: str, kind: Any) -> Any:
        """The value, or None."""
        found = list(self._rows("SELECT value FROM entries WHERE key = ?", key))
        return decode(found[0][0], kind) if found else None

    def keys(self, prefix: str) -> list[str]:
        """The keys that begin with `prefix`, sorted."""
        return [key for (key,) in self._rows(f"SELECT key FROM entries WHERE {_UNDER} ORDER BY key", prefix)]

    def encoded(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        """Those keys with their values as stored."""
        return self._rows(f"SELECT key, value FROM entries WHERE {_UNDER} ORDER BY key", prefix)

    def items(self, prefix: str, kind: Any) -> Iterator[tuple[str, Any]]:
        """The rest of each such key, with its value."""
        return ((key.removeprefix(prefix), decode(value, kind)) for key, value in self.encoded(prefix))

    def apply(self, changes: Mapping[str, bytes | None]) -> None:
        """Makes all the changes durable, or none."""
        with self.transaction("IMMEDIATE"):
            self._db.executemany("DELETE FROM entries WHERE key = ?", [(k,) for k, v in changes.items() if v is None])
            self._db.executemany("REPLACE INTO entries VALUES (?, ?)", [i for i in changes.items() if i[1] is not None])

    @contextmanager
    def transaction(self, mode: str = "DEFERRED") -> Iterator[None]:
        """Reads inside it see the store at one moment. An inner transaction is part of the outer one."""
        if self._db.in_transaction:
            yield
            return
        with self._explained(), self._db:
            self._db.execute(f"BEGIN {mode}")
            yield

    def n_bytes(self) -> int:
        return next(self._rows("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))[0]

    def check(self) -> None:
        """Reads the whole file, and raises if its structure is broken."""
        if list(self._rows("PRAGMA quick_check(1)")) != [("ok",)]:
            raise Damaged(f"{self.folder / FILE} fails SQLite's check")

    @contextmanager
    def owned(self, wait: float = 0) -> Iterator[None]:
        """Holds the right to change models and history. The system takes it back from a process that dies."""
        try:
            lock = FileLock(self.folder / "lock").acquire(timeout=wait)
        except Timeout:
            raise StateInUse(self.folder) from None
        with lock:
            yield

    def _rows(self, query: str, *values: str) -> Iterator[Any]:
        with self._explained():
            for row in self._db.execute(query, values):  # noqa: UP028 (it would close the cursor after the store)
                yield row

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise Damaged(f"{self.folder / FILE}: {error}") from None
            raise MonitorError(
                f"Cannot use {self.folder / FILE}: {error}. What is stored is intact: "
                "see that the disk has room and the folder is writable, then start again."
            ) from None
