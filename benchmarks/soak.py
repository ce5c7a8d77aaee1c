"""The service's memory and disk over a long simulated feed from Apache Kafka, with reclustering on. Linux only."""

import argparse
import tempfile
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

from kafka import KafkaProducer

from monitor.simulation import UNKNOWN, WELLS, Screen
from tests.support import screens
from tests.support.broker import Broker
from tests.support.command import Service, children, command, stored

WELL_CELLS = 1000


def megabytes(pid: int) -> float:
    with suppress(OSError, IndexError):  # a worker has just ended
        return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
    return 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=20_000_000)
    parser.add_argument("--features", type=int, default=100)
    parser.add_argument("--every", type=int, default=1000, help="windows between reclusterings")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, Broker(name) as broker:
        folder, screen, topic = Path(name), Screen(seed=0, n_features=args.features), broker.topic(6)
        reference = screen.reference(n_wells=24, n_cells=WELL_CELLS, n_plates=8)
        command("fit", screens.write(folder / "r.parquet", reference), "--state", folder / "state")
        n_wells, planted = args.cells // WELL_CELLS, {}
        with closing(KafkaProducer(bootstrap_servers=broker.address, max_request_size=2**21)) as producer:
            for n in range(n_wells):
                plate, name, new = f"P{n // len(WELLS)}", WELLS[n % len(WELLS)], None
                if n % 101 == 100:
                    planted[f"{plate}/{name}"] = kind = UNKNOWN[n * len(UNKNOWN) // n_wells]
                    new = {kind: 0.1}
                well = screen.well(plate, name, WELL_CELLS, new)
                screens.produce(producer, topic, screens.messages(well))

        peaks: dict[int, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
        kafka = {"bootstrap_servers": broker.address, "topic": topic}
        with Service(folder / "state", kafka=kafka, learning={"every_windows": args.every}) as service:
            service.ready()
            while (done := service.metric("windows_total")) < n_wells:
                assert service.process.poll() is None
                own, workers = megabytes(service.process.pid), sum(map(megabytes, children(service.process.pid)))
                now, tenth = (own, own + workers, service.metric("store_bytes") / 2**20), int(10 * done / n_wells)
                peaks[tenth] = list(map(max, peaks[tenth], now))
                time.sleep(0.5)
            print(
                f"{service.metric('cells_total'):,.0f} cells, {len(stored(service.state, 'model')) - 1} reclusterings"
            )
            for alert in stored(service.state, "alert", kind="new_cluster", status="firing"):
                kinds = {planted.get(well, "nothing") for well in alert["evidence"]["wells"]}
                print(f"{alert['id']} at {alert['window']}: {alert['evidence']['cells']} cells, in wells with {kinds}")
    print("Peak MB up to   service   with worker   store")
    for tenth, (own, both, disk) in sorted(peaks.items()):
        print(f"{(tenth + 1) * args.cells // 10:>13,} {own:>9.0f} {both:>13.0f} {disk:>7.0f}")


if __name__ == "__main__":
    main()
