"""A Kafka topic as a source.

Partitions are assigned by hand and read from offsets that the state holds. The offsets committed to Kafka follow
those, for the sake of lag monitors, and are never read back.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from kafka import OffsetAndMetadata, TopicPartition, errors

from monitor.config import KafkaSettings
from monitor.errors import MonitorError
from monitor.events import Notice, Rejected
from monitor.service import broker
from monitor.service.source import Chunk, Reading, Source
from monitor.state.store import Store
from monitor.tables.messages import Decoder

log = logging.getLogger(__name__)

OFFSETS = "offset/"
STRIDE = 2**24
"""More than the cells of any message."""
PROBE_SECONDS = 1.0
PROBE_TIMEOUT_MS = 3000


def stream(topic: str, partition: int) -> str:
    return f"{topic}-{partition}"


class Partitions:
    """Reads and decodes the partitions that it is given, and waits out any outage."""

    def __init__(self, settings: KafkaSettings, decoder: Decoder, group: str | None = None) -> None:
        self._settings, self._decoder = settings, decoder
        self.consumer = broker.consumer(settings, group_id=group)
        self._dead_letters = DeadLetters(settings) if settings.dead_letter_topic else None
        self.offsets: dict[int, int | None] = {}
        """The next to read in each partition, once known."""
        self.up = True
        self._probed_at = 0.0
        self._ends: dict[TopicPartition, int] = {}

    def assign(self, offsets: Mapping[int, int | None]) -> None:
        """Begins these partitions at these offsets, or for None at the oldest message."""
        self.offsets |= offsets
        self.consumer.assign([self._partition(number) for number in self.offsets])
        for number, offset in offsets.items():
            if offset is None:
                self.consumer.seek_to_beginning(self._partition(number))
            else:
                self.consumer.seek(self._partition(number), offset)

    def unassign(self, number: int) -> None:
        del self.offsets[number]
        self.assign({})

    def poll(self, seconds: float = 0.25, seen_below: Mapping[int, int] | None = None) -> dict[int, Reading]:
        """A reading for every partition. Unreadable messages below `seen_below` were set aside before."""
        problems: dict[int, list[Rejected | Notice]] = {number: [] for number in self.offsets}
        before = dict(self.offsets)
        fetched = self._fetch(seconds, problems)
        readings = {}
        for number in self.offsets:
            partition, name = self._partition(number), stream(self._settings.topic, number)
            records, chunks = fetched.get(partition, ()), []
            if records:
                self.offsets[number] = records[-1].offset + 1
                self._ends[partition] = self.consumer.highwater(partition) or 0
                chunks = [self._decode(name, records, (seen_below or {}).get(number, 0), problems[number])]
            offset, end = self.offsets[number], self._ends.get(partition)
            lag = 1 if offset is None or end is None else max(end - offset, 0)
            progress: dict[str, object] = {OFFSETS + name: offset} if offset != before[number] else {}
            readings[number] = Reading(chunks, problems[number], progress, len(records), lag, self.up)
        return readings

    def close(self) -> None:
        self.consumer.close(autocommit=False, timeout_ms=2000)
        if self._dead_letters:
            self._dead_letters.close()

    def _fetch(self, seconds: float, problems: dict[int, list[Rejected | Notice]]) -> dict[TopicPartition, list[Any]]:
        was_up, fetched = self.up, {}
        try:
            fetched = self.consumer.poll(timeout_ms=1000 * seconds)
            if self.offsets and time.monotonic() > self._probed_at + PROBE_SECONDS * (5 if fetched else 1):
                self._probe(idle=self.consumer.assignment() - fetched.keys())
            self.up |= bool(fetched)
        except errors.OffsetOutOfRangeError as error:
            for partition, offset in error.args[0].items():
                problems[partition.partition].append(self._skip_expired(partition, offset))
        except errors.KafkaError as error:
            if not isinstance(error, errors.RetriableError):
                raise MonitorError(f"Cannot read the topic {self._settings.topic}: {error}") from None
            self.up = bool(fetched)
        if self.up != was_up:
            down = "Waiting for Kafka: the broker does not answer, or has no topic %s."
            log.warning("Reading %s." if self.up else down, self._settings.topic)
        return fetched

    def _probe(self, idle: set[TopicPartition]) -> None:
        """An empty poll looks the same with no messages as with no broker, so this asks where the partitions end."""
        try:
            self._ends |= self.consumer.end_offsets(list(idle), PROBE_TIMEOUT_MS) if idle else {}
            for partition in idle:  # a position also moves past the markers of transactions
                if (position := self.consumer.position(partition, PROBE_TIMEOUT_MS)) is not None:
                    self.offsets[partition.partition] = position
            self.up = True
        finally:
            self._probed_at = time.monotonic()

    def _decode(self, name: str, records: Sequence[Any], first_new: int, problems: list[Rejected | Notice]) -> Chunk:
        decoded = self._decoder.decode([record.value for record in records])
        offsets = np.array([record.offset for record in records])
        rows = np.arange(len(decoded.messages)) - np.searchsorted(decoded.messages, decoded.messages)
        ends = [((records[at].offset + 1) * STRIDE, key) for at, key in decoded.ends]
        rejected = [(records[at], reason) for at, reason in decoded.rejected if records[at].offset >= first_new]
        problems += [Rejected(source=name, offset=record.offset, reason=reason) for record, reason in rejected]
        if rejected and self._dead_letters:
            problems += self._dead_letters.send(name, rejected)
        positions, until = offsets[decoded.messages] * STRIDE + rows, (records[-1].offset + 1) * STRIDE
        return Chunk(name, decoded.cells, positions, until, ends, stride=STRIDE)

    def _skip_expired(self, partition: TopicPartition, offset: int) -> Notice:
        name = stream(partition.topic, partition.partition)
        problem = f"Kafka no longer has offset {offset} of {name}: unread messages expired, or the topic was replaced."
        if not self._settings.skip_expired:
            raise MonitorError(f"{problem} To go on from its oldest message, set kafka.skip_expired to true.")
        self.assign({partition.partition: None})
        return Notice(kind="expired_offsets", message=f"{problem} Reading goes on from its oldest message.")

    def _partition(self, number: int) -> TopicPartition:
        return TopicPartition(self._settings.topic, number)


class WholeTopic(Source):
    """The source of a single process: every partition, those added later included."""

    def __init__(self, settings: KafkaSettings, decoder: Decoder, store: Store) -> None:
        self._topic = settings.topic
        self._partitions = Partitions(settings, decoder, settings.group)
        self._stored: dict[str, Any] = {OFFSETS + name: offset for name, offset in store.items(OFFSETS, int | None)}
        self._add({0})  # every topic has it, and asking for it makes the client look out for the topic
        super().__init__(self._readings())

    def acknowledge(self, progress: Mapping[str, object]) -> None:
        self._stored = {**self._stored, **progress}

    def close(self) -> None:
        super().close()
        with suppress(errors.KafkaError):
            if self._partitions.up:
                self._partitions.consumer.commit(self._commits(), timeout_ms=2000)
        self._partitions.close()

    def _readings(self) -> Iterator[Reading]:
        partitions, consumer = self._partitions, self._partitions.consumer
        committed: dict[TopicPartition, OffsetAndMetadata] = {}
        while True:
            readings, added = partitions.poll().values(), 0
            if partitions.up and consumer.highwater(TopicPartition(self._topic, 0)) is not None:
                added = self._add(consumer.partitions_for_topic(self._topic))
                if (stored := self._commits()) != committed:
                    consumer.commit_async(committed := stored)
            yield Reading(
                [chunk for reading in readings for chunk in reading.chunks],
                [problem for reading in readings for problem in reading.problems],
                {key: offset for reading in readings for key, offset in reading.progress.items()},
                sum(reading.messages for reading in readings),
                sum(reading.lag for reading in readings) + added,
                partitions.up,
            )

    def _add(self, numbers: set[int]) -> int:
        if new := numbers - self._partitions.offsets.keys():
            self._partitions.assign(self._stored_offsets(new))
        return len(new)

    def _commits(self) -> dict[TopicPartition, OffsetAndMetadata]:
        return commits(self._topic, self._stored_offsets(self._partitions.offsets))

    def _stored_offsets(self, numbers: Iterable[int]) -> dict[int, int | None]:
        return {number: self._stored.get(OFFSETS + stream(self._topic, number)) for number in numbers}


def commits(topic: str, offsets: Mapping[int, int | None]) -> dict[TopicPartition, OffsetAndMetadata]:
    return {TopicPartition(topic, n): OffsetAndMetadata(at, "", -1) for n, at in offsets.items() if at is not None}


class DeadLetters:
    """Copies rejected messages to a topic, at least once. Failing to does not stop the feed."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._topic = str(settings.dead_letter_topic)
        broker.create_topics(settings, {self._topic: {"configs": {"max.message.bytes": str(broker.LARGEST_RECORD)}}})
        self._producer = broker.producer(settings, max_block_ms=10_000)

    def send(self, source: str, rejected: Sequence[tuple[Any, str]]) -> list[Notice]:
        """A message with several bad cells is sent once, with the first reason."""
        sent = {}
        try:
            for record, reason in rejected:
                if record.offset not in sent:
                    facts = {"source": source, "offset": str(record.offset), "reason": reason}
                    headers = [(name, text.encode()) for name, text in facts.items()]
                    sent[record.offset] = self._producer.send(self._topic, record.value or b"", record.key, headers)
            for future in sent.values():
                future.get(timeout=10)
        except errors.KafkaError as error:
            message = f"Rejected messages of {source} could not be copied to {self._topic} ({type(error).__name__})."
            return [Notice(kind="dead_letters", message=message)]
        return []

    def close(self) -> None:
        broker.close(self._producer)
