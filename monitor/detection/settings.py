"""The `detection` section of the configuration."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from monitor.clustering.settings import Recipe


class DetectionSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Read by `fit`, and kept in the model for every later reclustering."""

    false_alarm_rate: Annotated[float, Meta(ge=1e-4, le=0.1)] = 0.01
    """The share of quiet windows in which `new_cluster` may fire. The other findings together get as much again."""
    seed: Annotated[int, Meta(ge=0)] = 0
    method: Literal["calibrated", "paper"] = "calibrated"
    """`paper` is the published test with a full rerun: slow, and it fires on most quiet windows."""
    eta: Annotated[float, Meta(gt=0, le=1)] = 0.2
    """For `paper`: gamma_th as a share of the reference's highest level."""
    members: Recipe = field(default_factory=Recipe)
    """For `paper`: the base clusterings."""
