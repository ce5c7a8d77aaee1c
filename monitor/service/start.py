"""Puts a run together: the folder's lock, the listener, and the source that the configuration names."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Event as Flag

from monitor.config import BadConfig, Config
from monitor.errors import MonitorError, some
from monitor.events import Event
from monitor.outputs.metrics import Metrics
from monitor.outputs.server import serve
from monitor.service import loop
from monitor.service.outlets import Outlets
from monitor.service.source import Source
from monitor.service.sources.files import Reader, RowCount
from monitor.service.sources.ledger import Ledger
from monitor.state import records
from monitor.state.outbox import Outbox
from monitor.state.store import Store

log = logging.getLogger(__name__)

Show = Callable[[Sequence[Event]], None]
LOCK_SECONDS = 3.0
"""A command may be holding the folder for a moment."""


def run(folder: Path, config: Config, show: Show, stop: Flag) -> None:
    """The service on the configured source, until `stop` is set."""
    kafka = config.kafka
    if not (kafka or config.folder):
        raise BadConfig(
            "There is nothing to read. Give --config a file that sets folder.path, "
            "or kafka.bootstrap_servers and kafka.topic; or use --replay FILE."
        )
    replica = bool(kafka and kafka.replicas)
    with _owned(folder, config, show, listen=True, replica=replica) as (store, outlets):
        if kafka and replica:
            from monitor.service.group.replica import run as run_replica

            run_replica(kafka, store, config, outlets, stop)
        else:
            with closing(_live_source(store, config)) as source:
                loop.run(source, store, config, outlets, stop, live=True)


def replay(paths: Sequence[Path], folder: Path, config: Config, show: Show, stop: Flag, count: RowCount) -> None:
    """The service on what has not yet been read of these files."""
    with _owned(folder, config, show, listen=config.metrics.port is not None, replica=False) as (store, outlets):
        reader = Reader(config.columns, records.model(store).features, Ledger(store), count)
        with closing(Source(reader.read_all(paths))) as source:
            loop.run(source, store, config, outlets, stop, live=False)


@contextmanager
def _owned(folder: Path, config: Config, show: Show, listen: bool, replica: bool) -> Iterator[tuple[Store, Outlets]]:
    with Store(folder, create=replica) as store, store.owned(LOCK_SECONDS), ExitStack() as stack:
        store.check()
        if records.is_replica(store) and not replica:
            raise MonitorError(f"{folder} is a replica's copy of its group's state. Run it with kafka.replicas: true.")
        with closing(Outbox(folder)) as outbox:
            if orphans := sorted(outbox.hooks() - config.alerts.hooks().keys()):
                log.warning("Alerts are kept for %s, which the configuration no longer names.", some(orphans))
        outlets = Outlets(Metrics(config.metrics), show)
        if listen:
            server = stack.enter_context(serve(config.metrics, outlets.metrics, partial(_report, folder)))
            outlets.report_url = server.report_url
            log.info("Metrics are at %s/metrics and the report at %s", server.url, server.report_url)
        yield store, outlets


def _live_source(store: Store, config: Config) -> Source:
    features = records.model(store).features
    if config.kafka:
        from monitor.service.sources.topic import WholeTopic
        from monitor.tables.messages import Decoder

        source = WholeTopic(config.kafka, Decoder(config.columns, features), store)
        log.info("Watching the topic %s.", config.kafka.topic)
        return source
    from monitor.service.sources.folder import Folder

    assert config.folder
    watched = Folder(config.folder, config.columns, features, Ledger(store))
    log.info("Watching the folder %s.", config.folder.path)
    return Source(watched.readings())


def _report(folder: Path) -> str:
    from monitor.outputs.report import Report

    return Report.stored(folder).html()
