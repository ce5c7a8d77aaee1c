"""What the judge hands on. Tracking sees this, never a whole window."""

from dataclasses import dataclass

from msgspec import Struct

from monitor.arrays import Floats, Ints, Mask
from monitor.detection.plates import Correction
from monitor.events import Example, WindowEvent


class Group(Struct, frozen=True):
    """Alike cells of one window."""

    count: int
    cells: Floats
    """The features of a few of them, corrected and aligned."""
    examples: list[Example]
    n_images: int
    p_value: float = 1.0
    """Of the window's test on these cells alone."""


class Sighting(Struct, frozen=True):
    """A window's cells in a watched region, or in a discovered cluster, which counts as one with a single ring."""

    counts: Ints
    expected: Floats
    """For each ring, the most that known cells would put there."""
    surprises: Floats
    group: Group | None
    """Those in the watch's ring, or else in the most surprising one, if they are more than expected."""


class Verdict(Struct, frozen=True):
    event: WindowEvent
    groups: list[Group] = []
    """The new clusters of a window that fired."""
    sightings: dict[str, Sighting] = {}
    odd: Floats | None = None
    """The worst explained cells, in which a rare phenotype is sought over several windows."""
    usual: dict[str, Floats] = {}
    """A cell or two of each cluster, if nothing but the mix is unusual."""
    correction: Correction | None = None
    """What a control well, or a shifted one, would add to a correction."""
    foreign: bool = False
    """Most cells fit no known cluster, even aligned. Nothing is learned from them unless a person says so."""


@dataclass(frozen=True)
class Judgement:
    """A verdict, and what is said of each of the window's cells."""

    verdict: Verdict
    gamma: Floats
    """1 for a cell that is a copy of another or could not be judged, so that it never counts in `n_new`."""
    cluster: Ints
    """A place in the model's clusters, or -1 for a cell that is new or could not be judged."""
    is_new: Mask
