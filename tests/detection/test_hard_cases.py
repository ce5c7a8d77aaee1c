"""Windows that a simpler detector gets wrong: each is new and easy to miss, or not new and easy to call so."""

import numpy as np
import pyarrow as pa
import pytest

from tests.support.lab import Culture, Lab, fitted, real_cells, some_of

RARE, NEW = Culture.RARE, Culture.NEW


def fired(model, windows):
    """The share of them in which `new_cluster` fires."""
    return np.mean([Lab(model).see(x).new_cluster for x in windows])


@pytest.mark.parametrize("n_labelled", [5, 30])
def test_a_rare_known_class_that_surges_is_a_mix(culture, n_labelled):
    x, labels, wells = culture.reference()
    rows = culture.rng.choice(len(x), n_labelled, replace=False)
    x[rows], labels[rows] = culture.of([RARE] * n_labelled), RARE
    model = fitted(x, labels, wells)
    events = [Lab(model).see(culture.well(300, {RARE: 60})) for _ in range(20)]
    assert sum(event.new_cluster for event in events) <= 1
    assert all("mix" in event.findings for event in events)


def test_a_cluster_that_the_reference_has_without_labels_may_surge(culture):
    x, labels, wells = culture.reference()
    rows = culture.rng.choice(len(x), len(x) // 20, replace=False)
    x[rows], labels[rows] = culture.of([RARE] * len(rows)), None
    model = fitted(x, labels, wells)
    assert [cluster.name for cluster in model.clusters] == ["0", "1", "2", "unlabelled 1"]
    assert fired(model, [culture.well(300, {RARE: 150}) for _ in range(20)]) <= 0.05


@pytest.mark.parametrize("n", [30, 50, 100, 1000, 10_000])
def test_every_size_of_window_has_its_own_threshold(model, culture, n):
    assert fired(model, [culture.well(n) for _ in range(20)]) <= 0.05
    assert fired(model, [culture.well(n, {NEW: max(10, n // 20)}) for _ in range(10)]) >= 0.9


def test_one_wild_feature_among_many_is_found():
    culture = Culture(n_features=118)
    windows = [culture.well() for _ in range(10)]
    for x in windows:
        x[:60, 7] += 100
    assert fired(fitted(*culture.reference()), windows) == 1


def test_a_feature_that_was_always_zero_is_still_watched(culture):
    x, labels, wells = culture.reference()
    model = fitted(np.pad(x, [(0, 0), (0, 1)]), labels, wells)
    windows = [np.column_stack([culture.well(), np.arange(300) < 30]) for _ in range(10)]
    assert fired(model, windows) == 1


def test_near_copies_of_useless_features_hide_nothing(culture):
    def padded(x):
        return np.hstack(
            [x, culture.rng.normal(size=(len(x), 5)).repeat(300, 1) + culture.rng.normal(0, 0.1, (len(x), 1500))]
        )

    x, labels, wells = culture.reference(n_wells=8)
    assert fired(fitted(padded(x), labels, wells), [padded(culture.well(300, {NEW: 20})) for _ in range(10)]) >= 0.9


@pytest.mark.parametrize("measure", [lambda x: x > 0.5, lambda x: np.round(x / 2).clip(0)], ids=["yes or no", "counts"])
def test_discrete_features_will_do(culture, measure):
    x, labels, wells = culture.reference()
    model = fitted(measure(x), labels, wells)
    assert fired(model, [measure(culture.well(300, {NEW: 60})) for _ in range(10)]) >= 0.9
    assert fired(model, [measure(culture.well()) for _ in range(20)]) <= 0.05


@pytest.mark.parametrize("n_odd", [25, 60])
def test_scattered_debris_is_outliers_and_never_alerts(lab, culture, n_odd):
    events = []
    for _ in range(12):
        x = culture.well()
        x[:n_odd] += culture.rng.normal(0, 8, (n_odd, x.shape[1]))
        events.append(lab.see(x))
    assert sum(event.new_cluster for event in events) <= 1
    assert sum("outliers" in event.findings for event in events) >= 11
    assert not lab.alerts()


def test_debris_that_fits_worse_does_not_crowd_a_phenotype_out(model, culture):
    windows = [culture.well(1500, {NEW: 150}) for _ in range(10)]
    for x in windows:
        x[-400:] += culture.rng.normal(0, 8, (400, x.shape[1]))
    assert fired(model, windows) >= 0.9


def test_a_phenotype_that_is_far_and_varied_is_no_debris(model, culture):
    windows = [culture.well(300, {NEW: 45}) for _ in range(10)]
    for x in windows:
        x[:45] += culture.centres[NEW] + culture.rng.normal(0, 1.7, (45, x.shape[1]))
    assert fired(model, windows) == 1


def test_a_window_that_is_all_one_new_class_is_not_moved_onto_a_known_one(model, culture):
    close = culture.centres[0] + 0.6 * culture.centres[NEW]
    assert fired(model, [close + culture.rng.normal(size=(300, 20)) for _ in range(10)]) == 1


@pytest.mark.parametrize("size", [0.3, 1, 5])
def test_an_offset_of_every_cell_is_a_shift_and_hides_no_class(model, culture, size):
    offset = culture.rng.normal(0, size, 20)
    events = [Lab(model).see(culture.well() + offset) for _ in range(10)]
    assert [(event.new_cluster, "shift" in event.findings) for event in events] == [(False, True)] * 10
    assert fired(model, [culture.well(300, {NEW: 20}) + offset for _ in range(10)]) >= 0.8


def test_frames_of_a_time_lapse_are_held_out_with_their_well(culture):
    first = [culture.well() for _ in range(8)]
    x = np.vstack([cells + culture.rng.normal(0, 0.1, cells.shape) for cells in first for _ in range(3)])
    table = {
        "Metadata_Well": np.repeat(list("ABCDEFGH"), 900),
        "Metadata_Timepoint": np.tile(np.repeat([1, 2, 3], 300), 8),
    }
    model = fitted(pa.table(table | {f"f{i}": column for i, column in enumerate(x.T)}))
    assert model.thresholds.largest_size == 300
    assert fired(model, [culture.well() for _ in range(40)]) <= 0.05


def test_too_few_wells_are_warned_of_and_a_feed_unlike_them_is_named(culture):
    lab = Lab(fitted(*culture.reference(n_wells=8)))
    assert "only 8 wells" in lab.model.quality.warnings[0]
    for _ in range(30):
        lab.see(culture.well() + 0.5)
    assert [event.kind for event in lab.events] == ["shift", "misfit"]


@pytest.fixture(scope="module")
def sirna(shared):
    """The control wells of each plate."""
    x, about = real_cells(shared / "data" / "sirna_screen.parquet")
    plates = about[about["Metadata_Role"] == "control"].groupby("Metadata_Plate", observed=True)
    return [[x[well.index] for _, well in plate.groupby("Metadata_Well", observed=True)] for _, plate in plates]


def test_real_controls_pass_a_reference_that_names_no_wells(sirna):
    assert fired(fitted(np.vstack(sirna[0][::2])), sirna[0][1::2]) <= 0.1


def test_real_controls_of_another_plate_pass_once_its_own_have_corrected_it(sirna):
    first, second = sirna
    lab = Lab(fitted(np.vstack(first), wells=np.repeat(np.arange(len(first)), [len(x) for x in first])))
    for x in second[::2]:
        lab.see(x, control=True)
    events = [lab.see(x, control=False) for x in second[1::2]]
    assert all(event.corrected for event in events)
    assert sum(event.new_cluster for event in events) <= 2
    assert sum(bool(event.findings) for event in events) <= 4
    assert not lab.alerts()


def test_real_classes_in_very_different_shares_are_not_new(shared):
    x, about = real_cells(shared / "data" / "pendigits.parquet")
    digits, rng = about["label"].factorize()[0], np.random.default_rng(0)
    known, pool = np.split(rng.permutation(len(x)), [4000])
    chances = np.exp(rng.normal(0, 1, (300, 10)))[:, digits[pool]]
    windows = [x[rng.choice(pool, 500, replace=False, p=chance / chance.sum())] for chance in chances]
    assert fired(fitted(x[known], some_of(digits[known], rng)), windows) <= 0.02


def test_real_apoptotic_cells_are_found_with_a_small_reference(shared):
    x, about = real_cells(shared / "data" / "mitocheck.parquet")
    labels, rng = about["label"].to_numpy(), np.random.default_rng(0)
    known = rng.permutation(np.flatnonzero(np.isin(labels, ["Interphase", "Prometaphase", "Shape3"])))
    model = fitted(x[known[:518]], some_of(labels[known[:518]], rng))
    quiet = np.array_split(x[known[518:]], 7)
    assert fired(model, quiet) == 0
    assert fired(model, map(np.vstack, zip(quiet, np.array_split(x[labels == "Apoptosis"], 7), strict=True))) >= 6 / 7
