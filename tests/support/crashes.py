"""Runs that are disturbed on purpose. The tests use them in a short form, and benchmarks/crashes.py in full."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from kafka import KafkaProducer
from kafka.errors import KafkaError

from tests.support.command import Service, of_kind, stored, stored_cells
from tests.support.receiver import Receiver
from tests.support.screens import WELL_CELLS, messages

ABREAST = 6


def send(broker, topic, turns, seconds=0, spread=False):
    """With `spread`, the nth message of each turn goes to the nth partition, whatever its key."""
    with closing(KafkaProducer(bootstrap_servers=broker.address)) as producer:
        for turn in turns:
            sent = [producer.send(topic, m.payload, m.key, partition=n if spread else None) for n, m in enumerate(turn)]
            for future in sent:
                future.get(60)
            time.sleep(seconds / len(turns))


def trickle(broker, topic, feed, seconds, spread=False):
    """Sends six wells at a time, turn by turn, so that windows are open at any moment."""
    wells = [messages(feed[start : start + WELL_CELLS], 60) for start in range(0, feed.num_rows, WELL_CELLS)]
    turns = [turn for n in range(0, len(wells), ABREAST) for turn in zip(*wells[n : n + ABREAST], strict=True)]
    send(broker, topic, turns, seconds, spread)


def outcome(state, receiver):
    """What must be the same as in an undisturbed run."""
    windows, alerts = stored(state, "window"), stored(state, "alert", kind="new_cluster", status="firing")
    wells = Counter()
    for window in windows:
        wells[window["plate"], window["well"]] += window["n_a"]
    delivered = {
        (a["id"], a["window"]) for a in of_kind(receiver.accepted, "alert", kind="new_cluster", status="firing")
    }
    return {
        "cells": wells.total(),
        "windows": len(windows),
        "wells of the wrong size": sum(cells != WELL_CELLS for cells in wells.values()),
        "alerts": len(alerts),
        "delivered as stored": delivered == {(alert["id"], alert["window"]) for alert in alerts},
    }


def expected(feed):
    """For a feed in which two phenotypes arrive."""
    counts = {"cells": feed.num_rows, "windows": feed.num_rows // WELL_CELLS, "wells of the wrong size": 0}
    return counts | {"alerts": 2, "delivered as stored": True}


def settle(service, receiver, feed):
    service.until(lambda: stored_cells(service.state) >= feed.num_rows, 240)
    time.sleep(3)  # for anything that would count twice
    service.until(lambda: outcome(service.state, receiver)["delivered as stored"])
    return outcome(service.state, receiver)


def single_process(broker, state, feed, n_kills, seed=0):
    """Kills at random moments. Half-way, the broker restarts and the topic gains partitions."""
    rng, topic = random.Random(seed), broker.topic(2)
    half = feed.num_rows // WELL_CELLS // 2 * WELL_CELLS

    def send_while_killing(part):
        sending = thread.submit(trickle, broker, topic, part, seconds=1.5 * n_kills)
        for _ in range(n_kills // 2):
            service.ready()
            time.sleep(rng.uniform(0, 2.5))
            service.kill()
            service.start()
        sending.result()

    with (
        Receiver() as receiver,
        ThreadPoolExecutor(1) as thread,
        Service(state, **_sections(receiver, bootstrap_servers=broker.address, topic=topic)) as service,
    ):
        send_while_killing(feed[:half])
        service.ready()
        broker.stop()
        try:
            service.until(lambda: service.get("/readyz") == (503, "source_down\n"))
            assert service.get("/healthz")[0] == 200
        finally:
            broker.start()
        with broker.admin() as admin:
            admin.create_partitions({topic: 5})
        service.until(lambda: stored_cells(state) == half)
        send_while_killing(feed[half:])
        return settle(service, receiver, feed)


class Group(ExitStack):
    """Three replicas on six partitions. Only the first has a model; the others start with nothing."""

    def __init__(self, broker, state, **sections):
        super().__init__()
        self.topic, self.receiver, self._first = broker.topic(6), self.enter_context(Receiver()), state
        kafka = {"topic": self.topic, "group": self.topic, "replicas": True, "session_seconds": 6}
        self._sections = _sections(self.receiver, bootstrap_servers=broker.address, **kafka) | sections
        self.replicas, self._n_started = [], 0

    def add(self):
        state = self._first.with_name(f"replica-{self._n_started}") if self._n_started else self._first
        self._n_started += 1
        self.replicas.append(self.enter_context(Service(state, **self._sections)))

    def form(self, broker):
        """Returns once all three are members and one tracks."""

        def stable():
            with broker.admin() as admin, suppress(KafkaError):
                group = admin.describe_groups([self.topic])[self.topic]
                return group["group_state"] == "Stable" and len(group["members"]) == 3

        while len(self.replicas) < 3:
            self.add()
        self.replicas[-1].ready()
        self.replicas[0].until(stable)
        self.tracker()

    def tracker(self):
        return self.replicas[0].until(lambda: next((r for r in self.replicas if r.metric("tracker")), None))

    def replace(self, replica):
        replica.kill()
        self.replicas.remove(replica)
        self.add()


def group(broker, state, feed, victims, seed=0):
    """In mid-feed, each of `victims` is killed and replaced: a "tracker" or a "judge" by a replica with an empty disk.

    The "broker" is restarted.
    """
    rng = random.Random(seed)
    with Group(broker, state) as running, ThreadPoolExecutor(1) as thread:
        running.form(broker)
        sending = thread.submit(trickle, broker, running.topic, feed, seconds=6 + 12 * len(victims))
        for victim in victims:
            time.sleep(rng.uniform(3, 5))
            tracker = running.tracker()
            if victim == "broker":
                broker.stop()
                time.sleep(10)
                broker.start()
            else:
                running.replace(next(r for r in running.replicas if (r is tracker) == (victim == "tracker")))
            running.form(broker)
        sending.result()
        return [settle(replica, running.receiver, feed) for replica in running.replicas]


def _sections(receiver, **kafka):
    return {"kafka": kafka, "alerts": {"webhooks": [{"url": receiver.url}]}, "learning": {"every_windows": 25}}
