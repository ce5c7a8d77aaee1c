"""Keeps a reference of any size within a fixed amount of memory."""

import logging
from collections import Counter
from collections.abc import Iterable

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.cells import Cells, WindowKey
from monitor.tables.roles import rows_by_key
from monitor.tables.values import distinct

MAX_REFERENCE_CELLS = 1_000_000
MAX_REFERENCE_VALUES = 100_000_000
_WELL_RUN, _PLAIN_RUN = 10_000, 20

log = logging.getLogger(__name__)


def sample_wells(parts: Iterable[Cells], most_values: int = MAX_REFERENCE_VALUES) -> Cells | None:
    """All the cells, in order, or a repeatable random sample if they are too many. None if there are none.

    Wells are kept whole, for their cell counts and their differences are what calibration learns from.
    """
    lottery = _Lottery()
    held: list[tuple[Cells, Ints]] = []
    n_seen = 0
    for cells in filter(len, parts):
        n_seen += len(cells)
        held.append((cells, lottery.enter(cells)))
        lottery.limit_to(min(MAX_REFERENCE_CELLS, most_values // len(cells.features)))
        for place, (part, runs) in enumerate(held):
            if len(kept := lottery.winners(runs)) < len(part):
                held[place] = part.take(kept), runs[kept]
        held = [(part, runs) for part, runs in held if len(part)]
    if not held:
        return None
    sample = Cells.concat([part for part, _ in held])
    if len(sample) < n_seen:
        log.warning("The reference is large: using a sample of %s of its %s cells", f"{len(sample):,}", f"{n_seen:,}")
    return sample


class _Lottery:
    """Each run of cells draws a ticket, and those up to a falling bar are kept.

    A run is a well, a part of a huge well, or a few consecutive cells that have no well.
    """

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._seen: Counter[WindowKey] = Counter()
        self._runs: dict[tuple[WindowKey, int], int] = {}
        self._classes: set[tuple[str | None, ...]] = {(None,)}
        self._tickets: Floats = np.empty(0)
        self._sizes: Ints = np.empty(0, np.int64)
        self._bar = 1.0

    def enter(self, cells: Cells) -> Ints:
        """Returns the run of each cell."""
        n_old = len(self._runs)
        runs = np.empty(len(cells), np.int64)
        for key, rows in rows_by_key(cells).items():
            part = (self._seen[key] + np.arange(len(rows))) // (_WELL_RUN if key.well else _PLAIN_RUN)
            ids = [self._runs.setdefault((key, p), len(self._runs)) for p in range(part[0], part[-1] + 1)]
            runs[rows] = np.array(ids)[part - part[0]]
            self._seen[key] += len(rows)
        n_new = len(self._runs) - n_old
        self._tickets = np.append(self._tickets, self._rng.random(n_new))
        self._sizes = np.pad(self._sizes, (0, n_new)) + np.bincount(runs, minlength=len(self._runs))
        if "label" in cells.roles:  # the run in which a class first shows goes ahead of the rest
            classes, index = distinct([cells.roles["label"]])
            for label, run in zip(classes, runs[np.unique(index, return_index=True)[1]], strict=True):
                if label not in self._classes and (run >= n_old or self._tickets[run] <= self._bar):
                    self._classes.add(label)
                    self._tickets[run] = self._tickets[run] % 1 - 1
        return runs

    def limit_to(self, n_cells: int) -> None:
        if self._sizes.sum() > n_cells:
            order = np.argsort(self._tickets)
            n_fit = np.searchsorted(np.cumsum(self._sizes[order]), n_cells, side="right")
            self._bar = min(self._bar, self._tickets[order[n_fit]] - 1e-12)

    def winners(self, runs: Ints) -> Ints:
        return np.flatnonzero(self._tickets[runs] <= self._bar)
