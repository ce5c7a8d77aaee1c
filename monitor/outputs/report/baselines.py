"""Plates that differ from the reference as a whole. There, a hit must stand out from the plate's own wells too."""

from collections.abc import Iterable, Sequence

import numpy as np

from monitor.arrays import Floats
from monitor.outputs.report.significance import LOW, Baseline, beyond_chance, surprise
from monitor.outputs.report.wells import Well, by_plate

LEAST_CONTROLS = 3
LEAST_WELLS, LEAST_TREATMENTS = 12, 4
"""A plate with fewer may well hold nothing but hits."""


def baselines(wells: Iterable[Well]) -> dict[str, Baseline]:
    """By plate: of its controls if those differ from the reference, or, lacking any, of all its wells if most do."""
    found = {}
    for plate, tested in by_plate(well for well in wells if well.p_values).items():
        if len(controls := [well for well in tested if well.control]) >= LEAST_CONTROLS:
            if beyond_chance([well.p_value for well in controls]):
                found[plate] = Baseline.of_controls(scores(controls))
        elif _mostly_differ(tested):
            found[plate] = Baseline.of_majority(scores(tested))
    return found


def scores(wells: Sequence[Well]) -> Floats:
    """The effect shows a change in most cells, and the p-value one in a few. Logarithms make both roughly normal."""
    return np.log([(max(well.effect, 0.01), 1 + surprise(well.p_value)) for well in wells])


def _mostly_differ(wells: Sequence[Well]) -> bool:
    low = [well for well in wells if well.p_value < LOW]
    varied = len({well.treatment or well.id for well in low}) >= LEAST_TREATMENTS
    return len(wells) >= LEAST_WELLS and len(low) > len(wells) / 2 and varied
