"""`inspect`: how a table is read."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import ConfigFile, Json
from monitor.errors import some

if TYPE_CHECKING:
    from monitor.tables.files import Inspection


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of cells, or a CellProfiler output folder.")],
    config: ConfigFile = None,
    as_json: Json = False,
    everything: Annotated[bool, typer.Option("--all", help="Name every column, however many.")] = False,
) -> None:
    """Show which columns of a table are features, which are metadata and which are dropped, and why."""
    from monitor.config import load
    from monitor.tables import files

    seen = files.inspect(file, load(config).columns)
    layout = seen.layout
    if as_json:
        columns = {"features": list(layout.features), "metadata": list(layout.metadata), "dropped": layout.dropped}
        print(json.dumps({"cells": seen.n_cells} | columns))
    else:
        _show(seen, most=None if everything else 12)
    if seen.n_rejected:
        typer.echo(f"Rows that cannot be read: {seen.n_rejected:,}", err=True)
    for row, reason in seen.first_rejected:
        typer.echo(f"  row {row + 1}: {reason}", err=True)


def _show(seen: "Inspection", most: int | None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    layout = seen.layout
    roles = {name: f"the {role}" for role, name in layout.roles.items()}
    groups = {("feature", "a measurement"): list(layout.features)}
    for use, reasons in (("metadata", roles | layout.metadata | roles), ("dropped", layout.dropped)):
        for name, reason in reasons.items():
            groups.setdefault((use, reason), []).append(name)
    table = Table("Read as", "Why", "Count", box=box.SIMPLE_HEAD)
    table.add_column("Columns", overflow="fold")
    for (use, reason), names in groups.items():
        printable = [name if name.isprintable() else repr(name) for name in names]
        table.add_row(use, reason, f"{len(names):,}", some(printable, most or len(names)))
    counts = {"Cells": seen.n_cells, "Wells": seen.n_wells, "Labelled cells": seen.n_labelled}
    counts |= {"Control cells": seen.n_controls}
    console = Console(markup=False, emoji=False, highlight=False)
    console.print("   ".join(f"{what}: {count:,}" for what, count in counts.items()))
    console.print(table)
    console.print("The `columns` section of the configuration overrules any of this.")
