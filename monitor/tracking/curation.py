"""Every change of model: a reclustering that is adopted, and what a scientist decides."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import assert_never

from msgspec.structs import replace

from monitor.detection.model import Model
from monitor.errors import MonitorError, some
from monitor.events import Event, ModelEvent
from monitor.tracking.candidates import resolve
from monitor.tracking.decisions import AcceptShift, Decision, Dismiss, Merge, Name, Rollback
from monitor.tracking.learning import Proposal
from monitor.tracking.state import State

LONGEST_NAME = 80


class CannotDecide(MonitorError):
    """The decision does not apply to the clusters as they are."""


@dataclass
class Curator:
    """Changes `state`, and replaces `model` with one of a higher version."""

    state: State
    model: Model

    def last_serial(self) -> int:
        """The highest number that a reference cluster has ever had."""
        serials = (int(cluster.id[1:]) for cluster in self.model.clusters if cluster.origin == "reference")
        return max(self.state.ledger.serials.get("c", 0), *serials, 0)

    def adopt(self, proposal: Proposal) -> list[Event]:
        state, model, changes = self.state, proposal.model, proposal.changes
        if proposal.rollbacks != state.ledger.rollbacks:
            model, changes = None, ["The model was rolled back while it was being reclustered."]
        else:
            merges = state.ledger.merges[proposal.n_merges :]
            state.ledger = replace(state.ledger, reclustered_at=state.ledger.windows, merges=merges)
            for trail_id, n_cells in proposal.offered.items():
                state.trails[trail_id] = replace(state.trails[trail_id], offered=n_cells)
        if model:
            state.ledger = replace(state.ledger, merged=proposal.merged)
            self._take(replace(model, accepted_shift=self.model.accepted_shift))
        event = ModelEvent(
            model=self.model.version,
            status="adopted" if model else "refused",
            cause=proposal.cause,
            triggered_at=proposal.window,
            changes=changes,
        )
        return [event, *self._resolve_merged()]

    def decide(self, decision: Decision, earlier: Callable[[int], Model]) -> list[Event]:
        match decision:
            case Name(cluster, name):
                return self._name(self._find(cluster), name.strip())
            case Merge(clusters):
                return self._merge(tuple(dict.fromkeys(map(self._find, clusters))))
            case Dismiss(cluster):
                return self._dismiss(self._find(cluster))
            case AcceptShift():
                return self._accept_shift()
            case Rollback(version):
                return self._roll_back(earlier(version))
            case _:
                assert_never(decision)

    def _name(self, cluster: str, name: str) -> list[Event]:
        if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
            raise CannotDecide(f"A name needs 1 to {LONGEST_NAME} printable characters.")
        if any(name in pair for pair in self._names().items() if pair[0] != cluster):
            raise CannotDecide(f"Another cluster is already called {name!r}. Choose another name, or merge the two.")
        if trail := self.state.trails.get(cluster):
            self.state.trails[cluster] = replace(trail, name=name, learnable=True)
        self._take(self.model, {cluster: name})
        return [self._decided(f"{cluster} was named {name}.")]

    def _merge(self, clusters: tuple[str, ...]) -> list[Event]:
        if len(clusters) < 2:
            raise CannotDecide("Give at least two different clusters to merge.")
        self.state.ledger = replace(self.state.ledger, merges=(*self.state.ledger.merges, clusters))
        for cluster in self.state.trails.keys() & set(clusters):
            self.state.trails[cluster] = replace(self.state.trails[cluster], learnable=True)
        return []

    def _dismiss(self, cluster: str) -> list[Event]:
        """An artefact is learned like a phenotype, so that it is recognised when it comes again."""
        if (trail := self.state.trails.get(cluster)) is None:
            raise CannotDecide(f"{cluster} is part of the reference. Only a phenotype that alerted can be dismissed.")
        trail = replace(trail, dismissed=True, learnable=True, name=trail.name or f"artefact {cluster}")
        self.state.trails[cluster] = trail
        self._take(self.model)
        alerts = resolve(self.state, trail, self.state.ledger.last_window or "", "it was dismissed as an artefact")
        return [self._decided(f"{cluster} was dismissed as an artefact."), *alerts]

    def _accept_shift(self) -> list[Event]:
        latest = sorted(self.state.shifted.values(), key=lambda wells: wells.updated)
        shifted = [wells.correction for wells in latest if self.state.ledger.windows - wells.updated < 24]
        if len(shifted) < 3:
            raise CannotDecide("Fewer than 3 of the latest 24 windows have shifted, so there is no shift to accept.")
        self._take(replace(self.model, accepted_shift=reduce(add, shifted)))
        return [self._decided(f"The shift of the latest {len(shifted)} shifted windows is the new normal.")]

    def _roll_back(self, model: Model) -> list[Event]:
        """Names stay. A phenotype that the earlier model lacks is not learned again until a person names it."""
        if model.version == self.model.version:
            raise CannotDecide(f"Model {model.version} is the current one. Give an earlier version.")
        ledger, ids = self.state.ledger, {cluster.id for cluster in model.clusters}
        merged = {old: new for old, new in ledger.merged.items() if old not in ids and new in ids}
        self.state.ledger = replace(ledger, merges=(), merged=merged, rollbacks=ledger.rollbacks + 1)
        for trail in self.state.phenotypes():
            if trail.id not in ids | merged.keys():
                self.state.trails[trail.id] = replace(trail, learnable=False, offered=0)
        self._take(model)
        return [self._decided(f"Rolled back to the clusters of model {model.version}.")]

    def _take(self, model: Model, renamed: dict[str, str] | None = None) -> None:
        """Makes `model` the next version, under today's names."""
        self.state.ledger = replace(self.state.ledger, serials=self.state.ledger.serials | {"c": self.last_serial()})
        names = self._names() | (renamed or {})
        clusters = tuple(replace(cluster, name=names.get(cluster.id, cluster.name)) for cluster in model.clusters)
        self.model = replace(model, version=self.model.version + 1, clusters=clusters)

    def _resolve_merged(self) -> list[Event]:
        merged, window = self.state.ledger.merged, self.state.ledger.last_window or ""
        retired = (trail for trail in self.state.phenotypes() if trail.id in merged)
        return [a for trail in retired for a in resolve(self.state, trail, window, f"it is now {merged[trail.id]}")]

    def _decided(self, change: str) -> ModelEvent:
        return ModelEvent(model=self.model.version, status="adopted", cause="a person's decision", changes=[change])

    def _names(self) -> dict[str, str]:
        """By id, of the clusters and of the phenotypes that are not clusters yet."""
        phenotypes = {t.id: t.name or t.id for t in self.state.phenotypes() if t.id not in self.state.ledger.merged}
        return {cluster.id: cluster.name for cluster in self.model.clusters} | phenotypes

    def _find(self, cluster: str) -> str:
        names = self._names()
        for known in (cluster, *(id_ for id_, name in names.items() if name == cluster)):
            if known in names:
                return known
        raise CannotDecide(f"There is no cluster {cluster!r}. The clusters are {some(list(names), 12)}.")
