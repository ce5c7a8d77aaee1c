"""The service as one process: both halves in one loop, on one state folder."""

import logging
import time
from contextlib import closing
from threading import Event

from monitor.config import Config
from monitor.service.judging import Judging
from monitor.service.keeper import Keeper
from monitor.service.outlets import Outlets
from monitor.service.source import Source
from monitor.service.spool import Spool
from monitor.state import requests
from monitor.state.codec import encode
from monitor.state.store import Store

log = logging.getLogger(__name__)

COMMIT_SECONDS = 1.0
DRAIN_SECONDS = 15.0


def run(source: Source, store: Store, config: Config, outlets: Outlets, stop: Event, live: bool) -> None:
    """Works until the source is finished or `stop` is set. The caller owns the store.

    Each commit holds the source's position, the open windows, the verdicts, the tracker and the outbox as of one
    moment between two readings. So after a crash at any point every cell still counts exactly once.
    """
    with closing(Keeper(store, config, live)) as keeper, outlets.courier(store, config) as courier:
        keeper.route(config.alerts)
        spool = Spool(store, config.windows, keeper.tracker.model)
        judging = Judging(spool.windower, outlets.metrics.judging)
        progress: dict[str, object] = {}
        commit_at, last = 0.0, False
        while not last:
            reading = source.poll()
            outlets.read([reading])
            keeper.record(reading.problems)
            judging.take(reading)
            for _, judgement in judging.judged(keeper.tracker):
                keeper.observe(judgement.verdict)
                outlets.metrics.health.beat()
            keeper.record(judging.notices())
            progress |= reading.progress

            last = reading.finished or stop.is_set()
            if last or time.monotonic() >= commit_at:
                for request in requests.waiting(store):
                    keeper.submit(request)
                keeper.recluster()
                events = keeper.commit(spool.changes() | {key: encode(value) for key, value in progress.items()})
                source.acknowledge(progress)
                outlets.holding(store, keeper.tracker.model, [spool.windower])
                outlets.stored(events, keeper, courier)
                progress, commit_at = {}, time.monotonic() + COMMIT_SECONDS
        if not stop.is_set() and (left := courier.drain(DRAIN_SECONDS)):
            log.warning("%d alerts are not yet delivered. They are kept, and the next run sends them.", left)
