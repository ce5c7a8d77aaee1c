"""What the store holds of the monitor's work: its models, the tracker's memory and the history."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import get_args

from msgspec import Struct

from monitor.detection.model import Model
from monitor.errors import MonitorError
from monitor.events import Event, ModelEvent
from monitor.state.codec import Damaged, decode, encode
from monitor.state.store import LOCAL, Changes, NoModel, Store
from monitor.tracking.state import Part

HEAD, PARTS = "head", "part/"
_REPLICA = LOCAL + "replica"
KINDS = tuple(str(event.__struct_config__.tag) for event in get_args(Event))
PRUNED = ("window", "rejected", "notice")


class Head(Struct, frozen=True):
    """Where the record stands. Every commit writes it."""

    model: int
    n_events: int
    learned_at: float
    """When the last reclustering began, or the fit."""
    unlearned: bool = False
    """Whether a window has been judged since."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def begin(store: Store, first: Model) -> None:
    """Stores the first model."""
    event = ModelEvent(time=now(), model=first.version, status="adopted", cause="fit")
    with store.transaction("IMMEDIATE"):
        require_empty(store)
        head = Head(first.version, n_events=1, learned_at=time.time())
        store.apply({HEAD: encode(head), model_key(first.version): encode(first), event_key(event, 0): encode(event)})


def require_empty(store: Store) -> None:
    if store.get(HEAD, Head):
        raise MonitorError(
            f"{store.folder} already holds a model, and a new fit would orphan its history and names. "
            "Give --state a new folder, or delete this one."
        )


def head(store: Store) -> Head:
    if found := store.get(HEAD, Head):
        return found
    raise NoModel(store.folder)


def model(store: Store, version: int | None = None) -> Model:
    """By default the one in use."""
    with store.transaction():
        if found := store.get(model_key(head(store).model if version is None else version), Model):
            return found
        if version is None:
            raise Damaged("the current model is missing")
        raise MonitorError(f"There is no model {version}. Those kept are {', '.join(map(str, versions(store)))}.")


def versions(store: Store) -> list[int]:
    return [int(key.removeprefix("model/")) for key in store.keys("model/")]


def memory(store: Store) -> tuple[Model, dict[str, Part]]:
    """All that a tracker is made from, as of one moment."""
    with store.transaction():
        return model(store), dict(store.items(PARTS, Part))


def history(store: Store, kinds: Sequence[str] = KINDS) -> Iterator[Event]:
    """The events, oldest first. They are fetched at once, so that a slow reader does not hold up the store."""
    with store.transaction():
        head(store)
        rows = [row for kind in kinds for row in store.encoded(f"event/{kind}/")]
    rows.sort(key=lambda row: row[0][-12:])
    return (decode(value, Event) for _, value in rows)


def is_replica(store: Store) -> bool:
    """Whether the folder is a copy of a group's state, which only the group's tracker may change."""
    return bool(store.get(_REPLICA, bool))


def mark_replica() -> Changes:
    return {_REPLICA: encode(True)}


def model_key(version: int) -> str:
    return f"model/{version:012}"


def event_key(event: Event, number: int) -> str:
    return f"event/{event.__struct_config__.tag}/{number:012}"


def prune_events(store: Store, keep: int) -> Changes:
    return {key: None for kind in PRUNED for key in store.keys(f"event/{kind}/")[:-keep]}


def prune_models(store: Store, keep: int) -> Changes:
    """Spares the first model and the newest `keep`."""
    later = versions(store)[1:]
    return {model_key(version): None for version in later[: max(len(later) - keep, 0)]}
