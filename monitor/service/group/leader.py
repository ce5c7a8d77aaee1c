"""The tracking half on the one replica that has it: the verdict topic in, the state topic out."""

import time
from contextlib import ExitStack, closing
from threading import Event

from kafka import TopicPartition

from monitor.config import Config, KafkaSettings
from monitor.detection.context import Context
from monitor.service import broker
from monitor.service.group.mirror import Mirror, Writer
from monitor.service.group.protocol import (
    CONTEXT,
    HEARD,
    SHARES,
    Claim,
    Message,
    Report,
    Share,
    stored_share,
    verdict_topic,
)
from monitor.service.keeper import Keeper
from monitor.service.loop import COMMIT_SECONDS
from monitor.service.outlets import Outlets
from monitor.state import records
from monitor.state.codec import decode, encode
from monitor.state.requests import Request
from monitor.state.store import LOCAL, Changes
from monitor.tracking.tracker import Tracker


class Leader:
    """After a KafkaError, close it: the next leader, here or elsewhere, starts from the last commit."""

    def __init__(self, kafka: KafkaSettings, config: Config, mirror: Mirror, outlets: Outlets, stop: Event) -> None:
        self._store, self._outlets = mirror.store, outlets
        with ExitStack() as stack:
            writer = stack.enter_context(closing(Writer(kafka, mirror)))
            mirror.catch_up(stop)
            self._keeper = stack.enter_context(closing(Keeper(self._store, config, live=True, write=writer.write)))
            self._keeper.route(config.alerts)
            self._consumer = broker.consumer(kafka, auto_offset_reset="earliest")
            stack.callback(self._consumer.close, timeout_ms=2000)
            self._partition = TopicPartition(verdict_topic(kafka), 0)
            self._consumer.assign([self._partition])
            self._consumer.seek(self._partition, mirror.heard)
            self._courier = stack.enter_context(outlets.courier(self._store, config))
            stack.callback(outlets.metrics.stop_tracking)
            self.close = stack.pop_all().close
        self._shares: dict[str, Share] = {}
        self._progress: Changes = {}
        self._context: Context | None = None
        self._commit_at = 0.0

    def track(self, may_commit: bool) -> bool:
        """Acts on what has arrived, without waiting. Returns whether more is known to be waiting."""
        fetched = self._consumer.poll(0).get(self._partition, [])
        for record in fetched:
            self._hear(decode(record.value, Message))
            self._progress[HEARD] = encode(record.offset + 1)
        if may_commit and time.monotonic() >= self._commit_at:
            self.commit()
        return bool(fetched) and fetched[-1].offset + 1 < self._consumer.highwater(self._partition)

    def commit(self) -> None:
        self._keeper.recluster()
        changes = self._progress | {SHARES + stream: encode(share) for stream, share in self._shares.items()}
        if (context := self._keeper.tracker.context) is not self._context:
            changes[CONTEXT], self._context = encode(context), context
        self._outlets.stored(self._keeper.commit(changes), self._keeper, self._courier)
        self._shares, self._progress, self._commit_at = {}, {}, time.monotonic() + COMMIT_SECONDS

    def _hear(self, message: Message) -> None:
        if isinstance(message, Request):
            self._keeper.submit(message)
            return
        before = self._shares.get(message.stream) or stored_share(self._store, message.stream)
        self._shares[message.stream] = after = before.after(message)
        if isinstance(message, Report) and after.token == message.token:
            self._keeper.record(message.problems)
            for verdict in message.verdicts:
                self._keeper.observe(verdict)
        elif isinstance(message, Claim):
            self._commit_at = 0.0  # a replica is waiting for the answer


def seed(kafka: KafkaSettings, config: Config, mirror: Mirror, stop: Event) -> None:
    """Makes this folder's state the group's, unless another replica has been quicker."""
    store = mirror.store
    with closing(Writer(kafka, mirror)) as writer:
        mirror.catch_up(stop)
        if mirror.ready:
            return
        with closing(broker.consumer(kafka)) as consumer:
            (heard,) = consumer.end_offsets([TopicPartition(verdict_topic(kafka), 0)]).values()
        model, parts = records.memory(store)
        changes: Changes = {key: value for key, value in store.encoded("") if not key.startswith(LOCAL)}
        changes |= {CONTEXT: encode(Tracker(model, config.learning, parts).context), HEARD: encode(heard)}
        writer.write(changes | records.mark_replica())
