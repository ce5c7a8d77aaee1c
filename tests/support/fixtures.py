"""A simulated screen, and state folders fitted on it."""

import shutil

import pytest

from monitor.simulation import Screen
from tests.support import screens
from tests.support.command import command


@pytest.fixture
def screen():
    """The screen that `state` was fitted on, about to give its first new well."""
    screen = Screen(seed=1)
    screens.reference(screen)
    return screen


@pytest.fixture
def new_state(tmp_path, tmp_path_factory):
    """Makes state folders that have just been fitted."""
    fitted = tmp_path_factory.getbasetemp() / "fitted"
    if not fitted.exists():
        reference = screens.write(tmp_path_factory.mktemp("reference") / "r.parquet", screens.reference(Screen(seed=1)))
        command("fit", reference, "--state", fitted)
    return lambda name: shutil.copytree(fitted, tmp_path / name)


@pytest.fixture
def state(new_state):
    return new_state("state")
