import argparse
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import speed
from benchmarks.speed import commands, library, live
from benchmarks.speed.workload import Workload

PARTS = {
    "api": library.api,
    "sizes": library.sizes,
    "scan": commands.scan,
    "fit": commands.fit,
    "startup": commands.startup,
    "folder": live.folder,
    "arrow": live.arrow,
    "json": live.json,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contestant, of which the best counts")
    parser.add_argument("--wells", type=int, default=400, help="in the feed of the commands and the service")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the simulated tables here, for the next run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        workload = Workload(Path(scratch), args.keep or Path(scratch), args.wells, args.rounds)
        for part in args.only:
            PARTS[part](workload)


main()
