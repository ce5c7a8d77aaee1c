"""The loop of one replica."""

import logging
import time
from contextlib import closing, suppress
from threading import Event

from kafka.errors import KafkaError

from monitor.config import Config, KafkaSettings
from monitor.service.broker import NoBroker
from monitor.service.group.judges import Judges
from monitor.service.group.leader import Leader, seed
from monitor.service.group.membership import Membership
from monitor.service.group.mirror import Interrupted, Mirror
from monitor.service.group.protocol import create_topics
from monitor.service.outlets import Outlets
from monitor.service.source import Reading
from monitor.state import records, requests
from monitor.state.store import Store

log = logging.getLogger(__name__)

RETRY_SECONDS = 3.0
RESEND_SECONDS = 30.0


def run(kafka: KafkaSettings, store: Store, config: Config, outlets: Outlets, stop: Event) -> None:
    """Works until `stop` is set. Trouble with Kafka is met by joining afresh, which is as safe as any restart."""
    create_topics(kafka)
    outlets.courier(store, config)  # a secret that is missing shows now, not on becoming the tracker
    while not stop.is_set():
        try:
            with suppress(Interrupted), closing(Mirror(kafka, store)) as mirror:
                _await_state(kafka, config, mirror, outlets, stop)
                with (
                    closing(Membership(kafka)) as membership,
                    closing(Judges(kafka, config, mirror, outlets)) as judges,
                ):
                    _Replica(kafka, config, mirror, outlets, stop).work(membership, judges)
        except (KafkaError, NoBroker) as error:
            log.warning("Lost touch with Kafka (%s). Joining the group again.", error)
            outlets.read([Reading(up=False)])
            stop.wait(RETRY_SECONDS)


def _await_state(kafka: KafkaSettings, config: Config, mirror: Mirror, outlets: Outlets, stop: Event) -> None:
    mirror.catch_up(stop)
    if not mirror.ready and mirror.store.get(records.HEAD, records.Head):
        seed(kafka, config, mirror, stop)
    if not mirror.ready:
        log.warning("The group has no model yet. Waiting for a replica whose folder has been through `fit`.")
    while not mirror.ready:
        outlets.metrics.health.beat()
        if stop.wait(0.5):
            raise Interrupted
        mirror.catch_up(stop)


class _Replica:
    def __init__(self, kafka: KafkaSettings, config: Config, mirror: Mirror, outlets: Outlets, stop: Event) -> None:
        self._kafka, self._config, self._mirror, self._outlets, self._stop = kafka, config, mirror, outlets, stop
        self._leader: Leader | None = None
        self._lead_at = self._tidy_at = 0.0
        self._forwarded: dict[str, float] = {}

    def work(self, membership: Membership, judges: Judges) -> None:
        try:
            while not self._stop.is_set():
                partitions, tracks = membership.assignment()
                behind = self._track(tracks, judges.up)
                judges.hold(partitions)
                if behind:  # tracking comes first, for all the others wait on it
                    self._outlets.metrics.health.beat()
                else:
                    judges.judge(0.1 if self._leader else 0.25)
                if time.monotonic() >= self._tidy_at:
                    self._tidy_at = time.monotonic() + 0.5
                    membership.commit(judges.stored_offsets)
                    self._forward_requests(judges)
                    self._outlets.holding(self._mirror.store, self._mirror.model, judges.windowers())
            judges.report()
        finally:
            self._resign()

    def _track(self, tracks: bool, up: bool) -> bool:
        """Leads or follows, as the group has it. Returns whether verdicts are waiting for this replica."""
        try:
            if not tracks:
                self._resign()
            elif not self._leader and up and time.monotonic() >= self._lead_at:
                self._leader = Leader(self._kafka, self._config, self._mirror, self._outlets, self._stop)
                log.info("This replica is now the tracker.")
            if self._leader:
                return self._leader.track(may_commit=up)
        except (KafkaError, NoBroker) as error:
            log.warning("This replica cannot track just now (%s).", error)
            self._resign()
            self._lead_at = time.monotonic() + RETRY_SECONDS
        self._mirror.follow()
        return False

    def _resign(self) -> None:
        if self._leader:
            leader, self._leader = self._leader, None
            leader.close()

    def _forward_requests(self, judges: Judges) -> None:
        waiting, now = requests.waiting(self._mirror.store), time.monotonic()
        self._forwarded = {id_: at for id_, at in self._forwarded.items() if now < at + RESEND_SECONDS}
        for request in waiting:
            if request.id not in self._forwarded:
                self._forwarded[request.id] = now
                judges.send(request)
