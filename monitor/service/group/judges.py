"""The judging half on a replica: it claims each of its partitions, judges it, and reports to the tracker.

A replica writes no cells anywhere. Whoever takes a partition over reads the open windows' cells from Kafka again.
"""

import time
import uuid
from collections import deque
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from monitor.config import Config, KafkaSettings
from monitor.detection.verdict import Verdict
from monitor.events import Notice, Rejected
from monitor.service import broker
from monitor.service.group.mirror import Mirror
from monitor.service.group.protocol import Claim, Message, Report, Share, stored_share, verdict_topic
from monitor.service.judging import Judging
from monitor.service.loop import COMMIT_SECONDS
from monitor.service.outlets import Outlets
from monitor.service.source import Chunk, Reading
from monitor.service.sources.topic import STRIDE, Partitions, stream
from monitor.service.windows import Windower
from monitor.state.codec import encode
from monitor.tables.messages import Decoder

REPORT_VERDICTS = 16
UNSENT_REPORTS = 8
"""With more than this on their way to Kafka, reading pauses."""


def first_needed(share: Share, stream: str) -> int | None:
    """The offset from which the partition must be read to go on from `share`."""
    return min((span.extent[stream][0] // STRIDE for span in share.bookmark.spans), default=share.offset)


class Tenure:
    """One claim on one partition, from the moment that the tracker has granted it."""

    def __init__(self, claim: Claim, share: Share, judging: Judging) -> None:
        self.claim, self.judging = claim, judging
        self.inherited = share.offset or 0
        """Cells below this offset are either judged or in the bookmark's windows."""
        self.verdicts: list[Verdict] = []
        self._problems: list[Rejected | Notice] = []
        self._refilling = bool(share.bookmark.spans)
        self._serial, self._offset = 0, share.offset
        self._reported = self._standing()

    def take(self, reading: Reading, offset: int | None) -> bool:
        """`offset` is the next to be read. Returns whether the windows have all their cells and may be judged."""
        self._problems += reading.problems
        if self._refilling:
            halves = [_split(chunk, self.inherited * STRIDE) for chunk in reading.chunks]
            for old, _ in halves:
                self.judging.windower.refill(old)
            if offset is None or offset < self.inherited:
                return False
            self.judging.windower.forget_empty()
            self._refilling, reading = False, replace(reading, chunks=[new for _, new in halves])
        self._offset = self._offset if offset is None else offset
        self.judging.take(reading)
        return True

    def report(self) -> Report | None:
        """What is new since the last, if anything. Encode it at once."""
        self._problems += self.judging.notices()
        standing = self._standing()
        if not (self.verdicts or self._problems or standing != self._reported):
            return None
        self._serial, self._reported = self._serial + 1, standing
        where = self._serial, self._offset, self.judging.windower.bookmark()
        report = Report(self.claim.stream, self.claim.token, *where, self.verdicts, self._problems)
        self.verdicts, self._problems = [], []
        return report

    def _standing(self) -> tuple[int | None, int]:
        return self._offset, self.judging.windower.n_open


class Judges:
    """After a KafkaError, close it and make another."""

    def __init__(self, kafka: KafkaSettings, config: Config, mirror: Mirror, outlets: Outlets) -> None:
        self._kafka, self._config, self._mirror, self._outlets = kafka, config, mirror, outlets
        self._partitions = Partitions(kafka, Decoder(config.columns, mirror.model.features))
        self._producer = broker.producer(kafka)
        self._unsent: deque[Any] = deque()
        self._claims: dict[int, tuple[Claim, Any]] = {}
        self._tenures: dict[int, Tenure] = {}
        self._heard = -1
        self._report_at = 0.0
        self.stored_offsets: dict[int, int | None] = {}

    @property
    def up(self) -> bool:
        return self._partitions.up or not self._tenures

    def windowers(self) -> list[Windower]:
        return [tenure.judging.windower for tenure in self._tenures.values()]

    def hold(self, numbers: set[int]) -> None:
        """Lets other partitions go, claims these, and begins each once the tracker has granted it."""
        for number in self._claims.keys() - numbers:
            self._report(number)
            self._release(number)
        if self._mirror.heard != self._heard or self._claims.keys() - self._tenures.keys():
            self._heard = self._mirror.heard
            self._review(len(numbers))
        for number in numbers - self._claims.keys():
            claim = Claim(stream(self._kafka.topic, number), uuid.uuid4().hex)
            self._claims[number] = claim, self.send(claim)

    def judge(self, seconds: float) -> None:
        """Reads for up to `seconds`, and judges what is ready."""
        while self._unsent and self._unsent[0].is_done:
            self._unsent.popleft().get()
        if not self._tenures or len(self._unsent) > UNSENT_REPORTS + len(self._claims):
            time.sleep(min(seconds, 0.05))
            self._outlets.read([Reading(up=self.up, lag=len(self._claims))])
            return
        readings = self._partitions.poll(seconds, {number: t.inherited for number, t in self._tenures.items()})
        self._outlets.read(list(readings.values()))
        for number, reading in readings.items():
            tenure = self._tenures[number]
            if tenure.take(reading, self._partitions.offsets[number]):
                for _, judgement in tenure.judging.judged(self._mirror):
                    tenure.verdicts.append(judgement.verdict)
                    if len(tenure.verdicts) == REPORT_VERDICTS:
                        self._report(number)
        if time.monotonic() >= self._report_at:
            self.report()

    def report(self) -> None:
        for number in self._tenures:
            self._report(number)
        self._report_at = time.monotonic() + COMMIT_SECONDS / 2

    def send(self, message: Message) -> Any:
        self._unsent.append(self._producer.send(verdict_topic(self._kafka), encode(message), partition=0))
        return self._unsent[-1]

    def close(self) -> None:
        broker.close(self._producer)
        self._partitions.close()

    def _review(self, n_partitions: int) -> None:
        """Looks at the claims that the tracker has come to. One that it has since overruled is given up."""
        limits, offsets = self._config.windows, {}
        limits = msgspec.structs.replace(limits, max_memory_mb=max(limits.max_memory_mb // max(n_partitions, 1), 1))
        for number, (claim, sent) in list(self._claims.items()):
            if not sent.is_done or sent.get().offset >= self._heard:
                continue
            share = stored_share(self._mirror.store, claim.stream)
            if share.token != claim.token:
                self._release(number)
                continue
            offsets[number] = first_needed(share, claim.stream)
            if number not in self._tenures:
                windower = Windower(limits, self._mirror.model.window_size, share.bookmark)
                self._tenures[number] = Tenure(claim, share, Judging(windower, self._outlets.metrics.judging))
                self._partitions.assign({number: offsets[number]})
            self._tenures[number].judging.windower.settings = limits
        self.stored_offsets = offsets

    def _report(self, number: int) -> None:
        if number in self._tenures and (report := self._tenures[number].report()):
            self.send(report)

    def _release(self, number: int) -> None:
        del self._claims[number]
        if self._tenures.pop(number, None):
            self._partitions.unassign(number)


def _split(chunk: Chunk, position: int) -> tuple[Chunk, Chunk]:
    at = int(np.searchsorted(chunk.positions, position))
    old = replace(chunk, cells=chunk.cells.take(slice(at)), positions=chunk.positions[:at])
    ends = [end for end in chunk.ends if end[0] > position]
    return old, replace(chunk, cells=chunk.cells.take(slice(at, None)), positions=chunk.positions[at:], ends=ends)
