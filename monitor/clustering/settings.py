"""Which base clusterings make up an ensemble."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MemberKind = Literal["kmeans", "agglomerative", "affinity"]


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`n_members` base clusterings, which take their kinds from `kinds` in turn. Repeat a kind to have more of it."""

    kinds: Annotated[tuple[MemberKind, ...], Meta(min_length=1)] = ("agglomerative",)
    n_members: Annotated[int, Meta(ge=1, le=1000)] = 100
    seed: Annotated[int, Meta(ge=0)] = 0
