"""What the top of the page says of the screen as a whole, and the part of the hit list that the page shows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from monitor.outputs.report.baselines import baselines
from monitor.outputs.report.hits import LEADS, Hit
from monitor.outputs.report.wells import Well

MOST_ROWS, MOST_CONTROL_ROWS = 300, 10
_LEAST_OPEN, _MOST_OPEN = 6, 30


@dataclass(frozen=True)
class Overview:
    unit: str
    """What a spot on a plate map is: a well, or a window where the feed names none."""
    n_wells: int
    n_cells: int
    n_flagged: int
    n_untested: int
    unsteady_plates: list[str]
    """Those that differ from the reference as a whole."""
    controlled: bool
    """Whether any well is named as a control."""

    @classmethod
    def of(cls, wells: Sequence[Well], false_alarm_rate: float) -> Self:
        return cls(
            unit="well" if any(well.name for well in wells) else "window",
            n_wells=len(wells),
            n_cells=sum(well.n_cells for well in wells),
            n_flagged=sum(bool(well.findings(false_alarm_rate)) for well in wells),
            n_untested=sum(not well.p_values for well in wells),
            unsteady_plates=list(baselines(wells)),
            controlled=any(well.control for well in wells),
        )


@dataclass(frozen=True)
class Shortlist:
    n_rows: int
    by_treatment: bool
    leads: list[Hit]
    open: list[Hit]
    """The rows that stand out, and a few that do not, for comparison."""
    folded: list[Hit]
    controls: list[Hit]

    @classmethod
    def of(cls, hits: Sequence[Hit]) -> Self:
        calls = Counter(hit.call for hit in hits)
        n_leads = sum(calls[call] for call in LEADS)
        n_open = min(max(n_leads + calls["not replicated"] + 3, _LEAST_OPEN), _MOST_OPEN)
        treated = [hit for hit in hits if not hit.control]
        if len(treated) <= 2 * _LEAST_OPEN:
            n_open = len(treated)
        return cls(
            n_rows=len(hits),
            by_treatment=any(hit.treatment for hit in hits),
            leads=treated[:n_leads],
            open=treated[:n_open],
            folded=treated[n_open:MOST_ROWS],
            controls=[hit for hit in hits if hit.control][:MOST_CONTROL_ROWS],
        )
