"""Everything that measures a window. Calibration fits a gauge to part of the reference and tries it on the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.random import Generator

from monitor.arrays import Floats, Ints
from monitor.detection.alignment import Alignment
from monitor.detection.ensemble import Cloud, Ensemble
from monitor.detection.profile import Profile, Profiler
from monitor.detection.reference import Reference, keep_rare
from monitor.detection.rerun import levels, unrest
from monitor.detection.scaling import Scaling
from monitor.detection.space import Space

MOST_HELD_CELLS = 10_000
"""Each rerun passes over the held cells, so this bounds the cost of a window."""


@dataclass(frozen=True)
class Reading:
    x: Floats
    offset: Floats
    """What alignment takes from the features `x`."""
    cloud: Cloud
    gamma: Floats
    unrest: float
    profile: Profile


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

    def read(self, x: Floats, unit: float = 1, held: float = 1) -> Reading:
        """Aligns distinct cells with no missing value, places them in the ensemble and reruns SEA."""
        offset = self.alignment.offset(self.ensemble, x)
        cloud = self.ensemble.place(x, offset)
        gamma = levels(self.ensemble, cloud, unit, held)
        profile = self.profiler.profile(cloud, gamma, self.ensemble.space.move(offset))
        return Reading(x, offset, cloud, gamma, unrest(self.ensemble, cloud, gamma), profile)

    def effect(self, reading: Reading) -> float:
        """Mahalanobis's distance of the window's mean from the reference's, less what chance alone would give."""
        space, n = self.ensemble.space, len(reading.cloud)
        over_chance = space.over_chance(reading.cloud.points.mean(axis=0) + space.move(reading.offset), n)
        return float(np.sqrt(max(over_chance - 1, 0) * len(space.variance) / n))
