"""The service working off a backlog, with default settings, from a watched folder and from Apache Kafka."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from kafka import KafkaConsumer, TopicPartition

from benchmarks.speed import peers
from benchmarks.speed.timing import DEFAULTS, Cost, race, show_rates, timed
from benchmarks.speed.workload import Size, Workload
from monitor.arrays import Floats
from monitor.cli.tuning import reuse_memory
from tests.support.broker import Broker
from tests.support.command import Service, command

BARE = "A bare consumer that fetches and decodes"
_N_PARTITIONS = 3


def folder(workload: Workload) -> None:
    contestants = {peers.NEIGHBOURS: peers.contestant(peers.neighbours, workload.experiment)}
    n_wells = workload.n_wells // 4
    for name, write in (("Parquet", pq.write_table), ("CSV", pyarrow.csv.write_csv)):
        inbox = workload.new_folder()
        for n, well in enumerate(workload.experiment.wells(n_wells)):
            write(well, inbox / f"{n}.{name.lower()}")
        contestants[f"`run`, {name}"] = partial(_serve, workload, n_wells, folder={"path": str(inbox)})
    show_rates("A watched folder with a file for each well", race(contestants, workload.rounds))


def arrow(workload: Workload) -> None:
    features = workload.experiment.features

    def decode(payload: bytes) -> Floats:
        batch = pa.ipc.open_stream(payload).read_next_batch()
        return batch.select(features).to_tensor(row_major=False).to_numpy()

    with _backlog(workload, workload.n_wells, "arrow") as kafka:
        serve = partial(_serve, workload, workload.n_wells, kafka=kafka)
        contestants = {
            BARE: partial(_consume, kafka, workload.n_wells, decode),
            "`run`": serve,
            "`run`, reclustering without pause": partial(serve, learning={"every_windows": 1}),
        }
        show_rates("Kafka, Arrow", race(contestants, workload.rounds))


def json(workload: Workload) -> None:
    fields = [(name, float) for name in workload.experiment.features]
    parser, n_wells = msgspec.json.Decoder(list[msgspec.defstruct("Cell", fields, gc=False)]), workload.n_wells // 5

    def decode(payload: bytes) -> Floats:
        return np.array([msgspec.structs.astuple(cell) for cell in parser.decode(payload)], np.float32)

    with _backlog(workload, n_wells, "json") as kafka:
        contestants = {
            BARE: partial(_consume, kafka, n_wells, decode),
            "`run`": partial(_serve, workload, n_wells, kafka=kafka),
        }
        show_rates("Kafka, JSON", race(contestants, workload.rounds))


@contextmanager
def _backlog(workload: Workload, n_wells: int, form: str) -> Iterator[dict[str, str]]:
    """The `kafka` section for a topic that holds these wells."""
    with Broker(workload.new_folder()) as broker:
        topic = broker.topic(_N_PARTITIONS)
        where = "--bootstrap-servers", broker.address, "--topic", topic
        command("publish", workload.feed(n_wells), "--format", form, *where)
        yield {"bootstrap_servers": broker.address, "topic": topic}


def _consume(kafka: dict[str, str], n_wells: int, decode: Callable[[bytes], Floats]) -> Cost:
    """Connecting is not timed. Fetches are as large as the service's, and freed memory is reused as it is there."""
    reuse_memory()
    sizes = {"fetch_max_bytes": 28 * 2**20, "max_partition_fetch_bytes": 14 * 2**20, "receive_message_max_bytes": 2**27}
    consumer = KafkaConsumer(bootstrap_servers=kafka["bootstrap_servers"], auto_offset_reset="earliest", **sizes)

    def drain() -> None:
        left = n_wells * Size.window
        while left:
            payloads = (record.value for records in consumer.poll(1000).values() for record in records)
            left -= sum(len(decode(payload)) for payload in payloads if not payload.startswith(b'{"end_of_well"'))

    with closing(consumer):
        consumer.assign(partitions := [TopicPartition(kafka["topic"], n) for n in range(_N_PARTITIONS)])
        for partition in partitions:
            consumer.position(partition)
        return timed(drain, n_wells * Size.window)()


def _serve(workload: Workload, n_wells: int, **sections: Any) -> Cost:
    """From the first scrape after judging has begun to the last before it ends. A reclustering's CPU is left out."""
    seen = []
    with Service(workload.new_state(), env=DEFAULTS, **sections) as service:

        def finished() -> bool:
            judged, cpu = service.metrics("judge_seconds_count", "process_cpu_seconds_total")
            if 0 < judged < n_wells:
                seen.append((judged, time.perf_counter(), cpu))
            return judged == n_wells

        service.until(finished, seconds=600)
    judged, wall, cpu = np.subtract(seen[-1], seen[0])
    return Cost(wall / judged / Size.window, cpu / judged / Size.window)
