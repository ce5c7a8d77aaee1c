"""Events and progress on a terminal. Names from the user's files are printed as text, never as markup."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec
import typer

from monitor.errors import some
from monitor.events import Alert, Event, ModelEvent, Notice, Rejected, WindowEvent
from monitor.outputs.messages import WORDS, count

if TYPE_CHECKING:
    from rich.progress import Progress

MOST_REJECTIONS = 10
"""Of those that come together. The history has them all."""


class Printer:
    """Prints events as JSON lines or in plain words, and keeps count for a summary."""

    def __init__(self, as_json: bool, quiet_windows: bool = True, times: bool = False) -> None:
        self._as_json, self._quiet_windows, self._times = as_json, quiet_windows, times
        self._counts: Counter[str] = Counter()
        self._headed = False

    def __call__(self, events: Sequence[Event]) -> None:
        if self._as_json:
            sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(events))
            sys.stdout.flush()
        elif lines := list(self._lines(events)):
            typer.echo("\n".join(lines))

    def summary(self) -> None:
        if self._as_json:
            return
        counts = self._counts
        findings = ", ".join(f"{word} in {counts[kind]:,}" for kind, word in WORDS.items() if counts[kind])
        parts = [f"{count(counts['cells'], 'cell')} in {count(counts['windows'], 'window')}"]
        parts += [f"{counts['quiet']:,} quiet", findings, count(counts["alerts"], "alert")]
        parts += [f"{counts['rejected']:,} set aside as unreadable"] if counts["rejected"] else []
        typer.secho("\n" + "; ".join(filter(None, parts)) + ".", bold=True)

    def _lines(self, events: Sequence[Event]) -> Iterator[str]:
        n_rejected = 0
        for event in events:
            lines: Iterable[str] = ()
            match event:
                case WindowEvent():
                    quiet = event.judged and not event.findings
                    self._counts.update(event.findings, cells=event.n_a, windows=1, quiet=int(quiet))
                    if self._quiet_windows or not quiet:
                        if not self._headed:
                            self._headed = True
                            heading = f"{'Window':<28} {'Cells':>7} {'N_new':>6} {'N_th':>6}  Result"
                            yield typer.style(" " * 22 * self._times + heading, bold=True)
                        lines = [_window(event)]
                case Alert():
                    self._counts["alerts"] += event.status == "firing"
                    lines = _alert(event)
                case ModelEvent():
                    lines = [typer.style(plain(describe_model(event)), "cyan")]
                case Rejected():
                    self._counts["rejected"] += 1
                    n_rejected += 1
                    lines = [_rejected(event)] if n_rejected <= MOST_REJECTIONS else []
                case Notice():
                    lines = [typer.style(f"Note: {plain(event.message)}", "yellow")]
            stamp = f"{when(event)}  " if self._times else ""
            yield from (stamp + line for line in lines)
        if n_rejected > MOST_REJECTIONS:
            yield f"... and {n_rejected - MOST_REJECTIONS:,} more were set aside."


def plain(text: str) -> str:
    """Without the characters that a terminal would act on.

    >>> print(plain("A01\\x1b[2J"))
    A01\\x1b[2J
    """
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def when(event: Event) -> str:
    return f"{(event.time or '')[:19].replace('T', ' ')}Z"


def describe_model(event: ModelEvent) -> str:
    outcome = "took over" if event.status == "adopted" else "stays"
    return f"Model {event.model} {outcome} ({event.cause})" + (f": {'; '.join(event.changes)}" if event.changes else "")


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(head, justify="right" if head == "Cells" else "left", overflow="fold") for head in heads)
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*map(plain, row))
    Console(markup=False, emoji=False, highlight=False).print(grid)


@contextmanager
def progress(as_json: bool = False) -> Iterator["Progress"]:
    """Bars on standard error, if that is a terminal. They vanish at the end."""
    from rich.console import Console
    from rich.progress import Progress

    hidden = not sys.stderr.isatty() or (as_json and sys.stdout.isatty())
    with Progress(
        console=Console(stderr=True), transient=True, disable=hidden, redirect_stdout=sys.stdout.isatty()
    ) as bars:
        yield bars


def _window(event: WindowEvent) -> str:
    name = (
        " ".join(filter(None, (event.feed, event.plate, event.well, event.timepoint))) if event.well else event.window
    )
    name = plain(f"{name} ({event.treatment})" if event.treatment else name)
    found = [WORDS[kind] for kind in event.findings] + ([] if event.judged else ["not tested"])
    result = typer.style(", ".join(found), "red" if event.new_cluster else "yellow") if found else "quiet"
    n_new, n_th = (event.n_new, event.n_th) if event.judged else ("-", "-")
    return f"{name:<28} {event.n_a:>7,} {n_new:>6} {n_th:>6}  {result}"


def _alert(alert: Alert) -> Iterator[str]:
    if alert.status == "resolved":
        yield typer.style(plain(f"Resolved {alert.id}: {alert.summary}"), "green")
        return
    yield typer.style(plain(f"ALERT {alert.id}: {alert.summary}"), "red", bold=True)
    evidence = alert.evidence
    facts = {
        "wells": some([f"{well} ({cells})" for well, cells in evidence.wells.items()]),
        "treatments": some([f"{name} ({cells})" for name, cells in evidence.treatments.items()]),
        "nearest cluster": evidence.nearest_cluster,
        "set apart by": ", ".join(f"{trait.feature} ({trait.effect:+.1f} SD)" for trait in evidence.features[:3]),
    }
    yield from (plain(f"    {what}: {fact}") for what, fact in facts.items() if fact)


def _rejected(event: Rejected) -> str:
    place = "".join(f", {word} {at}" for word, at in (("offset", event.offset), ("row", event.row)) if at is not None)
    return typer.style(plain(f"Set aside {event.source}{place}: {event.reason}"), "yellow")
