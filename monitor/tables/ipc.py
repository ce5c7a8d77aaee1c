"""Arrow IPC payloads, checked so that no payload can crash the process or exhaust its memory."""

import struct
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.arrays import Ints
from monitor.tables.settings import MAX_MESSAGE_BYTES, MAX_MESSAGE_CELLS, BadTable
from monitor.tables.values import is_text

_STREAM, _FILE = b"\xff\xff\xff\xff", b"ARROW1\0\0"
_MAX_UNPACKED = 4 * MAX_MESSAGE_BYTES
_TOO_LARGE = f"it unpacks to more than the limit of {_MAX_UNPACKED:,} bytes; send smaller batches"


def is_arrow(payload: bytes) -> bool:
    return payload.startswith((_STREAM, _FILE))


def write_ipc(table: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_batch(table)
    return sink.getvalue().to_pybytes()


def read_ipc(payload: bytes) -> list[pa.RecordBatch]:
    """The batches of a stream, or of a file, which wraps one. Their buffers are safe to read."""
    stream = pa.py_buffer(payload)[payload.index(_STREAM) :]
    messages = list(pa.ipc.MessageReader.open_stream(stream))
    if not messages or messages[0].type != "schema":
        raise BadTable("its Arrow stream has no schema; write it with pyarrow.ipc.new_stream or the like")
    if sum(map(_unpacked_size, messages)) > _MAX_UNPACKED:
        raise BadTable(_TOO_LARGE)
    if any(message.type == "dictionary" for message in messages):
        batches = list(pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False)))
    else:  # parsing a wide schema costs as much as reading its batch
        schema = _parse_schema(messages[0].serialize().to_pybytes())
        batches = [pa.ipc.read_record_batch(message, schema, pa.DictionaryMemo()) for message in messages[1:]]
    if sum(batch.num_rows for batch in batches) > MAX_MESSAGE_CELLS:
        raise BadTable(f"it has more than the limit of {MAX_MESSAGE_CELLS:,} cells; send smaller batches")
    if sum(batch.num_rows * batch.num_columns for batch in batches) * 4 > _MAX_UNPACKED:
        raise BadTable(_TOO_LARGE)
    for batch in batches:
        batch.validate(full=True)
    return batches


@lru_cache(maxsize=4)
def _parse_schema(message: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(message))


def can_repeat(kind: pa.DataType) -> bool:
    """Whether many rows of such a column can point at one text."""
    return is_text(kind) and (pa.types.is_dictionary(kind) or pa.types.is_string_view(kind))


def check_text_size(columns: list[pa.Array]) -> None:
    """Refuses columns that `can_repeat` if writing out their text would take too much memory."""
    if sum(int(_text_lengths(column).sum()) for column in columns) > _MAX_UNPACKED:
        raise BadTable(_TOO_LARGE)


def _text_lengths(column: pa.Array) -> Ints:
    if pa.types.is_dictionary(column.type):
        lengths = _text_lengths(column.dictionary)
        return np.append(lengths, lengths[column.indices.drop_null().to_numpy()])
    if pa.types.is_string_view(column.type) and len(column):  # a view is 16 bytes, of which the first 4 are its length
        return np.frombuffer(column.buffers()[1], "<u4", 4 * len(column), 16 * column.offset)[::4]
    return pc.binary_length(column.cast(pa.large_string())).fill_null(0).to_numpy()


def _unpacked_size(message: pa.ipc.Message) -> int:
    """What a compressed batch says that it needs. pyarrow allocates that unasked, and has no call to tell it.

    The field numbers are those of the Arrow format's Message.fbs.
    """
    if message.type not in ("record batch", "dictionary"):
        return 0
    header = memoryview(message.metadata)

    def follow(place: int) -> int:
        return place + struct.unpack_from("<I", header, place)[0]

    def field(table: int, number: int) -> int:
        slots = table - struct.unpack_from("<i", header, table)[0]
        slot = 4 + 2 * number
        offset = slot < struct.unpack_from("<H", header, slots)[0] and struct.unpack_from("<H", header, slots + slot)[0]
        return offset and follow(table + offset)

    batch = field(follow(0), 2)
    if message.type == "dictionary":
        batch = field(batch, 1)
    if not field(batch, 3):
        return 0
    start = field(batch, 2) + 4
    buffers = struct.iter_unpack("<qq", header[start : start + 16 * struct.unpack_from("<I", header, start - 4)[0]])
    body = memoryview(message.body)
    return sum(max(struct.unpack_from("<q", body, offset)[0], length) for offset, length in buffers if length)
