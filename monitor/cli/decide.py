"""The scientist's commands. Each works whether or not the service is running."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import ConfigFile, Json, State

if TYPE_CHECKING:
    from monitor.tracking.decisions import Decision

Cluster = Annotated[str, typer.Argument(metavar="CLUSTER", help="A name or id, from `clusters` or from an alert.")]
DECISION_SECONDS, RECLUSTER_SECONDS = 60.0, 600.0


def name(
    cluster: Cluster,
    new_name: Annotated[str, typer.Argument(metavar="NAME")],
    state: State,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Give a cluster a name, which lasts through every reclustering."""
    from monitor.tracking.decisions import Name

    _ask(Name(cluster=cluster, name=new_name), state, config, as_json)


def merge(
    clusters: Annotated[
        list[str], typer.Argument(metavar="CLUSTER...", help="Two or more. The first keeps its id and name.")
    ],
    state: State,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Make several clusters one."""
    from monitor.tracking.decisions import Merge

    _ask(Merge(clusters=tuple(clusters)), state, config, as_json)


def dismiss(cluster: Cluster, state: State, config: ConfigFile = None, as_json: Json = False) -> None:
    """Mark a new cluster as an artefact, so that it alerts no more."""
    from monitor.tracking.decisions import Dismiss

    _ask(Dismiss(cluster=cluster), state, config, as_json)


def accept_shift(state: State, config: ConfigFile = None, as_json: Json = False) -> None:
    """Accept the shift that recent wells show as the new normal."""
    from monitor.tracking.decisions import AcceptShift

    _ask(AcceptShift(), state, config, as_json)


def rollback(
    version: Annotated[int, typer.Argument(metavar="MODEL", min=0, help="A number from `models`.")],
    state: State,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Return to an earlier model. It comes back under a new number, and the history stays."""
    from monitor.tracking.decisions import Rollback

    _ask(Rollback(version=version), state, config, as_json)


def recluster(state: State, config: ConfigFile = None, as_json: Json = False) -> None:
    """Recluster the reference and the cells kept from the feed, now."""
    _ask(None, state, config, as_json)


def _ask(decision: "Decision | None", state: Path, config: Path | None, as_json: bool) -> None:
    from monitor.cli.display import Printer, progress
    from monitor.config import load
    from monitor.service.deciding import ask
    from monitor.state.store import Store

    with Store(state) as store, progress() as bars:
        bars.add_task("Applying" if decision else "Reclustering", total=None)
        events = ask(store, load(config), decision, DECISION_SECONDS if decision else RECLUSTER_SECONDS)
    if events is None:
        typer.echo(
            "Not done yet. The request is stored, and `run` will carry it out; `history` will show it.", err=True
        )
    elif events or as_json:
        Printer(as_json)(events)
    else:
        typer.echo("Accepted. It takes effect with a reclustering, whose result `history` will show.")
