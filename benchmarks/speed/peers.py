"""What a lab might use instead. Each is fitted on the reference, and gives a function that scores one window."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.speed.timing import Contestant, timed
from benchmarks.speed.workload import Experiment
from monitor.arrays import Floats
from monitor.clustering.paper import Baseline, judge_window
from monitor.clustering.settings import Recipe

Scorer = Callable[[Floats], object]
NEIGHBOURS = "Projection and 5 nearest neighbours"
RERUN = "The paper's full rerun, 20 k-means"


def neighbours(experiment: Experiment) -> Scorer:
    projection, points = _projected(experiment)
    index = NearestNeighbors(n_neighbors=5).fit(points)
    return lambda window: index.kneighbors(projection.transform(window))


def forest(experiment: Experiment) -> Scorer:
    from pyod.models.iforest import IForest

    projection, points = _projected(experiment)
    detector = IForest(random_state=0).fit(points)
    return lambda window: detector.decision_function(projection.transform(window))


def rerun(experiment: Experiment) -> Scorer:
    """The baseline only sets the thresholds, which cost nothing to apply, so it is not fitted."""
    x = experiment.matrix(experiment.reference)
    y = experiment.reference["label"].combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
    baseline, recipe = Baseline(gamma_th=0.1, n_b=1, n_u=len(x)), Recipe(kinds=("kmeans",), n_members=20)
    return partial(judge_window, x=x, y=y, baseline=baseline, recipe=recipe)


def scoring(score: Scorer, windows: list[Floats]) -> Contestant:
    endless = cycle(windows)
    return timed(lambda: score(next(endless)), len(windows[0]), at_least=0.4)


def contestant(peer: Callable[[Experiment], Scorer], experiment: Experiment) -> Contestant:
    return scoring(peer(experiment), list(map(experiment.matrix, experiment.wells(8))))


def _projected(experiment: Experiment) -> tuple[Pipeline, Floats]:
    reference = experiment.reference
    projection = make_pipeline(StandardScaler(), PCA(min(50, experiment.size.features), random_state=0))
    projection.fit(experiment.matrix(reference[:10_000]))
    blocks = (experiment.matrix(reference[start : start + 10_000]) for start in range(0, len(reference), 10_000))
    return projection, np.vstack([projection.transform(block) for block in blocks])
