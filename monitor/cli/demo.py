"""`demo`: the whole job on a simulated screen."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from monitor.cli.options import ConfigFile, Json
from monitor.cli.report import ReportFile, check_outputs, save

PLATES, WELLS_A_PLATE, CELLS_A_WELL = 3, 48, 400
COMPOUNDS = 8
HIT, HIT_SHARE = "compound-13", 0.12
REPORT = Path("demo-report.html")
"""Written unless another is named, or the output is JSON for a script."""


def demo(
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the state here, to try the other commands on.")
    ] = None,
    tables: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write reference.parquet and feed.parquet here.")
    ] = None,
    report: ReportFile = None,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Watch a new phenotype arrive in a simulated screen. Needs no data, broker or network."""
    from monitor.cli.display import Printer
    from monitor.cli.fit import describe, fit_state
    from monitor.cli.look import show_clusters
    from monitor.cli.run import replay_files
    from monitor.config import Config, load
    from monitor.outputs.report import Report
    from monitor.state import records
    from monitor.state.store import Store

    def say(text: str) -> None:
        typer.secho(text, bold=True, err=as_json)

    given = load(config)
    settings = Config(detection=given.detection, learning=given.learning)  # a made-up alert must reach no real hook
    if tables:
        say("Wrote the simulated {} and {}.".format(*write_tables(tables)))
        return
    with TemporaryDirectory() as scratch:
        reference, feed = write_tables(Path(scratch))
        folder, show = state or Path(scratch, "state"), Printer(as_json, quiet_windows=False)
        check_outputs([report], [config], folder)
        say("1. Learning what is normal from simulated untreated wells.\n")
        model = fit_state([reference], folder, settings)
        if not as_json:
            describe(model)
        say(f"\n2. Watching {PLATES} plates. In the wells of {HIT}, {HIT_SHARE:.0%} of the cells are of a new kind.\n")
        replay_files([feed], folder, settings, show, threading.Event(), as_json)
        show.summary()
        if not as_json:
            say("\n3. What the monitor knows now.\n")
            with Store(folder) as store:
                show_clusters(records.model(store))
            typer.echo()
        if report or not as_json:
            save(Report.stored(folder), report or REPORT, None)


def write_tables(folder: Path) -> tuple[Path, Path]:
    """Each plate has compounds of its own, in four wells each, and untreated wells between them."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from monitor.simulation import WELLS, Screen

    screen = Screen(seed=0)
    folder.mkdir(parents=True, exist_ok=True)
    reference, feed, wells = folder / "reference.parquet", folder / "feed.parquet", []
    pq.write_table(screen.reference(n_wells=48, n_cells=CELLS_A_WELL, n_plates=6), reference)
    for plate in range(PLATES):
        for well in WELLS[:WELLS_A_PLATE]:
            column = int(well[1:]) - 2
            treatment = f"compound-{plate * COMPOUNDS + column}" if 1 <= column <= COMPOUNDS else "DMSO"
            new = {"apoptotic": HIT_SHARE} if treatment == HIT else None
            wells.append(screen.well(f"P{plate + 1}", well, CELLS_A_WELL, new, treatment))
    pq.write_table(pa.concat_tables(wells), feed)
    return reference, feed
