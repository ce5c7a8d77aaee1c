"""CPU time for the same simulated backlog in Apache Kafka: one process, and three replicas on six partitions."""

import argparse
import shutil
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
from kafka import KafkaProducer

from benchmarks.speed.workload import Experiment, Size
from monitor.arrays import Floats
from monitor.tables.publishing import Message
from tests.support import crashes, screens
from tests.support.broker import Broker
from tests.support.command import Service, command

WARM_UP = 48
COSTS = "process_cpu_seconds_total", "judge_seconds_count"
NO_LEARNING = {"enabled": False}


def measure(broker: Broker, topic: str, services: list[Service], wells: list[list[Message]]) -> Floats:
    """Each service's CPU seconds and judged windows. The wells are one transaction, so that they arrive at once."""

    def totals(*names: str) -> Floats:
        assert all(service.process.poll() is None for service in services)
        return np.array([service.metrics(*names) for service in services])

    options = {"transactional_id": topic, "transaction_timeout_ms": 900_000, "max_request_size": 2**21}
    with closing(KafkaProducer(bootstrap_servers=broker.address, **options)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        for well in wells:
            screens.produce(producer, topic, well)
        before, stored = totals(*COSTS), totals("windows_total").sum()
        producer.commit_transaction()
    while totals("windows_total").sum() < stored + len(wells):
        time.sleep(0.5)
    return (totals(*COSTS) - before).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wells", type=int, default=900)
    parser.add_argument("--features", type=int, default=700)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    experiment = Experiment(Size(features=args.features))
    wells = list(map(screens.messages, experiment.wells(WARM_UP + args.wells)))
    warm_up, wells, each = wells[:WARM_UP], wells[WARM_UP:], 1e6 / (args.wells * Size.window)
    with tempfile.TemporaryDirectory() as name, Broker(name) as broker:
        fitted, ratios = Path(name, "fitted"), []
        command("fit", screens.write(Path(name, "r.parquet"), experiment.reference), "--state", fitted)
        for n in range(args.rounds):
            single, first = (shutil.copytree(fitted, Path(name, str(n), state)) for state in ("single", "first"))
            kafka = {"bootstrap_servers": broker.address, "topic": broker.topic(6)}
            with Service(single, kafka=kafka, learning=NO_LEARNING) as service:
                service.ready()
                measure(broker, kafka["topic"], [service], warm_up)
                (alone,), _ = measure(broker, kafka["topic"], [service], wells)
            with crashes.Group(broker, first, learning=NO_LEARNING) as group:
                group.form(broker)
                measure(broker, group.topic, group.replicas, warm_up)
                seconds, judged = measure(broker, group.topic, group.replicas, wells)
                tracker = group.replicas.index(group.tracker())
            # What the tracker spent beyond its share of the judging, at the others' cost for a window.
            a_window = (sum(seconds) - seconds[tracker]) / (sum(judged) - judged[tracker])
            tracking = (seconds[tracker] - a_window * judged[tracker]) / sum(seconds)
            ratios.append(sum(seconds) / alone)
            print(f"CPU microseconds a cell: one process {alone * each:.1f}, three replicas {sum(seconds) * each:.1f}")
            print(f"  ratio {ratios[-1]:.2f}; tracking is {tracking:.0%} of the group's time", flush=True)
            with broker.admin() as admin:
                admin.delete_topics([kafka["topic"], group.topic])
    print(f"Median ratio: {median(ratios):.2f}")


if __name__ == "__main__":
    main()
