import numpy as np
import pytest
from scipy import stats

from monitor.outputs.report.hits import rank
from monitor.outputs.report.significance import Baseline, fisher, q_values
from monitor.outputs.report.wells import Well
from tests.report.samples import report_of, rows_of, window


def hit_list(tracker, events):
    return rows_of(report_of(tracker, events).csv())


def replicates(treatment, ps, findings=("shift",), **fields):
    """A well for each p-value, with the findings where that is low."""
    return [
        window(f"{treatment} {i}", p, findings if p < 0.02 else (), treatment=treatment, **fields)
        for i, p in enumerate(ps)
    ]


def test_the_statistics_agree_with_scipy():
    p_values = np.random.default_rng(0).uniform(size=50) ** 4
    assert q_values(p_values.tolist()) == pytest.approx(stats.false_discovery_control(p_values))
    assert fisher(p_values[:5].tolist()) == pytest.approx(stats.combine_pvalues(p_values[:5]).pvalue)


def test_calls_and_their_order(tracker):
    dead = [window(f"dead {i}", 1.0, ["cell_loss"], treatment="dead", judged=False, n_a=9) for i in range(3)]
    rows = hit_list(
        tracker,
        replicates("DMSO", [0.5] * 4, control=True)
        + replicates("inert", [0.4, 0.6, 0.9])
        + replicates("fluke", [1e-30, 0.5, 0.5], effect=9.0)
        + dead
        + replicates("mild", [1e-20, 1e-20, 0.3], effect=1.0)
        + replicates("strong", [1e-5] * 3, effect=4.0)
        + [window("smudge", 1e-9, ["bad_data", "shift"], treatment="smudged")],
    )
    assert [(name, row["call"], row["wells_agreeing"]) for name, row in rows.items()] == [
        ("strong", "hit", "3"),
        ("mild", "hit", "2"),
        ("dead", "cell loss", "3"),
        ("fluke", "not replicated", "1"),
        ("inert", "no hit", "0"),
        ("smudged", "not tested", "1"),
        ("DMSO", "control", "0"),
    ]
    assert [rows[name]["q_value"] for name in ("dead", "smudged", "DMSO")] == ["", "", ""]
    assert float(rows["strong"]["q_value"]) == pytest.approx(1e-5 * 4 / 3, rel=1e-3)


def test_timepoints_are_not_replicates_but_plates_are(tracker):
    filmed = [window("A01", 0.03, treatment="filmed", timepoint=str(t)) for t in range(20)]
    repeated = [window("A02", 0.03, plate=f"P{n}", treatment="repeated") for n in range(3)]
    rows = hit_list(tracker, filmed + repeated)
    assert (rows["filmed"]["wells"], float(rows["filmed"]["p_value"])) == ("1", 0.03)
    assert float(rows["repeated"]["p_value"]) < 0.002


def test_one_odd_frame_in_a_long_film_is_no_finding(tracker):
    frames = [window(p=0.5, timepoint=str(t)) for t in range(99)] + [window(p=0.01, findings=["mix"], timepoint="99")]
    assert hit_list(tracker, frames)["P1/A01"]["wells_mix"] == "0"


def test_false_discoveries_stay_near_the_rate_when_wells_and_timepoints_are_dependent(tracker):
    rng, false_shares, n_found = np.random.default_rng(0), [], 0
    for _ in range(30):
        # treatment x plate x well x timepoint; the first 10 of 60 treatments act
        z = sum(rng.normal(size=size) for size in [(60, 2, 1, 1), (60, 2, 2, 1), (60, 2, 2, 3)]) / 3**0.5
        z[:10] += 3
        events = [
            window(f"{t} {w}", p, plate=f"P{plate}", treatment=str(t))
            for (t, plate, w, _), p in np.ndenumerate(stats.norm.sf(z))
        ]
        found = [int(name) for name, row in hit_list(tracker, events).items() if float(row["q_value"]) <= 0.05]
        false_shares.append(sum(t >= 10 for t in found) / max(len(found), 1))
        n_found += sum(t < 10 for t in found)
    assert np.mean(false_shares) <= 0.05
    assert n_found > 0.8 * 300


def test_where_the_controls_differ_from_the_reference_a_hit_must_stand_out_from_them(tracker):
    controls = replicates("DMSO", 10.0 ** -np.linspace(8, 12, 12), control=True)
    events = controls + replicates("inert", [1e-10] * 3) + replicates("active", [1e-40] * 3)
    rows = hit_list(tracker, events + replicates("elsewhere", [1e-10] * 3, plate="P2"))
    assert [rows[name]["call"] for name in ("inert", "active", "elsewhere")] == ["no hit", "hit", "hit"]
    assert "stand out from the controls" in report_of(tracker, events).html()


def test_without_controls_a_plate_effect_makes_no_hits_and_hides_no_strong_one(tracker):
    rng, n_false, n_found = np.random.default_rng(0), 0, 0
    for _ in range(20):
        effects = np.exp(rng.normal(0.7, 0.2, (32, 3)))
        effects[:3] *= 2.5
        events = [
            window(f"{t} {w}", 10 ** -rng.uniform(3, 9), ["shift"], treatment=str(t), effect=effect)
            for (t, w), effect in np.ndenumerate(effects)
        ]
        found = [int(name) for name, row in hit_list(tracker, events).items() if row["call"] == "hit"]
        n_false, n_found = n_false + sum(t >= 3 for t in found), n_found + sum(t < 3 for t in found)
    assert n_found == 60
    assert n_false <= 0.05 * (n_found + n_false)
    assert "stand out from the typical well" in report_of(tracker, events).html()


def test_a_plate_of_one_or_two_treatments_may_be_all_hits(tracker):
    rows = hit_list(tracker, replicates("taxol", [1e-9] * 24) + replicates("nocodazole", [1e-9] * 24))
    assert [row["call"] for row in rows.values()] == ["hit", "hit"]


def test_one_well_against_the_controls_is_a_two_sample_t_test():
    controls = np.random.default_rng(0).normal(size=12)
    expected = stats.ttest_ind([2.5], controls, alternative="greater").pvalue
    assert Baseline.of_controls(controls[:, None]).p_value(np.array([[2.5]])) == pytest.approx(expected)


def test_a_rare_cluster_in_most_replicates_is_listed_without_a_low_p_value():
    wells = [Well.of(event) for event in replicates("rare", [0.5] * 3) + replicates("strays", [0.5] * 3)]
    for well in wells:
        well.add(window(p=0.5), {})
        well.sight("new-1", 6 if well.treatment == "rare" else 2)
    assert [(hit.name, hit.call) for hit in rank(wells, 0.01)] == [("rare", "rare cluster"), ("strays", "no hit")]


def test_a_cluster_that_many_other_wells_hold_is_not_rare():
    events = [event for name in "abcdef" for event in replicates(name, [1e-9] * 3, effect=2.0)]
    wells = [Well.of(event) for event in events]
    for well, event in zip(wells, events, strict=True):
        well.add(event, {})
        well.sight("new-2" if well.treatment == "a" else "new-1", 20)
    assert [hit.call for hit in rank(wells, 0.01)] == ["rare cluster"] + ["no hit"] * 5


def test_wells_without_a_treatment_stand_alone(tracker):
    events = [window("A01", 1e-6, ["mix"]), window("A02"), window("A03", control=True), window("A04", control=True)]
    rows = hit_list(tracker, events)
    assert {name: row["wells"] for name, row in rows.items()} == {"P1/A01": "1", "P1/A02": "1", "control wells": "2"}
    assert rows["P1/A01"]["call"] == "hit"


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1+1", "\r=1+1"])
def test_a_name_that_looks_like_a_formula_stays_text(tracker, name):
    (row,) = hit_list(tracker, [window(plate=name, treatment=name)]).values()
    assert (row["treatment"], row["well_ids"]) == (f"'{name}", f"'{name}/A01")
