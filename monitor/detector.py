"""The Python interface: fit on a table or an array, then test windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from monitor.arrays import Floats, Mask
from monitor.cells import Cells, Window, WindowKey
from monitor.detection.fit import fit
from monitor.detection.judge import judge
from monitor.detection.model import Model
from monitor.detection.settings import DetectionSettings
from monitor.errors import MonitorError
from monitor.events import Alert, WindowEvent
from monitor.tables.convert import as_float32
from monitor.tables.files import to_cells
from monitor.tables.roles import window_keys
from monitor.tables.settings import ColumnSettings
from monitor.tracking.settings import LearningSettings
from monitor.tracking.tracker import Tracker


@dataclass(frozen=True)
class Result:
    """The verdict on a window, whose fields (`new_cluster`, `n_new`, `findings`...) can be read off the result."""

    event: WindowEvent
    alerts: list[Alert]
    """Those that fired or resolved with this window, given the windows tested before it."""
    gamma: Floats
    is_new: Mask
    cluster: np.ndarray[Any, Any]
    """The name of each cell's known cluster, or None."""

    def __getattr__(self, field: str) -> Any:
        return getattr(object.__getattribute__(self, "event"), field)


class Detector:
    """Judges and tracks windows in memory, as `scan` does. Bad input raises MonitorError.

    >>> from monitor.simulation import Screen
    >>> screen = Screen(seed=0)
    >>> detector = Detector().fit(screen.reference(n_wells=12, n_cells=200))
    >>> detector.test(screen.well("P1", "A01")).new_cluster
    False
    >>> detector.test(screen.well("P1", "A02", new={"apoptotic": 0.1})).new_cluster
    True
    """

    def __init__(self, columns: ColumnSettings | None = None, **settings: Any) -> None:
        """`settings` are the keys of the configuration's `detection` section, such as `seed`."""
        try:
            self._settings = msgspec.convert(settings, DetectionSettings)
        except msgspec.ValidationError as error:
            raise MonitorError(f"Bad setting: {error}") from error
        self._columns = columns or ColumnSettings()
        self._tracker: Tracker | None = None
        self._n_windows = 0

    @property
    def model(self) -> Model:
        return self._fitted().model

    def fit(self, reference: Any, labels: ArrayLike | None = None, wells: ArrayLike | None = None) -> Self:
        """On an Arrow table or a data frame, read as a file would be, or on an array with one row a cell.

        `labels` and `wells` have an entry for each cell. A label of None, NaN, "" or -1 is no label.
        """
        cells = self._cells(reference, None)
        roles = dict(cells.roles)
        if labels is not None:
            roles["label"] = _texts(labels, len(cells), "labels")
        if wells is not None:
            roles["well"] = _texts(wells, len(cells), "wells")
        model = fit(Cells(cells.features, cells.x, roles), self._settings)
        self._tracker, self._n_windows = Tracker(model, LearningSettings(enabled=False)), 0
        return self

    def test(self, window: Any) -> Result:
        """Judges the cells of a table, matched by name, or of an array with the reference's columns, as one window."""
        tracker = self._fitted()
        cells = self._cells(window, tracker.model.features)
        if not len(cells):
            raise MonitorError("The window has no cells.")
        keys = window_keys(cells)[0] if cells.roles else []
        self._n_windows += 1
        key = keys[0] if len(keys) == 1 else WindowKey()
        judgement = judge(Window(f"window {self._n_windows}", key, cells), tracker.model, tracker.context)
        event, *others = tracker.observe(judgement.verdict)
        assert isinstance(event, WindowEvent)
        names = np.array([*(cluster.name for cluster in tracker.model.clusters), None])
        alerts = [other for other in others if isinstance(other, Alert)]
        return Result(event, alerts, judgement.gamma, judgement.is_new, names[judgement.cluster])

    def _fitted(self) -> Tracker:
        if self._tracker is None:
            raise MonitorError("This detector has no reference yet. Call fit first.")
        return self._tracker

    def _cells(self, table: Any, features: Sequence[str] | None) -> Cells:
        if not isinstance(table, np.ndarray | list):
            return to_cells(table, self._columns, features)
        x = np.asarray(table)
        if x.ndim != 2 or x.dtype.kind not in "biuf" or not x.shape[1]:
            raise MonitorError(f"Give numbers with one row a cell, not an array of {x.dtype} and shape {x.shape}.")
        if features is not None and x.shape[1] != len(features):
            raise MonitorError(f"The window has {x.shape[1]} columns and the reference {len(features)} features.")
        return Cells(tuple(features or (f"feature {i}" for i in range(x.shape[1]))), as_float32(x))


def _texts(values: ArrayLike, n_cells: int, what: str) -> pa.Array:
    entries = np.asarray(values, object)
    if entries.shape != (n_cells,):
        raise MonitorError(f"Give one of the {what} for each of the {n_cells} cells, not {entries.shape}.")
    texts = map(str, entries)
    return pa.array(
        [None if text in {"None", "nan", "<NA>", "", "-1", "-1.0"} else text for text in texts], pa.string()
    )
