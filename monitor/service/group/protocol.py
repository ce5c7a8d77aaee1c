"""The group's two topics and what is said on them."""

from msgspec import Struct

from monitor.config import KafkaSettings
from monitor.detection.verdict import Verdict
from monitor.events import Notice, Rejected
from monitor.service import broker
from monitor.service.sources.topic import OFFSETS
from monitor.service.spool import BOOKMARK
from monitor.service.windows import Bookmark, Span
from monitor.state.requests import Request
from monitor.state.store import Store

CONTEXT, SHARES, HEARD = "context", "share/", "heard"
"""Keys of the state: what to judge with, each partition's `Share`, and the next offset of the verdict topic."""


class Claim(Struct, frozen=True, tag=True):
    """From here on, only reports with this token count for the partition. No token is ever claimed twice."""

    stream: str
    token: str


class Report(Struct, frozen=True, tag=True):
    """All that came of a partition since the last report, and where that leaves it."""

    stream: str
    token: str
    serial: int
    offset: int | None
    bookmark: Bookmark
    verdicts: list[Verdict]
    problems: list[Rejected | Notice]


Message = Claim | Report | Request


class Share(Struct, frozen=True):
    """A partition as of the last report that the tracker accepted."""

    token: str | None
    serial: int
    offset: int | None
    bookmark: Bookmark

    def after(self, message: Claim | Report) -> "Share":
        """A report counts only as the next of the current claim. After a gap, the partition must be claimed anew."""
        if isinstance(message, Claim):
            return Share(message.token, 0, self.offset, self.bookmark)
        if message.token != self.token:
            return self
        if message.serial != self.serial + 1:
            return Share(None, 0, self.offset, self.bookmark)
        return Share(self.token, message.serial, message.offset, message.bookmark)


def stored_share(store: Store, stream: str) -> Share:
    """A partition that no replica has had yet stands where a single process left it, if any did."""
    if share := store.get(SHARES + stream, Share):
        return share
    whole = store.get(BOOKMARK, Bookmark) or Bookmark()
    spans = [
        Span(s.id, s.key, s.whole, s.closed, {stream: s.extent[stream]}) for s in whole.spans if stream in s.extent
    ]
    return Share(None, 0, store.get(OFFSETS + stream, int | None), Bookmark(spans, whole.recent))


def verdict_topic(settings: KafkaSettings) -> str:
    return f"{settings.topic}.{settings.group}.verdicts"


def state_topic(settings: KafkaSettings) -> str:
    return f"{settings.topic}.{settings.group}.state"


def create_topics(settings: KafkaSettings) -> None:
    """Reports may expire: a gap only makes a replica judge those windows again."""
    large = {"max.message.bytes": str(broker.LARGEST_RECORD), "segment.bytes": str(2**28), "segment.ms": "3600000"}
    verdicts = large | {"retention.ms": "3600000"}
    state = large | {"cleanup.policy": "compact"}
    topics = {verdict_topic(settings): verdicts, state_topic(settings): state}
    broker.create_topics(settings, {name: {"num_partitions": 1, "configs": topics[name]} for name in topics})
