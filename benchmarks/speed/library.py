"""The Python API, on one thread."""

from benchmarks.speed import peers
from benchmarks.speed.timing import Contestant, heading, race, row, show_rates
from benchmarks.speed.workload import Experiment, Size, Workload
from monitor import Detector

SWEEP = [
    Size(),
    *(Size(features=n) for n in (10, 100, 3000)),
    *(Size(window=n) for n in (100, 300, 3000, 10_000)),
    *(Size(reference=n) for n in (1000, 100_000, 1_000_000)),
]
_FEED_VALUES = 2**26
"""The feed repeats after this many."""


def api(workload: Workload) -> None:
    experiment = workload.experiment
    contestants = {
        peers.NEIGHBOURS: peers.contestant(peers.neighbours, experiment),
        "Projection and PyOD's isolation forest": peers.contestant(peers.forest, experiment),
        "`Detector.test` on arrays": _detector(experiment),
        "`Detector.test` on Arrow tables": _detector(experiment, as_tables=True),
    }
    costs = race(contestants, 3 * workload.rounds) | {peers.RERUN: peers.contestant(peers.rerun, experiment)()}
    show_rates("The Python API", costs)


def sizes(workload: Workload) -> None:
    """All sizes run in one race, so that they can be compared with each other too."""
    contestants = {}
    for size in SWEEP:
        experiment = Experiment(size)
        contestants[f"ours {size}"] = _detector(experiment)
        contestants[f"peer {size}"] = peers.contestant(peers.neighbours, experiment)
    costs = race(contestants, workload.rounds)
    heading("Sizes, by CPU time", "Features", "Window", "Reference", "ms a window", "Cells/s", "Peer's", "Ratio")
    for size in SWEEP:
        ours, peer = costs[f"ours {size}"].cpu, costs[f"peer {size}"].cpu
        dimensions = (f"{n:,}" for n in (size.features, size.window, size.reference))
        row(
            *dimensions,
            f"{1000 * ours * size.window:.1f}",
            f"{1 / ours:,.0f}",
            f"{1 / peer:,.0f}",
            f"{peer / ours:.3g}",
        )


def _detector(experiment: Experiment, as_tables: bool = False) -> Contestant:
    n_wells = min(_FEED_VALUES // (experiment.size.window * experiment.size.features), 300)
    detector, wells = Detector().fit(experiment.reference), list(experiment.wells(n_wells))
    return peers.scoring(detector.test, wells if as_tables else list(map(experiment.matrix, wells)))
