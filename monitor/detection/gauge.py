"""Everything that measures a window. Calibration fits a gauge to part of the reference and tries it on the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.random import Generator

from monitor.arrays import Floats, Ints, Mask
from monitor.detection.alignment import Alignment
from monitor.detection.ensemble import VIEWS, Cloud, Ensemble
from monitor.detection.profile import Profile, Profiler
from monitor.detection.reference import Reference, keep_rare
from monitor.detection.rerun import levels
from monitor.detection.scaling import N_TAIL_AXES, Scaling
from monitor.detection.space import Space

MOST_HELD_CELLS = 10_000
"""Each rerun passes over the held cells, so this bounds the cost of a window."""


@dataclass(frozen=True)
class Reading:
    x: Floats
    """The cells' features, aligned."""
    offset: Floats
    """What alignment subtracted."""
    cloud: Cloud
    gamma: Floats


class Gauge(Struct, frozen=True):
    ensemble: Ensemble
    alignment: Alignment
    profiler: Profiler

    @classmethod
    def fit(cls, scaling: Scaling, reference: Reference, rows: Ints, rng: Generator) -> Self:
        """To these rows of the reference."""
        rows = rows[keep_rare(reference.clusters[rows], MOST_HELD_CELLS, rng)]
        x, clusters, wells = reference.x[rows], reference.clusters[rows], reference.stretches()[rows]
        space = Space.fit(scaling, x, clusters, rng)
        ensemble = Ensemble.fit(space, x, clusters, int(reference.clusters.max()) + 1, rng)
        return cls(ensemble, Alignment.fit(ensemble, x, wells), Profiler.fit(ensemble, wells))

    def read(self, x: Floats, unit: float = 1) -> Reading:
        """Aligns distinct cells with no missing value, places them in the ensemble and reruns SEA."""
        offset = self.alignment.offset(self.ensemble, x)
        aligned = x - offset if offset.any() else x
        cloud = self.ensemble.place(aligned)
        return Reading(aligned, offset, cloud, levels(self.ensemble, cloud, unit))

    def profile(self, reading: Reading, cells: Mask | None = None) -> Profile:
        """Of the window, or of some of its cells."""
        return self.profiler.profile(
            reading.cloud if cells is None else reading.cloud.take(cells), self._moved(reading)
        )

    def effect(self, reading: Reading) -> float:
        """Mahalanobis's distance of the window's mean from the reference's, less what chance alone would give."""
        mean = reading.cloud.points.mean(axis=1) - self._moved(reading)
        squared = float(mean**2 @ self.ensemble.metrics[VIEWS[-1]]) - 1 / len(reading.cloud)
        return float(np.sqrt(max(squared, 0) * self.ensemble.space.basis.shape[1]))

    def _moved(self, reading: Reading) -> Floats:
        """About how far alignment moved the points."""
        space = self.ensemble.space
        return np.append(-(reading.offset * space.scaling.slope) @ space.basis, np.zeros(N_TAIL_AXES))
