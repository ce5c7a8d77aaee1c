"""Cells as every stage passes them on, and the window they are judged in."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import msgspec
import numpy as np
import pyarrow as pa

from monitor.arrays import Floats, Ints

Role = Literal["feed", "plate", "well", "timepoint", "image", "object", "x", "y", "treatment", "control", "label"]


@dataclass(frozen=True)
class Cells:
    """Rows of measurements, with what is known about each cell."""

    features: tuple[str, ...]
    x: Floats
    """float32, one row a cell and one column a feature, in either memory order. NaN or inf is a missing value."""
    roles: dict[Role, pa.Array] = field(default_factory=dict)
    """The roles that the source has, in one spelling: `control` is boolean, `x` and `y` are floats, the rest text."""
    metadata: dict[str, pa.Array] = field(default_factory=dict)
    """The columns that are not features, as the source named and wrote them."""

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Ints | slice) -> Self:
        """Some of the cells. A slice copies nothing."""

        def pick(column: pa.Array) -> pa.Array:
            return column[rows] if isinstance(rows, slice) else column.take(rows)

        roles = {role: pick(column) for role, column in self.roles.items()}
        return type(self)(self.features, self.x[rows], roles, {k: pick(v) for k, v in self.metadata.items()})

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Joins parts that have the same features. A column that a part lacks is null there."""
        if len(parts) == 1:
            return parts[0]

        def join(columns: list[pa.Array | None]) -> pa.Array:
            types = {column.type for column in columns if column is not None} - {pa.null()}
            kind = types.pop() if len(types) == 1 else pa.string()
            pieces = zip(columns, parts, strict=True)
            return pa.concat_arrays([pa.nulls(len(part), kind) if c is None else c.cast(kind) for c, part in pieces])

        roles = dict.fromkeys(role for part in parts for role in part.roles)
        names = dict.fromkeys(name for part in parts for name in part.metadata)
        return cls(
            parts[0].features,
            np.concatenate([part.x for part in parts]),
            {role: join([part.roles.get(role) for part in parts]) for role in roles},
            {name: join([part.metadata.get(name) for part in parts]) for name in names},
        )


class WindowKey(msgspec.Struct, frozen=True):
    """What the cells of one window have in common. Without a well, a window is a fixed number of a feed's cells."""

    feed: str | None = None
    plate: str | None = None
    well: str | None = None
    timepoint: str | None = None


@dataclass(frozen=True)
class Window:
    """Cells that are judged together. Their features are the model's, in its order."""

    id: str
    key: WindowKey
    cells: Cells
    whole: bool = True
    """False for a part of a well (cut at the size limit, or late cells), whose count says nothing of cell loss."""
