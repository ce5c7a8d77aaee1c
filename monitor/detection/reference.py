"""The cells that a model is fitted to, which it keeps so that it can be fitted again."""

from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict
from numpy.random import Generator

from monitor.arrays import Floats, Ints

NONE = -1
"""In place of a well, plate or label that a cell does not have."""
_STRETCH = 300


class Reference(Struct, frozen=True):
    """Rows are in the order of the files, followed by the cells of discovered clusters."""

    x: Floats
    """With no missing value."""
    labels: Ints
    """The cluster that a person's label puts the cell in."""
    founders: Ints
    """The cluster that the cell was first put in. Reclusterings take ids from here, so that ids cannot drift."""
    clusters: Ints
    """The cluster that the cell is in now."""
    plates: Ints
    wells: Ints
    frames: Ints
    """The well at one timepoint."""
    n_original: int
    """How many rows came from the files."""

    def take(self, rows: Ints) -> Self:
        """Some rows, in ascending order."""
        columns = {name: column[rows] for name, column in asdict(self).items() if name != "n_original"}
        return type(self)(**columns, n_original=int((rows < self.n_original).sum()))

    @property
    def names_wells(self) -> bool:
        return bool((self.frames != NONE).any())

    def order(self) -> Ints:
        """The original rows in the likely order of measurement: as they came, or interleaved if sorted by class."""
        clusters = self.clusters[: self.n_original]
        labels = self.labels[self.labels != NONE]
        sorted_by_label = 0 < np.count_nonzero(np.diff(labels)) < 2 * len(np.unique(labels))
        if not sorted_by_label:
            return np.arange(self.n_original)
        return np.argsort(rank_in_group(clusters) / np.bincount(clusters)[clusters], kind="stable")

    def stretches(self) -> Ints:
        """Each cell's frame or, where no wells are named, its run of consecutive rows. Other cells have NONE."""
        stretches = self.frames.copy()
        if not self.names_wells:
            stretches[self.order()] = np.arange(self.n_original) // _STRETCH
        return stretches


def well_means(values: Floats, wells: Ints) -> tuple[Floats, Ints]:
    """The mean and the size of each well that has enough cells for a mean."""
    numbers, sizes = np.unique(wells, return_counts=True)
    big = (numbers != NONE) & (sizes >= 30)
    return (wells == numbers[big, None]).astype(np.float32) @ values / sizes[big, None], sizes[big]


def rank_in_group(groups: Ints) -> Ints:
    """How many earlier entries are of the same group.

    >>> rank_in_group(np.array([7, 3, 7, 7, 3]))
    array([0, 0, 1, 2, 1])
    """
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def keep_rare(groups: Ints, most: int, rng: Generator, least_each: int = 40) -> Ints:
    """A random sample of `most` rows, in order, that starts with `least_each` rows of every group."""
    shuffled = rng.permutation(len(groups))
    common = rank_in_group(groups[shuffled]) >= least_each
    return np.sort(shuffled[np.argsort(common, kind="stable")[:most]])
