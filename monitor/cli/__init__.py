"""The command line. A command imports what it needs when it runs, so that `--help` is quick."""

import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from monitor.cli import decide, demo, fit, inspect, look, report, run, scan, send, tuning
from monitor.errors import MonitorError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Begin": [demo.demo, inspect.inspect, fit.fit],
    "Judge cells": [scan.scan, run.run, send.publish, send.test_alert],
    "See results": [report.report, look.history, look.clusters, look.models],
    "Decide": [decide.name, decide.merge, decide.dismiss, decide.accept_shift, decide.rollback, decide.recluster],
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"cluster-monitor {version('cluster-monitor')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Watches a feed of cells, and says when a kind of cell turns up that the reference does not hold."""


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        """Looks standard error up each time, for a progress bar replaces it."""
        print(self.format(record), file=sys.stderr)


def main() -> None:
    tuning.one_blas_thread()
    tuning.reuse_memory()
    log = logging.getLogger("monitor")
    log.addHandler(_Log())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="cluster-monitor")
    except MonitorError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
