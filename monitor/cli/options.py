"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Tables of cells, or CellProfiler output folders.")
]
State = Annotated[Path, typer.Option("--state", metavar="DIR", help="The folder that holds the model and history.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings, in YAML.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone, one object a line.")]
