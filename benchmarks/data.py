"""Finds the real data, which may not be redistributed with the project."""

import os
import sys
from pathlib import Path


def data_folder() -> Path:
    """The `data` folder under CLUSTER_MONITOR_DATA. Exits, saying why, if there is none."""
    root = os.environ.get("CLUSTER_MONITOR_DATA")
    if not root or not Path(root, "data").is_dir():
        sys.exit("This benchmark needs real data: set CLUSTER_MONITOR_DATA to the folder that holds data/.")
    return Path(root, "data")
