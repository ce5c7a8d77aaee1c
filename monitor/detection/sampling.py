"""Picks the bounded samples of a window's cells that go into its verdict."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.cells import Role, Window
from monitor.detection.context import Context
from monitor.detection.gauge import Reading
from monitor.detection.geometry import spaced
from monitor.detection.model import Model
from monitor.detection.regions import at_most, pulls_of, surprise
from monitor.detection.screening import Screened
from monitor.detection.verdict import Group, Sighting
from monitor.events import Example

_N_ODD = 12
_MOST_ALLOWANCE = 1.5
_N_EXAMPLES = 4
_LOCATORS: tuple[Role, ...] = ("plate", "well", "image", "object", "x", "y")


@dataclass(frozen=True)
class Sampler:
    """Cells are numbered as in the reading."""

    window: Window
    screened: Screened
    reading: Reading
    model: Model

    def group(self, cells: Ints, most: int = 24) -> Group:
        rows, images = self.screened.rows[cells], self.window.cells.roles.get("image")
        clear = np.sort(rows[np.argsort(self.reading.gamma[cells])[: max(len(cells) // 2, _N_EXAMPLES)]])
        examples = [self._example(row) for row in clear[spaced(len(clear), _N_EXAMPLES)]]
        n_images = 0 if images is None else len(images.take(rows).unique())
        return Group(len(cells), self._features(cells[spaced(len(cells), most)]), examples, n_images)

    def odd(self) -> Floats:
        """Those of lowest level, and those that fit worst: a group of two or three has no low level yet."""
        lowest = np.argpartition(self.reading.gamma, _N_ODD)[:_N_ODD]
        worst = np.argpartition(-self.reading.cloud.misfit, _N_ODD)[:_N_ODD]
        return self._features(np.union1d(lowest, worst))

    def usual(self) -> dict[str, Floats]:
        present, first = np.unique(self.reading.cloud.clusters, return_index=True)
        return {self.model.clusters[k].id: cell[None] for k, cell in zip(present, self._features(first), strict=True)}

    def sightings(self, context: Context, is_new: Mask, allowance: float, leeway: float) -> dict[str, Sighting]:
        """A window that is unusual throughout is expected to put more cells anywhere.

        What a plate's correction leaves behind recurs in all its wells, so there a cell must also lie deeper to count.
        """
        ensemble, cloud = self.model.gauge.ensemble, self.reading.cloud
        sightings = {}
        if context.watches and context.model == self.model.version:
            weights = (
                ensemble.weights(cloud) * math.exp(min(allowance, _MOST_ALLOWANCE)) * self.model.thresholds.unevenness
            )
            pulls = pulls_of([watch.region for watch in context.watches], ensemble, cloud) / (1 + leeway / 2)
            for watch, pull in zip(context.watches, pulls, strict=True):
                inside = pull > watch.region.pulls[:, None]
                sightings[watch.id] = self._sighting(inside, watch.region.expected(weights), watch.ring)
        for k, cluster in enumerate(self.model.clusters):
            if cluster.origin == "discovered":
                # A cell that merely lies nearest to it must not count, or the next phenotype would be learned as this.
                inside = (cloud.clusters == k) & ~is_new & (cloud.misfit < ensemble.reach)
                expected = len(cloud) * at_most(self.model.strays[[k]], 1 / len(ensemble.reference))
                sightings[cluster.id] = self._sighting(inside[None], expected, 0)
        return sightings

    def _sighting(self, inside: Mask, expected: Floats, ring: int) -> Sighting:
        counts = inside.sum(axis=1)
        surprises, enough = surprise(counts, expected), counts > np.maximum(expected, 1)
        ring = ring if enough[ring] else int(surprises.argmax())
        return Sighting(counts, expected, surprises, self.group(np.flatnonzero(inside[ring])) if enough[ring] else None)

    def _features(self, cells: Ints) -> Floats:
        return self.reading.x[cells] - self.reading.offset

    def _example(self, row: int) -> Example:
        roles = self.window.cells.roles
        values: dict[str, Any] = {role: roles[role][row].as_py() for role in _LOCATORS if role in roles}
        values |= {role: round(value, 3) for role, value in values.items() if isinstance(value, float)}
        return Example(self.window.id, **values)
