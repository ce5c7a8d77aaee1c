"""JSON cells. Those with the same keys share a `Shape`, which holds a parser made for exactly those keys."""

import json
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from monitor.tables.convert import Batch, Converter, as_float32, not_a_number
from monitor.tables.raw import column_names
from monitor.tables.settings import BadTable
from monitor.tables.values import as_numbers

Row = tuple[Any, ...]
"""A cell's features, as numbers or None, and then its metadata."""


class Shape:
    def __init__(self, keys: Sequence[str], converter: Converter) -> None:
        self._converter = converter
        key_of = dict(zip(column_names(keys), keys, strict=True))
        self._features = [key_of[name] for name in converter.layout.features.values()]
        self._metadata = [key_of[name] for name in converter.layout.metadata]
        self._ignored = sorted(set(keys) - {*self._features, *self._metadata})

    def parse(self, payload: bytes) -> list[Row] | None:
        """The fast way. Gives None unless all the payload's cells are sound and of this shape."""
        if (rows := self._parse_strict(payload)) or b"NaN" not in payload:
            return rows
        rows = self._parse_strict(payload.replace(b"NaN", b"null"))
        if rows and any("null" in str(value) for row in rows for value in row[len(self._features) :]):
            return None  # the NaN may have been part of a text
        return rows

    def row(self, cell: dict[str, Any]) -> Row:
        """The careful way, for one cell that has this shape's keys. Raises BadTable if a feature is not a number."""
        values = [cell[key] for key in self._features]
        if odd := [i for i, value in enumerate(values) if type(value) is not float and value is not None]:
            numbers, stray = as_numbers(pa.array([_text(values[i]) for i in odd], pa.string()))
            for place, text in stray.items():
                raise BadTable(not_a_number(self._features[odd[place]], text))
            for i, number in zip(odd, numbers.to_pylist(), strict=True):
                values[i] = number
        return (*values, *(_scalar(cell[key]) for key in self._metadata))

    def convert(self, rows: list[Row]) -> Batch:
        n = len(self._features)
        values = chain.from_iterable(row[:n] for row in rows)
        x = as_float32(np.fromiter(values, np.float64, len(rows) * n).reshape(len(rows), n))
        metadata = [_column([row[place] for row in rows]) for place in range(n, n + len(self._metadata))]
        return self._converter.assemble(x, metadata, {})

    def _parse_strict(self, payload: bytes) -> list[Row] | None:
        if not self._parser:
            return None
        try:
            cells = self._parser.decode(payload)
        except (ValueError, RecursionError):
            return None
        return [msgspec.structs.astuple(cell) for cell in (cells if isinstance(cells, list) else [cells])]

    @cached_property
    def _parser(self) -> msgspec.json.Decoder[Any] | None:
        types: dict[str, Any] = dict.fromkeys(self._features, float | None)
        types |= dict.fromkeys([*self._metadata, *self._ignored], str | int | float | bool | None)
        keys = {f"f{place}": key for place, key in enumerate(types)}
        fields = [(field, types[key]) for field, key in keys.items()]
        try:
            cell: Any = msgspec.defstruct("Cell", fields, rename=keys, forbid_unknown_fields=True, gc=False)
        except ValueError:  # msgspec takes no quote, backslash or control character in a key
            return None
        return msgspec.json.Decoder(cell | list[cell])


def example_table(cell: dict[str, Any]) -> pa.RecordBatch:
    """One row, by which the cell's columns can be laid out."""
    number = pa.array([0.0])
    return pa.record_batch([number if type(v) is float else _column([_scalar(v)]) for v in cell.values()], [*cell])


def _text(value: Any) -> str:
    """Replaces halves of surrogate pairs, which JSON can spell and UTF-8 cannot."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else json.dumps(value)


def _scalar(value: Any) -> Any:
    return _text(value) if isinstance(value, str | list | dict) else value


def _column(values: list[Any]) -> pa.Array:
    """Text, if the values are of several types or too large."""
    if len(set(map(type, values)) - {type(None)}) == 1:
        try:
            return pa.array(values)
        except OverflowError:
            pass
    return pa.array([None if value is None else _text(value) for value in values], pa.string())
