"""What reclustering learns from real cells, and what it leaves alone. No cell is used twice."""

import numpy as np

from benchmarks.data import data_folder
from benchmarks.parts import run_parts
from monitor.events import ModelEvent
from tests.support.lab import Lab, fitted, real_cells, some_of

_N_REFERENCE = 3000


def _shuffled(name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    x, about = real_cells(data_folder() / f"{name}.parquet")
    rows = rng.permutation(np.flatnonzero(about["label"].notna()))
    return x[rows], about["label"].to_numpy(object)[rows]


def _names(lab: Lab, x: np.ndarray) -> np.ndarray:
    """The cluster of each cell, judged in windows of 500."""
    places = [lab.judge(part).cluster for part in np.array_split(x, -(-len(x) // 500))]
    return np.array([*(cluster.name for cluster in lab.model.clusters), ""])[np.concatenate(places)]


def _f1(called: np.ndarray, true: np.ndarray) -> float:
    return 2 * (called & true).sum() / (called.sum() + true.sum())


def arrivals(seed: int) -> str:
    """Two classes are hidden. Each in turn is 25 of the 150 cells of eight windows; the rest are the test."""
    rng, lines = np.random.default_rng(seed), []
    for name in ("samusik", "pendigits", "hipc"):
        x, labels = (column[:30_000] for column in _shuffled(name, rng))
        classes, counts = np.unique(labels, return_counts=True)
        hidden = rng.choice(classes[(counts >= 300) & (counts < len(x) / 5)], 2, replace=False)
        known, arriving = np.flatnonzero(~np.isin(labels, hidden)), [np.flatnonzero(labels == k) for k in hidden]
        reference, quiet, test = np.split(known, [n := min(_N_REFERENCE, len(known) // 3), n + 16 * 125])
        shown = some_of(labels, rng)
        lab = Lab(first := fitted(x[reference], shown[reference]), enabled=True)
        for new, others in zip(arriving, np.split(quiet, 2), strict=True):
            for rows in zip(np.split(new[:200], 8), np.split(others, 8), strict=True):
                lab.see(x[np.concatenate(rows)])
        taught = np.concatenate([reference, *(new[:200] for new in arriving)])
        test = rng.permutation(np.concatenate([test, *(new[200:] for new in arriving)]))
        ours, best = (_names(each, x[test]) for each in (lab, Lab(fitted(x[taught], shown[taught]))))
        old = test[np.isin(test, known)]
        before = (_names(Lab(first), x[old]) == labels[old]).mean()
        after = (ours == labels[test])[np.isin(test, old)].mean()
        scores = [
            f"{max((_f1(ours == found, labels[test] == k) for found in lab.discovered()), default=0):.2f} "
            f"({_f1(best == k, labels[test] == k):.2f} if labelled)"
            for k in hidden
        ]
        lines.append(
            f"{name}, hiding {' then '.join(hidden)}: {len(lab.alerts())} alerts, {len(lab.discovered())} clusters, "
            f"F1 {' and '.join(scores)}; accuracy on the old classes {before:.3f} before, {after:.3f} after"
        )
    return "\n".join(lines)


def creep(seed: int) -> str:
    """A class of hipc rises from 0 to 10% over 300 windows of 300, with a reclustering every 20."""
    rng = np.random.default_rng(seed)
    x, labels = _shuffled("hipc", rng)
    classes, counts = np.unique(labels, return_counts=True)
    hidden = rng.choice(classes[counts >= 5000])
    new, known = iter(x[labels == hidden]), x[labels != hidden]
    lab = Lab(fitted(known[:_N_REFERENCE], some_of(labels[labels != hidden][:_N_REFERENCE], rng)), every_windows=20)
    for i, others in enumerate(np.split(known[_N_REFERENCE:][: 300 * 300], 300)):
        n = rng.binomial(300, 0.1 * i / 299)
        lab.see(np.vstack([others[n:], *(next(new) for _ in range(n))]))
    return f"Class {hidden}: alerts at {[alert.window for alert in lab.alerts()]}, clusters {lab.discovered()}"


def steady(seed: int) -> str:
    """Fifty reclusterings, one every five quiet windows of hipc, with some of the reference labelled and with none."""
    rng, lines = np.random.default_rng(seed), []
    x, labels = _shuffled("hipc", rng)
    for share in (0.15, 0):
        lab = Lab(first := fitted(x[:_N_REFERENCE], some_of(labels[:_N_REFERENCE], rng, share)), every_windows=5)
        for cells in np.split(x[_N_REFERENCE:][: 250 * 500], 250):
            lab.see(cells)
        events = [event for event in lab.events if isinstance(event, ModelEvent)]
        lines.append(
            f"{share:.0%} labelled: {sum(e.status == 'adopted' for e in events)} of {len(events)} models adopted, "
            f"{len(first.clusters)} clusters before and {len(lab.model.clusters)} after, {len(lab.alerts())} alerts, "
            f"changes {[change for event in events for change in event.changes]}"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    run_parts(__doc__, arrivals, creep, steady)
