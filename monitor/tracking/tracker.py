"""Turns verdicts into alerts, and decides what the next model learns. Deterministic, with no clock and no I/O."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Floats
from monitor.detection.context import Context, Watch, plate_of
from monitor.detection.model import Model
from monitor.detection.verdict import Verdict
from monitor.events import Alert, Event, ModelEvent
from monitor.tracking.candidates import Follower, current
from monitor.tracking.curation import Curator
from monitor.tracking.decisions import Decision
from monitor.tracking.evidence import best_ring
from monitor.tracking.learning import Lesson, Proposal
from monitor.tracking.settings import LearningSettings
from monitor.tracking.state import Part, Sample, State, Trail, Wells
from monitor.tracking.streaks import follow_findings, follow_fit

MOST_PLATES = 32
"""The controls of the least recent plate are forgotten beyond this."""
LEAST_TO_LEARN = 30
"""The cells of a phenotype that are needed to make it a cluster."""
_STREAM_CELLS = 64
"""Of each cluster, however rare."""


class Tracker:
    """Built from the `parts()` of another, and its model, it goes on exactly as that one would."""

    def __init__(
        self, model: Model, learning: LearningSettings, parts: Mapping[str, Part] = MappingProxyType({})
    ) -> None:
        self.model, self._learning, self._state = model, learning, State(parts)
        self._in_lesson = False
        self.context = Context()
        self._publish()

    def observe(self, verdict: Verdict) -> list[Event]:
        """The window's event, then the alerts and notices that it leads to. The verdict may be of an older model."""
        state, event = self._state, verdict.event
        controls_seen = state.ledger.controls_seen or event.control
        state.ledger = replace(state.ledger, last_window=event.window, controls_seen=controls_seen)
        if not event.judged:
            return [event, *(follow_findings(state, event) if event.findings else [])]
        state.ledger = replace(state.ledger, windows=state.ledger.windows + 1)
        phenotypes, alerts = Follower(state, self.model).follow(verdict)
        event = replace(event, phenotypes=phenotypes)
        self._keep_samples(verdict)
        self._publish()
        return [event, *alerts, *follow_findings(state, event), *follow_fit(state, event)]

    def parts(self) -> dict[str, Part]:
        """The whole state but the model. A part that has not changed is the same object as last time."""
        return self._state.parts()

    def firing(self) -> list[Alert]:
        streaks = [streak.alert for _, streak in sorted(self._state.streaks.items()) if streak.alert]
        return [alert for alert, _ in self.phenotypes() if alert.status == "firing"] + streaks

    def phenotypes(self) -> list[tuple[Alert, Floats]]:
        """Each phenotype that has alerted and was not dismissed, with up-to-date evidence and a sample of its cells."""
        state = self._state
        trails = (trail for trail in state.phenotypes() if not trail.dismissed)
        return [(current(trail, state.ledger.controls_seen), state.cells[trail.id].x) for trail in trails]

    @property
    def n_candidates(self) -> int:
        return len(self._state.candidates())

    def due(self) -> str | None:
        """Why a reclustering should start now, if it should."""
        ledger = self._state.ledger
        if self._in_lesson:
            return None
        if ledger.merges:
            return "a merge"
        for trail in self._learnable():
            if len(self._state.cells[trail.id].x) >= 3 * trail.offered and (self._learning.enabled or trail.learnable):
                return f"more cells of {trail.id}" if trail.offered else f"{trail.id} was confirmed"
        if self._learning.enabled and ledger.windows - ledger.reclustered_at >= self._learning.every_windows:
            return f"{self._learning.every_windows} windows have passed"
        return None

    def lesson(self, cause: str) -> Lesson:
        """A snapshot for `learn`. Nothing more is due until its proposal is adopted."""
        state, ledger = self._state, self._state.ledger
        self._in_lesson = True
        return Lesson(
            model=self.model,
            cause=cause,
            window=ledger.last_window,
            phenotypes={trail.id: state.cells[trail.id].x for trail in self._learnable()},
            stream=np.vstack(
                [self.model.reference.x[:0], *(state.stream[cluster].x for cluster in sorted(state.stream))]
            ),
            merges=ledger.merges,
            merged=ledger.merged,
            last_serial=Curator(state, self.model).last_serial(),
            rollbacks=ledger.rollbacks,
        )

    def adopt(self, proposal: Proposal) -> list[Event]:
        """Lets the proposed model take over, or says why it does not. Call it between windows."""
        self._in_lesson = False
        return self._curate(lambda curator: curator.adopt(proposal))

    def decide(self, decision: Decision, earlier: Callable[[int], Model]) -> list[Event]:
        """Applies a person's decision. Raises CannotDecide, and then changes nothing."""
        return self._curate(lambda curator: curator.decide(decision, earlier))

    def _curate(self, act: Callable[[Curator], list[Event]]) -> list[Event]:
        curator, old = Curator(self._state, self.model), self.model
        events = act(curator)
        self.model = curator.model
        if self.model.gauge is not old.gauge:
            for trail in self._state.followed():
                Follower(self._state, self.model).redraw(trail)
            self._state.stream.clear()  # it was sampled by the old clusters
        self._publish()
        window = self._state.ledger.last_window
        return [replace(event, window=window) if isinstance(event, ModelEvent) else event for event in events]

    def _learnable(self) -> list[Trail]:
        """The phenotypes that a person has vouched for, or that were mostly seen in wells that were otherwise sound."""
        known = {cluster.id for cluster in self.model.clusters} | self._state.ledger.merged.keys()

        def by_itself(trail: Trail) -> bool:
            enough = len(self._state.cells[trail.id].x) >= LEAST_TO_LEARN
            return trail.id in known or (enough and 2 * trail.sound_windows >= trail.tally.windows)

        return [t for t in self._state.phenotypes() if (by_itself(t) if t.learnable is None else t.learnable)]

    def _keep_samples(self, verdict: Verdict) -> None:
        state, event, now = self._state, verdict.event, self._state.ledger.windows
        for cluster, cells in verdict.usual.items():
            kept = state.stream.get(cluster, Sample(cells[:0])).x
            if len(kept) < _STREAM_CELLS or now % 16 == 0:
                state.stream[cluster] = Sample(np.vstack([kept, cells])[-_STREAM_CELLS:])
        if verdict.correction is None:
            return
        if event.control:
            old = state.controls.get(plate := plate_of(event.feed, event.plate))
            state.controls[plate] = Wells(old.correction + verdict.correction if old else verdict.correction, now)
            if len(state.controls) > MOST_PLATES:
                del state.controls[min(state.controls, key=lambda plate: state.controls[plate].updated)]
        if "shift" in event.findings:
            state.shifted[str(now % 8)] = Wells(verdict.correction, now)

    def _publish(self) -> None:
        """Makes a new context if what the judge should know has changed."""
        state, old = self._state, self.context
        learned = {cluster.id for cluster in self.model.clusters} | state.ledger.merged.keys()
        watches = tuple(Watch(t.id, t.region, best_ring(t)) for t in state.followed() if t.id not in learned)
        controls = {plate: wells.correction for plate, wells in state.controls.items()}
        if _identity(old) != _identity(new := Context(old.version + 1, self.model.version, watches, controls)):
            self.context = new


def _identity(context: Context) -> object:
    watches = [(watch.id, watch.ring, id(watch.region)) for watch in context.watches]
    return context.model, watches, {plate: id(correction) for plate, correction in context.controls.items()}
