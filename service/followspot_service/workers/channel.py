"""Messages as bytes on a stream, with no I/O. Both ends are ours, so pickle is safe here."""

import io
import pickle
import struct
from collections.abc import Callable, Generator
from typing import Any

from followspot_service.workers.messages import flatten, unflatten

_PREFIX = struct.Struct("<QQ")
_SMALL_BYTES = 2**14
"""A buffer below this is cheaper to copy than to read by itself."""
_REDUCERS = {memoryview: lambda view: (memoryview, (pickle.PickleBuffer(view),))}


def pack(message: object) -> list[bytes | memoryview]:
    """Pieces to write in order. Large memoryviews are among them as they are, not pickled."""
    buffers: list[memoryview] = []

    def stays_inline(buffer: pickle.PickleBuffer) -> bool:
        if large := (view := buffer.raw()).nbytes >= _SMALL_BYTES:
            buffers.append(view)
        return not large

    pickler = pickle.Pickler(file := io.BytesIO(), 5, buffer_callback=stays_inline)
    pickler.dispatch_table = _REDUCERS  # type: ignore[assignment]
    pickler.dump(flatten(message))
    sizes = struct.pack(f"<{len(buffers)}Q", *map(len, buffers))
    return [_PREFIX.pack(len(buffers), file.tell()) + sizes + file.getvalue(), *buffers]


class Unpacker:
    """Read into `space`, then call `filled`. Each buffer is read straight into its own memory."""

    def __init__(self, deliver: Callable[[Any], None]) -> None:
        self._targets = self._read(deliver)
        self.space = memoryview(next(self._targets))

    def filled(self, count: int) -> None:
        self.space = self.space[count:] or memoryview(next(self._targets))

    @staticmethod
    def _read(deliver: Callable[[Any], None]) -> Generator[bytearray, None, None]:
        while True:
            yield (prefix := bytearray(_PREFIX.size))
            count, size = _PREFIX.unpack(prefix)
            yield (head := bytearray(8 * count + size))
            buffers = list(map(bytearray, struct.unpack_from(f"<{count}Q", head)))
            yield from buffers
            deliver(unflatten(pickle.loads(memoryview(head)[8 * count :], buffers=buffers)))
            del head, buffers
