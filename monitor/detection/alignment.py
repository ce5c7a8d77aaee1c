"""Takes an offset of the whole window out, so that a brighter stain makes no new cluster."""

from typing import Self

import numpy as np
from msgspec import Struct

from monitor.arrays import Floats, Ints
from monitor.detection.ensemble import Ensemble
from monitor.detection.geometry import group_means, spaced, squared_norms
from monitor.detection.reference import well_means

_MOST_CELLS = 250
_LEAST_BOUND = 0.25
_LEAST_OVERLAP, _FULL_OVERLAP = 0.8, 0.95
"""Below the first, a window may be all one new kind and is left where it is. Above the second, no bound applies."""


class Alignment(Struct, frozen=True):
    centroids: Floats
    """The centroids of the coarsest member, as squashed features."""
    scores: Floats
    handicaps: Floats
    """Of squashed features times `scores`, less `handicaps`, the highest is that of the nearest centroid."""
    bound: float
    """The largest offset that is always taken out, as a root mean square in standard deviations.

    It is what the reference's own wells show. Without it, a window that is all new would be moved onto known cells.
    """

    @classmethod
    def fit(cls, ensemble: Ensemble, x: Floats, wells: Ints) -> Self:
        space, scaling = ensemble.space, ensemble.space.scaling
        squashed = scaling.squash(x)
        coarse = ensemble.reference.strata[:, 1] - ensemble.n_clusters
        centroids = group_means(squashed, coarse, len(ensemble.members[0].centroids))
        offsets, _ = well_means(squashed - centroids[coarse], wells)
        sizes = _size(offsets / np.maximum(scaling.slope, 1e-30), ensemble)
        held = ensemble.members[0].centroids[:, : len(space.origin)]
        scores, handicaps = 2 * space.basis @ held.T, squared_norms(held) + 2 * held @ space.origin
        return cls(centroids, scores, handicaps, max(_LEAST_BOUND, 1.5 * float(sizes.max(initial=0))))

    def offset(self, ensemble: Ensemble, x: Floats) -> Floats:
        """What to subtract from each feature. It is 0 where chance would explain it."""
        scaling = ensemble.space.scaling
        x = np.asfortranarray(x[spaced(len(x), _MOST_CELLS)])
        offset, overlap = self._refined(ensemble, x, np.zeros(x.shape[1], np.float32))
        if (size := float(_size(offset, ensemble))) > self.bound:
            start = np.quantile(x, 0.5, axis=0, method="lower") - scaling.centre
            whole, whole_overlap = self._refined(ensemble, x, start.clip(-1000 * scaling.sd, 1000 * scaling.sd))
            offset, overlap = (whole, 1) if whole_overlap > _FULL_OVERLAP else (offset * (self.bound / size), overlap)
        offset *= overlap > _LEAST_OVERLAP
        # A constant that takes another value in every cell is a new setting of the instrument, not a new kind of cell.
        constant = np.flatnonzero(scaling.sd == 0)
        offset[constant] = (x[0, constant] - scaling.centre[constant]) * (x[:, constant] == x[0, constant]).all(axis=0)
        return offset

    def _refined(self, ensemble: Ensemble, x: Floats, offset: Floats) -> tuple[Floats, float]:
        """The offset that puts the cells on the centroids, and how much they then fill them as the reference does."""
        space, scaling = ensemble.space, ensemble.space.scaling
        for _ in range(2):
            squashed = scaling.squash(x, offset)
            nearest = (squashed @ self.scores - self.handicaps).argmax(axis=1)
            shares = np.bincount(nearest, minlength=len(self.centroids)).astype(np.float32) / len(x)
            residual = squashed.mean(axis=0) - shares @ self.centroids
            over_chance = space.over_chance(residual @ space.basis, len(x))
            if over_chance < 2:
                break
            offset = offset + (1 - 2 / over_chance) * residual / np.maximum(scaling.slope, 1e-30)
        overlap = np.sqrt(shares * ensemble.sizes[ensemble.n_clusters :] / len(ensemble.reference)).sum()
        return offset, float(overlap) + len(shares) / (8 * len(x))  # the second term is what chance takes away


def _size(offsets: Floats, ensemble: Ensemble) -> Floats:
    sd = ensemble.space.scaling.sd
    return np.sqrt(((offsets[..., sd > 0] / sd[sd > 0]) ** 2).mean(axis=-1))
