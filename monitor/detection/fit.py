"""Builds a calibrated model from a reference."""

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from monitor.arrays import Ints
from monitor.cells import Cells
from monitor.clustering.paper import fit_baseline
from monitor.detection import intake
from monitor.detection.calibration import LEAST_PLATES, Progress, run_trials
from monitor.detection.clusters import first_clusters
from monitor.detection.gauge import Gauge
from monitor.detection.geometry import spaced
from monitor.detection.model import Cluster, Model, Quality
from monitor.detection.plates import quantiles
from monitor.detection.reference import NONE, Reference
from monitor.detection.scaling import Scaling
from monitor.detection.screening import screen
from monitor.detection.settings import DetectionSettings
from monitor.detection.thresholds import Thresholds, Trial
from monitor.errors import MonitorError

LEAST_REFERENCE = 200
MOST_CLASSES = 200


class UnfitReference(MonitorError):
    """No model can be built from these cells."""


def fit(reference: Cells, settings: DetectionSettings, progress: Progress | None = None) -> Model:
    """The same cells and settings give the same model. Raises UnfitReference."""
    rng = np.random.default_rng(settings.seed)
    _check_size(len(reference), "cells")
    plates, wells = intake.encode(reference, "feed", "plate"), intake.encode(reference, "feed", "plate", "well")
    frames = intake.usable_frames(intake.encode(reference, "feed", "plate", "timepoint", "well"), wells)
    rows, whole = intake.sample(frames, intake.encode(reference, "label"), len(reference.features), rng)
    x = reference.x[rows]
    scaling = Scaling.fit(x, rng)
    if not scaling.sd.any():
        raise UnfitReference("No feature varies between the reference's cells. Give a table of measurements.")
    screened = screen(x, scaling)
    _check_size(len(screened.x), "distinct cells with their measurements")
    rows = rows[screened.rows]
    classes, labels = intake.encode_labels(reference.take(rows))
    if len(classes) > MOST_CLASSES:
        raise UnfitReference(
            f"The reference has {len(classes):,} different labels, and the limit is {MOST_CLASSES}. "
            "Check that its label column holds classes."
        )
    x = np.ascontiguousarray(screened.x)
    clusters = first_clusters(scaling, x, labels, rng)
    in_frame = np.isin(rows, whole) & (frames[rows] != NONE)
    kept_wells, kept_frames = (np.where(in_frame, codes[rows], NONE) for codes in (wells, frames))
    kept = Reference(x, labels, clusters, clusters, plates[rows], kept_wells, kept_frames, len(rows))
    names = classes + [f"unlabelled {i + 1}" for i in range(clusters.max() + 1 - len(classes))]
    quality = Quality(len(reference), len(np.setdiff1d(wells, NONE)), len(np.setdiff1d(plates, NONE)))
    return calibrated(
        version=1,
        settings=settings,
        features=reference.features,
        clusters=tuple(Cluster(f"c{i + 1}", name, "reference") for i, name in enumerate(names)),
        reference=kept,
        scaling=scaling,
        quality=replace(quality, warnings=_warnings(quality, kept)),
        fewest_cells=_fewest_cells(frames),
        progress=progress,
    )


def calibrated(
    *,
    version: int,
    settings: DetectionSettings,
    features: tuple[str, ...],
    clusters: tuple[Cluster, ...],
    reference: Reference,
    scaling: Scaling,
    quality: Quality,
    fewest_cells: int,
    progress: Progress | None = None,
) -> Model:
    """A model of a reference whose clusters are settled."""
    rng = np.random.default_rng(settings.seed)
    trials = run_trials(scaling, reference, rng, progress or (lambda done, total: None))
    thresholds = Thresholds.fit(trials, settings.false_alarm_rate)
    gauge = Gauge.fit(scaling, reference, np.arange(len(reference.x)), rng)
    placed = gauge.ensemble.place(reference.x[: reference.n_original][spaced(reference.n_original, 10_000)]).clusters
    stretches, sizes = reference.stretches(), np.bincount(reference.clusters)
    paper = None
    if settings.method == "paper":
        paper = fit_baseline(scaling.in_sds(reference.x), reference.labels, settings.eta, settings.members)
    return Model(
        version=version,
        settings=settings,
        features=features,
        clusters=tuple(replace(cluster, cells=int(size)) for cluster, size in zip(clusters, sizes, strict=True)),
        reference=reference,
        gauge=gauge,
        thresholds=thresholds,
        quality=replace(
            quality,
            false_alarm_rate=_false_alarm_rate(trials, settings.false_alarm_rate, rng),
            n_trials=len(trials),
            smallest_group=thresholds.smallest_group(),
        ),
        strays=np.bincount(placed, minlength=len(clusters)) / len(placed),
        quantiles=np.mean([quantiles(reference.x[stretches == s]) for s in np.setdiff1d(stretches, NONE)], axis=0),
        fewest_cells=fewest_cells,
        paper=paper,
    )


def _check_size(n: int, what: str) -> None:
    if n < LEAST_REFERENCE:
        raise UnfitReference(
            f"The reference has {n} {what} and needs at least {LEAST_REFERENCE}. Add more wells of normal cells."
        )


def _false_alarm_rate(trials: list[Trial], rate: float, rng: Generator) -> float:
    """Cross-validated by source, so that no window is tested on thresholds that it helped to set."""
    sources = rng.permutation(np.unique([trial.source for trial in trials]))
    fired = 0
    for tested in np.array_split(sources, min(8, len(sources))):
        thresholds = Thresholds.fit([trial for trial in trials if trial.source not in tested], rate)
        fired += sum(
            thresholds.test(trial.gamma, trial.unrest, trial.profile).fired
            for trial in trials
            if trial.source in tested
        )
    return fired / len(trials)


def _fewest_cells(frames: Ints) -> int:
    """Under half of the usual well, and three standard deviations below it on a log scale."""
    sizes = np.log(np.unique(frames[frames != NONE], return_counts=True)[1])
    return int(np.exp(min(np.median(sizes) - np.log(2), sizes.mean() - 3 * sizes.std()))) if len(sizes) else 0


def _warnings(quality: Quality, reference: Reference) -> list[str]:
    warnings = []
    if not reference.names_wells:
        warnings.append(
            f"The reference names fewer than {intake.LEAST_WELLS} wells of 30 cells or more, so runs of rows stood in "
            "for wells. If wells differ, there will be more false alarms than measured."
        )
    elif quality.n_wells < 20:
        warnings.append(
            f"With only {quality.n_wells} wells, the false-alarm rate is a rough figure. "
            "Use 20 or more, from all over the plate."
        )
    if reference.names_wells and quality.n_plates < LEAST_PLATES:
        warnings.append(
            f"The reference names fewer than {LEAST_PLATES} plates, so differences between plates were not measured. "
            "Add plates, or name each plate's control wells in the configuration."
        )
    return warnings
