"""A flat map of a new cluster among the known cells, which does not flatter it."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.detection.geometry import group_means


class Projection(NamedTuple):
    """One row a cell. The unit is the nearest cluster's standard deviation along the first axis, about its centre."""

    known: Floats
    new: Floats


def project(known: Floats, clusters: Ints, new: Floats, nearest: int) -> Projection:
    """The first axis runs from the cluster `nearest` to the new cells. The second spreads out the known ones.

    In many dimensions, the line to a few cells' own mean sets them apart even if they are ordinary. So each half
    of the new cells is placed on the line to the other half.
    """
    origin = known[clusters == nearest].mean(axis=0)
    known, new = known - origin, new - origin
    across = _unit(new.mean(axis=0))
    rest = known - np.outer(known @ across, across)
    up = np.linalg.eigh(rest.T @ rest)[1][:, -1]
    up *= np.sign(up[np.abs(up).argmax()])
    flat = new @ np.column_stack([across, up])
    if len(new) > 1:
        for half in (0, 1):
            flat[half::2, 0] = new[half::2] @ _unit(new[1 - half :: 2].mean(axis=0))
    flat_known = known @ np.column_stack([across, up])
    unit = float(flat_known[clusters == nearest, 0].std()) or float(flat_known.std()) or 1.0
    return Projection(flat_known / unit, flat / unit)


def nearest_cluster(known: Floats, clusters: Ints, new: Floats) -> int:
    present, numbers = np.unique(clusters, return_inverse=True)
    gaps = group_means(known, numbers, len(present)) - new.mean(axis=0)
    return int(present[np.linalg.norm(gaps, axis=1).argmin()])


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1)
