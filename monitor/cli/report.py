"""`report`: the results as a page, and the hit list as a table. It only reads, so it works while the service runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import ConfigFile, State
from monitor.errors import MonitorError

if TYPE_CHECKING:
    from monitor.outputs.report import Report

ReportFile = Annotated[Path | None, typer.Option("--report", metavar="FILE.html", help="Write the HTML report.")]
HitsFile = Annotated[Path | None, typer.Option("--hits", metavar="FILE.csv", help="Write the ranked hit list.")]


def report(
    state: State,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="Where to write the page.")] = Path("report.html"),
    hits: HitsFile = None,
    config: ConfigFile = None,
) -> None:
    """Write one HTML page with the hit list, the plate maps and each new cluster."""
    from monitor.config import load
    from monitor.outputs.report import Report

    load(config)
    check_outputs([out, hits], [config], state)
    save(Report.stored(state), out, hits)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None], state: Path) -> None:
    """Refuses, before any work is done, a file that cannot be written or that would replace one in use."""
    from monitor.state.store import FILE

    sources, written = [file for file in (*inputs, state / FILE) if file and file.exists()], set()
    for path in filter(None, outputs):
        if path.is_dir() or not path.parent.is_dir():
            raise MonitorError(f"Cannot write {path}: name a file in a folder that exists.")
        if path.exists() and any(map(path.samefile, sources)):
            raise MonitorError(f"{path} is one of the inputs, and would be overwritten. Give the output another name.")
        if path.resolve() in written:
            raise MonitorError(f"Two outputs would be written to {path}. Give them different names.")
        written.add(path.resolve())


def save(results: "Report", page: Path | None, hits: Path | None) -> None:
    """Writes those that are asked for, and says so on standard error."""
    if page:
        page.write_text(results.html(), encoding="utf-8")
        typer.echo(f"Wrote the report to {page}.", err=True)
    if hits:
        hits.write_bytes(results.csv())
        typer.echo(f"Wrote the hit list to {hits}.", err=True)
