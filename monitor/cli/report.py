"""`report`: the results as a page, and the hit list as a table. It only reads, so it works while the service runs."""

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
    save(Report.stored(state), out, hits)


def save(results: "Report", page: Path | None, hits: Path | None) -> None:
    """Writes those that are asked for, and says so on standard error."""
    if page and hits and page.resolve() == hits.resolve():
        raise MonitorError(f"The report and the hit list would both be written to {page}. Give them different names.")
    if page:
        page.write_text(results.html(), encoding="utf-8")
        typer.echo(f"Wrote the report to {page}.", err=True)
    if hits:
        hits.write_bytes(results.csv())
        typer.echo(f"Wrote the hit list to {hits}.", err=True)
