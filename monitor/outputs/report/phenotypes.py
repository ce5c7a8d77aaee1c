"""What the report shows of each new cluster."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats
from monitor.detection.geometry import spaced
from monitor.detection.model import Model
from monitor.detection.reference import keep_rare
from monitor.events import Alert
from monitor.outputs.report.projection import nearest_cluster, project
from monitor.outputs.report.wells import Well

WIDTH, HEIGHT = 480, 340
_MARGIN = 14
_MOST_KNOWN, _MOST_NEW = 1400, 300
_MOST_LABELS = 8


class Label(NamedTuple):
    x: int
    y: int
    text: str


@dataclass(frozen=True)
class Map:
    """In pixels, at one scale in both directions."""

    nearest_name: str
    others: list[list[int]]
    nearest: list[list[int]]
    new: list[list[int]]
    labels: list[Label]
    pixels_an_sd: float


@dataclass(frozen=True)
class Phenotype:
    alert: Alert
    name: str
    map: Map
    wells: list[Well]
    """Those that hold it, the largest share first. Without any, the alert's own counts are given."""

    @property
    def named(self) -> bool:
        return self.name != self.alert.id

    @property
    def n_cells(self) -> int:
        return sum(well.new_cells[self.alert.id] for well in self.wells) or self.alert.evidence.cells

    @property
    def replicated(self) -> bool:
        return len(self.wells) > 1 if self.wells else self.alert.evidence.replicated

    @property
    def in_controls(self) -> bool | None:
        """None if no control well has been seen."""
        seen = self.alert.evidence.in_controls
        return any(well.control for well in self.wells) if self.wells and seen is not None else seen

    @property
    def treatments(self) -> list[str]:
        """Those of its wells, in the same order."""
        return list(dict.fromkeys(well.treatment for well in self.wells if well.treatment))


def describe(alert: Alert, cells: Floats, model: Model, names: Mapping[str, str], wells: Sequence[Well]) -> Phenotype:
    by_share = sorted(wells, key=lambda well: -well.share(alert.id))
    return Phenotype(alert, names[alert.id], _map(alert, cells, model), by_share)


def _map(alert: Alert, cells: Floats, model: Model) -> Map:
    """Drawn in the space that the model clusters in. Once it is learned, the cluster is left out of the known cells."""
    ensemble = model.gauge.ensemble
    reference = ensemble.reference
    others = [i for i, cluster in enumerate(model.clusters) if cluster.id != alert.id]
    rows = np.flatnonzero(np.isin(reference.clusters, others))
    rows = rows[keep_rare(reference.clusters[rows], _MOST_KNOWN, np.random.default_rng(0), least_each=12)]
    known, clusters = reference.points[rows], reference.clusters[rows]
    new = ensemble.space.embed(cells[spaced(len(cells), _MOST_NEW)])
    named = (i for i in np.unique(clusters).tolist() if model.clusters[i].name == alert.evidence.nearest_cluster)
    nearest = next(named, nearest_cluster(known, clusters, new))  # the alert's own, unless that has been retired
    flat = project(known, clusters, new, nearest)

    ranges = np.vstack([np.quantile(points, [0.005, 0.995], axis=0) for points in flat])
    low, high, size = ranges.min(axis=0), ranges.max(axis=0), np.array([WIDTH, HEIGHT])
    scale = float(((size - 2 * _MARGIN) / np.maximum(high - low, 1)).min())

    def pixels(points: Floats) -> list[list[int]]:
        """The few cells beyond the frame are drawn on it."""
        return (size / 2 + (points - (low + high) / 2) * scale).clip(3, size - 3).round().astype(int).tolist()

    labels: list[Label] = []
    for cluster in dict.fromkeys([nearest, *(c for c, _ in Counter(clusters.tolist()).most_common(_MOST_LABELS))]):
        ((x, y),) = pixels(np.median(flat.known[clusters == cluster], axis=0, keepdims=True))
        if all(abs(x - label.x) > 90 or abs(y - label.y) > 16 for label in labels):
            labels.append(Label(x, y, model.clusters[cluster].name))
    kin = clusters == nearest
    name = model.clusters[nearest].name
    return Map(name, pixels(flat.known[~kin]), pixels(flat.known[kin]), pixels(flat.new), labels, scale)
