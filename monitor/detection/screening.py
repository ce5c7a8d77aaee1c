"""Finds the cells that cannot be judged, and those that are copies, before anything is measured."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.detection.geometry import spaced
from monitor.detection.scaling import Scaling

_MOST_MISSING = 0.02
"""Beyond what the reference lacks. With a larger share of its features filled in, a cell would be partly made up."""


@dataclass(frozen=True)
class Screened:
    x: Floats
    """The distinct, usable cells, with their few missing values filled in."""
    rows: Ints
    """Where they are in the input."""
    original: Ints
    """For each input row, the row of `x` that it is or copies, or -1."""
    missing: Floats
    """For each feature, the share of input rows that lack it."""
    stuck: Mask
    """The features that have one value in every cell, and not one that many reference cells share."""


def screen(x: Floats, scaling: Scaling) -> Screened:
    usable, missing = np.ones(len(x), bool), np.zeros(x.shape[1])
    if not np.isfinite(x).all():
        gaps, varying = ~np.isfinite(x), scaling.sd > 0
        usual = (scaling.missing[varying] > 0.01).sum()
        usable = gaps[:, varying].sum(axis=1) <= min(usual + _MOST_MISSING * varying.sum(), varying.sum() / 2)
        x, missing = scaling.filled(x), gaps.mean(axis=0)
    # Where every feature is a count or a yes/no, different cells are often equal.
    first = first_copies(x) if scaling.ties.prod() < 1e-6 or scaling.ties.min() < 1e-3 else np.arange(len(x))
    kept = usable & (first == np.arange(len(x)))
    original = np.where(kept[first], np.cumsum(kept)[first] - 1, -1)
    stuck = (x[0] == x[-1]) & scaling.unlikely(x[0]) & (missing == 0) & (kept.sum() >= 30)
    stuck[stuck] = (x[:, stuck] == x[0, stuck]).all(axis=0)
    return Screened(x if kept.all() else x[kept], np.flatnonzero(kept), original, missing, stuck)


def first_copies(x: Floats) -> Ints:
    """For each row, the first row that equals it.

    >>> first_copies(np.array([[1, 2], [2, 1], [1, 2]], np.float32))
    array([0, 1, 0])
    """
    ordered = np.sort(checksums := x[:, spaced(x.shape[1], 32)].view(np.uint32).sum(axis=1, dtype=np.uint32))
    first, seen = np.arange(len(x)), dict[bytes, int]()
    for row in np.flatnonzero(np.isin(checksums, ordered[1:][ordered[1:] == ordered[:-1]])).tolist():
        first[row] = seen.setdefault(x[row].tobytes(), row)
    return first
