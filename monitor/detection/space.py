"""The space that cells are clustered in: squashed features, projected onto their main axes and partly whitened."""

from typing import Self

import numpy as np
from msgspec import Struct
from numpy.random import Generator

from monitor.arrays import Floats, Ints
from monitor.detection.geometry import group_means, spaced
from monitor.detection.scaling import N_TAIL_AXES, Scaling

MOST_AXES = 96
_TAIL_LENGTH = 0.9


class Space(Struct, frozen=True):
    """Known cells lie at a mean squared distance of 1 from the centre of their cluster."""

    scaling: Scaling
    basis: Floats
    """features x axes, weakest axis first. Within clusters, the axes are uncorrelated."""
    origin: Floats
    variance: Floats
    """Within clusters, along each axis."""

    @classmethod
    def fit(cls, scaling: Scaling, x: Floats, clusters: Ints, rng: Generator) -> Self:
        rows = spaced(len(x), 5000)
        squashed, clusters = scaling.squash(x[rows]), clusters[rows]
        mean = squashed.mean(axis=0)
        squashed -= mean
        basis = scaling.weight[:, None] * _main_axes(squashed * scaling.weight, int((scaling.weight > 0).sum()), rng)
        points = squashed @ basis
        within = points - group_means(points, clusters, clusters.max() + 1)[clusters]
        measured, rotation = np.linalg.eigh(within.T @ within / len(within))
        measured = measured.clip(0) + 0.02 * measured.mean() + 1e-3 * points.var()
        # Full whitening would drown the strong axes in noise, and none would hide a class that differs in weak ones.
        variance = (1 / len(measured) + np.sqrt(measured) / np.sqrt(measured).sum()) / 2
        basis = basis @ rotation * np.sqrt(variance / measured)
        return cls(scaling, basis, mean @ basis, variance)

    def embed(self, x: Floats, offset: Floats | float = 0) -> Floats:
        """The point of each cell, less `offset`: its axes, then its tail axes. `x` has no missing value."""
        points, n_axes = np.empty((len(x), len(self.origin) + N_TAIL_AXES), np.float32, "F"), len(self.origin)
        np.matmul(self.basis.T, self.scaling.squash(x, offset).T, out=points.T[:n_axes])
        points[:, :n_axes] -= self.origin
        points[:, n_axes:] = _TAIL_LENGTH * self.scaling.tails(x, offset)
        return points

    def move(self, offset: Floats) -> Floats:
        """About how far adding `offset` to the features moves a point."""
        return np.append((offset * self.scaling.slope) @ self.basis, np.zeros(N_TAIL_AXES, np.float32))

    def over_chance(self, mean: Floats, n_cells: int) -> float:
        """The squared length of a mean of `n_cells` points, over what chance alone would give it."""
        return n_cells * float((mean[: len(self.variance)] ** 2 / self.variance).mean())


def _main_axes(centred: Floats, n_varying: int, rng: Generator) -> Floats:
    """Principal axes by randomised subspace iteration. With few features, they are all kept."""
    axes = rng.standard_normal((centred.shape[1], min(MOST_AXES, n_varying)), np.float32)
    for _ in range(2):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    return axes
