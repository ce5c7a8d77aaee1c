"""Gathers events, and makes the page and the hit list from them."""

from base64 import b64encode
from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from monitor.events import Alert, Event, ModelEvent, Notice, Rejected, WindowEvent
from monitor.outputs.report import hits, phenotypes, plates
from monitor.outputs.report.overview import Overview, Shortlist
from monitor.outputs.report.plates import natural
from monitor.outputs.report.rendering import render
from monitor.outputs.report.timeline import Timeline
from monitor.outputs.report.wells import Well
from monitor.state import records
from monitor.state.store import Store
from monitor.tracking.settings import LearningSettings
from monitor.tracking.state import State
from monitor.tracking.tally import well_of
from monitor.tracking.tracker import Tracker

MOST_ALERTS, MOST_MODELS, MOST_PROBLEMS = 500, 50, 20
MOST_ROWS_TO_DOWNLOAD = 2000


class Report:
    """Reads the tracker when it renders, so `scan` can `add` events while that tracker still observes."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._merged = State(tracker.parts()).ledger.merged
        self._discovered = {cluster.id for cluster in tracker.model.clusters if cluster.origin == "discovered"}
        self._wells: dict[str, Well] = {}
        self._timeline = Timeline()
        self._alerts: dict[str, Alert] = {}
        self._models: deque[ModelEvent] = deque(maxlen=MOST_MODELS)
        self._notices: dict[str, Notice] = {}
        self._rejected: deque[Rejected] = deque(maxlen=MOST_PROBLEMS)
        self._counts: Counter[str] = Counter()
        self._latest: str | None = None

    @classmethod
    def stored(cls, folder: Path) -> Self:
        """Of a state folder as it is at one moment. It only reads, so the service may be running."""
        with Store(folder) as store, store.transaction():
            (model, parts), events = records.memory(store), records.history(store)
        report = cls(Tracker(model, LearningSettings(), parts))
        report.add(events)
        return report

    def add(self, events: Iterable[Event]) -> None:
        """Takes events in the order they happened, and keeps a little for each well rather than for each window."""
        for event in events:
            self._latest = event.time
            self._counts[str(event.__struct_config__.tag)] += 1
            match event:
                case WindowEvent():
                    self._add_window(event)
                case Alert():
                    self._alerts[event.id] = event
                case ModelEvent():
                    self._models.append(event)
                case Notice():
                    self._notices[event.kind] = event
                case Rejected():
                    self._rejected.append(event)

    def csv(self) -> bytes:
        """The whole hit list."""
        found = self._phenotypes()
        return hits.as_csv(self._hits(), {phenotype.alert.id: phenotype.name for phenotype in found})

    def html(self) -> str:
        """A page that needs no other file, no network and no script. Its size has a bound, however long the feed."""
        model, found = self._tracker.model, self._phenotypes()
        new, ranked = {phenotype.alert.id: phenotype.name for phenotype in found}, self._hits()
        drawn, n_other_plates = plates.lay_out(self._wells.values(), model.settings.false_alarm_rate)
        firing = [alert for alert in self._tracker.firing() if alert.id in self._alerts and alert.id not in new]
        past = [alert for alert in self._alerts.values() if alert.status == "resolved" and alert.id not in new]
        return render(
            model=model,
            names=self._names(),
            latest=self._latest,
            counts=self._counts,
            screen=Overview.of(list(self._wells.values()), model.settings.false_alarm_rate),
            phenotypes=found,
            new=new,
            n_candidates=self._tracker.n_candidates,
            firing=firing,
            past=past[::-1][:MOST_ALERTS],
            hits=Shortlist.of(ranked),
            download=b64encode(hits.as_csv(ranked[:MOST_ROWS_TO_DOWNLOAD], new)).decode(),
            n_to_download=MOST_ROWS_TO_DOWNLOAD,
            plates=drawn,
            n_other_plates=n_other_plates,
            timeline=self._timeline,
            models=list(reversed(self._models)),
            notices=list(self._notices.values()),
            rejected=list(reversed(self._rejected)),
        )

    def _add_window(self, event: WindowEvent) -> None:
        """Cells count for the cluster that theirs has since been merged into."""
        cells: dict[str, int] = {}
        for cluster, share in event.shares.items():
            cluster = self._merged.get(cluster, cluster)
            cells[cluster] = cells.get(cluster, 0) + round(share * event.n_a)
        seen = {self._merged.get(cluster, cluster): n_cells for cluster, n_cells in event.phenotypes.items()}
        for cluster, n_cells in seen.items():
            cells[cluster] = max(cells.get(cluster, 0), n_cells)
        if (well := self._wells.get(name := well_of(event))) is None:
            well = self._wells[name] = Well.of(event)
        well.add(event, {c: n for c, n in cells.items() if n and (c in seen or c in self._discovered)})
        for cluster, n_cells in seen.items():
            well.sight(cluster, n_cells)
        if event.judged:
            self._timeline.add(event, cells)

    def _hits(self) -> list[hits.Hit]:
        return hits.rank(list(self._wells.values()), self._tracker.model.settings.false_alarm_rate)

    def _names(self) -> dict[str, str]:
        trails = State(self._tracker.parts()).phenotypes()
        return {t.id: t.name or t.id for t in trails} | {c.id: c.name for c in self._tracker.model.clusters}

    def _phenotypes(self) -> list[phenotypes.Phenotype]:
        """Those that these events show, but for the dismissed and the merged. It settles which wells hold each."""
        tracker, names = self._tracker, self._names()
        current = {alert.id: (alert, cells) for alert, cells in tracker.phenotypes() if alert.id not in self._merged}
        for trail in State(tracker.parts()).phenotypes():  # it knows the wells from before the alert
            for name in trail.tally.wells.keys() & self._wells.keys() if trail.id in self._alerts else ():
                well = self._wells[name]
                well.sight(self._merged.get(trail.id, trail.id), trail.tally.wells[name], well.n_windows)
        holders: dict[str, list[Well]] = {cluster: [] for cluster in current}
        for well in self._wells.values():
            if well.holds:
                well.holds = tuple(cluster for cluster in well.holds if cluster in current)
                for cluster in well.holds:
                    holders[cluster].append(well)
        return [
            phenotypes.describe(alert, cells, tracker.model, names, holders[cluster])
            for cluster, (alert, cells) in sorted(current.items(), key=lambda item: natural(item[0]))
            if holders[cluster] or cluster in self._alerts
        ]
