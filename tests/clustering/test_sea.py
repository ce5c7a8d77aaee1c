import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import monitor

# Class 4 has three labelled cells and class 9 has two.
BASE = np.array([[0, 0], [0, 0], [1, 0], [1, 1], [2, 1], [0, 0], [1, 1], [2, 2], [3, 2]])
Y = np.array([4, 4, 4, 9, 9, -1, -1, -1, -1])


def test_example_worked_by_hand():
    # cell  first member  second member  mean
    #  5    (2/3, 0)      (1, 0)         (5/6, 0)
    #  6    (1/3, 1/2)    (0, 1)         (1/6, 3/4)
    #  7    (0, 1/2)      (0, 0)         (0, 1/4)
    #  8    (0, 0)        (0, 0)         (0, 0)
    fusion = monitor.sea(BASE, Y)
    assert_array_equal(fusion.classes, [4, 9])
    assert_allclose(fusion.association[5:], [[5 / 6, 0], [1 / 6, 3 / 4], [0, 1 / 4], [0, 0]])
    assert_allclose(fusion.gamma[5:], [5 / 6, 11 / 12, 1 / 4, 0])
    assert_allclose(fusion.membership[5:], [[1, 0], [2 / 11, 9 / 11], [0, 1], [0, 0]])
    assert_array_equal(fusion.labels[5:], [4, 9, 9, -1])


@pytest.mark.parametrize("seed", range(5))
def test_matches_the_definition_for_any_integer_labels(seed):
    rng = np.random.default_rng(seed)
    base = rng.choice([-(2**62), -1, 0, 7, 2**62], size=(40, 6))
    y = rng.choice([-5, -1, 0, 10**12], size=40)
    expected = [[(base[y == k] == row).mean() for k in (-5, 0, 10**12)] for row in base]
    assert_allclose(monitor.sea(base, y).association, expected)


def test_whole_floats_and_lists_are_labels_too():
    assert_array_equal(monitor.sea(BASE.astype(float), Y.tolist()).gamma, monitor.sea(BASE, Y).gamma)


def test_unsigned_classes_leave_room_for_the_unassigned():
    assert_array_equal(monitor.sea([[0], [1]], np.array([0, 255], dtype=np.uint8)).labels, [0, 255])


@pytest.mark.parametrize(
    ("base", "y", "message"),
    [
        (BASE[:, 0], Y, "base_labels has shape"),
        (BASE[:0], Y[:0], "empty"),
        ([[0, 1], [0]], [0, 1], "different lengths"),
        (BASE + 0.5, Y, "fractions"),
        (BASE, np.where(Y < 0, np.nan, Y), "missing"),
        (BASE, Y.astype(str), "text"),
        (BASE, Y[1:], "8 entries"),
        (BASE, np.full(9, -1), "needs a labelled cell"),
    ],
)
def test_bad_input_is_named(base, y, message):
    with pytest.raises(monitor.MonitorError, match=message):
        monitor.sea(base, y)
