"""The monitor's metrics. No plate, well or cell is ever a label, so the number of series is bounded.

In a group of replicas each event is observed once, by the replica that stores it, so every counter can be summed.
The tracker's gauges are NaN or absent on the other replicas.
"""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from math import nan

from prometheus_client import ProcessCollector

from monitor.events import Alert, Event, ModelEvent, Notice, WindowEvent
from monitor.outputs.health import Health
from monitor.outputs.instruments import Instruments
from monitor.outputs.settings import FINDINGS, MetricsSettings

MAX_CLUSTERS = 100
MAX_PHENOTYPES = 50
OTHER = "other"
TENTHS = [f"{tenth / 10:.1f}-{(tenth + 1) / 10:.1f}" for tenth in range(10)]


class Metrics:
    """All metrics of one process, on a registry of their own. No method blocks."""

    def __init__(self, settings: MetricsSettings) -> None:
        make = Instruments()
        self.registry = make.registry
        self.health = Health(make, settings.stuck_after_seconds)
        self.deliveries = Deliveries(make)
        ProcessCollector(registry=self.registry)

        self._open = make.gauge("open_windows", "Windows that are still taking cells.")
        self._parked = make.gauge("parked_windows", "Closed windows that wait for their plate's controls.")
        self._store = make.gauge("store_bytes", "The size of the state on disk.")
        self._version = make.gauge("model_version", "The model that this process judges with.")
        self._judging = make.histogram("judge_seconds", "Time to judge a window.", [0.005, 0.02, 0.1, 0.5, 2, 10])

        self._cells = make.counter("cells", "Cells in the windows that have a verdict.")
        self._windows = make.counter("windows", "Windows that have a verdict.")
        self._small = make.counter("small_windows", "Windows with too few usable cells to test for a new cluster.")
        self._findings = make.counter("findings", "Windows that showed each finding.", kind=FINDINGS)
        self._gamma = make.counter("gamma_cells", "Cells in each tenth of the range of gamma.", gamma=TENTHS)
        self._cluster_cells = make.counter("cluster_cells", "Cells in each cluster.", cluster=[OTHER])
        self._closeness = make.histogram(
            "window_threshold_ratio", "N_new / N_th of each tested window.", [0.25, 0.5, 0.75, 1, 2, 4, 8]
        )
        self._alerts = make.counter("alerts", "Alerts stored.", kind=FINDINGS, status=["firing", "resolved"])
        self._models = make.counter("model_changes", "Proposed models, by outcome.", status=["adopted", "refused"])
        self._notices = make.counter("notices", "Notices stored; the history has their text.")

        self._tracking = make.gauge("tracker", "1 on the process that tracks, alerts and reclusters.")
        self._n_new = make.gauge("window_n_new", "N_new of the last tested window: its cells below gamma_th.")
        self._n_th = make.gauge("window_n_th", "N_th of the last tested window: the N_new that means a new cluster.")
        self._n_expected = make.gauge("window_n_expected", "The mean N_new of that window if nothing were new.")
        self._gamma_th = make.gauge("window_gamma_th", "gamma_th of the last tested window.")
        self._candidates = make.gauge("candidates", "Possible phenotypes that wait for confirmation.")
        self._firing = make.gauge("firing_alerts", "Alerts now firing.", kind=FINDINGS)
        self._phenotypes = make.gauge("phenotype_cells", "Cells seen of each phenotype.", phenotype=[], status=[])
        self._names = make.gauge("cluster_info", "1 for each cluster of the model.", cluster=[], name=[])
        self._reclustering = make.gauge(
            "recluster_start_timestamp_seconds", "When the running reclustering began, or 0."
        )

        self._clusters: dict[str, str] = {}
        self._shown_phenotypes: set[tuple[str, str]] = set()
        self._resolved: deque[Alert] = deque(maxlen=MAX_PHENOTYPES)
        self.stop_tracking()

    def observe(self, event: Event) -> None:
        """Counts an event, once it is stored. Rejected input is counted where it is read, by `health.read`."""
        match event:
            case WindowEvent():
                self._observe_window(event)
            case Alert():
                self._alerts.labels(event.kind, event.status).inc()
                if (event.kind, event.status) == ("new_cluster", "resolved"):
                    self._resolved.appendleft(event)
            case ModelEvent():
                self._models.labels(event.status).inc()
            case Notice():
                self._notices.inc()

    def _observe_window(self, window: WindowEvent) -> None:
        self._cells.inc(window.n_a)
        self._windows.inc()
        for kind in window.findings:
            self._findings.labels(kind).inc()
        for tenth, cells in zip(TENTHS, window.levels, strict=False):
            self._gamma.labels(tenth).inc(cells)
        for cluster, share in window.shares.items():
            self._cluster_cells.labels(cluster if cluster in self._clusters else OTHER).inc(share * window.n_a)
        if not window.judged:
            self._small.inc()
            return
        self._n_new.set(window.n_new)
        self._n_th.set(window.n_th)
        self._n_expected.set(window.n_expected)
        self._gamma_th.set(window.gamma_th)
        self._closeness.observe(window.ratio)

    def judging(self) -> AbstractContextManager[object]:
        """Times the judging of one window."""
        return self._judging.time()

    def set_windows(self, *, open: int, parked: int) -> None:
        self._open.set(open)
        self._parked.set(parked)

    def set_store_bytes(self, size: int) -> None:
        self._store.set(size)

    def set_model(self, version: int, names: Mapping[str, str | None]) -> None:
        """Takes the clusters' names by id. Retired clusters lose their series; those past the limit count as other."""
        self._version.set(version)
        clusters = {cluster: name or cluster for cluster, name in islice(names.items(), MAX_CLUSTERS)}
        for cluster, name in self._clusters.items() - clusters.items():
            self._names.remove(cluster, name)
        for cluster in self._clusters.keys() - clusters.keys():
            self._cluster_cells.remove(cluster)
        for cluster, name in clusters.items():
            self._names.labels(cluster, name).set(1)
            self._cluster_cells.labels(cluster)
        self._clusters = clusters

    def set_tracking(self, firing: Sequence[Alert], n_candidates: int) -> None:
        """Says that this process is the tracker, and what it holds."""
        self._tracking.set(1)
        self._show(firing, n_candidates)

    def stop_tracking(self) -> None:
        """Clears what only the tracker knows, so that a replica that lost the role adds nothing to a query."""
        self._tracking.set(0)
        self._resolved.clear()
        self._show([], 0)
        self.recluster_ended()
        for gauge in (self._n_new, self._n_th, self._n_expected, self._gamma_th):
            gauge.set(nan)

    def _show(self, firing: Sequence[Alert], n_candidates: int) -> None:
        self._candidates.set(n_candidates)
        kinds = Counter(alert.kind for alert in firing)
        for kind in FINDINGS:
            self._firing.labels(kind).set(kinds[kind])
        # Resolved ones stay while there is room: in a backlog a phenotype can come and go between two scrapes.
        largest = sorted((a for a in firing if a.kind == "new_cluster"), key=lambda a: -a.evidence.cells)
        shown = {(a.id, a.status): a.evidence.cells for a in [*largest, *self._resolved][:MAX_PHENOTYPES]}
        for labels in self._shown_phenotypes - shown.keys():
            self._phenotypes.remove(*labels)
        for labels, cells in shown.items():
            self._phenotypes.labels(*labels).set(cells)
        self._shown_phenotypes = set(shown)

    def recluster_started(self) -> None:
        self._reclustering.set_to_current_time()

    def recluster_ended(self) -> None:
        self._reclustering.set(0)


class Deliveries:
    """The courier's metrics, by the hook's name and never its address."""

    def __init__(self, make: Instruments) -> None:
        self._tries = make.counter("deliveries", "Requests to each hook, by outcome.", hook=[], outcome=[])
        self._waiting = make.gauge("outbox_alerts", "Alerts that a hook has yet to accept.", hook=[])

    def add_hook(self, hook: str) -> None:
        self._waiting.labels(hook)
        for outcome in ("delivered", "failed"):
            self._tries.labels(hook, outcome)

    def count(self, hook: str, *, delivered: bool) -> None:
        self._tries.labels(hook, "delivered" if delivered else "failed").inc()

    def set_waiting(self, hook: str, alerts: int) -> None:
        self._waiting.labels(hook).set(alerts)

    def clear_waiting(self) -> None:
        self._waiting.clear()
