"""Says what a new phenotype is like, for its alert."""

import numpy as np
from msgspec.structs import replace

from monitor.arrays import Floats
from monitor.detection.ensemble import Cloud
from monitor.detection.geometry import spaced
from monitor.detection.model import Model
from monitor.events import Alert, Trait
from monitor.tracking.state import Trail

_N_TRAITS = 8


def describe(trail: Trail, cells: Floats, cloud: Cloud, model: Model, window: str, controls_seen: bool) -> Alert:
    nearest = int(np.bincount(cloud.clusters).argmax())
    kin = np.flatnonzero(model.reference.clusters == nearest)
    values, usual = np.median(cells, axis=0), np.median(model.reference.x[kin[spaced(len(kin), 1000)]], axis=0)
    effects = model.scaling.in_sds(values - usual)
    traits = [
        Trait(model.features[i], round(float(effects[i]), 2), float(f"{values[i]:.4g}"), float(f"{usual[i]:.4g}"))
        for i in np.argsort(-np.abs(effects), kind="stable")[:_N_TRAITS]
    ]
    name, counts = model.clusters[nearest].name, trail.tally.evidence(controls_seen)
    where = f"{len(trail.tally.wells)} wells" if counts.replicated else "one well only, so not replicated"
    apart = " and ".join(f"{'higher' if t.effect > 0 else 'lower'} {t.feature}" for t in traits[:2])
    return Alert(
        id=trail.id,
        kind="new_cluster",
        status="firing",
        window=window,
        summary=f"A new kind of cell: {counts.cells} cells ({counts.share:.1%}) in {where}. "
        f"They are nearest to {name}, with {apart}.",
        evidence=replace(counts, nearest_cluster=name, features=traits),
    )
