"""How much a count of fresh cells in a watched region says, and how that adds up over wells."""

import math

import numpy as np
from msgspec.structs import replace

from monitor.detection.verdict import Group, Sighting, Verdict
from monitor.events import WindowEvent
from monitor.tracking.state import Trail
from monitor.tracking.tally import well_of

ENOUGH = 14.0
"""The log likelihood ratio at which a candidate is confirmed."""
MOST_FROM_A_WELL = 12.0
MOST_HEAD_START = 7.0
HOPELESS = -4.0
"""Where a candidate that no window fired on is dropped."""
_MOST_CREDITED = 400
_FIRING_WELLS, _FIRING_WINDOWS = 5, 10


def weighed(trail: Trail, sighting: Sighting, well: str, now: int) -> Trail:
    """The trail with one more window's evidence. A well gives only as much as its best timepoint."""
    gains, credited = np.minimum(sighting.surprises, MOST_FROM_A_WELL), trail.credited
    if gains.max() > 0:
        given = credited.get(well, 0.0)
        credited = dict([*credited.items()][-_MOST_CREDITED:]) | {well: max(given, float(gains.max()))}
        gains = np.minimum(gains, (gains - given).clip(0))
    # The longer a candidate waits, the more chances it has had, so the less of its head start it keeps.
    floor = max(trail.head_start - math.log1p(now - trail.born), 0) if trail.head_start else HOPELESS
    evidence = np.maximum(trail.evidence + gains, floor)
    return replace(trail, evidence=evidence, credited=credited)


def counted(trail: Trail, sighting: Sighting) -> Trail:
    """The trail with the counts of a window that held it, from which its best ring follows."""
    return replace(trail, found=trail.found + sighting.counts, expected=trail.expected + sighting.expected)


def best_ring(trail: Trail) -> int:
    """The ring with the best F1 that the counts so far lead one to expect."""
    excess = trail.found - trail.expected / 1.5
    return int((excess / (trail.found + excess.max(initial=1))).argmax()) if trail.found.any() else 1


def seen(trail: Trail, group: Group, event: WindowEvent, now: int) -> Trail:
    sound = not {"shift", "bad_data"} & {*event.findings}
    tally = trail.tally.add(event, group.count, group.n_images, group.examples)
    return replace(trail, tally=tally, last_seen=now, sound_windows=trail.sound_windows + sound)


def fired_on(trail: Trail, group: Group, event: WindowEvent, now: int) -> Trail:
    """The trail after a window fired on it. The first such well gives a head start, and can then confirm nothing."""
    recent = {well: then for well, then in trail.fired.items() if now - then < _FIRING_WINDOWS}
    trail = replace(trail, fired=recent | {well_of(event): now})
    if trail.head_start:
        return trail
    start = min(-math.log(group.p_value / 2), MOST_HEAD_START)
    credited = trail.credited | {well_of(event): MOST_FROM_A_WELL}
    return replace(trail, head_start=start, evidence=np.maximum(trail.evidence, start), credited=credited)


def leaves_no_doubt(group: Group, verdict: Verdict) -> bool:
    """Not where the other cells have shifted too, since a shift can be uneven, unless they may be more of it."""
    event = verdict.event
    all_new = verdict.foreign and group.count > event.n_a / 4
    suspect = "bad_data" in event.findings or ("shift" in event.findings and not all_new)
    return group.p_value < 1e-8 and group.count >= 20 and not suspect


def is_confirmed(trail: Trail) -> bool:
    """By evidence from several wells, in a ring whose cells are mostly not known ones; or by many wells firing."""
    rings = (trail.evidence >= ENOUGH) & (trail.found >= 3 * trail.expected)
    return (bool(rings.any()) and len(trail.tally.wells) > 1) or len(trail.fired) >= _FIRING_WELLS
