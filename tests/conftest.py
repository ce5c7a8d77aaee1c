import os
from pathlib import Path

import pytest

from tests.support.broker import Broker, missing
from tests.support.fixtures import new_state, screen, state  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if a test lacks a program or the real data")


def pytest_sessionfinish(session):
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and terminal.stats.get("skipped"):
        terminal.write_line("\nTests were skipped, which --no-skips makes a failure.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which may not be redistributed with the project."""
    folder = os.environ.get("CLUSTER_MONITOR_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("CLUSTER_MONITOR_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if reason := missing():
        pytest.skip(reason)
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running
