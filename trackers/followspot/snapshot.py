"""The snapshot format: a signature, a version, a checksum, then one safetensors document."""

import struct
import zlib
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError

from followspot.errors import SnapshotError
from followspot.state import Arrays
from followspot.upgrades import UPGRADES

FORMAT_VERSION = 2
MAX_SNAPSHOT_BYTES = 32 * 2**20
MODEL_PREFIX = "model."
"""Of the keys of a tracker's own state. All other arrays are the envelope."""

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
    state_version: int = Field(default=1, ge=1)  # format 1 names none


def pack(identity: Identity, arrays: dict[str, np.ndarray]) -> bytes:
    identity_json = np.frombuffer(identity.model_dump_json().encode(), np.uint8)
    body = safetensors.numpy.save(arrays | {_IDENTITY_KEY: identity_json})
    return _PREFIX.pack(_SIGNATURE, FORMAT_VERSION, zlib.crc32(body)) + body


def unpack(data: bytes) -> tuple[Identity, dict[str, np.ndarray]]:
    """The envelope comes in the present format, and the tracker's own state as it was stored."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise SnapshotError(f"a snapshot is bytes, not {type(data).__name__}")
    if len(data) > MAX_SNAPSHOT_BYTES:
        raise SnapshotError(f"a snapshot is limited to {MAX_SNAPSHOT_BYTES} bytes")
    if len(data) < _PREFIX.size or data[:4] != _SIGNATURE:
        raise SnapshotError("this is not a followspot snapshot")
    _, version, checksum = _PREFIX.unpack_from(data)
    if version != FORMAT_VERSION and version not in UPGRADES:
        raise SnapshotError(
            f"the snapshot has format {version} and this release reads formats "
            f"1 to {FORMAT_VERSION}: upgrade followspot"
        )
    body = bytes(data[_PREFIX.size :])
    if zlib.crc32(body) != checksum:
        raise SnapshotError("the snapshot is damaged or cut short")
    try:
        arrays = safetensors.numpy.load(body)
        identity = Identity.model_validate_json(arrays.pop(_IDENTITY_KEY).tobytes())
    except (SafetensorError, ValidationError, KeyError, TypeError, ValueError) as error:
        raise SnapshotError("the snapshot's contents are malformed") from error
    envelope, own = split(arrays)
    for earlier in range(version, FORMAT_VERSION):
        envelope = UPGRADES[earlier](envelope)
    return identity, {**envelope, **own}


def split(arrays: Arrays) -> tuple[Arrays, Arrays]:
    """The envelope, and the tracker's own state."""
    own = {key: array for key, array in arrays.items() if key.startswith(MODEL_PREFIX)}
    return {key: array for key, array in arrays.items() if key not in own}, own
