"""Findings and alerts in words, and as Slack and Alertmanager take them."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from html import escape
from typing import Any
from urllib.parse import quote, urldefrag

from monitor.errors import some
from monitor.events import Alert, Example, Finding

WORDS: dict[Finding, str] = {
    "new_cluster": "new cluster",
    "bad_data": "bad data",
    "cell_loss": "few cells",
    "shift": "shifted",
    "mix": "unusual mix",
    "outliers": "outliers",
}
"""Said of a window or a well, with what matters most first."""
TITLES: dict[Finding, str] = {
    "new_cluster": "New phenotype",
    "mix": "Changed mix of known clusters",
    "shift": "Population shift",
    "outliers": "Too many outliers",
    "cell_loss": "Cell loss",
    "bad_data": "Bad data",
}
"""Said of an alert."""

SLACK_TEXT_LIMIT = 3000
LIFETIME = timedelta(days=1)
"""How long Alertmanager keeps an alert that is not sent again: long, so that an outage here resolves nothing."""
TEST_PREFIX = "test-"
TEST_LIFETIME = timedelta(minutes=5)
"""Nothing resolves a test alert, whose id has the prefix, so it ends by itself."""
CLOCK_SKEW = timedelta(minutes=1)
"""A resolution is dated back by this. Alertmanager ignores one that lies in its future."""


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def title(alert: Alert) -> str:
    return f"{'Resolved: ' if alert.status == 'resolved' else ''}{TITLES[alert.kind]} ({alert.id})"


def report_link(alert: Alert, report_url: str) -> str:
    """The alert's own place in the report."""
    return f"{urldefrag(report_url).url}#{quote(alert.id, safe='')}"


def describe(alert: Alert) -> str:
    """The evidence as plain lines, enough to go and look at the cells."""
    evidence = alert.evidence
    facts = {
        "Cells": f"{evidence.cells:,} ({evidence.share:.1%})",
        "Windows": f"{evidence.windows:,}, first {evidence.first_seen}",
        "Replicated": "yes" if evidence.replicated else "no",
        "In controls": {True: "yes", False: "no", None: None}[evidence.in_controls],
        "Plates": some(list(evidence.plates)),
        "Wells": some(list(evidence.wells)),
        "Treatments": some(list(evidence.treatments)),
        "Nearest cluster": evidence.nearest_cluster,
        "Differs in": some([f"{trait.feature} ({trait.effect:+.1f} SD)" for trait in evidence.features]),
        "Look at": "; ".join(map(_place, evidence.examples[:3])),
    }
    return "\n".join(f"{name}: {fact}" for name, fact in facts.items() if fact)


def _place(cell: Example) -> str:
    parts = {"plate": cell.plate, "well": cell.well, "image": cell.image, "object": cell.object}
    return ", ".join(f"{name} {value}" for name, value in parts.items() if value) or cell.window


def slack_message(alert: Alert, report_url: str | None) -> dict[str, Any]:
    """Users' text goes only where Slack reads no markup, so a treatment named `<!channel>` calls nobody.

    Services that imitate Slack read `text` as Markdown. There it stands in a code block, which it cannot close.
    """
    parts = [title(alert), alert.summary, describe(alert)]
    blocks = [_section("plain_text", _slack_text(part), emoji=False) for part in parts if part]
    text = "```\n" + _slack_text("\n".join(parts).replace("`", "'")) + "\n```"
    if report_url:
        link = escape(report_link(alert, report_url), quote=False)
        blocks.append(_section("mrkdwn", f"<{link}|Open the report>"))
        text += f"\n{link}"
    return {"text": text, "blocks": blocks, "unfurl_links": False}


def _section(markup: str, text: str, **options: bool) -> dict[str, Any]:
    return {"type": "section", "text": {"type": markup, "text": text, **options}}


def _slack_text(text: str) -> str:
    """Slack refuses a longer block, and a refused alert would hold up those behind it."""
    text = escape(text, quote=False)
    return text if len(text) <= SLACK_TEXT_LIMIT else text[: SLACK_TEXT_LIMIT - 1] + "…"


def alertmanager_alert(
    alert: Alert, labels: Mapping[str, str], report_url: str | None, now: datetime
) -> dict[str, Any]:
    """Labels are the alert's identity, so whatever can change is an annotation. `now` is the wall clock's."""
    lifetime = TEST_LIFETIME if alert.id.startswith(TEST_PREFIX) else LIFETIME
    starts, ends = (now, now + lifetime) if alert.status == "firing" else (now - CLOCK_SKEW, now - CLOCK_SKEW)
    name = "ClusterMonitor" + alert.kind.title().replace("_", "")
    return {
        "labels": {"severity": "warning", **labels, "alertname": name, "kind": alert.kind, "alert_id": alert.id},
        "annotations": {"summary": alert.summary, "description": describe(alert), "window": alert.window},
        "startsAt": starts,
        "endsAt": ends,
        **({"generatorURL": report_link(alert, report_url)} if report_url else {}),
    }
