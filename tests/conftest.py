import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which may not be redistributed with the project."""
    folder = os.environ.get("CLUSTER_MONITOR_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("CLUSTER_MONITOR_DATA does not name the folder of real data")
    return Path(folder).resolve()
