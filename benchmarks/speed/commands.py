"""Commands, each timed as a whole process from its start to its exit."""

from functools import partial

from benchmarks.speed import peers
from benchmarks.speed.timing import Cost, on_all_cores, on_one_core, race, show_rates, show_seconds, timed
from benchmarks.speed.workload import Size, Workload

CORES = {"one core": on_one_core, "all cores": on_all_cores}


def scan(workload: Workload) -> None:
    state, n_wells = workload.new_state(), workload.n_wells
    contestants = {peers.NEIGHBOURS: peers.contestant(peers.neighbours, workload.experiment)}
    for name, n in (("Parquet", n_wells), ("CSV", n_wells // 4)):
        arguments = "scan", workload.feed(n, name.lower()), "--state", state, "--json"
        for cores, run in CORES.items():
            contestants[f"`scan`, {name}, {cores}"] = timed(partial(run, *arguments), n * Size.window)
    contestants["start"] = timed(
        partial(on_one_core, "scan", workload.feed(1), "--state", state), n_wells * Size.window
    )
    costs = race(contestants, workload.rounds)
    whole, start = costs["`scan`, Parquet, one core"], costs.pop("start")
    costs["`scan`, Parquet, one core, less a scan of one well"] = Cost(whole.wall - start.wall, whole.cpu - start.cpu)
    show_rates("`scan`", costs)


def fit(workload: Workload) -> None:
    reference, state = workload.reference, workload.new_state()
    on_all_cores("run", "--state", state, "--replay", workload.feed(workload.n_wells))
    rerun = peers.contestant(peers.rerun, workload.experiment)()
    contestants = {
        f"`fit`, {cores}": timed(lambda run=run: run("fit", reference, "--state", workload.new_folder()))
        for cores, run in CORES.items()
    }
    contestants["`recluster`"] = timed(partial(on_all_cores, "recluster", "--state", state))
    contestants[f"`report` on {workload.n_wells} wells"] = timed(
        partial(on_all_cores, "report", "--state", state, "--out", workload.scratch / "report.html")
    )
    costs = {f"{peers.RERUN}, one window": Cost(*(seconds * Size.window for seconds in rerun))}
    show_seconds("Fitting, reclustering and the report", costs | race(contestants, workload.rounds))


def startup(workload: Workload) -> None:
    state = workload.new_state()
    commands = {
        "`--help`": ["--help"],
        "`clusters`": ["clusters", "--state", state],
        "`inspect`, one well": ["inspect", workload.feed(1)],
        "`scan`, one well": ["scan", workload.feed(1), "--state", state],
    }
    contestants = {name: timed(partial(on_all_cores, *arguments)) for name, arguments in commands.items()}
    show_seconds("Start-up", race(contestants, workload.rounds))
