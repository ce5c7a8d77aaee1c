"""The findings other than `new_cluster`, each with a sentence that says what was seen."""

import numpy as np

from monitor.cells import Window
from monitor.detection.gauge import Reading
from monitor.detection.geometry import spaced
from monitor.detection.model import Model
from monitor.detection.profile import Profile
from monitor.detection.screening import Screened
from monitor.errors import some
from monitor.events import Finding


def of_input(window: Window, screened: Screened, model: Model) -> dict[Finding, str]:
    """What is wrong before any cell is placed."""
    findings: dict[Finding, str] = {}
    n, names, usual = len(window.cells), np.array(model.features, object), model.scaling.missing
    lacking = screened.missing > 2 * usual + 0.05 + 2 / n
    unusable = float((screened.original < 0).mean())
    if lacking.any():
        findings["bad_data"] = (
            f"Up to {screened.missing[lacking].max():.0%} of cells lack {some(names[lacking].tolist())}."
        )
    elif screened.stuck.any():
        findings["bad_data"] = f"Every cell has the same value of {some(names[screened.stuck].tolist())}."
    elif unusable > 0.1 + 2 * usual.max():
        findings["bad_data"] = f"{unusable:.0%} of cells lack too many measurements to be judged."
    if window.whole and window.key.well is not None and n < model.fewest_cells:
        findings["cell_loss"] = f"The well has {n} cells; the reference's wells hardly go below {model.fewest_cells}."
    return findings


def of_profile(p_values: Profile, reading: Reading, model: Model) -> dict[Finding, str]:
    """What is unusual about a window's cells, taken together."""
    findings: dict[Finding, str] = {}
    x, cloud, rate = reading.x, reading.cloud, model.settings.false_alarm_rate
    if p_values.mix < rate:
        shares = np.bincount(cloud.clusters, minlength=len(model.clusters)) / len(cloud)
        most = (np.sqrt(shares) - np.sqrt(model.strays)).argmax()
        findings["mix"] = (
            f"The mix of known cells is unusual: {model.clusters[most].name} is {shares[most]:.0%}, "
            f"against {model.strays[most]:.0%} in the reference."
        )
    if min(p_values.offset, p_values.misfit) < rate:
        moves = model.scaling.in_sds(np.median(x[spaced(len(x), 128)], axis=0) - np.median(model.quantiles, axis=0))
        moved = (f"{model.features[i]} ({moves[i]:+.1f} SD)" for i in np.argsort(-np.abs(moves))[:3])
        findings["shift"] = f"The whole population has moved, most in {', '.join(moved)}."
    elif p_values.outliers < rate:
        n_far = (cloud.misfit > model.gauge.profiler.far).sum()
        findings["outliers"] = f"{n_far} cells lie far from every known cluster, and are not alike."
    return findings
