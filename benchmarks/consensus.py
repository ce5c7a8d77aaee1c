"""`monitor.consensus` beside its peers, with and without each step, and on a million rows.

Accuracy is the adjusted Rand index (ARI) on the eight pools of 100 k-means results published by Huang, Wang and Lai
(2018). Each draw takes 20 members of a pool, and every method is told the true number of classes.
"""

import argparse
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import average, fcluster
from scipy.linalg import eigh
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks.data import data_folder
from monitor.arrays import Ints
from monitor.clustering.hypergraph import collapse, cross
from monitor.clustering.members import kmeans
from monitor.clustering.yacht import DEFAULT, PUBLISHED, Variant, consensus, suggest_n_clusters

Method = Callable[[Ints, int], Ints]

N_MEMBERS = 20
STANDARD_DRAWS = range(3)
FURTHER_DRAWS = range(100, 110)  # the default was chosen on draws 10 to 17


def lwea(base_labels: Ints, n_clusters: int) -> Ints:
    """Locally weighted evidence accumulation: average linkage on the weighted co-association of all pairs of rows."""
    graph, vertex = collapse(base_labels)
    h = graph.h.toarray()
    together = (h * graph.weights @ h.T)[np.ix_(vertex, vertex)]
    return fcluster(average(graph.n_members - squareform(together, checks=False)), n_clusters, "maxclust")


def lwgp(base_labels: Ints, n_clusters: int) -> Ints:
    """Locally weighted graph partitioning: a spectral cut of the graph between rows and base clusters."""
    graph, vertex = collapse(base_labels)
    b = graph.h.multiply(graph.weights).tocsr()
    between = cross(b, graph.sizes / b.sum(axis=1), b)
    vectors = eigh(between, np.diag(between.sum(axis=1)))[1][:, -n_clusters:]
    return kmeans(normalize(b @ vectors)[vertex], n_clusters, np.random.default_rng(0), n_starts=3)


def peers() -> dict[str, Method]:
    from ccHBGF import find_consensus

    return {
        "monitor.consensus": consensus,
        "  with the count it suggests": lambda base_labels, _: consensus(base_labels, suggest_n_clusters(base_labels)),
        "YACHT as published": partial(consensus, variant=PUBLISHED),
        "LWEA": lwea,
        "LWGP": lwgp,
        "ccHBGF": partial(find_consensus, random_state=0),
    }


def ablation() -> dict[str, Method]:
    variants: dict[str, Variant] = {
        "default": DEFAULT,
        "  with random walks": replace(DEFAULT, alpha=PUBLISHED.alpha),
        "  with sweeps": replace(DEFAULT, max_sweeps=PUBLISHED.max_sweeps),
        "  with sweeps, H and F steps": replace(DEFAULT, max_sweeps=PUBLISHED.max_sweeps, eta=PUBLISHED.eta),
        "  with whitening": replace(DEFAULT, whitened=True),
        "  without scaling": replace(DEFAULT, scaled=False),
        "  without merging": replace(DEFAULT, split=1),
        "published": PUBLISHED,
        "  without random walks": replace(PUBLISHED, alpha=None),
        "  without H and F steps": replace(PUBLISHED, eta=0),
        "  principal axes for sweeps": replace(PUBLISHED, eta=0, max_sweeps=0, order_free=True),
    }
    return {name: partial(consensus, variant=variant) for name, variant in variants.items()}


def trials(method: Method, pool: Path) -> Iterator[tuple[float, float]]:
    """ARI and CPU seconds for each draw, the standard ones first."""
    with np.load(pool) as arrays:
        members, truth = arrays["members"], arrays["gt"].ravel()
    for draw in (*STANDARD_DRAWS, *FURTHER_DRAWS):
        base_labels = members[:, np.random.default_rng(draw).choice(members.shape[1], N_MEMBERS, replace=False)]
        start = time.process_time()
        labels = method(base_labels, len(np.unique(truth)))
        seconds = time.process_time() - start
        yield adjusted_rand_score(truth, labels), seconds


def compare(methods: dict[str, Method]) -> None:
    pools = sorted((data_folder() / "pools").glob("*.npz"))
    print("ARI of each pool on the standard draws, the means on those and on further draws, and median CPU seconds")
    print(f"{'':30}" + "".join(f"{name:>9}" for name in (*(pool.stem for pool in pools), "standard", "further", "s")))
    for name, method in methods.items():
        scores, seconds = np.array([list(trials(method, pool)) for pool in pools]).T
        standard, further = np.split(scores, [len(STANDARD_DRAWS)])
        row = (*standard.mean(axis=0), standard.mean(), further.mean(), np.median(seconds))
        print(f"{name:30}" + "".join(f"{value:9.3f}" for value in row), flush=True)


def simulated_run(n_rows: int, n_classes: int) -> tuple[float, float, float]:
    """CPU seconds, the process's peak GB (on Linux), and ARI, on labels so noisy that nearly every row is distinct."""
    rng = np.random.default_rng(0)
    truth = rng.integers(n_classes, size=n_rows)
    base_labels = np.empty((n_rows, N_MEMBERS), dtype=np.int64)
    for member in base_labels.T:
        classes = np.where(rng.random(n_rows) < 0.2, rng.integers(n_classes, size=n_rows), truth)
        member[:] = 3 * classes + rng.integers(3, size=n_rows)
    start = time.process_time()
    labels = consensus(base_labels, n_classes)
    seconds = time.process_time() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, adjusted_rand_score(truth, labels)


def scale() -> None:
    print(f"{'classes':>8}{'rows':>11}{'CPU s':>8}{'peak GB':>9}{'ARI':>7}")
    for n_classes in (10, 30):
        for n_rows in (100_000, 1_000_000):
            with ProcessPoolExecutor(1, initializer=threadpool_limits, initargs=(1,)) as fresh_process:
                seconds, peak, score = fresh_process.submit(simulated_run, n_rows, n_classes).result()
            print(f"{n_classes:8}{n_rows:11,}{seconds:8.1f}{peak:9.2f}{score:7.3f}", flush=True)


def main() -> None:
    parts = {"peers": lambda: compare(peers()), "ablation": lambda: compare(ablation()), "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="peers")
    with threadpool_limits(1):
        parts[parser.parse_args().part]()


if __name__ == "__main__":
    main()
