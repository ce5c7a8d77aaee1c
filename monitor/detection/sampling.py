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
from monitor.detection.regions import surprise
from monitor.detection.screening import Screened
from monitor.detection.verdict import Group, Sighting
from monitor.events import Example

_N_ODD = 12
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
        clearest = rows[np.argsort(self.reading.gamma[cells], kind="stable")[:_N_EXAMPLES]]
        n_images = 0 if images is None else len(images.take(rows).unique())
        features = self._features(cells[spaced(len(cells), most)])
        return Group(len(cells), features, [self._example(row) for row in clearest], n_images)

    def odd(self) -> Floats:
        """Those of lowest level, and those that fit worst: a group of two or three has no low level yet."""
        lowest = np.argpartition(self.reading.gamma, _N_ODD)[:_N_ODD]
        worst = np.argpartition(-self.reading.cloud.misfit, _N_ODD)[:_N_ODD]
        return self._features(np.union1d(lowest, worst))

    def usual(self) -> dict[str, Floats]:
        present, first = np.unique(self.reading.cloud.clusters, return_index=True)
        return {self.model.clusters[k].id: cell[None] for k, cell in zip(present, self._features(first), strict=True)}

    def sightings(self, context: Context, is_new: Mask, allowance: float) -> dict[str, Sighting]:
        """A window that is unusual throughout is expected to put more cells anywhere."""
        ensemble, cloud = self.model.gauge.ensemble, self.reading.cloud
        sightings = {}
        if context.watches and context.model == self.model.version:
            weights = ensemble.weights(cloud) * math.exp(allowance)
            pulls = ensemble.pull(np.array([watch.region.centre for watch in context.watches]), cloud)
            for watch, pull in zip(context.watches, pulls, strict=True):
                inside = pull > watch.region.pulls[:, None]
                sightings[watch.id] = self._sighting(inside, watch.region.expected(weights), watch.ring)
        for k, cluster in enumerate(self.model.clusters):
            if cluster.origin == "discovered":
                # A cell that merely lies nearest to it must not count, or the next phenotype would be learned as this.
                inside = (cloud.clusters == k) & ~is_new & (cloud.misfit < ensemble.reach)
                expected = len(cloud) * (1.5 * self.model.strays[k] + 5 / len(ensemble.reference))
                sightings[cluster.id] = self._sighting(inside[None], np.array([expected]), 0)
        return sightings

    def _sighting(self, inside: Mask, expected: Floats, ring: int) -> Sighting:
        counts = inside.sum(axis=1)
        group = self.group(np.flatnonzero(inside[ring])) if counts[ring] > max(expected[ring], 1) else None
        return Sighting(counts, expected, surprise(counts, expected), group)

    def _features(self, cells: Ints) -> Floats:
        return np.ascontiguousarray(self.reading.x[cells] - self.reading.offset)

    def _example(self, row: int) -> Example:
        roles = self.window.cells.roles
        values: dict[str, Any] = {role: roles[role][row].as_py() for role in _LOCATORS if role in roles}
        values |= {role: round(value, 3) for role, value in values.items() if isinstance(value, float)}
        return Example(self.window.id, **values)
