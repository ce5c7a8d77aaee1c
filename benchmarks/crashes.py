"""Kills the service at random moments, against Apache Kafka, and compares what it stored with the truth."""

import argparse
import shutil
import tempfile
from pathlib import Path

from monitor.simulation import Screen
from tests.support import crashes, screens
from tests.support.broker import Broker
from tests.support.command import command


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20, help="of a single process")
    parser.add_argument("--replica-kills", type=int, default=6, help="the tracker and a judge in turn")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, Broker(name) as broker:
        folder, screen = Path(name), Screen(seed=1)
        command("fit", screens.write(folder / "r.parquet", screens.reference(screen)), "--state", folder / "single")
        shutil.copytree(folder / "single", folder / "group")
        feed = screens.two_phenotypes(screen, n_wells=48)
        print("the truth:", expected := crashes.expected(feed), flush=True)
        outcomes = [crashes.single_process(broker, folder / "single", feed, args.kills, args.seed)]
        print(f"{args.kills} kills, a broker restart and added partitions:", outcomes[0], flush=True)
        victims = [("tracker", "judge")[n % 2] for n in range(args.replica_kills)]
        victims.insert(len(victims) // 2, "broker")
        for outcome in crashes.group(broker, folder / "group", feed, victims, args.seed):
            print(f"a replica, after {args.replica_kills} kills and a broker restart:", outcome)
            outcomes.append(outcome)
    if any(outcome != expected for outcome in outcomes):
        raise SystemExit("A run differs from the truth.")


if __name__ == "__main__":
    main()
