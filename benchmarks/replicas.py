"""CPU time for the same simulated backlog in Apache Kafka: one process, and three replicas on six partitions."""

import argparse
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from kafka import KafkaProducer

from monitor.simulation import WELLS, Screen
from tests.support import crashes, screens
from tests.support.broker import Broker
from tests.support.command import Service, command

WELL_CELLS = 1000
NO_LEARNING = {"enabled": False}


def measure(broker: Broker, topic: str, services: list[Service], n_wells: int, n_features: int) -> list[float]:
    """Each service's CPU seconds. The feed is one transaction, so that it all arrives at once, after start-up."""
    screen = Screen(seed=0, n_features=n_features)
    options = {"transactional_id": topic, "transaction_timeout_ms": 900_000, "max_request_size": 2**21}
    with closing(KafkaProducer(bootstrap_servers=broker.address, **options)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for n in range(n_wells):
            well = screen.well(f"P{n // len(WELLS)}", WELLS[n % len(WELLS)], WELL_CELLS)
            screens.produce(producer, topic, well).get(60)
        before = [service.metric("process_cpu_seconds_total") for service in services]
        producer.commit_transaction()
    while sum(service.metric("windows_total") for service in services) < n_wells:
        assert all(service.process.poll() is None for service in services)
        time.sleep(1)
    return [
        service.metric("process_cpu_seconds_total") - start for service, start in zip(services, before, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wells", type=int, default=900)
    parser.add_argument("--features", type=int, default=700)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, Broker(name) as broker:
        fitted, ratios = Path(name, "fitted"), []
        reference = Screen(seed=0, n_features=args.features).reference(n_wells=10, n_cells=WELL_CELLS, n_plates=5)
        command("fit", screens.write(Path(name, "r.parquet"), reference), "--state", fitted)
        for n in range(args.rounds):
            single, first = (shutil.copytree(fitted, Path(name, str(n), state)) for state in ("single", "first"))
            kafka = {"bootstrap_servers": broker.address, "topic": broker.topic(6)}
            with Service(single, kafka=kafka, learning=NO_LEARNING) as service:
                service.ready()
                (alone,) = measure(broker, kafka["topic"], [service], args.wells, args.features)
            with crashes.Group(broker, first, learning=NO_LEARNING) as group:
                group.form(broker)
                seconds = measure(broker, group.topic, group.replicas, args.wells, args.features)
                judged = [replica.metric("judge_seconds_count") for replica in group.replicas]
                tracker = group.replicas.index(group.tracker())
            # What the tracker spent beyond its share of the judging, at the others' cost for a window.
            a_window = (sum(seconds) - seconds[tracker]) / (sum(judged) - judged[tracker])
            tracking = (seconds[tracker] - a_window * judged[tracker]) / sum(seconds)
            ratios.append(sum(seconds) / alone)
            each = 1e6 / (args.wells * WELL_CELLS)
            print(f"CPU microseconds a cell: one process {alone * each:.1f}, three replicas {sum(seconds) * each:.1f}")
            print(f"  ratio {ratios[-1]:.2f}; tracking is {tracking:.0%} of the group's time", flush=True)
            with broker.admin() as admin:
                admin.delete_topics([kafka["topic"], group.topic])
    print(f"Median ratio: {median(ratios):.2f}")


if __name__ == "__main__":
    main()
