"""The stored form of steps and summaries: JSON under zstd."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import msgspec
import zstandard


class _Zstd(threading.local):
    """zstd contexts are costly to make and not safe to share."""

    def __init__(self) -> None:
        compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self.compress, self.compress_many = compressor.compress, compressor.multi_compress_to_buffer
        self.decompress = zstandard.ZstdDecompressor().decompress


_zstd = _Zstd()


def pack(value: Any) -> bytes:
    return _zstd.compress(msgspec.json.encode(value))


def pack_many(values: Sequence[Any]) -> list[bytes]:
    """As `pack`, but it gives up the interpreter lock once, and so waits only once to get it back."""
    if not values:
        return []
    frames = _zstd.compress_many([msgspec.json.encode(value) for value in values])
    return [frames[index].tobytes() for index in range(len(values))]


def digest(packed: bytes) -> bytes:
    """Names a fragment by its content."""
    return hashlib.sha256(packed).digest()[:12]


def unpack[T](packed: bytes, value_type: type[T]) -> T:
    return msgspec.json.decode(_zstd.decompress(packed), type=value_type)
