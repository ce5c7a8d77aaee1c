"""Alerts on their way to hooks. A letter is stored with its alert, and stays until the hook has taken it."""

from pathlib import Path
from typing import NamedTuple

from monitor.events import Alert
from monitor.state.codec import encode
from monitor.state.store import LOCAL, Changes, Store

_LETTERS, _RECEIPTS = "outbox/", LOCAL + "delivered/"


class Letter(NamedTuple):
    id: str
    alert: Alert


class Outbox:
    """The courier's view of a state folder, on a connection of its own. Use each from one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)

    def pending(self, hook: str) -> list[Letter]:
        """What the hook of this name has yet to take, oldest first."""
        prefix = f"{_LETTERS}{hook}\n"
        with self._store.transaction():
            delivered = {key.removeprefix(_RECEIPTS) for key in self._store.keys(_RECEIPTS)}
            letters = [Letter(prefix + number, alert) for number, alert in self._store.items(prefix, Alert)]
        return [letter for letter in letters if letter.id not in delivered]

    def hooks(self) -> set[str]:
        """The names of the hooks that have letters waiting."""
        named = {key.removeprefix(_LETTERS).partition("\n")[0] for key in self._store.keys(_LETTERS)}
        return {hook for hook in named if self.pending(hook)}

    def acknowledge(self, letter: Letter) -> None:
        """Records, durably, that the letter needs no further attempt."""
        self._store.apply({_RECEIPTS + letter.id: encode(True)})

    def close(self) -> None:
        self._store.close()


def post(alert: Alert, number: int, hooks: list[str]) -> Changes:
    """A letter to each hook. `number` is the alert's place in the history."""
    return {f"{_LETTERS}{hook}\n{number:012}": encode(alert) for hook in hooks}


def sweep(store: Store) -> Changes:
    """Deletes the letters that were acknowledged, with their receipts."""
    return {key: None for receipt in store.keys(_RECEIPTS) for key in (receipt, receipt.removeprefix(_RECEIPTS))}
