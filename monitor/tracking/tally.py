"""Where and how often something has been seen, summed over windows in bounded space."""

from collections import Counter
from typing import Self

from msgspec import Struct

from monitor.events import Evidence, Example, WindowEvent

_MOST_KEPT = 400
_MOST_SHOWN = 24
_N_EXAMPLES = 12


class Tally(Struct, frozen=True):
    cells: int = 0
    out_of: int = 0
    windows: int = 0
    first_seen: str = ""
    wells: dict[str, int] = {}
    plates: dict[str, int] = {}
    treatments: dict[str, int] = {}
    images: int = 0
    in_controls: bool = False
    examples: list[Example] = []

    def add(self, event: WindowEvent, cells: int, images: int = 0, examples: list[Example] | None = None) -> Self:
        return type(self)(
            cells=self.cells + cells,
            out_of=self.out_of + event.n_a,
            windows=self.windows + 1,
            first_seen=self.first_seen or event.window,
            wells=_counted(self.wells, well_of(event), cells),
            plates=_counted(self.plates, event.plate, cells),
            treatments=_counted(self.treatments, event.treatment, cells),
            images=self.images + images,
            in_controls=self.in_controls or event.control,
            examples=(self.examples + (examples or []))[:_N_EXAMPLES],
        )

    def evidence(self, controls_seen: bool) -> Evidence:
        return Evidence(
            cells=self.cells,
            share=round(self.cells / max(self.out_of, 1), 4),
            windows=self.windows,
            first_seen=self.first_seen,
            wells=_largest(self.wells, _MOST_SHOWN),
            plates=_largest(self.plates, _MOST_SHOWN),
            treatments=_largest(self.treatments, _MOST_SHOWN),
            images=self.images,
            replicated=len(self.wells) > 1,
            in_controls=self.in_controls if controls_seen else None,
            examples=self.examples,
        )


def well_of(event: WindowEvent) -> str:
    """One name for a well at all its timepoints. Where the feed names no wells, each window stands for one."""
    return event.window if event.well is None else "/".join(filter(None, (event.feed, event.plate, event.well)))


def _counted(counts: dict[str, int], key: str | None, n: int) -> dict[str, int]:
    if key is None:
        return counts
    counts = counts | {key: counts.get(key, 0) + n}
    return counts if len(counts) <= _MOST_KEPT else _largest(counts, _MOST_KEPT // 2)


def _largest(counts: dict[str, int], n: int) -> dict[str, int]:
    return dict(Counter(counts).most_common(n))
