"""What passes between procam and the Blender worker: JSON and raw arrays, never pickles."""

import json
import struct
from typing import IO, Any

import numpy as np

_MAGIC = b"procam1\n"
_HEADER = struct.Struct(f"<{len(_MAGIC)}sQ")


def send(stream: IO[bytes], message: dict[str, Any]) -> None:
    """Write JSON-like data. NumPy arrays of numbers may stand anywhere in it."""
    arrays = []

    def set_aside(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(np.ascontiguousarray(value))
        return {"__array__": value.dtype.str, "shape": value.shape}

    text = json.dumps(message, default=set_aside).encode()
    stream.write(_HEADER.pack(_MAGIC, len(text)) + text)
    for array in arrays:
        stream.write(array.reshape(-1).view(np.uint8).data)
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any]:
    """Read one message. Raises ``EOFError`` if the other side has gone or speaks something else."""

    def read(size: int) -> bytes:
        if len(data := stream.read(size)) < size:
            raise EOFError
        return data

    def fetch(table: dict[str, Any]) -> Any:
        if "__array__" not in table:
            return table
        dtype, shape = np.dtype(table["__array__"]), table["shape"]
        data = bytearray(read(dtype.itemsize * int(np.prod(shape))))
        return np.frombuffer(data, dtype).reshape(shape)

    magic, size = _HEADER.unpack(read(_HEADER.size))
    if magic != _MAGIC:
        raise EOFError
    return json.loads(read(size), object_hook=fetch)
