"""Finds what quiet windows look like, by judging parts of the reference with gauges that never saw them."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from monitor.arrays import Ints
from monitor.detection.gauge import MOST_HELD_CELLS, Gauge
from monitor.detection.geometry import group_means, renumber, spaced
from monitor.detection.reference import NONE, Reference
from monitor.detection.scaling import Scaling
from monitor.detection.thresholds import LEAST_CELLS, Trial

N_FOLDS = 16
N_TRIALS = 96
"""For each size of window."""
LARGEST_SIZE = 2500
LEAST_PLATES = 3
"""With this many, whole plates are held out."""
_MOST_FOLD_CELLS = 150_000
"""A small reference gets more folds: its largest windows are whole folds, and a few would give a rough threshold."""

Progress = Callable[[int, int], None]
Fold = list[tuple[int, Ints]]
"""The rows that are held out together, by source: a well, or the fold itself."""


def run_trials(scaling: Scaling, reference: Reference, rng: Generator, progress: Progress) -> list[Trial]:
    """Holds out wells; or else runs of rows, if they differ as wells would; or else random rows."""
    largest = _largest_size(reference)
    n_sizes = 1 + int(np.ceil(np.log(largest / LEAST_CELLS) / np.log(3.5)))
    sizes = np.geomspace(LEAST_CELLS, largest, n_sizes).round().astype(int)
    as_measured = reference.names_wells or _runs_differ(scaling, reference)
    folds = list(_well_folds(reference, rng) if reference.names_wells else _row_folds(reference, as_measured, rng))
    trials = []
    for done, fold in enumerate(folds):
        progress(done, len(folds))
        held_out = np.concatenate([rows for _, rows in fold])
        gauge = Gauge.fit(scaling, reference, np.setdiff1d(np.arange(len(reference.x)), held_out), rng)
        held = len(gauge.ensemble.reference) / min(len(reference.x), MOST_HELD_CELLS)
        for size in sizes:
            for source, rows in _turns(fold, size, -(-N_TRIALS // len(folds)), rng):
                cells = rng.permutation(rows) if reference.names_wells else rows[rng.integers(len(rows) - size + 1) :]
                reading = gauge.read(reference.x[cells[:size]], held=held)
                unrest = reading.unrest if as_measured else None
                trials.append(Trial(int(size), done, source, reading.gamma, unrest, reading.profile))
    progress(len(folds), len(folds))
    return trials


def _largest_size(reference: Reference) -> int:
    frames = reference.frames[reference.frames != NONE]
    size = np.median(np.bincount(renumber(frames))) if len(frames) else reference.n_original // 4
    return int(np.clip(size, LEAST_CELLS, LARGEST_SIZE))


def _runs_differ(scaling: Scaling, reference: Reference, n_runs: int = 40) -> bool:
    """Whether the means of runs of rows vary clearly more than chance would have it."""
    order = reference.order()
    values = scaling.squash(reference.x[order[spaced(len(order), 4000)]]) * scaling.weight
    means = group_means(values, np.arange(len(values)) * n_runs // len(values), n_runs)
    return bool(means.var(axis=0).sum() * len(values) / n_runs > 1.7 * values.var(axis=0).sum())


def _well_folds(reference: Reference, rng: Generator) -> Iterator[Fold]:
    """Whole plates if there are enough, and else whole wells with all their timepoints."""
    in_wells = reference.wells != NONE
    by_plate = len(np.unique(reference.plates[in_wells])) >= LEAST_PLATES
    units = reference.plates if by_plate else reference.wells
    shuffled = rng.permutation(np.unique(units[in_wells]))
    for chosen in np.array_split(shuffled, min(N_FOLDS, len(shuffled))):
        rows = np.flatnonzero(np.isin(units, chosen))
        frames = [rows[reference.frames[rows] == frame] for frame in np.unique(reference.frames[rows])]
        yield [(int(reference.wells[frame[0]]), frame) for frame in frames]


def _row_folds(reference: Reference, in_runs: bool, rng: Generator) -> Iterator[Fold]:
    """A quarter of the rows at a time."""
    order = reference.order()
    n_folds = int(np.clip(_MOST_FOLD_CELLS // len(order), N_FOLDS, 3 * N_FOLDS))
    for fold, start in enumerate(np.linspace(0, len(order), n_folds, endpoint=False).astype(int)):
        rows = np.roll(order, -start) if in_runs else rng.permutation(order)
        yield [(fold, rows[: len(order) // 4])]


def _turns(fold: Fold, size: int, n: int, rng: Generator) -> Fold:
    """The source of each of about `n` windows: each in turn, but no more often than it has different windows."""
    sources = [(source, rows) for source, rows in fold if source != NONE and len(rows) >= 0.6 * size]
    n_different = sum(1 if len(rows) <= size else 2 * len(rows) // size + 1 for _, rows in sources)
    n_turns = min(max(n, min(len(sources), 3 * n)), n_different)
    return [sources[turn] for turn in np.resize(rng.permutation(len(sources)), n_turns)]
