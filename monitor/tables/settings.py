"""The `columns` section of the configuration, and the limits on what is read."""

from typing import Annotated

import msgspec

from monitor.errors import MonitorError

MAX_FEATURES = 5_000
MAX_COLUMNS = 20_000
MAX_NAME_LENGTH = 200
"""Characters in the name of a feed, plate, well or timepoint."""
MAX_MESSAGE_BYTES = 32 * 2**20
MAX_MESSAGE_CELLS = 100_000
PUBLISHED_BYTES = 950_000
"""Leaves room for Kafka's own framing under a broker's default limit of 1 MB."""

Name = Annotated[str, msgspec.Meta(min_length=1)]


class BadTable(MonitorError):
    """A table or a message cannot be read as cells."""


class Controls(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The negative controls: these wells on every plate, and every well that has one of these treatments."""

    wells: tuple[Name, ...] = ()
    treatments: tuple[Name, ...] = ()


class ColumnSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Overrules for how columns are read. The lists hold names, in which `*` stands for any text."""

    features: tuple[Name, ...] = ()
    """If given, these columns are the features, whatever their names suggest, and no others are."""
    extra_features: tuple[Name, ...] = ()
    """Features besides those that are found by default."""
    metadata: tuple[Name, ...] = ()
    drop: tuple[Name, ...] = ()

    # The column that plays each role. An empty name says that none does.
    feed: str | None = None
    plate: str | None = None
    well: str | None = None
    timepoint: str | None = None
    image: str | None = None
    object: str | None = None
    x: str | None = None
    y: str | None = None
    treatment: str | None = None
    label: str | None = None

    label_file: Name | None = None
    plate_map: Name | None = None
    controls: Controls = Controls()
    encoding: Name = "utf-8-sig"
    """Of text files. The default is UTF-8, with or without a byte-order mark."""

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f"{self.encoding!r} is not a text encoding; try cp1252 or utf-16") from None
