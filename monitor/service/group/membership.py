"""Membership of the consumer group, which says what this replica should work on and nothing else.

kafka-python throws away a join that completes between two polls. A member that computes between polls can therefore
rejoin for ever, so this one has a thread that only polls, and it fetches nothing. Should a join still get lost, the
member is left with no assignment and no error: a watchdog then replaces the consumer.
"""

import logging
import threading
import time
from collections.abc import Collection, Mapping

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition
from kafka.errors import KafkaError, RetriableError

from monitor.config import KafkaSettings
from monitor.errors import MonitorError
from monitor.service import broker
from monitor.service.group.protocol import verdict_topic
from monitor.service.sources.topic import commits

log = logging.getLogger(__name__)


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """During a rebalance the last assignment stands. That is safe, for claims and fencing decide what counts."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._assigned: frozenset[TopicPartition] = frozenset()
        self._joining_since: float | None = None
        self._offsets: Mapping[int, int | None] = {}
        self._stopping = threading.Event()
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._stay, name="membership", daemon=True)
        self._thread.start()

    def assignment(self) -> tuple[set[int], bool]:
        """The partitions to judge, and whether to track."""
        if self._error:
            raise self._error
        assigned, topic = self._assigned, self._settings.topic
        return {p.partition for p in assigned if p.topic == topic}, any(p.topic != topic for p in assigned)

    def commit(self, offsets: Mapping[int, int | None]) -> None:
        """Shows the group's progress to lag monitors."""
        self._offsets = offsets

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(5)

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self._joining_since = self._joining_since or time.monotonic()

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self._assigned = frozenset()
        self.on_partitions_revoked(lost)

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._assigned, self._joining_since = frozenset(assigned), None

    def _stay(self) -> None:
        while not self._stopping.is_set():
            try:
                self._consumer = self._join()
                try:
                    self._poll()
                finally:
                    self._assigned = frozenset()
                    self._consumer.close(autocommit=False, timeout_ms=2000)
            except broker.NoBroker:
                continue
            except KafkaError as error:
                if isinstance(error, RetriableError):
                    self._stopping.wait(1)
                    continue
                self._error = MonitorError(f"Cannot join the consumer group {self._settings.group}: {error}")
                return
            except BaseException as error:
                self._error = error
                return

    def _join(self) -> KafkaConsumer:
        session_ms = int(1000 * self._settings.session_seconds)
        consumer = broker.consumer(
            self._settings,
            group_id=self._settings.group,
            auto_offset_reset="earliest",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 3, 2000),
            max_poll_interval_ms=2 * session_ms,
            retry_backoff_ms=250,
        )
        self._joining_since = time.monotonic()
        consumer.subscribe([self._settings.topic, verdict_topic(self._settings)], listener=self)
        return consumer

    def _poll(self) -> None:
        committed: Mapping[int, int | None] = {}
        while not self._stopping.is_set():
            self._consumer.poll(timeout_ms=1000)
            since, offsets = self._joining_since, self._offsets
            if since and time.monotonic() - since > 2 * self._settings.session_seconds + 5:
                log.warning("No assignment has come from the consumer group. Joining it anew.")
                return
            if not since and offsets and offsets != committed:
                self._consumer.commit_async(commits(self._settings.topic, offsets))
                committed = offsets
