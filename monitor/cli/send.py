"""`publish` and `test-alert`: the commands that send something."""

from typing import Annotated, Literal

import typer

from monitor.cli.options import ConfigFile, Files
from monitor.errors import MonitorError


def publish(
    files: Files,
    config: ConfigFile = None,
    servers: Annotated[
        str | None, typer.Option("--bootstrap-servers", metavar="HOST:PORT", help="With --topic, instead of --config.")
    ] = None,
    topic: Annotated[str | None, typer.Option(metavar="NAME", help="The topic, which is made if need be.")] = None,
    form: Annotated[Literal["arrow", "json"], typer.Option("--format", help="How cells are encoded.")] = "arrow",
    rate: Annotated[float | None, typer.Option(metavar="CELLS", min=0.001, help="At most so many a second.")] = None,
) -> None:
    """Send tables to the Kafka topic."""
    from msgspec.structs import replace

    from monitor.cli.display import Printer, progress
    from monitor.config import KafkaSettings, load
    from monitor.outputs.messages import count
    from monitor.service import publishing

    settings = load(config)
    if kafka := settings.kafka:
        kafka = replace(kafka, bootstrap_servers=servers or kafka.bootstrap_servers, topic=topic or kafka.topic)
    elif servers and topic:
        kafka = KafkaSettings(bootstrap_servers=servers, topic=topic)
    else:
        raise MonitorError("Say where to: --bootstrap-servers and --topic, or a --config that has a `kafka` section.")
    n_cells, rejected = 0, []
    with progress() as bars:
        bar = bars.add_task("Publishing", total=None)
        for sent in publishing.publish(files, kafka, settings.columns, form, rate):
            if isinstance(sent, int):
                n_cells += sent
                bars.update(bar, description=f"Published {n_cells:,} cells")
            else:
                rejected.append(sent)
    Printer(as_json=False)(rejected)
    typer.echo(f"Published {count(n_cells, 'cell')} to {kafka.topic}.")


def test_alert(config: ConfigFile = None) -> None:
    """Send a made-up alert to each configured hook, and say which took it."""
    from monitor.config import load
    from monitor.outputs.hooks import send_test_alert

    attempts = send_test_alert(load(config).alerts)
    for attempt in attempts:
        typer.secho(f"{attempt.hook}: {attempt.error or 'delivered'}", fg="red" if attempt.error else "green")
    if any(attempt.error for attempt in attempts):
        raise typer.Exit(1)
