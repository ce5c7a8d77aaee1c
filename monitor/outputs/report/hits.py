"""The hit list: a row for each treatment, or for each well that has none, best first."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, get_args

from monitor.events import Finding
from monitor.outputs.report.baselines import baselines, scores
from monitor.outputs.report.significance import LOW, Baseline, at_least, fisher, q_values, simes
from monitor.outputs.report.wells import Well, by_plate
from monitor.outputs.settings import FINDINGS

FALSE_DISCOVERY_RATE = 0.05
Call = Literal["hit", "cell loss", "rare cluster", "not replicated", "no hit", "not tested", "control"]
"""In the order of the list."""
CALLS: tuple[Call, ...] = get_args(Call)
LEADS = CALLS[:3]
"""The calls that are worth following up."""
_MOST_WELLS_NAMED = 96


@dataclass(slots=True)
class Hit:
    """A row of the list, whether or not it is called a hit."""

    treatment: str | None
    control: bool
    wells: list[Well]
    findings: Counter[Finding]
    """How many wells have each."""
    effect: float | None
    """The median of the wells that were tested."""
    p_value: float | None
    q_value: float | None = None
    call: Call = "not tested"

    @property
    def name(self) -> str:
        return self.treatment or ("control wells" if self.control else self.wells[0].id)

    @property
    def n_cells(self) -> int:
        return sum(well.n_cells for well in self.wells)

    @property
    def n_agreeing(self) -> int:
        """The wells that have the commonest finding. Bad data says nothing of a treatment."""
        return max((n for finding, n in self.findings.items() if finding != "bad_data"), default=0)

    @property
    def detail(self) -> str:
        """What changed, unless that is a new cluster, which has a place of its own in the report."""
        return next((self.example(kind) for kind, _ in self.findings.most_common(1) if kind != "new_cluster"), "")

    def example(self, finding: Finding) -> str:
        """The sentence on a finding from the middle one, by effect, of the wells that have one."""
        wells = sorted((well for well in self.wells if well.details.get(finding)), key=lambda well: well.effect)
        return wells[len(wells) // 2].details[finding] if wells else ""

    def share(self, cluster: str) -> float:
        return sum(well.new_cells.get(cluster, 0) for well in self.wells) / max(self.n_cells, 1)


def rank(wells: Sequence[Well], false_alarm_rate: float) -> list[Hit]:
    """By call; then the ones that stand out by effect, since their p-values are far beyond what calibration saw."""
    groups: dict[tuple[str | None, bool, str], list[Well]] = defaultdict(list)
    for well in wells:
        groups[well.treatment, well.control, "" if well.treatment or well.control else well.id].append(well)
    usual = baselines(wells)
    hits = [_summed(group, usual, false_alarm_rate) for group in groups.values()]
    tested = {i: hit.p_value for i, hit in enumerate(hits) if hit.p_value is not None and not hit.control}
    for i, q_value in zip(tested, q_values(list(tested.values())), strict=True):
        hits[i].q_value = q_value
    holders = Counter(cluster for well in wells for cluster in well.holds)
    for cluster in {cluster for well in wells if well.control for cluster in well.holds}:
        del holders[cluster]
    for hit in hits:
        hit.call = _call(hit, _n_holding(hit, holders, len(wells)))
    return sorted(hits, key=lambda hit: (CALLS.index(hit.call), _place_in_call(hit), hit.name))


def _summed(wells: list[Well], usual: Mapping[str, Baseline], false_alarm_rate: float) -> Hit:
    """Wells of one plate share its faults and its controls, so only other plates count as independent evidence."""
    tested = [well for well in wells if well.p_values]
    p_values = [
        max(simes([well.p_value for well in group]), usual[plate].p_value(scores(group)) if plate in usual else 0)
        for plate, group in by_plate(tested).items()
    ]
    return Hit(
        treatment=wells[0].treatment,
        control=wells[0].control,
        wells=wells,
        findings=Counter(finding for well in wells for finding in well.findings(false_alarm_rate)),
        effect=median(well.effect for well in tested) if tested else None,
        p_value=fisher(p_values) if tested else None,
    )


def _n_holding(hit: Hit, holders: Mapping[str, int], n_wells: int) -> int:
    """The most of its wells that hold one new cluster, of those clusters that it has more often than other wells do."""
    own, n_others = Counter(cluster for well in hit.wells for cluster in well.holds), max(n_wells - len(hit.wells), 1)
    elsewhere = {cluster: (holders[cluster] - n) / n_others for cluster, n in own.items() if cluster in holders}
    return max((own[c] for c, share in elsewhere.items() if at_least(own[c], len(hit.wells), share) < LOW), default=0)


def _call(hit: Hit, n_holding: int) -> Call:
    def replicated(n_wells: int) -> bool:
        return n_wells >= max(len(hit.wells) / 2, min(len(hit.wells), 2))

    significant = hit.q_value is not None and hit.q_value <= FALSE_DISCOVERY_RATE
    if hit.control:
        return "control"
    if significant and replicated(hit.n_agreeing):
        return "hit"
    if replicated(hit.findings["cell_loss"]):
        return "cell loss"
    if replicated(n_holding):
        return "rare cluster"
    if significant:
        return "not replicated"
    return "not tested" if hit.q_value is None else "no hit"


def _place_in_call(hit: Hit) -> float:
    if hit.call == "cell loss":
        return hit.n_cells / sum(well.n_windows for well in hit.wells)
    if hit.call == "no hit":
        return hit.p_value or 0
    return -(hit.effect or 0)


def as_csv(hits: Sequence[Hit], new_clusters: Mapping[str, str]) -> bytes:
    """`new_clusters` gives the name of each by id. The byte-order mark tells a spreadsheet that this is UTF-8."""
    text = io.StringIO()
    table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    heads = ["rank", "treatment", "call", "q_value", "p_value", "effect", "wells", "wells_agreeing", "cells"]
    heads += [f"wells_{kind}" for kind in FINDINGS]
    table.writerow([*heads, *(f"share_{name}" for name in new_clusters.values()), "well_ids"])
    for place, hit in enumerate(hits, 1):
        scores = (None if v is None else float(f"{v:.4g}") for v in (hit.q_value, hit.p_value, hit.effect))
        counts = (len(hit.wells), hit.n_agreeing, hit.n_cells, *(hit.findings[kind] for kind in FINDINGS))
        shares = (round(hit.share(cluster), 4) for cluster in new_clusters)
        wells = " ".join(well.id for well in hit.wells) if len(hit.wells) <= _MOST_WELLS_NAMED else ""
        table.writerow([place, _inert(hit.name), hit.call, *scores, *counts, *shares, _inert(wells)])
    return text.getvalue().encode("utf-8-sig")


def _inert(text: str) -> str:
    """Keeps a spreadsheet from taking text for a formula.

    >>> _inert("=1+1"), _inert("taxol")
    ("'=1+1", 'taxol')
    """
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
