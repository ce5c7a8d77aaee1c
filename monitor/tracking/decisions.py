"""What a scientist can decide. A cluster is given by its id or its name."""

from msgspec import Struct


class Name(Struct, frozen=True, tag=True):
    """Also vouches for a phenotype that the monitor would not learn by itself."""

    cluster: str
    name: str


class Merge(Struct, frozen=True, tag=True):
    """The first keeps its id and name."""

    clusters: tuple[str, ...]


class Dismiss(Struct, frozen=True, tag=True):
    """A phenotype is an artefact: its alert resolves, and it is no longer reported as a hit."""

    cluster: str


class AcceptShift(Struct, frozen=True, tag=True):
    """The latest shifted wells are the new normal."""


class Rollback(Struct, frozen=True, tag=True):
    version: int


Decision = Name | Merge | Dismiss | AcceptShift | Rollback
