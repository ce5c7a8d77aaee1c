"""Judges one window. Pure: the same window, model and context give the same judgement."""

import math
from dataclasses import replace as replace_fields

import numpy as np
from msgspec.structs import asdict, replace

from monitor.arrays import Floats, Ints, Mask
from monitor.cells import Window
from monitor.clustering.paper import judge_window
from monitor.detection import findings
from monitor.detection.context import Context, is_control, plate_of
from monitor.detection.gauge import Reading
from monitor.detection.model import Model
from monitor.detection.plates import LEAST_CONTROLS, Quantiles, correct
from monitor.detection.regions import groups
from monitor.detection.sampling import Sampler
from monitor.detection.screening import Screened, screen
from monitor.detection.thresholds import LEAST_CELLS, Test
from monitor.detection.verdict import Judgement, Verdict
from monitor.events import WindowEvent

__all__ = ["Judgement", "Verdict", "judge"]

_FOREIGN_MISFIT = math.log(1.5)


def judge(window: Window, model: Model, context: Context) -> Judgement:
    screened = screen(window.cells.x, model.scaling)
    details = findings.of_input(window, screened, model)
    event = _untested(window, model)
    n = len(screened.x)
    if n < LEAST_CELLS or screened.stuck.any():
        event = replace(event, findings=list(details), details=details)
        clusters = model.gauge.ensemble.place(screened.x).clusters if n else np.zeros(0, int)
        return _judgement(Verdict(event), screened, np.ones(n), clusters, np.zeros(n, bool))

    own = Quantiles.of(screened.x) if event.control and not details else None
    source = _correction(window, own, model, context)
    x = screened.x if source is None else correct(screened.x, source, model.quantiles, model.scaling.continuous)
    reading = model.gauge.read(x, model.thresholds.unit(n))
    gamma, test = _test(x, reading, model)
    found = groups(model.gauge.ensemble, reading.cloud, gamma < test.gamma_th) if test.fired else []
    is_new = np.isin(np.arange(n), np.concatenate([[], *found]))
    # A new cluster would pull the mean and upset the mix, so the other findings are about the other cells.
    rest = ~is_new if is_new.any() and (~is_new).sum() >= max(LEAST_CELLS, n / 2) else None
    profile = model.gauge.profile(reading, rest)
    p_values = model.thresholds.p_values(profile, n if rest is None else int(rest.sum()))
    details |= findings.of_profile(p_values, x, reading.cloud if rest is None else reading.cloud.take(rest), model)
    if test.fired:
        details = {"new_cluster": f"{is_new.sum()} alike cells fit no known cluster.", **details}
    foreign = is_new.mean() > 0.5 or ("shift" in details and profile.misfit > _FOREIGN_MISFIT)

    sampler = Sampler(window, screened, reading, model)
    sightings = {} if foreign else sampler.sightings(context, is_new, test.allowance)
    clusters = np.where(is_new, -1, reading.cloud.clusters)
    shares = np.bincount(clusters + 1, minlength=len(model.clusters) + 1)[1:] / n
    event = replace(
        event,
        judged=True,
        corrected=source is not None and source is not model.accepted_shift,
        n_new=test.n_new,
        n_th=test.n_th,
        n_expected=round(test.n_expected, 3),
        gamma_th=test.gamma_th,
        p_value=test.p_value,
        new_cluster=test.fired,
        findings=list(details),
        details=details,
        p_any=min(1.0, 2 * min(test.p_value, *p_values)),
        effect=round(model.gauge.effect(reading), 3),
        shares={cluster.id: round(float(share), 5) for cluster, share in zip(model.clusters, shares, strict=True)},
        levels=np.bincount(np.minimum(gamma * 10, 9).astype(int), minlength=10).tolist(),
    )
    verdict = Verdict(
        event,
        groups=[sampler.group(cells, most=64) for cells in ([np.flatnonzero(is_new)] if foreign and found else found)],
        sightings=sightings,
        odd=None if foreign or "bad_data" in details else sampler.odd(),
        usual=sampler.usual() if details.keys() <= {"mix"} else {},
        quantiles=own or (Quantiles.of(screened.x[:256]) if "shift" in details else None),
        foreign=bool(foreign),
    )
    return _judgement(verdict, screened, gamma, clusters, is_new)


def _untested(window: Window, model: Model) -> WindowEvent:
    treatments = window.cells.roles.get("treatment")
    return WindowEvent(
        window=window.id,
        model=model.version,
        n_a=len(window.cells),
        n_new=0,
        n_th=LEAST_CELLS,
        n_expected=0.0,
        gamma_th=0.0,
        p_value=1.0,
        new_cluster=False,
        findings=[],
        judged=False,
        treatment=None if treatments is None else treatments[0].as_py(),
        control=is_control(window),
        **asdict(window.key),
    )


def _correction(window: Window, own: Quantiles | None, model: Model, context: Context) -> Quantiles | None:
    """The quantiles to map from. A plate's first control wells have no others, so each counts itself in."""
    controls = context.controls.get(plate_of(window.key.feed, window.key.plate))
    if controls is not None and controls.n_wells >= LEAST_CONTROLS:
        return controls
    if own is not None:
        return own if controls is None else controls + own
    return model.accepted_shift


def _test(x: Floats, reading: Reading, model: Model) -> tuple[Floats, Test]:
    test = model.thresholds.test(reading.gamma, reading.unrest)
    if model.paper is None:
        return reading.gamma, test
    known, in_sds = model.reference, model.scaling.in_sds
    paper = judge_window(in_sds(x), in_sds(known.x), known.labels, model.paper, model.settings.members)
    return paper.gamma, replace_fields(
        test, gamma_th=model.paper.gamma_th, n_th=math.ceil(paper.n_th), n_new=paper.n_new, n_expected=paper.n_th
    )


def _judgement(verdict: Verdict, screened: Screened, gamma: Floats, clusters: Ints, is_new: Mask) -> Judgement:
    """Spreads what is said of the distinct, usable cells over the window's rows."""
    levels = np.ones(len(screened.original))
    levels[screened.rows] = gamma
    return Judgement(
        verdict, levels, np.append(clusters, -1)[screened.original], np.append(is_new, False)[screened.original]
    )
