"""The group's state lives in a compacted topic. Each replica's folder is a copy of it, which commands can read."""

from threading import Event

from kafka import TopicPartition

from monitor.config import KafkaSettings
from monitor.detection.context import Context
from monitor.detection.model import Model
from monitor.errors import MonitorError
from monitor.service import broker
from monitor.service.group.protocol import CONTEXT, HEARD, state_topic
from monitor.state import records
from monitor.state.codec import decode
from monitor.state.store import LOCAL, Changes, Store

TIMEOUT_SECONDS = 30


class Interrupted(Exception):
    """The process was told to stop while it waited for Kafka."""


class Mirror:
    """Follows the topic. The store only ever moves from one of the tracker's commits to a later one."""

    model: Model
    context: Context
    heard: int
    """The tracker has acted on the verdict topic up to this offset."""

    def __init__(self, settings: KafkaSettings, store: Store) -> None:
        self.store = store
        self.ready = False
        """False until the store holds the group's state."""
        self._partition = TopicPartition(state_topic(settings), 0)
        self._consumer = broker.consumer(settings, fetch_max_wait_ms=1000)
        self._consumer.assign([self._partition])
        self._consumer.seek_to_beginning()
        self._whole: Changes = {}
        self._partial: Changes = {}

    def follow(self) -> None:
        """Takes what has arrived, without waiting."""
        while self._fetch(0):
            pass
        self._flush()

    def catch_up(self, stop: Event) -> None:
        """Takes everything that is committed by now."""
        end = self._consumer.end_offsets([self._partition])[self._partition]
        while (self._consumer.position(self._partition, 1000) or 0) < end or self._partial:
            if stop.is_set():
                raise Interrupted
            self._fetch(200)
        self._flush()

    def written(self, changes: Changes, offset: int) -> None:
        """Takes a commit of this process's own, which ends at `offset`, without reading it back."""
        self._apply(changes)
        self._consumer.seek(self._partition, offset + 1)

    def close(self) -> None:
        self._consumer.close(timeout_ms=2000)

    def _fetch(self, timeout_ms: int) -> bool:
        fetched = self._consumer.poll(timeout_ms).get(self._partition, [])
        for record in fetched:
            key = record.key.decode()
            self._partial[key] = record.value
            if key == records.HEAD:  # the last record of every commit
                self._whole |= self._partial
                self._partial = {}
        return bool(fetched)

    def _flush(self) -> None:
        if not self._whole:
            return
        if not self.ready:
            _require_expendable(self.store)
            stale: Changes = {key: None for key in self.store.keys("") if not key.startswith(LOCAL)}
            self._whole = stale | self._whole | records.mark_replica()
        self._apply(self._whole)
        self._whole = {}

    def _apply(self, changes: Changes) -> None:
        self.store.apply(changes)
        if not self.ready or self.model.version != records.head(self.store).model:
            self.model = records.model(self.store)
        if context := changes.get(CONTEXT):
            self.context = decode(context, Context)
        if heard := changes.get(HEARD):
            self.heard = decode(heard, int)
        self.ready = True


class Writer:
    """Making one fences every earlier writer of the group, and aborts the commit that it may have left open."""

    def __init__(self, settings: KafkaSettings, mirror: Mirror) -> None:
        self._topic, self._mirror = state_topic(settings), mirror
        self._producer = broker.producer(
            settings,
            transactional_id=self._topic,
            transaction_timeout_ms=600_000,
            max_block_ms=1000 * TIMEOUT_SECONDS,
            batch_size=2**20,
            linger_ms=100,
        )
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def write(self, changes: Changes) -> None:
        """Commits to Kafka and then to the folder. After a KafkaError, only the topic knows whether it counted."""
        self._producer.begin_transaction()
        keys = sorted((key for key in changes if not key.startswith(LOCAL)), key=lambda key: key == records.HEAD)
        sent = [self._producer.send(self._topic, changes[key], key.encode(), partition=0) for key in keys]
        self._producer.flush(TIMEOUT_SECONDS + len(sent) / 500)
        offsets = [future.get(TIMEOUT_SECONDS).offset for future in sent]
        self._producer.commit_transaction()
        self._mirror.written(changes, offsets[-1])

    def close(self) -> None:
        broker.close(self._producer)


def _require_expendable(store: Store) -> None:
    head = store.get(records.HEAD, records.Head)
    if head and head.n_events > 1 and not records.is_replica(store):
        raise MonitorError(
            f"{store.folder} has a history of its own, which the group's state would replace. "
            "Give this replica an empty folder."
        )
