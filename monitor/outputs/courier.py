"""Carries alerts from the outbox to the hooks: at least once, in order, and never on the loop's thread."""

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Self

from monitor.errors import MonitorError
from monitor.events import Alert
from monitor.outputs.hooks import Alertmanager, Attempt, Hook, make_hooks
from monitor.outputs.metrics import Deliveries, Metrics
from monitor.outputs.settings import AlertSettings
from monitor.state.outbox import Outbox

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
STOP_SECONDS = 2.0
"""How long a request under way may delay a stop. If it is cut off, its alert goes out again at the next start."""


class Courier:
    """A context manager that runs one thread for each hook, so that no hook can hold up another."""

    def __init__(
        self,
        settings: AlertSettings,
        open_outbox: Callable[[], Outbox],
        metrics: Metrics,
        report_url: str | None = None,
    ) -> None:
        self._open_outbox = open_outbox
        self._metrics = metrics.deliveries
        hooks = make_hooks(settings, report_url)
        self._routes = [Route(hook, settings.max_retry_seconds, open_outbox, self._metrics) for hook in hooks]

    def __enter__(self) -> Self:
        with closing(self._open_outbox()) as outbox:
            for hook in sorted(outbox.hooks() - {route.hook.name for route in self._routes}):
                waiting = len(outbox.pending(hook))
                log.warning("Alerts (%d) wait for hook %s, which is gone. Give a hook that `name`", waiting, hook)
                self._metrics.set_waiting(hook, waiting)
        for route in self._routes:
            route.start()
        return self

    def __exit__(self, *_: object) -> None:
        for route in self._routes:
            route.stop()
        deadline = time.monotonic() + STOP_SECONDS
        for route in self._routes:
            route.join(max(deadline - time.monotonic(), 0))
        self._metrics.clear_waiting()  # in a group, the letters are now the next tracker's

    def wake(self) -> None:
        """Says that the outbox has new letters. Never blocks."""
        for route in self._routes:
            route.woken.set()

    def set_firing(self, alerts: Sequence[Alert]) -> None:
        """The stored alerts that now fire, of which Alertmanager is reminded. Never blocks."""
        for route in self._routes:
            route.firing = tuple(alerts)

    def drain(self, seconds: float) -> int:
        """Gives the hooks `seconds` to take everything, from when it is due. Returns how many letters are left."""
        self.wake()
        start = time.monotonic()
        with closing(self._open_outbox()) as outbox:
            while left := sum(len(outbox.pending(route.hook.name)) for route in self._routes):
                if time.monotonic() >= max(start, *(route.held_until for route in self._routes)) + seconds:
                    break
                time.sleep(0.05)
        return left


class Route(threading.Thread):
    """Serves one hook. A letter that fails is tried until it is taken, and those behind it wait."""

    def __init__(self, hook: Hook, max_retry: float, open_outbox: Callable[[], Outbox], metrics: Deliveries) -> None:
        super().__init__(name=f"hook {hook.name}", daemon=True)
        self.hook = hook
        self.woken = threading.Event()
        self.firing: tuple[Alert, ...] = ()
        self._max_retry = max_retry
        self._open_outbox = open_outbox
        self._metrics = metrics
        self._stopping = threading.Event()
        self._failures = 0
        self._retry_at = float("-inf")
        self._memory = AlertmanagerMemory(hook) if isinstance(hook, Alertmanager) else None

    @property
    def held_until(self) -> float:
        """When the last letter that was held back on purpose may go, on the monotonic clock."""
        return self._memory.held_until if self._memory else float("-inf")

    def stop(self) -> None:
        self._stopping.set()
        self.woken.set()

    def run(self) -> None:
        self._metrics.add_hook(self.hook.name)
        while not self._stopping.is_set():
            try:
                with closing(self._open_outbox()) as outbox:
                    self._serve(outbox)
            except Exception as error:  # such as a full disk: were the thread to end, alerts would stop in silence
                reason = str(error).rstrip(".") if isinstance(error, MonitorError) else type(error).__name__
                self._record(Attempt(self.hook.name, reason))
                self._stopping.wait(self._retry_at - time.monotonic())

    def _serve(self, outbox: Outbox) -> None:
        while not self._stopping.is_set():
            self._deliver(outbox)
            until_retry = self._retry_at - time.monotonic()
            self.woken.wait(until_retry if 0 < until_retry < POLL_SECONDS else POLL_SECONDS)
            self.woken.clear()

    def _deliver(self, outbox: Outbox) -> None:
        letters = outbox.pending(self.hook.name)
        self._metrics.set_waiting(self.hook.name, len(letters))
        if time.monotonic() < self._retry_at:
            return
        for letter in letters:
            if self._memory and self._memory.holds_back(letter.alert):
                continue
            if self._stopping.is_set() or not self._record(self.hook.send(letter.alert)):
                return
            outbox.acknowledge(letter)
            self.woken.set()  # to count what is left without a pause
            if self._memory:
                self._memory.sent(letter.alert)
        if self._memory and (attempt := self._memory.remind(self.firing)):
            self._record(attempt)

    def _record(self, attempt: Attempt) -> bool:
        """Counts the attempt and, if it failed, sets the time of the next. Returns whether it succeeded."""
        self._metrics.count(attempt.hook, delivered=attempt.error is None)
        if attempt.error is None:
            if self._failures:
                log.info("Hook %s takes alerts again", attempt.hook)
            self._failures = 0
            return True
        self._failures += 1
        seconds = max(back_off(self._failures, self._max_retry) * random.uniform(0.8, 1), attempt.retry_after)
        self._retry_at = time.monotonic() + seconds
        log.warning("Hook %s: %s. Its alerts are kept; next try in %.0f s", attempt.hook, attempt.error, seconds)
        return False


class AlertmanagerMemory:
    """Alertmanager holds alerts where other hooks take messages, so what it was told, and when, matters."""

    def __init__(self, hook: Alertmanager) -> None:
        self._hook = hook
        self._started = time.monotonic()
        self._fired_at: dict[str, float] = {}
        self._resolved: set[str] = set()
        self._remind_at = self.held_until = float("-inf")

    def holds_back(self, alert: Alert) -> bool:
        """Whether this resolution would end its alert before anybody has been told of it."""
        if alert.status == "firing":
            return False
        due = self._fired_at.get(alert.id, self._started) + self._hook.settings.min_firing_seconds
        self.held_until = max(self.held_until, due)
        return time.monotonic() < due

    def sent(self, alert: Alert) -> None:
        if alert.status == "firing":
            self._fired_at[alert.id] = time.monotonic()
        else:
            self._resolved.add(alert.id)

    def remind(self, firing: Sequence[Alert]) -> Attempt | None:
        """Sends the firing alerts again, if it is time. A list that lags behind the outbox revives no resolved one."""
        settings = self._hook.settings
        alerts = [alert for alert in firing if alert.kind in settings.kinds and alert.id not in self._resolved]
        if not alerts or time.monotonic() < self._remind_at:
            return None
        attempt = self._hook.resend(alerts)
        if attempt.error is None:
            self._remind_at = time.monotonic() + settings.resend_seconds
        return attempt


def back_off(failures: int, most: float) -> float:
    """The seconds to wait after so many failures in a row.

    >>> [back_off(failures, most=300.0) for failures in (1, 2, 3, 10, 100_000)]
    [1.0, 2.0, 4.0, 300.0, 300.0]
    """
    return min(2.0 ** min(failures - 1, 32), most)
