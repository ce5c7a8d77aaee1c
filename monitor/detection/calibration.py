"""Finds what quiet windows look like, by judging parts of the reference with gauges that never saw them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from monitor.arrays import Ints
from monitor.detection.gauge import Gauge
from monitor.detection.geometry import renumber
from monitor.detection.reference import NONE, Reference
from monitor.detection.scaling import Scaling
from monitor.detection.thresholds import LEAST_CELLS, Trial

N_FOLDS = 16
N_TRIALS = 96
"""For each size of window."""
LARGEST_SIZE = 2500
LEAST_PLATES = 3
"""With this many, whole plates are held out."""

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class _Fold:
    held_out: Ints
    sources: list[tuple[int, Ints]]
    """The well, or the fold, and the rows from which each quiet window may be drawn."""


def run_trials(scaling: Scaling, reference: Reference, rng: Generator, progress: Progress) -> list[Trial]:
    largest = _largest_size(reference)
    n_sizes = 1 + int(np.ceil(np.log(largest / LEAST_CELLS) / np.log(3.5)))
    sizes = np.geomspace(LEAST_CELLS, largest, n_sizes).round().astype(int)
    folds = list(_well_folds(reference, rng) if reference.names_wells else _row_folds(reference))
    trials = []
    for done, fold in enumerate(folds):
        progress(done, len(folds))
        gauge = Gauge.fit(scaling, reference, np.setdiff1d(np.arange(len(reference.x)), fold.held_out), rng)
        for size in sizes:
            for source, rows in _draw(fold, size, -(-N_TRIALS // len(folds)), reference.names_wells, rng):
                reading = gauge.read(reference.x[rows])
                trials.append(Trial(int(size), source, reading.gamma, gauge.profile(reading)))
    progress(len(folds), len(folds))
    return trials


def _largest_size(reference: Reference) -> int:
    frames = reference.frames[reference.frames != NONE]
    size = np.median(np.bincount(renumber(frames))) if len(frames) else reference.n_original // 4
    return int(np.clip(size, LEAST_CELLS, LARGEST_SIZE))


def _well_folds(reference: Reference, rng: Generator) -> Iterator[_Fold]:
    """Holds out whole plates if there are enough, and else whole wells with all their timepoints."""
    in_wells = reference.wells != NONE
    by_plate = len(np.unique(reference.plates[in_wells])) >= LEAST_PLATES
    units = reference.plates if by_plate else reference.wells
    shuffled = rng.permutation(np.unique(units[in_wells]))
    for chosen in np.array_split(shuffled, min(N_FOLDS, len(shuffled))):
        rows = np.flatnonzero(np.isin(units, chosen))
        frames = [rows[reference.frames[rows] == frame] for frame in np.setdiff1d(reference.frames[rows], NONE)]
        yield _Fold(rows, [(int(reference.wells[frame[0]]), frame) for frame in frames])


def _row_folds(reference: Reference) -> Iterator[_Fold]:
    """Holds out runs of consecutive rows, since neighbours in a file often share a well."""
    order, length = reference.order(), max(reference.n_original // 4, LEAST_CELLS)
    for fold, start in enumerate(np.linspace(0, len(order), N_FOLDS, endpoint=False).astype(int)):
        rows = np.roll(order, -start)[:length]
        yield _Fold(rows, [(fold, rows)])


def _draw(fold: _Fold, size: int, n: int, in_wells: bool, rng: Generator) -> Iterator[tuple[int, Ints]]:
    """About `n` windows: random cells of each well in turn, or runs of rows."""
    sources = [(source, rows) for source, rows in fold.sources if len(rows) >= 0.6 * size]
    n_different = sum(1 if len(rows) <= size else 2 * len(rows) // size + 1 for _, rows in sources)
    for turn in np.resize(rng.permutation(len(sources)), min(max(n, min(len(sources), 3 * n)), n_different)):
        source, rows = sources[turn]
        if in_wells:
            yield source, np.sort(rng.permutation(rows)[:size])
        else:
            yield source, rows[rng.integers(len(rows) - size + 1) :][:size]
