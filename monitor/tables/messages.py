"""Kafka payloads as cells: one JSON cell, a JSON array of cells, an Arrow IPC batch, or the end marker of a well."""

import json
import struct
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from monitor.arrays import Ints
from monitor.cells import Cells, WindowKey
from monitor.tables.annotations import Annotations
from monitor.tables.convert import Batch, Converter, Unreadable
from monitor.tables.ipc import can_repeat, check_text_size, is_arrow, read_ipc
from monitor.tables.json_cells import Shape, example_table
from monitor.tables.layout import lay_out
from monitor.tables.raw import RawRows, column_names, in_memory
from monitor.tables.roles import window_keys
from monitor.tables.settings import MAX_MESSAGE_BYTES, MAX_MESSAGE_CELLS, BadTable, ColumnSettings

END = "end_of_well"
_UNREADABLE = (BadTable, ValueError, OSError, OverflowError, RecursionError, struct.error, pa.ArrowException)
_MOST_SHAPES = 64


class End(NamedTuple):
    """The message at this index says that the well has no more cells."""

    at: int
    key: WindowKey


@dataclass(frozen=True)
class Decoded:
    """What a list of messages held, each part in their order. One message may give both cells and rejections."""

    cells: Cells
    messages: Ints
    """The index of each cell's message."""
    ends: list[End]
    rejected: list[Unreadable]
    """One for each unreadable message, and one for each unreadable cell of the others."""


@dataclass(frozen=True, eq=False)
class _Schema:
    """How Arrow batches of one schema are read."""

    converter: Converter
    places: list[int]
    repeating: list[int]

    def convert(self, tables: list[pa.RecordBatch]) -> Batch:
        table = pa.concat_batches(tables) if len(tables) > 1 else tables[0]
        return self.converter.convert(RawRows(table.select(self.places)))


class _Piece(NamedTuple):
    """Parsed cells of one message. Neighbours that have the same reader are converted together."""

    at: int
    reader: Shape | _Schema
    rows: Any


@dataclass
class _Parsed:
    pieces: list[_Piece] = field(default_factory=list)
    ends: list[End] = field(default_factory=list)
    rejected: list[Unreadable] = field(default_factory=list)


class Decoder:
    """Decodes messages to cells with the given features. Making one raises BadTable if the plate map is wrong."""

    def __init__(self, settings: ColumnSettings, features: Sequence[str]) -> None:
        self._settings, self._features = settings, tuple(features)
        self._annotations = Annotations(settings)
        self._shapes: dict[tuple[str, ...], Shape | str] = {}  # or why such cells cannot be read
        self._markers: dict[tuple[str, ...], Shape] = {}
        self._recent: deque[Shape] = deque(maxlen=4)
        self._schemas: dict[bytes, _Schema] = {}
        self._last: tuple[pa.Schema, _Schema] | None = None

    def decode(self, payloads: Sequence[bytes | None]) -> Decoded:
        """Accepts or sets aside each message. No input makes it raise."""
        parsed = _Parsed()
        for at, payload in enumerate(payloads):
            try:
                self._parse(at, payload, parsed)
            except _UNREADABLE as error:
                parsed.rejected.append(Unreadable(at, _reason(error)))
        runs = (list(run) for _, run in groupby(parsed.pieces, lambda piece: piece.reader))
        parts = [part for run in runs for part in _convert(run, parsed.rejected)]
        parts = parts or [(Cells(self._features, np.empty((0, len(self._features)), np.float32)), np.empty(0, int))]
        cells, messages = zip(*parts, strict=True)
        rejected = sorted(parsed.rejected, key=lambda rejection: rejection.at)
        return Decoded(Cells.concat(cells), np.concatenate(messages), parsed.ends, rejected)

    def _parse(self, at: int, payload: bytes | None, parsed: _Parsed) -> None:
        if not payload:
            raise BadTable("it has no value")
        if len(payload) > MAX_MESSAGE_BYTES:
            raise BadTable(
                f"it has {len(payload):,} bytes, over the limit of {MAX_MESSAGE_BYTES:,}; send smaller batches"
            )
        if is_arrow(payload):
            parsed.pieces += [self._arrow_piece(at, table) for table in read_ipc(payload) if len(table)]
            return
        for shape in self._recent:
            if (rows := shape.parse(payload)) and len(rows) <= MAX_MESSAGE_CELLS:
                parsed.pieces.append(_Piece(at, shape, rows))
                return
        value = json.loads(payload)
        if isinstance(value, dict) and value.get(END) is True and value.keys().isdisjoint(self._features):
            parsed.ends.append(End(at, self._end_key(value)))
            return
        cells = value if isinstance(value, list) else [value]
        if len(cells) > MAX_MESSAGE_CELLS:
            raise BadTable(f"it has more than the limit of {MAX_MESSAGE_CELLS:,} cells; send smaller batches")
        if len({tuple(cell) for cell in cells if isinstance(cell, dict)}) > _MOST_SHAPES:
            raise BadTable(f"its cells have more than {_MOST_SHAPES} different lists of keys; give them all the same")
        for cell in cells:
            try:
                shape = self._shape(cell)
                parsed.pieces.append(_Piece(at, shape, [shape.row(cell)]))
            except _UNREADABLE as error:
                parsed.rejected.append(Unreadable(at, _reason(error)))

    def _converter(self, example: pa.RecordBatch, features: Sequence[str]) -> Converter:
        return Converter(lay_out(in_memory(example), self._settings, features), self._annotations)

    def _arrow_piece(self, at: int, table: pa.RecordBatch) -> _Piece:
        schema = table.schema
        if not self._last or not schema.equals(self._last[0]):
            key = schema.remove_metadata().serialize().to_pybytes()
            if key not in self._schemas:
                repeating = [place for place, kind in enumerate(schema.types) if can_repeat(kind)]
                check_text_size([table.column(place) for place in repeating])
                converter = self._converter(table[:1], self._features)
                places = {name: place for place, name in enumerate(column_names(schema.names))}
                names = [*converter.layout.features.values(), *converter.layout.metadata]
                _remember(self._schemas, key, _Schema(converter, [places[name] for name in names], repeating))
            self._last = schema, self._schemas[key]
        reader = self._last[1]
        check_text_size([table.column(place) for place in reader.repeating])
        return _Piece(at, reader, table)

    def _shape(self, cell: Any) -> Shape:
        if not isinstance(cell, dict):
            raise BadTable("a cell must be a JSON object of column names and values")
        keys = tuple(cell)
        if keys not in self._shapes:
            try:
                _remember(self._shapes, keys, Shape(keys, self._converter(example_table(cell), self._features)))
            except _UNREADABLE as error:
                _remember(self._shapes, keys, _reason(error))
        if isinstance(shape := self._shapes[keys], str):
            raise BadTable(shape)
        if shape not in self._recent:
            self._recent.appendleft(shape)
        return shape

    def _end_key(self, marker: dict[str, Any]) -> WindowKey:
        """A marker names its well by the same columns as a cell does."""
        if (names := tuple(marker)) not in self._markers:
            layout = lay_out(in_memory(example_table(marker)), self._settings, ())
            _remember(self._markers, names, Shape(names, Converter.of_keys(layout)))
        shape = self._markers[names]
        keys, _ = window_keys(shape.convert([shape.row(marker)]).cells)
        if not keys:
            raise BadTable("the end marker's well has too long a name")
        return keys[0]


def _remember(cache: dict[Any, Any], key: Any, value: Any) -> None:
    if len(cache) >= _MOST_SHAPES:
        del cache[next(iter(cache))]
    cache[key] = value


def _convert(run: list[_Piece], rejected: list[Unreadable]) -> list[tuple[Cells, Ints]]:
    """The cells of a run of pieces, with their messages. If one piece spoils the run, it alone is rejected."""
    reader = run[0].reader
    try:
        if isinstance(reader, Shape):
            batch = reader.convert([row for piece in run for row in piece.rows])
        else:
            batch = reader.convert([piece.rows for piece in run])
    except _UNREADABLE as error:
        if len(run) > 1:
            return [part for piece in run for part in _convert([piece], rejected)]
        rejected.append(Unreadable(run[0].at, _reason(error)))
        return []
    messages = np.repeat([piece.at for piece in run], [len(piece.rows) for piece in run])
    rejected += [Unreadable(int(messages[row]), reason) for row, reason in batch.rejected]
    return [(batch.cells, messages[batch.rows])]


def _reason(error: Exception) -> str:
    detail = " ".join(str(error).encode(errors="replace").decode().split())[:300]
    return detail if isinstance(error, BadTable) else f"it is not whole, valid JSON or Arrow IPC ({detail})"
