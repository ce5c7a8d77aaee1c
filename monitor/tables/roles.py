"""The values of the roles, and the window keys that follow from them."""

from collections.abc import Mapping
from typing import get_args

import numpy as np
import pyarrow as pa

from monitor.arrays import Ints
from monitor.cells import Cells, Role, WindowKey
from monitor.tables.values import as_numbers, as_text, distinct, spell_well, well_at


def read_roles(columns: Mapping[str, str], metadata: Mapping[str, pa.Array]) -> dict[Role, pa.Array]:
    """Each role in its one spelling, given the name of its column."""
    given = {role: metadata[name] for role, name in columns.items()}
    roles: dict[Role, pa.Array] = {}
    for role in get_args(Role):
        if role in ("x", "y") and role in given:
            roles[role] = as_numbers(given[role])[0].cast(pa.float32())
        elif role in given:
            roles[role] = as_text(given[role])
    if "well" in roles:
        names, index = distinct([roles["well"]])
        roles["well"] = pa.array([name and spell_well(name) for (name,) in names], pa.string()).take(index)
    elif "row" in given and "column" in given:
        places, index = distinct([as_text(given["row"]), as_text(given["column"])])
        roles["well"] = pa.array([well_at(*place) for place in places], pa.string()).take(index)
    elif "sample" in given:
        roles["well"] = as_text(given["sample"])
    return roles


def rows_by_key(cells: Cells) -> dict[WindowKey, Ints]:
    """The rows of each window key, both in the order of the cells."""
    keys, index = window_keys(cells)
    groups = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
    return dict(zip(keys, groups, strict=False))


def window_keys(cells: Cells) -> tuple[list[WindowKey], Ints]:
    """The distinct keys in order of first appearance, and each cell's index among them.

    A cell without a well is keyed by its feed alone.
    """
    absent = pa.nulls(len(cells), pa.string())
    key_roles: tuple[Role, ...] = ("feed", "plate", "well", "timepoint")
    rows, index = distinct([cells.roles.get(role, absent) for role in key_roles])
    keys: dict[WindowKey, int] = {}
    places = [keys.setdefault(WindowKey(*row) if row[2] else WindowKey(row[0]), len(keys)) for row in rows]
    return list(keys), np.array(places, np.int64)[index]
