import pytest

from monitor.outputs.metrics import Metrics
from monitor.outputs.settings import MetricsSettings
from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def metrics():
    return Metrics(MetricsSettings())
