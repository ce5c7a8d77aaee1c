"""Follows groups of odd cells across windows, and confirms each as a phenotype once."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Floats
from monitor.detection.ensemble import Cloud
from monitor.detection.geometry import APART, kinds, separation
from monitor.detection.model import Model
from monitor.detection.regions import RINGS, Region, pulls_of
from monitor.detection.verdict import Group, Verdict
from monitor.events import Alert, WindowEvent
from monitor.tracking import evidence
from monitor.tracking.description import describe
from monitor.tracking.pool import POOL_WINDOWS, promising
from monitor.tracking.state import Sample, State, Trail
from monitor.tracking.tally import well_of

MOST_CANDIDATES = 16
"""Of each origin: a window that fired, or the pool."""
MOST_CELLS = 400
MOST_PHENOTYPES = 100
"""Past this many alerts the reference cannot be said to fit, and candidates wait unconfirmed."""
QUIET_WINDOWS = 30
"""An alert resolves after this many windows without its cells."""
_TOGETHER = 4
"""A group that turns up within this many windows of a phenotype, or before its alert, may be a part of it."""


@dataclass(frozen=True)
class Follower:
    """Changes `state` as verdicts come."""

    state: State
    model: Model

    def follow(self, verdict: Verdict) -> tuple[dict[str, int], list[Alert]]:
        """The cells that the window holds of each phenotype, and the alerts that it fires or resolves."""
        event, present = verdict.event, self._weigh(verdict)
        certain = set()
        for group in verdict.groups:
            trail = self._owner(group.cells) or self._begin(group.cells[:0], self._place(group.cells))
            self.state.trails[trail.id] = evidence.fired_on(trail, group, event, self.state.ledger.windows)
            if trail.id not in present or group.count > present[trail.id].count:
                present[trail.id] = group
            if evidence.leaves_no_doubt(group, verdict):
                certain.add(trail.id)
        for trail_id, group in present.items():
            self._record(trail_id, group, verdict)
        alerts, counts = [], {trail_id: group.count for trail_id, group in present.items()}
        for trail in self.state.candidates():
            if trail.id in present and (trail.id in certain or evidence.is_confirmed(trail)):
                alerts += self._confirm(trail, event, counts)
        alerts += self._resolve(event)
        self._pool(verdict)
        self._prune()
        return {t.id: counts[t.id] for t in self.state.phenotypes() if t.id in counts and not t.dismissed}, alerts

    def redraw(self, trail: Trail) -> None:
        """Draws the trail's region anew, around all its cells and in the current model's space."""
        cells = self.state.cells[trail.id].x
        region = Region.around(self.model.gauge.ensemble, self._place(cells))
        self.state.trails[trail.id] = replace(trail, region=region, region_cells=len(cells))

    def _weigh(self, verdict: Verdict) -> dict[str, Group]:
        present = {}
        for trail_id, sighting in verdict.sightings.items():
            if (trail := self.state.trails.get(trail_id)) is None:
                continue
            if not trail.alert:
                trail = evidence.weighed(trail, sighting, well_of(verdict.event), self.state.ledger.windows)
            if sighting.surprises.max() > (1 if trail.alert else 0):
                trail = evidence.counted(trail, sighting)
                if sighting.group:
                    present[trail_id] = sighting.group
            self.state.trails[trail_id] = trail
        return present

    def _record(self, trail_id: str, group: Group, verdict: Verdict) -> None:
        trail = evidence.seen(self.state.trails[trail_id], group, verdict.event, self.state.ledger.windows)
        self.state.trails[trail_id] = replace(trail, sound_windows=0) if verdict.foreign else trail
        self._keep(trail_id, group.cells)

    def _keep(self, trail_id: str, cells: Floats) -> None:
        """The first cells stay for good, so that a phenotype cannot drift into another."""
        kept = self.state.cells[trail_id].x
        if len(kept) < MOST_CELLS:
            self.state.cells[trail_id] = Sample(kept := np.vstack([kept, cells])[:MOST_CELLS])
            if len(kept) >= 1.5 * self.state.trails[trail_id].region_cells:
                self.redraw(self.state.trails[trail_id])

    def _begin(self, cells: Floats, cloud: Cloud) -> Trail:
        now, zeros = self.state.ledger.windows, np.zeros(len(RINGS))
        region = Region.around(self.model.gauge.ensemble, cloud)
        trail = Trail(self.state.next_id("candidate"), now, now, region, len(cloud), 0.0, zeros, zeros, zeros)
        self.state.trails[trail.id], self.state.cells[trail.id] = trail, Sample(cells)
        return trail

    def _owner(self, cells: Floats) -> Trail | None:
        """The phenotype, or else the candidate, that these cells of one window are more of."""
        cloud = self._place(cells)
        for trail in self.state.phenotypes():
            if self._alike(cloud, trail, born=self.state.ledger.windows):
                return trail
        return next((trail for trail in self.state.candidates() if self._holds(trail, cloud)), None)

    def _holds(self, trail: Trail, cloud: Cloud) -> bool:
        pull = pulls_of([trail.region], self.model.gauge.ensemble, cloud)
        return bool((pull > trail.region.pulls[2]).mean() >= 0.5)

    def _alike(self, cloud: Cloud, phenotype: Trail, born: int) -> bool:
        """One cloud with the phenotype's cells; or, if they came together, nearer to them than to any known cell."""
        theirs = self._place(self.state.cells[phenotype.id].x[:200])
        if min(len(cloud), len(theirs)) < 4:
            return self._holds(phenotype, cloud)
        # Cells that fire though the phenotype is a cluster by now have already been found unlike it.
        is_cluster = any(cluster.id == phenotype.id for cluster in self.model.clusters)
        if separation(cloud.points, theirs.points) < APART - is_cluster:
            return True
        gaps = cloud.distances(theirs.points).min(axis=0)
        together = born <= max(phenotype.born + _TOGETHER, phenotype.confirmed)
        return together and bool(np.median(gaps / cloud.misfit) < 0.8)

    def _confirm(self, trail: Trail, event: WindowEvent, counts: dict[str, int]) -> list[Alert]:
        cells, phenotypes = self.state.cells[trail.id].x, self.state.phenotypes()
        cloud = self._place(cells)
        if len(parts := kinds(cloud.points)) > 1:  # the others will become candidates of their own
            cells, cloud = cells[parts[0]], cloud.take(parts[0])
            trail = replace(trail, region=Region.around(self.model.gauge.ensemble, cloud), region_cells=len(cells))
        if known := next((other for other in phenotypes if self._alike(cloud, other, trail.born)), None):
            self.state.forget(trail)
            self.state.trails[known.id] = replace(known, last_seen=trail.last_seen)
            self._keep(known.id, cells)
            counts.setdefault(known.id, counts[trail.id])
            return []
        if len(phenotypes) >= MOST_PHENOTYPES:
            return []
        self.state.forget(trail)
        phenotype = replace(trail, id=self.state.next_id("new"), credited={}, confirmed=self.state.ledger.windows)
        alert = describe(phenotype, cells, cloud, self.model, event.window, self.state.ledger.controls_seen)
        self.state.trails[alert.id], self.state.cells[alert.id] = replace(phenotype, alert=alert), Sample(cells)
        counts[alert.id] = counts[trail.id]
        return [alert]

    def _resolve(self, event: WindowEvent) -> list[Alert]:
        gone = [t for t in self.state.phenotypes() if self.state.ledger.windows - t.last_seen >= QUIET_WINDOWS]
        return [alert for t in gone for alert in resolve(self.state, t, event.window, "its cells have stopped coming")]

    def _pool(self, verdict: Verdict) -> None:
        """Keeps the window's odd cells, and now and then begins candidates among those kept."""
        now, pool = self.state.ledger.windows, self.state.pool
        if verdict.odd is not None:
            pool[str(now % POOL_WINDOWS)] = Sample(verdict.odd, well_of(verdict.event), verdict.event.n_a)
        if now % (POOL_WINDOWS // 2) or len(pool) < 2:
            return
        samples = [pool[slot] for slot in sorted(pool)]
        x, wells = np.vstack([s.x for s in samples]), np.repeat([s.well for s in samples], [len(s.x) for s in samples])
        cloud = self._place(x)
        for cells in promising(self.model.gauge.ensemble, cloud, sum(sample.out_of for sample in samples)):
            if not any(self._holds(trail, cloud.take(cells)) for trail in self.state.followed()):
                trail = self._begin(x[cells], cloud.take(cells))
                credited = dict.fromkeys(wells[cells].tolist(), evidence.MOST_FROM_A_WELL)
                self.state.trails[trail.id] = replace(trail, credited=credited)

    def _prune(self) -> None:
        now = self.state.ledger.windows
        for fired in (True, False):
            rivals = [trail for trail in self.state.candidates() if bool(trail.head_start) == fired]
            rivals.sort(key=lambda trail: (now - trail.last_seen) / 50 - trail.evidence.max())
            for rank, trail in enumerate(rivals):
                if rank >= MOST_CANDIDATES or trail.evidence.max() <= evidence.HOPELESS:
                    self.state.forget(trail)

    def _place(self, x: Floats) -> Cloud:
        return self.model.gauge.ensemble.place(x)


def current(trail: Trail, controls_seen: bool) -> Alert:
    """A phenotype's alert, with the counts up to now."""
    assert trail.alert
    old = trail.alert.evidence
    counts = trail.tally.evidence(controls_seen)
    return replace(trail.alert, evidence=replace(counts, nearest_cluster=old.nearest_cluster, features=old.features))


def resolve(state: State, trail: Trail, window: str, why: str) -> list[Alert]:
    """Resolves a phenotype's alert, if it is firing."""
    if not trail.alert or trail.alert.status == "resolved":
        return []
    summary = f"{trail.name}: {why}." if trail.name else f"{why.capitalize()}."
    alert = replace(current(trail, state.ledger.controls_seen), status="resolved", window=window, summary=summary)
    state.trails[trail.id] = replace(trail, alert=replace(trail.alert, status="resolved", window=window))
    return [alert]
