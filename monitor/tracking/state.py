"""The tracker's state, in immutable parts, so that a store need only write those that were replaced."""

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from monitor.arrays import Floats
from monitor.detection.plates import Correction
from monitor.detection.regions import Region
from monitor.events import Alert, Finding
from monitor.tracking.tally import Tally


class Ledger(Struct, frozen=True, tag=True):
    windows: int = 0
    last_window: str | None = None
    serials: dict[str, int] = {}
    """The last number given to each kind of id."""
    reclustered_at: int = 0
    merges: tuple[tuple[str, ...], ...] = ()
    """Those that a person has asked for, and no model has yet."""
    merged: dict[str, str] = {}
    """The cluster that each retired one went into."""
    rollbacks: int = 0
    controls_seen: bool = False


class Trail(Struct, frozen=True, tag=True):
    """A group of cells followed across windows: a candidate or, once it has an alert, a phenotype."""

    id: str
    born: int
    last_seen: int
    """Both count windows."""
    region: Region
    region_cells: int
    """How many cells the region was drawn around."""
    head_start: float
    """The evidence of the window that showed it. Wells without it take this away only slowly."""
    evidence: Floats
    found: Floats
    expected: Floats
    """These three have an entry for each ring of the region."""
    credited: dict[str, float] = {}
    """The evidence that each well has given, so that later timepoints do not give it again."""
    fired: dict[str, int] = {}
    """The wells that have lately fired on it, and when."""
    confirmed: int = 0
    """When it alerted."""
    tally: Tally = Tally()
    sound_windows: int = 0
    """Of those in the tally, the ones with no shift and no bad data."""
    alert: Alert | None = None
    name: str | None = None
    dismissed: bool = False
    learnable: bool | None = None
    """A person's word on whether it may become a cluster."""
    offered: int = 0
    """How many cells it had at the last reclustering."""


class Sample(Struct, frozen=True, tag=True):
    """The features of some cells, and the wells they came from where that matters."""

    x: Floats
    well: str = ""
    out_of: int = 0


class Wells(Struct, frozen=True, tag=True):
    """A plate's controls, or one shifted well."""

    correction: Correction
    updated: int


class Streak(Struct, frozen=True, tag=True):
    """One finding in one feed: whether its latest windows had it, newest last."""

    kind: Finding
    recent: tuple[bool, ...] = ()
    controls: tuple[bool, ...] = ()
    tally: Tally = Tally()
    alert: Alert | None = None


class Fit(Struct, frozen=True, tag=True):
    """Whether the latest windows fired or had shifted, and whether that has been said."""

    recent: tuple[bool, ...] = ()
    noticed: bool = False


Part = Ledger | Trail | Sample | Wells | Streak | Fit
P = TypeVar("P", bound=Part)


class Shelf(Generic[P], dict[str, P]):
    """The parts whose keys begin with one word."""

    def __init__(self, word: str, kind: type[P], parts: Mapping[str, Part]) -> None:
        self._prefix = f"{word}/"
        mine = (key for key in sorted(parts) if key.startswith(self._prefix))
        super().__init__((key.removeprefix(self._prefix), p) for key in mine if isinstance(p := parts[key], kind))

    def parts(self) -> Iterator[tuple[str, Part]]:
        return ((self._prefix + key, part) for key, part in self.items())


class State:
    """All the parts. Nothing may depend on the order of a shelf, which a restart changes."""

    def __init__(self, parts: Mapping[str, Part]) -> None:
        self.ledger = ledger if isinstance(ledger := parts.get("ledger"), Ledger) else Ledger()
        self.fit = fit if isinstance(fit := parts.get("fit"), Fit) else Fit()
        self.trails = Shelf("trail", Trail, parts)
        self.cells = Shelf("cells", Sample, parts)
        """Of each trail."""
        self.pool = Shelf("pool", Sample, parts)
        """The odd cells of the latest windows."""
        self.stream = Shelf("stream", Sample, parts)
        """Usual cells of each cluster, for reclustering."""
        self.controls = Shelf("controls", Wells, parts)
        self.shifted = Shelf("shifted", Wells, parts)
        self.streaks = Shelf("streak", Streak, parts)

    def parts(self) -> dict[str, Part]:
        shelves = (self.trails, self.cells, self.pool, self.stream, self.controls, self.shifted, self.streaks)
        return {"ledger": self.ledger, "fit": self.fit, **{k: part for shelf in shelves for k, part in shelf.parts()}}

    def next_id(self, kind: str) -> str:
        serial = self.ledger.serials.get(kind, 0) + 1
        self.ledger = replace(self.ledger, serials=self.ledger.serials | {kind: serial})
        return f"{kind}-{serial}"

    def followed(self) -> list[Trail]:
        """Oldest first."""
        return sorted(self.trails.values(), key=lambda trail: (trail.born, trail.id))

    def phenotypes(self) -> list[Trail]:
        return [trail for trail in self.followed() if trail.alert]

    def candidates(self) -> list[Trail]:
        return [trail for trail in self.followed() if not trail.alert]

    def forget(self, trail: Trail) -> None:
        del self.trails[trail.id], self.cells[trail.id]
