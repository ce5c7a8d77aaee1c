"""What the monitor says: the same JSON objects on standard output, in the history and in webhooks."""

from typing import Literal

from msgspec import Struct

Finding = Literal["new_cluster", "mix", "shift", "outliers", "cell_loss", "bad_data"]


class BaseEvent(Struct, frozen=True, kw_only=True, tag_field="event"):
    time: str | None = None
    """When the service stored the event, in ISO 8601. `scan` stores nothing and leaves it empty."""


class WindowEvent(BaseEvent, frozen=True, kw_only=True, tag="window"):
    """The verdict on one window. The symbols are those of Li and Jeremic (2018)."""

    window: str
    model: int
    n_a: int
    """The cells in the window."""
    n_new: int
    """Those whose level gamma, the share of their cluster that known cells explain, is below `gamma_th`."""
    n_th: int
    """`new_cluster` is exactly `n_new >= n_th`."""
    n_expected: float
    """The mean of `n_new` when nothing is new: the paper's N_a * N_b / N_u."""
    gamma_th: float
    p_value: float
    """The chance that a quiet window comes this close to `new_cluster`."""
    new_cluster: bool
    findings: list[Finding]
    details: dict[Finding, str] = {}
    """A sentence on each finding."""
    p_any: float = 1.0
    """The chance that a quiet window is this unusual in any of the ways tested."""
    effect: float = 0.0
    """How far the window's mean lies from the reference's, in standard deviations of a cell."""
    shares: dict[str, float] = {}
    """The share of each cluster, by id."""
    phenotypes: dict[str, int] = {}
    """How many cells belong to each phenotype that has alerted, by id."""
    levels: list[int] = []
    """How many cells have a gamma in each tenth of the range from 0 to 1."""
    judged: bool = True
    """False for a window with too few usable cells to test for a new cluster."""
    corrected: bool = False
    """Whether the plate's controls were used to take out its plate effect."""
    feed: str | None = None
    plate: str | None = None
    well: str | None = None
    timepoint: str | None = None
    treatment: str | None = None
    control: bool = False

    @property
    def ratio(self) -> float:
        """N_new / N_th: a window fires from 1 up."""
        return self.n_new / max(self.n_th, 1)


class Trait(Struct, frozen=True):
    """A feature that sets a phenotype apart from the nearest known cluster."""

    feature: str
    effect: float
    """The difference of the medians in the reference's standard deviations; positive where the phenotype is higher."""
    value: float
    usual: float


class Example(Struct, frozen=True):
    """Where to find one cell."""

    window: str
    plate: str | None = None
    well: str | None = None
    image: str | None = None
    object: str | None = None
    x: float | None = None
    y: float | None = None


class Evidence(Struct, frozen=True, kw_only=True):
    """What an alert rests on. The counts by well, plate and treatment list the largest few."""

    cells: int
    share: float
    windows: int
    first_seen: str
    """The id of a window."""
    wells: dict[str, int] = {}
    plates: dict[str, int] = {}
    treatments: dict[str, int] = {}
    images: int = 0
    replicated: bool = False
    """Whether more than one well shows it."""
    in_controls: bool | None = None
    """None until a control well has been seen."""
    nearest_cluster: str | None = None
    features: list[Trait] = []
    examples: list[Example] = []


class Alert(BaseEvent, frozen=True, kw_only=True, tag="alert"):
    """Fires once and resolves once under one id. That of a `new_cluster` alert becomes its cluster's id."""

    id: str
    kind: Finding
    status: Literal["firing", "resolved"]
    window: str
    summary: str
    evidence: Evidence


class ModelEvent(BaseEvent, frozen=True, kw_only=True, tag="model"):
    """A model took over, or a proposed one was refused and `model` stays."""

    model: int
    status: Literal["adopted", "refused"]
    cause: str
    """What led to it: the first fit, a schedule, a confirmed phenotype or a person's decision."""
    triggered_at: str | None = None
    window: str | None = None
    """The last window judged before this took effect."""
    changes: list[str] = []
    """Clusters added, split, merged, renamed or retired, or the reason for a refusal."""


class Rejected(BaseEvent, frozen=True, kw_only=True, tag="rejected"):
    """Input that could not be read and was set aside."""

    source: str
    """A file, or a topic and partition."""
    offset: int | None = None
    row: int | None = None
    reason: str


class Notice(BaseEvent, frozen=True, kw_only=True, tag="notice"):
    """Something a person should know that is no finding, such as a reference that does not fit the feed."""

    kind: str
    message: str
    window: str | None = None


Event = WindowEvent | Alert | ModelEvent | Rejected | Notice
