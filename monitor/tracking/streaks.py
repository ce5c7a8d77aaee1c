"""Alerts for the everyday findings, which matter only when they persist or show in control wells."""

from typing import get_args

from msgspec.structs import replace

from monitor.events import Alert, Finding, Notice, WindowEvent
from monitor.tracking.state import Fit, State, Streak
from monitor.tracking.tally import Tally

EVERYDAY: tuple[Finding, ...] = tuple(kind for kind in get_args(Finding) if kind != "new_cluster")
_RECENT, _PERSISTS, _OVER = 16, 14, 2
"""Longer than a row of a plate that holds one treatment."""
_RECENT_CONTROLS, _IN_CONTROLS = 4, 3
_RECENT_FIT = 24


def follow_findings(state: State, event: WindowEvent) -> list[Alert]:
    """The alerts that this window fires or resolves. What a new phenotype accounts for has its own alert."""
    accounted_for = {"mix", "shift", "outliers"} if event.new_cluster or event.phenotypes else set()
    alerts = []
    for kind in EVERYDAY:
        key, found = f"{kind}/{event.feed or ''}", kind in event.findings
        if (found and kind in accounted_for) or not (found or key in state.streaks):
            continue
        streak = _extended(state.streaks.get(key, Streak(kind)), event, found)
        in_controls = sum(streak.controls) >= _IN_CONTROLS
        counts = streak.tally.evidence(state.ledger.controls_seen)
        if not streak.alert and found and (in_controls or sum(streak.recent) >= _PERSISTS):
            where = "Control wells show" if in_controls else f"{sum(streak.recent)} of the latest windows show"
            summary = f"{where} {kind}. {event.details[kind]}"
            alert = Alert(
                id=state.next_id(kind),
                kind=kind,
                status="firing",
                window=event.window,
                summary=summary,
                evidence=counts,
            )
            streak = replace(streak, alert=alert)
            alerts.append(alert)
        elif streak.alert and len(streak.recent) == _RECENT and sum(streak.recent) <= _OVER and not in_controls:
            summary = f"The latest windows no longer show {kind}."
            alerts.append(
                replace(streak.alert, status="resolved", window=event.window, summary=summary, evidence=counts)
            )
            streak = Streak(kind)
        state.streaks[key] = streak
        if not (streak.alert or any(streak.recent) or any(streak.controls)):
            del state.streaks[key]
    return alerts


def _extended(streak: Streak, event: WindowEvent, found: bool) -> Streak:
    tally = streak.tally if streak.alert or any(streak.recent) or any(streak.controls) else Tally()
    return replace(
        streak,
        recent=(*streak.recent, found)[-_RECENT:],
        controls=(*streak.controls, found)[-_RECENT_CONTROLS:] if event.control else streak.controls,
        tally=tally.add(event, event.n_a) if found else tally,
    )


def follow_fit(state: State, event: WindowEvent) -> list[Notice]:
    """Says so, once, when most windows are unlike the reference."""
    recent = (*state.fit.recent, event.new_cluster or "shift" in event.findings)[-_RECENT_FIT:]
    was_noticed = state.fit.noticed
    state.fit = Fit(recent, sum(recent) > _RECENT_FIT * (0.25 if was_noticed else 0.75))
    if was_noticed or not state.fit.noticed:
        return []
    message = (
        f"The reference does not fit the feed: {sum(recent)} of the last {len(recent)} windows fired or had shifted. "
        "Unless that is expected, fit on wells from these plates, name the control wells, or accept the shift."
    )
    return [Notice(kind="misfit", message=message, window=event.window)]
