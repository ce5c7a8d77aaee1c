import os

import pytest

from tests.support.broker import Broker, missing
from tests.support.fixtures import new_state, screen, state  # noqa: F401


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if reason := missing():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def kafka(broker):
    """The `kafka` section of a configuration, for a new topic of three partitions."""
    return {"bootstrap_servers": broker.address, "topic": broker.topic(3)}
