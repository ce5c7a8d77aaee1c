"""`scan`: judges files, and changes nothing."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.options import ConfigFile, Files, Json, State
from monitor.errors import MonitorError


def scan(
    files: Files,
    state: State,
    config: ConfigFile = None,
    as_json: Json = False,
    cells: Annotated[
        Path | None,
        typer.Option(metavar="OUT.parquet", help="Write each input row's metadata, cluster, gamma and is_new."),
    ] = None,
) -> None:
    """Judge files against the current model. Nothing is stored and no alert is sent."""
    from threadpoolctl import threadpool_limits

    from monitor.cli.display import Printer, progress
    from monitor.config import load
    from monitor.service import scanning
    from monitor.service.cell_table import CellTable
    from monitor.service.sources.files import Reader
    from monitor.state import records
    from monitor.state.store import Store
    from monitor.tracking.tracker import Tracker

    settings, show = load(config), Printer(as_json)
    if cells:
        _check_output(cells, files)
    with Store(state) as store:
        model, parts = records.memory(store)
    tracker, reader = Tracker(model, settings.learning, parts), Reader(settings.columns, model.features)
    with ExitStack() as stack, threadpool_limits(1), progress(as_json) as bars:
        table = stack.enter_context(CellTable(cells, [cluster.id for cluster in model.clusters])) if cells else None
        bar = bars.add_task("Judging", total=None)
        for events in scanning.scan(reader.read_all(files), tracker, settings.windows, table):
            show(events)
            bars.update(bar, completed=reader.tally.rows, total=reader.tally.total)
    show.summary()


def _check_output(path: Path, inputs: list[Path]) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise MonitorError(f"Cannot write {path}: name a file in a folder that exists.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise MonitorError(f"{path} is one of the inputs, and would be overwritten. Give the output another name.")
