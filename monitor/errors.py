"""The base of every error that a user can put right."""

from collections.abc import Sequence


class MonitorError(Exception):
    """Its message is one line that names the cause and says what to do. Commands print it without a traceback."""


def some(names: Sequence[str], most: int = 5) -> str:
    """A list short enough for a one-line message.

    >>> some(["Area", "Perimeter", "Solidity"], most=2)
    'Area, Perimeter and 1 more'
    """
    listed = ", ".join(names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most} more"
