"""`history`, `clusters` and `models`: they only read, so they also work while the service runs."""

from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import ConfigFile, Json, State

if TYPE_CHECKING:
    from monitor.detection.model import Model


def history(
    state: State,
    config: ConfigFile = None,
    as_json: Json = False,
    alerts: Annotated[bool, typer.Option("--alerts", help="Only the alerts.")] = False,
) -> None:
    """Show the stored events, oldest first."""
    from monitor.cli.display import Printer
    from monitor.config import load
    from monitor.state import records
    from monitor.state.store import Store

    load(config)
    with Store(state) as store:
        events = records.history(store, ["alert"] if alerts else records.KINDS)
    show = Printer(as_json, times=True)
    while page := list(islice(events, 10)):
        show(page)


def clusters(state: State, config: ConfigFile = None, as_json: Json = False) -> None:
    """List the clusters of the current model."""
    import msgspec

    from monitor.config import load
    from monitor.state import records
    from monitor.state.store import Store

    load(config)
    with Store(state) as store:
        model = records.model(store)
    if as_json:
        print(msgspec.json.Encoder().encode_lines(model.clusters).decode(), end="")
    else:
        show_clusters(model)


def models(state: State, config: ConfigFile = None, as_json: Json = False) -> None:
    """List the models so far, and which of them `rollback` can return to."""
    import msgspec

    from monitor.cli.display import table, when
    from monitor.config import load
    from monitor.events import ModelEvent
    from monitor.state import records
    from monitor.state.store import Store

    load(config)
    with Store(state) as store, store.transaction():
        events, kept = records.history(store, ["model"]), records.versions(store)
        status = dict.fromkeys(kept, "kept") | {records.head(store).model: "in use"}
    adopted = [event for event in events if isinstance(event, ModelEvent) and event.status == "adopted"]
    if as_json:
        for event in adopted:
            facts = {"model": event.model, "status": status.get(event.model, "pruned"), "time": event.time}
            print(msgspec.json.encode(facts | {"cause": event.cause, "changes": event.changes}).decode())
    else:
        rows = [(str(e.model), status.get(e.model, "pruned"), when(e), e.cause, "; ".join(e.changes)) for e in adopted]
        table(["Model", "Status", "Since", "Cause", "Changes"], rows)


def show_clusters(model: "Model") -> None:
    from monitor.cli.display import table

    table(
        ["Cluster", "Name", "Origin", "Cells"], [(c.id, c.name or "", c.origin, f"{c.cells:,}") for c in model.clusters]
    )
