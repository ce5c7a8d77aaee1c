"""Values as bytes, for the store and for Kafka: MessagePack with numpy arrays, and a checksum. Nothing is pickled."""

import zlib
from typing import Any

import msgspec
import numpy as np

from monitor.errors import MonitorError

_ARRAY = 1


class Damaged(MonitorError):
    """Stored bytes are not what was written."""

    def __init__(self, what: str) -> None:
        super().__init__(f"The state is damaged ({what}). Nothing was changed: restore the folder from a backup.")


def encode(value: object) -> bytes:
    """Takes builtins, Structs and numeric arrays.

    >>> decode(encode({"gamma": np.ones(2)}), dict[str, np.ndarray])
    {'gamma': array([1., 1.])}
    """
    body = msgspec.msgpack.encode(value, enc_hook=_pack_array)
    return zlib.crc32(body).to_bytes(4) + body


def decode(data: bytes, kind: Any) -> Any:
    """The value of type `kind` that `encode` wrote."""
    body = memoryview(data)[4:]
    if zlib.crc32(body).to_bytes(4) != data[:4]:
        raise Damaged("a checksum does not match")
    return msgspec.msgpack.decode(body, type=kind, ext_hook=_unpack_array)


def _pack_array(value: np.ndarray[Any, Any] | np.generic) -> object:
    if isinstance(value, np.generic):
        return value.item()
    # The memory order is kept because it decides the order of sums, and so the last bit of a result.
    fields = value.dtype.str, value.shape, np.isfortran(value), value.tobytes("A")
    return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode(fields))


def _unpack_array(_code: int, data: memoryview) -> object:
    dtype, shape, fortran, buffer = msgspec.msgpack.decode(data, type=tuple[str, list[int], bool, memoryview])
    return np.frombuffer(buffer, dtype).reshape(shape, order="F" if fortran else "C").copy("K")
