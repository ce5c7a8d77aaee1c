"""Reclustering: YACHT redefines the clusters, and a model fitted to them is checked against the one it replaces.

The stream's cells shape YACHT's clusters, but only the reference and confirmed phenotypes count as known cells. So a
class that creeps in, or a shifted plate, cannot become normal without an alert.
"""

import logging

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Floats, Ints, Mask
from monitor.clustering.yacht import fine_clusters
from monitor.detection.clusters import base_clusterings
from monitor.detection.fit import calibrated
from monitor.detection.geometry import WELL_APART, crosstab, renumber, separation
from monitor.detection.model import Cluster, Model
from monitor.detection.reference import NONE, Reference, keep_rare

_MOST_CELLS = 12_000
_CLEAR_MAJORITY = 0.75


class Lesson(Struct, frozen=True):
    """Everything that a reclustering needs."""

    model: Model
    cause: str
    window: str | None
    phenotypes: dict[str, Floats]
    stream: Floats
    merges: tuple[tuple[str, ...], ...]
    merged: dict[str, str]
    last_serial: int
    """Of the ids of reference clusters."""
    rollbacks: int


class Proposal(Struct, frozen=True):
    """A model that passed its check, or None with the reason in `changes`. The other fields echo the lesson."""

    model: Model | None
    changes: list[str]
    merged: dict[str, str]
    cause: str
    window: str | None
    offered: dict[str, int]
    n_merges: int
    rollbacks: int


def learn(lesson: Lesson) -> Proposal:
    """Pure, and takes about as long as a fit. It never raises: a failure is a proposal without a model."""
    try:
        draft = _Draft(lesson)
        model: Model | None = draft.model()
        changes, merged = draft.changes, draft.merged
        if model and (reason := _objection(lesson.model, model)):
            model, changes = None, [reason]
    except Exception as error:
        logging.getLogger(__name__).exception("Reclustering failed")
        model, changes, merged = None, [f"Reclustering failed: {type(error).__name__}: {error}"], {}
    offered = {cluster: len(cells) for cluster, cells in lesson.phenotypes.items()}
    return Proposal(model, changes, merged, lesson.cause, lesson.window, offered, len(lesson.merges), lesson.rollbacks)


class _Draft:
    """The next model's clusters. They keep their places until the end, when those left empty are dropped."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.clusters, self.serial = lesson, list(lesson.model.clusters), lesson.last_serial
        self.changes, self.merged = list[str](), dict(lesson.merged)
        self.cells = self._with_phenotypes(lesson.model.reference.take(np.arange(lesson.model.reference.n_original)))
        for first, *others in lesson.merges:
            for other in others:
                self._merge(self._place_of(other), self._place_of(first))
        self._recluster()

    def model(self) -> Model:
        old, cells, kept = self.lesson.model, self.cells, np.unique(self.cells.clusters)
        places = np.append(np.searchsorted(kept, np.arange(len(self.clusters))), NONE)
        return calibrated(
            version=old.version + 1,
            settings=old.settings,
            features=old.features,
            clusters=tuple(self.clusters[place] for place in kept),
            reference=replace(
                cells, labels=places[cells.labels], founders=places[cells.founders], clusters=places[cells.clusters]
            ),
            scaling=old.scaling,
            quality=old.quality,
            fewest_cells=old.fewest_cells,
        )

    def _place_of(self, cluster: str) -> int:
        while cluster in self.merged:
            cluster = self.merged[cluster]
        ids = [known.id for known in self.clusters]
        if cluster not in ids:
            self.clusters.append(Cluster(cluster, cluster, "discovered"))
            self.changes.append(f"{cluster} was learned as a cluster.")
        return [*ids, cluster].index(cluster)

    def _with_phenotypes(self, old: Reference) -> Reference:
        phenotypes = self.lesson.phenotypes
        places = np.repeat([self._place_of(id_) for id_ in phenotypes], [len(x) for x in phenotypes.values()]).astype(
            int
        )
        labels, plates, wells, frames = (
            np.append(column, np.full(len(places), NONE)) for column in (old.labels, old.plates, old.wells, old.frames)
        )
        x, founders = np.vstack([old.x, *phenotypes.values()]), np.append(old.founders, places)
        return Reference(x, labels, founders, founders.copy(), plates, wells, frames, old.n_original)

    def _merge(self, retired: int, into: int) -> None:
        if retired != into:
            for column in (self.cells.labels, self.cells.founders, self.cells.clusters):
                column[column == retired] = into
            self.merged[self.clusters[retired].id] = self.clusters[into].id
            self.changes.append(f"{self.clusters[retired].id} was merged into {self.clusters[into].id}.")

    def _recluster(self) -> None:
        """A fine cluster takes the id of a clear majority of its cells. Labelled and discovered cells stay put."""
        model, cells, stream = self.lesson.model, self.cells, self.lesson.stream
        rng = np.random.default_rng(model.settings.seed)
        rows = keep_rare(cells.founders, _MOST_CELLS, rng)
        placed = model.gauge.ensemble.place(x := np.vstack([cells.x[rows], stream])).clusters
        guess = renumber(np.append(cells.founders[rows], placed[len(rows) :]))
        points, base = base_clusterings(model.scaling, x, guess, rng)
        all_fine = fine_clusters(base, int(np.clip(4 * len(self.clusters), 24, 80)))
        fine, shape = all_fine[: len(rows)], (all_fine.max() + 1, len(self.clusters))
        votes = crosstab(fine, cells.founders[rows], shape)
        winner, clear = votes.argmax(axis=1), votes.max(axis=1) >= _CLEAR_MAJORITY * votes.sum(axis=1)
        clear &= np.array([cluster.origin == "reference" for cluster in self.clusters])[winner]
        moves = clear[fine] & (cells.labels[rows] == NONE) & (rows < cells.n_original)
        cells.clusters[rows[moves]] = winner[fine[moves]]
        self._merge_absorbed()
        for group in _enriched(all_fine, placed, len(rows)):
            self._split_off(rows, points, fine == group, int(winner[group]))

    def _merge_absorbed(self) -> None:
        """Retires a cluster with no labels whose cells have nearly all gone to another."""
        cells, n = self.cells, len(self.clusters)
        flows = crosstab(cells.founders, cells.clusters, (n, n))
        for place in np.setdiff1d(cells.founders, cells.labels):
            if flows[place, place] < (1 - _CLEAR_MAJORITY) * flows[place].sum():
                self._merge(place, int(np.bincount(cells.clusters[cells.founders == place]).argmax()))

    def _split_off(self, rows: Ints, points: Floats, group: Mask, parent: int) -> None:
        """Gives its own id to a kind that was too rare in the reference to get one, if it lies apart unlabelled."""
        cells, original = self.cells, rows < self.cells.n_original
        own, rest = (
            np.flatnonzero(original & group),
            np.flatnonzero(original & ~group & (cells.clusters[rows] == parent)),
        )
        if min(len(own), len(rest)) < 6 or (cells.labels[rows[own]] != NONE).any():
            return
        if separation(points[own], points[rest]) > WELL_APART:
            self.serial += 1
            self.clusters.append(Cluster(f"c{self.serial}", f"part of {self.clusters[parent].name}", "reference"))
            cells.founders[rows[own]] = cells.clusters[rows[own]] = len(self.clusters) - 1
            self.changes.append(f"c{self.serial} was split from {self.clusters[parent].id}.")


def _enriched(fine: Ints, placed: Ints, n_known: int) -> Ints:
    """The fine clusters that hold far more of the stream, whose cells follow the known ones, than their share.

    The stream is sampled cluster by cluster, so shares are taken within the cluster that each cell is placed in.
    """
    shape = fine.max() + 1, placed.max() + 1
    known, stream = crosstab(fine[:n_known], placed[:n_known], shape), crosstab(fine[n_known:], placed[n_known:], shape)
    expected = known / np.maximum(known.sum(axis=0), 1) @ stream.sum(axis=0)
    return np.flatnonzero(stream.sum(axis=1) >= 4 * expected + 15)


def _objection(old: Model, new: Model) -> str | None:
    """Why the new model must not take over, if it classifies the labelled cells worse than chance can account for."""
    rows = np.flatnonzero(old.reference.labels != NONE)[:5000]
    if not len(rows):
        return None
    before, after = (
        m.gauge.ensemble.place(m.reference.x[rows]).clusters == m.reference.labels[rows] for m in (old, new)
    )
    if before.sum() - after.sum() > 0.01 * len(rows) + 2 * np.sqrt((before != after).sum()):
        return f"It classifies {after.mean():.1%} of the labelled cells rightly, against {before.mean():.1%} before."
    return None
