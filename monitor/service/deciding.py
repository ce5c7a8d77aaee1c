"""Carries out a person's request: at once if nothing runs on the folder, and else through the running service."""

import time
from contextlib import closing, suppress

from monitor.config import Config
from monitor.errors import MonitorError
from monitor.events import Event
from monitor.service.keeper import Keeper
from monitor.state import records, requests
from monitor.state.store import StateInUse, Store
from monitor.tracking.decisions import Decision
from monitor.tracking.tracker import Tracker


def ask(store: Store, config: Config, decision: Decision | None, seconds: float) -> list[Event] | None:
    """The events that came of it, or None if it is still in the log after `seconds`. None asks for a reclustering.

    A decision that cannot apply raises, and is not kept.
    """
    model, parts = records.memory(store)
    if decision and not requests.waiting(store):  # an earlier request may be what makes this one possible
        Tracker(model, config.learning, parts).decide(decision, lambda version: records.model(store, version))
    request, deadline = requests.leave(store, decision), time.monotonic() + seconds
    served: list[Event] = []
    while not (outcome := requests.outcome(store, request)):
        if time.monotonic() > deadline:
            return None
        with suppress(StateInUse), store.owned():
            if records.is_replica(store):
                return None
            served = _serve(store, config)
            continue
        time.sleep(0.1)
    if outcome.error:
        raise MonitorError(outcome.error)
    return outcome.events or served  # a merge has no event but that of its reclustering


def _serve(store: Store, config: Config) -> list[Event]:
    with closing(Keeper(store, config, live=False)) as keeper:
        for request in requests.waiting(store):
            keeper.submit(request)
        return keeper.commit()
