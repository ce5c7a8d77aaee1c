"""From the cells of the reference files to the bounded sample that a model keeps."""

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from monitor.arrays import Ints
from monitor.cells import Cells, Role
from monitor.detection.calibration import LARGEST_SIZE
from monitor.detection.reference import NONE, keep_rare, rank_in_group
from monitor.detection.thresholds import LEAST_CELLS

LEAST_WELLS = 4
"""Calibration ignores the wells of a reference that has fewer."""
_MOST_VALUES = 8_000_000
_RUN = 500


def encode(cells: Cells, *roles: Role) -> Ints:
    """Numbers the distinct combinations of these roles. A cell that lacks the last one gets NONE."""
    if roles[-1] not in cells.roles:
        return np.full(len(cells), NONE)
    codes = np.zeros(len(cells), np.int64)
    for role in roles:
        if role in cells.roles:
            column = cells.roles[role].dictionary_encode(null_encoding="encode")
            codes = np.unique(codes * len(column.dictionary) + column.indices.to_numpy(), return_inverse=True)[1]
    return np.where(cells.roles[roles[-1]].is_null().to_numpy(zero_copy_only=False), NONE, codes)


def encode_labels(cells: Cells) -> tuple[list[str], Ints]:
    """The classes in alphabetical order, and each cell's place among them."""
    column = cells.roles.get("label", pa.nulls(len(cells), pa.string())).dictionary_encode()
    names = column.dictionary.to_pylist()
    places = np.append(np.argsort(np.argsort(names)), NONE)
    return sorted(names), places[column.indices.fill_null(NONE).to_numpy()]


def usable_frames(frames: Ints, wells: Ints) -> Ints:
    """Only frames that are large enough to be windows, and none unless they are most of the cells in enough wells."""
    big = (frames != NONE) & (np.bincount(frames + 1)[frames + 1] >= LEAST_CELLS)
    enough = big.mean() >= 0.5 and len(np.unique(wells[big])) >= LEAST_WELLS
    return np.where(big & enough, frames, NONE)


def sample(frames: Ints, labels: Ints, n_features: int, rng: Generator) -> tuple[Ints, Ints]:
    """The rows to keep, and those of them that may serve as quiet windows.

    Calibration needs whole wells, or runs of rows, and they fill three quarters of the room. The rest is drawn from
    all cells, starting with those of rare classes.
    """
    n, most = len(frames), int(np.clip(_MOST_VALUES // n_features, 4000, 60_000))
    if n <= most:
        return np.arange(n), np.arange(n)
    groups = frames if (frames != NONE).any() else np.arange(n) // _RUN
    shuffled = rng.permutation(np.flatnonzero(groups != NONE))
    shuffled = shuffled[rank_in_group(groups[shuffled]) < min(LARGEST_SIZE, most // 16)]
    turns = rng.permutation(groups.max() + 1)[groups[shuffled]]
    whole = shuffled[np.cumsum(np.bincount(turns))[turns] <= most * 3 // 4]
    return np.union1d(whole, keep_rare(labels, most - len(whole), rng)), whole
