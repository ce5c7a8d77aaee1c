"""The two charts over time, as numbers from 0 to 1 for the template to draw."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import cycle, groupby
from typing import NamedTuple

import numpy as np

from monitor.outputs.report.timeline import Step

NEW_COLOURS = ("#d55e00", "#e69f00", "#882255", "#cc79a7", "#6b3d00", "#f0e442")
KNOWN_COLOURS = ("#a9c7e0", "#5b8db8", "#bfe0d8", "#5fa89a", "#33557a", "#dde6ef", "#8f96c9", "#2f6f62")
_OTHER_COLOUR = "#b9bec6"
_MOST_MARKS = 16


class Band(NamedTuple):
    name: str
    colour: str
    share: float
    """Of all cells."""
    tops: list[float]
    """At each step: its own share on top of those of the bands before it."""


class Mark(NamedTuple):
    at: float
    width: float
    label: str


def new_colours(clusters: Mapping[str, str]) -> dict[str, str]:
    return dict(zip(clusters, cycle(NEW_COLOURS)))


def bands(steps: list[Step], names: Mapping[str, str], new: Mapping[str, str]) -> list[Band]:
    """From the bottom up: new clusters, where a small share is easiest to read, then known ones, largest first."""
    totals = sum((Counter(step.cells) for step in steps), Counter[str]())
    largest = [cluster for cluster, _ in totals.most_common()]
    colours = {c: new_colours(new)[c] for c in [c for c in largest if c in new][: len(NEW_COLOURS)]}
    colours |= dict(zip((c for c in largest if c not in new), KNOWN_COLOURS, strict=False))
    layers = [(names.get(cluster, cluster), colour, [cluster]) for cluster, colour in colours.items()]
    if others := [cluster for cluster in largest if cluster not in colours]:
        layers.append((f"{len(others)} more", _OTHER_COLOUR, others))
    sizes, top, stacked = np.array([step.n_cells for step in steps]), np.zeros(len(steps)), []
    for name, colour, clusters in layers:
        cells = np.array([sum(step.cells.get(cluster, 0) for cluster in clusters) for step in steps])
        top = np.minimum(top + cells / sizes, 1)
        stacked.append(Band(name, colour, cells.sum() / sizes.sum(), top.tolist()))
    return stacked


def ratio_ticks(steps: list[Step]) -> list[float]:
    """The highest is the top of the chart, whose scale is that of the square root."""
    top = 2 ** math.ceil(math.log2(max(2, *(step.peak.ratio for step in steps))))
    return sorted({0, 1, top, *(tick for tick in (top / 2, top / 4, top / 8) if tick > 1 or top <= 4)})


def plate_marks(steps: list[Step]) -> list[Mark]:
    return _marks([step.first.plate or "" for step in steps])


def model_marks(steps: list[Step]) -> list[Mark]:
    """Where another model took over."""
    return _marks([str(step.first.model) for step in steps])[1:]


def _marks(labels: list[str]) -> list[Mark]:
    """One for each run of equal labels, or none if there would be too many to read."""
    marks, at = [], 0.0
    for label, run in groupby(labels):
        marks.append(Mark(at, len(list(run)) / len(labels), label))
        at += marks[-1].width
    return marks if len(marks) <= _MOST_MARKS else []
