"""SEA, the semi-supervised clustering ensemble algorithm.

Li and Jeremic, "New Cluster Detection using Semi-supervised Clustering Ensemble Method", BIOSIGNALS 2018, Table 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from monitor.arrays import Floats, Ints
from monitor.clustering.labels import UNLABELLED, CannotCluster, as_integers, incidence


@dataclass(frozen=True)
class Fusion:
    """What SEA says of every cell, labelled or not."""

    classes: Ints
    """The labels found in `y`, ascending. They name the columns of `association` and `membership`."""
    association: Floats
    """The paper's a_i(k): the share of class k's labelled cells that lie in cell i's cluster, averaged over members."""
    gamma: Floats
    """The association level, the sum of a row of `association`. It is low for a cell that is like no known class."""
    membership: Floats
    """The soft label, `association / gamma`. It is all zero where `gamma` is 0."""
    labels: Ints
    """The most associated class, the lowest of them in a tie. It is -1 where `gamma` is 0."""


def sea(base_labels: ArrayLike, y: ArrayLike) -> Fusion:
    """Fuses base clusterings (cells x members) under the guidance of the classes `y`, in which -1 is unlabelled.

    Labels are any integers, and need not correspond between members. In `base_labels`, -1 is a cluster like any other.
    Raises CannotCluster if the shapes disagree or no cell is labelled.

    >>> fusion = sea([[0, 5], [0, 5], [1, 5], [1, 6], [2, 7]], y=[10, -1, -1, 20, -1])
    >>> fusion.gamma
    array([1., 1., 1., 1., 0.])
    >>> fusion.labels
    array([10, 10, 10, 20, -1])
    """
    base_labels = as_integers(base_labels, "base_labels", ndim=2)
    y = as_integers(y, "y", ndim=1).astype(np.int64)
    n_cells, n_members = base_labels.shape
    if len(y) != n_cells:
        raise CannotCluster(f"y has {len(y)} entries and base_labels {n_cells} rows: give each cell a class, or -1")
    labelled = np.flatnonzero(y != UNLABELLED)
    if len(labelled) == 0:
        raise CannotCluster("y is -1 throughout: SEA needs a labelled cell, so label some or use consensus()")

    classes, class_sizes = np.unique(y[labelled], return_counts=True)
    clusters = incidence(base_labels)
    counts = (clusters[labelled].T @ incidence(y[labelled, None])).toarray()
    association = clusters @ counts / (class_sizes * n_members)
    gamma = association.sum(axis=1)
    associated = gamma > 0
    membership = association / np.where(associated, gamma, 1)[:, None]
    labels = np.where(associated, classes[association.argmax(axis=1)], UNLABELLED)
    return Fusion(classes, association, gamma, membership, labels)
