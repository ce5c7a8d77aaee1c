"""The log in which commands leave what they want of the running service, and find its answer."""

import time
import uuid

from msgspec import Struct

from monitor.events import Event
from monitor.state.codec import encode
from monitor.state.store import LOCAL, Changes, Store
from monitor.tracking.decisions import Decision

_REQUESTS, _OUTCOMES = LOCAL + "request/", "outcome/"


class Request(Struct, frozen=True, tag=True):
    id: str
    decision: Decision | None
    """None asks for a reclustering."""


class Outcome(Struct, frozen=True):
    events: list[Event] = []
    error: str | None = None


def leave(store: Store, decision: Decision | None) -> Request:
    request = Request(f"{time.time_ns()}-{uuid.uuid4().hex[:8]}", decision)
    store.apply({_REQUESTS + request.id: encode(request)})
    return request


def waiting(store: Store) -> list[Request]:
    """The requests that have no outcome yet, oldest first. The others leave the log."""
    requests = [request for _, request in store.items(_REQUESTS, Request)]
    if answered := [request for request in requests if outcome(store, request)]:
        store.apply({_REQUESTS + request.id: None for request in answered})
    return [request for request in requests if request not in answered]


def outcome(store: Store, request: Request) -> Outcome | None:
    return store.get(_OUTCOMES + request.id, Outcome)


def answer(request: Request, outcome: Outcome) -> Changes:
    """To be stored with the request's effects, so that it takes effect once."""
    return {_OUTCOMES + request.id: encode(outcome)}
