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

_FOREIGN_MISFIT = math.log(1.5)


def judge(window: Window, model: Model, context: Context) -> Judgement:
    screened = screen(window.cells.x, model.scaling)
    details, event, n = findings.of_input(window, screened, model), _untested(window, model), len(screened.x)
    if n < LEAST_CELLS or screened.stuck.any():
        verdict = Verdict(replace(event, findings=list(details), details=details))
        clusters = model.gauge.ensemble.place(screened.x).clusters
        return _judgement(verdict, screened, np.ones(n), clusters, np.zeros(n, bool))

    is_standard = event.control and not details
    controls = context.controls.get(plate_of(window.key.feed, window.key.plate))
    source = _correction(controls, screened.x if is_standard else None) or model.accepted_shift
    x = source.apply(screened.x, model.quantiles, model.scaling) if source else screened.x
    leeway = source.leeway(model.quantiles, model.scaling) if source else NO_LEEWAY

    reading = model.gauge.read(x, model.thresholds.unit(n))
    gamma, test = _test(reading, model, float(leeway[0]))
    found = _new_groups(reading, gamma < test.gamma_th, model, float(leeway[0])) if test.fired else []
    is_new = np.bincount(np.concatenate([np.zeros(0, int), *(cells for cells, _ in found)]), minlength=n) > 0
    if test.fired:
        details = {"new_cluster": f"{is_new.sum()} alike cells fit no known cluster.", **details}

    # A new cluster would pull the mean and upset the mix, so the other findings are about the other cells.
    rest = model.gauge.read(x[~is_new]) if 0 < is_new.sum() <= min(n - LEAST_CELLS, n / 2) else reading
    margins = model.thresholds.margins(rest.profile, len(rest.x))
    p_values = Profile(*model.thresholds.profiles.p_values(margins - leeway[1:], len(rest.x)).tolist())
    details |= findings.of_profile(p_values, rest, model)
    foreign = bool(is_new.mean() > 0.5 or ("shift" in details and rest.profile.misfit > _FOREIGN_MISFIT))

    clusters = np.where(is_new, -1, reading.cloud.clusters)
    event = replace(
        _tested(event, test, gamma, clusters, model),
        corrected=source is not None and source is not model.accepted_shift,
        findings=list(details),
        details=details,
        p_any=min(1.0, 2 * min(test.p_value, *p_values)),
        effect=round(model.gauge.effect(reading), 3),
    )
    sampler, correction = Sampler(window, screened, reading, model), None
    if is_standard or (not event.control and "shift" in details):
        tried = controls is not None and source is controls
        correction = Correction.of(screened.x, np.append(test.margin, margins) if tried else None)
    verdict = Verdict(
        event,
        groups=[replace(sampler.group(cells, most=64), p_value=p_value) for cells, p_value in found],
        sightings={} if foreign else sampler.sightings(context, is_new, test.allowance, float(leeway[0])),
        odd=None if foreign or "bad_data" in details else sampler.odd(),
        usual=sampler.usual() if details.keys() <= {"mix"} else {},
        correction=correction,
        foreign=foreign,
    )
    return _judgement(verdict, screened, gamma, clusters, is_new)


def _tested(event: WindowEvent, test: Test, gamma: Floats, clusters: Ints, model: Model) -> WindowEvent:
    shares = np.bincount(clusters + 1, minlength=len(model.clusters) + 1)[1:] / len(clusters)
    return replace(
        event,
        judged=True,
        n_new=test.n_new,
        n_th=test.n_th,
        n_expected=round(test.n_expected, 3),
        gamma_th=test.gamma_th,
        p_value=test.p_value,
        new_cluster=test.fired,
        shares={cluster.id: share for cluster, share in zip(model.clusters, shares.round(5).tolist(), strict=True)},
        levels=np.bincount(np.minimum(gamma * 10, 9).astype(int), minlength=10).tolist(),
    )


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


def _test(reading: Reading, model: Model, leeway: float) -> tuple[Floats, Test]:
    test = model.thresholds.test(reading.gamma, reading.unrest, reading.profile, leeway)
    if model.paper is None:
        return reading.gamma, test
    known, in_sds = model.reference, model.scaling.in_sds
    paper = judge_window(in_sds(reading.x), in_sds(known.x), known.labels, model.paper, model.settings.members)
    return paper.gamma, replace_fields(
        test, gamma_th=model.paper.gamma_th, n_th=math.ceil(paper.n_th), n_new=paper.n_new, n_expected=paper.n_th
    )


def _new_groups(reading: Reading, core: Mask, model: Model, leeway: float) -> list[tuple[Ints, float]]:
    """The groups of a window that fired, with a p-value each. A lesser one counts only if it would fire alone."""

    def alone(cells: Ints) -> tuple[Ints, float]:
        gamma = np.ones_like(reading.gamma)
        gamma[cells] = reading.gamma[cells]
        return cells, model.thresholds.test(gamma, reading.unrest, reading.profile, leeway).p_value

    found = groups(model.gauge.ensemble, reading.cloud, core)
    if sum(map(len, found)) > len(core) / 2:
        return [alone(np.sort(np.concatenate(found)))]
    ranked = sorted(map(alone, found), key=lambda group: group[1])
    return ranked[:1] + [group for group in ranked[1:] if group[1] < model.settings.false_alarm_rate]


def _judgement(verdict: Verdict, screened: Screened, gamma: Floats, clusters: Ints, is_new: Mask) -> Judgement:
    """Spreads what is said of the distinct, usable cells over the window's rows."""
    levels = np.ones(len(screened.original))
    levels[screened.rows] = gamma
    return Judgement(
        verdict, levels, np.append(clusters, -1)[screened.original], np.append(is_new, False)[screened.original]
    )
