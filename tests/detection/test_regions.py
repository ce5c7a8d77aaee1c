"""A watched region is a fair test: the reference says how many fresh known cells it will hold."""

import numpy as np
import pytest

from monitor.detection.regions import Region, pulls_of
from tests.support.lab import Culture, fitted


@pytest.mark.parametrize("n_features", [7, 100])
def test_a_region_around_chance_cells_holds_no_more_fresh_cells_than_expected(n_features):
    culture = Culture(n_features=n_features)
    ensemble = fitted(*culture.reference()).gauge.ensemble
    fresh = ensemble.place(culture.of(culture.kinds(20_000)).astype(np.float32))
    regions = []
    for _ in range(20):
        cloud = ensemble.place(culture.well().astype(np.float32))
        around_worst = cloud.distances(cloud.points[[cloud.misfit.argmax()]])[0].argsort()[:20]
        regions.append(Region.around(ensemble, cloud.take(around_worst)))
    pulls = pulls_of(regions, ensemble, fresh)
    found = sum((pull > region.pulls[:, None]).sum(axis=1) for region, pull in zip(regions, pulls, strict=True))
    expected = sum(region.expected(ensemble.weights(fresh)) for region in regions)
    assert (found > 0.2 * expected).all() and (found < expected).all(), (found, expected)
