"""Tells a lab when a kind of cell appears that nobody has seen before."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from monitor.clustering.sea import sea
    from monitor.clustering.yacht import consensus
    from monitor.detector import Detector
    from monitor.errors import MonitorError

__all__ = ["Detector", "MonitorError", "consensus", "sea"]

_HOMES = {"Detector": "detector", "MonitorError": "errors", "consensus": "clustering.yacht", "sea": "clustering.sea"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without the numerical libraries."""
    if name not in _HOMES:
        raise AttributeError(f"module 'monitor' has no attribute {name!r}")
    return getattr(import_module(f"monitor.{_HOMES[name]}"), name)
