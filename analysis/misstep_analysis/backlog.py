"""Works through the traces that await diagnosis."""

import logging
import threading
from collections.abc import Callable, Sequence

from misstep_analysis.diagnosis import DIAGNOSIS_VERSION, diagnose
from misstep_storage.collection import Collection
from misstep_storage.contract import Store, StoredTrace
from misstep_storage.facets import timed
from misstep_storage.summary import Finding, Summary

_BATCH = 100

# Two threads would pick the same traces.
_one_batch_at_a_time = threading.Lock()

log = logging.getLogger(__name__)


def summary_of(stored: StoredTrace) -> Summary:
    """The trace's current summary, made now if it is still awaited."""
    return stored.summary or timed(_diagnose(stored), stored)


def diagnose_batch(store: Store, partitions: Sequence[int] | None = None, limit: int = _BATCH) -> int:
    """Diagnoses the traces that have waited longest, and says how many there were."""
    with _one_batch_at_a_time:
        if trace_ids := store.pending(limit, partitions):
            store.save_summaries([(stored, _diagnose(stored)) for stored in store.read(trace_ids)])
    return len(trace_ids)


def diagnose_pending(
    store: Store, partitions: Sequence[int] | None = None, progress: Callable[[int], None] | None = None
) -> int:
    """Diagnoses all that was waiting at the call, and ends even while more arrives.

    `progress` is told the size of each batch done.
    """
    _requeue_after_upgrade(store)
    due, done = store.backlog(), 0
    while done < due and (count := diagnose_batch(store, partitions)):
        done += count
        if progress:
            progress(count)
    return done


def _requeue_after_upgrade(store: Store) -> None:
    versions = Collection(store.documents, "versions", int)
    known = versions.get("diagnosis")
    if known is None or known < DIAGNOSIS_VERSION:
        if known is not None:
            store.mark_all_pending()
        versions.put("diagnosis", DIAGNOSIS_VERSION)


def _diagnose(stored: StoredTrace) -> Summary:
    trace = stored.trace()
    try:
        return diagnose(trace)
    except Exception as error:
        # One trace that trips a detector must not hold up every trace behind it.
        log.exception("diagnosis of trace %s failed", trace.trace_id)
        message = f"Misstep could not diagnose this run ({type(error).__name__}); its log has the cause."
        return Summary(
            trace_id=trace.trace_id,
            outcome="incomplete",
            user_id=trace.info.user_id,
            step_count=len(trace.steps),
            findings=[Finding(kind="not_diagnosed", step_ids=[], message=message)],
        )
