import pytest


@pytest.fixture
def kafka(broker):
    """The `kafka` section of a configuration, for a new topic of three partitions."""
    return {"bootstrap_servers": broker.address, "topic": broker.topic(3)}
