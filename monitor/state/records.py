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
PIECE_BYTES = 2**19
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
        store.apply({HEAD: encode(head), event_key(event, 0): encode(event)} | put_model(first))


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
        pieces = store.encoded(_model_prefix(head(store).model if version is None else version))
        if data := b"".join(piece for _, piece in pieces):
            return decode(data, Model)
        if version is None:
            raise Damaged("the current model is missing")
        raise MonitorError(f"There is no model {version}. Those kept are {', '.join(map(str, versions(store)))}.")


def versions(store: Store) -> list[int]:
    return sorted({int(key.split("/")[1]) for key in store.keys("model/")})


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


def put_model(new: Model) -> Changes:
    """In pieces, because for replicas each value is also a Kafka message."""
    data, prefix = encode(new), _model_prefix(new.version)
    return {f"{prefix}{start:012}": data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES)}


def event_key(event: Event, number: int) -> str:
    return f"event/{event.__struct_config__.tag}/{number:012}"


def prune_events(store: Store, keep: int) -> Changes:
    return {key: None for kind in PRUNED for key in store.keys(f"event/{kind}/")[:-keep]}


def prune_models(store: Store, keep: int) -> Changes:
    """Spares the first model and the newest `keep`."""
    later = versions(store)[1:]
    return {key: None for old in later[: max(len(later) - keep, 0)] for key in store.keys(_model_prefix(old))}


def _model_prefix(version: int) -> str:
    return f"model/{version:012}/"
