"""The new-cluster test exactly as Li and Jeremic (2018) give it in their Table 2, with a full rerun for each window.

`n_th` is the count expected when nothing is new, and 0 when `n_b` is 0, so the test fires on many quiet windows.
It is here to reproduce the paper.
"""

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from monitor.arrays import Floats, Ints
from monitor.clustering.labels import UNLABELLED, CannotCluster, as_integers
from monitor.clustering.members import as_measurements, ensemble
from monitor.clustering.sea import sea
from monitor.clustering.settings import Recipe


class Baseline(Struct, frozen=True):
    """What the reference's unlabelled cells say of a normal association level."""

    gamma_th: float
    """`eta` times their highest level."""
    n_b: int
    """How many of them lie below `gamma_th`."""
    n_u: int
    """How many there are."""


class Outcome(Struct, frozen=True):
    """The test of one window."""

    gamma: Floats
    """The association level of each of its cells."""
    labels: Ints
    """The most associated class of each, or -1."""
    n_new: int
    """How many lie below `gamma_th`."""
    n_th: float
    """How many would, at the baseline's rate: n_a * n_b / n_u for a window of n_a cells."""

    @property
    def new_cluster(self) -> bool:
        return self.n_new >= self.n_th


def fit_baseline(x: ArrayLike, y: ArrayLike, eta: float, recipe: Recipe) -> Baseline:
    """Steps (a) to (c), on a reference `x` with classes `y`. It needs both labelled and unlabelled (-1) cells."""
    x, y = _as_reference(x, y)
    if not 0 < eta <= 1:
        raise CannotCluster(f"eta is {eta}: give a share of the highest association level, above 0 and at most 1")
    unlabelled = y == UNLABELLED
    if unlabelled.all() or not unlabelled.any():
        raise CannotCluster("the paper's test needs both labelled and unlabelled reference cells: label only some")
    gamma_b = sea(ensemble(x, recipe), y).gamma[unlabelled]
    gamma_th = float(eta * gamma_b.max())
    return Baseline(gamma_th, n_b=int((gamma_b < gamma_th).sum()), n_u=len(gamma_b))


def judge_window(window: ArrayLike, x: ArrayLike, y: ArrayLike, baseline: Baseline, recipe: Recipe) -> Outcome:
    """Steps (d) to (f): clusters the reference and the window anew. Pass the `x`, `y` and `recipe` of the baseline."""
    x, y = _as_reference(x, y)
    window = as_measurements(window, "window")
    n_a, n_features = window.shape
    if n_features != x.shape[1]:
        raise CannotCluster(f"the window has {n_features} features and the reference {x.shape[1]}: give both the same")
    fusion = sea(ensemble(np.vstack([x, window]), recipe), np.concatenate([y, np.full(n_a, UNLABELLED)]))
    gamma = fusion.gamma[-n_a:]
    n_new = int((gamma < baseline.gamma_th).sum())
    return Outcome(gamma, fusion.labels[-n_a:], n_new, n_th=n_a * baseline.n_b / baseline.n_u)


def _as_reference(x: ArrayLike, y: ArrayLike) -> tuple[Floats, Ints]:
    x, y = as_measurements(x, "x"), as_integers(y, "y", ndim=1)
    if len(x) != len(y):
        raise CannotCluster(f"y has {len(y)} entries and x {len(x)} rows: give each cell a class, or -1")
    return x, y.astype(np.int64)
