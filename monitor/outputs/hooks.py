"""Sends alerts over HTTP. A hook's address may be a secret, so only its name ever leaves this module."""

import hmac
import logging
import os
import re
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import NamedTuple
from urllib.parse import quote
from uuid import uuid4

import msgspec

from monitor.errors import MonitorError
from monitor.events import Alert, Evidence
from monitor.outputs.messages import TEST_PREFIX, alertmanager_alert, report_link, slack_message
from monitor.outputs.settings import AlertmanagerSettings, AlertSettings, HookSettings, WebhookSettings

MAX_RETRY_AFTER_SECONDS = 3600.0


class BadHook(MonitorError):
    pass


class Attempt(msgspec.Struct, frozen=True):
    """How one request fared."""

    hook: str
    error: str | None = None
    """None if the hook accepted it. Safe to show: it quotes neither the address nor the reply."""
    retry_after: float = 0.0
    """The seconds that the hook asked to be left alone."""


class Request(NamedTuple):
    body: bytes
    headers: dict[str, str]


class Hook(ABC):
    """One receiver. Its address and secrets are read and checked on construction, before any alert needs them."""

    path = ""

    def __init__(self, name: str, settings: HookSettings, report_url: str | None) -> None:
        import httpx

        for library in ("httpx", "httpcore"):  # below this level they log each address
            logging.getLogger(library).setLevel(logging.WARNING)
        self.name = name
        self.report_url = report_url
        self._timeout = settings.timeout_seconds
        self._headers = {"Content-Type": "application/json", "User-Agent": "cluster-monitor"}
        if settings.token_env:
            token = self._secret(settings.token_env)
            if not re.fullmatch(r"[!-~]+", token):
                raise BadHook(f"Hook {name}: {settings.token_env} must hold the token alone, in ASCII without spaces.")
            self._headers["Authorization"] = f"Bearer {token}"
        try:
            url = httpx.URL(self._secret(settings.url_env) if settings.url_env else settings.url or "")
            valid = url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16
        except (httpx.InvalidURL, UnicodeError):
            valid = False
        if not valid:
            raise BadHook(f"Hook {name}: {settings.url_env or 'url'} must be an address like https://host/path.")
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(self.path) + self.path) if self.path else url

    def _secret(self, variable: str) -> str:
        if value := os.environ.get(variable, "").strip():
            return value
        raise BadHook(f"Hook {self.name} needs the environment variable {variable}, which is empty or unset. Set it.")

    @abstractmethod
    def request(self, alert: Alert) -> Request: ...

    def send(self, alert: Alert) -> Attempt:
        """Tries once, and blocks until the hook answers or times out. A failure is returned, not raised."""
        return self._post(self.request(alert))

    def _post(self, request: Request) -> Attempt:
        import httpx

        headers = self._headers | request.headers
        try:
            # The reply's body is never read: it could be endless, or quote the address.
            with httpx.stream("POST", self._url, content=request.body, headers=headers, timeout=self._timeout) as reply:
                if reply.is_success:
                    return Attempt(self.name)
                error = f"HTTP {reply.status_code} {responses.get(reply.status_code, '')}".strip()
                return Attempt(self.name, error, retry_after(reply.headers.get("Retry-After", ""), time.time()))
        except httpx.TimeoutException:
            return Attempt(self.name, f"no answer within {self._timeout:g} s")
        except (httpx.HTTPError, OSError, UnicodeError) as failure:
            return Attempt(self.name, _reason(failure))


class Webhook(Hook):
    def __init__(self, name: str, settings: WebhookSettings, report_url: str | None) -> None:
        super().__init__(name, settings, report_url)
        self._key = os.fsencode(self._secret(settings.secret_env)) if settings.secret_env else None

    def request(self, alert: Alert) -> Request:
        body = msgspec.json.encode(alert)
        headers = {"Idempotency-Key": f"{quote(alert.id, safe='')}:{alert.status}"}
        if self.report_url:
            headers["Link"] = f'<{report_link(alert, self.report_url)}>; rel="related"'
        if self._key:
            timestamp = str(int(time.time()))
            signature = hmac.digest(self._key, timestamp.encode() + b"." + body, "sha256").hex()
            headers |= {"X-Cluster-Monitor-Timestamp": timestamp, "X-Cluster-Monitor-Signature": f"sha256={signature}"}
        return Request(body, headers)


class Slack(Hook):
    def request(self, alert: Alert) -> Request:
        return Request(msgspec.json.encode(slack_message(alert, self.report_url)), {})


class Alertmanager(Hook):
    path = "/api/v2/alerts"

    def __init__(self, name: str, settings: AlertmanagerSettings, report_url: str | None) -> None:
        super().__init__(name, settings, report_url)
        self.settings = settings

    def request(self, alert: Alert) -> Request:
        return self._batch([alert])

    def resend(self, firing: Sequence[Alert]) -> Attempt:
        """Alertmanager forgets its alerts when it restarts, so those that still fire are sent again and again."""
        return self._post(self._batch(firing))

    def _batch(self, alerts: Sequence[Alert]) -> Request:
        now = datetime.now(UTC)
        batch = [alertmanager_alert(alert, self.settings.labels, self.report_url, now) for alert in alerts]
        return Request(msgspec.json.encode(batch), {})


def make_hooks(settings: AlertSettings, report_url: str | None = None) -> list[Hook]:
    """The configured hooks. A report address in the settings overrules the one given."""
    link = settings.report_url or report_url

    def make(name: str, hook: HookSettings) -> Hook:
        match hook:
            case WebhookSettings():
                return Webhook(name, hook, link)
            case AlertmanagerSettings():
                return Alertmanager(name, hook, link)
            case _:
                return Slack(name, hook, link)

    return [make(name, hook) for name, hook in settings.hooks().items()]


def retry_after(header: str, now: float) -> float:
    """The seconds that a Retry-After header asks for, up to an hour; 0 if it cannot be read.

    >>> retry_after("120", now=0), retry_after("Thu, 01 Jan 1970 00:01:00 GMT", now=15), retry_after("soon", now=0)
    (120.0, 45.0, 0.0)
    """
    try:
        date = parsedate_tz(header)
        seconds = float(mktime_tz(date) - now if date else int(header))
    except (ValueError, OverflowError):
        return 0.0
    return min(max(seconds, 0.0), MAX_RETRY_AFTER_SECONDS)


def _reason(failure: BaseException) -> str:
    """The cause in fixed words. An exception's own text may hold the host's name or the reply."""
    cause: BaseException | None = failure
    while cause:
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed ({getattr(cause, 'reason', None) or type(cause).__name__})"
        if isinstance(cause, OSError) and cause.strerror:
            return cause.strerror
        cause = cause.__cause__ or cause.__context__
    return f"the request failed ({type(failure).__name__})"


def send_test_alert(settings: AlertSettings) -> list[Attempt]:
    """Sends each hook one made-up alert of a kind that it takes, all at once. Nothing is stored or tried again."""
    hooks = make_hooks(settings)
    if not hooks:
        raise BadHook("No hook is configured. Add one under alerts.webhooks, alerts.slack or alerts.alertmanager.")

    def try_out(hook: Hook) -> Attempt:
        alert = Alert(
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            id=f"{TEST_PREFIX}{uuid4().hex[:8]}",
            kind=settings.hooks()[hook.name].kinds[0],
            status="firing",
            window="test",
            summary="This is a test of cluster-monitor's alerts. Nothing was found.",
            evidence=Evidence(cells=0, share=0.0, windows=0, first_seen="test"),
        )
        return hook.send(alert)

    with ThreadPoolExecutor(len(hooks)) as pool:
        return list(pool.map(try_out, hooks))
