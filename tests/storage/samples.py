"""Small traces and summaries for the store tests."""

from misstep.model import Fragment, Step, TraceInfo
from misstep_storage.contract import HOUR_NS
from misstep_storage.summary import Signature, Summary

NOON = 1_800_000_000 * 10**9 // (24 * HOUR_NS) * (24 * HOUR_NS) + 12 * HOUR_NS


def fragment(trace_id, *step_ids, start_ns=NOON, text="hello", user=None):
    info = TraceInfo(user_id=user) if user else None
    steps = [
        Step(trace_id, step_id, name="work", start_ns=start_ns, end_ns=start_ns + 5, output=text, trace=info)
        for step_id in step_ids or ["a"]
    ]
    return Fragment(trace_id, steps)


def diagnose_as(store, trace_id, outcome="success", fingerprint=None, **fields):
    [stored] = store.read([trace_id])
    signature = Signature(fingerprint=fingerprint, kind="tool_error") if fingerprint else None
    start_ns = min(step.start_ns for step in stored.content.steps)
    summary = Summary(trace_id=trace_id, outcome=outcome, signature=signature, start_ns=start_ns, **fields)
    store.save_summaries([(stored, summary)])


def add(store, trace_id, *, start_ns=NOON, text="hello", **summary):
    store.write([fragment(trace_id, start_ns=start_ns, text=text, user=summary.get("user_id"))])
    diagnose_as(store, trace_id, **summary)


def every_page(fetch, limit):
    """All the items of a paged list."""
    page = fetch(limit, None)
    items = list(page.items)
    while page.next:
        assert len(page.items) <= limit
        page = fetch(limit, page.next)
        items += page.items
    return items
