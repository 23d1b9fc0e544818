"""Erases traces, or all of a user's, from everything that Misstep keeps."""

import contextlib
import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import batched

import msgspec
from msgspec import Struct

from misstep_analysis.backlog import diagnose_pending
from misstep_analysis.patterns.records import LEASE
from misstep_api.jobs import run_job
from misstep_api.wiring import Services
from misstep_storage.cold.archive import folder_of
from misstep_storage.cold.tiering import cold_lease
from misstep_storage.collection import Collection
from misstep_storage.contract import BadRequest, StoreUnavailable, TraceFilter, partition_of
from misstep_storage.lease import lease
from misstep_storage.tombstones import Tombstones


class _Order(Struct):
    """Kept until the work is done, so that an erasure that was cut off is finished later."""

    trace_ids: list[str]
    # The stored ones, by the cold folder that may hold a copy.
    folders: dict[str, list[str]]


def erase(services: Services, trace_ids: Sequence[str] = (), user_id: str | None = None) -> int:
    """Returns how many stored traces went. Ids that are not stored yet are refused if they come later."""
    if not trace_ids and not user_id:
        raise BadRequest("name a user or at least one trace to erase")
    store, tombstones = services.store, Tombstones(services.store.documents)
    # What is still on its way meets the tombstones, so a Kafka outage need not hold this up.
    with contextlib.suppress(StoreUnavailable):
        services.settle()
    doomed = set(trace_ids)
    if user_id:
        stored_id = services.redactor.pseudonym(user_id)
        tombstones.bury_user(stored_id, time.time_ns())
        diagnose_pending(store)
        doomed.update(summary.trace_id for summary in store.summaries(TraceFilter(user_id=stored_id)))
        _delete_dead_letters(services, user_id)
    folders = defaultdict(list)
    for batch in batched(doomed, 100):
        for stored in store.read(batch):
            folders[folder_of(stored)].append(stored.content.trace_id)
    _orders(services).put(secrets.token_hex(8), _Order(sorted(doomed), folders))
    finish_erasures(services)
    return sum(map(len, folders.values()))


def finish_erasures(services: Services) -> int:
    """Carries out every recorded order. Each step can be repeated."""
    store, orders = services.store, dict(_orders(services).items())
    if not orders:
        return 0
    trace_ids = [trace_id for order in orders.values() for trace_id in order.trace_ids]
    Tombstones(store.documents).bury_traces(trace_ids, time.time_ns())
    # An analysis that had already read these traces would write their text back.
    with lease(store.documents, LEASE):
        for batch in batched(trace_ids, 200):
            store.erase(batch)
    for order in orders.values():
        for folder, members in order.folders.items():
            with cold_lease(store, partition_of(members[0])):
                services.archive.purge(folder, set(members))
    services.offload(run_job, "analysis")
    services.graph.refresh(trace_ids)
    store.scrub()
    _orders(services).delete(*orders)
    return len(trace_ids)


def _orders(services: Services) -> Collection[_Order]:
    return Collection(services.store.documents, "erasures", _Order)


def _delete_dead_letters(services: Services, user_id: str) -> None:
    """Letters that name the user, in any of the id's forms. Their traces may never have been stored."""
    redactor, letters = services.redactor, services.pipeline.dead_letters
    forms = {user_id, redactor.pseudonym(user_id), redactor.text(user_id)}
    quoted = [msgspec.json.encode(form).decode() for form in forms]
    for letter in map(letters.get, letters.ids()):
        if any(form in (letter.content or "") for form in quoted):
            letters.delete(letter.id)
