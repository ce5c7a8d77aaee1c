"""The `metrics` and `alerts` sections of the configuration."""

from typing import Annotated, get_args

from msgspec import Meta, Struct

from monitor.events import Finding

DEFAULT_PORT = 9464
FINDINGS: tuple[Finding, ...] = get_args(Finding)

Seconds = Annotated[float, Meta(gt=0, le=3600)]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")]


class MetricsSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The listener for metrics, health checks and the report."""

    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    """Unset, a live run listens on `DEFAULT_PORT` and a replay does not listen. 0 takes any free port."""
    stuck_after_seconds: Seconds = 300.0
    """Liveness fails when the loop has not turned, or waiting input has not been read, for this long."""


class HookSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where alerts go. A key that ends in `_env` names the environment variable that holds the value."""

    url: str | None = None
    url_env: Variable | None = None
    token_env: Variable | None = None
    """A bearer token."""
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,64}\Z")] | None = None
    """Stands for the hook in logs, metrics and the outbox. By default its type and position, such as `webhook-1`."""
    kinds: Annotated[tuple[Finding, ...], Meta(min_length=1)] = FINDINGS
    timeout_seconds: Seconds = 10.0

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("a hook needs either `url` or `url_env`, and not both")


class WebhookSettings(HookSettings, frozen=True, kw_only=True):
    secret_env: Variable | None = None
    """The key that signs each request."""


class SlackSettings(HookSettings, frozen=True, kw_only=True):
    pass


class AlertmanagerSettings(HookSettings, frozen=True, kw_only=True):
    labels: dict[Variable, str] = {}
    """Added to each alert. Monitors that share an Alertmanager need different ones, or their alerts would merge."""
    resend_seconds: Seconds = 60.0
    min_firing_seconds: Annotated[float, Meta(ge=0, le=300)] = 45.0
    """A resolution waits for this. Alertmanager tells nobody of an alert that ends within its `group_wait`."""


class AlertSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    webhooks: tuple[WebhookSettings, ...] = ()
    slack: tuple[SlackSettings, ...] = ()
    alertmanager: tuple[AlertmanagerSettings, ...] = ()
    report_url: Annotated[str, Meta(pattern=r"^https?://[!#-;=?-\[\]_a-z~]+\Z")] | None = None
    """The address at which people reach the report, where that is not the listener's own."""
    max_retry_seconds: Seconds = 300.0
    """The back-off between tries doubles from one second up to this."""

    def __post_init__(self) -> None:
        if len(self.hooks()) < len(self.webhooks) + len(self.slack) + len(self.alertmanager):
            raise ValueError("two hooks have the same `name`; give each its own")

    def hooks(self) -> dict[str, HookSettings]:
        """Every hook, by name."""
        types: dict[str, tuple[HookSettings, ...]]
        types = {"webhook": self.webhooks, "slack": self.slack, "alertmanager": self.alertmanager}
        return {hook.name or f"{word}-{n}": hook for word, hooks in types.items() for n, hook in enumerate(hooks, 1)}

    def hooks_for(self, kind: Finding) -> list[str]:
        """The names of the hooks that take alerts of this kind."""
        return [name for name, hook in self.hooks().items() if kind in hook.kinds]
