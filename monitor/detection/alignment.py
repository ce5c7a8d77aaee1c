"""Takes a small offset of the whole window out, so that a brighter stain makes no new cluster."""

from typing import Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints
from monitor.detection.ensemble import Ensemble
from monitor.detection.geometry import group_means, nearest, spaced
from monitor.detection.reference import well_means

_MOST_CELLS = 256
_LEAST_BOUND = 0.25


class Alignment(Struct, frozen=True):
    centroids: Floats
    """The centroids of the coarsest member, as squashed features."""
    bound: float
    """The largest offset that is taken out, as a root mean square in standard deviations.

    It is what the reference's own wells show. Without it, a window that is all new would be moved onto known cells.
    """

    @classmethod
    def fit(cls, ensemble: Ensemble, x: Floats, wells: Ints) -> Self:
        squashed, scaling = ensemble.space.scaling.squash(x), ensemble.space.scaling
        coarse = ensemble.reference.strata[:, 1] - ensemble.n_clusters
        centroids = group_means(squashed, coarse, len(ensemble.members[0].centroids))
        offsets, _ = well_means(squashed - centroids[coarse], wells)
        sizes = _size(offsets / np.maximum(scaling.slope, 1e-30), ensemble)
        return cls(centroids, max(_LEAST_BOUND, 1.5 * float(sizes.max(initial=0))))

    def offset(self, ensemble: Ensemble, x: Floats) -> Floats:
        """What to subtract from each feature. It is 0 where chance would explain it."""
        space, scaling = ensemble.space, ensemble.space.scaling
        x = np.asfortranarray(x[spaced(len(x), _MOST_CELLS)])
        centroids = ensemble.members[0].centroids[:, : len(space.variance)]
        offset = np.zeros(x.shape[1], np.float32)
        for _ in range(2):
            squashed = scaling.squash(x, offset)
            shares = np.bincount(nearest(space.project(squashed), centroids), minlength=len(centroids))
            residual = squashed.mean(axis=0) - (shares / len(x)).astype(np.float32) @ self.centroids
            over_chance = space.over_chance(residual @ space.basis, len(x))
            if over_chance < 2:
                break
            offset += (1 - 2 / over_chance) * residual / np.maximum(scaling.slope, 1e-30)
        offset *= min(1, self.bound / max(float(_size(offset, ensemble)), 1e-9))
        # A constant that takes another value in every cell is a new setting of the instrument, not a new kind of cell.
        moved = (scaling.sd == 0) & (np.ptp(x, axis=0) == 0)
        return np.where(moved, x[0] - scaling.centre, offset * (scaling.sd > 0))


def _size(offsets: Floats, ensemble: Ensemble) -> Floats:
    sd = ensemble.space.scaling.sd
    return np.sqrt(((offsets[..., sd > 0] / sd[sd > 0]) ** 2).mean(axis=-1))
