"""`scan`: judges files, and changes nothing."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli.options import ConfigFile, Files, Json, State
from monitor.cli.report import HitsFile, ReportFile, check_outputs, save


def scan(
    files: Files,
    state: State,
    config: ConfigFile = None,
    as_json: Json = False,
    cells: Annotated[
        Path | None,
        typer.Option(metavar="OUT.parquet", help="Write each input row's metadata, cluster, gamma and is_new."),
    ] = None,
    report: ReportFile = None,
    hits: HitsFile = None,
) -> None:
    """Judge files against the current model. Nothing is stored and no alert is sent."""
    from monitor.cli.display import Printer, progress
    from monitor.config import load
    from monitor.service import scanning
    from monitor.service.cell_table import CellTable
    from monitor.service.sources.files import Reader
    from monitor.state import records
    from monitor.state.store import Store
    from monitor.tracking.tracker import Tracker

    settings, show = load(config), Printer(as_json)
    check_outputs([cells, report, hits], [*files, config], state)
    with Store(state) as store:
        model, parts = records.memory(store)
    tracker, reader = Tracker(model, settings.learning, parts), Reader(settings.columns, model.features)
    results = None
    if report or hits:
        from monitor.outputs.report import Report

        results = Report(tracker)
    with ExitStack() as stack, progress(as_json) as bars:
        table = stack.enter_context(CellTable(cells, [cluster.id for cluster in model.clusters])) if cells else None
        bar = bars.add_task("Judging", total=None)
        for events in scanning.scan(reader.read_all(files), tracker, settings.windows, table):
            show(events)
            if results:
                results.add(events)
            bars.update(bar, completed=reader.count.rows, total=reader.count.total)
    show.summary()
    if results:
        save(results, report, hits)
