"""The windows in the order they were judged, in a bounded number of steps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from monitor.events import WindowEvent

MOST_STEPS = 400


@dataclass
class Step:
    """A run of windows."""

    first: WindowEvent
    peak: WindowEvent
    """The one that came closest to firing, or passed furthest."""
    n_windows: int = 0
    n_cells: int = 0
    cells: dict[str, int] = field(default_factory=dict)
    """By cluster. Cells that fit none are in `n_cells` alone."""

    def take_in(self, peak: WindowEvent, n_windows: int, n_cells: int, cells: Mapping[str, int]) -> Self:
        if peak.ratio > self.peak.ratio:
            self.peak = peak
        self.n_windows += n_windows
        self.n_cells += n_cells
        for cluster, n in cells.items():
            self.cells[cluster] = self.cells.get(cluster, 0) + n
        return self


class Timeline:
    """When it is full, neighbouring steps are joined, and each holds twice as many windows from then on."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.windows_a_step = 1

    @property
    def n_windows(self) -> int:
        return sum(step.n_windows for step in self.steps)

    def add(self, event: WindowEvent, cells: Mapping[str, int]) -> None:
        if not self.steps or self.steps[-1].n_windows == self.windows_a_step:
            if len(self.steps) == MOST_STEPS:
                pairs = zip(self.steps[::2], self.steps[1::2], strict=True)
                self.steps = [a.take_in(b.peak, b.n_windows, b.n_cells, b.cells) for a, b in pairs]
                self.windows_a_step *= 2
            self.steps.append(Step(event, event))
        self.steps[-1].take_in(event, 1, event.n_a, cells)
