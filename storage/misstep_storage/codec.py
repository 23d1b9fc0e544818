"""The stored form of steps and summaries: JSON under zstd."""

import hashlib
import threading
from typing import Any, TypeVar

import msgspec
import zstandard

T = TypeVar("T")


class _Zstd(threading.local):
    """zstd contexts are costly to make and not safe to share."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_zstd = _Zstd()


def pack(value: Any) -> bytes:
    return _zstd.compress(msgspec.json.encode(value))


def digest(packed: bytes) -> bytes:
    """Names a fragment by its content."""
    return hashlib.sha256(packed).digest()[:12]


def unpack(packed: bytes, value_type: type[T]) -> T:
    return msgspec.json.decode(_zstd.decompress(packed), type=value_type)
