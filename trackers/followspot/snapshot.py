"""The snapshot format: a signature, a version, a checksum, then one safetensors document."""

import struct
import zlib
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError

from followspot.errors import SnapshotError

FORMAT_VERSION = 1
MAX_SNAPSHOT_BYTES = 32 * 2**20

_SIGNATURE = b"FSPT"
_PREFIX = struct.Struct("<4sII")
_IDENTITY_KEY = "identity"


class Identity(BaseModel):
    """What it takes to build the tracker that the arrays belong in."""

    model_config = ConfigDict(extra="forbid")

    tracker: str
    seed: int
    settings: dict[str, Any]
    weights_sha256: str | None


def pack(identity: Identity, arrays: dict[str, np.ndarray]) -> bytes:
    identity_json = np.frombuffer(identity.model_dump_json().encode(), np.uint8)
    body = safetensors.numpy.save(arrays | {_IDENTITY_KEY: identity_json})
    return _PREFIX.pack(_SIGNATURE, FORMAT_VERSION, zlib.crc32(body)) + body


def unpack(data: bytes) -> tuple[Identity, dict[str, np.ndarray]]:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise SnapshotError(f"a snapshot is bytes, not {type(data).__name__}")
    if len(data) > MAX_SNAPSHOT_BYTES:
        raise SnapshotError(f"a snapshot is limited to {MAX_SNAPSHOT_BYTES} bytes")
    if len(data) < _PREFIX.size or data[:4] != _SIGNATURE:
        raise SnapshotError("this is not a followspot snapshot")
    _, version, checksum = _PREFIX.unpack_from(data)
    if version != FORMAT_VERSION:
        raise SnapshotError(
            f"the snapshot has format {version} and this release reads format {FORMAT_VERSION}: "
            "upgrade followspot"
        )
    body = bytes(data[_PREFIX.size :])
    if zlib.crc32(body) != checksum:
        raise SnapshotError("the snapshot is damaged or cut short")
    try:
        arrays = safetensors.numpy.load(body)
        return Identity.model_validate_json(arrays.pop(_IDENTITY_KEY).tobytes()), arrays
    except (SafetensorError, ValidationError, KeyError, TypeError, ValueError) as error:
        raise SnapshotError("the snapshot's contents are malformed") from error
