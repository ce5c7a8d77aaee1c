"""Lays wells out as they lie on their plates."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from string import ascii_uppercase
from typing import NamedTuple

from monitor.outputs.report.wells import Result, Well, by_plate

FORMATS = ((8, 12), (16, 24), (32, 48))
ROWS = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")]
MOST_PLATES, MOST_WELLS = 48, 16_000
MOST_ON_A_PLATE = 1536
_PLACE = re.compile(r"([A-Z]|A[A-F])(0[1-9]|[1-3][0-9]|4[0-8])")


class Spot(NamedTuple):
    row: int
    column: int
    well: Well
    result: Result


@dataclass(frozen=True)
class Plate:
    name: str
    n_rows: int
    n_columns: int
    spots: list[Spot]
    in_place: bool
    """False where the names are no places on a plate, so that wells are drawn in the order of their names."""
    n_left_out: int

    @property
    def n_flagged(self) -> int:
        return sum(spot.result not in ("quiet", "untested") for spot in self.spots)


def lay_out(wells: Iterable[Well], false_alarm_rate: float) -> tuple[list[Plate], int]:
    """The plates to draw, in the order they came, and how many others there are.

    If there are too many, the latest is drawn, and then those with the most findings.
    """
    groups = by_plate(wells)
    flagged = {name: sum(bool(well.findings(false_alarm_rate)) for well in group) for name, group in groups.items()}
    latest_first = list(reversed(groups))
    chosen, room = set(), MOST_WELLS
    for name in [*latest_first[:1], *sorted(latest_first[1:], key=lambda name: -flagged[name])][:MOST_PLATES]:
        if (room := room - min(len(groups[name]), MOST_ON_A_PLATE)) >= 0:
            chosen.add(name)
    plates = [_plate(name, group, false_alarm_rate) for name, group in groups.items() if name in chosen]
    return plates, len(groups) - len(plates)


def natural(name: str) -> str:
    """A key that sorts the numbers in names by their value.

    >>> sorted(["s10", "s2"], key=natural)
    ['s2', 's10']
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _plate(name: str, wells: list[Well], false_alarm_rate: float) -> Plate:
    shown = sorted(wells[-MOST_ON_A_PLATE:], key=lambda well: natural(well.name or ""))
    matches = [match for well in shown if (match := _PLACE.fullmatch(well.name or ""))]
    if in_place := len(matches) == len(shown):
        places = [(ROWS.index(match[1]), int(match[2]) - 1) for match in matches]
        n_rows, n_columns = next(f for f in FORMATS if all(row < f[0] and column < f[1] for row, column in places))
    else:
        n_columns = next(columns for rows, columns in FORMATS if len(shown) <= rows * columns)
        n_rows, places = math.ceil(len(shown) / n_columns), [divmod(i, n_columns) for i in range(len(shown))]
    spots = [Spot(*place, well, well.result(false_alarm_rate)) for place, well in zip(places, shown, strict=True)]
    return Plate(name, n_rows, n_columns, spots, in_place, len(wells) - len(shown))
