"""Opaque positions in a list."""

import base64
from typing import Annotated, Any

import msgspec

from misstep_storage.contract import BadRequest

Position = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


def make_cursor(position: Any) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(position)).decode().rstrip("=")


def read_cursor[T](cursor: str, position_type: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(cursor + "=="), type=position_type)
    except ValueError, msgspec.DecodeError:
        raise BadRequest("cursor is not one that this list returned in 'next'") from None
