"""The tracking half: verdicts and decisions go in, and all that follows from them is stored in one transaction."""

import time
from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import replace

from monitor.config import Config
from monitor.detection.verdict import Verdict
from monitor.errors import MonitorError
from monitor.events import Alert, Event, Finding
from monitor.outputs.settings import FINDINGS, AlertSettings
from monitor.service.learner import Learner
from monitor.state import outbox, records, requests
from monitor.state.codec import encode
from monitor.state.requests import Outcome, Request
from monitor.state.store import Changes, Store
from monitor.tracking.learning import learn
from monitor.tracking.tracker import Tracker

ROUTES = "routes"


class Keeper:
    """Only the owner of the store may make one. Nothing that it does counts until `commit`.

    A live keeper reclusters in the background, and also by the clock. Otherwise it reclusters on the spot, so that
    the result depends on the input alone. `write` stores a commit, by default in `store`.
    """

    def __init__(
        self, store: Store, config: Config, live: bool, write: Callable[[Changes], None] | None = None
    ) -> None:
        self._store, self._config, self._live = store, config, live
        self._write = write or store.apply
        self._head = records.head(store)
        model, self._parts = records.memory(store)
        self.tracker = Tracker(model, config.learning, self._parts)
        self._routes: dict[Finding, list[str]] = store.get(ROUTES, dict[Finding, list[str]]) or {}
        self._changes: Changes = {}
        self._events: list[Event] = []
        self._prune_at = 0
        self._submitted: set[str] = set()
        self._asking: list[Request] = []
        self._answering: list[Request] = []
        self._learner: Learner | None = None

    @property
    def reclustering(self) -> bool:
        return self._learner is not None

    def route(self, alerts: AlertSettings) -> None:
        """Sets which hooks get alerts, also those that a command causes after this run has ended."""
        self._routes = {kind: alerts.hooks_for(kind) for kind in FINDINGS}
        self._changes[ROUTES] = encode(self._routes)

    def observe(self, verdict: Verdict) -> None:
        self.record(self.tracker.observe(verdict))
        self._head = replace(self._head, unlearned=True)
        self.recluster()

    def record(self, events: Iterable[Event]) -> None:
        for event in events:
            event = replace(event, time=records.now())
            number = self._head.n_events
            self._head = replace(self._head, n_events=number + 1)
            self._events.append(event)
            self._changes[records.event_key(event, number)] = encode(event)
            if isinstance(event, Alert):
                self._changes |= outbox.post(event, number, self._routes.get(event.kind, []))
        if (model := self.tracker.model).version != self._head.model:
            self._head = replace(self._head, model=model.version)
            self._changes |= records.put_model(model)
            self._changes |= records.prune_models(self._store, self._config.history.models - 1)

    def submit(self, request: Request) -> None:
        """Carries out a command's request. It may be submitted any number of times, and takes effect once."""
        if request.id in self._submitted or requests.outcome(self._store, request):
            return
        self._submitted.add(request.id)
        if request.decision is None:
            self._asking.append(request)
        else:
            try:
                events = self.tracker.decide(request.decision, partial(records.model, self._store))
            except MonitorError as error:
                self._changes |= requests.answer(request, Outcome(error=str(error)))
            else:
                self._conclude([request], events)
        self.recluster()

    def recluster(self) -> None:
        """Adopts a reclustering that has finished, and begins one that is due."""
        if self._learner and self._learner.done:
            learner, self._learner = self._learner, None
            self._conclude(self._answering, self.tracker.adopt(learner.proposal()))
        if self._learner or not (cause := self._due()):
            return
        self._answering, self._asking = self._asking, []
        self._head = replace(self._head, learned_at=time.time(), unlearned=False)
        if self._live:
            self._learner = Learner(self.tracker.lesson(cause))
        else:
            self._conclude(self._answering, self.tracker.adopt(learn(self.tracker.lesson(cause))))

    def commit(self, progress: Changes | None = None) -> list[Event]:
        """Stores everything since the last commit together with `progress`, and returns the events stored.

        If it raises, nothing was stored and this keeper must be dropped.
        """
        parts = self.tracker.parts()
        changes = self._changes | outbox.sweep(self._store) | (progress or {})
        changes |= {records.PARTS + key: None for key in self._parts.keys() - parts.keys()}
        changes |= {
            records.PARTS + key: encode(part) for key, part in parts.items() if part is not self._parts.get(key)
        }
        if self._head.n_events >= self._prune_at:
            changes |= records.prune_events(self._store, self._config.history.events)
            self._prune_at = self._head.n_events + self._config.history.events // 20 + 1
        if changes:
            self._write(changes | {records.HEAD: encode(self._head)})
        events, self._events, self._changes, self._parts = self._events, [], {}, parts
        return events

    def close(self) -> None:
        """Abandons a reclustering under way. It is due again at the next start."""
        if self._learner:
            self._learner.cancel()

    def _due(self) -> str | None:
        if self._asking:
            return "the recluster command"
        learning, hours = self._config.learning, (time.time() - self._head.learned_at) / 3600
        by_clock = self._live and learning.enabled and self._head.unlearned and hours >= learning.every_hours
        return self.tracker.due() or (f"{learning.every_hours:g} hours have passed" if by_clock else None)

    def _conclude(self, answered: list[Request], events: list[Event]) -> None:
        self.record(events)
        for request in answered:
            self._changes |= requests.answer(request, Outcome(events))
