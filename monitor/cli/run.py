"""`run`: the service."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import ConfigFile, Json, State
from monitor.errors import MonitorError

if TYPE_CHECKING:
    from monitor.cli.display import Printer
    from monitor.config import Config
    from monitor.events import Event

GRACE_SECONDS = 20.0


def run(
    state: State,
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help="The tables to replay.")] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Read the files instead of the configured source, and exit at their end.")
    ] = False,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Watch Kafka or a folder: judge, alert, learn, and store it all. Started again, it resumes."""
    stop = stop_on_signal()

    from monitor.cli.display import Printer
    from monitor.config import load
    from monitor.service import start

    if replay != bool(files):
        raise MonitorError("--replay and files go together: cluster-monitor run --state DIR --replay FILE...")
    settings, show = load(config), Printer(as_json, quiet_windows=not replay, times=not replay)
    if files:
        replay_files(files, state, settings, show, stop, as_json)
    else:
        start.run(state, settings, show, stop)
    if not (settings.kafka and settings.kafka.replicas):  # a replica prints only while it is the tracker
        show.summary()
    if files and stop.is_set():
        typer.echo("Stopped before the end. The same command goes on from here.", err=True)


def replay_files(
    files: Sequence[Path], state: Path, config: "Config", show: "Printer", stop: threading.Event, as_json: bool
) -> None:
    from monitor.cli.display import progress
    from monitor.service import start
    from monitor.service.sources.files import RowCount

    count = RowCount()
    with progress(as_json) as bars:
        bar = bars.add_task("Judging and learning", total=None)

        def report(events: Sequence["Event"]) -> None:
            show(events)
            bars.update(bar, completed=count.rows, total=count.total)

        start.replay(files, state, config, report, stop, count)


def stop_on_signal() -> threading.Event:
    """SIGTERM or Ctrl-C asks for a last commit. A second one, or too long a wait, exits without: that loses nothing."""
    stop = threading.Event()

    def give_up() -> None:
        os.write(sys.stderr.fileno(), b"Stopped at once. The next run goes on from the last commit.\n")
        os._exit(1)

    def handle(*_: object) -> None:
        if stop.is_set():
            give_up()
        threading.Thread(target=stop.set).start()  # the interrupted code may hold the event's lock
        timer = threading.Timer(GRACE_SECONDS, give_up)
        timer.daemon = True
        timer.start()

    signal.signal(signal.SIGTERM, handle)
    signal.signal(signal.SIGINT, handle)
    return stop
