"""Table 4 of Li and Jeremic (2018) beside ours: SEA's micro-precision on the unlabelled rows of two UCI data sets.

Each seed draws an ensemble, and for each p a fresh random set of labelled rows, with N_r / N_u = p.
"""

import argparse
from typing import get_args

import numpy as np
import pyarrow.parquet as pq

from benchmarks.data import data_folder
from monitor.arrays import Floats, Ints
from monitor.clustering.labels import UNLABELLED
from monitor.clustering.members import ensemble
from monitor.clustering.sea import sea
from monitor.clustering.settings import MemberKind, Recipe

PERCENTS = (3, 5, 10, 15, 20, 25, 30)
PAPER = {
    "ionosphere": (0.7586, 0.8047, 0.8716, 0.8594, 0.8662, 0.8760, 0.8644),
    "balance_scale": (0.6048, 0.6251, 0.6770, 0.6772, 0.6692, 0.6849, 0.6964),
}


def load(name: str) -> tuple[Floats, Ints]:
    table = pq.read_table(data_folder() / f"{name}.parquet")
    _, truth = np.unique(table["label"].to_pylist(), return_inverse=True)
    return np.column_stack(table.drop_columns("label").columns), truth


def micro_precision(labels: Ints, truth: Ints) -> float:
    """The share of rows that are in their cluster's commonest class. A row left without a label counts as wrong."""
    return sum(np.bincount(truth[labels == k]).max() for k in set(labels) - {UNLABELLED}) / len(truth)


def score(base_labels: Ints, truth: Ints, percent: int, rng: np.random.Generator) -> float:
    n_r = round(len(truth) * percent / (100 + percent))
    hidden = rng.permutation(len(truth)) >= n_r
    labels = sea(base_labels, np.where(hidden, UNLABELLED, truth)).labels
    return micro_precision(labels[hidden], truth[hidden])


def trial(x: Floats, truth: Ints, recipe: Recipe) -> list[float]:
    base_labels = ensemble(x, recipe)
    rng = np.random.default_rng(recipe.seed)
    return [score(base_labels, truth, percent, rng) for percent in PERCENTS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--kinds", nargs="+", choices=get_args(MemberKind), default=Recipe().kinds)
    options = parser.parse_args()

    print(f"{'':20}" + "".join(f"{percent:6}%" for percent in PERCENTS) + "   mean")
    for name, paper in PAPER.items():
        x, truth = load(name)
        recipes = (Recipe(kinds=tuple(options.kinds), seed=seed) for seed in range(options.seeds))
        scores = np.array([trial(x, truth, recipe) for recipe in recipes])
        error = scores.mean(axis=1).std(ddof=1) / np.sqrt(options.seeds)
        for source, row, note in (
            ("paper", paper, ""),
            ("ours", scores.mean(axis=0), f" (standard error {error:.3f})"),
        ):
            print(f"{name:14}{source:6}" + "".join(f"{value:7.3f}" for value in (*row, np.mean(row))) + note)


if __name__ == "__main__":
    main()
