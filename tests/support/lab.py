"""Judging, tracking and learning in one process, on arrays, for the tests and benchmarks of detection."""

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.cells import Cells, Window, WindowKey
from monitor.detection.judge import judge
from monitor.detector import Detector
from monitor.events import Alert
from monitor.tracking.learning import learn
from monitor.tracking.settings import LearningSettings
from monitor.tracking.tracker import Tracker


def fitted(x, labels=None, wells=None, **settings):
    return Detector(**settings).fit(x, labels, wells).model


def some_of(labels, rng, share=0.15):
    return np.where(rng.random(len(labels)) < share, np.asarray(labels, object), None)


def real_cells(path):
    """The features of a table of real cells, and its other columns."""
    table = pd.read_parquet(path)
    others = [name for name in table if name == "label" or name.startswith("Metadata_")]
    return table.drop(columns=others).to_numpy(np.float32), table[others]


class Lab:
    """Without `learning` settings, the model changes only on a decision or by `recluster`."""

    def __init__(self, model, **learning):
        self.learning = LearningSettings(**learning or {"enabled": False})
        self.tracker, self.models = Tracker(model, self.learning), {model.version: model}
        self.events, self.n_windows = [], 0

    @property
    def model(self):
        return self.tracker.model

    def judge(self, x, control=None, images=None, **key):
        self.n_windows += 1
        columns = {"control": control, "image": images, "well": key.get("well")}
        roles = {role: pa.array(np.broadcast_to(v, len(x))) for role, v in columns.items() if v is not None}
        cells = Cells(self.model.features, np.asarray(x, np.float32), roles)
        return judge(Window(f"w{self.n_windows}", WindowKey(**key), cells), self.model, self.tracker.context)

    def see(self, x, **about):
        """The window's event."""
        event, *others = self.tracker.observe(self.judge(x, **about).verdict)
        self.events += others
        if cause := self.tracker.due():
            self.recluster(cause)
        return event

    def recluster(self, cause="a test"):
        self._note(self.tracker.adopt(learn(self.tracker.lesson(cause))))

    def decide(self, decision):
        self._note(self.tracker.decide(decision, self.models.__getitem__))

    def alerts(self, kind="new_cluster", status="firing"):
        return [e for e in self.events if isinstance(e, Alert) and (e.kind, e.status) == (kind, status)]

    def discovered(self):
        return [cluster.id for cluster in self.model.clusters if cluster.origin == "discovered"]

    def _note(self, events):
        self.events += events
        self.models[self.model.version] = self.model


class Culture:
    """Simulated cells as arrays: round clusters, of which the first three are known, in wells that differ a little."""

    RARE, NEW, OTHER = 3, 4, 5

    def __init__(self, seed=0, n_features=20, well_sd=0.05):
        self.rng, self.well_sd = np.random.default_rng(seed), well_sd
        self.centres = np.linalg.qr(self.rng.normal(size=(n_features, 6)))[0].T * 6

    def of(self, kinds):
        return self.centres[kinds] + self.rng.normal(size=(len(kinds), self.centres.shape[1]))

    def kinds(self, n, counts=None):
        """First the given count of some kinds, then the first three in their usual shares."""
        given = [kind for kind, count in (counts or {}).items() for _ in range(count)]
        return np.array([*given, *self.rng.choice(3, n - len(given), p=[0.5, 0.3, 0.2])], int)

    def well(self, n=300, counts=None, kinds=None):
        cells = self.of(self.kinds(n, counts) if kinds is None else kinds)
        return cells + self.rng.normal(0, self.well_sd, cells.shape[1])

    def reference(self, n_wells=12, n=300):
        """Cells, some of their labels, and their wells."""
        kinds = self.kinds(n_wells * n)
        x = np.vstack([self.well(kinds=part) for part in np.split(kinds, n_wells)])
        return x, some_of(kinds, self.rng), np.repeat(np.arange(n_wells), n)
