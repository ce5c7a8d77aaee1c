"""What the windows of one well say together. Where the feed names no wells, each window stands for one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Self

from monitor.events import Finding, WindowEvent
from monitor.outputs.messages import WORDS
from monitor.outputs.report.significance import simes
from monitor.tracking.tally import well_of

Result = Finding | Literal["quiet", "untested"]
RESULTS = WORDS | {"quiet": "quiet", "untested": "not tested"}
LEAST_TO_HOLD = 5
"""Cells of a new cluster in a window. Any well may have a few ordinary cells that resemble it."""
_OF_THE_INPUT = ("bad_data", "cell_loss")
"""These come from no test, so they have no p-value."""


@dataclass(slots=True)
class Well:
    id: str
    plate: str
    name: str | None
    treatment: str | None
    control: bool
    n_windows: int = 0
    n_cells: int = 0
    effect: float = 0.0
    """The largest of its windows."""
    p_values: list[float] = field(default_factory=list)
    """Of the windows that were tested on sound data."""
    details: dict[Finding, str] = field(default_factory=dict)
    new_cells: dict[str, int] = field(default_factory=dict)
    """By new cluster."""
    holds: tuple[str, ...] = ()
    """The new clusters that the well is marked for."""

    @classmethod
    def of(cls, event: WindowEvent) -> Self:
        plate = "/".join(filter(None, (event.feed, event.plate)))
        return cls(well_of(event), plate, event.well, event.treatment, event.control)

    def add(self, event: WindowEvent, new_cells: Mapping[str, int]) -> None:
        self.n_windows += 1
        self.n_cells += event.n_a
        if event.judged and "bad_data" not in event.findings:
            self.p_values.append(event.p_any)
            self.effect = max(self.effect, event.effect)
        for finding in event.findings:
            self.details.setdefault(finding, event.details.get(finding, ""))
        for cluster, n_cells in new_cells.items():
            self.new_cells[cluster] = self.new_cells.get(cluster, 0) + n_cells

    def sight(self, cluster: str, n_cells: int, n_windows: int = 1) -> None:
        """Notes that the tracker counted so many cells of a new cluster in so many of the well's windows."""
        self.new_cells[cluster] = max(self.new_cells.get(cluster, 0), min(n_cells, self.n_cells))
        if n_cells >= LEAST_TO_HOLD * n_windows and cluster not in self.holds:
            self.holds += (cluster,)

    @property
    def p_value(self) -> float:
        """For a well that has any."""
        return simes(self.p_values)

    def share(self, cluster: str) -> float:
        return self.new_cells.get(cluster, 0) / max(self.n_cells, 1)

    def findings(self, false_alarm_rate: float) -> list[Finding]:
        """In the order of WORDS. Given enough timepoints any well has a finding, so they must stand out together."""
        if not (self.details or self.holds):
            return []
        by_chance = len(self.p_values) > 1 and simes(self.p_values) > 2 * false_alarm_rate  # p_any is of two tests
        found = {finding for finding in self.details if finding in _OF_THE_INPUT or not by_chance}
        if self.holds:
            found.add("new_cluster")
        return sorted(found, key=list(WORDS).index)

    def result(self, false_alarm_rate: float) -> Result:
        """The one word that the well is drawn as."""
        if findings := self.findings(false_alarm_rate):
            return findings[0]
        return "quiet" if self.p_values else "untested"


def by_plate(wells: Iterable[Well]) -> dict[str, list[Well]]:
    plates: dict[str, list[Well]] = {}
    for well in wells:
        plates.setdefault(well.plate, []).append(well)
    return plates
