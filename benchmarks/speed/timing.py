"""Contestants take turns, so that whatever else the machine does falls on all alike."""

import os
import resource
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tests.support.command import command

DEFAULTS = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
"""The environment of a user who has tuned nothing."""


class Cost(NamedTuple):
    """In seconds, for one cell or one command."""

    wall: float
    cpu: float


Contestant = Callable[[], Cost]


def timed(work: Callable[[], object], n_cells: int = 1, at_least: float = 0.0) -> Contestant:
    """Repeats `work` for `at_least` seconds. CPU time includes all threads, and children that have ended."""

    def clocks() -> Cost:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return Cost(time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime)

    def turn() -> Cost:
        start, done = clocks(), 0
        while not done or time.perf_counter() < start.wall + at_least:
            work()
            done += n_cells
        return Cost(*((now - then) / done for now, then in zip(clocks(), start, strict=True)))

    return turn


def on_one_core(*arguments: object) -> None:
    core = {max(os.sched_getaffinity(0))}
    command(*arguments, env=DEFAULTS | {"OMP_NUM_THREADS": "1"}, preexec_fn=lambda: os.sched_setaffinity(0, core))


def on_all_cores(*arguments: object) -> None:
    command(*arguments, env=DEFAULTS)


def race(contestants: Mapping[str, Contestant], rounds: int) -> dict[str, Cost]:
    """Each contestant's least wall time and least CPU time."""
    turns = [[turn() for turn in contestants.values()] for _ in range(rounds)]
    costs = zip(contestants, zip(*turns, strict=True), strict=True)
    return {name: Cost(*map(min, zip(*own, strict=True))) for name, own in costs}


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*entries: str) -> None:
    print("|", " | ".join(entries), "|", flush=True)


def show_rates(title: str, costs: Mapping[str, Cost]) -> None:
    """A table in Markdown, with ratios to the first contestant."""
    heading(title, "", "Cells/s", "Ratio", "Cells/CPU-s", "Ratio")
    first = next(iter(costs.values()))
    for name, (wall, cpu) in costs.items():
        row(name, f"{1 / wall:,.0f}", f"{first.wall / wall:.3g}", f"{1 / cpu:,.0f}", f"{first.cpu / cpu:.3g}")


def show_seconds(title: str, costs: Mapping[str, Cost]) -> None:
    heading(title, "", "Seconds", "CPU seconds")
    for name, (wall, cpu) in costs.items():
        row(name, f"{wall:.2f}", f"{cpu:.2f}")
