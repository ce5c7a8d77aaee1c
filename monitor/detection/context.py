"""What tracking tells the judge: the regions to count cells in, and what each plate's controls look like."""

from msgspec import Struct

from monitor.cells import Window
from monitor.detection.plates import LEAST_CONTROLS, Correction
from monitor.detection.regions import Region


class Watch(Struct, frozen=True):
    id: str
    region: Region
    ring: int
    """The ring that best outlines the cells being followed."""


class Context(Struct, frozen=True):
    version: int = 0
    model: int = 0
    """The version of the model in whose space the regions lie."""
    watches: tuple[Watch, ...] = ()
    controls: dict[str, Correction] = {}
    """By `plate_of`."""

    def awaits_controls(self, window: Window) -> bool:
        """Whether the window would be judged better once more of its plate's control wells have been seen."""
        if "control" not in window.cells.roles or is_control(window):
            return False
        controls = self.controls.get(plate_of(window.key.feed, window.key.plate))
        return controls is None or controls.n_wells < LEAST_CONTROLS


def plate_of(feed: str | None, plate: str | None) -> str:
    return repr((feed, plate))


def is_control(window: Window) -> bool:
    control = window.cells.roles.get("control")
    return control is not None and control.true_count == len(control)
