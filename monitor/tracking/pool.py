"""Reruns the search on several windows' odd cells together, where five cells a window are a crowd."""

import numpy as np

from monitor.arrays import Mask
from monitor.detection.ensemble import Cloud, Ensemble
from monitor.detection.regions import surprise
from monitor.detection.rerun import seek

POOL_WINDOWS = 8
_DEPTHS = np.array([1, 1.2, 1.5, 2, 3])
_LEAST_PROMISE = 2


def promising(ensemble: Ensemble, odd: Cloud, n_cells: int) -> list[Mask]:
    """The best two groups among the odd cells of windows that held `n_cells` in all, if they are worth watching."""
    _, (centres, pulls), _ = seek(ensemble, odd)
    inside = pulls[:, None] > _DEPTHS[:, None]
    centre, _, known_pull = ensemble.drawn(centres, _DEPTHS[0])
    known = np.eye(len(centres))[:, centre] @ (known_pull[:, None] > _DEPTHS)
    promise = surprise(inside.sum(axis=2), (known + 1) * n_cells / len(ensemble.reference))
    best = np.argsort(-promise.max(axis=1), kind="stable")[:2]
    return [inside[i, promise[i].argmax()] for i in best if promise[i].max() > _LEAST_PROMISE]
