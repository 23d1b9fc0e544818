"""Mutual exclusion between threads, processes and hosts that share a store."""

import contextlib
import secrets
import threading
import time
from collections.abc import Iterator

import msgspec

from misstep_storage.contract import Conflict, Documents, StoreUnavailable

_COLLECTION = "leases"
_FREE = b"null"
_POLL_SECONDS = 0.05


@contextlib.contextmanager
def lease(documents: Documents, name: str, *, ttl: float = 10.0, wait: float = 900.0) -> Iterator[None]:
    """Holds `name` for the block, waiting up to `wait` seconds for it.

    The holder renews the lease in the background. A waiter takes over one that it has seen
    unchanged for `ttl` seconds on its own clock, so a killed holder or a skewed clock does no harm.
    """
    holder = msgspec.json.encode(secrets.token_hex(8))
    _acquire(documents, name, holder, ttl, wait)
    done = threading.Event()

    def rewrite(body: bytes) -> None:
        # Read each time, since an earlier write may have been applied and its reply lost.
        with contextlib.suppress(Conflict, StoreUnavailable):
            for found in documents.get(_COLLECTION, [name]):
                if found.body == holder:
                    documents.swap(_COLLECTION, name, body, found.version)

    def renew() -> None:
        while not done.wait(ttl / 4):
            rewrite(holder)

    renewer = threading.Thread(target=renew, name=f"lease-{name}", daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        # A lease that cannot be given back expires.
        rewrite(_FREE)


def _acquire(documents: Documents, name: str, holder: bytes, ttl: float, wait: float) -> None:
    began = changed_at = time.monotonic()
    seen = None
    while True:
        found = documents.get(_COLLECTION, [name])
        version, now = found[0].version if found else None, time.monotonic()
        if version != seen:
            seen, changed_at = version, now
        if not found or found[0].body == _FREE or now - changed_at > ttl:
            with contextlib.suppress(Conflict):
                documents.swap(_COLLECTION, name, holder, version)
                return
        if now - began > wait:
            raise StoreUnavailable(f"another process has been running '{name}' for over {wait:g} s")
        time.sleep(_POLL_SECONDS)
