"""The model: immutable, and all that judging a window needs to know of the reference."""

from typing import Literal

from msgspec import Struct

from monitor.arrays import Floats
from monitor.clustering.paper import Baseline
from monitor.detection.gauge import Gauge
from monitor.detection.plates import Correction
from monitor.detection.reference import Reference
from monitor.detection.scaling import Scaling
from monitor.detection.settings import DetectionSettings
from monitor.detection.thresholds import Thresholds


class Cluster(Struct, frozen=True):
    id: str
    """Never reused."""
    name: str
    origin: Literal["reference", "discovered"]
    cells: int = 0
    """How many of the model's cells are in it."""


class Quality(Struct, frozen=True):
    """What calibration measured."""

    n_cells: int
    n_wells: int
    n_plates: int
    false_alarm_rate: float = 0.0
    """The share of held-out windows that fired, on thresholds set without them."""
    n_trials: int = 0
    smallest_group: int | None = None
    """About how many cells of a plainly different kind one window needs."""
    warnings: list[str] = []


class Model(Struct, frozen=True, kw_only=True):
    version: int
    settings: DetectionSettings
    features: tuple[str, ...]
    clusters: tuple[Cluster, ...]
    """Arrays name a cluster by its place here."""
    reference: Reference
    gauge: Gauge
    thresholds: Thresholds
    quality: Quality
    strays: Floats
    """For each cluster, the share of the original reference's cells that are placed in it."""
    quantiles: Floats
    """Of a usual well."""
    fewest_cells: int
    """A whole well with fewer has lost cells."""
    accepted_shift: Correction | None = None
    """Of the wells whose shift a person has accepted as the new normal."""
    paper: Baseline | None = None

    @property
    def scaling(self) -> Scaling:
        return self.gauge.ensemble.space.scaling

    @property
    def window_size(self) -> int:
        """The cells in a window where the feed names no wells."""
        return min(max(self.thresholds.largest_size, 100), 1000)
