"""API keys. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Callable
from typing import Literal, cast, get_args

from msgspec import Struct

from misstep_storage.collection import Collection
from misstep_storage.contract import BadRequest, Documents, NotFound, StoreUnavailable

Role = Literal["ingest", "read", "admin"]

_MIN_LENGTH = 16
_CACHE_SECONDS = 2.0


class ApiKey(Struct):
    id: str
    name: str
    role: Role
    created_ns: int


class KeyRing:
    """The stored keys, and those given as `role:key,role:key`."""

    def __init__(
        self, documents: Documents, configured: str = "", clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._stored = Collection(documents, "api_keys", ApiKey)
        self._configured = dict(_parse(pair.strip()) for pair in configured.split(",") if pair.strip())
        self._clock = clock
        self._roles: dict[str, Role] = {}
        self._read_at = -_CACHE_SECONDS

    def create(self, role: Role, name: str) -> tuple[ApiKey, str]:
        """The key's record, and the secret, which cannot be shown again."""
        secret = f"msk_{secrets.token_urlsafe(32)}"
        key = ApiKey(digest(secret)[:12], name, role, time.time_ns())
        self._stored.put(digest(secret), key)
        return key, secret

    def list(self) -> list[ApiKey]:
        return sorted((key for _, key in self._stored.items()), key=lambda key: key.created_ns)

    def revoke(self, key_id: str) -> None:
        """Running servers notice within seconds."""
        digests = [hashed for hashed, key in self._stored.items() if key.id == key_id]
        if not digests:
            raise NotFound(f"no API key has the id {key_id}")
        self._stored.delete(*digests)

    def is_empty(self) -> bool:
        return not self._configured and not self._stored.count()

    def role_of(self, secret: str) -> Role | None:
        return self.role_of_digest(digest(secret))

    def role_of_digest(self, hashed: str) -> Role | None:
        if self._clock() - self._read_at >= _CACHE_SECONDS:
            try:
                self._roles = {hashed: key.role for hashed, key in self._stored.items()}
            except StoreUnavailable:
                # Known senders go on through an outage; others hear "try again", not "wrong key".
                if hashed not in self._roles and hashed not in self._configured:
                    raise
            self._read_at = self._clock()
        return self._configured.get(hashed) or self._roles.get(hashed)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _parse(pair: str) -> tuple[str, Role]:
    role, _, secret = pair.partition(":")
    if role not in get_args(Role) or len(secret) < _MIN_LENGTH:
        raise BadRequest(
            "MISSTEP_API_KEYS takes role:key pairs, where the role is ingest, read or admin "
            f"and the key has at least {_MIN_LENGTH} characters"
        )
    return digest(secret), cast(Role, role)
