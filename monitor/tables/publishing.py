"""Files as Kafka messages, in the formats that `messages` decodes."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from monitor.cells import Cells, WindowKey
from monitor.tables.convert import Unreadable
from monitor.tables.files import last_rows, read_cells
from monitor.tables.ipc import write_ipc
from monitor.tables.messages import END
from monitor.tables.roles import rows_by_key
from monitor.tables.settings import MAX_MESSAGE_CELLS, PUBLISHED_BYTES, BadTable, ColumnSettings

Format = Literal["arrow", "json"]
_PAST_FLOAT32 = 1e39  # JSON has no inf, but this is read back as one


class Message(NamedTuple):
    key: bytes
    """The same for all timepoints of a well, so that they stay in one partition."""
    payload: bytes
    n_cells: int
    """0 for an end marker."""


def encode_file(
    path: Path, settings: ColumnSettings, form: Format = "arrow", max_bytes: int = PUBLISHED_BYTES
) -> Iterator[Message | Unreadable]:
    """Messages of one well each, a marker after each well's last cell, and the rows that cannot be sent.

    A file that is cut off raises BadTable before the first message.
    """
    last = last_rows(path, settings)
    markers: dict[WindowKey, Message] = {}
    for batch in read_cells(path, settings):
        yield from batch.rejected
        for key, rows in rows_by_key(batch.cells).items():
            together = rows[-1] - rows[0] + 1 == len(rows)
            cells = batch.cells.take(slice(rows[0], rows[-1] + 1) if together else rows)
            yield from encode_cells(cells, key, form, max_bytes)
            if key.well:
                markers[key] = end_marker(cells, key)
                if last.get(key, batch.end) < batch.end:
                    yield markers.pop(key)
        for key in [key for key in markers if last.get(key, batch.end) < batch.end]:  # its last rows were rejected
            yield markers.pop(key)
    yield from markers.values()


def encode_cells(
    cells: Cells, key: WindowKey, form: Format = "arrow", max_bytes: int = PUBLISHED_BYTES
) -> Iterator[Message]:
    """One well's cells, in order, in as many messages as the size limit needs."""
    encode: Callable[[Cells], bytes] = _arrow if form == "arrow" else _json
    start, step = 0, min(MAX_MESSAGE_CELLS, max(1, max_bytes // (4 * len(cells.features))))
    while start < len(cells):
        part = cells.take(slice(start, start + step))
        if len(payload := encode(part)) <= max_bytes:
            yield Message(_kafka_key(key), payload, len(part))
            start += len(part)
        elif len(part) > 1:
            step = max(1, int(0.9 * len(part) * max_bytes / len(payload)))
        else:
            fix = "publish fewer columns (columns.drop), or as JSON"
            raise BadTable(f"one cell takes {len(payload):,} bytes, over a message's limit of {max_bytes:,}; {fix}")


def end_marker(cells: Cells, key: WindowKey) -> Message:
    """Carries the metadata of one of the well's cells, which the receiver reads as it read theirs."""
    metadata = {name: _json_values(column[:1])[0] for name, column in cells.metadata.items()}
    return Message(_kafka_key(key), msgspec.json.encode({END: True} | metadata), 0)


def _kafka_key(key: WindowKey) -> bytes:
    return "/".join(name or "" for name in (key.feed, key.plate, key.well)).encode()


def _arrow(cells: Cells) -> bytes:
    columns = [pa.array(column) for column in np.ascontiguousarray(cells.x.T)]
    return write_ipc(pa.record_batch([*columns, *cells.metadata.values()], [*cells.features, *cells.metadata]))


def _json(cells: Cells) -> bytes:
    names = [*cells.features, *cells.metadata]
    x = np.clip(cells.x.astype(np.float64), -_PAST_FLOAT32, _PAST_FLOAT32).tolist()
    rows = zip(x, *map(_json_values, cells.metadata.values()), strict=True)
    return msgspec.json.encode([dict(zip(names, values + metadata, strict=True)) for values, *metadata in rows])


def _json_values(column: pa.Array) -> list[Any]:
    """A float32 dose of 0.1 stays 0.1, for it may name a treatment."""
    return (column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column).to_pylist()
