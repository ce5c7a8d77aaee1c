"""Columns to cells: the one step that files, frames and messages all go through."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.arrays import Floats, Ints
from monitor.cells import Cells
from monitor.tables.annotations import Annotations
from monitor.tables.layout import KEY_ROLES, Layout
from monitor.tables.raw import RawRows, RawTable
from monitor.tables.roles import read_roles
from monitor.tables.settings import MAX_NAME_LENGTH, BadTable, ColumnSettings
from monitor.tables.values import as_numbers, is_scalar, plain


class Unreadable(NamedTuple):
    """Input that was set aside."""

    at: int
    """The data row of a file, or the message in a list, counted from 0."""
    reason: str


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a source. Each is either among the cells or rejected."""

    cells: Cells
    rejected: list[Unreadable]
    rows: Ints
    """Each cell's data row in the source, counted from 0."""
    end: int
    """The number of the source's rows that have been read, this batch's included."""


@dataclass(frozen=True)
class Converter:
    layout: Layout
    annotations: Annotations

    @classmethod
    def of_keys(cls, layout: Layout) -> Self:
        """Reads only what the cells' window keys are made of."""
        needed = *KEY_ROLES, "row", "column", "sample"
        roles = {role: name for role, name in layout.roles.items() if role in needed}
        columns = roles.values() or [*layout.features.values(), *layout.metadata][:1]  # rows must still be counted
        return cls(Layout({}, dict.fromkeys(columns, ""), {}, roles), Annotations(ColumnSettings()))

    def read(self, source: RawTable) -> Iterator[Batch]:
        start = 0
        for chunk in source.read(list(self.layout.features.values()), list(self.layout.metadata)):
            if len(chunk.table):
                yield self.convert(chunk, start)
                start += len(chunk.table)
            del chunk  # it may be a view of a whole row group, whose memory the next one can use

    def convert(self, chunk: RawRows, start: int = 0) -> Batch:
        """Takes the layout's features and then its metadata, as columns in that order."""
        n_features = len(self.layout.features)
        x, faults = to_matrix(chunk.table.select(range(n_features)))
        metadata = [chunk.table.column(place) for place in range(n_features, chunk.table.num_columns)]
        return self.assemble(x, metadata, faults | dict(chunk.faults), start)

    def assemble(self, x: Floats, columns: list[pa.Array], faults: Mapping[int, str], start: int = 0) -> Batch:
        """Takes the features as a matrix, the metadata as columns, and the reasons to reject some rows."""
        metadata = dict(zip(self.layout.metadata, map(plain, columns), strict=True))
        roles = read_roles(self.layout.roles, metadata)
        faults = dict(faults)
        for role in roles.keys() & KEY_ROLES:
            lengths = pc.utf8_length(roles[role]).to_numpy(zero_copy_only=False)
            too_long = np.flatnonzero(lengths > MAX_NAME_LENGTH).tolist()
            faults |= dict.fromkeys(too_long, f"the name of its well or plate is over {MAX_NAME_LENGTH} characters")
        cells = self.annotations.annotate(Cells(tuple(self.layout.features), x, roles, metadata))
        rows = np.delete(np.arange(len(x)), list(faults))
        rejected = [Unreadable(start + row, reason) for row, reason in sorted(faults.items())]
        return Batch(cells.take(rows) if faults else cells, rejected, start + rows, start + len(x))


def not_a_number(column: str, value: object) -> str:
    return f"{column} holds {str(value)[:40]!r}, which is not a number"


def as_float32(x: Floats) -> Floats:
    """Every route rounds from float64 here, so all give the same bits. What is too large becomes inf: missing."""
    with np.errstate(over="ignore", invalid="ignore"):
        return x.astype(np.float32, copy=False)


def to_matrix(table: pa.RecordBatch) -> tuple[Floats, dict[int, str]]:
    """A column-major matrix, made in one copy where the columns are float32, and the rows that hold stray text."""
    if not table.num_columns or not len(table):
        return np.empty(table.shape, np.float32), {}
    try:
        return as_float32(table.to_tensor(null_to_nan=True, row_major=False).to_numpy()), {}
    except (pa.ArrowTypeError, pa.ArrowNotImplementedError):  # a column is not of a numeric type
        x = np.empty(table.shape, np.float32, order="F")
    faults: dict[int, str] = {}
    for place, (name, column) in enumerate(zip(table.schema.names, table.columns, strict=True)):
        if not is_scalar(column.type):
            raise BadTable(f"{name} holds {str(column.type)[:40]}; give each feature a column of numbers")
        numbers, stray = as_numbers(column)
        x[:, place] = as_float32(numbers.to_numpy(zero_copy_only=False))
        faults |= {row: not_a_number(name, text) for row, text in stray.items() if row not in faults}
    return x, faults
