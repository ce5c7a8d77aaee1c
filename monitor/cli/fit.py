"""`fit`: builds and calibrates the first model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from monitor.cli.options import ConfigFile, Files, Json, State

if TYPE_CHECKING:
    from monitor.config import Config
    from monitor.detection.model import Model


def fit(files: Files, state: State, config: ConfigFile = None, as_json: Json = False) -> None:
    """Learn what is normal from reference cells, and calibrate the test."""
    import msgspec

    from monitor.config import load

    model = fit_state(files, state, load(config))
    if as_json:
        facts = {"model": model.version, "features": model.features, "clusters": model.clusters}
        print(msgspec.json.encode(facts | {"quality": model.quality}).decode())
    else:
        describe(model)
        typer.echo(f"\nNext: cluster-monitor scan FILE --state {state}")


def fit_state(files: Sequence[Path], folder: Path, config: "Config") -> "Model":
    from monitor.cli.display import progress
    from monitor.detection.fit import fit as fit_model
    from monitor.state import records
    from monitor.state.store import FILE, Store
    from monitor.tables.files import read_reference

    if (folder / FILE).exists():
        with Store(folder, create=True) as store:
            records.require_empty(store)
    with progress() as bars:
        bar = bars.add_task("Reading the reference", total=None)
        reference = read_reference(files, config.columns)
        bars.update(bar, description="Fitting and calibrating")
        model = fit_model(
            reference, config.detection, lambda done, total: bars.update(bar, completed=done, total=total)
        )
    with Store(folder, create=True) as store:
        records.begin(store, model)
    return model


def describe(model: "Model") -> None:
    from monitor.cli.display import plain
    from monitor.cli.look import show_clusters
    from monitor.outputs.messages import count

    quality = model.quality
    origin = [count(n, noun) for n, noun in ((quality.n_wells, "well"), (quality.n_plates, "plate")) if n]
    cells = f"{count(quality.n_cells, 'cell')} with {count(len(model.features), 'feature')}"
    typer.secho(f"Fitted on {cells}{', from ' + ' on '.join(origin) if origin else ''}.\n", bold=True)
    show_clusters(model)
    typer.echo(f"\nFalse alarms: {quality.false_alarm_rate:.1%} of {count(quality.n_trials, 'held-out quiet window')}.")
    if quality.smallest_group:
        typer.echo(f"One window can show a distinct new group of about {count(quality.smallest_group, 'cell')}.")
    for warning in quality.warnings:
        typer.secho(f"Warning: {plain(warning)}", fg="yellow")
