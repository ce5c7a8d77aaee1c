"""Where the service's doings show: the metrics, the alert hooks and whoever watches the command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from monitor.config import Config
from monitor.detection.model import Model
from monitor.events import Event, Rejected
from monitor.outputs.metrics import Metrics
from monitor.service.keeper import Keeper
from monitor.service.source import Reading
from monitor.service.windows import Windower
from monitor.state.outbox import Outbox
from monitor.state.store import Store

if TYPE_CHECKING:
    from monitor.outputs.courier import Courier


@dataclass
class Outlets:
    metrics: Metrics
    show: Callable[[Sequence[Event]], None]
    report_url: str | None = None
    _model: int | None = None
    _reclustering: bool = False

    def courier(self, store: Store, config: Config) -> "Courier":
        from monitor.outputs.courier import Courier

        return Courier(config.alerts, partial(Outbox, store.folder), self.metrics, self.report_url)

    def read(self, readings: Sequence[Reading]) -> None:
        health = self.metrics.health
        health.beat()
        health.set_source(all(reading.up for reading in readings))
        for reading in readings:
            cells = sum(len(chunk.cells) for chunk in reading.chunks)
            rejected = sum(isinstance(problem, Rejected) for problem in reading.problems)
            health.read(messages=reading.messages, cells=cells, rejected=rejected)
        health.set_lag(sum(reading.lag for reading in readings))

    def holding(self, store: Store, model: Model, windowers: Sequence[Windower]) -> None:
        self.metrics.set_store_bytes(store.n_bytes())
        self.metrics.set_windows(open=sum(w.n_open for w in windowers), parked=sum(w.n_parked for w in windowers))
        self._use(model)

    def stored(self, events: Sequence[Event], keeper: Keeper, courier: "Courier") -> None:
        """To be called after each commit, so that nothing shows that a crash could take back."""
        self._use(keeper.tracker.model)
        for event in events:
            self.metrics.observe(event)
        firing = keeper.tracker.firing()
        self.metrics.set_tracking(firing, keeper.tracker.n_candidates)
        if not keeper.reclustering:
            self.metrics.recluster_ended()
        elif not self._reclustering:
            self.metrics.recluster_started()
        self._reclustering = keeper.reclustering
        courier.set_firing(firing)
        courier.wake()
        self.show(events)

    def _use(self, model: Model) -> None:
        if model.version != self._model:
            self._model = model.version
            self.metrics.set_model(model.version, {cluster.id: cluster.name for cluster in model.clusters})
