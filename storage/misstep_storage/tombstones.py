"""Remembers what was erased, so that no resend, replay or restore brings it back."""

import hashlib
from collections.abc import Iterator, Sequence

from misstep.model import Fragment
from misstep_storage.collection import Collection
from misstep_storage.contract import Documents


class Tombstones:
    """Holds hashes of erased ids, never the ids, each with the time of erasure."""

    def __init__(self, documents: Documents) -> None:
        self._erased_at = Collection(documents, "tombstones", int)

    def bury_traces(self, trace_ids: Sequence[str], now_ns: int) -> None:
        self._erased_at.put_many({_key("trace", trace_id): now_ns for trace_id in trace_ids})

    def bury_user(self, user_id: str, now_ns: int) -> None:
        """Covers that user's runs that began before now, including those still on their way."""
        self._erased_at.put(_key("user", user_id), now_ns)

    def screen(self, fragments: Sequence[Fragment], now_ns: int) -> set[str]:
        """Which of these traces are erased. One that turns out to be an erased user's is buried now."""
        claims = [(fragment.trace_id, *claim) for fragment in fragments for claim in _users(fragment)]
        trace_keys = {_key("trace", fragment.trace_id): fragment.trace_id for fragment in fragments}
        user_keys = {user_id: _key("user", user_id) for user_id in {claim[1] for claim in claims}}
        erased_at = self._erased_at.get_many([*trace_keys, *user_keys.values()])
        erased = {trace_id for key, trace_id in trace_keys.items() if key in erased_at}
        exposed = {
            trace_id for trace_id, user_id, at_ns in claims if at_ns < erased_at.get(user_keys[user_id], 0)
        }
        self.bury_traces(list(exposed - erased), now_ns)
        return erased | exposed


def _users(fragment: Fragment) -> Iterator[tuple[str, int]]:
    for step in fragment.steps:
        if step.trace and step.trace.user_id:
            yield step.trace.user_id, step.start_ns
    for update in fragment.updates:
        if update.trace.user_id:
            yield update.trace.user_id, update.at_ns


def _key(kind: str, identifier: str) -> str:
    return hashlib.sha256(f"{kind}:{identifier}".encode()).hexdigest()[:32]
