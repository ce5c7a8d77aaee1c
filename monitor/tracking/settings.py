"""The `learning` section of the configuration."""

from typing import Annotated

from msgspec import Meta, Struct


class LearningSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    enabled: bool = True
    """When false, the clusters change only at a person's command."""
    every_windows: Annotated[int, Meta(ge=1)] = 5000
    every_hours: Annotated[float, Meta(gt=0)] = 24
