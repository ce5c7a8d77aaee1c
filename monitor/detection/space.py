"""The space that cells are clustered in: squashed features, projected onto their main axes."""

from typing import Self

import numpy as np
from msgspec import Struct
from numpy.random import Generator

from monitor.arrays import Floats, Ints
from monitor.detection.geometry import group_means, spaced
from monitor.detection.scaling import N_TAIL_AXES, Scaling

N_AXES = 64
WHITENING = (0.25, 0.5)
"""One view of the space for each of these powers of the within-cluster covariance."""


class Space(Struct, frozen=True):
    scaling: Scaling
    basis: Floats
    """features x axes. Within clusters, the axes are uncorrelated."""
    origin: Floats
    stretch: Floats
    """views x axes, tail axes included. In each view, cells lie at a mean squared distance of 1 from their cluster."""

    @classmethod
    def fit(cls, scaling: Scaling, x: Floats, clusters: Ints, rng: Generator) -> Self:
        rows = spaced(len(x), 5000)
        squashed, clusters = scaling.squash(x[rows]), clusters[rows]
        mean = squashed.mean(axis=0)
        squashed -= mean
        basis = scaling.weight[:, None] * _main_axes(squashed * scaling.weight, int((scaling.weight > 0).sum()), rng)
        points = squashed @ basis
        within = points - group_means(points, clusters, clusters.max() + 1)[clusters]
        variance, rotation = np.linalg.eigh(within.T @ within / len(within))
        variance = variance.clip(0) + 0.02 * variance.mean() + 1e-3 * points.var()
        stretch = variance ** -np.array(WHITENING, np.float32)[:, None]
        stretch /= np.sqrt(stretch**2 @ variance)[:, None]
        tails = np.full((len(WHITENING), N_TAIL_AXES), 1.5, np.float32)
        return cls(scaling, basis @ rotation, mean @ basis @ rotation, np.hstack([stretch, tails]))

    def embed(self, x: Floats) -> Floats:
        """The point of each cell. `x` has no missing value."""
        return np.hstack([self.project(self.scaling.squash(x)), self.scaling.tails(x)])

    def project(self, squashed: Floats) -> Floats:
        return squashed @ self.basis - self.origin


def _main_axes(centred: Floats, n_varying: int, rng: Generator) -> Floats:
    """Principal axes by randomised subspace iteration, which is exact when there are few features."""
    axes = rng.standard_normal((centred.shape[1], min(N_AXES + 16, n_varying)), np.float32)
    for _ in range(3):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    points = centred @ axes
    return axes @ np.linalg.eigh(points.T @ points)[1][:, -N_AXES:]
