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
from monitor.detection.plates import LEAST_CONTROLS, NO_LEEWAY, Correction
from monitor.detection.profile import Profile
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

    is_standard = event.control and not details
    controls = context.controls.get(plate_of(window.key.feed, window.key.plate))
    source = _correction(controls, screened.x if is_standard else None) or model.accepted_shift
    x = source.apply(screened.x, model.quantiles, model.scaling.continuous) if source else screened.x
    leeway = source.leeway() if source else NO_LEEWAY
    reading = model.gauge.read(x, model.thresholds.unit(n))
    profile = model.gauge.profile(reading)
    gamma, test = _test(reading, profile, model, float(leeway[0]))
    found = groups(model.gauge.ensemble, reading.cloud, gamma < test.gamma_th) if test.fired else []
    is_new = np.bincount(np.concatenate([np.zeros(0, int), *found]), minlength=n) > 0
    # A new cluster would pull the mean and upset the mix, so the other findings are about the other cells.
    rest = ~is_new if is_new.any() and (~is_new).sum() >= max(LEAST_CELLS, n / 2) else None
    profile = profile if rest is None else model.gauge.profile(reading, rest)
    n_rest = n if rest is None else int(rest.sum())
    margins = model.thresholds.margins(profile, n_rest)
    p_values = Profile(*model.thresholds.profiles.p_values(margins - leeway[1:], n_rest).tolist())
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
    correction = None
    if is_standard or (not event.control and "shift" in details):
        tried = controls is not None and source is controls
        correction = Correction.of(screened.x, np.append(test.margin, margins) if tried else None)
    verdict = Verdict(
        event,
        groups=[sampler.group(cells, most=64) for cells in ([np.flatnonzero(is_new)] if foreign and found else found)],
        sightings=sightings,
        odd=None if foreign or "bad_data" in details else sampler.odd(),
        usual=sampler.usual() if details.keys() <= {"mix"} else {},
        correction=correction,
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


def _correction(controls: Correction | None, own: Floats | None) -> Correction | None:
    """A plate's first control wells have too few others to correct them, so each counts its `own` cells in."""
    if controls and controls.n_wells >= LEAST_CONTROLS:
        return controls
    if own is None:
        return None
    return controls + Correction.of(own) if controls else Correction.of(own)


def _test(reading: Reading, profile: Profile, model: Model, leeway: float) -> tuple[Floats, Test]:
    test = model.thresholds.test(reading.gamma, reading.unrest, profile, leeway)
    if model.paper is None:
        return reading.gamma, test
    known, in_sds = model.reference, model.scaling.in_sds
    paper = judge_window(in_sds(reading.x), in_sds(known.x), known.labels, model.paper, model.settings.members)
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
